//! Fits a built-in recipe to a dataset. A recipe's defaults suit one particular dataset. The suggested settings take
//! their sizes from the first sample of any other, and allow for samples that differ from that one.

use std::ops::RangeInclusive;
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::{Field, Role};
use patchlens_display::Layer;
use patchlens_protocol::{RecipeChoice, Settings};
use patchlens_recipe::edit::Editor;
use patchlens_recipe::{Declaration, Recipe};

use super::choice::{document, parse};
use super::starting_recipe::{PHOTO_RECIPE, VOLUME_RECIPE};
use super::training_start::{IMAGE_CLASSIFICATION, IMAGE_SEGMENTATION, VOLUME_SEGMENTATION};
use crate::failure::Result;
use crate::planes::{PackedSample, layer_statistics};
use crate::samples::{FieldOfSample, Samples};

/// A suggested patch is half as long as its volume on each axis, within these limits where the volume allows.
const PATCH_SIDES: RangeInclusive<u64> = 32..=128;

/// A training patch that is cut down to its volume has sides that are multiples of this, as a U-Net needs.
const PATCH_SIDE_MULTIPLE: u64 = 8;

/// Labels with an id above this are taken to number instances, of which other samples may have many more.
const MAX_CLASS_ID: f64 = 255.0;

/// The most images that are compared with the first. On a server, each takes a request.
const MAX_COMPARED_IMAGES: usize = 8;

/// An image with a value this low may be in Hounsfield units, in which zero is water and not background.
const HOUNSFIELD_EVIDENCE: f64 = -50.0;

/// `recipe_name` is a built-in recipe's, or `None` for the recipe that the source starts with. The result has a text
/// only if the recipe needs another step.
pub(crate) async fn suggest_settings(samples: &Samples, recipe_name: Option<String>) -> Result<RecipeChoice> {
    let is_users_own = recipe_name.is_none() && samples.session.recipe.is_some();
    let mut choice = RecipeChoice { name: recipe_name, ..RecipeChoice::default() };
    if is_users_own {
        return Ok(choice);
    }
    choice.settings = field_settings(samples, &choice);

    let Some(image_name) = samples.first_field_name(Role::Image) else { return Ok(choice) };
    let Some(FieldOfSample { sample, field: image }) = samples.first_readable(image_name) else { return Ok(choice) };
    let recipe = parse(samples, &choice)?;
    match &*document(samples, &choice)?.name {
        PHOTO_RECIPE | IMAGE_CLASSIFICATION => add_photo_settings(&mut choice.settings, &recipe, &image),
        IMAGE_SEGMENTATION => {
            add_photo_settings(&mut choice.settings, &recipe, &image);
            add_mask_dtype_setting(&mut choice.settings, samples).await;
        }
        VOLUME_SEGMENTATION => {
            add_training_patch_setting(&mut choice.settings, &recipe, &image);
            add_mask_dtype_setting(&mut choice.settings, samples).await;
        }
        VOLUME_RECIPE => {
            let packed = samples.store().map(|store| PackedSample { store, sample });
            let layer = Layer::new(image_name, &image, &[]);
            // If the image cannot be read, the planes say so.
            let measured = layer_statistics(&*samples.fetcher, &layer, packed, None).await.unwrap_or_default();
            let others = ComparedImages::open(samples, image_name);
            add_patch_settings(&mut choice.settings, &image, &others, &measured.statistics);
            add_clip_setting(&mut choice.settings, &recipe, &measured.statistics);
            if others.may_mix_modes_with(&image) {
                choice.text = Some(text_with_rgb_step(samples, &choice)?);
            }
        }
        _ => {}
    }
    Ok(choice)
}

/// The images of a few samples that are spread over the dataset, without those that cannot be opened.
struct ComparedImages {
    images: Vec<Arc<Field>>,
    /// Whether every sample was looked at.
    is_complete: bool,
}

impl ComparedImages {
    fn open(samples: &Samples, name: &str) -> Self {
        let dataset = samples.dataset();
        let count = dataset.sample_count();
        let spread = (0..count).step_by(count.div_ceil(MAX_COMPARED_IMAGES).max(1));
        let images = spread.filter_map(|sample| dataset.field(sample, name).ok().flatten()).collect();
        Self { images, is_complete: count <= MAX_COMPARED_IMAGES }
    }

    /// Whether a patch of `shape` is known to fit every sample.
    fn all_hold(&self, shape: &[u64]) -> bool {
        let holds = |image: &Arc<Field>| image.spatial_shape().iter().zip(shape).all(|(len, side)| len >= side);
        self.is_complete && self.images.iter().all(holds)
    }

    /// Whether `first` is a flat image file, and others may be grey where it is in colour, or have alpha where it has
    /// none. Most large sets of photos have a few such files, and converting the rest to RGB changes nothing.
    fn may_mix_modes_with(&self, first: &Field) -> bool {
        let is_flat_picture = |image: &Field| image.picture.is_some() && image.spatial_shape().len() == 2;
        let has_other_mode = self.images.iter().any(|image| image.channels() != first.channels());
        is_flat_picture(first)
            && first.channels() <= 4
            && (has_other_mode || (!self.is_complete && first.channels() == 3))
    }
}

