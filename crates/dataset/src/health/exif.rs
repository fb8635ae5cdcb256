//! Finding images that other programs display turned, so that their masks may not fit the stored pixels.

use patchlens_formats::ExifOrientation;

use super::checker::{Checker, Flagged, MeasuredField};
use crate::LAYOUT_FILE;

/// Checks one field of labels against the dataset's first image. If the two have the same orientation, they fit
/// whether it is applied or not.
pub(super) fn check(checker: &mut Checker, labels: &MeasuredField, image: &MeasuredField) {
    let mut flagged = Vec::new();
    let mut unknown_count = 0;
    for array in &labels.arrays {
        let Some(of_image) = image.of_sample(array.sample) else { continue };
        match of_image.unapplied_orientation.zip(array.measurements.unapplied_orientation) {
            Some((of_image, of_labels)) if of_image != of_labels => {
                let is_image_upright = of_image == ExifOrientation::UPRIGHT;
                let name = if is_image_upright { labels.name } else { image.name };
                let orientation = u64::from(if is_image_upright { of_labels } else { of_image });
                let detail = format!("`{name}` of {} has the orientation {orientation}", checker.id(array.sample));
                flagged.push(Flagged::with_detail(array.sample, detail));
            }
            Some(_) => {}
            None => unknown_count += 1,
        }
    }
    let problem = format!(
        "an EXIF rotation is not applied, so `{}` may not lie on `{}`; if it was drawn on the turned image, set \
         apply_exif = true in a {LAYOUT_FILE}",
        labels.name, image.name
    );
    checker.warning("exif", &problem, flagged);
    if unknown_count > 0 {
        checker.report.notes.push(format!(
            "`{}` was not checked for EXIF rotations, as this store's index is too old to have them",
            labels.name
        ));
    }
}
