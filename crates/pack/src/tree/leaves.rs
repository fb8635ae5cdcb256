//! Works out the Zarr arrays and groups that a dataset of some HDF5 datatype becomes.
//!
//! Zarr has no compounds or lists, so a datatype is taken apart into *leaves*, each of which is one array. A dataset of
//! numbers or text has one leaf. A compound becomes a group with its members' leaves, and a list of varying length
//! becomes a group with two leaves, `data` and `offsets`.

use std::ops::Range;

use patchlens_compute::DType;
use patchlens_formats::zarr::Element;
use serde_json::{Map, Value, json};

use crate::libhdf5::{CompoundMember, Datatype, Hdf5Result, json};
use crate::names;

/// An element must fit in one chunk.
const MAX_ELEMENT_BYTES: usize = 64 << 20;

/// The contents of a node's `patchlens` attribute, which says what Zarr's own metadata cannot.
pub(super) type Notes = Map<String, Value>;

/// One array that a dataset becomes. It has one or more *items* from each of the dataset's elements.
pub(super) struct Leaf {
    /// The array's path from the dataset's own node, which is empty if the array is that node.
    pub(super) path: String,
    /// Where the items lie among an element's bytes, in row-major order.
    pub(super) byte_ranges: Vec<Range<usize>>,
    /// The shape of one element's items. These axes follow the dataset's own.
    pub(super) inner_shape: Vec<u64>,
    pub(super) content: LeafContent,
    pub(super) notes: Notes,
}

/// What a leaf's array holds.
#[derive(Clone)]
pub(super) enum LeafContent {
    /// Numbers, which are stored as they are read.
    Numbers(Element),
    /// Text from this datatype, which may also be a reference that is stored as a path.
    Text(Datatype),
    /// The numbers of all the lists, end to end.
    ListData(Element),
    /// A 0, and then the offset in the data at which each list ends. The element type is that of the data.
    ListOffsets(Element),
}

impl Leaf {
    /// The size of all this leaf's items in one element.
    pub(super) fn bytes_per_element(&self) -> usize {
        self.byte_ranges.iter().map(|range| range.len()).sum()
    }

    pub(super) fn items_per_element(&self) -> u64 {
        self.inner_shape.iter().product()
    }

    /// The size of one item as it is read.
    pub(super) fn item_bytes(&self) -> usize {
        self.bytes_per_element() / self.items_per_element() as usize
    }

    pub(super) fn is_numbers(&self) -> bool {
        matches!(self.content, LeafContent::Numbers(_))
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.content, LeafContent::ListData(_) | LeafContent::ListOffsets(_))
    }

    /// The array's element type, unless it is text that proves not to be UTF-8 and is stored as bytes instead.
    pub(super) fn element(&self) -> Element {
        match self.content {
            LeafContent::Numbers(element) | LeafContent::ListData(element) => element,
            LeafContent::Text(_) => Element::Text,
            LeafContent::ListOffsets(_) => Element::Number(DType::Uint64),
        }
    }
}

/// A group that a compound or a list becomes.
pub(super) struct LeafGroup {
    /// The group's path from the dataset's own node, which is empty if the group is that node.
    pub(super) path: String,
    pub(super) notes: Notes,
}

/// All the nodes that one dataset becomes.
#[derive(Default)]
pub(super) struct Leaves {
    pub(super) arrays: Vec<Leaf>,
    /// The groups, each before those within it.
    pub(super) groups: Vec<LeafGroup>,
}

/// Where the items of some datatype lie within a dataset's element.
struct ItemPositions {
    /// The offset of each item, in row-major order.
    offsets: Vec<usize>,
    /// The shape that the items form, from the array types that they lie in.
    shape: Vec<u64>,
}

impl ItemPositions {
    /// The leaf for items of `datatype` at these positions.
    fn leaf(&self, datatype: &Datatype, path: String, content: LeafContent, notes: Notes) -> Leaf {
        let item_bytes = datatype.size_bytes();
        let adjacent_runs = self.offsets.chunk_by(|a, b| a + item_bytes == *b);
        let byte_ranges = adjacent_runs.map(|run| run[0]..run[0] + run.len() * item_bytes).collect();
        Leaf { path, byte_ranges, inner_shape: self.shape.clone(), content, notes }
    }
}

impl Leaves {
    /// Takes a dataset's datatype apart. The error says why it cannot be stored.
    pub(super) fn of(datatype: &Datatype, dataset_shape: &[u64]) -> Hdf5Result<Self> {
        let element_bytes = datatype.size_bytes();
        if !(1..=MAX_ELEMENT_BYTES).contains(&element_bytes) {
            return Err(format!("an element has {element_bytes} bytes, and the limit is {MAX_ELEMENT_BYTES}"));
        }
        let mut leaves = Self::default();
        let whole_element = ItemPositions { offsets: vec![0], shape: Vec::new() };
        leaves.add(datatype, String::new(), Notes::new(), &whole_element, dataset_shape)?;
        Ok(leaves)
    }

    /// Whether every leaf holds numbers, so that nothing is text or a list.
    pub(super) fn are_all_numbers(&self) -> bool {
        self.arrays.iter().all(Leaf::is_numbers)
    }

