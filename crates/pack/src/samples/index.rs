//! A segment's index: a row for each sample of ids, columns, statistics and thumbnails.

use indexmap::IndexMap;
use patchlens_compute::{DType, Element, Tensor};
use patchlens_dataset::statistics::{HISTOGRAM_BINS, Statistics};
use patchlens_dataset::store::format::index;
use patchlens_dataset::{Entry, Role, Schema};
use patchlens_formats::InMemory;
use patchlens_formats::zarr::Codec;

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
    fields: IndexMap<&'a str, Rows>,
}

/// Of one field.
struct Rows {
    statistics: Vec<Statistics>,
    /// End to end, and where each ends.
    thumbnails: Stream,
    offsets: Vec<u64>,
}

impl<'a> Index<'a> {
    pub(super) fn new(schema: &'a Schema) -> Self {
        let rows = |name| {
            let thumbnails = Stream::new(
                format!("{}/{}", index::thumbnail(name), index::RAGGED[0]),
                DType::Uint8,
                &[],
                Some(Codec::None),
            );
            Rows { statistics: Vec::new(), thumbnails, offsets: vec![0] }
        };
        Self {
            schema,
            entries: Vec::new(),
            sources: Vec::new(),
            fields: schema.fields.keys().map(|name| (name.as_str(), rows(name))).collect(),
        }
    }

    /// A field that the sample lacks gets a row of zeros.
    pub(super) fn push(&mut self, folder: &ZarrFolder, item: &Item, fields: &IndexMap<String, Packed>) -> Result<()> {
        self.entries.push(item.entry.clone());
        self.sources.push(serde_json::json!(item.source).to_string().into_bytes());
        for (name, Rows { statistics, thumbnails, offsets }) in &mut self.fields {
            let packed = fields.get(*name);
            statistics.push(packed.map_or_else(Statistics::default, |packed| packed.statistics.clone()));
            thumbnails.extend(folder, packed.map_or(&[], |packed| &packed.thumbnail))?;
            offsets.push(thumbnails.rows);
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
        for (name, Rows { statistics, thumbnails, offsets }) in self.fields {
            if thumbnails.rows > 0 {
                thumbnails.finish(folder)?;
                write_values(
                    folder,
                    &format!("{}/{}", index::thumbnail(name), index::RAGGED[1]),
                    &[offsets.len()],
                    &offsets,
                )?;
            }
            if self.schema.fields[name].role == Role::Labels {
                let pairs =
                    |row: &Statistics| row.classes.iter().flat_map(|&(id, voxels)| [id, voxels as i64]).collect();
                write_ragged(folder, &index::classes(name), &[2], statistics.iter().map(pairs))?;
            } else {
                let summaries: Vec<f64> = statistics.iter().flat_map(Statistics::summary).collect();
                write_values(folder, &index::summary(name), &[rows, Statistics::SUMMARY.len()], &summaries)?;
                write_values(
                    folder,
                    &index::digest(name),
                    &[rows],
                    &Vec::from_iter(statistics.iter().map(|row| row.digest)),
                )?;
                if !self.schema.fields[name].role.is_spatial() {
                    continue;
                }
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
