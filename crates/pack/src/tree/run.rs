//! Runs the plan of a tree, which is a store that mirrors HDF5 files. Each new or changed file is written to the
//! staging folder, and then the store is published.

use indexmap::IndexMap;
use patchlens_dataset::{abridged, natural_order};
use patchlens_formats::watching_for_outages;

use super::journal::Journal;
use super::plan::{PackedFile, RECORD_EXTENSION, TreePlan};
use super::record::{FileRecord, tree_layout};
use super::survey::FileSurvey;
use super::write::TreeWriter;
use crate::error::{Error, Result};
use crate::loss::Loss;
use crate::outcome::Outcome;
use crate::parallel::on_threads;
use crate::progress::{Progress, Stage};
use crate::{disk, parts};

/// What one run has written.
#[derive(Default)]
struct WrittenFiles {
    /// The completed files, which go into the store. One part of a split pack completes none.
    records: Vec<FileRecord>,
    losses: Vec<Loss>,
}

impl TreePlan<'_> {
    /// Writes this pack's share of the files, and then, unless this is a part, the store.
    pub fn run(mut self, progress: &dyn Progress) -> Result<Outcome> {
        let output = self.output;
        let journal = Journal::open(output);
        output.begin(&tree_layout(), &self.source.keys)?;
        progress.begin(Stage::Packing, self.unread_bytes());
        // The sum starts at 1, so that it is never zero.
        let total_cost = self.outdated.iter().map(|file| file.cost).fold(1, u64::saturating_add);
        let mut writer = TreeWriter { output, progress, journal, cost_so_far: 0, total_cost, read_bytes: 0 };
        let written = on_threads(|| self.write_files(&mut writer))?;
        if !written.losses.is_empty() && !output.options.skips_unsupported {
            return Err(Error::Unsupported(written.losses));
        }

        let mut outcome = Outcome {
            counts: self.counts,
            read_bytes: writer.read_bytes,
            stored_bytes: None,
            skipped: written.losses,
            notes: Vec::new(),
        };
        if output.options.share.is_part() {
            parts::write_report(output, &())?;
        } else {
            for record in written.records {
                self.packed.insert(record.key.clone(), PackedFile { record, is_published: false });
            }
            self.packed.sort_by(|a, _, b, _| natural_order(a, b));
            self.publish(&mut outcome)?;
        }
        outcome.notes.extend(self.notes);
        Ok(outcome)
    }

    fn write_files(&self, writer: &mut TreeWriter) -> Result<WrittenFiles> {
        let options = &self.output.options;
        let mut written = WrittenFiles::default();
        let mut cost_after = 0u64;
        for file in &self.outdated {
            let cost_before = cost_after;
            cost_after = cost_before.saturating_add(file.cost);
            if self.is_packed(file) || !options.share.includes_any(cost_before..=cost_after, writer.total_cost) {
                continue;
            }
            writer.cost_so_far = cost_before;
            let record = if file.is_readable {
                watching_for_outages(|| {
                    writer.write_file(&self.source.hierarchy(&file.key, options.wave_bytes())?, file)
                })?
            } else {
                unreadable_file_record(file)
            };
            written.losses.extend(record.skipped.iter().cloned());

            // A file with losses that may not be skipped stays unfinished. The pack goes on, to list every loss.
            let has_forbidden_losses = !record.skipped.is_empty() && !options.skips_unsupported;
            if options.share.is_part() || has_forbidden_losses {
                continue;
            }
            self.require_nothing_dropped(&record)?;
            if file.is_readable {
                self.record_as_finished(&record)?;
                writer.journal.discard_pending();
            }
            written.records.push(record);
        }
        if options.share.is_part() {
            writer.journal.flush()?;
        }
        Ok(written)
    }

    /// Waits until a file's folder is on the disk, and then writes its record, so that no later run packs it again.
    fn record_as_finished(&self, record: &FileRecord) -> Result<()> {
        let folder = self.output.done_folder().join(&record.stamp);
        disk::flush_folder(&folder)?;
        disk::write_json(&folder.with_extension(RECORD_EXTENSION), record)
    }

    /// Fails if the store's version of a file has groups or arrays that the new version, `record`, lacks.
    fn require_nothing_dropped(&self, record: &FileRecord) -> Result<()> {
        let published = self.base.iter().flat_map(|base| &base.tree.files).filter(|file| file.key == record.key);
        let dropped = published.flat_map(|file| file.nodes.keys()).filter(|path| !record.nodes.contains_key(*path));
        let dropped = abridged(dropped.map(|path| format!("/{path}")));
        if dropped.is_empty() {
            return Ok(());
        }
        Err(self.output.conflict(format!(
            "{} no longer gives {dropped}, which the store would lose; move that file away, or pack it into a store \
             of its own",
            record.key
        )))
    }
}

/// The record of a file that does not open, which only says why.
fn unreadable_file_record(file: &FileSurvey) -> FileRecord {
    FileRecord {
        key: file.key.clone(),
        folder_hash: String::new(),
        stamp: String::new(),
        linked_files: Vec::new(),
        skipped: file.losses.clone(),
        nodes: IndexMap::new(),
    }
}
