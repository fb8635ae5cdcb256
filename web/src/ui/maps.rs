//! Grids and bags of features: getting their colours, and choosing how they are coloured.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{MapInfo, Reply, Request, Tint};
use patchlens_view::colours::FOR_DEPTH;
use patchlens_view::link::Tab;

use super::number_field;
use crate::answers::{Loaded, answers};
use crate::state::App;
use crate::strip::Strip;
use crate::thumbnails::Pixels;
use crate::workers::{FILES, ask};

type Painted = Arc<[(MapInfo, Pixels)]>;

#[derive(Clone, Copy)]
pub(super) struct Maps {
    /// They may still be those of the sample before.
    pub(super) found: Memo<Loaded<Painted>>,
    pub(super) is_behind: Memo<bool>,
}

impl Maps {
    pub(super) fn new(app: App, strip: Strip) -> Self {
        let is_wanted = Memo::new(move |_| {
            app.tab.get() == Some(Tab::Sample) && app.opened().is_some_and(|catalogue| catalogue.has_maps)
        });
        let question = Memo::new(move |_| {
            let (job, view) = (app.job(strip.job(0).filter(|_| is_wanted.get())?.sample)?, app.view.read());
            let point = || [0, 1].map(|axis| (app.navigation().cursor[axis] as f64 + 0.5) / app.shape()[axis] as f64);
            let tint = if view.similar {
                Tint::Similarity(point())
            } else {
                view.feature.map_or(Tint::Components, Tint::Channel)
            };
            Some((job, tint, view.colour_map.unwrap_or(FOR_DEPTH), app.retries.get()))
        });
        let answer = answers(
            app.opening,
            move || question.get(),
            async move |question: (_, _, _, u32)| {
                let (job, tint, colour_map, _) = question.clone();
                let maps = ask!(app.workers(), FILES, Request::Maps { job, tint, colour_map }, (Reply::Maps(maps), buffers) => maps.into_iter().zip(buffers));
                let painted = |(map, bytes): (MapInfo, js_sys::Uint8Array)| {
                    (map.clone(), Pixels { width: map.size[0], bytes: bytes.to_vec() })
                };
                (question, maps.map(|maps| maps.map(painted).collect::<Arc<[_]>>()))
            },
        );
        let found =
            Memo::new(
                move |_| if is_wanted.get() { answer.get().map(|(_, maps)| maps) } else { Some(Ok(Arc::default())) },
            );
        Self {
            found,
            is_behind: Memo::new(move |_| {
                question.read().is_some() && answer.get().map(|(asked, _)| asked) != question.get()
            }),
        }
    }

    pub(super) fn list(self) -> Painted {
        self.found.get().and_then(Result::ok).unwrap_or_default()
    }
}

#[component]
pub(super) fn Tints(app: App, maps: Maps) -> impl IntoView {
    let depth = Memo::new(move |_| maps.list().iter().map(|(map, _)| map.depth).max().filter(|&depth| depth > 1));
    let mode =
        Memo::new(move |_| app.view.with(|view| if view.similar { 2 } else { usize::from(view.feature.is_some()) }));
    let button = move |(number, label): (usize, &'static str)| {
        let choose =
            move |_| app.view.update(|view| (view.similar, view.feature) = (number == 2, (number == 1).then_some(0)));
        view! { <button aria-pressed=move || (mode.get() == number).to_string() on:click=choose>{label}</button> }
    };
    move || {
        let last = depth.get()? - 1;
        let (channel, set) = (
            move || app.view.read().feature.unwrap_or(0).to_string(),
            move |channel: usize| app.view.write().feature = Some(channel.min(last)),
        );
        let detail = move || {
            match mode.get() {
            0 => view! { <p class="muted">"Red, green and blue are the first three principal components."</p> }.into_any(),
            1 => view! {
                <div class="control">
                    <input type="range" aria-label="Feature channel" min="0" max=last prop:value=channel on:input=move |event| event_target_value(&event).parse().into_iter().for_each(set) />
                    {number_field("Number of the feature channel", channel, set)}
                </div>
            }.into_any(),
            _ => view! { <p class="muted">"Click a cell. The brighter another is, the greater the cosine between them."</p> }.into_any(),
        }
        };
        Some(view! {
            <section>
                <h2>"Features" <span class="figure">{format!("{} channels", last + 1)}</span></h2>
                <div class="choices">{["PCA", "Channel", "Similarity"].into_iter().enumerate().map(button).collect_view()}</div>
                {detail}
            </section>
        })
    }
}
