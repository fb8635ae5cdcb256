//! The mean, spread and range of float32 values, from sums that are never rounded.
//!
//! The floats that share a sign and an exponent, a *binade*, are evenly spaced. So their fraction bits are integers
//! that can be summed exactly, in any order. Only the last step, which merges the binades, works in floating point.

use alloc::vec;
use alloc::vec::Vec;

use super::{from_sort_key, sort_key};
use crate::moments::Moments;
use crate::op::Groups;
use crate::simd::TILE;
use crate::tensor::Tensor;

const FRACTION_BITS: u32 = 23;
const BINADES: usize = 512;

/// The biased exponent of the infinities.
const INFINITE_EXPONENT: usize = 255;

/// Neighbouring values mostly share a binade. They go to different copies of its sums, so that no addition has to wait
/// for the one before it.
const COPIES: usize = 4;

/// [`NarrowSums`] hold this many values without overflowing.
const MAX_NARROW_COUNT: usize = 1 << 16;

/// Where a narrow count starts, in the word that it shares with the sum of the fractions.
const COUNT_SHIFT: u32 = 40;

/// The running sums of each group of an array's elements, such as each channel.
#[derive(Clone, Default)]
pub struct ExactMoments {
    groups: Vec<GroupSums>,
}

#[derive(Clone)]
struct GroupSums {
    /// The binades that have values, in the order of their numbers.
    binades: Vec<BinadeSums>,
    nan_count: u64,
    least_key: u32,
    greatest_key: u32,
}

/// The sums of the fraction bits of one binade's values. They are exact for up to 2⁴⁰ values.
#[derive(Clone, Copy)]
struct BinadeSums {
    /// The sign and exponent bits.
    binade: usize,
    count: u64,
    fractions: u64,
    squares: u128,
}

/// The sums of the latest values, in a form that is quick to add to.
struct NarrowSums {
    /// For each binade and copy, the count and the sum of the fractions in one word, and the sum of their squares.
    words: Vec<[[u64; 2]; COPIES]>,
    count: usize,
}

impl ExactMoments {
    /// Adds a part of the array. Its elements are divided as `groups` says, and its first group is `first_group`.
    pub fn add(&mut self, part: &Tensor, groups: Groups, first_group: usize) {
        let Groups { count, stride } = groups;
        // As in a reduction, a group is one run of evenly spaced elements, or else many runs of consecutive ones.
        let is_one_run = count == 1 || stride == 1;
        let run_len = if is_one_run { part.len() / count } else { stride };
        let element_step = if is_one_run { count } else { 1 };

        let mut narrow = NarrowSums { words: vec![[[0; 2]; COPIES]; BINADES], count: 0 };
        let mut buffer = [0.0; TILE];
        for group in 0..count {
            let sums = self.group(first_group + group);
            for run_start in (group * stride..part.len()).step_by((run_len * count).max(1)) {
                for start in (0..run_len).step_by(TILE) {
                    let tile = &mut buffer[..TILE.min(run_len - start)];
                    part.load_f32(run_start + start * element_step, element_step, tile);
                    if narrow.count + tile.len() > MAX_NARROW_COUNT {
                        narrow.move_to(sums);
                    }
                    narrow.add(sums.take_range_and_nans(tile));
                }
            }
            narrow.move_to(sums);
        }
    }

    /// Adds the sums of other parts of the same array.
    pub fn merge(&mut self, other: &Self) {
        for (group, sums) in other.groups.iter().enumerate() {
            self.group(group).merge(sums);
        }
    }

    fn group(&mut self, number: usize) -> &mut GroupSums {
        self.groups.resize_with(self.groups.len().max(number + 1), GroupSums::default);
        &mut self.groups[number]
    }

    /// The moments of each group, up to the last that has been added to. Unless `skips_nan`, a NaN makes a mean NaN.
    pub fn of_each_group(&self, skips_nan: bool) -> Vec<Moments> {
        self.groups.iter().map(|sums| sums.moments(skips_nan)).collect()
    }

    /// The moments of all the groups together, which are the same as if they had been one group.
    pub fn of_all_groups(&self, skips_nan: bool) -> Moments {
        let mut all = GroupSums::default();
        for sums in &self.groups {
            all.merge(sums);
        }
        all.moments(skips_nan)
    }

    /// About how much memory the sums take.
    pub fn size_bytes(&self) -> usize {
        self.groups.iter().map(|sums| size_of_val(sums) + size_of_val(&sums.binades[..])).sum()
    }
}

impl Default for GroupSums {
    fn default() -> Self {
        Self {
            binades: Vec::new(),
            nan_count: 0,
            least_key: sort_key(f32::INFINITY),
            greatest_key: sort_key(f32::NEG_INFINITY),
        }
    }
}

