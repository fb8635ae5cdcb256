//! Decides which segment of the store each sample goes into. A segment is a folder of samples that is written as a
//! unit.
//!
//! The segments depend on the source and on the store that is added to, and not on what earlier runs finished. So a
//! pack that was stopped, or done in parts, ends with the same bytes as an uninterrupted one.

use std::collections::HashMap;
use std::sync::Arc;

use patchlens_dataset::natural_order;

use super::packed_segment::PackedSegment;
use super::planned_sample::PlannedSample;
use super::size::SampleSize;

/// How much more a segment may take. It ends as soon as any of these has run out.
struct SegmentCapacity {
    samples: u64,
    samples_with_arrays: u64,
    total_bytes: u64,
    flat_bytes: u64,
}

/// The limits keep a segment's metadata small, since readers load all of it. They also bound the data of small (flat)
/// fields that must be packed again if a pack is stopped.
const SEGMENT_LIMITS: SegmentCapacity =
    SegmentCapacity { samples: 8192, samples_with_arrays: 32, total_bytes: 8 << 30, flat_bytes: 1 << 30 };

impl SegmentCapacity {
    fn is_exhausted(&self) -> bool {
        self.samples == 0 || self.samples_with_arrays == 0 || self.total_bytes == 0 || self.flat_bytes == 0
    }

    fn subtract(&mut self, sample: SampleSize) {
        self.samples = self.samples.saturating_sub(1);
        self.samples_with_arrays = self.samples_with_arrays.saturating_sub(sample.has_arrays.into());
        self.total_bytes = self.total_bytes.saturating_sub(sample.total_bytes);
        self.flat_bytes = self.flat_bytes.saturating_sub(sample.flat_bytes);
    }
}

/// Groups the samples into segments, and sorts each segment by id.
///
/// A sample that the store has stays in its segment, so the result starts with a list, perhaps empty, for each of the
/// `published` segments. The other samples fill new segments after those.
pub(super) fn assign(published: &[Arc<PackedSegment>], samples: Vec<PlannedSample>) -> Vec<Vec<PlannedSample>> {
    let mut segment_of_id = HashMap::new();
    for (number, segment) in published.iter().enumerate() {
        segment_of_id.extend(segment.samples().map(|sample| (sample.id().to_owned(), number)));
    }

    let mut segments = vec![Vec::new(); published.len()];
    let mut new_samples = Vec::new();
    for sample in samples {
        match segment_of_id.get(&sample.entry.id) {
            Some(&number) => segments[number].push(sample),
            None => new_samples.push(sample),
        }
    }
    for samples in segments.iter_mut().chain([&mut new_samples]) {
        samples.sort_by(|a, b| natural_order(&a.entry.id, &b.entry.id));
    }
    segments.extend(fill_new_segments(new_samples));
    segments
}

fn fill_new_segments(samples: Vec<PlannedSample>) -> Vec<Vec<PlannedSample>> {
    let mut segments = Vec::new();
    let mut current: Vec<PlannedSample> = Vec::new();
    let mut capacity = SEGMENT_LIMITS;
    for sample in samples {
        // Samples that share their files share their arrays, which must be in one segment.
        let shares_arrays = current.last().is_some_and(|last| last.has_same_files(&sample));
        if capacity.is_exhausted() && !shares_arrays {
            segments.push(std::mem::take(&mut current));
            capacity = SEGMENT_LIMITS;
        }
        capacity.subtract(sample.size);
        current.push(sample);
    }
    if !current.is_empty() {
        segments.push(current);
    }
    segments
}

#[cfg(test)]
mod tests {
    use patchlens_dataset::Entry;
    use patchlens_dataset::store::format::SampleSource;

    use super::*;
    use crate::samples::planned_sample::Origin;

    /// The lengths of the segments for samples with arrays, each of which comes from the file of the given number.
    fn segment_lens(files: impl Iterator<Item = usize>) -> Vec<usize> {
        let sample = |(number, file): (usize, usize)| PlannedSample {
            entry: Entry { id: number.to_string(), columns: Vec::new() },
            source: SampleSource { stamp: file.to_string(), ..SampleSource::default() },
            size: SampleSize { has_arrays: true, ..SampleSize::default() },
            origin: Origin::Source(number),
            may_be_skipped: true,
        };
        assign(&[], files.enumerate().map(sample).collect()).iter().map(Vec::len).collect()
    }

    #[test]
    fn a_segment_ends_at_its_limit() {
        assert_eq!(segment_lens(0..70), [32, 32, 6]);
    }

    #[test]
    fn samples_of_one_file_stay_in_one_segment() {
        assert_eq!(segment_lens((0..40).map(|number| number / 5)), [35, 5]);
    }
}
