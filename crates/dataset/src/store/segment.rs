//! One segment of a store: its samples' arrays and its index.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use patchlens_compute::{DType, Tensor};
use patchlens_formats::zarr::{ArraySpec, Element, Manifest, ShardedArray, checksum};
use patchlens_formats::{Array, Extent, Picture, Region, Run, Source, Transposed, read_region};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::format::{Placement, SampleSource, Segment, SegmentRecord, index};
use crate::health::{Found, Profile};
use crate::statistics::Statistics;
use crate::{Entry, Error, Field, Level, Meaning, Result, Role, Schema};

/// Far above any real index, and low enough that damaged metadata cannot ask for all the memory.
const MAX_INDEX_BYTES: u64 = 1 << 30;

pub struct OpenSegment {
    source: Arc<dyn Source>,
    record: SegmentRecord,
    /// Its `zarr.json`.
    text: String,
    /// A placement is left in the text until it is wanted.
    attributes: Segment<Range<usize>>,
    /// So is each node's metadata.
    nodes: HashMap<String, Range<usize>>,
    /// The ids, and then each column.
    lists: OnceLock<Vec<Texts>>,
}

#[derive(Deserialize)]
struct GroupFile<'a> {
    #[serde(borrow)]
    attributes: Attributes<'a>,
    consolidated_metadata: Consolidated<'a>,
}

#[derive(Deserialize)]
struct Attributes<'a> {
    #[serde(borrow)]
    patchlens: Segment<&'a RawValue>,
}

#[derive(Deserialize)]
struct Consolidated<'a> {
    #[serde(borrow)]
    metadata: HashMap<String, &'a RawValue>,
}

/// A text for each sample, end to end.
struct Texts {
    all: String,
    starts: Vec<usize>,
}

impl Texts {
    fn get(&self, row: usize) -> &str {
        &self.all[self.starts[row]..self.starts[row + 1]]
    }
}

impl OpenSegment {
    /// `expected` is what the store's root says of it.
    pub fn read(source: Arc<dyn Source>, path: &str, expected: Option<&SegmentRecord>) -> Result<Self> {
        let blob = source.open(&format!("{path}/zarr.json"))?;
        let damaged =
            |cause: String| Error::Store { place: blob.name().into(), cause: format!("the file is damaged: {cause}") };
        let text = String::from_utf8(blob.read_all()?).map_err(|cause| damaged(cause.to_string()))?;
        let file: GroupFile = serde_json::from_str(&text).map_err(|cause| damaged(cause.to_string()))?;
        let place = |part: &RawValue| {
            let start = part.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + part.get().len()
        };
        let Segment { samples, schema, fields, shards } = file.attributes.patchlens;
        let fields = fields.into_iter().map(|(name, rows)| (name, rows.into_iter().map(place).collect())).collect();
        let nodes = file.consolidated_metadata.metadata.into_iter().map(|(path, node)| (path, place(node))).collect();
        let attributes = Segment { samples, schema, fields, shards };
        let record = SegmentRecord { path: path.into(), samples, checksum: checksum(text.as_bytes()) };
        if expected.is_some_and(|expected| (expected.samples, expected.checksum) != (record.samples, record.checksum)) {
            return Err(damaged("it fails its checksum".into()));
        }
        Ok(Self { source, record, text, attributes, nodes, lists: OnceLock::new() })
    }

    pub fn record(&self) -> &SegmentRecord {
        &self.record
    }

    pub fn schema(&self) -> &Schema {
        &self.attributes.schema
    }

