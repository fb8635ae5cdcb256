//! Gathers the examples of a pass into groups of the batch size, as they arrive from the threads.
//!
//! A *pass* is one process's traversal of an epoch. Each *step* of it tries to make one example.

use patchlens_recipe::Example;

use super::{Pass, SkipPolicy};
use crate::{Error, Result};

/// The next thing that happens in a pass.
pub(super) enum PassEvent {
    /// The examples of one batch. Only the last batch may have fewer than the batch size.
    Group(Vec<Example>),
    /// An example is left out for this error, and the pass goes on.
    LeftOut(Error),
    /// The pass ends with this error.
    Failed(Error),
}

/// Turns the results of a pass's steps into its events.
pub(super) struct Batching<I> {
    results: I,
    skip_policy: SkipPolicy,
    batch_size: usize,
    /// How many more results are due.
    steps_left: u64,
    /// How many more examples the pass's limit allows.
    examples_left: u64,
    group: Vec<Example>,
}

impl<I> Batching<I> {
    pub(super) fn new(results: I, step_count: u64, pass: &Pass, skip_policy: SkipPolicy) -> Self {
        Self {
            results,
            skip_policy,
            batch_size: pass.batch_size.get(),
            steps_left: step_count,
            examples_left: pass.limit.unwrap_or(u64::MAX),
            group: Vec::new(),
        }
    }

    /// Ends the pass, without a batch of the examples that have been gathered so far.
    fn abandon(&mut self) {
        self.steps_left = 0;
        self.group.clear();
    }
}

impl<I: Iterator<Item = Result<Example>>> Iterator for Batching<I> {
    type Item = PassEvent;

    fn next(&mut self) -> Option<PassEvent> {
        while self.steps_left > 0 && self.examples_left > 0 && self.group.len() < self.batch_size {
            self.steps_left -= 1;
            match self.results.next() {
                Some(Ok(example)) => {
                    self.examples_left -= 1;
                    self.group.push(example);
                }
                Some(Err(error)) if self.skip_policy == SkipPolicy::LeaveOut && self.skip_policy.skips(&error) => {
                    return Some(PassEvent::LeftOut(error));
                }
                Some(Err(error)) => {
                    self.abandon();
                    return Some(PassEvent::Failed(error));
                }
                // The pass was cancelled or a thread panicked. A short batch would look like the epoch's last.
                None => self.abandon(),
            }
        }
        if self.group.is_empty() { None } else { Some(PassEvent::Group(std::mem::take(&mut self.group))) }
    }
}
