//! Asks a responder the page's requests about the datasets in `tests/fixtures`, as a worker would.
//!
//! Most tests use `version-1`, which has the same two samples as HDF5 files and as a store. The expected values are
//! what h5py and NumPy read from those files and from the batches beside them.

mod alignment;
mod browse;
mod examples;
mod facts;
mod fetching;
mod labels;
mod planes;
mod recipes;
mod samples;
mod training;
mod viewer;
