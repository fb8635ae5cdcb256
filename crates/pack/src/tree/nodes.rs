//! The metadata of the groups and arrays that a name in an HDF5 file becomes.

use std::io::Read;

use patchlens_formats::zarr::{ArraySpec, Element};
use serde_json::{Map, Value, json};

use super::leaves::{Content, Leaves, Notes};
use super::names::{self, NOTES};
use super::walk::Walk;
use crate::Loss;
use crate::libhdf5::{Class, Object, Outcome, json};
use crate::shards::group_metadata;

const MAX_USER_BLOCK_BYTES: u64 = 16 << 20;

/// What goes with an object under each of its names.
#[derive(Default)]
pub(crate) struct Attached {
    attributes: Map<String, Value>,
    notes: Notes,
    /// What follows the object's path in a message, and why it cannot be kept.
    lost: Vec<(String, String)>,
}

pub(crate) struct Node {
    /// From the file's own group.
    pub(crate) path: String,
    pub(crate) metadata: Value,
    /// If it is an array, which of its dataset's.
    pub(crate) leaf: Option<usize>,
}

impl Walk {
    pub(crate) fn attached(&self, object: usize) -> Attached {
        let mut attached = Attached::default();
        if let Err(cause) = self.open(object).and_then(|opened| self.attach(&opened, object == 0, &mut attached)) {
            attached.lost.push(("@*".into(), cause));
        }
        attached
    }

    fn attach(&self, object: &Object, is_root: bool, attached: &mut Attached) -> Outcome<()> {
        let (Attached { attributes, notes, lost }, mut enums) = (attached, Map::new());
        for name in object.attribute_names()? {
            let read = |attribute: crate::libhdf5::Attribute| {
                enums.extend(json::enum_names(&attribute.kind).map(|values| (names::key(&name), values)));
                attribute.to_json(&|reference| self.referent(object, reference))
            };
            match object.attribute(&name).and_then(read) {
                Ok(value) => _ = attributes.insert(names::key(&name), value),
                Err(cause) => lost.push((format!("@{}", String::from_utf8_lossy(&name)), cause)),
            }
        }
        notes.extend((object.class == Class::NamedType).then(|| ("type".into(), json!("datatype"))));
        notes.extend((!enums.is_empty()).then(|| ("attribute_enums".into(), enums.into())));
        notes.extend(
            Some(object.comment()?).filter(|text| !text.is_empty()).map(|text| ("comment".into(), json::text(&text))),
        );
        match if is_root { object.user_block_bytes()? } else { 0 } {
            0 => {}
            size_bytes @ ..=MAX_USER_BLOCK_BYTES => {
                let mut block = vec![0; size_bytes as usize];
                std::fs::File::open(&object.location.file)
                    .and_then(|mut file| file.read_exact(&mut block))
                    .map_err(|cause| cause.to_string())?;
                block.truncate(block.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
                notes.insert("user_block".into(), json!({"size": size_bytes, "start": json::text(&block)}));
            }
            _ => lost.push((" (user block)".into(), format!("it is past the limit of {MAX_USER_BLOCK_BYTES} bytes"))),
        }
        Ok(())
    }

    /// What cannot be kept of an object, under each of its names.
    pub(crate) fn lost(&self, object: usize, attached: &Attached) -> Vec<Loss> {
        let under =
            |&name: &usize| attached.lost.iter().map(move |(within, cause)| self.loss(name, within, cause.clone()));
        self.objects[object].names.iter().flat_map(under).collect()
    }

    /// The name's own node comes first. A dataset has its leaves and their specs, and whether its dataspace is null.
    pub(super) fn nodes(
        &self,
        name: usize,
        attached: &Attached,
        dataset: Option<(&Leaves, &[ArraySpec], bool)>,
    ) -> Vec<Node> {
        let (name, mut own) = (&self.names[name], attached.notes.clone());
        own.extend(name.whole.as_ref().map(|whole| ("name".into(), json!(whole))));
        own.extend(name.link.map(|link| ("link".into(), json!(format!("/{}", self.names[link].path)))));
        own.extend(dataset.filter(|(.., is_null)| *is_null).map(|_| ("null".into(), json!(true))));
        let node = |path: &str, mut metadata: Value, mut notes: Notes, leaf: Option<usize>| {
            let mut attributes = Map::new();
            if path.is_empty() {
                attributes = attached.attributes.clone();
                notes.extend(own.clone());
            }
            attributes.extend((!notes.is_empty()).then(|| (NOTES.into(), notes.into())));
            metadata["attributes"] = attributes.into();
            Node { path: names::joined(&name.path, path), metadata, leaf }
        };
        let group = |path: &str, notes: &Notes| node(path, group_metadata(Value::Null), notes.clone(), None);
        let Some((leaves, specs, _)) = dataset else { return vec![group("", &Notes::new())] };
        let arrays = leaves.arrays.iter().zip(specs).enumerate().map(|(number, (leaf, spec))| {
            let mut notes = leaf.notes.clone();
            if matches!(leaf.content, Content::Text(_)) && spec.element != Element::Text {
                notes.insert("type".into(), json!("bytes"));
            }
            node(&leaf.path, spec.to_json(), notes, Some(number))
        });
        leaves.groups.iter().map(|(path, notes)| group(path, notes)).chain(arrays).collect()
    }
}
