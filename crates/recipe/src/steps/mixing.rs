//! The collation rules `mixup` and `cutmix`. They say here which outputs are mixed, and [`crate::collate`] mixes them.

use indexmap::IndexSet;
use patchlens_dataset::{Geometry, Role};

use crate::collate::{Collation, MIX_KEY, MixMethod, MixRole, MixRule, MixedAxis};
use crate::declare::takes::Takes;
use crate::declare::{Argument, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{NamedValue, Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

const MAX_CLASSES: u32 = 1 << 24;

const ALPHA: Takes<f64> =
    takes::number(0.001, 1000.0).or("1").described("An example's own share is drawn from Beta(alpha, alpha).");
const LABEL: Takes<Option<String>> = takes::field().optional().described(
    "The class's number, or a weight for each class. If absent, every output in which `encode_column` or \
         `class_number` has numbered a list of classes.",
);
const CLASSES: Takes<Option<usize>> =
    takes::count(1, MAX_CLASSES).optional().described("The number of classes. If absent, the length of that list.");
const PROBABILITY: Takes<f64> =
    takes::share().or("1").described("The chance that a batch is mixed, once this rule has been chosen for it.");

declare_step! {
    /// Blends each example with the one before it in the batch, as torchvision's `MixUp` does. Integer images become
    /// float32, and the class's number becomes a float32 weight for each class, whether the batch is mixed or not. A
    /// mask must have a channel for each class. If a recipe has several rules that mix, each is as likely to be chosen
    /// for a batch.
    #[step(op = "mixup", works_on = SPATIAL_FIELDS)]
    struct Mixup {
        alpha: f64 = ALPHA,
        label: Option<String> = LABEL,
        classes: Option<usize> = CLASSES,
        probability: f64 = PROBABILITY,
    }
}

impl Operation for Mixup {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let rule = MixRule { method: MixMethod::Mixup, alpha: *self.alpha, probability: *self.probability };
        lower_rule(planner, step, rule, &ClassArguments { label: &self.label, classes: &self.classes })
    }
}

declare_step! {
    /// Pastes one box into each example from the one before it in the batch, as torchvision's `CutMix` does. Masks are
    /// cut along, and the box is whole along an axis of under four voxels. The class's number becomes a float32 weight
    /// for each class, by the box's true share.
    #[step(op = "cutmix", works_on = SPATIAL_FIELDS)]
    struct Cutmix {
        alpha: f64 = ALPHA,
        label: Option<String> = LABEL,
        classes: Option<usize> = CLASSES,
        probability: f64 = PROBABILITY,
    }
}

impl Operation for Cutmix {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let rule = MixRule { method: MixMethod::Cutmix, alpha: *self.alpha, probability: *self.probability };
        lower_rule(planner, step, rule, &ClassArguments { label: &self.label, classes: &self.classes })
    }
}

/// What a rule says of the examples' classes.
struct ClassArguments<'a> {
    label: &'a Argument<Option<String>>,
    classes: &'a Argument<Option<usize>>,
}

fn lower_rule(planner: &mut Planner, step: &Step, rule: MixRule, arguments: &ClassArguments) -> Result<()> {
    let fields = planner.fields_to_mix(step)?;
    if fields.is_empty() {
        return Err(planner.misfit(step.fields_span(), "no output has spatial axes; name what to mix in `fields`"));
    }
    check_same_fields(planner, step, &fields)?;
    let has_mask = fields.iter().any(|field| field.value.is_labels());
    for NamedValue { name, mut value } in fields {
        let prepared = prepare_field(planner, rule.method, &mut value);
        prepared.map_err(|error| planner.blame(step.fields_span(), &name, error))?;
        set_role(planner, step, &name, MixRole::Field(axes_of(&value)))?;
        planner.store(step, &name, value);
    }
    arguments.set_roles(planner, step)?;

    let is_class = |collation: &Collation| matches!(collation, Collation::Mix(MixRole::Class { .. }));
    if !has_mask && !planner.collations.values().any(is_class) {
        let cause = "no output is a class's number from `encode_column`; add that step, or give `label` and `classes`";
        return Err(planner.misfit(&step.span, cause));
    }
    if let Some(name) = planner.unmixed_labels()? {
        let warning = format!("step {} mixes the images but not `{name}`, so they no longer match", step.number);
        planner.records.warnings.push(warning.into());
    }
    planner.add_mix_rule(rule);
    Ok(())
}

