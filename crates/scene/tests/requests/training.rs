//! The built-in recipes for training, when the page starts with them or they are chosen in it.

use patchlens_protocol::request::{DescribeRecipe, ObserveDraws, OpenCatalogue, PreviewPatch, SuggestSettings};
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

#[test]
fn only_ordinary_data_without_a_recipe_starts_with_one_for_training() {
    for name in ["grids", "grids.zarr"] {
        let recipes = Viewer::of_fixture(name).ask(OpenCatalogue).starting_recipes.unwrap();
        assert_eq!([recipes.suited, recipes.unnamed], ["volume-segmentation", "volume-patches"]);
    }
    for viewer in [Viewer::of_fixture("volumes"), Viewer::of_fixture("tiles"), Viewer::of_files()] {
        assert_eq!(viewer.ask(OpenCatalogue).starting_recipes, None);
    }
}

#[test]
fn a_training_patch_is_cut_down_to_a_small_volume() {
    // These volumes are 40×36×12.
    let request = SuggestSettings { recipe_name: Some("volume-segmentation".into()) };
    let settings = Viewer::of_fixture("grids").ask(request).settings;
    assert!(settings.contains(&("shape".into(), "40,32,12".into())), "{settings:?}");
}

#[test]
fn a_parameter_of_several_steps_has_a_control_of_its_own() {
    let recipe = job_of("volume-segmentation", &[], 0).recipe;
    let form = Viewer::of_fixture("grids").ask(DescribeRecipe { recipe });
    let keys: Vec<&str> = form.params.iter().map(|param| param.key.as_str()).collect();
    assert_eq!(keys, ["shape", "train", "normalisation"]);
    for step in &form.steps {
        let switch = step.controls.iter().find(|control| control.is_step_switch).unwrap();
        assert_eq!(switch.key, format!("{}.when", step.number));
    }
}

#[test]
fn a_resized_crop_is_shown_in_the_shape_that_the_model_gets() {
    let viewer = Viewer::of_fixture("tiles");
    for draw_number in 0..4 {
        let job = job_of("image-classification", &[("3.shape", "[16, 24]")], draw_number);
        let preview = viewer.ask(PreviewPatch { job, known_results: Vec::new(), inputs_on_gpu: None });
        assert_eq!(preview.info.aspect, 1.5);
    }
}
