//! The Files tab.

use std::sync::Arc;

use patchlens_formats::Memory;
use patchlens_protocol::request::{DescribeNode, ListChildren, ReadCells, ReadLine, SearchNodes};
use patchlens_protocol::{ArraySlice, NodeContent, NodeKind};

use crate::viewer::{Viewer, fixture, lines};

const CT: &str = "train/007.h5//ct";

#[test]
fn the_tree_enters_files_and_can_be_searched() {
    let viewer = Viewer::of_files();
    let files = viewer.ask(ListChildren { address: "train/".into() });
    let hdf5 = files.iter().find(|node| node.name == "007.h5").unwrap();
    let arrays = viewer.ask(ListChildren { address: hdf5.address.clone() });
    assert_eq!(Vec::from_iter(arrays.iter().map(|node| &node.name)), ["ct", "organs"]);
    assert_eq!(arrays[0].kind, NodeKind::Array);

    let found = viewer.ask(SearchNodes { text: "val ORGANS".into() });
    assert_eq!(Vec::from_iter(found.nodes.iter().map(|node| &node.address)), ["val/8.h5//organs"]);
    assert!(found.is_complete);
}

#[test]
fn an_arrays_details_say_how_it_is_stored() {
    let details = Viewer::of_files().ask(DescribeNode { address: CT.into(), as_labels: false });
    assert_eq!(lines(&details.facts)[1..5], ["shape: 6×12×14", "dtype: int16", "chunks: none", "size: 2.0 kB"]);
    let Ok(NodeContent::Array(array)) = details.content else { panic!("{:?}", details.content) };
    assert_eq!(array.shape, [6, 12, 14]);
    assert!(array.is_numeric && !array.is_colour);
}

#[test]
fn a_table_and_a_line_follow_the_chosen_axes() {
    let viewer = Viewer::of_files();
    let slice = |axes: &str, z: u64| ArraySlice { address: CT.into(), axes: axes.into(), index: vec![z, 0, 0] };
    let cells = viewer.ask(ReadCells { slice: slice("-yx", 3), rows: 1..3, columns: 4..7 });
    assert_eq!(cells, ["-91", "945", "-424", "-153", "420", "-776"]);
    let transposed = viewer.ask(ReadCells { slice: slice("-xy", 3), rows: 4..7, columns: 1..3 });
    assert_eq!(transposed, ["-91", "-153", "945", "420", "-424", "-776"]);

    let line = viewer.ask(ReadLine { slice: slice("--x", 0), span: 1..4 });
    assert_eq!(Vec::from_iter(line.iter().map(|point| point.max)), [701.0, 842.0, 273.0]);
}

#[test]
fn a_file_that_cannot_be_read_in_place_gets_the_whole_command_to_pack_it() {
    let mut bytes = std::fs::read(fixture("version-1/files/train/007.h5")).unwrap();
    let superblock_version = 8;
    bytes[superblock_version] = 99;
    let viewer = Viewer::new("scans", Arc::new(Memory::from_iter([("new.h5".to_owned(), bytes)])), None);
    let file = viewer.ask(ListChildren { address: String::new() }).remove(0);
    let message = viewer.error_of(ListChildren { address: file.address });
    assert!(message.contains("`patchlens pack scans/new.h5 -o new.zarr --layout tree` may read it"), "{message}");
}
