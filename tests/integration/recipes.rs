//! Recipes: their bytes, their plans and their reference.

use patchlens_compute::{Kernel, Node};
use patchlens_dataset::{Dataset, Layout};
use patchlens_formats::zarr::Codec;
use patchlens_formats::{Fold, Selection};
use patchlens_pack::{Options, Survey};
use patchlens_recipe::{Input, Plan, Recipe, Setting};

use crate::common::same_bytes;
use crate::{fixture, hdf5_volumes, store_at};

#[test]
fn bytes_are_the_same_in_place_with_any_codec_and_on_any_number_of_threads() {
    let (files, folder) = (hdf5_volumes(), tempfile::tempdir().unwrap());
    same_bytes::check(&store_at(&fixture("volumes.zarr")), 1);
    same_bytes::check(&files, 2);
    for (threads, codec) in (3..).zip(Codec::ALL) {
        let options = Options { output: folder.path().join(codec.name()), codec: Some(codec), overwrite: false };
        patchlens_pack::pack(&files, &Survey::new(&files, &[0, 1], || {}).unwrap(), &options, &|_| {}).unwrap();
        same_bytes::check(&store_at(&options.output), threads);
    }
}

fn plan(dataset: &dyn Dataset, settings: &str) -> Plan {
    let settings: Vec<Setting> = settings.split(' ').map(|setting| setting.parse().unwrap()).collect();
    Recipe::parse(&Recipe::built_in("volume-patches").unwrap(), &settings).unwrap().check(dataset, 0).unwrap()
}

#[test]
fn crops_reach_the_reads_and_steps_share_kernels() {
    let plan = plan(&store_at(&fixture("volumes.zarr")), "shape=16,16,5 centre_slice=true");
    let reads: Vec<_> = plan
        .inputs
        .iter()
        .filter_map(|input| if let Input::Read(read) = input { Some(&read.selection) } else { None })
        .collect();
    let image = Selection { origin: vec![27, 25, 2], shape: vec![16, 16, 5], order: vec![0, 1, 2], fold: None };
    let mask = Selection {
        origin: vec![27, 25, 4, 0],
        shape: vec![16, 16, 1, 6],
        order: vec![0, 1, 2],
        fold: Some((3, Fold::Any)),
    };
    assert_eq!(reads, [&image, &mask]);

    let kernels = plan.graph.nodes.iter().filter_map(|node| match node {
        Node::Apply(Kernel::Reduce(probes), _) => Some(format!("reduce {}", probes.len())),
        Node::Apply(Kernel::Map(program), _) => Some(format!("map {}", program.len())),
        Node::Apply(other, _) => Some(format!("{other:?}")),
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
