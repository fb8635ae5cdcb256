//! Epochs: which examples there are, in what order they are taken, and the threads that make them.
//!
//! `patchlens-recipe` makes one example and collates one batch. The [`Driver`] here calls it for a whole [`Pass`].

mod batching;
mod driver;
mod order;
mod pass;
mod pooled;
mod sampling;
mod stream;
#[cfg(test)]
mod tests;
mod threads;

pub use driver::{DatasetHandle, Driver};
pub use order::{EpochOrder, ExampleIndex, ScheduledExample, Shuffling};
pub use pass::{Pass, SkipPolicy};
pub use pooled::PooledTensor;
pub use sampling::{Key, Sampler, Sampling, Weights};
pub use stream::Stream;
pub use threads::default_threads;
