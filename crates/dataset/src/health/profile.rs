//! What is known of one field of one sample: from a store's index, or from reading all of it.

use patchlens_compute::{DType, Fresh};
use patchlens_formats::{ArrayInfo, Error as FormatError, Read, Region, Selection};
use serde::{Deserialize, Serialize};

use crate::statistics::{Statistics, Tally};
use crate::{Dataset, Error, Field};

/// A scan reads about this much at a time.
const BLOCK_BYTES: u64 = 16 << 20;
const MAX_BLOCK_BYTES: u64 = 256 << 20;

/// A digest is a sum over runs of about so many bytes, which depend on nothing but the shape.
const RUN_BYTES: std::ops::RangeInclusive<u64> = 256..=4 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Profile {
    /// It is optional, and not there.
    Absent,
    Missing(String),
    Broken(String),
    Found(Box<Found>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub shape: Vec<u64>,
    pub axes: String,
    pub dtype: DType,
    /// Without a histogram.
    pub statistics: Statistics,
}

impl Found {
    /// The length along `letter`, if it has that axis.
    pub fn len(&self, letter: char) -> Option<u64> {
        self.axes.find(letter).map(|axis| self.shape[axis])
    }
}

impl Profile {
    pub fn found(&self) -> Option<&Found> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }

    /// Reads every value of every field of a sample. It fails only if the source cannot be reached.
    pub fn scan(dataset: &dyn Dataset, sample: usize) -> crate::Result<Vec<Self>> {
        let scan = |name: &String| match dataset
            .field(sample, name)
            .and_then(|field| field.as_deref().map(measure).transpose())
        {
            Ok(found) => Ok(found.map_or(Self::Absent, |found| Self::Found(found.into()))),
            Err(error @ Error::Format(FormatError::Unreachable { .. })) => Err(error),
            Err(
                error @ (Error::Lacking { .. } | Error::NoArray { .. } | Error::Format(FormatError::Missing { .. })),
            ) => Ok(Self::Missing(error.to_string())),
            Err(error) => Ok(Self::Broken(error.to_string())),
        };
        dataset.schema().fields.keys().map(scan).collect()
    }
}

fn measure(field: &Field) -> crate::Result<Found> {
    field.check()?;
    let (info, grain) = (field.info(), field.array().stored().grain);
    let size = |shape: &[u64]| ArrayInfo::unchunked(shape.into(), info.dtype).size_bytes();
    let (mut run, mut tally) = (vec![1; info.shape.len()], Tally::default());
    for axis in (0..run.len()).rev() {
        if size(&run) < *RUN_BYTES.start() {
            run[axis] = info.shape[axis].min(RUN_BYTES.end() / size(&run)).max(1);
        }
    }
    let mut block = Vec::from_iter(run.iter().zip(&grain).map(|(&run, &grain)| grain.max(1).next_multiple_of(run)));
    // Whole runs across a row of chunks may be far more than one chunk. It is then decoded several times.
    for axis in (0..block.len()).filter(|&axis| run[axis] == 1) {
        while block[axis] > 1 && size(&block) > MAX_BLOCK_BYTES.max(size(&grain).saturating_mul(2)) {
            block[axis] = block[axis].div_ceil(2);
        }
    }
    for axis in (0..block.len()).rev() {
        block[axis] *= (BLOCK_BYTES / size(&block)).clamp(1, info.shape[axis].div_ceil(block[axis]).max(1));
    }
    for region in Region::whole(&info.shape).split(&block) {
        let values = Read::plan(field.array(), &Selection::of(&region))?.load(&Fresh)?;
        tally.merge(Tally::of_part(field, &region.start, &values));
        let layout = patchlens_compute::strided::Layout::row_major(values.shape());
        for part in region.split(&run) {
            let start = layout.at(part.offset_in(&region)).offset * info.dtype.size_bytes();
            tally.digest(&part.start, &values.bytes()[start..][..size(&part.shape) as usize]);
        }
    }
    let statistics = Statistics { histogram: Vec::new(), ..tally.finish() };
    Ok(Found { shape: info.shape.clone(), axes: field.geometry.axes.clone(), dtype: info.dtype, statistics })
}
