//! Holding a mirrored tree against the files that it was made from.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use patchlens_dataset::abridged;
use patchlens_formats::zarr::{ArraySpec, Codec, ShardedArray};
use patchlens_formats::{Folder, Region};
use serde_json::Value;

use super::form::Form;
use super::reader::{Chunk, Reader};
use super::walk::Walk;
use super::{FileRecord, Root, Source, names};
use crate::check::{Report, tree_metadata};
use crate::libhdf5::{Class, Decoder};
use crate::{Error, Options, Progress, Result, Stage};

impl Root {
    /// Whether what was packed as `record` equals the source's file of that name.
    pub(super) fn mirrors(&self, store: &Path, source: &Source, record: &FileRecord) -> Result<bool> {
        let (walk, mut report) = (source.walk(&record.key, Options::default().wave_bytes())?, Report::default());
        crate::on_threads(|| Comparison { root: self, store, record, walk: &walk, progress: &() }.run(&mut report))?;
        Ok(report.problems.is_empty())
    }

    pub(crate) fn compare(
        &self,
        store: &Path,
        source: &Source,
        report: &mut Report,
        progress: &dyn Progress,
    ) -> Result<()> {
        let find = |key: &String| match self.tree.is_file && source.is_file {
            true => self.tree.files.first(),
            false => self.tree.files.iter().find(|file| file.key == *key),
        };
        progress
            .begin(Stage::Comparing, source.keys.iter().map(|key| source.survey(key, &mut |_| {}).size_bytes).sum());
        let mut found = HashSet::new();
        for key in &source.keys {
            let Some(record) = find(key) else {
                report.problems.push(format!("{key} is not in the store"));
                continue;
            };
            found.insert(&record.key);
            match source.walk(key, Options::default().wave_bytes()) {
                Ok(walk) => Comparison { root: self, store, record, walk: &walk, progress }.run(report)?,
                Err(_) if record.nodes.is_empty() => {}
                Err(error) => report.problems.push(error.to_string()),
            }
        }
        let alone = abridged(self.tree.files.iter().map(|file| &file.key).filter(|key| !found.contains(key)));
        report.notes.extend((!alone.is_empty()).then(|| format!("the source lacks {alone}, so that was not compared")));
        let used: HashSet<&String> = self.tree.files.iter().flat_map(|file| &file.uses).collect();
        let others = abridged(source.others.iter().filter(|key| !used.contains(key)));
        report
            .notes
            .extend((!others.is_empty()).then(|| format!("the store does not hold what is not HDF5: {others}")));
        Ok(())
    }
}

struct Comparison<'a> {
    root: &'a Root,
    store: &'a Path,
    record: &'a FileRecord,
    walk: &'a Walk,
    progress: &'a dyn Progress,
}

