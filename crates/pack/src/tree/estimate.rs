//! Estimates how large a tree (a store that mirrors HDF5 files) will be, by compressing a few chunks of its largest
//! datasets. A dry run reports this.

use patchlens_formats::Region;
use patchlens_formats::zarr::Codec;

use super::plan::TreePlan;
use super::reader::DatasetReader;
use super::survey::FileSurvey;
use crate::error::Result;
use crate::libhdf5::Decoder;
use crate::outcome::{Estimate, Outcome};
use crate::parallel::on_threads;
use crate::shards::evenly_spaced;

const TRIED_FILES: usize = 16;
const TRIED_DATASETS_PER_FILE: usize = 16;

/// The metadata of a node, and its entry in the root.
const NODE_BYTES: f64 = 700.0;

/// The totals of the files and datasets that have been tried.
#[derive(Default)]
struct Trial {
    files: f64,
    nodes: f64,
    source_bytes: f64,
    stored_bytes: f64,
}

/// A dataset that may be tried. These sort by size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    size_bytes: u64,
    object: usize,
}

impl TreePlan<'_> {
    /// Says what [`Self::run`] would do, and writes nothing.
    pub fn estimate(&self) -> Result<Estimate> {
        let files: Vec<&FileSurvey> =
            self.outdated.iter().filter(|file| file.is_readable && !self.is_packed(file)).collect();
        let mut trial = Trial::default();
        on_threads(|| evenly_spaced(&files, TRIED_FILES).try_for_each(|file| self.try_file(file, &mut trial)))?;

        let value_bytes = trial.stored_bytes / trial.source_bytes.max(1.0) * self.unread_bytes() as f64;
        let metadata_bytes = NODE_BYTES * trial.nodes / trial.files.max(1.0) * files.len() as f64;
        let outcome = Outcome {
            counts: self.counts,
            read_bytes: self.unread_bytes(),
            stored_bytes: Some((value_bytes + metadata_bytes) as u64),
            skipped: self.surveyed_losses(),
            notes: self.notes.clone(),
        };
        Ok(Estimate { outcome, free_bytes: self.output.free_bytes()? })
    }

    /// Adds a file and its largest datasets to the trial. A dataset that cannot be read is skipped.
    fn try_file(&self, file: &FileSurvey, trial: &mut Trial) -> Result<()> {
        let options = &self.output.options;
        let hierarchy = self.source.hierarchy(&file.key, options.wave_bytes())?;
        let open = |object: usize| DatasetReader::open(&hierarchy, object, Decoder::Fastest);
        let mut candidates = Vec::new();
        for object in hierarchy.named_objects().filter(|&object| hierarchy.is_dataset(object)) {
            if let Ok(reader) = open(object) {
                candidates.push(Candidate { size_bytes: reader.whole_unit().size_bytes, object });
            }
        }
        candidates.sort();
        for candidate in candidates.iter().rev().take(TRIED_DATASETS_PER_FILE) {
            if let Ok(stored_bytes) = open(candidate.object).and_then(|reader| estimate_dataset(&reader, options.codec))
            {
                trial.source_bytes += candidate.size_bytes as f64;
                trial.stored_bytes += stored_bytes;
            }
        }
        trial.files += 1.0;
        trial.nodes += hierarchy.names.len() as f64;
        Ok(())
    }
}

/// The bytes that a dataset would take in the store. Lists are taken not to compress at all.
fn estimate_dataset(reader: &DatasetReader, codec: Option<Codec>) -> Result<f64> {
    let specs = reader.choose_specs(codec)?;
    let tried_elements: u64 = reader.trial_regions(&specs).iter().map(Region::len).sum();
    let tried_bytes = tried_elements.max(1) * reader.element_bytes();
    let scale = reader.whole_unit().size_bytes as f64 / tried_bytes as f64;

    let mut stored_bytes = 0.0;
    for (leaf, chunks) in reader.trial_chunks(&specs)?.into_iter().enumerate() {
        let spec = &specs.arrays[leaf];
        let element_bytes = spec.element.size_bytes();
        if reader.leaves.arrays[leaf].is_list() {
            stored_bytes += (spec.shape[0] * element_bytes as u64) as f64;
        } else {
            let encoded_bytes: usize =
                chunks.into_iter().map(|bytes| spec.codec.encode(bytes, element_bytes).len()).sum();
            stored_bytes += scale * encoded_bytes as f64;
        }
    }
    Ok(stored_bytes)
}
