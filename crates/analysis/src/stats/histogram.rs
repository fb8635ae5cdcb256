//! Counts values of any range in little memory, for their percentiles.
//!
//! A value is counted by its sign, its exponent and the first bits of its mantissa. So it is rounded towards zero by
//! less than one part in 4,096, and whole numbers up to 8,192 are exact.

use crate::percentile::percentile;

const KEPT_MANTISSA_BITS: u32 = 12;
const DROPPED_BITS: u32 = f32::MANTISSA_DIGITS - 1 - KEPT_MANTISSA_BITS;
const PAGE_LEN: usize = 1 << KEPT_MANTISSA_BITS;
const PAGE_COUNT: usize = 1 << (u32::BITS - DROPPED_BITS - KEPT_MANTISSA_BITS);

#[derive(Clone, Default)]
pub(super) struct Histogram {
    /// A page for each sign and exponent. It is empty until one of its values is counted.
    pages: Vec<Vec<u64>>,
}

struct Bin {
    value: f32,
    count: u64,
}

impl Histogram {
    pub(super) fn add(&mut self, values: &[f32]) {
        for value in values {
            let bin = (value.to_bits() >> DROPPED_BITS) as usize;
            self.page(bin / PAGE_LEN)[bin % PAGE_LEN] += 1;
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (number, page) in other.pages.iter().enumerate().filter(|(_, page)| !page.is_empty()) {
            for (count, other_count) in self.page(number).iter_mut().zip(page) {
                *count += other_count;
            }
        }
    }

    fn page(&mut self, number: usize) -> &mut [u64] {
        if self.pages.get(number).is_none_or(Vec::is_empty) {
            self.pages.resize(PAGE_COUNT, Vec::new());
            self.pages[number] = vec![0; PAGE_LEN];
        }
        &mut self.pages[number]
    }

    /// `None` if nothing has been counted.
    pub(super) fn percentile(&self, percent: f64) -> Option<f64> {
        let mut bins = Vec::new();
        for (number, page) in self.pages.iter().enumerate() {
            for (offset, &count) in page.iter().enumerate().filter(|&(_, &count)| count > 0) {
                bins.push(Bin { value: f32::from_bits(((number * PAGE_LEN + offset) as u32) << DROPPED_BITS), count });
            }
        }
        bins.sort_by(|bin, other| bin.value.total_cmp(&other.value));
        let value_at = |rank: u64| {
            let mut counted = 0;
            let bin = bins.iter().find(|bin| {
                counted += bin.count;
                counted > rank
            });
            bin.expect("the rank is below the count").value.into()
        };
        (!bins.is_empty()).then(|| percentile(bins.iter().map(|bin| bin.count).sum(), percent, value_at))
    }
}
