//! What a pack tells its caller when it has finished, or would tell it in a dry run.

use patchlens_hint::Message;

use crate::loss::Loss;

/// How many samples, or files of a tree, the store holds, by what this pack did with them.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub new: u64,
    /// Packed again, because their files have changed.
    pub changed: u64,
    /// Given new values in their columns, without their arrays being read.
    pub relabelled: u64,
    /// Packed by an earlier run.
    pub unchanged: u64,
    /// Already in the store, and not among those that this pack was given.
    pub retained: u64,
}

impl Counts {
    pub fn total(self) -> u64 {
        self.new + self.changed + self.relabelled + self.unchanged + self.retained
    }
}

/// What a pack did.
#[derive(Default)]
pub struct Outcome {
    pub counts: Counts,
    /// The size of the values that this run read.
    pub read_bytes: u64,
    /// The size of all the store's shards. It is `None` after a part, which leaves no store.
    pub stored_bytes: Option<u64>,
    pub skipped: Vec<Loss>,
    /// What was assumed, what is left out, and what looks odd.
    pub notes: Vec<Message>,
}

/// What a pack would do.
pub struct Estimate {
    /// The outcome as it would be, except that `stored_bytes` counts only what is added to the store.
    pub outcome: Outcome,
    /// The free space on the output's file system.
    pub free_bytes: u64,
}
