//! Reading enough of a dataset's masks to decide their encoding, once.
//!
//! What is read depends only on the number of samples and on the shapes of their masks. So every front end, every part
//! of a pack and every selection of the samples comes to the same decision.

use std::sync::Arc;

use patchlens_compute::Tensor;
use patchlens_formats::{ArrayInfo, Region, read_region};

use super::encoding::{Inference, LabelEncoding};
use super::evidence::{Decision, Evidence, MaskParts};
use crate::cache::Cache;
use crate::{Dataset, Field, Result, Role};

const CACHED_DECISIONS: usize = 1024;

/// The probe ends when it has seen labels in this many masks, or in one mask after [`ENOUGH_BYTES`].
const ENOUGH_MASKS: usize = 16;
const ENOUGH_BYTES: u64 = 64 << 20;

/// The probe gives up on finding any label after this many samples, or masks of this size in all.
const MAX_SAMPLES: usize = 256;
const MAX_BYTES: u64 = 512 << 20;

/// Of a larger mask than this, only [`BLOCKS_OF_LARGE_MASK`] blocks are read, which have this size together.
const MAX_WHOLE_MASK_BYTES: u64 = 32 << 20;
const BLOCKS_OF_LARGE_MASK: usize = 8;

/// More channels than this are no picture's.
const MAX_PICTURE_CHANNELS: u64 = 4;

/// Opens the field of the sample with this number, as it is before its encoding is known.
type OpenField<'a> = &'a dyn Fn(usize) -> Result<Option<Arc<Field>>>;

/// The encodings that have been decided for a dataset, by the name of the field.
pub(crate) struct EncodingCache(Cache<String, Decision>);

impl Default for EncodingCache {
    fn default() -> Self {
        Self(Cache::new(CACHED_DECISIONS))
    }
}

impl EncodingCache {
    /// Opens the field `name` of `sample`. If it is labels with several channels and no encoding yet, it gets the one
    /// that is decided for the dataset.
    pub(crate) fn open_field(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        name: &str,
        open: OpenField,
    ) -> Result<Option<Arc<Field>>> {
        open(sample)?.map(|field| self.with_encoding(dataset, name, field, open)).transpose()
    }

    /// As [`Self::open_field`], for a `field` that is open already.
    pub(crate) fn with_encoding(
        &self,
        dataset: &dyn Dataset,
        name: &str,
        mut field: Arc<Field>,
        open: OpenField,
    ) -> Result<Arc<Field>> {
        if field.meaning.lacks_encoding() && field.channels() > 1 {
            let decision = self.0.get_or_open(name.to_owned(), || decide(dataset, open))?;
            let meaning = &mut Arc::make_mut(&mut field).meaning;
            meaning.encoding = Some(decision.encoding);
            meaning.inferred = Some(decision.inferred);
        }
        Ok(field)
    }
}

fn decide(dataset: &dyn Dataset, open: OpenField) -> Result<Decision> {
    let mut evidence = Evidence::default();
    let mut labelled_masks = 0;
    let mut total_bytes = 0;
    for sample in spread_order(dataset.sample_count()).take(MAX_SAMPLES) {
        let Some(field) = unless_faulty(open(sample))?.flatten() else { continue };
        let channels = field.channels();
        if channels <= 1 {
            continue;
        }
        if channels > MAX_PICTURE_CHANNELS && field.meaning.names_each_of(channels) {
            // Such volumes are large, and hardly ever anything else. Their values are checked as they are read.
            let inferred = Inference { has_evidence: true, ..Inference::default() };
            return Ok(Decision { encoding: LabelEncoding::Channels, inferred });
        }
        let Some(parts) = unless_faulty(read_parts(&field))? else { continue };
        let has_channels_of_image = !field.is_like_picture() && has_image_with(dataset, sample, channels)?;
        if evidence.add(&MaskParts { field: &field, parts: &parts, has_channels_of_image }) {
            labelled_masks += 1;
        }
        // A compressed file is decoded whole, however little is read of it.
        total_bytes += field.info().size_bytes().min(MAX_BYTES / 4);
        let has_enough = labelled_masks >= ENOUGH_MASKS || (labelled_masks > 0 && total_bytes >= ENOUGH_BYTES);
        if has_enough || total_bytes >= MAX_BYTES || evidence.is_conclusive() {
            break;
        }
    }
    Ok(evidence.decide())
}

/// `None` for a fault of the sample's own, which is reported when the sample is used. An outage
/// must not change the decision, and so stays an error.
pub(crate) fn unless_faulty<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_outage() => Err(error),
        Err(_) => Ok(None),
    }
}

fn has_image_with(dataset: &dyn Dataset, sample: usize, channels: u64) -> Result<bool> {
    for (name, meaning) in &dataset.schema().fields {
        if meaning.role == Role::Image
            && let Some(image) = unless_faulty(dataset.own_field(sample, name))?.flatten()
            && image.channels() == channels
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read_parts(field: &Field) -> Result<Vec<Tensor>> {
    regions_to_read(field).iter().map(|region| Ok(read_region(field.array(), region)?)).collect()
}

/// All of a small mask or of an image file. Of a large array, a block at its centre and some others along its diagonal.
fn regions_to_read(field: &Field) -> Vec<Region> {
    let ArrayInfo { shape, dtype, .. } = field.info();
    if field.is_image_file() || field.info().size_bytes() <= MAX_WHOLE_MASK_BYTES {
        return vec![Region::whole(shape)];
    }
    let max_block_bytes = MAX_WHOLE_MASK_BYTES / BLOCKS_OF_LARGE_MASK as u64;
    let channel_axis = field.geometry.axis('c');
    let mut block = ArrayInfo::unchunked(shape.clone(), *dtype);
    while block.size_bytes() > max_block_bytes {
        let halvable = (0..shape.len()).filter(|&axis| Some(axis) != channel_axis && block.shape[axis] > 1);
        // A mask with millions of channels is not worth reading.
        let Some(longest) = halvable.max_by_key(|&axis| block.shape[axis]) else { return Vec::new() };
        block.shape[longest] = block.shape[longest].div_ceil(2);
    }
    let block_at = |step: usize| {
        let offset = |(&len, &block_len): (&u64, &u64)| (len - block_len) / BLOCKS_OF_LARGE_MASK as u64 * step as u64;
        Region { start: shape.iter().zip(&block.shape).map(offset).collect(), shape: block.shape.clone() }
    };
    (0..BLOCKS_OF_LARGE_MASK).map(block_at).collect()
}

/// The numbers below `count`, in an order of which any start is spread evenly: 0, then the middle, then the quarters.
pub(crate) fn spread_order(count: usize) -> impl Iterator<Item = usize> {
    let span = count.next_power_of_two();
    let reversed = move |step: usize| step.reverse_bits().checked_shr(usize::BITS - span.ilog2()).unwrap_or(0);
    (0..span).map(reversed).filter(move |&number| number < count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spread_order_has_each_number_once() {
        assert_eq!(Vec::from_iter(spread_order(6)), [0, 4, 2, 1, 5, 3]);
        assert_eq!(Vec::from_iter(spread_order(1)), [0]);
        assert_eq!(spread_order(0).count(), 0);
    }
}
