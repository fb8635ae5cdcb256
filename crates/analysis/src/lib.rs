//! What is worked out from many samples at once: their [`stats`], their [`split`] into folds, and the [`score`] of a
//! model's predictions.
//!
//! No result depends on the number of threads.

mod percentile;
pub mod score;
mod slabs;
pub mod split;
pub mod stats;

use patchlens_dataset::{Dataset, Error, LAYOUT_FILE};

/// The most distinct ids that labels may have. More are instances or intensities, and no classes.
const MAX_CLASSES: usize = 4096;

/// An error about one sample.
fn sample_error(dataset: &dyn Dataset, sample: usize, cause: String) -> Error {
    match dataset.entry(sample) {
        Ok(entry) => Error::Sample { id: entry.id, cause: cause.into() },
        Err(error) => error,
    }
}

/// Blames a sample for a field that cannot be read, unless the cause is an outage.
fn read_error(dataset: &dyn Dataset, sample: usize, error: patchlens_formats::Error) -> Error {
    if error.is_outage() { error.into() } else { sample_error(dataset, sample, error.to_string()) }
}

/// An error that is the request's fault.
fn refusal(subject: impl Into<String>, cause: impl Into<String>) -> Error {
    Error::Filter { condition: subject.into(), cause: cause.into() }
}

fn too_many_classes(field: &str) -> patchlens_formats::Error {
    patchlens_formats::Error::Other(format!("`{field}` has more than {MAX_CLASSES} ids, so they are no classes").into())
}

/// What to say of labels with a channel for each class that leave no voxel as background.
fn background_doubt(field: &str) -> String {
    let advice = format!("name the channels in a {LAYOUT_FILE}, as in classes = [\"background\", \"liver\"]");
    format!(
        "every voxel of `{field}` has a channel set, and the first counts as class 1, so nothing is background; {advice}"
    )
}
