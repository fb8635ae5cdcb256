//! What the planner makes of the steps that use the world: the reads, and the places that it reports.

use patchlens_compute::Fresh;
use patchlens_dataset::Files;
use patchlens_dataset::document::Document;
use patchlens_recipe::{Address, FieldBox, Plan, Purpose, Recipe};

use crate::orientations::{self, Volume, dataset_of};

/// A volume of 40×50×30 when stored as RAS, with a body from [4, 10, 5] up to [36, 44, 25]. It is stored as PIL.
fn body() -> Files {
    let is_inside = |[x, y, z]: [usize; 3]| (4..36).contains(&x) && (10..44).contains(&y) && (5..25).contains(&z);
    let volume = Volume::new([40, 50, 30], "PIL", |index| is_inside(index).into());
    dataset_of(&volume, &volume)
}

fn plan(steps: &str, purpose: Purpose) -> Plan {
    let text = format!("outputs = [\"image\", \"mask\"]\nstep = [{steps}]");
    let recipe = Recipe::parse(&Document::new("recipe", &text), &[]).unwrap();
    recipe.draw(&body(), 0, Address::default(), purpose, &(), &Fresh).unwrap().plan
}

#[test]
fn every_orientation_gives_the_same_bytes_on_the_cpu() {
    pollster::block_on(orientations::give_the_same_bytes(&crate::cpu::Cpu));
}

#[test]
fn a_patch_knows_its_box_in_the_stored_field() {
    let steps =
        r#"{ op = "crop_foreground" }, { op = "orient" }, { op = "sample_patch", shape = [2, 3, 4], origin = 1 }"#;
    let patch = plan(steps, Purpose::Training).patch.unwrap();
    let map = patch.field_map.unwrap();
    // These are the RAS voxels 5 to 6, 11 to 13 and 6 to 9.
    let expected = FieldBox { origin: [49 - 13, 29 - 9, 39 - 6], shape: [3, 4, 2] };
    assert_eq!(map.field_shape, [50, 30, 40]);
    assert_eq!(map.field_box(&patch.origin, &patch.shape), expected);
    assert_eq!(map.volume_origin(expected.origin, &patch.shape), patch.origin);

    let resized = plan(r#"{ op = "resize", shape = 7 }, { op = "sample_patch", shape = 2 }"#, Purpose::Training);
    assert_eq!(resized.patch.unwrap().field_map, None);
}

#[test]
fn outputs_and_previews_say_which_way_they_run() {
    let steps = r#"{ op = "orient", to = "LAS" }, { op = "transpose", field = "image", order = "zyx" }"#;
    let plan = plan(steps, Purpose::Preview(0));
    let worlds = [plan.outputs[0].world, plan.outputs[1].world, plan.preview.unwrap().world];
    assert_eq!(worlds.map(|world| world.unwrap().orientation().unwrap().to_string()), ["SAL", "LAS", "LAS"]);
}
