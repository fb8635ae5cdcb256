//! A segment's index: a row for each sample of ids, columns, statistics and thumbnails.

use indexmap::IndexMap;
use patchlens_compute::{Element, Tensor};
use patchlens_dataset::statistics::{HISTOGRAM_BINS, Statistics};
use patchlens_dataset::store::format::{THUMBNAIL_SIDE, index};
use patchlens_dataset::{Entry, Role, Schema};
use patchlens_formats::InMemory;

use crate::Result;
use crate::array::ArrayCopy;
use crate::folder::ZarrFolder;
use crate::sample::{Packed, write_array};

pub(crate) struct Index<'a> {
    schema: &'a Schema,
    entries: Vec<Entry>,
    /// The statistics and thumbnails of each image and labels field.
    fields: IndexMap<&'a str, (Vec<Statistics>, Vec<u8>)>,
}

impl<'a> Index<'a> {
    pub(crate) fn new(schema: &'a Schema) -> Self {
        let spatial = schema.fields.iter().filter(|(_, meaning)| meaning.role.is_spatial());
        Self {
            schema,
            entries: Vec::new(),
            fields: spatial.map(|(name, _)| (name.as_str(), Default::default())).collect(),
        }
    }

    /// A field that the sample lacks gets a row of zeros.
    pub(crate) fn push(&mut self, entry: Entry, fields: &IndexMap<String, Packed>) {
        self.entries.push(entry);
        for (name, (statistics, thumbnails)) in &mut self.fields {
            let packed = fields.get(*name);
            statistics.push(packed.map_or_else(Statistics::default, |packed| packed.statistics.clone()));
            thumbnails.extend(packed.into_iter().flat_map(|packed| &packed.thumbnail));
            thumbnails.resize(self.entries.len() * THUMBNAIL_SIDE.pow(2), 0);
        }
    }

    pub(crate) fn write(self, folder: &mut ZarrFolder) -> Result<()> {
        let rows = self.entries.len();
        write_ragged(folder, index::IDS, &[], self.entries.iter().map(|entry| entry.id.as_bytes().to_vec()))?;
        for (n, column) in self.schema.columns.iter().enumerate() {
            write_ragged(
                folder,
                &index::column(n, column),
                &[],
                self.entries.iter().map(|entry| entry.columns[n].as_bytes().to_vec()),
            )?;
        }
        for (name, (statistics, thumbnails)) in self.fields {
            write_values(folder, &index::thumbnail(name), &[rows, THUMBNAIL_SIDE, THUMBNAIL_SIDE], &thumbnails)?;
            if self.schema.fields[name].role == Role::Labels {
                let pairs =
                    |row: &Statistics| row.classes.iter().flat_map(|&(id, voxels)| [id, voxels as i64]).collect();
                write_ragged(folder, &index::classes(name), &[2], statistics.iter().map(pairs))?;
            } else {
                let summaries: Vec<f64> = statistics.iter().flat_map(Statistics::summary).collect();
                write_values(folder, &index::summary(name), &[rows, Statistics::SUMMARY.len()], &summaries)?;
                let bins = |row: &Statistics| {
                    (0..HISTOGRAM_BINS).map(|bin| row.histogram.get(bin).copied().unwrap_or(0)).collect::<Vec<_>>()
                };
                write_values(
                    folder,
                    &index::histogram(name),
                    &[rows, HISTOGRAM_BINS],
                    &statistics.iter().flat_map(bins).collect::<Vec<_>>(),
                )?;
            }
        }
        Ok(())
    }
}

fn write_values<T: Element>(folder: &mut ZarrFolder, path: &str, shape: &[usize], values: &[T]) -> Result<()> {
    write_array(folder, path, &ArrayCopy::plain(&InMemory::from(Tensor::from_values(shape, values)), None)).map(drop)
}

/// Writes rows that each hold any number of items of `item_shape`.
fn write_ragged<T: Element>(
    folder: &mut ZarrFolder,
    path: &str,
    item_shape: &[usize],
    rows: impl Iterator<Item = Vec<T>>,
) -> Result<()> {
    let item_len: usize = item_shape.iter().product();
    let (mut data, mut offsets) = (Vec::new(), vec![0u64]);
    for row in rows {
        data.extend(row);
        offsets.push((data.len() / item_len) as u64);
    }
    let [data_path, offsets_path] = index::RAGGED.map(|name| format!("{path}/{name}"));
    write_values(folder, &data_path, &[&[data.len() / item_len], item_shape].concat(), &data)?;
    write_values(folder, &offsets_path, &[offsets.len()], &offsets)
}