/// Checks that a rule has the fields of any earlier one, since either may be chosen for a batch.
fn check_same_fields(planner: &Planner, step: &Step, fields: &[NamedValue]) -> Result<()> {
    let mixed = planner.collations.iter().filter(|(_, rule)| matches!(rule, Collation::Mix(MixRole::Field(_))));
    let earlier: IndexSet<&String> = mixed.map(|(name, _)| name).collect();
    let own: IndexSet<&String> = fields.iter().map(|field| &field.name).collect();
    if planner.collations.contains_key(MIX_KEY) && earlier != own {
        return Err(planner.mistake(step.fields_span(), "give all the rules that mix the same `fields`"));
    }
    Ok(())
}

fn prepare_field(planner: &mut Planner, method: MixMethod, value: &mut Value) -> ValueResult<()> {
    if method == MixMethod::Cutmix {
        if value.geometry.spatial_axes().is_empty() {
            return Err(format!("is {}, and has no spatial axis to cut a box along", value.describe()).into());
        }
        return Ok(());
    }
    if value.is_labels() && !has_channel_for_each_class(value) {
        return Err("holds ids, which `mixup` would make meaningless; use `one_hot` first, or `cutmix`".into());
    }
    if value.meaning.role == Role::Depth {
        return Err("is depth, which is never blended; use `cutmix`".into());
    }
    if value.invalid.marker.is_some() {
        return Err("has an invalid value, which `mixup` cannot blend; use `replace_nan` first, or `cutmix`".into());
    }
    if !value.dtype().is_float() {
        planner.emitter.make_float(value)?;
    }
    Ok(())
}

/// Whether labels have several channels of classes, or one that a step such as `regions` has made of zeros and ones.
fn has_channel_for_each_class(labels: &Value) -> bool {
    let has_one_channel = labels.geometry.axis('c').is_some_and(|axis| labels.geometry.len_of(axis) == 1);
    labels.class_axis().is_some() || (has_one_channel && labels.labels.id_bounds == Some(0..=1))
}

fn axes_of(value: &Value) -> Vec<MixedAxis> {
    let mut axes = Vec::new();
    for axis in &value.geometry.axes {
        let is_spatial = Geometry::is_space(axis.letter);
        axes.push(if is_spatial { MixedAxis::Spatial(axis.letter) } else { MixedAxis::Other(axis.len) });
    }
    axes
}

/// Gives an output its part in the mixing, unless another rule has said otherwise.
fn set_role(planner: &mut Planner, step: &Step, name: &str, role: MixRole) -> Result<()> {
    let collation = Collation::Mix(role);
    match planner.collations.insert(name.to_owned(), collation.clone()) {
        Some(earlier) if earlier == collation => Ok(()),
        Some(Collation::Mix(_)) => Err(planner.mistake(&step.span, format!("`{name}` is mixed in two different ways"))),
        Some(_) => Err(planner.mistake(&step.span, mixed_and_padded(name))),
        None => Ok(()),
    }
}

/// The message for an output that has both a rule that mixes and one that pads or joins.
pub(super) fn mixed_and_padded(name: &str) -> String {
    format!("`{name}` cannot be both mixed and padded or joined; give it one shape with `crop`, `pad` or `resize`")
}

impl ClassArguments<'_> {
    fn set_roles(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let labels = match self.label.as_ref() {
            Some(name) => {
                let value = planner.require(name, &self.label.span)?.cloned();
                Vec::from_iter(value.map(|value| NamedValue { name: name.clone(), value }))
            }
            None => planner.class_number_outputs(),
        };
        for NamedValue { name, value } in labels {
            let has_role = matches!(planner.collations.get(&name), Some(Collation::Mix(MixRole::Class { .. })));
            if has_role && self.classes.is_none() {
                continue;
            }
            let count = self.class_count(&value).map_err(|error| planner.blame(&self.label.span, &name, error))?;
            set_role(planner, step, &name, MixRole::Class { count })?;
        }
        Ok(())
    }

    fn class_count(&self, label: &Value) -> ValueResult<usize> {
        let known = label.labels.id_bounds.as_ref().map(|bounds| *bounds.end() as usize + 1);
        match (&label.shape()[..], **self.classes) {
            (&[len], None) if len > 1 => Ok(len),
            (&[len], Some(count)) if len == count => Ok(count),
            ([] | [1], Some(count)) => Ok(count),
            ([] | [1], None) => {
                known.ok_or_else(|| "was not numbered from a list of classes, so give `classes`".into())
            }
            _ => {
                Err(format!("is {}, and neither a class's number nor a weight for each class", label.describe()).into())
            }
        }
    }
}
