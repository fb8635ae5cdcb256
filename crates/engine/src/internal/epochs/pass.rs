//! The choices that describe one pass through an epoch, and what becomes of a faulty sample on the way.
//!
//! A *rank* is one of the `world_size` processes of distributed training. Each *step* of a pass tries to make one
//! example.

use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::Range;
use std::sync::Arc;

use super::{Sampler, Shuffling};
use crate::{Error, Fault};

/// What becomes of an example whose own sample is at fault. Any other error always ends the pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipPolicy {
    /// The error ends the pass.
    Fail,
    /// The example is left out, so the epoch is shorter. The command does this.
    LeaveOut,
    /// An example of another sample takes its place, so that every rank keeps its number of batches.
    Replace,
}

impl SkipPolicy {
    /// Whether work goes on after this error.
    pub fn skips(self, error: &Error) -> bool {
        self != Self::Fail && error.fault() == Fault::Sample
    }
}

/// One rank's traversal of an epoch.
///
/// The rank takes every `world_size`th example of the epoch's order, starting at position `rank`. If that leaves it one
/// example short of other ranks, it wraps round to the start of the epoch.
#[derive(Clone, Debug)]
pub struct Pass {
    pub epoch: u64,
    pub shuffling: Shuffling,
    /// Without one, the epoch has every example once.
    pub sampler: Option<Arc<Sampler>>,
    /// Counted from 0.
    pub rank: u64,
    pub world_size: NonZeroU64,
    /// How many of this rank's examples to skip, in order to resume.
    pub start: u64,
    /// The most examples to produce. Those that are left out do not count.
    pub limit: Option<u64>,
    pub batch_size: NonZeroUsize,
    /// With 1, no thread is started and the caller's thread does the work. The number never changes a result.
    pub threads: NonZeroUsize,
}

impl Default for Pass {
    /// The whole of the first epoch, in order, an example at a time on one thread.
    fn default() -> Self {
        Self {
            epoch: 0,
            shuffling: Shuffling::InOrder,
            sampler: None,
            rank: 0,
            world_size: NonZeroU64::MIN,
            start: 0,
            limit: None,
            batch_size: NonZeroUsize::MIN,
            threads: NonZeroUsize::MIN,
        }
    }
}

impl Pass {
    /// The steps that the pass may take, out of this rank's share of an epoch that has `epoch_len` examples.
    pub(super) fn steps(&self, epoch_len: u64, skip_policy: SkipPolicy) -> Range<u64> {
        let share_len = epoch_len.div_ceil(self.world_size.get());
        let end = match self.limit {
            // If examples are left out, there is no telling how many steps it takes to reach the limit.
            Some(limit) if skip_policy != SkipPolicy::LeaveOut => share_len.min(self.start.saturating_add(limit)),
            _ => share_len,
        };
        self.start.min(end)..end
    }

    /// The position in the epoch's order of the example that this rank takes at `step`.
    pub(super) fn position(&self, step: u64, epoch_len: u64) -> u64 {
        (step * self.world_size.get() + self.rank) % epoch_len
    }
}
