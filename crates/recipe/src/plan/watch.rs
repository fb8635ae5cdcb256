//! Looking into a plan between its steps: a picture of one step's work, and what a draw covered and lost.

use patchlens_compute::DType;
use patchlens_dataset::Role;
use patchlens_dataset::statistics::Tally;
use patchlens_formats::Fold;

use super::{Lowered, Output, Plan, Planner, Value, preview};
use crate::{Patch, Result, Step};

/// What one draw took from its sample.
#[derive(Default)]
pub struct Observation {
    pub patch: Option<Patch>,
    /// The ids in the patch's labels, if it has any, and whether the labels come out empty.
    pub classes: Option<Vec<i64>>,
    pub is_empty: bool,
    /// By step number, the share of values that a clip changed.
    #[deprecated(note = "use `clipped_shares`")]
    pub clipped: Vec<(usize, f64)>,
    pub clipped_shares: Vec<ClippedShare>,
    pub tiles: Vec<Tile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    /// Left, top, right and bottom, as shares of what was tiled.
    pub bounds: [f64; 4],
    pub is_repeat: bool,
    pub is_padded: bool,
}

/// The share of a field's values that one clipping step changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClippedShare {
    pub step: usize,
    pub share: f64,
}

/// Where to look into a recipe: just before or just after the step of some number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InspectionPoint {
    Before(usize),
    After(usize),
}

impl Planner<'_> {
    fn first_of(&mut self, step: &Step) -> Result<Option<(String, Value)>> {
        Ok(self.values(step, if step.has("field") { "field" } else { "fields" })?.into_iter().next())
    }

    fn first_labels(&self) -> Option<&Value> {
        self.values.values().find(|value| value.is_labels())
    }

    /// A plan whose one output, which has no node, and whose preview are what step `number` takes or leaves.
    pub(crate) fn inspect(mut self, number: usize, is_after: bool, tile: u64) -> Result<Plan> {
        let steps = &self.recipe.steps;
        let place = steps.partition_point(|step| step.number < number);
        self.lower(&steps[..place])?;
        let mut seen = steps
            .get(place)
            .filter(|step| step.declaration.parameters.iter().any(|parameter| parameter.kind.is_fields()))
            .map(|step| self.first_of(step))
            .transpose()?
            .flatten();
        if let Some(step) = steps.get(place).filter(|step| is_after && step.runs()) {
            self.lower(&steps[place..=place])?;
            let name =
                Some(step.word("into").to_owned()).filter(|name| !name.is_empty()).or(seen.map(|(name, _)| name));
            seen = name.and_then(|name| Some((name.clone(), self.values.get(&name)?.clone())));
        }
        let Some((name, value)) = seen else { return Ok(self.into_plan(Vec::new(), None)) };
        let labels = if value.is_labels() { Some(value.clone()) } else { self.first_labels().cloned() };
        let preview = preview::plan(&mut self.emitter, &value, labels.as_ref(), tile)
            .map_err(|fault| self.blame(&steps[place], "op", &name, fault))?;
        Ok(self.into_plan(vec![Output::new(name, 0, &value, Default::default())], preview))
    }

    pub(crate) fn observe(mut self) -> Result<Observation> {
        let mut seen = Observation::default();
        for step in self.recipe.steps.iter().filter(|step| step.runs()) {
            let before = if step.declaration.op.starts_with("clip") { self.first_of(step)? } else { None };
            self.lower(std::slice::from_ref(step))?;
            if let Some((name, before)) = before {
                let after = self.values[if step.has("into") { step.word("into") } else { &name }].clone();
                seen.clipped.push((
                    step.number,
                    self.changed(before, after).map_err(|fault| self.blame(step, "op", &name, fault))?,
                ));
            }
            if let Some(labels) = self
                .first_labels()
                .filter(|_| self.patch.as_ref().is_some_and(|patch| patch.step == step.number))
                .cloned()
            {
                seen.classes = self.classes(labels).map_err(|fault| self.blame(step, "op", "the labels", fault))?;
            }
        }
        if let Some(mut labels) = self.first_labels().filter(|_| seen.classes.is_some()).cloned() {
            let any = self.emitter.foreground(&mut labels).and_then(|node| Ok(self.emitter.evaluate_node(node)?.any()));
            seen.is_empty = !any.map_err(|fault| self.blame_at(0..0, "the labels", fault))?;
        }
        seen.clipped_shares = seen.clipped.iter().map(|&(step, share)| ClippedShare { step, share }).collect();
        Ok(Observation { patch: self.patch, tiles: self.tiles, ..seen })
    }

    fn changed(&mut self, before: Value, after: Value) -> Lowered<f64> {
        let mut values = |value| {
            let mut value = preview::thinned(&mut self.emitter, value)?;
            Lowered::Ok(self.emitter.evaluate(&mut value)?.clone().cast(DType::Float32))
        };
        let (before, after) = (values(before)?, values(after)?);
        let changed = before
            .values::<f32>()
            .iter()
            .zip(after.values::<f32>())
            .filter(|(before, after)| before.partial_cmp(after).is_some_and(|order| order.is_ne()));
        Ok(changed.count() as f64 / before.len().max(1) as f64)
    }

    fn classes(&mut self, mut labels: Value) -> Lowered<Option<Vec<i64>>> {
        if labels.meaning.packed {
            return Ok(None);
        }
        labels.drop_background();
        if let Some(axis) = labels.class_axis() {
            self.emitter.fold(&mut labels, axis, Fold::FirstSet)?;
        }
        labels.meaning.role = Role::Labels;
        let ids = self.emitter.evaluate(&mut labels)?;
        Ok(Some(
            Tally::of_labels(ids.dtype(), ids.bytes(), None).finish().classes.into_iter().map(|(id, _)| id).collect(),
        ))
    }
}
