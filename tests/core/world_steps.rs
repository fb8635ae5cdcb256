//! What the planner makes of the steps that use the world: the reads, and the places that it reports.

use patchlens_compute::Fresh;
use patchlens_dataset::Files;
use patchlens_dataset::document::Document;
use patchlens_recipe::{Address, FieldBox, Input, Plan, Purpose, Recipe};

use crate::orientations::{self, Volume, dataset_of};

const SMALL: [usize; 3] = [40, 50, 30];

/// A volume of this shape is too large to be read whole for its foreground.
const LARGE: [usize; 3] = [120, 110, 80];

/// A volume that has this shape as RAS, with a body from [4, 10, 5] up to [36, 44, 25]. It is stored as PIL.
fn body(ras_shape: [usize; 3]) -> Files {
    let is_inside = |[x, y, z]: [usize; 3]| (4..36).contains(&x) && (10..44).contains(&y) && (5..25).contains(&z);
    let volume = Volume::new(ras_shape, "PIL", |index| is_inside(index).into());
    dataset_of(&volume, &volume)
}

fn plan(ras_shape: [usize; 3], steps: &str, purpose: Purpose) -> Plan {
    let text = format!("outputs = [\"image\", \"mask\"]\nstep = [{steps}]");
    let recipe = Recipe::parse(&Document::new("recipe", &text), &[]).unwrap();
    recipe.draw(&body(ras_shape), 0, Address::default(), purpose, &(), &Fresh).unwrap().plan
}

#[test]
fn every_orientation_gives_the_same_bytes_on_the_cpu() {
    pollster::block_on(orientations::give_the_same_bytes(&crate::cpu::Cpu));
}

#[test]
fn a_patch_after_cropping_orienting_and_resampling_reads_only_what_is_under_it() {
    let steps = r#"
        { op = "clip", field = "image", min = 0, max = 100 },
        { op = "crop_foreground", source = "image" },
        { op = "orient" },
        { op = "resample", spacing = [1.5, 0.5, 2.5], exact = true },
        { op = "sample_patch", shape = 4, origin = [2, 5, 3] },
    "#;
    let plan = plan(LARGE, steps, Purpose::Training);
    let reads = plan.inputs_of_outputs().into_iter().filter_map(|input| match &plan.inputs[input] {
        Input::Read(read) => Some(read),
        Input::Given(_) | Input::Generated(_) => None,
    });
    let reads = Vec::from_iter(reads);
    assert_eq!(Vec::from_iter(reads.iter().map(|read| read.name.as_str())), ["image", "mask"]);
    // The patch lies on the RAS voxels 8 to 14, 12.5 to 14 and 8 to 11. The file has those from [95, 68, 105].
    for read in reads {
        for (axis, under_patch) in [95..98, 68..72, 105..112].into_iter().enumerate() {
            let start = read.selection.origin[axis];
            let end = start + read.selection.shape[axis] as i64;
            assert!(under_patch.start - 1 <= start && end <= under_patch.end + 1, "{:?}", read.selection);
        }
    }
}

#[test]
fn a_patch_knows_its_box_in_the_stored_field() {
    let steps =
        r#"{ op = "crop_foreground" }, { op = "orient" }, { op = "sample_patch", shape = [2, 3, 4], origin = 1 }"#;
    let patch = plan(SMALL, steps, Purpose::Training).patch.unwrap();
    let map = patch.field_map.unwrap();
    // These are the RAS voxels 5 to 6, 11 to 13 and 6 to 9.
    let expected = FieldBox { origin: [49 - 13, 29 - 9, 39 - 6], shape: [3, 4, 2] };
    assert_eq!(map.field_shape, [50, 30, 40]);
    assert_eq!(map.field_box(&patch.origin, &patch.shape), expected);
    assert_eq!(map.volume_origin(expected.origin, &patch.shape), patch.origin);

    let resized = plan(SMALL, r#"{ op = "resize", shape = 7 }, { op = "sample_patch", shape = 2 }"#, Purpose::Training);
    assert_eq!(resized.patch.unwrap().field_map, None);
}

#[test]
fn a_tile_knows_its_bounds_in_the_stored_field() {
    let plan = plan(SMALL, r#"{ op = "crop_foreground" }, { op = "tile", shape = [34, 20, 32] }"#, Purpose::Training);
    assert_eq!(plan.tiles[0].bounds, [6.0 / 50.0, 5.0 / 30.0, 40.0 / 50.0, 25.0 / 30.0]);
}

#[test]
fn outputs_and_previews_say_which_way_they_run() {
    let steps = r#"{ op = "orient", to = "LAS" }, { op = "transpose", field = "image", order = "zyx" }"#;
    let plan = plan(SMALL, steps, Purpose::Preview(0));
    let worlds = [plan.outputs[0].world, plan.outputs[1].world, plan.preview.unwrap().world];
    assert_eq!(worlds.map(|world| world.unwrap().orientation().unwrap().to_string()), ["SAL", "LAS", "LAS"]);
}
