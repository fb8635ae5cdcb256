//! Suggests settings for a built-in recipe. A recipe's defaults suit one particular dataset. The suggested settings
//! make it show something useful for the first sample of any other dataset.

use std::ops::RangeInclusive;

use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::{Field, Role};
use patchlens_display::Layer;
use patchlens_protocol::{RecipeChoice, Settings};
use patchlens_recipe::Recipe;

use super::choice::{PHOTO_RECIPE, VOLUME_RECIPE, document, parse};
use crate::failure::Result;
use crate::planes::{PackedSample, layer_statistics};
use crate::samples::{FieldOfSample, Samples};

/// A suggested patch is half as long as its volume on each axis, within these limits where the volume allows.
const PATCH_SIDES: RangeInclusive<u64> = 32..=128;

/// `recipe_name` is a built-in recipe's, or `None` for the recipe that the source starts with.
pub(crate) async fn suggest_settings(samples: &Samples, recipe_name: Option<String>) -> Result<Settings> {
    let is_users_own = recipe_name.is_none() && samples.session.recipe.is_some();
    if is_users_own {
        return Ok(Settings::new());
    }
    let choice = RecipeChoice { name: recipe_name, ..RecipeChoice::default() };
    let mut settings = field_settings(samples, &choice);

    let Some(image_name) = samples.first_field_name(Role::Image) else { return Ok(settings) };
    let Some(FieldOfSample { sample, field: image }) = samples.first_readable(image_name) else { return Ok(settings) };
    let recipe = parse(samples, &choice)?;
    match &*document(samples, &choice)?.name {
        PHOTO_RECIPE => add_photo_settings(&mut settings, &recipe, &image),
        VOLUME_RECIPE => {
            let packed = samples.store().map(|store| PackedSample { store, sample });
            let layer = Layer::new(image_name, &image, &[]);
            // If the image cannot be read, the planes say so.
            let measured = layer_statistics(&*samples.fetcher, &layer, packed, None).await.unwrap_or_default();
            add_volume_settings(&mut settings, &recipe, &image, &measured.statistics);
        }
        _ => {}
    }
    Ok(settings)
}

/// Picks a field for the recipe's `image` and for its `mask` where the choice is ambiguous. If several fields have the
/// right role and none has the expected name, the first is used.
fn field_settings(samples: &Samples, choice: &RecipeChoice) -> Settings {
    let mut settings = Settings::new();
    for (name_in_recipe, role) in [("image", Role::Image), ("mask", Role::Labels)] {
        let candidates: Vec<&str> = samples.field_names(role).collect();
        if candidates.len() < 2 || candidates.contains(&name_in_recipe) {
            continue;
        }
        let setting = (format!("fields.{name_in_recipe}"), candidates[0].to_owned());
        let with_setting = RecipeChoice { settings: vec![setting.clone()], ..choice.clone() };
        let recipe_has_that_field = parse(samples, &with_setting).is_ok();
        if recipe_has_that_field {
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

/// Makes the patch fit the volume, at a random position. Turns clipping off, unless it trims just the brightest values.
fn add_volume_settings(settings: &mut Settings, recipe: &Recipe, image: &Field, statistics: &Statistics) {
    let patch_side = |&len: &u64| (len / 2).clamp(*PATCH_SIDES.start(), *PATCH_SIDES.end()).min(len).to_string();
    let sides: Vec<String> = image.spatial_shape().iter().map(patch_side).collect();
    settings.push(("shape".into(), sides.join(",")));
    settings.push(("position".into(), "uniform".into()));

    let sensible_clips = statistics.window[1] / 2.0..statistics.max;
    if numeric_param(recipe, "clip").is_some_and(|clip| !sensible_clips.contains(&clip)) {
        settings.push(("clip".into(), "inf".into()));
    }
}

fn numeric_param(recipe: &Recipe, name: &str) -> Option<f64> {
    recipe.params().iter().find(|param| param.name == name)?.value.parse().ok()
}
