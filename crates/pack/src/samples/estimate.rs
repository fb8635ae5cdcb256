//! How large a store will be, from a trial on parts of a few samples.

use patchlens_dataset::Dataset;

use super::plan::{Item, Origin};
use super::segment::Job;
use super::{Plan, arrays, flat, levels};
use crate::shards::trial;
use crate::{Estimate, Result};

const SAMPLES: usize = 12;

/// A sample's row of the index and its placements, less its thumbnails.
const ROW_BYTES: f64 = 400.0;

/// The metadata of an array and its group, which is there twice, and of a segment's index.
const ARRAY_BYTES: f64 = 2000.0;
const SEGMENT_BYTES: f64 = 20_000.0;
const THUMBNAIL_BYTES: f64 = 5000.0;

impl Plan<'_> {
    pub fn estimate(&self) -> Result<Estimate> {
        let (unread, job, mut outcome) = (self.unread(), self.job(&()), self.outcome());
        let tried: Vec<&Item> = unread.iter().copied().step_by(unread.len().div_ceil(SAMPLES).max(1)).collect();
        let sizes = crate::on_threads(|| tried.iter().map(|item| job.estimate(item)).collect::<Result<Vec<_>>>())?;
        let [values, rest] = [0, 1].map(|part| sizes.iter().map(|sizes| sizes[part]).sum::<f64>());
        let tried_bytes: f64 = tried.iter().map(|item| item.weight.size_bytes as f64).sum();
        let segments = self.shares().iter().filter(|share| !share.is_empty()).count() as f64;
        let size_bytes = values / tried_bytes.max(1.0) * outcome.read_bytes as f64
            + rest / tried.len().max(1) as f64 * unread.len() as f64
            + SEGMENT_BYTES * segments;
        outcome.stored_bytes = Some(size_bytes as u64);
        Ok(Estimate { outcome, free_bytes: self.output.free_bytes()? })
    }
}

impl Job<'_> {
    /// The bytes that grow with the sample's size, and those that do not.
    fn estimate(&self, item: &Item) -> Result<[f64; 2]> {
        let (Origin::Files(sample), Some(files)) = (&item.origin, self.files) else { return Ok([0.0; 2]) };
        let encoded = |bytes: &[u8], element_bytes, codec: Option<_>| {
            codec.unwrap_or_else(|| trial(&[bytes], element_bytes)).encode(bytes.into(), element_bytes).len() as f64
        };
        let (mut values, mut rest, mut plain_bytes) = (0.0, ROW_BYTES, 0.0);
        for name in self.schema.fields.keys() {
            let Some(field) = files.field(*sample, name)? else { continue };
            if flat::is_flat(&field, files) {
                let flat::Prepared { stored, packed } = flat::prepare(&field)?;
                plain_bytes += stored.bytes().len() as f64;
                values += encoded(stored.bytes(), stored.dtype().size_bytes(), self.options.codec);
                rest += packed.thumbnail.len() as f64 + 2.0 * packed.statistics.histogram.len() as f64;
                continue;
            }
            let factors = levels::factors(&field.info().shape, &field.geometry);
            let levels = if field.meaning.role.is_spatial() { &factors[..] } else { &factors[..1] };
            let share: f64 = levels.iter().map(|factors| 1.0 / factors.iter().product::<u64>() as f64).sum();
            plain_bytes += field.info().size_bytes() as f64;
            values += share * arrays::copy(self, &field, field.array()).estimate()?;
            rest += ARRAY_BYTES * levels.len() as f64 + THUMBNAIL_BYTES * f64::from(field.meaning.role.is_spatial());
        }
        // A sample that shares its arrays with the one before it weighs less than they do.
        Ok([values * item.weight.size_bytes as f64 / plain_bytes.max(1.0), rest])
    }
}