/// The recipe's text with a step that gives every image three channels, so that they can be stacked. It comes last, because
/// links name the other steps by their numbers.
fn text_with_rgb_step(samples: &Samples, choice: &RecipeChoice) -> Result<String> {
    let rgb = Declaration::all().find(|declaration| declaration.op == "rgb").expect("it is a built-in step");
    let mut editor = Editor::new(&document(samples, choice)?)?;
    editor.add(rgb, None, "image", "");
    Ok(editor.finish().text.to_string())
}

/// Picks a field for the recipe's `image` and for its `mask` where the choice is ambiguous. If several fields have the
/// right role and none has the expected name, the first is used.
pub(super) fn field_settings(samples: &Samples, choice: &RecipeChoice) -> Settings {
    let mut settings = Settings::new();
    for (name_in_recipe, role) in [("image", Role::Image), ("mask", Role::Labels)] {
        let candidates: Vec<&str> = samples.field_names(role).collect();
        if candidates.len() < 2 || candidates.contains(&name_in_recipe) {
            continue;
        }
        let setting = (format!("fields.{name_in_recipe}"), candidates[0].to_owned());
        let with_setting = RecipeChoice { settings: vec![setting.clone()], ..choice.clone() };
        let needs_one_field =
            parse(samples, &with_setting).is_ok_and(|recipe| !recipe.takes_all_images(name_in_recipe));
        if needs_one_field {
            settings.push(setting);
        }
    }
    settings
}

/// Keeps the recipe from enlarging small photos.
fn add_photo_settings(settings: &mut Settings, recipe: &Recipe, image: &Field) {
    if let Some(short_side) = image.spatial_shape().into_iter().min()
        && numeric_param(recipe, "size").is_some_and(|size| (short_side as f64) < size)
    {
        settings.push(("size".into(), short_side.to_string()));
    }
}

/// Shortens the patch along each axis on which the first volume is shorter, so that it is not mostly padding.
fn add_training_patch_setting(settings: &mut Settings, recipe: &Recipe, image: &Field) {
    let Some(usual_side) = numeric_param(recipe, "shape").map(|side| side as u64) else { return };
    let patch_side = |&len: &u64| {
        let side = len.min(usual_side);
        if side < 2 * PATCH_SIDE_MULTIPLE { side } else { side - side % PATCH_SIDE_MULTIPLE }
    };
    let shape: Vec<u64> = image.spatial_shape().iter().map(patch_side).collect();
    if shape.iter().any(|&side| side != usual_side) {
        settings.push(shape_setting(&shape));
    }
}

/// Widens the mask's dtype if it numbers instances, whose ids may not fit in the recipe's int16.
async fn add_mask_dtype_setting(settings: &mut Settings, samples: &Samples) {
    let named_mask = samples.field_names(Role::Labels).find(|&name| name == "mask");
    let Some(name) = named_mask.or(samples.first_field_name(Role::Labels)) else { return };
    let Some(FieldOfSample { sample, field }) = samples.first_readable(name) else { return };
    if matches!(field.info().dtype, DType::Bool | DType::Uint8 | DType::Int8 | DType::Int16) {
        return;
    }
    let packed = samples.store().map(|store| PackedSample { store, sample });
    let layer = Layer::new(name, &field, &[]);
    // If the labels cannot be read, the planes say so.
    let measured = layer_statistics(&*samples.fetcher, &layer, packed, None).await.unwrap_or_default();
    let ids = measured.statistics.classes.iter().map(|&(id, _)| id as f64);
    let largest_id = ids.fold(measured.statistics.max, f64::max);
    if largest_id > MAX_CLASS_ID {
        let dtype = if largest_id > f64::from(i32::MAX) { "int64" } else { "int32" };
        settings.push(("mask_dtype".into(), dtype.into()));
    }
}

fn shape_setting(shape: &[u64]) -> (String, String) {
    ("shape".into(), Vec::from_iter(shape.iter().map(u64::to_string)).join(","))
}

/// Makes the patch fit the first volume, at a random position, and pads any volume that is smaller.
fn add_patch_settings(settings: &mut Settings, image: &Field, others: &ComparedImages, statistics: &Statistics) {
    let patch_side = |&len: &u64| (len / 2).clamp(*PATCH_SIDES.start(), *PATCH_SIDES.end()).min(len);
    let shape: Vec<u64> = image.spatial_shape().iter().map(patch_side).collect();
    settings.push(shape_setting(&shape));
    settings.push(("position".into(), "uniform".into()));
    if !others.all_hold(&shape) {
        settings.push(("pad".into(), "true".into()));
        if statistics.min <= HOUNSFIELD_EVIDENCE {
            settings.push(("1.value".into(), "min".into()));
        }
    }
}

/// Turns clipping off, unless it trims just the brightest values. In a volume that is nearly all background, the window
/// ends at zero or below, and says nothing of those.
fn add_clip_setting(settings: &mut Settings, recipe: &Recipe, statistics: &Statistics) {
    let window_top = statistics.window[1];
    let is_sensible = |clip: f64| window_top > 0.0 && (window_top / 2.0..statistics.max).contains(&clip);
    if numeric_param(recipe, "clip").is_some_and(|clip| !is_sensible(clip)) {
        settings.push(("clip".into(), "inf".into()));
    }
}

fn numeric_param(recipe: &Recipe, name: &str) -> Option<f64> {
    recipe.params().iter().find(|param| param.name == name)?.value.parse().ok()
}
