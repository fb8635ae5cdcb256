//! Deciding which files to mirror, and doing it.

use indexmap::IndexMap;
use patchlens_dataset::store::format::{LayoutRecord, TREE};
use patchlens_dataset::{abridged, natural_order};

use super::journal::Journal;
use super::reader::Reader;
use super::source::Surveyed;
use super::write::Writer;
use super::{FileRecord, Root, Source};
use crate::libhdf5::{Class, Decoder};
use crate::{Counts, Error, Estimate, Loss, Outcome, Output, Progress, Result, Share, Stage, commit};

/// An estimate tries this many files, and in each this many of the largest datasets.
const ESTIMATED: usize = 16;

/// The metadata of a node, and its entry in the root.
const NODE_BYTES: f64 = 700.0;

/// A finished file's record lies beside its folder.
const RECORD: &str = "record";

/// What is to be done, which has touched nothing yet.
pub struct Plan<'a> {
    pub(super) output: &'a Output,
    pub(super) source: &'a Source,
    pub(super) base: Option<Root>,
    /// Each file that is packed already, and whether it is in the store rather than in the unfinished work.
    pub(super) held: IndexMap<String, (FileRecord, bool)>,
    /// The files that the store does not have as they are now.
    wanted: Vec<Surveyed>,
    counts: Counts,
    pub(super) notes: Vec<String>,
}

pub(super) fn layout() -> LayoutRecord {
    LayoutRecord { name: TREE.into(), toml: String::new(), recipe: None }
}

impl<'a> Plan<'a> {
    pub fn new(output: &'a Output, source: &'a Source, progress: &dyn Progress) -> Result<Self> {
        let options = &output.options;
        if options.share == Share::Merge {
            output.part_reports::<()>()?;
        }
        let base = output.base.as_ref().map_or(Ok(None), |description| Root::of(description, &options.output))?;
        if base.as_ref().is_some_and(|base| {
            base.tree.is_file != source.is_file || source.is_file && base.tree.files[0].key != source.keys[0]
        }) {
            return Err(
                output.refusal("it mirrors another source; to have several files in one store, pack their folder")
            );
        }
        let published: IndexMap<&String, &FileRecord> =
            base.iter().flat_map(|base| &base.tree.files).map(|file| (&file.key, file)).collect();
        let mut held = IndexMap::from_iter(published.iter().map(|(&key, &file)| (key.clone(), (file.clone(), true))));
        let entries =
            output.earlier_work().and_then(|done| std::fs::read_dir(done).ok()).into_iter().flatten().flatten();
        let mut records = Vec::from_iter(entries.filter(|entry| entry.path().extension() == Some(RECORD.as_ref())));
        records.sort_by_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok());
        for file in records.iter().filter_map(|entry| commit::read_json::<FileRecord>(&entry.path()).ok()?) {
            held.insert(file.key.clone(), (file, false));
        }
        if source.is_file && held.keys().any(|key| *key != source.keys[0]) {
            return Err(output.refusal(
                "an unfinished pack of another source is there; finish that, or start again with --overwrite",
            ));
        }

