//! Writing the segments of a plan, so that a pack that stops loses little.

use std::sync::Arc;

use super::Plan;
use super::held::Held;
use super::plan::{self, Item, Origin};
use super::segment::Job;
use crate::{Loss, Outcome, Output, Progress, Result, Share, Stage, commit};

/// A segment of large samples is first written as several of at least this size, each of which is kept once it is
/// whole. Putting them together then links their shards, and copies only flat fields.
const PIECE_BYTES: u64 = 16 << 20;

/// What a sample costs besides its values, when the work is divided.
const SAMPLE_BYTES: u64 = 64 << 10;

pub(super) fn is_unread(item: &Item) -> bool {
    matches!(item.origin, Origin::Files(_))
}

impl<'a> Plan<'a> {
    /// For each segment, the items that are this pack's to write.
    pub(super) fn shares(&self) -> Vec<std::ops::Range<usize>> {
        let is_work = |(number, items): (usize, &Vec<Item>)| {
            let home = self.stock.published.get(number);
            home.is_none_or(|home| {
                home.len() != items.len()
                    || home.rows().zip(items).any(|(row, item)| {
                        *row.source() != item.source || row.entry(&self.description.schema) != item.entry
                    })
            })
        };
        let work: Vec<&[Item]> = self
            .segments
            .iter()
            .enumerate()
            .map(|segment| if is_work(segment) { &segment.1[..] } else { &[] })
            .collect();
        let cost = |items: &[Item]| {
            items.iter().fold(0u64, |sum, item| sum.saturating_add(item.weight.size_bytes + SAMPLE_BYTES))
        };
        let (total, mut position) = (work.iter().fold(0u64, |sum, items| sum.saturating_add(cost(items))), 0u64);
        let share = |items: &&[Item]| {
            let (mut mine, mut first) = (0..0, 0);
            for alike in items.chunk_by(|a, b| a.source.stamp == b.source.stamp) {
                if self.output.options.share.has((position + cost(alike) / 2).min(total - 1), total) {
                    mine = if mine.is_empty() { first } else { mine.start }..first + alike.len();
                }
                (position, first) = (position.saturating_add(cost(alike)), first + alike.len());
            }
            mine
        };
        work.iter().map(share).collect()
    }

    /// The samples that this pack has to read.
    pub(super) fn unread(&self) -> Vec<&Item> {
        self.segments
            .iter()
            .zip(self.shares())
            .flat_map(|(items, share)| &items[share])
            .filter(|item| is_unread(item))
            .collect()
    }

    /// The size of the values that are still to be read.
    pub fn size_bytes(&self) -> u64 {
        self.unread().iter().fold(0, |sum, item| sum.saturating_add(item.weight.size_bytes))
    }

    pub(super) fn job<'b>(&'b self, progress: &'b dyn Progress) -> Job<'b> {
        Job { files: self.files, schema: &self.description.schema, options: &self.output.options, progress }
    }

    pub(super) fn outcome(&self) -> Outcome {
        let mut counts = self.counts;
        if let Share::Part { .. } = self.output.options.share {
            let (new, all) =
                (self.unread().len() as u64, self.shares().iter().map(|share| share.len() as u64).sum::<u64>());
            counts = crate::Counts { new, unchanged: all - new, ..Default::default() };
        }
        let notes = self.description.notes.iter().chain(&self.remarks).cloned().collect();
        Outcome {
            counts,
            read_bytes: self.size_bytes(),
            stored_bytes: None,
            skipped: self.description.left_out.skipped.clone(),
            notes,
        }
    }

    pub fn run(mut self, progress: &dyn Progress) -> Result<Outcome> {
        let (mut outcome, output) = (self.outcome(), self.output);
        output.begin(&self.description.layout, &self.description.ids)?;
        progress.begin(Stage::Packing, outcome.read_bytes);
        let (shares, segments) = (self.shares(), std::mem::take(&mut self.segments));
        let (mut skipped, mut made) = (Vec::new(), Vec::new());
        crate::on_threads(|| {
            let mut writer = Writer { job: self.job(progress), output, skipped: &mut skipped };
            for (number, (mut items, share)) in segments.into_iter().zip(shares).enumerate() {
                match share.len() {
                    _ if items.is_empty() => {}
                    0 => made.extend(self.stock.published.get(number).cloned()),
                    len if len == items.len() => made.extend(writer.segment(items)?),
                    _ => writer.pieces(&mut items.drain(share).collect())?,
                }
            }
            Ok(())
        })?;
        outcome.counts.new = outcome.counts.new.saturating_sub(skipped.len() as u64);
        outcome.skipped.extend(skipped.iter().cloned());
        self.description.left_out.skipped.extend(skipped);
        if !output.end_part(&self.description)? {
            self.publish(&made, &mut outcome)?;
        }
        Ok(outcome)
    }
}