    /// Adds the nodes for the items of `datatype` at `positions`. The outermost node gets `path` and `notes`.
    fn add(
        &mut self,
        datatype: &Datatype,
        path: String,
        mut notes: Notes,
        positions: &ItemPositions,
        dataset_shape: &[u64],
    ) -> Hdf5Result<()> {
        let leaf = |path, content, notes| positions.leaf(datatype, path, content, notes);
        match datatype {
            Datatype::Number(dtype) | Datatype::Enum { dtype, .. } => {
                notes.extend(enum_notes(datatype));
                self.arrays.push(leaf(path, LeafContent::Numbers(Element::Number(*dtype)), notes));
            }
            Datatype::Complex(part) => {
                self.arrays.push(leaf(path, LeafContent::Numbers(Element::Complex(*part)), notes));
            }
            Datatype::FixedText { .. } | Datatype::Text => {
                self.arrays.push(leaf(path, LeafContent::Text(datatype.clone()), notes));
            }
            Datatype::Reference => {
                notes.insert("type".into(), json!("reference"));
                self.arrays.push(leaf(path, LeafContent::Text(datatype.clone()), notes));
            }
            Datatype::Opaque { size_bytes, tag } => {
                notes.insert("type".into(), json!("opaque"));
                notes.insert("tag".into(), json::text(tag));
                let mut bytes = leaf(path, LeafContent::Numbers(Element::Number(DType::Uint8)), notes);
                bytes.inner_shape.push(*size_bytes as u64);
                self.arrays.push(bytes);
            }
            Datatype::List(item) => {
                let element = list_element(item)?;
                let data = leaf(names::join(&path, "data"), LeafContent::ListData(element), enum_notes(datatype));
                let offsets = leaf(names::join(&path, "offsets"), LeafContent::ListOffsets(element), Notes::new());
                self.arrays.extend([data, offsets]);
                notes.insert("type".into(), json!("list"));
                notes.insert("shape".into(), json!([dataset_shape, &positions.shape].concat()));
                self.groups.push(LeafGroup { path, notes });
            }
            Datatype::Array { shape, item } => {
                let item_offsets = |&start: &usize| (start..start + datatype.size_bytes()).step_by(item.size_bytes());
                let item_positions = ItemPositions {
                    offsets: positions.offsets.iter().flat_map(item_offsets).collect(),
                    shape: [&positions.shape[..], shape].concat(),
                };
                self.add(item, path, notes, &item_positions, dataset_shape)?;
            }
            Datatype::Compound(members) => self.add_compound(members, &path, notes, positions, dataset_shape)?,
        }
        Ok(())
    }

    fn add_compound(
        &mut self,
        members: &[CompoundMember],
        path: &str,
        mut notes: Notes,
        positions: &ItemPositions,
        dataset_shape: &[u64],
    ) -> Hdf5Result<()> {
        let member_names: Vec<_> = members.iter().map(|member| names::node_name(&member.name)).collect();
        notes.insert("type".into(), json!("compound"));
        notes.insert("fields".into(), member_names.iter().map(|name| name.folder.as_str()).collect());
        self.groups.push(LeafGroup { path: path.into(), notes });

        let mut member_positions = ItemPositions { offsets: positions.offsets.clone(), shape: positions.shape.clone() };
        for (member, name) in members.iter().zip(member_names) {
            let mut member_notes = Notes::new();
            if let Some(unshortened) = name.unshortened {
                member_notes.insert("name".into(), json!(unshortened));
            }
            let member_path = names::join(path, &name.folder);
            self.add(&member.datatype, member_path, member_notes, &member_positions, dataset_shape)?;
            for offset in &mut member_positions.offsets {
                *offset += member.datatype.size_bytes();
            }
        }
        Ok(())
    }
}

/// The element type of the data of a list of `item`.
fn list_element(item: &Datatype) -> Hdf5Result<Element> {
    match item {
        Datatype::Number(dtype) | Datatype::Enum { dtype, .. } => Ok(Element::Number(*dtype)),
        Datatype::Complex(part) => Ok(Element::Complex(*part)),
        _ => Err("it holds lists of something other than numbers, for which Zarr has no type".into()),
    }
}

/// The note that records the names of an enum's values. There is none for other types.
fn enum_notes(datatype: &Datatype) -> Notes {
    let mut notes = Notes::new();
    if let Some(names) = json::enum_names(datatype) {
        notes.insert("enum".into(), names);
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_member_of_an_array_of_compounds_becomes_a_leaf() {
        let member = |name: &str, dtype| CompoundMember { name: name.into(), datatype: Datatype::Number(dtype) };
        let record = Datatype::Compound(vec![member("flag", DType::Uint8), member("value", DType::Float32)]);
        let leaves = Leaves::of(&Datatype::Array { shape: vec![2], item: Box::new(record) }, &[10]).unwrap();

        assert_eq!(leaves.groups[0].notes["fields"], json!(["flag", "value"]));
        let value = &leaves.arrays[1];
        assert_eq!(value.path, "value");
        assert_eq!(value.byte_ranges, [1..5, 6..10]);
        assert_eq!(value.inner_shape, [2]);
    }
}
