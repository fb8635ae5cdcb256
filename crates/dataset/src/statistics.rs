//! What is learnt about a field while it is packed, so that a viewer need not read it all again.

use std::collections::BTreeMap;

use patchlens_compute::{DType, Element, Histogram, Isa, Moments, Tensor, moments, with_element};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Field, Role};

pub const HISTOGRAM_BINS: usize = 128;

/// The histogram and the window come from about this many evenly spaced values.
const SUBSAMPLE: u64 = 1 << 18;

/// Label ids past this many, in a map of instances, are stored but not counted.
const MAX_CLASSES: usize = 1 << 16;

/// Labels have only `classes` and `digest`, and other fields all but `classes`. Values that are not finite are only
/// counted, and the field's invalid one is passed over.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub std: f64,
    pub non_finite: u64,
    /// The 0.5th and 99.5th percentiles.
    pub window: [f64; 2],
    /// Equal bins from `min` to `max`.
    pub histogram: Vec<u64>,
    /// The voxels of each id other than 0. Channel `c` of one-hot labels is id `c + 1`.
    pub classes: Vec<(i64, u64)>,
    /// Equal for fields of one shape and dtype that have the same values, if they were tallied alike.
    pub digest: u64,
}

impl Statistics {
    /// The columns of a store's `summary` array.
    pub const SUMMARY: [&str; 7] = ["min", "max", "mean", "std", "non_finite", "window_low", "window_high"];

    pub fn summary(&self) -> [f64; 7] {
        [self.min, self.max, self.mean, self.std, self.non_finite as f64, self.window[0], self.window[1]]
    }

    /// Whether the window reaches a greatest value that is over ten times as far from the least as any other.
    pub fn has_lone_maximum(&self) -> bool {
        self.window[1] == self.max
            && self
                .histogram
                .get(HISTOGRAM_BINS / 10..HISTOGRAM_BINS - 1)
                .is_some_and(|counts| counts.iter().all(|&count| count == 0))
    }

    pub(crate) fn from_summary([min, max, mean, std, non_finite, low, high]: [f64; 7]) -> Self {
        Self { min, max, mean, std, non_finite: non_finite as u64, window: [low, high], ..Self::default() }
    }
}

/// Statistics in the making. Parts of a field are tallied apart and merged.
pub struct Tally {
    moments: Moments,
    non_finite: u64,
    subsample: Vec<f32>,
    classes: BTreeMap<i64, u64>,
    digest: u64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { moments: Moments::EMPTY, non_finite: 0, subsample: Vec::new(), classes: BTreeMap::new(), digest: 0 }
    }
}

impl Tally {
    /// Tallies the box of `field` that starts at `start`, as its role wants.
    pub fn of_part(field: &Field, start: &[u64], values: &Tensor) -> Self {
        match (field.meaning.role, field.geometry.axis('c').filter(|_| field.is_one_hot())) {
            (Role::Labels, _) if field.meaning.packed => Self::default(),
            (Role::Labels, None) => Self::of_labels(values.dtype(), values.bytes(), None),
            (Role::Labels, Some(axis)) => {
                let (inner, mut counts) =
                    (values.shape()[axis + 1..].iter().product::<usize>().max(1), vec![0; values.shape()[axis]]);
                with_element!(values.dtype(), T => {
                    let zero = <T as Element>::from_f32(0.0);
                    for (number, _) in values.values::<T>().iter().enumerate().filter(|(_, value)| **value != zero) {
                        let channel = number / inner % counts.len();
                        counts[channel] += 1;
                    }
                });
                let mut tally = Self::default();
                (start[axis] as i64 + 1..).zip(counts).for_each(|(id, voxels)| tally.count(id, voxels));
                tally
            }
            _ => Self::of_image(values, field.info().shape.iter().product(), field.invalid()),
        }
    }

    /// Adds some bytes that lie at `place`. The order in which they come does not matter.
    pub fn digest(&mut self, place: &[u64], bytes: &[u8]) {
        self.digest = self.digest.wrapping_add(xxh3_64_with_seed(bytes, xxh3_64(bytemuck::cast_slice(place))));
    }

