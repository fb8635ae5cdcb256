//! Writes a dataset as a store, in bounded memory and on every core.
//!
//! This is the only crate that links libhdf5, which it offers as an HDF5 back end.

mod array;
mod error;
mod flat;
mod folder;
mod index;
mod levels;
pub mod libhdf5;
mod ome;
mod sample;
mod segment;
mod staging;
mod survey;
mod tiling;

use std::path::PathBuf;

pub use error::{Error, Result};
use patchlens_dataset::store::format::{FORMAT_VERSION, LayoutRecord, Provenance, Root};
use patchlens_dataset::{Dataset, Files, abridged};
use patchlens_formats::zarr::Codec;
use serde_json::json;
pub use survey::Survey;

use crate::folder::ZarrFolder;
use crate::staging::Staging;

pub struct Options {
    pub output: PathBuf,
    /// For every array. Otherwise each gets the codec that a trial picks.
    pub codec: Option<Codec>,
    /// Whether a store at `output` is replaced, once the new one is whole.
    pub overwrite: bool,
}

/// What every part of a pack needs.
struct Job<'a> {
    files: &'a Files,
    survey: &'a Survey,
    codec: Option<Codec>,
    /// Told of each further run of source bytes that is done.
    progress: &'a (dyn Fn(u64) + Sync),
}

pub struct Outcome {
    pub stored_bytes: u64,
    /// The survey's, and what was found while packing.
    pub notes: Vec<String>,
}

/// Packs the surveyed samples. After an error, nothing is left behind.
pub fn pack(files: &Files, survey: &Survey, options: &Options, progress: &(dyn Fn(u64) + Sync)) -> Result<Outcome> {
    let staging = Staging::begin(files.name().as_ref(), &options.output, options.overwrite)?;
    let job = Job { files, survey, codec: options.codec, progress };
    let threads = rayon::ThreadPoolBuilder::new().build()?;
    let mut root = ZarrFolder::new(staging.path().to_owned());
    root.group("segments", json!({}))?;

    let (mut segments, mut stored_bytes) = (Vec::new(), 0);
    let mut undecodable = indexmap::IndexMap::<String, Vec<String>>::new();
    for (number, samples) in survey.segments().enumerate() {
        let written = threads.install(|| segment::write(&job, staging.path(), number, samples))?;
        segments.push(written.record);
        stored_bytes += written.size_bytes;
        written.undecodable.into_iter().for_each(|(field, id)| undecodable.entry(field).or_default().push(id));
    }
    let flagged = undecodable
        .iter()
        .map(|(field, ids)| format!("`{field}` does not decode and is kept as bytes, in {}", abridged(ids)));
    let notes: Vec<String> = survey.notes.iter().cloned().chain(flagged).collect();

    let document = &files.layout().document;
    let description = Root {
        format_version: FORMAT_VERSION,
        schema: survey.schema.clone(),
        layout: LayoutRecord {
            name: last_part(&document.name),
            toml: document.text.to_string(),
            recipe: files.layout().recipe.clone(),
        },
        provenance: Provenance {
            generator: concat!("patchlens ", env!("CARGO_PKG_VERSION")).into(),
            source: last_part(&files.name()),
            notes: notes.clone(),
        },
        segments,
    };
    // Readers know a store by this file, so it comes last.
    root.group("", json!({"patchlens": description}))?;
    staging.publish()?;
    Ok(Outcome { stored_bytes, notes })
}

/// Stores are passed around, and should not tell where someone keeps their files.
fn last_part(path: &str) -> String {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    absolute.file_name().map_or_else(String::new, |name| name.to_string_lossy().into_owned())
}
