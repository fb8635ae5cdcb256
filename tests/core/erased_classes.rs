//! The sampler's count of a patch's classes follows labels through `erase` and `cutmix`.

use std::collections::BTreeSet;

use patchlens_dataset::document::Document;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::hdf5::reader;
use patchlens_recipe::{Address, Recipe};

use crate::fixtures::{fixture, folder_at};

#[test]
fn labels_with_channels_keep_their_classes_when_a_box_is_erased_and_mixed() {
    let text = "
        outputs = ['organs']
        step = [{ op = 'sample_patch', shape = 6 }, { op = 'erase', field = 'organs', area = 0.1, ratio = 1 }]
        collate = [{ op = 'cutmix' }]
    ";
    let files = Files::open(folder_at(&fixture("steps")), LayoutChoice::Own, reader::open).unwrap();
    let recipe = Recipe::parse(&Document::new("recipe", text), &[]).unwrap();
    let observation = recipe.observe(&files, 0, Address::default(), &()).unwrap();
    assert_eq!(observation.classes["organs"], Some(BTreeSet::from([1, 2, 3])));
}
