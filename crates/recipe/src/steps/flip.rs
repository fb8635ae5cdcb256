//! The step `flip`. A mirror image turns left into right, so a flip along x also swaps paired fields, such as the two
//! views of a stereo camera, and paired classes, such as the two kidneys. The other field of a pair is called its twin.

use patchlens_dataset::LabelEncoding;
use patchlens_hint::{Hint, Message};

use super::labels::unnamed_colours_error;
use super::remap::change_ids;
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{AxisName, IdChange, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{AxisPass, NamedValue, Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Reverses some spatial axes. A flip along x also swaps the fields that the layout declares a `pair`, and its
    /// `class_pairs`.
    #[step(op = "flip", works_on = SPATIAL_FIELDS)]
    struct Flip {
        /// Numbers count the spatial axes.
        axes: Vec<AxisName> = takes::axes().or("\"x\""),
        /// The chance for each axis, drawn apart.
        probability: f64 = takes::chance().or("0.5"),
        /// Whether pairs are swapped.
        swap: bool = takes::flag().or("true"),
    }
}

impl Operation for Flip {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MayDiffer)? else { return Ok(()) };
        let swaps_pairs = |axes: &[usize]| *self.swap && axes.iter().any(|&axis| shared.letters[axis] == 'x');

        // Anything that would prevent a swap is reported for every draw, and not only for the draws that flip.
        let candidates = shared.named(planner, &self.axes)?;
        let may_swap = swaps_pairs(&candidates);
        let twins = if may_swap { self.twins(planner, step)? } else { Vec::new() };

        let mut generator = planner.generator(step);
        let mut flipped = Vec::new();
        for axis in candidates {
            if planner.is_applied(step, *self.probability, &mut generator) {
                flipped.push(axis);
            }
        }
        let swaps = swaps_pairs(&flipped);

        let mut meanings = planner.sample.dataset.schema().fields.values();
        let has_sides = !twins.is_empty() || meanings.any(|meaning| !meaning.class_pairs.is_empty());

        planner.change(step, |planner, value| {
            if may_swap && has_sides {
                value.geometry.placement.make_irreversible("goes through a `flip` that swaps left and right");
            }
            let positions = shared.positions_in(value);
            for &axis in &flipped {
                value.geometry.reverse(positions[axis]);
            }
            value.geometry.moved_by.push(step.number);
            if may_swap && value.labels.has_lost_pairs {
                return Err(
                    "no longer has a right class for each left one; flip it before its classes are changed".into()
                );
            }
            if swaps { swap_classes(planner, value) } else { Ok(()) }
        })?;
        if *self.probability == 1.0 {
            planner.record_fixed_move(step);
        }
        if swaps { swap_fields(planner, step, &twins) } else { Ok(()) }
    }

    fn has_few_outcomes(&self) -> bool {
        true
    }
}

impl Flip {
    /// For each of the step's values, the index of its twin among them. The list is empty if none has a twin, and it is
    /// an error if only some have.
    fn twins(&self, planner: &mut Planner, step: &Step) -> Result<Vec<usize>> {
        let values = planner.values_of(step)?;
        let twins: Vec<Option<usize>> = (0..values.len()).map(|index| twin_of(&values, index)).collect();
        if let Some(paired) = twins.iter().position(Option::is_some)
            && let Some(single) = twins.iter().position(Option::is_none)
        {
            let cause = format!(
                "`{}` has no twin, so it would not line up once `{}` is swapped with its own; \
                 leave it out of the recipe, or ",
                values[single].name, values[paired].name
            );
            let hint = Hint::Set { key: step.setting_key(&self.swap), value: "false".into() };
            return Err(planner.misfit(step.fields_span(), Message::from(cause).hint(hint)));
        }
        Ok(twins.into_iter().flatten().collect())
    }
}

/// The index of the value that is the other side's view of `values[index]`. If a recipe has copied both fields, the
/// first copy of one goes with the first copy of the other, and so on.
fn twin_of(values: &[NamedValue], index: usize) -> Option<usize> {
    let value = &values[index].value;
    let twin_field = value.meaning.pair.as_ref()?;
    let earlier_copies = values[..index].iter().filter(|other| other.value.source_field == value.source_field).count();
    (0..values.len()).filter(|&other| values[other].value.source_field == *twin_field).nth(earlier_copies)
}

/// Stores each of the step's values under the name of its twin.
fn swap_fields(planner: &mut Planner, step: &Step, twins: &[usize]) -> Result<()> {
    let values = planner.values_of(step)?;
    for (NamedValue { name, value: old }, &twin) in values.iter().zip(twins) {
        // The name stays the left or the right one, so that a second flip swaps back.
        let mut swapped = values[twin].value.clone();
        swapped.source_field = old.source_field.clone();
        swapped.meaning.pair = old.meaning.pair.clone();
        planner.store(step, name, swapped);
    }
    Ok(())
}

/// Swaps each left class of labels with its right one, whether they are ids or channels.
fn swap_classes(planner: &mut Planner, value: &mut Value) -> ValueResult<()> {
    if value.meaning.class_pairs.is_empty() || value.labels.is_binary || value.meaning.packed {
        return Ok(());
    }
    match value.channel_encoding() {
        Some(LabelEncoding::Colours) => return Err(unnamed_colours_error()),
        Some(LabelEncoding::Ids) => planner.emitter.require_encoding(value)?,
        _ => {}
    }
    let mut swaps = Vec::new();
    for &[left, right] in &value.meaning.class_pairs {
        swaps.push(IdChange { from: left, to: right });
        swaps.push(IdChange { from: right, to: left });
    }
    swaps.sort_unstable();
    let Some(axis) = value.class_axis() else { return change_ids(planner, value, &swaps, None) };

    // An id below the first channel's wraps round to an index that no channel has.
    let channel_of = |id: i64| (id as usize).wrapping_sub(value.labels.first_class);
    let mut channels: Vec<usize> = (0..value.geometry.len_of(axis)).collect();
    for IdChange { from, to } in swaps {
        let Some(channel) = channels.get_mut(channel_of(from)) else {
            return Err(format!("has no channel for the paired class {}", from as usize).into());
        };
        *channel = channel_of(to);
    }
    planner.emitter.resample(value, vec![AxisPass::pick(axis, channels)]);
    Ok(())
}