        progress.begin(Stage::Surveying, source.keys.len() as u64);
        let (mut wanted, mut counts, mut losses, mut notes) = (Vec::new(), Counts::default(), Vec::new(), Vec::new());
        for key in &source.keys {
            progress.advance(1);
            let earlier = held.get(key).map(|(file, _)| file);
            // What it leads into was deleted once it had been packed.
            if earlier.is_some_and(|file| !file.uses.iter().all(|used| source.has(used))) {
                continue;
            }
            let file = source.survey(key, &mut |_| {});
            // A file of the same name in another folder is the same file only if it has the same values.
            if let Some(earlier) = earlier.filter(|earlier| earlier.place != file.place && !earlier.nodes.is_empty()) {
                let is_moved = match &base {
                    Some(base) if held[key].1 => base.mirrors(&options.output, source, earlier)?,
                    _ => earlier.stamp == file.stamp,
                };
                if !is_moved {
                    return Err(output.conflict(&format!(
                        "it has another {key}, from another folder; rename this one, or pack the folder above both"
                    )));
                }
                counts.unchanged += 1;
                continue;
            }
            *match earlier {
                Some(earlier) if earlier.stamp == file.stamp => &mut counts.unchanged,
                Some(_) => &mut counts.changed,
                None => &mut counts.new,
            } += 1;
            if published.get(key).is_some_and(|earlier| earlier.stamp == file.stamp) {
                held.insert(key.clone(), (published[key].clone(), true));
                continue;
            }
            losses.extend(file.losses.iter().cloned());
            wanted.push(file);
        }
        let lost = abridged(output.planned().iter().filter(|key| !held.contains_key(*key) && !source.has(key)));
        if !lost.is_empty() && options.share == Share::Merge {
            return Err(
                output.conflict(&format!("the merge of a tree reads its source, which now lacks {lost}; restore that"))
            );
        }
        notes.extend((!lost.is_empty()).then(|| format!("{lost} left the source before being packed")));
        let changed = abridged(wanted.iter().map(|file| &file.key).filter(|key| published.contains_key(key)));
        notes.extend((!changed.is_empty()).then(|| format!("{changed}, which has changed, was packed again")));
        counts.kept = held.len() as u64 - counts.unchanged - counts.changed;
        match losses {
            _ if wanted.is_empty() && held.is_empty() => {
                return Err(output
                    .conflict(&format!("{} holds no HDF5 file to mirror; extract any archives first", source.name)));
            }
            losses
                if !losses.is_empty()
                    && (!options.skips || held.is_empty() && wanted.iter().all(|file| !file.is_readable)) =>
            {
                return Err(Error::Unsupported(losses));
            }
            _ => {}
        }
        if let Some((what, size_bytes)) =
            wanted.iter().map(|file| &file.largest_chunk).max_by_key(|(_, size_bytes)| size_bytes)
        {
            notes.extend(options.overrun(what, *size_bytes)?);
        }
        Ok(Self { output, source, base, held, wanted, counts, notes })
    }

    fn is_held(&self, file: &Surveyed) -> bool {
        self.held.get(&file.key).is_some_and(|(held, _)| held.stamp == file.stamp)
    }

    /// A part's share is only known roughly.
    fn size_bytes(&self) -> u64 {
        let parts = if let Share::Part { count, .. } = self.output.options.share { count } else { 1 };
        self.wanted
            .iter()
            .filter(|file| !self.is_held(file))
            .fold(0u64, |sum, file| sum.saturating_add(file.size_bytes))
            / parts
    }

    pub fn estimate(&self) -> Result<Estimate> {
        let files = Vec::from_iter(self.wanted.iter().filter(|file| file.is_readable && !self.is_held(file)));
        let (mut tried_files, mut tried_bytes, mut stored_bytes, mut nodes) = (0.0, 0.0, 0.0, 0.0);
        crate::on_threads(|| {
            for file in files.iter().step_by(files.len().div_ceil(ESTIMATED).max(1)) {
                let walk = self.source.walk(&file.key, self.output.options.wave_bytes())?;
                let open = |number: usize| Reader::open(&walk, number, Decoder::Fastest).ok();
                let datasets = (0..walk.objects.len()).filter(|&number| {
                    walk.objects[number].class == Class::Dataset && !walk.objects[number].names.is_empty()
                });
                let mut sizes =
                    Vec::from_iter(datasets.filter_map(|number| Some((open(number)?.whole().size_bytes(), number))));
                sizes.sort();
                for &(size_bytes, number) in sizes.iter().rev().take(ESTIMATED) {
                    if let Some(Ok(estimate)) = open(number).map(|reader| reader.estimate(self.output.options.codec)) {
                        (tried_bytes, stored_bytes) = (tried_bytes + size_bytes as f64, stored_bytes + estimate);
                    }
                }
                (tried_files, nodes) = (tried_files + 1.0, nodes + walk.names.len() as f64);
            }
            Ok(())
        })?;
        let size_bytes = stored_bytes / f64::max(tried_bytes, 1.0) * self.size_bytes() as f64
            + NODE_BYTES * nodes / f64::max(tried_files, 1.0) * files.len() as f64;
        let skipped = self.wanted.iter().flat_map(|file| file.losses.clone()).collect();
        let outcome = Outcome {
            counts: self.counts,
            read_bytes: self.size_bytes(),
            stored_bytes: Some(size_bytes as u64),
            skipped,
            notes: self.notes.clone(),
        };
        Ok(Estimate { outcome, free_bytes: self.output.free_bytes()? })
    }

    pub fn run(mut self, progress: &dyn Progress) -> Result<Outcome> {
        let (output, is_part) = (self.output, matches!(self.output.options.share, Share::Part { .. }));
        let journal = Journal::open(output);
        output.begin(&layout(), &self.source.keys)?;
        progress.begin(Stage::Packing, self.size_bytes());
        let total = self.wanted.iter().fold(1u64, |sum, file| sum.saturating_add(file.cost_bytes));
        let mut writer = Writer { output, progress, journal, position: [0, total], read_bytes: 0 };
        let (mut losses, mut written, mut start) = (Vec::<Loss>::new(), Vec::new(), 0u64);
        crate::on_threads(|| {
            for file in &self.wanted {
                writer.position[0] = start;
                let first = std::mem::replace(&mut start, writer.position[0].saturating_add(file.cost_bytes));
                if self.is_held(file) || !output.options.share.meets(first..start, total) {
                    continue;
                }
                let record = match file.is_readable {
                    true => writer.file(&self.source.walk(&file.key, output.options.wave_bytes())?, file)?,
                    false => FileRecord {
                        key: file.key.clone(),
                        place: String::new(),
                        stamp: String::new(),
                        uses: Vec::new(),
                        skipped: file.losses.clone(),
                        nodes: IndexMap::new(),
                    },
                };
                losses.extend(record.skipped.iter().cloned());
                if is_part || !record.skipped.is_empty() && !output.options.skips {
                    continue;
                }
                self.require_nothing_dropped(&record)?;
                if file.is_readable {
                    commit::flush_folder(&output.done().join(&file.stamp))?;
                    commit::write_json(&output.done().join(&file.stamp).with_extension(RECORD), &record)?;
                    writer.journal.forget();
                }
                written.push(record);
            }
            if is_part { writer.journal.flush() } else { Ok(()) }
        })?;
        if !losses.is_empty() && !output.options.skips {
            return Err(Error::Unsupported(losses));
        }
        let mut outcome = Outcome {
            counts: self.counts,
            read_bytes: writer.read_bytes,
            stored_bytes: None,
            skipped: losses,
            notes: Vec::new(),
        };
        if !output.end_part(&())? {
            self.held.extend(written.into_iter().map(|record| (record.key.clone(), (record, false))));
            self.held.sort_by(|a, _, b, _| natural_order(a, b));
            self.publish(&mut outcome)?;
        }
        outcome.notes.extend(self.notes);
        Ok(outcome)
    }

    fn require_nothing_dropped(&self, record: &FileRecord) -> Result<()> {
        let earlier = self.base.iter().flat_map(|base| &base.tree.files).filter(|file| file.key == record.key);
        let dropped = earlier.flat_map(|file| file.nodes.keys()).filter(|path| !record.nodes.contains_key(*path));
        match abridged(dropped.map(|path| format!("/{path}"))) {
            dropped if dropped.is_empty() => Ok(()),
            dropped => Err(self.output.conflict(&format!(
                "{} no longer gives {dropped}, which the store would lose; move that file away, or pack it into a store of its own",
                record.key
            ))),
        }
    }
}