impl Comparison<'_> {
    fn run(&self, report: &mut Report) -> Result<()> {
        let (walk, mut seen) = (self.walk, HashSet::new());
        // The file may have been renamed since.
        let within = |path: &str, key: &str| path.strip_prefix(key).unwrap_or(path).to_owned();
        let skipped: HashSet<String> =
            self.record.skipped.iter().map(|loss| within(&loss.path, &self.record.key)).collect();
        let is_skipped = |place: &str| skipped.contains(&within(place, &walk.file));
        let mut losses = walk.losses.clone();
        for (number, object) in walk.objects.iter().enumerate() {
            let (attached, mut compared) = (walk.attached(number), None);
            let skipped = object.names.iter().map(|&name| walk.place(name, "")).find(|place| is_skipped(place));
            if let Some(place) = skipped.filter(|_| object.class != Class::Dataset || self.is_readable(number).is_ok())
            {
                report
                    .problems
                    .push(format!("{place}: it was skipped, and can now be read; add it with `pack --resume`"));
            }
            for &name in object.names.iter().filter(|&&name| !is_skipped(&walk.place(name, ""))) {
                match self.name(name, number, &attached, &mut compared, &mut seen) {
                    Ok(size_bytes) => report.compared_bytes += size_bytes,
                    Err(Error::Conflict(difference)) => {
                        report.problems.push(format!("{}: {difference}", walk.place(name, "")))
                    }
                    Err(error) if error.is_of_reading() => report.problems.push(error.to_string()),
                    Err(error) => return Err(error),
                }
            }
            losses.extend(compared.iter().flat_map(|_| walk.lost(number, &attached)));
        }
        report.problems.extend(
            losses.iter().filter(|loss| !is_skipped(&loss.path)).map(|loss| format!("{loss}; it is not in the store")),
        );
        let extra =
            abridged(self.record.nodes.keys().filter(|path| !seen.contains(*path)).map(|path| format!("/{path}")));
        if !extra.is_empty() && report.problems.is_empty() {
            report.problems.push(format!("{} lacks {extra}, which the store has", walk.file));
        }
        report.compared += 1;
        Ok(())
    }

    fn is_readable(&self, dataset: usize) -> Result<()> {
        let reader = Reader::open(self.walk, dataset, Decoder::Fastest)?;
        reader.each_chunk(
            &reader.form(Some(Codec::None))?,
            &reader.whole(),
            Options::default().wave_bytes(),
            |_| Ok(()),
            |_, _| Ok(()),
        )
    }

    fn path(&self, within: &str) -> String {
        names::joined(&Source::group(self.root.tree.is_file, &self.record.key), within)
    }

    fn metadata(&self, path: &str) -> Result<Value> {
        match self.record.nodes.contains_key(path) {
            true => tree_metadata(self.root, self.store, &self.path(path)),
            false => Err(Error::Conflict("it is not in the store".into())),
        }
    }

    /// Returns the bytes that were compared. A difference is a conflict.
    fn name(
        &self,
        name: usize,
        object: usize,
        attached: &super::nodes::Attached,
        compared: &mut Option<()>,
        seen: &mut HashSet<String>,
    ) -> Result<u64> {
        let (walk, own) = (self.walk, &self.walk.names[name].path);
        self.metadata(own)?;
        let reader = (walk.objects[object].class == Class::Dataset)
            .then(|| Reader::open(walk, object, Decoder::Library))
            .transpose()?;
        let mut form = reader.as_ref().map(|reader| reader.form(Some(Codec::None))).transpose()?;
        let mut arrays = Vec::new();
        for (reader, form) in reader.iter().zip(&mut form) {
            for (leaf, spec) in reader.leaves.arrays.iter().zip(&mut form.specs) {
                let path = names::joined(own, &leaf.path);
                let stored = ArraySpec::from_json(&self.metadata(&path)?).map_err(Error::Conflict)?;
                if (&stored.shape, stored.element, &stored.fill) != (&spec.shape, spec.element, &spec.fill) {
                    let [ours, theirs] = [&stored, spec].map(|spec| {
                        format!(
                            "{} {} filled with {}",
                            spec.element.name(),
                            patchlens_formats::shape_text(&spec.shape),
                            spec.fill
                        )
                    });
                    return Err(Error::Conflict(format!("it is {theirs}, but {ours} in the store")));
                }
                if !leaf.is_list() {
                    form.chunk_shape = stored.chunk_shape[..form.chunk_shape.len()].into();
                }
                let manifest = self.record.nodes[&path].shards.clone().unwrap_or_default();
                arrays.push(ShardedArray::new(
                    Arc::new(Folder::open(self.store)?),
                    self.path(&path),
                    stored.clone(),
                    manifest,
                ));
                *spec = stored;
            }
        }
        let described = reader
            .as_ref()
            .zip(form.as_ref())
            .map(|(reader, form)| (&reader.leaves, &form.specs[..], reader.dataset.is_null));
        for node in walk.nodes(name, attached, described) {
            if self.metadata(&node.path)? != node.metadata {
                return Err(Error::Conflict("its attributes differ".into()));
            }
            seen.insert(node.path);
        }
        let is_first = compared.replace(()).is_none();
        let Some((reader, form)) = reader.zip(form) else { return Ok(0) };
        self.values(&reader, &form, &arrays, if is_first { self.progress } else { &() })?;
        Ok(reader.whole().size_bytes())
    }

    fn values(&self, reader: &Reader, form: &Form, arrays: &[ShardedArray], progress: &dyn Progress) -> Result<()> {
        let compare = |Chunk { leaf, index, bytes }| match arrays[leaf].chunk(&index)? == Some(bytes) {
            true => Ok(()),
            false => {
                let start = Region::cell(&index, &form.specs[leaf].chunk_shape).start;
                Err(Error::Conflict(format!("its values differ, in the chunk at {start:?}")))
            }
        };
        let mut count = 0;
        reader.each_chunk(form, &reader.whole(), Options::default().wave_bytes(), compare, |chunks, size_bytes| {
            count += chunks.len();
            progress.advance(size_bytes);
            Ok(())
        })?;
        let stored = arrays.iter().flat_map(|array| array.manifest().keys().map(|key| Ok(array.chunks_in(key)?.len())));
        if stored.sum::<Result<usize>>()? == count {
            Ok(())
        } else {
            Err(Error::Conflict("the store has values where it has only its fill value".into()))
        }
    }
}
