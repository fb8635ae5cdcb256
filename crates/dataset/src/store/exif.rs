//! The EXIF orientations of a store's images, where its index is too old to have them.

use super::Store;
use crate::health::Profile;
use crate::{Dataset, Result, Role};

impl Store {
    /// Completes the `profiles` of a sample that has labels, by reading the metadata of its image files. This is no
    /// part of [`Self::profiles`], as it may fetch most of a store.
    pub fn read_exif_orientations(&self, sample: usize, profiles: &mut [Profile]) -> Result<()> {
        let fields = &self.schema().fields;
        let mut found = fields.values().zip(&*profiles).filter(|(_, profile)| profile.measurements().is_some());
        if !found.any(|(meaning, _)| meaning.role == Role::Labels) {
            return Ok(());
        }
        for (name, profile) in fields.keys().zip(profiles) {
            if let Profile::Found(measurements) = profile
                && measurements.unapplied_orientation.is_none()
                && let Some(field) = self.own_field(sample, name)?
            {
                measurements.unapplied_orientation = Some(field.unapplied_orientation()?);
            }
        }
        Ok(())
    }
}