    /// Tallies `block`, a part of an image of `total` elements.
    pub fn of_image(block: &Tensor, total: u64, invalid: Option<f64>) -> Self {
        let counts = |value: &f32| value.is_finite() && invalid.is_none_or(|invalid| *value != invalid as f32);
        let measure = |tensor: &Tensor| moments(Isa::best(), tensor, &[&[]], &[])[0];
        let (mut found, mut non_finite) = (measure(block), 0);
        if !found.mean.is_finite() || invalid.is_some() {
            let finite = with_element!(block.dtype(), T => {
                block.values::<T>().iter().map(|&value| Element::to_f32(value)).filter(counts).collect::<Vec<_>>()
            });
            found = measure(&Tensor::from_values(&[finite.len()], &finite));
            non_finite = with_element!(block.dtype(), T => block.values::<T>().iter().filter(|&&value| !Element::to_f32(value).is_finite()).count());
        }
        // A stride that shares a factor with an axis's length would visit only some of its columns.
        let shares_factor = |stride: &usize| block.shape().iter().any(|&len| gcd(*stride, len) > 1);
        let stride = ((total / SUBSAMPLE).max(1) as usize..).find(|stride| !shares_factor(stride)).unwrap_or(1);
        let mut subsample = vec![0.0; block.len().div_ceil(stride)];
        block.load_f32(0, stride, &mut subsample);
        subsample.retain(counts);
        Self { moments: found, non_finite: non_finite as u64, subsample, classes: BTreeMap::new(), digest: 0 }
    }

    /// Tallies a part of some labels: ids, or channel `channel` of one-hot labels.
    pub fn of_labels(dtype: DType, bytes: &[u8], channel: Option<u64>) -> Self {
        let mut tally = Self::default();
        with_element!(dtype, T => {
            let zero = <T as Element>::from_f32(0.0);
            let values = bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>);
            if let Some(channel) = channel {
                tally.count(channel as i64 + 1, values.filter(|value| *value != zero).count() as u64);
            } else {
                let last = values.fold((zero, 0), |(run, len), value| {
                    if value == run {
                        return (run, len + 1);
                    }
                    tally.count(run.to_id(), len);
                    (value, 1)
                });
                tally.count(last.0.to_id(), last.1);
            }
        });
        tally
    }

    fn count(&mut self, id: i64, voxels: u64) {
        if id != 0 && voxels > 0 {
            *self.classes.entry(id).or_default() += voxels;
            if self.classes.len() > MAX_CLASSES {
                self.classes.pop_last();
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.moments = self.moments.merged(other.moments);
        self.non_finite += other.non_finite;
        self.digest = self.digest.wrapping_add(other.digest);
        self.subsample.extend(other.subsample);
        other.classes.into_iter().for_each(|(id, voxels)| self.count(id, voxels));
    }

    pub fn finish(mut self) -> Statistics {
        let classes = self.classes.into_iter().collect();
        if self.subsample.is_empty() {
            return Statistics {
                non_finite: self.non_finite,
                histogram: vec![0; HISTOGRAM_BINS],
                classes,
                digest: self.digest,
                ..Statistics::default()
            };
        }
        let range @ [min, max] = [self.moments.min, self.moments.max].map(f64::from);
        let last = (self.subsample.len() - 1) as f64;
        let mut percentile = |share: f64| {
            f64::from(*self.subsample.select_nth_unstable_by((last * share).round() as usize, f32::total_cmp).1)
        };
        let window = [percentile(0.005), percentile(0.995)];
        Statistics {
            min,
            max,
            mean: self.moments.mean,
            std: self.moments.std(),
            non_finite: self.non_finite,
            window: if window[0] < window[1] { window } else { range },
            histogram: Histogram::new(&self.subsample, range, HISTOGRAM_BINS).counts,
            classes,
            digest: self.digest,
        }
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