impl GroupSums {
    /// Notes the range of `tile` and counts its NaNs. Returns the other values, which it moves to the front.
    fn take_range_and_nans<'a>(&mut self, tile: &'a mut [f32]) -> &'a [f32] {
        let mut len = tile.len();
        if tile.iter().fold(false, |has_nan, value| has_nan | value.is_nan()) {
            len = 0;
            for index in 0..tile.len() {
                tile[len] = tile[index];
                len += usize::from(!tile[index].is_nan());
            }
            self.nan_count += (tile.len() - len) as u64;
        }
        let numbers = &tile[..len];
        self.least_key = numbers.iter().map(|&value| sort_key(value)).fold(self.least_key, u32::min);
        self.greatest_key = numbers.iter().map(|&value| sort_key(value)).fold(self.greatest_key, u32::max);
        numbers
    }

    fn add_to_binade(&mut self, added: BinadeSums) {
        let sums = match self.binades.binary_search_by_key(&added.binade, |sums| sums.binade) {
            Ok(index) => &mut self.binades[index],
            Err(index) => return self.binades.insert(index, added),
        };
        sums.count += added.count;
        sums.fractions += added.fractions;
        sums.squares += added.squares;
    }

    fn merge(&mut self, other: &Self) {
        for &sums in &other.binades {
            self.add_to_binade(sums);
        }
        self.nan_count += other.nan_count;
        self.least_key = self.least_key.min(other.least_key);
        self.greatest_key = self.greatest_key.max(other.greatest_key);
    }

    fn moments(&self, skips_nan: bool) -> Moments {
        let mut moments = self.binades.iter().map(BinadeSums::moments).fold(Moments::EMPTY, Moments::merged);
        moments.min = from_sort_key(self.least_key);
        moments.max = from_sort_key(self.greatest_key);
        let counted_nans = if skips_nan { 0 } else { self.nan_count };
        moments.count += counted_nans;
        let has_infinity = [moments.min == f32::NEG_INFINITY, moments.max == f32::INFINITY];
        if counted_nans > 0 || has_infinity != [false; 2] {
            moments.squares = f64::NAN;
            moments.mean = match has_infinity {
                [true, false] if counted_nans == 0 => f64::NEG_INFINITY,
                [false, true] if counted_nans == 0 => f64::INFINITY,
                _ => f64::NAN,
            };
        }
        moments
    }
}

impl BinadeSums {
    /// The count, mean and spread of the values. For the infinities only the count means anything.
    fn moments(&self) -> Moments {
        let Self { binade, count, fractions, squares } = *self;
        let exponent = binade & INFINITE_EXPONENT;
        // Subnormal numbers have no leading one, and the spacing of the least exponent.
        let leading_one = if exponent == 0 { 0 } else { 1 << FRACTION_BITS };
        let spacing = libm::scalbn(1.0, exponent.max(1) as i32 - 127 - FRACTION_BITS as i32);
        let magnitude = (leading_one + fractions / count) as f64 + (fractions % count) as f64 / count as f64;
        let sign = if binade > INFINITE_EXPONENT { -1.0 } else { 1.0 };
        let spread = u128::from(count) * squares - u128::from(fractions).pow(2);
        Moments {
            count,
            mean: sign * magnitude * spacing,
            squares: spread as f64 / count as f64 * spacing * spacing,
            ..Moments::EMPTY
        }
    }
}

impl NarrowSums {
    fn add(&mut self, values: &[f32]) {
        let words = &mut self.words[..BINADES];
        let mut add_one = |copy: usize, value: f32| {
            let fraction = u64::from(value.to_bits()) % (1 << FRACTION_BITS);
            let [count_and_fractions, squares] = &mut words[(value.to_bits() >> FRACTION_BITS) as usize][copy];
            // Nothing wraps, as the count is limited. This spares a debug build its checks.
            *count_and_fractions = count_and_fractions.wrapping_add(1 << COUNT_SHIFT | fraction);
            *squares = squares.wrapping_add(fraction * fraction);
        };
        let (rounds, leftover) = values.as_chunks::<COPIES>();
        for round in rounds {
            for (copy, &value) in round.iter().enumerate() {
                add_one(copy, value);
            }
        }
        for &value in leftover {
            add_one(0, value);
        }
        self.count += values.len();
    }

    /// Adds these sums to `group`, and starts again from zero.
    fn move_to(&mut self, group: &mut GroupSums) {
        for (binade, copies) in self.words.iter_mut().enumerate() {
            let count_and_fractions: u64 = copies.iter().map(|words| words[0]).sum();
            if count_and_fractions == 0 {
                continue;
            }
            let sums = BinadeSums {
                binade,
                count: count_and_fractions >> COUNT_SHIFT,
                fractions: count_and_fractions % (1 << COUNT_SHIFT),
                squares: copies.iter().map(|words| u128::from(words[1])).sum(),
            };
            group.add_to_binade(sums);
            *copies = [[0; 2]; COPIES];
        }
        self.count = 0;
    }
}
