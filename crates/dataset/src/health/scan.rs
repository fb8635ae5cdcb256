//! Profiling a sample by reading all its values, for a dataset that has no index of statistics.
//!
//! A field is read in *blocks*, which follow its chunks so that memory stays small. Its digest is a sum of the hashes
//! of smaller *runs*, which depend on nothing but the shape and dtype. So two fields with the same values have the same
//! digest, however they are chunked.

use patchlens_compute::strided::Layout;
use patchlens_compute::{DType, Fresh};
use patchlens_formats::{ArrayInfo, ArrayRead, Error as FormatError, Region, Selection};

use super::placing::Placing;
use super::profile::{Measurements, Profile};
use crate::statistics::{Statistics, Tally};
use crate::{Dataset, Error, Field, Result};

/// A block has about this size, unless the chunks are larger.
const BLOCK_BYTES: u64 = 16 << 20;

/// A block is thinned, where possible, to this size or to the size of two chunks, whichever is larger.
const MAX_BLOCK_BYTES: u64 = 256 << 20;

/// A run is extended over one more axis, starting from the last, until it has at least this many bytes.
const MIN_RUN_BYTES: u64 = 256;
/// A run covers only part of an axis if all of the axis would make it larger than this.
const MAX_RUN_BYTES: u64 = 4 << 20;

impl Profile {
    /// Reads every value of every field of a sample. It fails only in an outage of the source. Any other error
    /// becomes the profile of the field that had it.
    pub fn scan(dataset: &dyn Dataset, sample: usize) -> Result<Vec<Self>> {
        dataset.schema().fields.keys().map(|name| Self::scan_field(dataset, sample, name)).collect()
    }

    /// As [`Self::scan`], for one field.
    pub(crate) fn scan_field(dataset: &dyn Dataset, sample: usize, name: &str) -> Result<Self> {
        profile_of_field(dataset, sample, name).or_else(profile_of_error)
    }
}

fn profile_of_field(dataset: &dyn Dataset, sample: usize, name: &str) -> Result<Profile> {
    Ok(match dataset.field(sample, name)? {
        Some(field) => {
            let mut measurements = measure(&field, Placing::of_field(dataset, sample, name)?)?;
            let own = dataset.own_field(sample, name)?.unwrap_or(field);
            measurements.unapplied_orientation = Some(own.unapplied_orientation()?);
            Profile::Found(Box::new(measurements))
        }
        // Only an optional field is `None`. A required one that is not there is an error, which becomes `Missing`.
        None => Profile::Absent,
    })
}

/// Turns an error into a profile: `Missing` if a required file or array is not there, and otherwise `Broken`. An
/// outage says nothing about the sample, so that error is passed on.
fn profile_of_error(error: Error) -> Result<Profile> {
    match error {
        _ if error.is_outage() => Err(error),
        Error::MissingFile { .. } | Error::NoArray { .. } | Error::Format(FormatError::Missing { .. }) => {
            Ok(Profile::Missing(error.to_string()))
        }
        _ => Ok(Profile::Broken(error.to_string())),
    }
}

fn measure(field: &Field, placing: Option<Box<Placing>>) -> Result<Measurements> {
    field.check()?;
    let info = field.info();
    // No check uses the histogram, and every sample's profile stays in memory, so the histogram is dropped.
    let statistics = Statistics { histogram: Vec::new(), ..Statistics::scan(field)? };
    let axes = field.geometry.axes.clone();
    Ok(Measurements {
        shape: info.shape.clone(),
        axes,
        dtype: info.dtype,
        statistics,
        placing,
        unapplied_orientation: None,
    })
}

impl Statistics {
    /// Reads every value of a field.
    pub fn scan(field: &Field) -> Result<Self> {
        if field.encoding().is_some() { Ok(Self::of_labels(field)?) } else { statistics_of_values(field) }
    }
}

fn statistics_of_values(field: &Field) -> Result<Statistics> {
    let info = field.info();
    let run_shape = run_shape(info);
    let block_shape = block_shape(info, &field.array().disk_layout().grain, &run_shape);
    let mut tally = Tally::default();
    for block in Region::whole(&info.shape).split(&block_shape) {
        // `Fresh` allocates a new buffer for each block, instead of taking one from a pool.
        let values = ArrayRead::plan(field.array(), &Selection::of(&block))?.load(&Fresh)?;
        tally.merge(Tally::of_part(field, &block.start, &values));
        let layout = Layout::row_major(values.shape());
        for run in block.split(&run_shape) {
            let start = layout.at(run.offset_in(&block)).offset * info.dtype.size_bytes();
            let len = size_bytes(&run.shape, info.dtype) as usize;
            tally.add_to_digest(&run.start, &values.bytes()[start..][..len]);
        }
    }
    Ok(tally.finish())
}

fn size_bytes(shape: &[u64], dtype: DType) -> u64 {
    ArrayInfo::unchunked(shape.into(), dtype).size_bytes()
}

/// The shape of a run. It spans the last axes, so its bytes are consecutive within any block.
fn run_shape(info: &ArrayInfo) -> Vec<u64> {
    let mut run = vec![1; info.shape.len()];
    for axis in (0..run.len()).rev() {
        let run_bytes = size_bytes(&run, info.dtype);
        if run_bytes < MIN_RUN_BYTES {
            run[axis] = info.shape[axis].min(MAX_RUN_BYTES / run_bytes).max(1);
        }
    }
    run
}

/// The shape of a block, which holds whole runs only. `grain` is the smallest box worth reading, such as a chunk.
fn block_shape(info: &ArrayInfo, grain: &[u64], run: &[u64]) -> Vec<u64> {
    let bytes_of = |shape: &[u64]| size_bytes(shape, info.dtype);
    let mut block: Vec<u64> = grain.iter().zip(run).map(|(&grain, &run)| grain.max(1).next_multiple_of(run)).collect();

    // Whole runs across a row of chunks may be far larger than one chunk. The block is then made thinner, at the cost
    // of decoding each chunk several times.
    let max_bytes = MAX_BLOCK_BYTES.max(bytes_of(grain).saturating_mul(2));
    for axis in 0..block.len() {
        // Only an axis along which a run is one element long may be halved, so that no run is split.
        while run[axis] == 1 && block[axis] > 1 && bytes_of(&block) > max_bytes {
            block[axis] = block[axis].div_ceil(2);
        }
    }

    // A small block is enlarged by whole multiples, along the last axes first, towards `BLOCK_BYTES`.
    for axis in (0..block.len()).rev() {
        let repeats_in_field = info.shape[axis].div_ceil(block[axis]).max(1);
        block[axis] *= (BLOCK_BYTES / bytes_of(&block)).clamp(1, repeats_in_field);
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_takes_in_axes_until_it_is_long_enough() {
        let run_of = |shape: &[u64]| run_shape(&ArrayInfo::unchunked(shape.into(), DType::Uint8));
        assert_eq!(run_of(&[500, 400, 3]), [1, 400, 3]);
        assert_eq!(run_of(&[2, 1 << 30]), [1, MAX_RUN_BYTES]);
    }

    #[test]
    fn a_block_holds_whole_runs_and_stays_within_its_limit() {
        let block_of = |shape: &[u64]| {
            let info = ArrayInfo::unchunked(shape.into(), DType::Uint8);
            block_shape(&info, &[64, 64, 64], &run_shape(&info))
        };
        assert_eq!(block_of(&[1024, 1024, 1024]), [64, 256, 1024]);
        assert_eq!(block_of(&[1024, 1024, 1 << 20]), [4, 64, 1 << 20]);
    }
}
