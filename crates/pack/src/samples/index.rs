//! A segment's index: a row for each sample of ids, columns, statistics and thumbnails.

use indexmap::IndexMap;
use patchlens_compute::{DType, Element, Tensor};
use patchlens_dataset::statistics::{HISTOGRAM_BINS, Statistics};
use patchlens_dataset::store::format::{THUMBNAIL_SIDE, index};
use patchlens_dataset::{Entry, Role, Schema};
use patchlens_formats::InMemory;

use super::arrays::Packed;
use super::copy::ArrayCopy;
use super::folder::ZarrFolder;
use super::plan::Item;
use super::stream::Stream;
use crate::Result;

pub(super) struct Index<'a> {
    schema: &'a Schema,
    entries: Vec<Entry>,
    /// As JSON.
    sources: Vec<Vec<u8>>,
    /// The statistics and thumbnails of each image and labels field.
    fields: IndexMap<&'a str, (Vec<Statistics>, Stream)>,
}

impl<'a> Index<'a> {
    pub(super) fn new(schema: &'a Schema) -> Self {
        let spatial = schema.fields.iter().filter(|(_, meaning)| meaning.role.is_spatial());
        let thumbnails = |name| Stream::new(index::thumbnail(name), DType::Uint8, &[THUMBNAIL_SIDE as u64; 2], None);
        let fields = spatial.map(|(name, _)| (name.as_str(), (Vec::new(), thumbnails(name)))).collect();
        Self { schema, entries: Vec::new(), sources: Vec::new(), fields }
    }

    /// A field that the sample lacks gets a row of zeros.
    pub(super) fn push(&mut self, folder: &ZarrFolder, item: &Item, fields: &IndexMap<String, Packed>) -> Result<()> {
        self.entries.push(item.entry.clone());
        self.sources.push(serde_json::json!(item.source).to_string().into_bytes());
        for (name, (statistics, thumbnails)) in &mut self.fields {
            let packed = fields.get(*name);
            statistics.push(packed.map_or_else(Statistics::default, |packed| packed.statistics.clone()));
            let pixels = packed.map(|packed| &packed.thumbnail[..]).filter(|pixels| !pixels.is_empty());
            thumbnails.extend(folder, pixels.unwrap_or(&[0; THUMBNAIL_SIDE.pow(2)]))?;
        }
        Ok(())
    }

    pub(super) fn write(self, folder: &mut ZarrFolder) -> Result<()> {
        let rows = self.entries.len();
        write_ragged(folder, index::IDS, &[], self.entries.iter().map(|entry| entry.id.as_bytes().to_vec()))?;
        write_ragged(folder, index::SOURCES, &[], self.sources.into_iter())?;
        for (n, column) in self.schema.columns.iter().enumerate() {
            write_ragged(
                folder,
                &index::column(n, column),
                &[],
                self.entries.iter().map(|entry| entry.columns[n].as_bytes().to_vec()),
            )?;
        }
        for (name, (statistics, thumbnails)) in self.fields {
            thumbnails.finish(folder)?;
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
    ArrayCopy::plain(&InMemory::from(Tensor::from_values(shape, values)), None).write(folder, path).map(drop)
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