    /// The path and metadata of every group and array within it, and each array's shards.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, &str, Option<&Manifest>)> {
        self.nodes
            .iter()
            .map(|(path, node)| (path.as_str(), &self.text[node.clone()], self.attributes.shards.get(path)))
    }

    pub fn placement(&self, row: usize, field: &str) -> Result<Option<Placement>> {
        let Some(place) = self.attributes.fields.get(field).and_then(|rows| rows.get(row)) else { return Ok(None) };
        serde_json::from_str(&self.text[place.clone()]).map_err(|cause| self.damaged("zarr.json", cause))
    }

    fn place(&self, path: &str) -> String {
        format!("{}/{}/{path}", self.source.name().trim_end_matches('/'), self.record.path)
    }

    fn damaged(&self, path: &str, cause: impl std::fmt::Display) -> Error {
        Error::Store { place: self.place(path), cause: format!("the store is damaged: {cause}") }
    }

    fn spec(&self, path: &str) -> Result<ArraySpec> {
        let node = self.nodes.get(path).ok_or_else(|| self.damaged(path, "the array has no metadata"))?;
        let metadata = serde_json::from_str(&self.text[node.clone()]).map_err(|cause| self.damaged(path, cause))?;
        let spec = ArraySpec::from_json(&metadata).map_err(|cause| self.damaged(path, cause))?;
        let is_plain = matches!(spec.element, Element::Number(_)) && spec.fill == spec.element.zero();
        if is_plain { Ok(spec) } else { Err(self.damaged(path, "it does not hold numbers on a ground of zeros")) }
    }

    fn array(&self, path: &str, spec: ArraySpec) -> Result<ShardedArray> {
        let manifest =
            self.attributes.shards.get(path).ok_or_else(|| self.damaged(path, "its shards are not listed"))?;
        Ok(ShardedArray::new(self.source.clone(), format!("{}/{path}", self.record.path), spec, manifest.clone()))
    }

    pub fn stored_bytes(&self) -> u64 {
        self.attributes
            .shards
            .values()
            .flat_map(|manifest| manifest.values())
            .fold(0, |sum, size| sum.saturating_add(*size))
    }

    pub(super) fn index_extents(&self) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for path in self.attributes.shards.keys().filter(|path| {
            path.starts_with("index/") && !path.contains("/thumbnail/") && !path.starts_with(index::SOURCES)
        }) {
            let array = self.array(path, self.spec(path)?)?;
            extents.extend(array.indexes(&Region::whole(&array.info().shape))?);
        }
        Ok(extents)
    }

    pub fn field(&self, row: usize, name: &str, meaning: &Meaning) -> Result<Option<Field>> {
        let Some(placement) = &self.placement(row, name)? else { return Ok(None) };
        if placement.run.is_some() {
            return self.flat_field(placement, meaning).map(Some);
        }
        let axes = &placement.geometry.axes;
        let open = |path: &str| {
            let spec = self.spec(path)?;
            let stored_axes = spec.dimension_names.clone().unwrap_or_default().concat();
            let order: Vec<usize> = axes.chars().filter_map(|letter| stored_axes.find(letter)).collect();
            let rank = spec.shape.len();
            if !axes.is_ascii() || axes.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
                return Err(self.damaged(path, format!("its axes are `{stored_axes}`, not those of `{axes}`")));
            }
            Ok(Transposed::wrap(Arc::new(self.array(path, spec)?), &order))
        };
        let level = |(number, factors): (usize, &Vec<u64>)| match factors.len() == axes.len() && !factors.contains(&0) {
            true => Ok(Level::reduced(open(&format!("{}/{number}", placement.path))?, factors)),
            false => Err(self.damaged(&placement.path, "its levels do not fit its axes")),
        };
        let levels = match placement.levels.is_empty() {
            true => vec![Level::full(open(&placement.path)?)],
            false => placement.levels.iter().enumerate().map(level).collect::<Result<_>>()?,
        };
        Ok(Some(Field { meaning: meaning.clone(), geometry: placement.geometry.clone(), levels, picture: None }))
    }

    fn flat_field(&self, placement: &Placement, meaning: &Meaning) -> Result<Field> {
        let path = format!("{}/{}", placement.path, index::RAGGED[0]);
        let (data, misfit) =
            (Arc::new(self.array(&path, self.spec(&path)?)?), || self.damaged(&path, "a field does not fit it"));
        let run = placement.run.as_ref().and_then(|run| Run::new(data, run.start, &run.shape)).ok_or_else(misfit)?;
        let (mut array, mut picture): (Arc<dyn Array>, _) = (Arc::new(run), None);
        if let Some(header) = &placement.encoded {
            if array.info().dtype != DType::Uint8 || array.info().shape.len() != 1 {
                return Err(misfit());
            }
            let described =
                Picture::described(self.place(&placement.path), array, meaning.role == Role::Labels, header.clone());
            let described = Arc::new(described);
            (array, picture) = (described.clone(), Some(described));
        }
        let geometry = placement.geometry.clone();
        if !geometry.axes.is_ascii() || geometry.axes.len() != array.info().shape.len() {
            return Err(misfit());
        }
        Ok(Field { meaning: meaning.clone(), geometry, levels: vec![Level::full(array)], picture })
    }

    /// With the columns of `schema`.
    pub fn entry(&self, row: usize, schema: &Schema) -> Result<Entry> {
        let (ids, columns) = self.lists()?.split_first().expect("the ids come first");
        let entry =
            Entry { id: ids.get(row).into(), columns: columns.iter().map(|list| list.get(row).into()).collect() };
        Ok(entry.moved(self.schema(), schema))
    }

    pub fn ids(&self) -> Result<impl Iterator<Item = &str>> {
        let ids = &self.lists()?[0];
        Ok((0..self.record.samples).map(|row| ids.get(row)))
    }

    pub fn sources(&self) -> Result<Vec<SampleSource>> {
        let texts = self.texts(index::SOURCES)?;
        let parse = |row| serde_json::from_str(texts.get(row)).map_err(|cause| self.damaged(index::SOURCES, cause));
        (0..self.record.samples).map(parse).collect()
    }

    fn lists(&self) -> Result<&[Texts]> {
        if let Some(lists) = self.lists.get() {
            return Ok(lists);
        }
        let columns = self.schema().columns.iter().enumerate().map(|(number, column)| index::column(number, column));
        let lists =
            [index::IDS.into()].into_iter().chain(columns).map(|path| self.texts(&path)).collect::<Result<_>>()?;
        Ok(self.lists.get_or_init(|| lists))
    }

    /// Without their histograms.
    fn summaries(&self, rows: Range<u64>, field: &str) -> Result<Vec<Statistics>> {
        let (has, mut all) = (
            |path: String| Some(path).filter(|path| self.nodes.contains_key(path)),
            vec![Statistics::default(); rows.clone().count()],
        );
        if let Some(path) = has(index::summary(field)) {
            let summaries = self.rows(&path, DType::Float64, rows.clone())?;
            all.iter_mut()
                .zip(summaries.values().as_chunks().0)
                .for_each(|(own, summary)| *own = Statistics::from_summary(*summary));
        }
        if let Some(path) = has(index::digest(field)) {
            all.iter_mut()
                .zip(self.rows(&path, DType::Uint64, rows.clone())?.values())
                .for_each(|(own, digest)| own.digest = *digest);
        }
        if let Some(path) = has(index::classes(field)) {
            let (pairs, starts) = self.ragged(&path, DType::Int64, rows)?;
            for (own, ends) in all.iter_mut().zip(starts.windows(2)) {
                own.classes = pairs
                    .values::<i64>()
                    .as_chunks()
                    .0
                    .iter()
                    .take(ends[1])
                    .skip(ends[0])
                    .map(|&[id, voxels]| (id, voxels as u64))
                    .collect();
            }
        }
        Ok(all)
    }

    pub fn statistics(&self, row: usize, field: &str) -> Result<Statistics> {
        let rows = row as u64..row as u64 + 1;
        let mut statistics = self.summaries(rows.clone(), field)?.remove(0);
        if self.nodes.contains_key(&index::histogram(field)) {
            statistics.histogram = self.rows(&index::histogram(field), DType::Uint64, rows)?.values().to_vec();
        }
        Ok(statistics)
    }

    /// Of one field, for each sample.
    pub(super) fn profiles(&self, name: &str, meaning: &Meaning) -> Result<Vec<Profile>> {
        let profile = |(row, statistics): (usize, Statistics)| {
            let Some(placement) = self.placement(row, name)? else { return Ok(Profile::Absent) };
            // A flat field's list is named after its dtype.
            let listed = placement
                .path
                .rsplit('/')
                .next()
                .and_then(|name| DType::deserialize(serde_json::Value::from(name)).ok());
            let (shape, dtype) = match (placement.encoded, placement.run.zip(listed)) {
                (Some(header), _) if header.problem.is_some() => {
                    return Ok(Profile::Broken(header.problem.unwrap_or_default()));
                }
                (Some(header), _) => (header.shape, header.dtype),
                (_, Some((run, dtype))) => (run.shape, dtype),
                _ => self
                    .field(row, name, meaning)?
                    .map_or((Vec::new(), DType::Uint8), |field| (field.info().shape.clone(), field.info().dtype)),
            };
            match placement.geometry.axes {
                axes if axes.is_ascii() && axes.len() == shape.len() => {
                    Ok(Profile::Found(Found { shape, axes, dtype, statistics }.into()))
                }
                _ => Err(self.damaged(&placement.path, "its axes do not fit its shape")),
            }
        };
        self.summaries(0..self.record.samples as u64, name)?.into_iter().enumerate().map(profile).collect()
    }

    /// An image file, or nothing.
    pub fn thumbnail(&self, row: usize, field: &str) -> Result<Vec<u8>> {
        let (path, rows) = (index::thumbnail(field), row as u64..row as u64 + 1);
        Ok(if self.nodes.contains_key(&path) {
            self.ragged(&path, DType::Uint8, rows)?.0.bytes().into()
        } else {
            Vec::new()
        })
    }

    fn rows(&self, path: &str, dtype: DType, rows: Range<u64>) -> Result<Tensor> {
        let array = self.array(path, self.spec(path)?)?;
        let info = array.info();
        if info.dtype != dtype
            || info.shape.first().is_none_or(|&len| len < rows.end)
            || info.size_bytes() > MAX_INDEX_BYTES
        {
            return Err(self.damaged(path, format!("it should hold {} rows of {dtype}", rows.end)));
        }
        let mut region = Region::whole(&info.shape);
        (region.start[0], region.shape[0]) = (rows.start, rows.end - rows.start);
        Ok(read_region(&array, &region)?)
    }

    /// The data of some rows of a ragged list, and where each row starts within it, with one more for the end.
    fn ragged(&self, path: &str, dtype: DType, rows: Range<u64>) -> Result<(Tensor, Vec<usize>)> {
        let [data, offsets] = index::RAGGED.map(|name| format!("{path}/{name}"));
        let offsets = self.rows(&offsets, DType::Uint64, rows.start..rows.end.saturating_add(1))?;
        match offsets.values::<u64>() {
            offsets @ &[first, .., last]
                if offsets.is_sorted() && offsets.len() as u64 - 1 == rows.end - rows.start =>
            {
                Ok((
                    self.rows(&data, dtype, first..last)?,
                    offsets.iter().map(|offset| (offset - first) as usize).collect(),
                ))
            }
            _ => Err(self.damaged(path, "its offsets are out of order")),
        }
    }

    fn texts(&self, path: &str) -> Result<Texts> {
        let (data, starts) = self.ragged(path, DType::Uint8, 0..self.record.samples as u64)?;
        match str::from_utf8(data.bytes()) {
            Ok(all) if starts.iter().all(|&start| all.is_char_boundary(start)) => Ok(Texts { all: all.into(), starts }),
            _ => Err(self.damaged(path, "it is not UTF-8 text")),
        }
    }
}
