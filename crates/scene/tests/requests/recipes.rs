//! A recipe as a form, edits to it, and the settings that fit a built-in one to the data.

use patchlens_protocol::request::{DescribeRecipe, EditRecipe, OpenCatalogue, OutlineExample, SuggestSettings};
use patchlens_protocol::{Edit, PatchJob, RecipeChoice, RecipeForm};

use crate::viewer::{Viewer, first_example, recipe_with};

fn ops(form: &RecipeForm) -> Vec<&str> {
    form.steps.iter().map(|step| step.op.as_str()).collect()
}

fn with_text(text: &str) -> RecipeChoice {
    RecipeChoice { text: Some(text.into()), ..RecipeChoice::default() }
}

fn volume_patches() -> RecipeChoice {
    RecipeChoice { name: Some("volume-patches".into()), ..recipe_with("shape", "4") }
}

fn adding(viewer: &Viewer, op: &str, after: Option<usize>) -> Edit {
    Edit::Add { op: viewer.ask(OpenCatalogue).ops.iter().position(|other| other.name == op).unwrap(), after }
}

fn form_after(viewer: &Viewer, mut recipe: RecipeChoice, edits: &[Edit]) -> RecipeForm {
    for edit in edits {
        recipe = viewer.ask(EditRecipe { recipe, edit: edit.clone() }).recipe;
    }
    viewer.ask(DescribeRecipe { recipe })
}

/// The names of the outputs that a text makes by itself, as it would from a file.
fn outputs_of(viewer: &Viewer, text: &str) -> Vec<String> {
    let job = PatchJob { recipe: with_text(text), ..first_example() };
    viewer.ask(OutlineExample { job }).unwrap().outputs.into_iter().map(|output| output.name).collect()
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
    let settings = Viewer::of_fixture("volumes").ask(SuggestSettings { recipe_name: None }).settings;
    assert_eq!(settings, [("shape".into(), "35,33,9".into()), ("position".into(), "uniform".into())]);
    assert_eq!(Viewer::of_files().ask(SuggestSettings { recipe_name: None }), RecipeChoice::default());
}

#[test]
fn the_form_follows_edits_whatever_is_wrong() {
    let viewer = Viewer::of_files();
    let text = viewer.ask(DescribeRecipe { recipe: RecipeChoice::default() }).text;
    let mistakes = [
        ("shape = 6", "shape = 'wide'"),
        ("shape = 6", "shpe = 6"),
        ("shape = 6", "shape = '$nothing'"),
        ("shape = 6", "shape = 6\nwhen = 3"),
        ("shape = \"$shape\"", ""),
        ("[4, 8, 8]", "0"),
        ("[4, 8, 8]", "{ default = 3, choices = [4] }"),
        ("columns = true", "colums = true"),
        ("columns = true", "outputs = 1.5"),
        ("columns = true", "roles = { image = 'picture' }"),
    ];
    for (right, wrong) in mistakes {
        let edits = [Edit::Remove { step: 2 }, adding(&viewer, "clip", Some(1)), Edit::Move { step: 3, to: 2 }];
        let form = form_after(&viewer, with_text(&text.replace(right, wrong)), &edits);
        assert_eq!(ops(&form), ["sample_patch", "resize", "clip"], "{wrong}");
        assert_eq!(form.steps[2].fields, "image", "{wrong}");
        assert!(form.mistake.is_some(), "{wrong}");
    }
    let unknown_op = form_after(&viewer, with_text(&text.replace("normalise", "normal")), &[]);
    assert_eq!(ops(&unknown_op), ["sample_patch", "normal", "resize"]);
    assert_eq!(unknown_op.mistake.unwrap().step, Some(2));
    assert_eq!(form_after(&viewer, with_text("[[step"), &[]).outputs, None);
}

#[test]
fn a_wrong_value_in_the_text_has_a_control_that_mends_it() {
    let viewer = Viewer::of_files();
    for (key, step) in [("shape", 0), ("3.shape", 2)] {
        let wrong = form_after(&viewer, recipe_with(key, "wide"), &[adding(&viewer, "clip", None)]);
        let control = wrong.steps[step].controls.iter().find(|control| control.name == "shape").unwrap();
        assert_eq!([&control.key, &control.value], [key, "wide"]);
        let mended = RecipeChoice { text: Some(wrong.text), ..recipe_with(key, "4") };
        assert_eq!(form_after(&viewer, mended, &[]).mistake, None);
    }
}

