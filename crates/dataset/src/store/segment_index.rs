//! Reading the index of a store's segment: its samples' ids, columns, sources, statistics and thumbnails.
//!
//! A segment is a folder with some of the store's samples. Each item of its index has a row for each sample, and is an
//! array or a *ragged list*: rows of different lengths end to end, with their offsets. [`index`] has their paths.

use std::ops::Range;

use patchlens_compute::{DType, Tensor};
use patchlens_formats::{Array, ExifOrientation, Extent, Region, read_region};
use serde::Deserialize;

use super::format::{SampleSource, index};
use super::segment::OpenSegment;
use super::segment_fields::has_letter_for_each_axis;
use super::texts::{EntryTexts, Texts};
use crate::health::{Measurements, Placing, Profile};
use crate::statistics::Statistics;
use crate::{Entry, Fit, Meaning, Result, Schema};

/// The size limit for one array of the index. It is far above any real one, and low enough that damaged metadata cannot
/// exhaust the memory.
const MAX_INDEX_BYTES: u64 = 1 << 30;

/// Some consecutive rows of a ragged list.
struct RaggedRows {
    /// The rows, end to end along the first axis.
    data: Tensor,
    /// Where each row starts within `data`, and then where the last one ends.
    starts: Vec<usize>,
}

/// The shape and dtype of a field.
struct ArrayType {
    shape: Vec<u64>,
    dtype: DType,
}

fn single_row(row: usize) -> Range<u64> {
    row as u64..row as u64 + 1
}

impl OpenSegment {
    /// The entry of the sample in `row` with the columns of `schema`, which may have more than the segment's own.
    pub fn entry(&self, row: usize, schema: &Schema) -> Result<Entry> {
        let texts = self.entry_texts()?;
        let columns = texts.columns.iter().map(|column| column.get(row).into()).collect();
        let entry = Entry { id: texts.ids.get(row).into(), columns };
        Ok(entry.converted(self.schema(), schema))
    }

    /// The id of each row.
    pub fn ids(&self) -> Result<impl Iterator<Item = &str>> {
        let ids = &self.entry_texts()?.ids;
        Ok((0..self.record().samples).map(|row| ids.get(row)))
    }

    /// What each row was packed from.
    pub fn sources(&self) -> Result<Vec<SampleSource>> {
        let texts = self.read_texts(index::SOURCES)?;
        let parse = |row| serde_json::from_str(texts.get(row)).map_err(|cause| self.damaged(index::SOURCES, cause));
        (0..self.record().samples).map(parse).collect()
    }

    /// The statistics that were gathered when a field was packed.
    pub fn statistics(&self, row: usize, field: &str) -> Result<Statistics> {
        let mut statistics = self.statistics_without_histograms(single_row(row), field)?.remove(0);
        let path = index::histogram(field);
        if self.has_node(&path) {
            statistics.histogram = self.read_rows(&path, DType::Uint64, single_row(row))?.values().to_vec();
        }
        Ok(statistics)
    }

    /// The bytes of an image file that shows a field. They are empty if it has no thumbnail.
    pub fn thumbnail(&self, row: usize, field: &str) -> Result<Vec<u8>> {
        let path = index::thumbnail(field);
        if !self.has_node(&path) {
            return Ok(Vec::new());
        }
        Ok(self.read_ragged_rows(&path, DType::Uint8, single_row(row))?.data.bytes().into())
    }

