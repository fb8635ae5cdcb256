//! The built-in recipes for training, when they are chosen in the page.

use patchlens_protocol::request::{ObserveDraws, PreviewPatch, SuggestSettings};
use patchlens_protocol::{PatchJob, PatchWork, RecipeChoice};

use crate::viewer::{Viewer, first_example};

fn job_of(name: &str, settings: &[(&str, &str)], draw_number: u64) -> PatchJob {
    let settings = settings.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
    let recipe = RecipeChoice { name: Some(name.into()), text: None, settings };
    PatchJob { recipe, draw_number, ..first_example() }
}

#[test]
fn each_draw_has_a_picture() {
    let modalities = [("shape", "8")];
    let photos = [("size", "16")];
    let masks = [("size", "16"), ("fields.image", "rgb"), ("fields.mask", "ids")];
    for (dataset, name, settings) in [
        ("grids", "volume-segmentation", modalities.as_slice()),
        ("tiles", "image-classification", photos.as_slice()),
        ("steps", "image-segmentation", masks.as_slice()),
    ] {
        let viewer = Viewer::of_fixture(dataset);
        for draw_number in 0..8 {
            let job = job_of(name, settings, draw_number);
            let preview = viewer.ask(PreviewPatch { job, known_results: Vec::new(), inputs_on_gpu: None });
            assert!(matches!(preview.work, PatchWork::Done { .. }), "{name}: {:?}", preview.work);
        }
    }
}

#[test]
fn the_sampler_follows_the_classes_of_a_patch_of_several_modalities() {
    let jobs = (0..8).map(|number| job_of("volume-segmentation", &[("shape", "8"), ("foreground", "1")], number));
    let draws = Viewer::of_fixture("grids").ask(ObserveDraws { jobs: jobs.collect() });
    assert_eq!(draws.len(), 8);
    for draw in draws {
        assert_eq!(draw.has_empty_labels, Some(false));
        assert!(draw.labels[0].classes.as_ref().is_some_and(|classes| !classes.is_empty()));
    }
}

#[test]
fn one_of_several_images_is_chosen_only_for_a_recipe_that_takes_one() {
    let chooses_an_image = |name: &str| {
        let suggested = Viewer::of_fixture("stereo").ask(SuggestSettings { recipe_name: Some(name.into()) });
        suggested.settings.iter().any(|(key, _)| key == "fields.image")
    };
    assert!(chooses_an_image("image-classification"));
    assert!(!chooses_an_image("volume-segmentation"));
}