#[test]
fn the_choice_of_a_field_is_written_into_the_text() {
    let viewer = Viewer::of_files();
    for start in ["", "fields = { scan = 'image' }\n", "[FIELDS]\nScan = 'image'\n"] {
        let text = format!("{start}[[step]]\nop = 'to_unit'\nfield = 'scan'\n");
        let form = form_after(&viewer, RecipeChoice { text: Some(text), ..recipe_with("fields.scan", "photo") }, &[]);
        assert_eq!(form.unwritten, []);
        let outline = |text: String| {
            viewer.ask(OutlineExample { job: PatchJob { recipe: with_text(&text), ..first_example() } }).unwrap()
        };
        let direct = outline("[[step]]\nop = 'to_unit'\nfield = 'photo'\n".into());
        assert_eq!(outline(form.text).outputs[0].summary, direct.outputs[0].summary);
    }
    let misspelt = form_after(&viewer, with_text("outputs = ['image']\nfields = { imgae = 'photo' }"), &[]);
    assert!(misspelt.mistake.unwrap().message.contains("did you mean `image`"));
}

#[test]
fn a_new_step_gets_labels_only_if_it_is_meant_for_them() {
    let viewer = Viewer::of_files();
    let renaming = "[[step]]\nop = 'encode_labels'\nfield = 'mask'\nas = 'labels'\ninto = 'ids'\n";
    let aliased = "fields = { truth = 'mask' }\n[[step]]\nop = 'any'\nfield = 'truth'\n";
    let cases = [
        (volume_patches(), "gamma", 2, "image"),
        (volume_patches(), "noise", 3, "image"),
        (volume_patches(), "one_hot", 6, "mask"),
        (with_text(renaming), "clip", 1, "image"),
        (with_text(renaming), "one_hot", 1, "ids"),
        (with_text(aliased), "clip", 1, "image"),
    ];
    for (recipe, op, after, field) in cases {
        let form = form_after(&viewer, recipe, &[adding(&viewer, op, Some(after))]);
        assert_eq!(form.steps[after].fields, field, "{op} after {after}");
    }
}

#[test]
fn emptying_an_argument_that_a_parameter_supplies_is_no_mistake() {
    let viewer = Viewer::of_files();
    let unset = |step, argument: &str| Edit::Unset { step, argument: argument.into() };
    let form = form_after(&viewer, volume_patches(), &[unset(5, "max"), unset(1, "skip_empty")]);
    assert_eq!(form.mistake, None);
    for kept in ["clip = inf ", "skip_empty = false ", "max = \"$clip\""] {
        assert!(form.text.contains(kept), "{}", form.text);
    }

    let step = "[[step]]\nop = 'sample_patch'\nfields = 'image'\nshape = 2\norigin = '$at'\n";
    for (count, is_kept) in [(1, false), (2, true)] {
        let recipe = with_text(&format!("[params]\nat = 0\n{}", step.repeat(count)));
        let form = form_after(&viewer, recipe, &[unset(1, "origin")]);
        assert_eq!(form.mistake, None);
        assert_eq!(form.text.contains("at = 0"), is_kept);
    }
}

#[test]
fn outputs_are_edited_and_unused_results_are_named() {
    let viewer = Viewer::of_files();
    let outputs = |names: &str| Edit::SetOutputs { names: names.into() };
    let unused = |form: &RecipeForm| Vec::from_iter(form.steps.iter().flat_map(|step| step.unused_results.clone()));

    let form = form_after(&viewer, volume_patches(), &[Edit::Remove { step: 1 }, outputs(r#"["image", mask,]"#)]);
    assert_eq!(outputs_of(&viewer, &form.text), ["image", "mask"]);
    assert_eq!(unused(&form_after(&viewer, volume_patches(), &[outputs("image")])), ["mask"]);

    let text = "[[step]]\nop = 'clip'\nfield = 'image'\ninto = 'low'\n";
    let form = form_after(&viewer, with_text(text), &[outputs("image")]);
    assert_eq!(unused(&form), ["low"]);
    assert_eq!(form.steps[0].result, "low");
    let form = form_after(&viewer, with_text(&form.text), &[outputs("")]);
    assert!(unused(&form).is_empty());
    assert_eq!(outputs_of(&viewer, &form.text)[..2], ["image", "low"]);

    for name in viewer.ask(OpenCatalogue).recipes {
        let form = form_after(&viewer, RecipeChoice { name: Some(name), ..RecipeChoice::default() }, &[]);
        assert!(unused(&form).is_empty(), "{}", form.name);
    }
}
