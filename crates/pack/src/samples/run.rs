//! Runs the plan of a pack of samples, writing its segments in such a way that a pack that stops loses little.
//!
//! A segment is a folder that holds some samples. A segment of large samples is first written as several small
//! segments, called *pieces*, each of which is kept as soon as it is complete. Joining the pieces then hard-links their
//! shards, and copies only their small (flat) fields.

use std::sync::Arc;
use std::thread::ScopedJoinHandle;

use patchlens_dataset::Schema;

use super::context::PackContext;
use super::packed_segment::PackedSegment;
use super::plan::SamplesPlan;
use super::planned_sample::{PlannedSample, total_bytes};
use super::segment_writer::write_segment;
use crate::error::Result;
use crate::loss::Loss;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::parallel::on_threads;
use crate::progress::{Progress, Stage};
use crate::{disk, parts};

/// A piece ends once its arrays have this size.
const PIECE_BYTES: u64 = 16 << 20;

impl SamplesPlan<'_> {
    /// Writes this pack's share of the segments, and then, unless this is a part, the store.
    pub fn run(mut self, progress: &dyn Progress) -> Result<Outcome> {
        let output = self.output;
        let mut outcome = self.expected_outcome();
        output.begin(&self.description.layout, &self.description.ids)?;
        progress.begin(Stage::Packing, outcome.read_bytes);

        let own_ranges = self.own_ranges();
        let planned_segments = std::mem::take(&mut self.segments);
        let mut stager = SegmentStager { context: self.context(progress), output, skipped: Vec::new() };
        let mut segments = Vec::new();
        on_threads(|| {
            for (number, (mut samples, own)) in planned_segments.into_iter().zip(own_ranges).enumerate() {
                let segment = if samples.is_empty() {
                    None
                } else if own.is_empty() {
                    // The segment is in the store already, or it is another part's work.
                    self.inventory.published.get(number).cloned()
                } else if own.len() == samples.len() {
                    stager.stage_segment(samples)?
                } else {
                    // Other parts have the rest of the segment, so the merge puts it together.
                    stager.stage_pieces(samples.drain(own).collect())?;
                    None
                };
                if let Some(segment) = segment {
                    segments.push(segment);
                }
            }
            Ok(())
        })?;

        let skipped = stager.skipped;
        outcome.counts.new = outcome.counts.new.saturating_sub(skipped.len() as u64);
        outcome.skipped.extend(skipped.iter().cloned());
        self.description.left_out.skipped.extend(skipped);
        if output.options.share.is_part() {
            parts::write_report(output, &self.description)?;
        } else {
            self.publish(&segments, &mut outcome)?;
        }
        Ok(outcome)
    }
}

/// Writes segments into the output's folder of finished work.
struct SegmentStager<'a> {
    context: PackContext<'a>,
    output: &'a Output,
    /// The samples that have turned out to be unreadable.
    skipped: Vec<Loss>,
}