struct Writer<'a> {
    job: Job<'a>,
    output: &'a Output,
    skipped: &'a mut Vec<Loss>,
}

impl Writer<'_> {
    /// `None` if every item was skipped.
    fn segment(&mut self, mut items: Vec<Item>) -> Result<Option<Arc<Held>>> {
        let large = items.iter().filter(|item| is_unread(item) && item.weight.has_arrays);
        if large.fold(0u64, |sum, item| sum.saturating_add(item.weight.size_bytes)) > PIECE_BYTES {
            self.pieces(&mut items)?;
        }
        if let Some(held) = plan::whole(&items, self.job.schema) {
            return Ok(Some(held));
        }
        let made = self.write(&items)?.map(|name| keep(self.output, &name)).transpose()?;
        // What has been taken over whole only takes room now.
        for run in items.chunk_by(|a, b| holder(a).map(Arc::as_ptr) == holder(b).map(Arc::as_ptr)) {
            if let Some(held) = holder(&run[0]).filter(|held| !held.is_published && held.len() == run.len()) {
                let discarded = self.output.scratch().join(commit::unique_name());
                commit::rename(&held.folder, &discarded).and_then(|()| commit::remove(&discarded))?;
            }
        }
        Ok(made)
    }

    /// Writes the items that no segment has as they are now. They are then held, or have been taken out as skipped.
    fn pieces(&mut self, items: &mut Vec<Item>) -> Result<()> {
        let (schema, output, mut size_bytes) = (self.job.schema, self.output, 0u64);
        let wanted: Vec<Item> = items.iter().filter(|item| item.current(schema).is_none()).cloned().collect();
        let pieces = wanted.chunk_by(|last, next| {
            size_bytes = size_bytes.saturating_add(last.weight.size_bytes * u64::from(last.weight.has_arrays));
            let continues =
                size_bytes.max(next.weight.size_bytes) < PIECE_BYTES || last.source.stamp == next.source.stamp;
            size_bytes *= u64::from(continues);
            continues
        });
        // One piece goes to the disk while the next is written.
        let made = std::thread::scope(|scope| {
            let (mut made, mut keeping) = (Vec::new(), None::<std::thread::ScopedJoinHandle<_>>);
            let mut wait = |next| {
                let kept = std::mem::replace(&mut keeping, next)
                    .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                kept.transpose().map(|held| made.extend(held))
            };
            for piece in pieces {
                let name = self.write(piece)?;
                wait(None)?;
                wait(name.map(|name| scope.spawn(move || keep(output, &name))))?;
            }
            wait(None).map(|()| made)
        })?;
        let mut rows = made.iter().flat_map(Held::rows).peekable();
        items.retain_mut(|item| match rows.next_if(|row| row.id() == item.entry.id) {
            Some(row) => {
                (item.origin, item.may_be_skipped) = (Origin::Held(row), false);
                true
            }
            None => !is_unread(item),
        });
        Ok(())
    }

    /// Writes a segment as scratch, and returns its name unless it is empty.
    fn write(&mut self, items: &[Item]) -> Result<Option<String>> {
        let name = commit::unique_name();
        let skipped = self.job.write(self.output.scratch().join(&name), items)?;
        let is_empty = skipped.len() == items.len();
        self.skipped.extend(skipped);
        Ok((!is_empty).then_some(name))
    }
}

fn holder(item: &Item) -> Option<&Arc<Held>> {
    if let Origin::Held(row) = &item.origin { Some(&row.held) } else { None }
}

/// A segment counts as done only once it is on the disk.
fn keep(output: &Output, name: &str) -> Result<Arc<Held>> {
    let folder = output.scratch().join(name);
    commit::flush_folder(&folder)?;
    commit::rename(&folder, &output.done().join(name))?;
    Held::open_staged(output, name)
}
