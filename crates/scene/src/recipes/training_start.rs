//! Decides whether the page starts with the recipe for training that `patchlens info` suggests. It does unless that
//! would fail on the samples, or read too much before it could show an example.

use patchlens_dataset::Role;
use patchlens_dataset::facts::StoredFacts;
use patchlens_engine::internal::suited_recipe;
use patchlens_protocol::{RecipeChoice, StartingRecipes};
use patchlens_recipe::{Error, FieldRead, Reader};

use super::choice::parse;
use super::starting_recipe::starting_recipe;
use super::suggested_settings::field_settings;
use crate::samples::Samples;

pub(super) const VOLUME_SEGMENTATION: &str = "volume-segmentation";
pub(super) const IMAGE_SEGMENTATION: &str = "image-segmentation";
pub(super) const IMAGE_CLASSIFICATION: &str = "image-classification";

/// The recipes for segmentation read all of a sample, where `volume-patches` reads a patch. The page starts with them
/// only if that is no more than this.
const MAX_LOCAL_BYTES: u64 = 512 << 20;

/// The same limit for a source on the web.
const MAX_REMOTE_BYTES: u64 = 32 << 20;

/// This many samples are tried for one that can be opened.
const MAX_TRIED_SAMPLES: usize = 8;

/// Returns `None` if the page starts with the same recipe as a link that names none.
pub(crate) fn starting_recipes(samples: &Samples) -> Option<StartingRecipes> {
    if samples.session.recipe.is_some() {
        return None;
    }
    let suited = suited_recipe(&samples.opened)?;
    if ![VOLUME_SEGMENTATION, IMAGE_SEGMENTATION, IMAGE_CLASSIFICATION].contains(&suited) {
        return None;
    }
    let unnamed = starting_recipe(samples);
    if suited == unnamed || reads_too_much(samples, suited) || !fits(samples, suited) {
        return None;
    }
    Some(StartingRecipes { suited: suited.into(), unnamed: unnamed.into() })
}

fn reads_too_much(samples: &Samples, recipe_name: &str) -> bool {
    // Any other recipe for photos reads as much of them.
    if recipe_name == IMAGE_CLASSIFICATION {
        return false;
    }
    let first_image = samples.first_field_name(Role::Image).and_then(|name| samples.first_readable(name));
    let sample = first_image.map_or(0, |image| image.sample);
    let mut size_bytes: u64 = 0;
    for name in samples.field_names(Role::Image).chain(samples.first_field_name(Role::Labels)) {
        let Ok(Some(field)) = samples.dataset().field(sample, name) else { continue };
        // A store knows a volume's mean and where its classes lie, so only the patch is read.
        if recipe_name != VOLUME_SEGMENTATION || StoredFacts::of(&field).is_none() {
            size_bytes = size_bytes.saturating_add(field.info().size_bytes());
        }
    }
    let is_remote = samples.session.source.contains("://");
    size_bytes > if is_remote { MAX_REMOTE_BYTES } else { MAX_LOCAL_BYTES }
}

/// Whether the recipe can be planned for the first sample that opens. No values are read for this.
fn fits(samples: &Samples, recipe_name: &str) -> bool {
    let mut choice = RecipeChoice { name: Some(recipe_name.into()), ..RecipeChoice::default() };
    choice.settings = field_settings(samples, &choice);
    if recipe_name == VOLUME_SEGMENTATION {
        // These two need the sample's values, and the steps after them would go unchecked.
        choice.settings.push(("normalisation".into(), "none".into()));
        choice.settings.push(("foreground".into(), "0".into()));
    }
    let Ok(recipe) = parse(samples, &choice) else { return false };
    for sample in 0..samples.dataset().sample_count().min(MAX_TRIED_SAMPLES) {
        match recipe.check(samples.dataset(), sample, &NoReads) {
            Ok(_) | Err(Error::Pending) => return true,
            Err(Error::Sample { .. }) => {}
            Err(_) => return false,
        }
    }
    false
}

/// A reader that stops the planner at its first read.
struct NoReads;

impl Reader for NoReads {
    fn prepare(&self, reads: &[&FieldRead]) -> patchlens_recipe::Result<()> {
        if reads.is_empty() { Ok(()) } else { Err(Error::Pending) }
    }
}