impl SegmentStager<'_> {
    /// Returns a segment of exactly these samples, writing it if need be. It is `None` if every sample was skipped.
    fn stage_segment(&mut self, mut samples: Vec<PlannedSample>) -> Result<Option<Arc<PackedSegment>>> {
        let unread_with_arrays = samples.iter().filter(|sample| sample.is_unread() && sample.size.has_arrays);
        if total_bytes(unread_with_arrays) > PIECE_BYTES {
            samples = self.stage_pieces(samples)?;
        }
        if let Some(segment) = existing_segment(&samples, self.context.schema) {
            return Ok(Some(segment));
        }
        let segment = match self.write_to_scratch(&samples)? {
            Some(name) => Some(move_to_done(self.output, &name)?),
            None => None,
        };
        self.delete_absorbed_pieces(&samples)?;
        Ok(segment)
    }

    /// Deletes each staged segment whose samples are all among `samples`, as those now have a segment of their own.
    fn delete_absorbed_pieces(&self, samples: &[PlannedSample]) -> Result<()> {
        for run in samples.chunk_by(|a, b| a.segment().map(Arc::as_ptr) == b.segment().map(Arc::as_ptr)) {
            let Some(piece) = run[0].segment() else { continue };
            if !piece.is_published() && piece.sample_count() == run.len() {
                // The rename comes first, so that a half-deleted segment is never among the finished work.
                let discarded = self.output.scratch_folder().join(disk::unique_name());
                disk::rename(&piece.folder, &discarded)?;
                disk::remove(&discarded)?;
            }
        }
        Ok(())
    }

    /// Writes, in pieces, the samples that have no up-to-date packed version.
    ///
    /// Returns the samples, each of which now refers to the segment that holds its values. Skipped samples are left
    /// out.
    fn stage_pieces(&mut self, samples: Vec<PlannedSample>) -> Result<Vec<PlannedSample>> {
        let schema = self.context.schema;
        let to_write: Vec<PlannedSample> =
            samples.iter().filter(|sample| sample.up_to_date_version(schema).is_none()).cloned().collect();
        let pieces = self.write_pieces(&to_write)?;

        let mut written = pieces.iter().flat_map(PackedSegment::samples).peekable();
        let mut staged = Vec::new();
        for mut sample in samples {
            if let Some(packed) = written.next_if(|packed| packed.id() == sample.entry.id) {
                sample.reuse(packed);
            }
            if !sample.is_unread() {
                staged.push(sample);
            }
        }
        Ok(staged)
    }

    /// Writes pieces one after another. Each is flushed to the disk on another thread while the next is written.
    fn write_pieces(&mut self, samples: &[PlannedSample]) -> Result<Vec<Arc<PackedSegment>>> {
        let output = self.output;
        std::thread::scope(|scope| {
            let mut pieces = Vec::new();
            let mut flushing = None;
            for piece in split_into_pieces(samples) {
                let name = self.write_to_scratch(piece)?;
                if let Some(thread) = flushing.take() {
                    pieces.push(join(thread)?);
                }
                if let Some(name) = name {
                    flushing = Some(scope.spawn(move || move_to_done(output, &name)));
                }
            }
            if let Some(thread) = flushing {
                pieces.push(join(thread)?);
            }
            Ok(pieces)
        })
    }

    /// Writes a segment into the scratch folder, and returns its name unless every sample was skipped.
    fn write_to_scratch(&mut self, samples: &[PlannedSample]) -> Result<Option<String>> {
        let name = disk::unique_name();
        let skipped = write_segment(&self.context, self.output.scratch_folder().join(&name), samples)?;
        let is_empty = skipped.len() == samples.len();
        self.skipped.extend(skipped);
        Ok(if is_empty { None } else { Some(name) })
    }
}

/// Waits for a thread, and passes on its panic if it had one.
fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Cuts samples into runs whose arrays reach [`PIECE_BYTES`]. A sample of that size starts a piece of its own, but
/// samples that share their files are never separated.
fn split_into_pieces(samples: &[PlannedSample]) -> Vec<&[PlannedSample]> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut piece_bytes = 0u64;
    for (position, sample) in samples.iter().enumerate() {
        if sample.size.has_arrays {
            piece_bytes = piece_bytes.saturating_add(sample.size.total_bytes);
        }
        let next_joins_piece = samples
            .get(position + 1)
            .is_some_and(|next| piece_bytes.max(next.size.total_bytes) < PIECE_BYTES || sample.has_same_files(next));
        if !next_joins_piece {
            pieces.push(&samples[start..=position]);
            start = position + 1;
            piece_bytes = 0;
        }
    }
    pieces
}

/// The packed segment that has exactly these samples, in this order and as they are planned, if there is one.
fn existing_segment(samples: &[PlannedSample], schema: &Schema) -> Option<Arc<PackedSegment>> {
    let first = samples.first()?.up_to_date_version(schema)?;
    let segment = &first.segment;
    // A published segment may keep an older schema, but a new one must not depend on which run wrote it.
    let has_right_schema = segment.is_published() || segment.schema() == schema;
    let is_in_its_row = |(row, sample): (usize, &PlannedSample)| {
        sample.up_to_date_version(schema).is_some_and(|packed| packed.is_in_same_segment(first) && packed.row == row)
    };
    if segment.sample_count() == samples.len() && has_right_schema && samples.iter().enumerate().all(is_in_its_row) {
        return Some(segment.clone());
    }
    None
}

/// Moves a segment from the scratch folder to the finished work. It counts as finished only once it is on the disk.
fn move_to_done(output: &Output, name: &str) -> Result<Arc<PackedSegment>> {
    let folder = output.scratch_folder().join(name);
    disk::flush_folder(&folder)?;
    disk::rename(&folder, &output.done_folder().join(name))?;
    PackedSegment::open_staged(output, name)
}
