//! How a pack or a check tells its caller how far it has got.

/// Receives the progress of each stage, from any thread. `()` ignores it.
pub trait Progress: Sync {
    /// A stage starts, which has `total` units of work.
    fn begin(&self, _stage: Stage, _total: u64) {}

    /// Another `amount` of the current stage's units are done.
    fn advance(&self, _amount: u64) {}
}

impl Progress for () {}

/// A stage of the work. Surveying is counted in samples or files, and the other stages in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Looking at the source before anything is written.
    Surveying,
    Packing,
    /// Reading a store against its own checksums.
    Verifying,
    /// Comparing a store with its source.
    Comparing,
}
