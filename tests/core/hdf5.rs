//! The in-place HDF5 reader on the files of `tests/fixtures/make_hdf5.py`: records as the Files tab shows them, and
//! damage. `tests/integration` compares its numbers with libhdf5's.

use patchlens_formats::browse::{Browser, NodeValue};
use patchlens_formats::hdf5::reader;
use patchlens_formats::{Archives, PixelValues, Source};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use crate::fixtures::{fixture, folder_at};
use crate::{parsers, seeded};

#[test]
fn records_show_their_fields_in_every_version_of_their_type() {
    let browser = Browser::new(Archives::new(folder_at(&fixture("hdf5/records"))), reader::open);
    let first_row = |name: &str| {
        let details = browser.details(&format!("{name}//values"), PixelValues::Colours).unwrap();
        let NodeValue::Cells(cells) = details.content.unwrap() else { panic!("{name} is not a table") };
        let cell = |(field, name)| format!("{name}={}", (cells.get)(&[0, field]).unwrap());
        (0..).zip(&cells.fields).map(cell).collect::<Vec<String>>().join("; ")
    };
    let expected = "id=-3; position=[1, 2, 300]; name=cat; note=a long note; colour=green; inner={a: 4, b: [5, 6]}";
    assert_eq!(first_row("earliest.h5"), expected);
    assert_eq!(first_row("latest.h5"), expected);
    assert_eq!(first_row("field_with_axes.h5"), "position=[3, 6, 9]");
}

#[test]
fn any_damage_gives_a_result_or_an_error() {
    let folder = folder_at(&fixture("hdf5"));
    let files: Vec<Vec<u8>> =
        folder.keys().unwrap().iter().map(|key| folder.open(key).unwrap().read_all().unwrap().to_vec()).collect();
    let (_, browse) = parsers::ALL.into_iter().find(|(name, _)| *name == "files").unwrap();
    let byte = prop_oneof![Just(0), Just(0xff), 0..9u8, any::<u8>()];
    let damage = (any::<Index>(), prop::collection::vec((any::<Index>(), byte), 1..4));
    let outcome = TestRunner::new(seeded(3000)).run(&damage, |(file, changes)| {
        let mut bytes = file.get(&files).clone();
        // Most zeros are unused space, so the changes go to the other bytes.
        let used: Vec<usize> = (0..bytes.len()).filter(|&offset| bytes[offset] != 0).collect();
        for (offset, byte) in changes {
            bytes[*offset.get(&used)] = byte;
        }
        browse(&bytes);
        Ok(())
    });
    outcome.unwrap();
}
