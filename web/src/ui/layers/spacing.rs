//! The control for the size of a voxel, where the file does not state it. What is given here is for display only, and
//! the control says so, with the lines of a layout that would give it to recipes too.

use leptos::prelude::*;
use patchlens_view::array_view::FIXED;
use patchlens_view::camera::AXIS_LETTERS;
use patchlens_view::given_spacing::{GivenSpacing, Unstated, parse_size};
use patchlens_view::scene::Scene;
use patchlens_view::units::{METRIC_UNITS, MetricUnit};

use crate::state::App;
use crate::ui::widgets::{copy_button, error_alert, rich_text};

/// The sizes that a voxel has until the user gives others.
const UNIT_SIZES: [f64; 3] = [1.0; 3];

/// The layer whose spacing is to be given. The control is rebuilt only when this changes, so a field keeps its focus
/// while the spacing does.
#[derive(Clone, PartialEq)]
struct UnmeasuredLayer {
    name: String,
    /// A letter for each of its array's axes.
    axes: String,
    unstated: Unstated,
    is_sample: bool,
}

impl UnmeasuredLayer {
    fn of(scene: &Scene) -> Option<Self> {
        let layer = scene.image_layer().or(scene.label_layer())?;
        let unstated = Unstated::of(layer)?;
        Some(Self { name: layer.name.clone(), axes: layer.axes.clone(), unstated, is_sample: scene.is_sample() })
    }
}

/// What the parts of the control share.
#[derive(Clone, Copy)]
struct SpacingForm {
    app: App,
    unstated: Unstated,
    is_sample: bool,
    given: Memo<GivenSpacing>,
    /// For each of x, y and z, what was typed there and refused.
    refusals: RwSignal<[Option<Refusal>; 3]>,
}

/// Text that is no size, which stays in its field to be corrected.
#[derive(Clone)]
struct Refusal {
    typed: String,
    reason: &'static str,
}

pub(super) fn spacing_section(app: App) -> impl IntoView {
    let layer = Memo::new(move |_| UnmeasuredLayer::of(app.viewport.scene.read().as_ref()?));
    move || Some(spacing_control(app, layer.get()?))
}

fn spacing_control(app: App, layer: UnmeasuredLayer) -> impl IntoView {
    let UnmeasuredLayer { unstated, is_sample, .. } = layer;
    let given = Memo::new(move |_| {
        let view = app.view.read();
        let given = if is_sample { view.sample_spacing } else { view.array_spacing };
        given.supplying(Some(unstated))
    });
    let form = SpacingForm { app, unstated, is_sample, given, refusals: RwSignal::default() };

    let summary = move || match (unstated, form.is_given()) {
        (Unstated::Spacing, false) => "Spacing: not stated",
        (Unstated::Spacing, true) => "Spacing: given here",
        (Unstated::Unit, false) => "Unit of length: not stated",
        (Unstated::Unit, true) => "Unit of length: given here",
    };
    let has_field = |&axis: &usize| unstated == Unstated::Spacing && layer.axes.contains(AXIS_LETTERS[axis]);
    let size_fields = (0..3).filter(has_field).map(|axis| form.size_field(axis)).collect_view();
    let refusal = move || Some(error_alert(form.refusals.read().iter().flatten().next()?.reason));
    let reset = move |_| {
        form.refusals.set(Default::default());
        form.give(GivenSpacing::default());
    };
    view! {
        <details class="notes spacing" open=untrack(|| form.is_given())>
            <summary>{summary}</summary>
            <section>
                <div class="sizes">{size_fields}</div>
                {refusal}
                <div class="control">
                    "unit"
                    {form.unit_menu()}
                    <button class="plain" disabled=move || !form.is_given() on:click=reset>"Reset"</button>
                </div>
                {move || form.is_given().then(|| layout_advice(&layer, given.get()))}
            </section>
        </details>
    }
}

impl SpacingForm {
    fn is_given(self) -> bool {
        self.given.get() != GivenSpacing::default()
    }

    fn give(self, given: GivenSpacing) {
        let mut view = self.app.view.write();
        if self.is_sample {
            view.sample_spacing = given;
        } else {
            view.array_spacing = given;
        }
    }

    /// Takes what was typed for one axis. An emptied field has its default again.
    fn set_size(self, axis: usize, typed: String) {
        let parsed = if typed.trim().is_empty() { Ok(UNIT_SIZES[axis]) } else { parse_size(&typed) };
        self.refusals.write()[axis] = parsed.err().map(|reason| Refusal { typed, reason });
        if let Ok(size) = parsed {
            let given = self.given.get_untracked();
            let mut sizes = given.sizes.unwrap_or(UNIT_SIZES);
            sizes[axis] = size;
            self.give(GivenSpacing { sizes: Some(sizes), ..given });
        }
    }

    fn size_field(self, axis: usize) -> impl IntoView {
        let letter = AXIS_LETTERS[axis];
        let text = move || match &self.refusals.read()[axis] {
            Some(refusal) => refusal.typed.clone(),
            None => self.given.get().sizes.map(|sizes| sizes[axis].to_string()).unwrap_or_default(),
        };
        view! {
            <label class="control">
                {letter.to_string()}
                <input
                    class="field"
                    inputmode="decimal"
                    placeholder="1"
                    aria-label=format!("Spacing along {letter}")
                    aria-invalid=move || self.refusals.read()[axis].is_some().to_string()
                    prop:value=text
                    on:change=move |event| self.set_size(axis, event_target_value(&event))
                />
            </label>
        }
    }

    fn unit_menu(self) -> impl IntoView {
        let on_change = move |event| {
            let sizes = match self.unstated {
                Unstated::Spacing => Some(self.given.get_untracked().sizes.unwrap_or(UNIT_SIZES)),
                Unstated::Unit => None,
            };
            self.give(GivenSpacing { sizes, unit: MetricUnit::named(&event_target_value(&event)) });
        };
        let option = move |unit: Option<MetricUnit>| {
            let label = unit.map_or("none", |unit| unit.symbol);
            view! { <option prop:selected=move || self.given.get().unit == unit>{label}</option> }
        };
        view! {
            <select class="field spacer" aria-label="Unit of the spacing" on:change=on_change>
                {option(None)}
                {METRIC_UNITS.map(Some).map(option)}
            </select>
        }
    }
}

/// Says that recipes do not use the spacing, and how to make them.
fn layout_advice(layer: &UnmeasuredLayer, given: GivenSpacing) -> AnyView {
    // The Files tab may hold an axis fixed that a layout would need a size for.
    if given.sizes.is_some() && layer.axes.contains(FIXED) {
        return view! { <p class="muted">"For display only. Recipes take their spacing from the layout."</p> }
            .into_any();
    }
    let field = if layer.is_sample { format!("the field `{}`", layer.name) } else { "its field".into() };
    let advice = format!(
        "For display only. Recipes use it once you add this to {field} in the layout that `patchlens init` writes, \
         and pack any store again."
    );
    let lines = given.layout_lines(&layer.axes);
    view! {
        <p class="muted">{rich_text(&advice)}</p>
        <pre id="spacing-lines">{lines.clone()}</pre>
        {copy_button("link", "Copy", move || lines.clone())}
    }
    .into_any()
}
