//! Choosing the built-in recipe that suits a dataset.

use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_dataset::{Dataset, Field, Layout, Role};

use crate::Recipe;
use crate::plan::images_in_use;
use crate::steps::class_column;

/// The recipe that the built-in layouts of photos name, and so do the stores that were packed with them.
const PLAIN_PHOTO_RECIPE: &str = "image-batches";

/// The layout of the knee MRI set, for which `volume-patches` was made.
const KNEE_LAYOUT: &str = "im-seg";

/// The layout of StyleGAN's training sets, whose labels are conditions and no classes to predict.
const STYLEGAN_LAYOUT: &str = "stylegan-images";

/// This many samples are tried for an image that opens.
const MAX_TRIED_SAMPLES: usize = 8;

impl Recipe {
    /// The name of the built-in recipe that suits a dataset, if one does. `layout` is the name of the dataset's layout,
    /// and `named` the recipe that this names, if any.
    ///
    /// A recipe that is named stands, unless it is only the one that a built-in layout gives to any photos.
    pub fn suited_to<'a>(dataset: &dyn Dataset, layout: &str, named: Option<&'a str>) -> Option<&'a str> {
        let is_general = Layout::built_in_names().contains(&layout) && layout != STYLEGAN_LAYOUT;
        match named {
            None if layout == KNEE_LAYOUT => Some("volume-patches"),
            None => training_recipe(dataset),
            Some(PLAIN_PHOTO_RECIPE) if is_general => training_recipe(dataset).or(named),
            Some(_) => named,
        }
    }

    /// If this is a built-in recipe for images with another number of spatial axes than `rank`, the name of the one that
    /// does its job for that number.
    pub(crate) fn counterpart_for_rank(&self, rank: usize) -> Option<&'static str> {
        match (&*self.document.name, rank) {
            ("volume-segmentation", 2) => Some("image-segmentation"),
            ("image-segmentation", 3) => Some("volume-segmentation"),
            _ => None,
        }
    }
}

/// The recipe for training on the dataset, by its first image and by what is known of each sample.
fn training_recipe(dataset: &dyn Dataset) -> Option<&'static str> {
    let image = first_image(dataset)?;
    let schema = dataset.schema();
    let has_labels = schema.fields.values().any(|meaning| meaning.is_data(Role::Labels));
    match image.spatial_shape().len() {
        3 => Some("volume-segmentation"),
        2 if is_photo(&image) && has_labels => Some("image-segmentation"),
        2 if is_photo(&image) && class_column(schema).is_some() => Some("image-classification"),
        _ => None,
    }
}

fn first_image(dataset: &dyn Dataset) -> Option<Arc<Field>> {
    let images = images_in_use(dataset);
    let name = images.first()?;
    (0..dataset.sample_count().min(MAX_TRIED_SAMPLES)).find_map(|sample| dataset.field(sample, name).ok().flatten())
}

/// Whether an image is grey or in colour, with integers that run from black to white. Two or four channels are taken to
/// include alpha only in an image file.
fn is_photo(image: &Field) -> bool {
    let has_photo_channels = match image.channels() {
        1 | 3 => true,
        2 | 4 => image.picture.is_some(),
        _ => false,
    };
    has_photo_channels && matches!(image.info().dtype, DType::Bool | DType::Uint8 | DType::Uint16)
}
