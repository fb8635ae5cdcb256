//! Opening the facts that a segment holds of a large field: its moments, and where its labels lie.

use std::sync::{Arc, OnceLock};

use patchlens_compute::DType;
use patchlens_compute::parts::SegmentCounts;
use patchlens_formats::Array;

use super::segment::OpenSegment;
use crate::facts::{
    ArrayWithFacts, FactsRecord, LabelCountsRecord, SegmentTable, StoredCounts, StoredFacts, counted_axes,
    counted_channels,
};
use crate::{Field, Result};

impl OpenSegment {
    /// Gives the field that is stored at `path` its facts, unless it now means something else than when they were made.
    pub(super) fn attach_facts(&self, field: &mut Field, path: &str, record: &FactsRecord) -> Result<()> {
        if record.invalid != FactsRecord::empty(field).invalid {
            return Ok(());
        }
        if !record.channels.is_empty() && record.channels.len() as u64 != field.channels() {
            return Err(self.damaged(path, "its facts do not fit its channels"));
        }
        let mut counts = None;
        if let Some(record) = &record.label_counts
            && record.first_channel == counted_channels(field).start
        {
            counts = Some(self.label_counts(field, path, record)?);
        }
        let facts = StoredFacts {
            moments: record.moments.map(Into::into),
            channel_moments: record.channels.iter().map(|&moments| moments.into()).collect(),
            counts,
        };
        let level = &mut field.levels[0];
        level.array = Arc::new(ArrayWithFacts { array: level.array.clone(), facts });
        Ok(())
    }

    fn label_counts(&self, field: &Field, path: &str, record: &LabelCountsRecord) -> Result<StoredCounts> {
        let shape: Vec<usize> = counted_axes(field).iter().map(|&axis| field.info().shape[axis] as usize).collect();
        let segment_len = record.segment_len;
        if shape.is_empty() || segment_len == 0 {
            return Err(self.damaged(path, "its counts of labels do not fit it"));
        }
        let plane_count = shape.iter().copied().fold(0, usize::saturating_add);
        let planes = self.array_of_counts(&LabelCountsRecord::planes_path(path), DType::Uint64, &[plane_count])?;
        let mut tables = Vec::new();
        for axis in 0..shape.len() {
            let table_shape = SegmentCounts::shape(&shape, axis, segment_len);
            let counts =
                self.array_of_counts(&LabelCountsRecord::segments_path(path, axis), DType::Uint8, &table_shape)?;
            tables.push(SegmentTable { axis, segment_len, counts, origin: vec![0; shape.len()] });
        }
        Ok(StoredCounts { shape, planes, tables, loaded: OnceLock::new() })
    }

    fn array_of_counts(&self, path: &str, dtype: DType, shape: &[usize]) -> Result<Arc<dyn Array>> {
        let array = self.array(path)?;
        if array.info().dtype != dtype || !array.info().shape.iter().copied().eq(shape.iter().map(|&len| len as u64)) {
            return Err(self.damaged(path, "it does not fit the labels that it counts"));
        }
        Ok(Arc::new(array))
    }
}
