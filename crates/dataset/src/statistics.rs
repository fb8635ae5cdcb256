//! The statistics of one field of one sample: its range, histogram, class counts and a digest of its values.
//!
//! `pack` gathers them with a [`Tally`] while it copies the field, so that a viewer need not read it all again.

use patchlens_compute::{Element, Histogram, Isa, Moments, Tensor, moments, with_element};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::labels::{LabelFlaws, LabelTally};
use crate::{Field, LabelEncoding, Role};

pub const HISTOGRAM_BINS: usize = 128;

/// The histogram and the window come from about this many evenly spaced values.
const SUBSAMPLE_LEN: u64 = 1 << 18;

/// The quantiles at which the display window starts and ends.
const WINDOW_QUANTILES: [f64; 2] = [0.005, 0.995];

/// What is known about the values of a field.
///
/// Labels have only `classes`, `encoding`, `flaws` and `digest`, and other fields have the rest and `digest`. NaN and
/// infinity count only towards `non_finite`, and the field's invalid value is ignored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub std: f64,
    /// How many values are NaN or infinite.
    pub non_finite: u64,
    /// The range to display: from the 0.5th percentile to the 99.5th.
    pub window: [f64; 2],
    /// The counts in equal bins from `min` to `max`.
    pub histogram: Vec<u64>,
    /// Each id other than 0, with its number of voxels. Channel `c` of one-hot labels is id `c + 1`.
    pub classes: Vec<(i64, u64)>,
    /// The encoding under which labels were counted, if it is known. It may be left out for plain ids.
    pub encoding: Option<LabelEncoding>,
    pub flaws: LabelFlaws,
    /// A hash that is equal for fields with the same shape, dtype and values, provided that they were split into the
    /// same parts for hashing. `pack` and the health scan split fields differently, so their digests are not
    /// comparable.
    pub digest: u64,
}

impl Statistics {
    /// The columns of a store's `summary` array.
    pub const SUMMARY_COLUMNS: [&str; 7] = ["min", "max", "mean", "std", "non_finite", "window_low", "window_high"];

    /// Reads every value of a field of labels. The result has no digest.
    pub fn of_labels(field: &Field) -> patchlens_formats::Result<Self> {
        Ok(Self { encoding: field.encoding(), ..Tally::from(LabelTally::scan(field)?).finish() })
    }

    /// This field's row of a store's `summary` array.
    pub fn summary(&self) -> [f64; 7] {
        let [window_low, window_high] = self.window;
        [self.min, self.max, self.mean, self.std, self.non_finite as f64, window_low, window_high]
    }

    /// The inverse of [`Self::summary`], which leaves the histogram, the classes and the digest empty.
    pub(crate) fn from_summary(row: [f64; 7]) -> Self {
        let [min, max, mean, std, non_finite, window_low, window_high] = row;
        Self {
            min,
            max,
            mean,
            std,
            non_finite: non_finite as u64,
            window: [window_low, window_high],
            ..Self::default()
        }
    }

    /// Whether the maximum is an isolated spike that stretches the display window: the window ends at the maximum, and
    /// the histogram is empty between its lowest tenth and its last bin.
    pub fn has_lone_maximum(&self) -> bool {
        let [_, window_high] = self.window;
        let Some(middle_bins) = self.histogram.get(HISTOGRAM_BINS / 10..HISTOGRAM_BINS - 1) else { return false };
        window_high == self.max && middle_bins.iter().all(|&count| count == 0)
    }
}

/// An accumulator for [`Statistics`]. The parts of a field are tallied separately, and then merged.
pub struct Tally {
    moments: Moments,
    non_finite: u64,
    subsample: Vec<f32>,
    labels: LabelTally,
    digest: u64,
}

impl Default for Tally {
    fn default() -> Self {
        LabelTally::default().into()
    }
}

impl From<LabelTally> for Tally {
    fn from(labels: LabelTally) -> Self {
        Self { moments: Moments::EMPTY, non_finite: 0, subsample: Vec::new(), labels, digest: 0 }
    }
}

impl Tally {
    /// Tallies `values`, which are the box of `field` that starts at `start`, as labels or as an image by its role.
    /// The box must have every channel if the field [needs whole pixels](Field::needs_whole_pixels).
    pub fn of_part(field: &Field, start: &[u64], values: &Tensor) -> Self {
        if field.meaning.role != Role::Labels {
            return Self::of_image(values, field.info().shape.iter().product(), field.invalid());
        }
        LabelTally::of_part(field, start, values).into()
    }

