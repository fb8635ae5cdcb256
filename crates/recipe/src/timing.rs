//! Where the time went.

use std::time::Duration;

use indexmap::IndexMap;
use web_time::Instant;

/// The time in each stage, in the order that they first ran. Steps that were fused share a stage.
#[derive(Clone, Debug, Default)]
pub struct Timings(IndexMap<String, Duration>);

impl Timings {
    pub fn stages(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.0.iter().map(|(stage, time)| (stage.as_str(), *time))
    }

    /// The stages that step `number` has a part in, each without the name of its kernel.
    pub fn of_step(&self, number: usize) -> impl Iterator<Item = (&str, Duration)> {
        let named = self.stages().filter_map(|(stage, time)| Some((stage.split_once(": ")?.1, time)));
        named.filter(move |(steps, _)| steps.split(" + ").any(|step| step.starts_with(&format!("{number} "))))
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(stage, time)| *self.0.entry(stage).or_default() += time);
    }

    /// Charges `stage` with the time since `clock`, and restarts it.
    pub(crate) fn lap(&mut self, stage: impl Into<String>, clock: &mut Instant) {
        let started = std::mem::replace(clock, Instant::now());
        *self.0.entry(stage.into()).or_default() += *clock - started;
    }
}
