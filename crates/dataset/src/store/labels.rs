//! Whether what a store's index says of some labels holds for their encoding.
//!
//! The first release took any channels for classes, and counted floats without rounding them. Its statistics and
//! thumbnails of such labels are not used, and the values are read instead.

use super::Store;
use crate::health::{Measurements, Profile};
use crate::statistics::Statistics;
use crate::{Dataset, Field, LabelEncoding, Meaning, Result, Role};

impl Store {
    /// Whether the stored statistics and thumbnail of a field show it as it is read today.
    pub fn has_current_index(&self, sample: usize, name: &str) -> Result<bool> {
        if self.schema().fields.get(name).is_none_or(|meaning| meaning.role != Role::Labels) {
            return Ok(true);
        }
        let Some(field) = self.field(sample, name)? else { return Ok(true) };
        Ok(match self.placement(sample, name)?.and_then(|placement| placement.labels) {
            Some(record) => Some(record.encoding) == field.encoding(),
            None => was_always_counted_right(&field),
        })
    }

    /// Replaces those of a sample's profiles that were taken under another encoding.
    pub(super) fn update_label_profiles(&self, sample: usize, profiles: &mut [Profile]) -> Result<()> {
        for ((name, meaning), profile) in self.schema().fields.iter().zip(profiles) {
            let Profile::Found(measurements) = profile else { continue };
            if meaning.role != Role::Labels || meaning.packed || is_surely_current(measurements, meaning) {
                continue;
            }
            let Some(field) = self.field(sample, name)? else { continue };
            if self.has_current_index(sample, name)? {
                measurements.statistics.encoding = field.encoding();
            } else {
                measurements.statistics = Statistics::of_labels(&field)?;
            }
        }
        Ok(())
    }
}

/// A test that needs no array's metadata, and passes for nearly all samples.
fn is_surely_current(measurements: &Measurements, meaning: &Meaning) -> bool {
    let has_channels = measurements.axis_len('c').is_some_and(|len| len > 1);
    match measurements.statistics.encoding {
        Some(encoding) => !has_channels || Some(encoding) == meaning.encoding,
        None => !has_channels && !measurements.dtype.is_float(),
    }
}

fn was_always_counted_right(field: &Field) -> bool {
    !field.info().dtype.is_float() && !field.needs_whole_pixels() && field.encoding() != Some(LabelEncoding::Frames)
}
