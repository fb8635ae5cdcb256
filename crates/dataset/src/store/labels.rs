//! Whether what a store's index says of a field holds for it as it is read today. If not, the values are read instead.
//!
//! The first release took any channels of labels for classes, and counted floats without rounding them. Earlier
//! releases also measured a field on its own grid where it is now moved onto its image's.

use super::Store;
use crate::health::{Measurements, Placing, Profile};
use crate::statistics::Statistics;
use crate::{Dataset, Field, LabelEncoding, Meaning, Result, Role};

impl Store {
    /// Whether the stored statistics and thumbnail of a field show it as it is read today.
    pub fn has_current_index(&self, sample: usize, name: &str) -> Result<bool> {
        if self.schema().fields.get(name).is_none_or(|meaning| !meaning.role.is_spatial()) {
            return Ok(true);
        }
        let Some(placement) = self.placement(sample, name)? else { return Ok(true) };
        if placement.moved != self.alignment(sample, name)?.own_from_image {
            return Ok(false);
        }
        let Some(field) = self.field(sample, name)?.filter(|field| field.encoding().is_some()) else { return Ok(true) };
        Ok(match placement.labels {
            Some(record) => Some(record.encoding) == field.encoding(),
            None => was_always_counted_right(&field),
        })
    }

    /// Makes a sample's profiles those of its aligned fields. Nothing is opened if no field says where it lies.
    pub(super) fn update_aligned_profiles(&self, sample: usize, profiles: &mut [Profile]) -> Result<()> {
        if !profiles.iter().filter_map(Profile::measurements).any(|measurements| measurements.placing.is_some()) {
            return Ok(());
        }
        for (name, profile) in self.schema().fields.keys().zip(profiles) {
            let Profile::Found(measurements) = profile else { continue };
            let Some(field) = self.field(sample, name)? else { continue };
            let alignment = self.alignment(sample, name)?;
            measurements.placing = Placing::of_field(self, sample, name)?;
            measurements.shape.clone_from(&field.info().shape);
            if self.placement(sample, name)?.is_some_and(|placement| placement.moved != alignment.own_from_image) {
                let digest = measurements.statistics.digest;
                measurements.statistics = Statistics { digest, histogram: Vec::new(), ..Statistics::scan(&field)? };
            }
        }
        Ok(())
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
