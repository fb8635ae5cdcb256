//! Runs the page's recipe on the CPU: for the preview of one example, for statistics over many random draws, and for
//! batches.

pub(crate) mod batches;
mod fetching_reader;
pub(crate) mod observations;
pub(crate) mod preview;
mod task;

pub(crate) use batches::ExampleIndexCache;
pub(crate) use task::{ExampleTask, ReadCaching};
