//! Recipes: their bytes, their plans and their reference.

use patchlens_compute::{Kernel, Node};
use patchlens_dataset::document::Document;
use patchlens_dataset::{Dataset, Layout};
use patchlens_formats::hdf5::reader;
use patchlens_formats::{Fold, Selection};
use patchlens_recipe::{Input, Plan, Recipe, Setting};

use crate::fixtures::{files_at, fixture, store_at};
use crate::same_bytes;

#[test]
fn bytes_are_the_same_in_place_and_from_a_store() {
    same_bytes::check("volumes", &store_at(&fixture("volumes.zarr")), 1);
    for name in same_bytes::datasets() {
        same_bytes::check(name, &files_at(&fixture(name), reader::open), 2);
    }
}

fn reads(plan: &Plan) -> Vec<(&str, &Selection)> {
    let reads = plan.inputs.iter().filter_map(|input| if let Input::Read(read) = input { Some(read) } else { None });
    reads.map(|read| (read.name.as_str(), &read.selection)).collect()
}

#[test]
fn parts_that_are_not_asked_for_are_not_read_and_the_others_are_read_once() {
    let files = files_at(&fixture("stereo"), reader::open);
    let recipe = Recipe::parse(&Recipe::built_in("stereo-scenes").unwrap(), &["parts=seg".parse().unwrap()]).unwrap();
    let plan = recipe.check(&files, 0, &()).unwrap();
    assert_eq!(Vec::from_iter(reads(&plan).into_iter().map(|(name, _)| name)), ["seg_left", "rgb_left"]);
}

#[test]
fn a_crop_reaches_the_read_through_a_flip_and_a_resampling() {
    let text = r#"
        outputs = ["image"]
        step = [{ op = "resample", spacing = [0.625, 0.15625, 0] }, { op = "flip", probability = 1 }, { op = "crop", shape = 4, origin = 2 }]
    "#;
    let plan = Recipe::parse(&Document::new("recipe", text), &[])
        .unwrap()
        .check(&store_at(&fixture("volumes.zarr")), 0, &())
        .unwrap();
    let [(_, selection)] = reads(&plan)[..] else { panic!("there should be one read") };
    assert_eq!((&selection.origin[..], &selection.shape[..]), (&[58, 0, 2][..], &[8, 4, 4][..]));
}

fn plan(dataset: &dyn Dataset, settings: &str) -> Plan {
    let settings: Vec<Setting> = settings.split(' ').map(|setting| setting.parse().unwrap()).collect();
    Recipe::parse(&Recipe::built_in("volume-patches").unwrap(), &settings).unwrap().check(dataset, 0, &()).unwrap()
}

#[test]
fn crops_reach_the_reads_and_steps_share_kernels() {
    let plan = plan(&store_at(&fixture("volumes.zarr")), "shape=16,16,5 centre_slice=true");

    let image = Selection { origin: vec![27, 25, 2], shape: vec![16, 16, 5], order: vec![0, 1, 2], fold: None };
    let mask = Selection {
        origin: vec![27, 25, 4, 0],
        shape: vec![16, 16, 1, 6],
        order: vec![0, 1, 2],
        fold: Some((3, Fold::Any)),
    };
    assert_eq!(reads(&plan), [("image", &image), ("mask", &mask)]);

    let kernels = plan.graph.nodes.iter().filter_map(|node| match node {
        Node::Apply(Kernel::Reduce(probes), _) => Some(format!("reduce {}", probes.len())),
        Node::Apply(Kernel::Map(program), _) => Some(format!("map {}", program.len())),
        Node::Apply(other, _) => Some(format!("{other:?}")),
        Node::Join { .. } => Some("join".into()),
        Node::MapPair { .. } => Some("map of a pair".into()),
        Node::Input(_) => None,
    });
    assert_eq!(kernels.collect::<Vec<_>>(), ["reduce 2", "map 2", "map 0"]);
}

#[test]
fn every_built_in_file_parses() {
    assert!(Layout::built_in_names().into_iter().all(|name| Layout::built_in(name).is_some()));
    assert!(
        Recipe::built_in_names().into_iter().all(|name| Recipe::parse(&Recipe::built_in(name).unwrap(), &[]).is_ok())
    );
}

#[test]
fn the_step_reference_is_that_of_the_declarations() {
    let path = fixture("../../docs/recipes.md");
    let page = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let expected = format!(
        "{}{}\n",
        &page[..page.find("\n### `").map_or(page.len(), |start| start + 1)],
        patchlens_recipe::reference().trim_end()
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &expected).unwrap();
    } else {
        assert!(page == expected, "docs/recipes.md is out of date; run this test with UPDATE_DOCS=1");
    }
}
