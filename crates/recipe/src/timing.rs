//! How long each stage of making examples took, for `patchlens run` and the viewer to report.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use web_time::Instant;

/// The time spent in each stage, in the order in which the stages first ran.
///
/// A stage is a read, the planning, or one kernel. Steps that were fused into one kernel share a stage, whose name is
/// like `map: 5 clip + 6 normalise`.
#[derive(Clone, Debug, Default)]
pub struct Timings(IndexMap<String, Duration>);

/// The total time of the kernels that do some of one step's work.
#[derive(Clone, Debug, PartialEq)]
pub struct StepTime {
    pub duration: Duration,
    /// The other steps in those kernels, each like `6 normalise`, sorted as text.
    pub fused_with: Vec<String>,
}

impl Timings {
    /// The name and the time of each stage.
    pub fn stages(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.0.iter().map(|(stage, time)| (stage.as_str(), *time))
    }

    /// The time of step `number`. It is `None` if the step has no kernel, because it is part of a read or changes
    /// nothing.
    pub fn time_of_step(&self, number: usize) -> Option<StepTime> {
        let prefix = format!("{number} ");
        let mut duration = None;
        let mut fused_with = BTreeSet::new();
        for (stage, time) in self.stages() {
            let Some((_kernel, steps)) = stage.split_once(": ") else { continue };
            if steps.split(" + ").any(|step| step.starts_with(&prefix)) {
                *duration.get_or_insert_default() += time;
                fused_with.extend(steps.split(" + ").filter(|step| !step.starts_with(&prefix)));
            }
        }
        Some(StepTime { duration: duration?, fused_with: fused_with.into_iter().map(str::to_owned).collect() })
    }

    /// Adds the times of `other` to those of the same stages.
    pub fn merge(&mut self, other: Self) {
        for (stage, time) in other.0 {
            *self.0.entry(stage).or_default() += time;
        }
    }

    /// Does `work`, and charges `stage` with the time that it takes.
    pub fn time<T>(&mut self, stage: &str, work: impl FnOnce() -> T) -> T {
        let mut clock = Instant::now();
        let result = work();
        self.lap(stage, &mut clock);
        result
    }

    /// Charges `stage` with the time since `clock`, and restarts the clock.
    pub(crate) fn lap(&mut self, stage: impl Into<String>, clock: &mut Instant) {
        let started = std::mem::replace(clock, Instant::now());
        *self.0.entry(stage.into()).or_default() += *clock - started;
    }

    /// The time of all stages together.
    pub(crate) fn total(&self) -> Duration {
        self.0.values().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_has_the_time_of_every_kernel_that_it_is_part_of() {
        let stages = [("read image", 1), ("reduce: 4 measure + 6 normalise", 2), ("map: 6 normalise + 16 clip", 4)];
        let timings = Timings(stages.map(|(stage, seconds)| (stage.to_owned(), Duration::from_secs(seconds))).into());
        let fused_with = vec!["16 clip".to_owned(), "4 measure".to_owned()];
        assert_eq!(timings.time_of_step(6), Some(StepTime { duration: Duration::from_secs(6), fused_with }));
        assert_eq!(timings.time_of_step(1), None);
    }
}
