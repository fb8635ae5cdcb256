//! A recipe as a form, edits to it, and the settings that fit a built-in one to the data.

use patchlens_protocol::request::{DescribeRecipe, EditRecipe, OpenCatalogue, OutlineExample, SuggestSettings};
use patchlens_protocol::{Edit, PatchJob, RecipeChoice, RecipeForm};

use crate::viewer::{Viewer, first_example, recipe_with};

fn ops(form: &RecipeForm) -> Vec<&str> {
    form.steps.iter().map(|step| step.op.as_str()).collect()
}

#[test]
fn a_form_has_the_steps_and_a_text_with_the_settings_written_in() {
    let form = Viewer::of_files().ask(DescribeRecipe { recipe: recipe_with("1.count", "5") });
    assert_eq!(ops(&form), ["sample_patch", "normalise", "resize"]);
    assert!(form.text.contains("count = 5"), "{}", form.text);
    assert_eq!(form.mistake, None);
    let control = |name: &str| form.steps[0].controls.iter().find(|control| control.name == name).unwrap();
    assert_eq!(control("count").value, "5");
    // An argument that a parameter supplies is changed through that parameter.
    assert_eq!(control("shape").key, "shape");
}

#[test]
fn a_wrong_setting_is_blamed_on_its_step_and_leaves_the_form_to_mend_it_in() {
    let form = Viewer::of_files().ask(DescribeRecipe { recipe: recipe_with("3.shape", "wide") });
    assert_eq!(ops(&form).len(), 3);
    let mistake = form.mistake.unwrap();
    assert_eq!(mistake.step, Some(3));
    assert!(!mistake.message.contains("--set"), "{}", mistake.message);
}

#[test]
fn a_patch_that_does_not_fit_points_to_the_pages_control() {
    let job = PatchJob { recipe: recipe_with("shape", "7,8,8"), ..first_example() };
    let mistake = Viewer::of_files().ask(OutlineExample { job }).unwrap_err();
    assert_eq!(mistake.step, Some(1));
    assert!(mistake.message.ends_with("pad` set to true"), "{}", mistake.message);
}

#[test]
fn an_added_step_takes_the_field_of_the_one_before_it() {
    let viewer = Viewer::of_files();
    let op = viewer.ask(OpenCatalogue).ops.iter().position(|op| op.name == "clip").unwrap();
    let added = viewer.ask(EditRecipe { recipe: RecipeChoice::default(), edit: Edit::Add { op, after: Some(3) } });
    assert_eq!(added.step, Some(4));
    let removed = viewer.ask(EditRecipe { recipe: added.recipe, edit: Edit::Remove { step: 2 } });
    let form = viewer.ask(DescribeRecipe { recipe: removed.recipe });
    assert_eq!(ops(&form), ["sample_patch", "resize", "clip"]);
    assert_eq!(form.steps[2].fields, "photo");
}

#[test]
fn a_built_in_recipe_is_fitted_to_the_volume_and_a_users_own_is_not() {
    // These volumes are 70×66×9, and the recipe's clip at 0.01 lies among their brightest values.
    let settings = Viewer::of_fixture("volumes").ask(SuggestSettings { recipe_name: None });
    assert_eq!(settings, [("shape".into(), "35,33,9".into()), ("position".into(), "uniform".into())]);
    assert_eq!(Viewer::of_files().ask(SuggestSettings { recipe_name: None }), []);
}
