//! Writing a segment: some samples, their index, and one file that describes them all.

use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::IndexMap;
use patchlens_dataset::store::format::Segment;
use patchlens_dataset::{Dataset, Files, Schema};
use rayon::prelude::*;
use serde_json::json;

use super::arrays::{self, Packed};
use super::flat::{self, Lists, Prepared};
use super::folder::ZarrFolder;
use super::held::Row;
use super::index::Index;
use super::plan::{Item, Origin};
use super::survey::loss;
use crate::{Error, Loss, Options, Progress, Result};

const MAX_NAME_LEN: usize = 80;

/// The samples whose flat fields are read and decoded side by side. One with arrays holds their files open meanwhile.
const WAVE_SAMPLES: usize = 256;
const WAVE_SAMPLES_WITH_ARRAYS: u64 = 16;

/// What every segment of a pack needs.
pub(super) struct Job<'a> {
    /// A merge has none.
    pub(super) files: Option<&'a Files>,
    pub(super) schema: &'a Schema,
    pub(super) options: &'a Options,
    pub(super) progress: &'a dyn Progress,
}

/// A sample's fields, less those that it shares with the sample before it.
#[derive(Default)]
struct Opened<'a> {
    shared: Vec<&'a str>,
    flat: Vec<(&'a str, Prepared)>,
    own: Vec<(&'a str, std::sync::Arc<patchlens_dataset::Field>)>,
    /// Arrays that another segment has.
    linked: Vec<(&'a str, Packed)>,
}

impl<'a> Job<'a> {
    fn open(&self, item: &Item, previous: Option<&Item>) -> Result<Opened<'a>> {
        let mut opened = Opened::default();
        for name in self.schema.fields.keys() {
            match (&item.origin, previous.map(|previous| &previous.origin), self.files) {
                (Origin::Held(row), Some(Origin::Held(other)), _) if row.shares(other, name)? => {
                    opened.shared.push(name)
                }
                (Origin::Held(row), ..) => match Packed::held(row, name)?.zip(row.field(name)?) {
                    Some((packed, field)) if packed.placement.run.is_some() => {
                        opened.flat.push((name, Prepared::held(&field, packed)?))
                    }
                    held => opened.linked.extend(held.map(|(packed, _)| (name.as_str(), packed))),
                },
                (_, _, Some(files))
                    if files.is_in_files(name)
                        && previous.is_some_and(|previous| previous.source.stamp == item.source.stamp) =>
                {
                    opened.shared.push(name);
                }
                (Origin::Files(sample), _, Some(files)) => match files.field(*sample, name)? {
                    Some(field) if flat::is_flat(&field, files) => {
                        opened.flat.push((name, flat::prepare(&field)?));
                        self.progress.advance(flat::stored(&field).info().size_bytes());
                    }
                    field => opened.own.extend(field.map(|field| (name.as_str(), field))),
                },
                (Origin::Files(_), _, None) => unreachable!("a merge plans only what is held"),
            }
        }
        Ok(opened)
    }

    /// Writes `items` into `folder`, and returns those that had to be skipped.
    pub(super) fn write(&self, folder: PathBuf, items: &[Item]) -> Result<Vec<Loss>> {
        let mut writer = Writer {
            folder: ZarrFolder::new(folder),
            segment: Segment { schema: self.schema.clone(), ..Segment::default() },
            index: Index::new(self.schema),
            lists: Lists::new(self.options.codec),
            names: HashSet::new(),
            fields: IndexMap::new(),
        };
        let (mut skipped, mut first) = (Vec::<Loss>::new(), 0);
        while first < items.len() {
            let (mut with_arrays, mut size_bytes) = (0, 0u64);
            let fits = |item: &&Item| {
                with_arrays += u64::from(item.weight.has_arrays);
                size_bytes =
                    size_bytes.saturating_add(item.weight.decoded_bytes).saturating_add(item.weight.flat_bytes);
                with_arrays <= WAVE_SAMPLES_WITH_ARRAYS && size_bytes <= self.options.wave_bytes()
            };
            let wave = first..first + items[first..].iter().take(WAVE_SAMPLES).take_while(fits).count().max(1);
            let open = |n: usize| self.open(&items[n], n.checked_sub(1).map(|previous| &items[previous]));
            for (n, opened) in wave.clone().zip(wave.clone().into_par_iter().map(open).collect::<Vec<_>>()) {
                let item = &items[n];
                // What it shares with a sample that was skipped is not there.
                let is_orphan = n > 0 && skipped.last().is_some_and(|last| last.path == items[n - 1].entry.id);
                let opened = if is_orphan { self.open(item, None) } else { opened };
                match opened.and_then(|opened| writer.push(self, item, opened)) {
                    Err(error) if error.is_of_reading() && item.may_be_skipped => {
                        skipped.push(loss(&item.entry.id, &error))
                    }
                    pushed => pushed?,
                }
                if !skipped.is_empty() && !self.options.skips {
                    return Err(Error::Unsupported(skipped));
                }
            }
            first = wave.end;
        }
        let Writer { mut folder, mut segment, index, lists, .. } = writer;
        lists.write(&mut folder)?;
        index.write(&mut folder)?;
        segment.shards = std::mem::take(&mut folder.shards);
        folder.consolidate(json!({"patchlens": segment}))?;
        Ok(skipped)
    }
}

struct Writer<'a> {
    folder: ZarrFolder,
    segment: Segment,
    index: Index<'a>,
    lists: Lists,
    /// Of the samples' groups, in lower case.
    names: HashSet<String>,
    /// The last sample's.
    fields: IndexMap<String, Packed>,
}

