//! Writes a segment's index, which has a row for each sample: its id, source and columns, and each field's statistics
//! and thumbnail. A segment is a folder of the store that holds some samples.

use indexmap::IndexMap;
use patchlens_compute::DType;
use patchlens_dataset::statistics::{HISTOGRAM_BINS, Statistics};
use patchlens_dataset::store::format::index;
use patchlens_dataset::{Entry, Role, Schema};
use patchlens_formats::zarr::Codec;

use super::array_copy::write_values;
use super::packed_field::PackedField;
use super::planned_sample::PlannedSample;
use super::ragged::{RaggedStream, write_ragged};
use super::segment_folder::SegmentFolder;
use crate::error::Result;

/// An index to which rows are being appended.
pub(super) struct IndexWriter<'a> {
    schema: &'a Schema,
    entries: Vec<Entry>,
    /// What each sample was packed from, as JSON.
    sources: Vec<Vec<u8>>,
    fields: IndexMap<&'a str, FieldIndex>,
}

/// The index's rows for one field.
struct FieldIndex {
    statistics: Vec<Statistics>,
    thumbnails: RaggedStream,
}

impl<'a> IndexWriter<'a> {
    pub(super) fn new(schema: &'a Schema) -> Self {
        let mut fields = IndexMap::new();
        for name in schema.fields.keys() {
            // Thumbnails are compressed already.
            let thumbnails = RaggedStream::new(index::thumbnail(name), DType::Uint8, Some(Codec::None));
            fields.insert(name.as_str(), FieldIndex { statistics: Vec::new(), thumbnails });
        }
        Self { schema, entries: Vec::new(), sources: Vec::new(), fields }
    }

    /// Appends a sample's row. A field that is not among `packed_fields` gets statistics of zeros and no thumbnail.
    pub(super) fn push(
        &mut self,
        folder: &SegmentFolder,
        sample: &PlannedSample,
        packed_fields: &IndexMap<String, PackedField>,
    ) -> Result<()> {
        self.entries.push(sample.entry.clone());
        self.sources.push(serde_json::json!(sample.source).to_string().into_bytes());
        for (name, field) in &mut self.fields {
            if let Some(packed) = packed_fields.get(*name) {
                field.statistics.push(packed.statistics.clone());
                field.thumbnails.push(folder, &packed.thumbnail)?;
            } else {
                field.statistics.push(Statistics::default());
                field.thumbnails.push(folder, &[])?;
            }
        }
        Ok(())
    }

    /// Writes the index's arrays.
    pub(super) fn finish(self, folder: &mut SegmentFolder) -> Result<()> {
        write_ragged(folder, index::IDS, &[], self.entries.iter().map(|entry| entry.id.as_bytes().to_vec()))?;
        write_ragged(folder, index::SOURCES, &[], self.sources.into_iter())?;
        for (column, name) in self.schema.columns.iter().enumerate() {
            let cells = self.entries.iter().map(|entry| entry.columns[column].as_bytes().to_vec());
            write_ragged(folder, &index::column(column, name), &[], cells)?;
        }
        for (name, FieldIndex { statistics, thumbnails }) in self.fields {
            if thumbnails.element_count() > 0 {
                thumbnails.finish(folder, None)?;
            }
            let role = self.schema.fields[name].role;
            if role == Role::Labels {
                write_classes(folder, name, &statistics)?;
                continue;
            }
            write_summaries(folder, name, &statistics)?;
            if role.is_spatial() {
                write_histograms(folder, name, &statistics)?;
            }
        }
        Ok(())
    }
}

/// Writes each sample's classes, as pairs of a class id and its number of voxels.
fn write_classes(folder: &mut SegmentFolder, field: &str, rows: &[Statistics]) -> Result<()> {
    let pairs = |row: &Statistics| row.classes.iter().flat_map(|&(id, voxels)| [id, voxels as i64]).collect();
    write_ragged(folder, &index::classes(field), &[2], rows.iter().map(pairs))
}

/// Writes each sample's summary statistics, and the digest of its values.
fn write_summaries(folder: &mut SegmentFolder, field: &str, rows: &[Statistics]) -> Result<()> {
    let summaries: Vec<f64> = rows.iter().flat_map(Statistics::summary).collect();
    write_values(folder, &index::summary(field), &[rows.len(), Statistics::SUMMARY_COLUMNS.len()], &summaries, None)?;
    let digests: Vec<_> = rows.iter().map(|row| row.digest).collect();
    write_values(folder, &index::digest(field), &[rows.len()], &digests, None)
}

/// Writes each sample's histogram, which is zeros if it has none.
fn write_histograms(folder: &mut SegmentFolder, field: &str, rows: &[Statistics]) -> Result<()> {
    let mut counts = Vec::new();
    for row in rows {
        counts.extend((0..HISTOGRAM_BINS).map(|bin| row.histogram.get(bin).copied().unwrap_or(0)));
    }
    write_values(folder, &index::histogram(field), &[rows.len(), HISTOGRAM_BINS], &counts, None)
}
