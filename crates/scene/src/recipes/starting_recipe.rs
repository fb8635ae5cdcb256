//! Chooses the built-in recipe that is meant where neither the user nor the page has named one. Links hold settings over
//! this recipe without its name, so the choice must never change.

use patchlens_compute::DType;
use patchlens_dataset::{Field, Role};
use patchlens_engine::internal::recipe_of_layout;

use crate::samples::Samples;

/// The built-in recipes that a dataset starts with if its layout names none.
pub(super) const VOLUME_RECIPE: &str = "volume-patches";
pub(super) const PHOTO_RECIPE: &str = "image-batches";

/// The recipe that the layout names, unless that is for photos and the images are volumes. If the layout names none,
/// the first image decides.
pub(super) fn starting_recipe(samples: &Samples) -> &str {
    let image = samples.first_field_name(Role::Image).and_then(|name| samples.first_readable(name));
    let image = image.as_ref().map(|image| &*image.field);
    let is_volume = image.is_some_and(|image| image.spatial_shape().len() > 2);
    let has_labels = samples.first_field_name(Role::Labels).is_some();
    match recipe_of_layout(&samples.opened) {
        Some(PHOTO_RECIPE) | None if is_volume => VOLUME_RECIPE,
        Some(name) => name,
        None if image.is_some_and(is_photo) && !has_labels => PHOTO_RECIPE,
        None => VOLUME_RECIPE,
    }
}

fn is_photo(image: &Field) -> bool {
    image.picture.is_some() || (image.channels() == 3 && image.info().dtype == DType::Uint8)
}
