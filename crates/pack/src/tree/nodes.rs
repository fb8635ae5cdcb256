//! Makes the Zarr metadata of the groups and arrays that an HDF5 object becomes, including its attributes.
//!
//! An object has a *name* for each path of links that reaches it. Its *notes* record what Zarr's own metadata cannot,
//! and a *leaf* is one of the arrays that a dataset becomes.

use std::io::Read;

use patchlens_formats::zarr::{ArraySpec, Element};
use serde_json::{Map, Value, json};

use super::hierarchy::Hierarchy;
use super::leaves::{LeafContent, Notes};
use super::reader::DatasetReader;
use crate::libhdf5::{Hdf5Result, Object, ObjectClass, json, without_trailing_zeros};
use crate::loss::Loss;
use crate::metadata::plain_group_metadata;
use crate::names::{self, NOTES_ATTRIBUTE};

const MAX_USER_BLOCK_BYTES: u64 = 16 << 20;

/// What an object has besides its values and members. It is the same under each of the object's names.
pub(super) struct ObjectMetadata<'a> {
    hierarchy: &'a Hierarchy,
    /// The object's number in the hierarchy.
    object: usize,
    attributes: Map<String, Value>,
    notes: Notes,
    unreadable: Vec<UnreadableMetadata>,
}

/// An attribute or a user block that cannot be kept.
struct UnreadableMetadata {
    /// What follows the object's path in a message, such as `@units`.
    suffix: String,
    cause: String,
}

/// A group or an array of the store.
pub(super) struct Node {
    /// The node's path from its file's own group.
    pub(super) path: String,
    /// The contents of its `zarr.json`.
    pub(super) metadata: Value,
    /// If the node is an array, the number of its leaf.
    pub(super) leaf: Option<usize>,
}

/// A dataset, with the spec of each of its leaves.
#[derive(Clone, Copy)]
pub(super) struct DatasetArrays<'a> {
    pub(super) reader: &'a DatasetReader<'a>,
    pub(super) specs: &'a [ArraySpec],
}

impl<'a> ObjectMetadata<'a> {
    /// Reads as much of an object's metadata as can be read. [`Self::losses`] lists the rest.
    pub(super) fn read(hierarchy: &'a Hierarchy, object: usize) -> Self {
        let mut metadata =
            Self { hierarchy, object, attributes: Map::new(), notes: Notes::new(), unreadable: Vec::new() };
        if let Err(cause) = hierarchy.open(object).and_then(|opened| metadata.read_from(&opened)) {
            metadata.unreadable.push(UnreadableMetadata { suffix: "@*".into(), cause });
        }
        metadata
    }

    fn read_from(&mut self, object: &Object) -> Hdf5Result<()> {
        let mut attribute_enums = Map::new();
        for name in object.attribute_names()? {
            if let Err(cause) = self.read_attribute(object, &name, &mut attribute_enums) {
                let suffix = format!("@{}", String::from_utf8_lossy(&name));
                self.unreadable.push(UnreadableMetadata { suffix, cause });
            }
        }
        if object.class == ObjectClass::NamedType {
            self.notes.insert("type".into(), json!("datatype"));
        }
        if !attribute_enums.is_empty() {
            self.notes.insert("attribute_enums".into(), attribute_enums.into());
        }
        let comment = object.comment()?;
        if !comment.is_empty() {
            self.notes.insert("comment".into(), json::text(&comment));
        }
        if self.object == Hierarchy::ROOT {
            self.read_user_block(object)?;
        }
        Ok(())
    }

    /// Reads one attribute, and adds the names of its enum's values, if it has an enum, to `enums`.
    fn read_attribute(&mut self, object: &Object, name: &[u8], enums: &mut Map<String, Value>) -> Hdf5Result<()> {
        let attribute = object.attribute(name)?;
        if let Some(enum_names) = json::enum_names(&attribute.datatype) {
            enums.insert(names::json_key(name), enum_names);
        }
        let value = attribute.to_json(&|reference| self.hierarchy.reference_path(object, reference))?;
        self.attributes.insert(names::json_key(name), value);
        Ok(())
    }

    /// Notes what another program, such as MATLAB, has put before the HDF5 data of the root group's file.
    fn read_user_block(&mut self, root: &Object) -> Hdf5Result<()> {
        let size_bytes = root.user_block_bytes()?;
        if size_bytes > MAX_USER_BLOCK_BYTES {
            let cause = format!("it is past the limit of {MAX_USER_BLOCK_BYTES} bytes");
            self.unreadable.push(UnreadableMetadata { suffix: " (user block)".into(), cause });
        } else if size_bytes > 0 {
            let mut block = vec![0; size_bytes as usize];
            let read = std::fs::File::open(&root.location.file).and_then(|mut file| file.read_exact(&mut block));
            read.map_err(|cause| cause.to_string())?;
            let start = json::text(without_trailing_zeros(&block));
            self.notes.insert("user_block".into(), json!({"size": size_bytes, "start": start}));
        }
        Ok(())
    }

    /// What cannot be kept of the metadata, under each of the object's names.
    pub(super) fn losses(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        for &name in &self.hierarchy.objects[self.object].names {
            losses.extend(self.unreadable.iter().map(|item| self.hierarchy.loss(name, &item.suffix, &item.cause)));
        }
        losses
    }

    /// The nodes that the object becomes under one of its names, starting with the one that has that name.
    ///
    /// An object that is not a `dataset` becomes one group.
    pub(super) fn nodes(&self, name: usize, dataset: Option<DatasetArrays>) -> Vec<Node> {
        let name_path = &self.hierarchy.names[name].path;
        let node = |path: &str, mut metadata: Value, mut notes: Notes, leaf: Option<usize>| {
            let mut attributes = Map::new();
            // The object's own attributes and notes go to its outermost node.
            if path.is_empty() {
                attributes = self.attributes.clone();
                notes.extend(self.notes_under(name, dataset));
            }
            if !notes.is_empty() {
                attributes.insert(NOTES_ATTRIBUTE.into(), notes.into());
            }
            metadata["attributes"] = attributes.into();
            Node { path: names::join(name_path, path), metadata, leaf }
        };
        let Some(DatasetArrays { reader, specs }) = dataset else {
            return vec![node("", plain_group_metadata(), Notes::new(), None)];
        };

        let mut nodes = Vec::new();
        for group in &reader.leaves.groups {
            nodes.push(node(&group.path, plain_group_metadata(), group.notes.clone(), None));
        }
        for (number, (leaf, spec)) in reader.leaves.arrays.iter().zip(specs).enumerate() {
            let mut notes = leaf.notes.clone();
            if matches!(leaf.content, LeafContent::Text(_)) && spec.element != Element::Text {
                notes.insert("type".into(), json!("bytes"));
            }
            nodes.push(node(&leaf.path, spec.to_json(), notes, Some(number)));
        }
        nodes
    }

    /// The object's notes, plus those that apply only to this name.
    fn notes_under(&self, name: usize, dataset: Option<DatasetArrays>) -> Notes {
        let name = &self.hierarchy.names[name];
        let mut notes = self.notes.clone();
        if let Some(unshortened) = &name.unshortened {
            notes.insert("name".into(), json!(unshortened));
        }
        if let Some(other_name) = name.members_at {
            notes.insert("link".into(), json!(format!("/{}", self.hierarchy.names[other_name].path)));
        }
        if dataset.is_some_and(|arrays| arrays.reader.dataset.is_null) {
            notes.insert("null".into(), json!(true));
        }
        notes
    }
}
