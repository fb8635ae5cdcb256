//! Writing one file's groups and arrays.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use patchlens_formats::zarr::{ArraySpec, Manifest};

use super::form::{Form, Unit};
use super::journal::{Journal, Line};
use super::reader::{Chunk, Reader};
use super::source::{Surveyed, reason};
use super::walk::Walk;
use super::{FileRecord, NodeRecord, names};
use crate::libhdf5::{Class, Decoder};
use crate::shards::{Shards, write_metadata};
use crate::{Output, Progress, Result, Share, commit};

pub(super) struct Writer<'a> {
    pub(super) output: &'a Output,
    pub(super) progress: &'a dyn Progress,
    pub(super) journal: Journal,
    /// The cost of the units before the next one, and of all of them.
    pub(super) position: [u64; 2],
    pub(super) read_bytes: u64,
}

impl Writer<'_> {
    /// Writes this pack's units, and unless it is a part, all the metadata.
    pub(super) fn file(&mut self, walk: &Walk, file: &Surveyed) -> Result<FileRecord> {
        let (folder, is_part) =
            (self.output.done().join(&file.stamp), matches!(self.output.options.share, Share::Part { .. }));
        let (key, stamp, uses, skipped) =
            (file.key.clone(), file.stamp.clone(), file.uses.clone(), file.losses.clone());
        let mut record = FileRecord { key, place: file.place.clone(), stamp, uses, skipped, nodes: IndexMap::new() };
        for (number, object) in walk.objects.iter().enumerate().filter(|(_, object)| !object.names.is_empty()) {
            let first = &walk.names[object.names[0]].path;
            let write = || {
                let reader = Reader::open(walk, number, Decoder::Fastest)?;
                let (specs, manifests) = self.dataset(&reader, &names::joined(&file.stamp, first))?;
                Ok::<_, crate::Error>((reader, specs, manifests))
            };
            let dataset = match (object.class == Class::Dataset).then(write).transpose() {
                Err(error) if error.is_of_reading() => {
                    let losses = object.names.iter().map(|&name| walk.loss(name, "", reason(&error)));
                    record.skipped.extend(losses.filter(|loss| !file.losses.contains(loss)));
                    if !is_part {
                        commit::remove(&folder.join(first))?;
                    }
                    continue;
                }
                _ if is_part => continue,
                dataset => dataset?,
            };
            let described =
                dataset.as_ref().map(|(reader, specs, _)| (&reader.leaves, &specs[..], reader.dataset.is_null));
            let attached = walk.attached(number);
            for node in object.names.iter().flat_map(|&name| walk.nodes(name, &attached, described)) {
                let checksum = write_metadata(&folder.join(&node.path), &node.metadata)?;
                let array = dataset
                    .as_ref()
                    .zip(node.leaf)
                    .map(|((reader, _, manifests), leaf)| (&reader.leaves.arrays[leaf], &manifests[leaf]));
                for (leaf, key) in array.iter().flat_map(|(leaf, manifest)| manifest.keys().map(move |key| (leaf, key)))
                {
                    let [from, to] =
                        [&names::joined(first, &leaf.path), &node.path].map(|path| folder.join(path).join(key));
                    if from != to {
                        commit::link(&from, &to)?;
                    }
                }
                record
                    .nodes
                    .insert(node.path, NodeRecord { checksum, shards: array.map(|(_, manifest)| manifest.clone()) });
            }
        }
        self.require_distinct(&folder, &record)?;
        Ok(record)
    }

    /// On a file system that ignores letter case, one node would have overwritten another.
    fn require_distinct(&self, folder: &Path, record: &FileRecord) -> Result<()> {
        let mut seen = HashMap::new();
        for path in record.nodes.keys() {
            let twin = seen.insert(path.to_lowercase(), path);
            if let Some(twin) =
                twin.filter(|twin| same_file::is_same_file(folder.join(twin), folder.join(path)).unwrap_or(false))
            {
                return Err(self.output.refusal(&format!(
                    "its file system takes /{twin} and /{path} for one name; pack onto one that heeds letter case"
                )));
            }
        }
        Ok(())
    }

    /// Gives each leaf's spec and shards, unless this is a part that has none of the units.
    fn dataset(&mut self, reader: &Reader, path: &str) -> Result<(Vec<ArraySpec>, Vec<Manifest>)> {
        let (units, earlier, options) = (reader.units(), self.journal.earlier(path), &self.output.options);
        let [position, total] = &mut self.position;
        let is_mine = |unit: &&Unit| {
            *position = position.saturating_add(unit.cost_bytes);
            options.share.has((*position - unit.cost_bytes.div_ceil(2)).min(*total - 1), *total)
        };
        let mine = Vec::from_iter(units.iter().filter(is_mine));
        let folders =
            Vec::from_iter(reader.leaves.arrays.iter().map(|leaf| self.output.done().join(path).join(&leaf.path)));
        let is_there = |line: &&Line| {
            let has = |folder: &PathBuf, (key, size): (&String, &u64)| {
                folder.join(key).metadata().is_ok_and(|file| file.len() == *size)
            };
            folders
                .iter()
                .zip(&line.arrays)
                .all(|(folder, (_, manifest))| manifest.iter().all(|shard| has(folder, shard)))
        };
        let done = |unit: &Unit| earlier.get(&unit.region.start).filter(is_there);
        let specs_of = |line: &Line| {
            line.arrays.iter().map(|(spec, _)| ArraySpec::from_json(spec).ok()).collect::<Option<Vec<_>>>()
        };
        let (mut specs, mut form) = (units.iter().find_map(done).and_then(specs_of), None);
        let mut manifests = vec![Manifest::new(); folders.len()];
        for unit in mine {
            let line = match done(unit).filter(|line| specs_of(line) == specs) {
                Some(line) => {
                    self.progress.advance(unit.size_bytes());
                    line.clone()
                }
                None => {
                    // Only plain numbers have several units, and their form is all in their specs.
                    let form: &Form = match (&mut form, &specs) {
                        (Some(form), _) => form,
                        (form, Some(specs)) => form.insert(Form::of(specs.clone(), unit.region.shape.len())),
                        (form, None) => form.insert(reader.form(options.codec)?),
                    };
                    specs = Some(form.specs.clone());
                    self.unit(reader, form, unit, path, &folders)?
                }
            };
            manifests.iter_mut().zip(line.arrays).for_each(|(all, (_, own))| all.extend(own));
        }
        Ok((specs.unwrap_or_default(), manifests))
    }

    fn unit(&mut self, reader: &Reader, form: &Form, unit: &Unit, path: &str, folders: &[PathBuf]) -> Result<Line> {
        folders.iter().try_for_each(|folder| commit::create(folder))?;
        let mut shards =
            Vec::from_iter(folders.iter().zip(&form.specs).map(|(folder, spec)| Shards::new(folder, spec.clone())));
        let encode = |chunk: Chunk| {
            let ArraySpec { codec, element, .. } = form.specs[chunk.leaf];
            Ok(Chunk { bytes: codec.encode(chunk.bytes, element.size_bytes()), ..chunk })
        };
        let (mut left_bytes, progress) = (unit.size_bytes(), self.progress);
        reader.each_chunk(form, unit, self.output.options.wave_bytes(), encode, |mut chunks, size_bytes| {
            progress.advance(size_bytes.min(left_bytes));
            left_bytes = left_bytes.saturating_sub(size_bytes);
            chunks.sort_by_key(|chunk| chunk.leaf);
            let mut leaves = chunks.chunk_by(|a, b| a.leaf == b.leaf);
            leaves.try_for_each(|chunks| {
                shards[chunks[0].leaf].append(chunks.iter().map(|chunk| (chunk.index.clone(), &chunk.bytes[..])))
            })
        })?;
        self.read_bytes += unit.size_bytes();
        let arrays = shards
            .into_iter()
            .map(|shards| Ok((shards.spec.to_json(), shards.finish()?)))
            .collect::<Result<Vec<_>>>()?;
        let files = folders
            .iter()
            .zip(&arrays)
            .flat_map(|(folder, (_, manifest))| manifest.keys().map(|key| folder.join(key)))
            .collect();
        let line = Line { dataset: path.into(), start: unit.region.start.clone(), arrays };
        self.journal.add(&line, files, unit.cost_bytes)?;
        Ok(line)
    }
}
