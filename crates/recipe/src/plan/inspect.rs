//! Planning a picture of one step's input or result, so that the viewer can show that step's work.

use super::planned::{Output, Plan};
use super::planner::Planner;
use super::preview;
use super::value::{NamedValue, Value};
use crate::collate::Collation;
use crate::{Result, Step};

/// Where to inspect a recipe: just before or just after the step with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InspectionPoint {
    Before(usize),
    After(usize),
}

impl Planner<'_> {
    /// Lowers the steps up to `point`, and plans a preview of one tile of the step's first value there.
    ///
    /// The plan's only output describes that value, and its `node` is a placeholder. If the step has no such value, the
    /// plan has neither an output nor a preview.
    pub(crate) fn inspect(mut self, point: InspectionPoint, tile: u64) -> Result<Plan> {
        let (InspectionPoint::Before(number) | InspectionPoint::After(number)) = point;
        let steps = &self.recipe.steps;
        let index = steps.partition_point(|step| step.number < number);
        self.lower(&steps[..index])?;
        let Some(step) = steps.get(index) else { return Ok(self.into_plan(Vec::new())) };

        let mut shown = self.first_value_of(step)?;
        if matches!(point, InspectionPoint::After(_)) && step.runs() {
            self.lower(std::slice::from_ref(step))?;
            shown = self.result_of(step, shown.as_ref());
        }
        let Some(NamedValue { name, value }) = shown else { return Ok(self.into_plan(Vec::new())) };

        let labels = if value.is_labels() { Some(value.clone()) } else { self.first_labels() };
        let preview = preview::plan(&mut self.emitter, &value, labels.as_ref(), tile)
            .map_err(|error| self.blame(&step.span, &name, error))?;
        let output = Output::new(name, 0, &value, Collation::default());
        Ok(Plan { preview, ..self.into_plan(vec![output]) })
    }

    /// The first of the values that a step works on, if it works on any.
    pub(super) fn first_value_of(&mut self, step: &Step) -> Result<Option<NamedValue>> {
        if !step.works_on_fields() {
            return Ok(None);
        }
        Ok(self.values_of(step)?.into_iter().next())
    }

    /// The result of a step that has just been lowered: the value that its `into` names, or else the new value of
    /// `input`.
    pub(super) fn result_of(&self, step: &Step, input: Option<&NamedValue>) -> Option<NamedValue> {
        let name = step.result_name().or(input.map(|input| input.name.as_str()))?;
        Some(NamedValue { name: name.to_owned(), value: self.values.get(name)?.clone() })
    }

    /// A copy of the first labels among the values that steps have opened or made so far.
    pub(super) fn first_labels(&self) -> Option<Value> {
        self.values.values().find(|value| value.is_labels()).cloned()
    }
}