impl Writer<'_> {
    /// After an error in reading, the segment is as it was.
    fn push(&mut self, job: &Job, item: &Item, opened: Opened) -> Result<()> {
        let name = group_name(&item.entry.id, &self.names);
        let group = format!("samples/{name}");
        let arrays = match &item.origin {
            Origin::Held(row) => self.link(row, opened.linked, &group),
            Origin::Files(_) => arrays::write(job, &mut self.folder, &opened.own, &group),
        };
        let arrays = arrays.or_else(|error| self.folder.forget(&group).and(Err(error)))?;
        self.names.insert(name.to_lowercase());
        self.fields.retain(|name, _| opened.shared.contains(&name.as_str()));
        self.fields.extend(arrays);
        for (name, prepared) in opened.flat {
            self.fields.insert(name.into(), self.lists.append(&self.folder, name, prepared)?);
        }
        for name in job.schema.fields.keys() {
            let placement = self.fields.get(name).map(|packed| packed.placement.clone());
            self.segment.fields.entry(name.clone()).or_default().push(placement);
        }
        self.segment.samples += 1;
        self.index.push(&self.folder, item, &self.fields)
    }

    /// Gives the files of a sample's arrays a second name under `group`.
    fn link(&mut self, row: &Row, fields: Vec<(&str, Packed)>, group: &str) -> Result<IndexMap<String, Packed>> {
        let (mut linked, mut groups) = (IndexMap::new(), HashSet::new());
        for (name, mut packed) in fields {
            let path = &packed.placement.path;
            let (old, within) = path.split_at(path.match_indices('/').nth(1).map_or(0, |(slash, _)| slash));
            if groups.insert(old.to_owned()) {
                self.folder.link(&row.held, old, group)?;
            }
            packed.placement.path = format!("{group}{within}");
            linked.insert(name.into(), packed);
        }
        Ok(linked)
    }
}

/// A name like `id` that Zarr, a URL and any file system all take. The id itself is kept in the index.
fn group_name(id: &str, taken: &HashSet<String>) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    let name: String = id.chars().map(safe).take(MAX_NAME_LEN).collect();
    let name = Some(name.trim_start_matches('_')).filter(|name| !name.is_empty()).unwrap_or("sample");
    let mut candidates = std::iter::once(name.to_owned()).chain((taken.len() + 1..).map(|n| format!("{name}-{n}")));
    candidates.find(|candidate| !taken.contains(&candidate.to_lowercase())).expect("there is always another number")
}