    /// Tallies `block`, a part of an image that has `image_len` elements in all.
    pub fn of_image(block: &Tensor, image_len: u64, invalid: Option<f64>) -> Self {
        let is_valid = |value: &f32| value.is_finite() && invalid.is_none_or(|invalid| *value != invalid as f32);
        let mut moments = moments_of(block);
        let mut non_finite = 0;
        // Most blocks have only valid values, and are spared these further passes.
        if !moments.mean.is_finite() || invalid.is_some() {
            let valid = with_element!(block.dtype(), T => {
                block.values::<T>().iter().map(|&value| Element::to_f32(value)).filter(is_valid).collect::<Vec<_>>()
            });
            moments = moments_of(&Tensor::from_values(&[valid.len()], &valid));
            non_finite = with_element!(block.dtype(), T => {
                block.values::<T>().iter().filter(|&&value| !Element::to_f32(value).is_finite()).count()
            });
        }

        let stride = subsample_stride(block.shape(), image_len);
        let mut subsample = vec![0.0; block.len().div_ceil(stride)];
        block.load_f32(0, stride, &mut subsample);
        subsample.retain(is_valid);
        Self { moments, non_finite: non_finite as u64, subsample, ..Self::default() }
    }

    /// Hashes the bytes of the part of the field that starts at `start`. Parts may come in any order.
    pub fn add_to_digest(&mut self, start: &[u64], bytes: &[u8]) {
        let seed = xxh3_64(bytemuck::cast_slice(start));
        self.digest = self.digest.wrapping_add(xxh3_64_with_seed(bytes, seed));
    }

    /// Adds the tally of another part of the same field.
    pub fn merge(&mut self, other: Self) {
        self.moments = self.moments.merged(other.moments);
        self.non_finite += other.non_finite;
        self.digest = self.digest.wrapping_add(other.digest);
        self.subsample.extend(other.subsample);
        self.labels.merge(other.labels);
    }

    pub fn finish(mut self) -> Statistics {
        let counted = Statistics {
            non_finite: self.non_finite,
            classes: self.labels.classes(),
            flaws: self.labels.flaws(),
            digest: self.digest,
            ..Statistics::default()
        };
        if self.subsample.is_empty() {
            return Statistics { histogram: vec![0; HISTOGRAM_BINS], ..counted };
        }
        let min = f64::from(self.moments.min);
        let max = f64::from(self.moments.max);
        let [low, high] = WINDOW_QUANTILES.map(|fraction| quantile(&mut self.subsample, fraction));
        Statistics {
            min,
            max,
            mean: self.moments.mean,
            std: self.moments.std(),
            window: if low < high { [low, high] } else { [min, max] },
            histogram: Histogram::new(&self.subsample, [min, max], HISTOGRAM_BINS).counts,
            ..counted
        }
    }
}

/// The mean, spread and range of all of a tensor's values.
fn moments_of(tensor: &Tensor) -> Moments {
    moments(Isa::best(), tensor, &[&[]], &[])[0]
}

/// The value that this `fraction` of `values` lie below. `values` must not be empty, and is reordered.
fn quantile(values: &mut [f32], fraction: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * fraction).round() as usize;
    let (_, value, _) = values.select_nth_unstable_by(rank, f32::total_cmp);
    f64::from(*value)
}

/// The distance between the subsampled values of a block, within an image of `image_len` elements.
fn subsample_stride(block_shape: &[usize], image_len: u64) -> usize {
    let least = (image_len / SUBSAMPLE_LEN).max(1) as usize;
    // A stride that shares a factor with an axis's length would visit only some of its columns.
    let shares_factor = |stride: usize| block_shape.iter().any(|&len| greatest_common_divisor(stride, len) > 1);
    (least..).find(|&stride| !shares_factor(stride)).unwrap_or(1)
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stride_of_a_subsample_visits_every_column() {
        assert_eq!(subsample_stride(&[6, 10], 100), 1);
        assert_eq!(subsample_stride(&[6, 10], 4 * SUBSAMPLE_LEN), 7);
    }
}