    /// The byte ranges to fetch first for entries and statistics. Thumbnails and sources are large, and are left out.
    pub(super) fn index_extents(&self) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for path in self.array_paths() {
            if path.starts_with("index/") && !path.contains("/thumbnail/") && !path.starts_with(index::SOURCES) {
                let array = self.array(path)?;
                extents.extend(array.extents_before_plan(&Region::whole(&array.info().shape))?);
            }
        }
        Ok(extents)
    }

    /// The profile of one field, for each row.
    pub(super) fn profiles(&self, name: &str, meaning: &Meaning) -> Result<Vec<Profile>> {
        let statistics = self.statistics_without_histograms(self.all_rows(), name)?;
        statistics.into_iter().enumerate().map(|(row, own)| self.profile(row, name, meaning, own)).collect()
    }

    fn profile(&self, row: usize, name: &str, meaning: &Meaning, mut statistics: Statistics) -> Result<Profile> {
        let Some(placement) = self.placement(row, name)? else { return Ok(Profile::Absent) };
        if let Some(record) = placement.labels {
            statistics.encoding = Some(record.encoding);
            statistics.flaws = record.flaws;
        }
        let unapplied_orientation = match placement.encoded {
            Some(_) => placement.exif,
            None => placement.exif.or(Some(ExifOrientation::UPRIGHT)),
        };
        // Parsing an array's metadata is slow, so the type is taken from the placement where that has it.
        let ArrayType { shape, dtype } = if let Some(header) = placement.encoded {
            if let Some(problem) = header.problem {
                return Ok(Profile::Broken(problem));
            }
            ArrayType { shape: header.shape, dtype: header.dtype }
        } else if let Some(run) = placement.run
            && let Some(dtype) = dtype_of_ragged_list(&placement.path)
        {
            ArrayType { shape: run.shape, dtype }
        } else {
            let Some(field) = self.field(row, name, meaning)? else { return Ok(Profile::Absent) };
            ArrayType { shape: field.info().shape.clone(), dtype: field.info().dtype }
        };
        if !has_letter_for_each_axis(&placement.geometry.axes, shape.len()) {
            return Err(self.damaged(&placement.path, "its axes do not fit its shape"));
        }
        let placing = Placing::unless_unknown(&placement.geometry, &shape, Fit::Reference);
        let axes = placement.geometry.axes;
        Ok(Profile::Found(Box::new(Measurements { shape, axes, dtype, statistics, placing, unapplied_orientation })))
    }

    /// The statistics of a field in each of `rows`. A figure that the index lacks, such as the mean of labels, is zero.
    fn statistics_without_histograms(&self, rows: Range<u64>, field: &str) -> Result<Vec<Statistics>> {
        let mut all = vec![Statistics::default(); rows.clone().count()];

        let summary_path = index::summary(field);
        if self.has_node(&summary_path) {
            let summaries = self.read_rows(&summary_path, DType::Float64, rows.clone())?;
            let (summaries, _) = summaries.values().as_chunks();
            for (statistics, summary) in all.iter_mut().zip(summaries) {
                *statistics = Statistics::from_summary(*summary);
            }
        }

        let digest_path = index::digest(field);
        if self.has_node(&digest_path) {
            let digests = self.read_rows(&digest_path, DType::Uint64, rows.clone())?;
            for (statistics, digest) in all.iter_mut().zip(digests.values()) {
                statistics.digest = *digest;
            }
        }

        let classes_path = index::classes(field);
        if self.has_node(&classes_path) {
            let RaggedRows { data, starts } = self.read_ragged_rows(&classes_path, DType::Int64, rows)?;
            let (classes, _) = data.values::<i64>().as_chunks();
            for (statistics, bounds) in all.iter_mut().zip(starts.windows(2)) {
                // A damaged list may be shorter than its offsets say. Slicing would then panic, whereas `take` and
                // `skip` do not.
                let own_classes = classes.iter().take(bounds[1]).skip(bounds[0]);
                statistics.classes = own_classes.map(|&[id, voxels]| (id, voxels as u64)).collect();
            }
        }
        Ok(all)
    }

    /// The ids and the columns of every row, which are read once.
    fn entry_texts(&self) -> Result<&EntryTexts> {
        if let Some(texts) = self.entries.get() {
            return Ok(texts);
        }
        let ids = self.read_texts(index::IDS)?;
        let mut columns = Vec::new();
        for (number, name) in self.schema().columns.iter().enumerate() {
            columns.push(self.read_texts(&index::column(number, name))?);
        }
        Ok(self.entries.get_or_init(|| EntryTexts { ids, columns }))
    }

    fn all_rows(&self) -> Range<u64> {
        0..self.record().samples as u64
    }

    /// Reads some rows of the array at `path`, which must have `dtype`.
    fn read_rows(&self, path: &str, dtype: DType, rows: Range<u64>) -> Result<Tensor> {
        let array = self.array(path)?;
        let info = array.info();
        let has_rows = info.shape.first().is_some_and(|&len| len >= rows.end);
        if info.dtype != dtype || !has_rows || info.size_bytes() > MAX_INDEX_BYTES {
            return Err(self.damaged(path, format!("it should hold {} rows of {dtype}", rows.end)));
        }
        let mut region = Region::whole(&info.shape);
        region.start[0] = rows.start;
        region.shape[0] = rows.end - rows.start;
        Ok(read_region(&array, &region)?)
    }

    /// Reads some rows of the ragged list at `path`, whose data must have `dtype`.
    fn read_ragged_rows(&self, path: &str, dtype: DType, rows: Range<u64>) -> Result<RaggedRows> {
        let offset_rows = rows.start..rows.end.saturating_add(1);
        let offsets = self.read_rows(&index::ragged_offsets(path), DType::Uint64, offset_rows)?;
        let offsets = offsets.values::<u64>();
        let out_of_order = || self.damaged(path, "its offsets are out of order");
        let &[first, .., last] = offsets else { return Err(out_of_order()) };
        if !offsets.is_sorted() || offsets.len() as u64 - 1 != rows.end - rows.start {
            return Err(out_of_order());
        }
        Ok(RaggedRows {
            data: self.read_rows(&index::ragged_data(path), dtype, first..last)?,
            starts: offsets.iter().map(|offset| (offset - first) as usize).collect(),
        })
    }

    /// Reads every row of the ragged list at `path` as text.
    fn read_texts(&self, path: &str) -> Result<Texts> {
        let RaggedRows { data, starts } = self.read_ragged_rows(path, DType::Uint8, self.all_rows())?;
        Texts::new(data.bytes(), starts).ok_or_else(|| self.damaged(path, "it is not UTF-8 text"))
    }
}

/// The dtype of a ragged list of fields, which is the last component of its path.
fn dtype_of_ragged_list(path: &str) -> Option<DType> {
    let name = path.rsplit('/').next()?;
    DType::deserialize(serde_json::Value::from(name)).ok()
}
