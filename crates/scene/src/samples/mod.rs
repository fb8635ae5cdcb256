//! The source as a dataset of samples, and the requests about that dataset as a whole.

pub(crate) mod catalogue;
pub(crate) mod classes;
pub(crate) mod health;
pub(crate) mod listing;
mod open;
pub(crate) mod unreadable;

pub(crate) use open::{FieldOfSample, Samples};
