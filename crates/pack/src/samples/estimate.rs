//! Estimates how large a store of samples will be, by compressing parts of a few samples. A dry run reports this.

use patchlens_compute::Tensor;
use patchlens_dataset::{Dataset, Field};
use patchlens_formats::zarr::Codec;

use super::context::PackContext;
use super::flat::{self, FlatField};
use super::plan::SamplesPlan;
use super::planned_sample::{Origin, PlannedSample};
use super::{arrays, levels};
use crate::error::Result;
use crate::outcome::Estimate;
use crate::parallel::on_threads;
use crate::shards::{choose_codec, evenly_spaced};

/// At most this many samples are tried.
const TRIED_SAMPLES: usize = 12;

/// The size of a sample's row in the index and of the records of where its fields lie, without its thumbnails.
const ROW_BYTES: f64 = 400.0;

/// The metadata of an array and its group, which is stored twice.
const ARRAY_METADATA_BYTES: f64 = 2000.0;

/// The metadata of a segment's index.
const SEGMENT_METADATA_BYTES: f64 = 20_000.0;

const THUMBNAIL_BYTES: f64 = 5000.0;

/// What one bin of a histogram takes once it is compressed.
const HISTOGRAM_BIN_BYTES: f64 = 2.0;

/// The bytes that a sample is expected to take in the store.
#[derive(Default)]
struct StoredSize {
    /// The compressed values, which grow with the sample's size.
    value_bytes: f64,
    /// The metadata, statistics and thumbnails, which do not.
    overhead_bytes: f64,
}

impl SamplesPlan<'_> {
    /// Says what [`Self::run`] would do, and writes nothing.
    pub fn estimate(&self) -> Result<Estimate> {
        let context = self.context(&());
        let mut outcome = self.expected_outcome();
        let unread = self.unread_samples();
        let tried: Vec<&PlannedSample> = evenly_spaced(&unread, TRIED_SAMPLES).copied().collect();
        let sizes: Vec<StoredSize> =
            on_threads(|| tried.iter().map(|sample| estimate_sample(&context, sample)).collect())?;

        let tried_source_bytes: f64 = tried.iter().map(|sample| sample.size.total_bytes as f64).sum();
        let tried_value_bytes: f64 = sizes.iter().map(|size| size.value_bytes).sum();
        let tried_overhead_bytes: f64 = sizes.iter().map(|size| size.overhead_bytes).sum();
        let segment_count = self.own_ranges().iter().filter(|range| !range.is_empty()).count();

        let value_bytes = tried_value_bytes / tried_source_bytes.max(1.0) * outcome.read_bytes as f64;
        let overhead_bytes = tried_overhead_bytes / tried.len().max(1) as f64 * unread.len() as f64;
        let segment_bytes = SEGMENT_METADATA_BYTES * segment_count as f64;
        outcome.stored_bytes = Some((value_bytes + overhead_bytes + segment_bytes) as u64);
        Ok(Estimate { outcome, free_bytes: self.output.free_bytes()? })
    }
}

fn estimate_sample(context: &PackContext, sample: &PlannedSample) -> Result<StoredSize> {
    let Origin::Source(number) = sample.origin else { return Ok(StoredSize::default()) };
    let Some(dataset) = context.dataset else { return Ok(StoredSize::default()) };
    let mut total = StoredSize { value_bytes: 0.0, overhead_bytes: ROW_BYTES };
    let mut source_bytes = 0.0;
    for name in context.schema.fields.keys() {
        let Some(field) = dataset.own_field(number, name)? else { continue };
        let size = if flat::is_flat(&field, dataset) {
            let FlatField { stored, packed } = FlatField::from_source(&field)?;
            source_bytes += stored.bytes().len() as f64;
            let histogram_bytes = HISTOGRAM_BIN_BYTES * packed.statistics.histogram.len() as f64;
            StoredSize {
                value_bytes: compressed_bytes(&stored, context.options.codec),
                overhead_bytes: packed.thumbnail.len() as f64 + histogram_bytes,
            }
        } else {
            source_bytes += field.info().size_bytes() as f64;
            estimate_array(context, &field)?
        };
        total.value_bytes += size.value_bytes;
        total.overhead_bytes += size.overhead_bytes;
    }
    // Scale down to `total_bytes`, which leaves out the arrays that the sample shares with the one before it.
    total.value_bytes = total.value_bytes * sample.size.total_bytes as f64 / source_bytes.max(1.0);
    Ok(total)
}

fn compressed_bytes(values: &Tensor, codec: Option<Codec>) -> f64 {
    let element_bytes = values.dtype().size_bytes();
    let codec = codec.unwrap_or_else(|| choose_codec(&[values.bytes()], element_bytes));
    codec.encode(values.bytes().into(), element_bytes).len() as f64
}

/// Estimates a field that gets arrays of its own. Its coarser levels are taken to compress as well as the full one.
fn estimate_array(context: &PackContext, field: &Field) -> Result<StoredSize> {
    let mut level_factors = levels::factors(&field.info().shape, &field.geometry);
    let mut thumbnail_bytes = THUMBNAIL_BYTES;
    if !field.meaning.role.is_spatial() {
        level_factors.truncate(1);
        thumbnail_bytes = 0.0;
    }
    let pyramid_ratio: f64 = level_factors.iter().map(|factors| 1.0 / factors.iter().product::<u64>() as f64).sum();
    Ok(StoredSize {
        value_bytes: pyramid_ratio * arrays::plan_copy(context, field, field.array()).estimate_bytes()?,
        overhead_bytes: ARRAY_METADATA_BYTES * level_factors.len() as f64 + thumbnail_bytes,
    })
}
