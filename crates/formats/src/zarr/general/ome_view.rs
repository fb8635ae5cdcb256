//! An image of an OME-Zarr folder, as if it were a file of its own whose levels are numbered.
//!
//! Paths start at the image's group, and the finest level of any image is called `0`, whatever its metadata calls it.
//! So `0` is the image and `labels/cells/0` its labels, in a plate as in a plain file, and one layout fits them all.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value};

use super::ZarrFile;
use super::ome::{self, LABELS_GROUP, Multiscale};
use crate::container::ArrayFile;
use crate::member::ArraySummary;
use crate::names::{file_name_of, folder_of, member_path};
use crate::{Item, Leaf, Result};

const FINEST_LEVEL: &str = "0";

pub(super) struct OmeView {
    file: ZarrFile,
    /// The path of the image's group.
    image: String,
    /// The groups of other images. The view also has those of their labels that the image itself lacks.
    other_images: Vec<String>,
}

impl OmeView {
    pub(super) fn new(file: ZarrFile, image: String, other_images: Vec<String>) -> Self {
        Self { file, image, other_images }
    }

    /// The path within the whole file of what the image at `image` has at `path`.
    fn stored_path_in(&self, image: &str, path: &str) -> Result<String> {
        if file_name_of(path) == FINEST_LEVEL {
            let group = within(image, folder_of(path).trim_end_matches('/'));
            if let Some(node) = self.file.hierarchy.find(&group)?
                && let Some(finest) = Multiscale::of(&node.attributes).and_then(|image| image.finest_level_path())
            {
                return Ok(member_path(&group, finest));
            }
        }
        Ok(within(image, path))
    }

    fn resolve(&self, path: &str) -> Result<String> {
        let own = self.stored_path_in(&self.image, path)?;
        if self.other_images.is_empty() || self.file.hierarchy.find(&own)?.is_some() {
            return Ok(own);
        }
        for other in &self.other_images {
            if self.label_names_of(other).iter().any(|name| path.starts_with(&format!("{LABELS_GROUP}/{name}/"))) {
                return self.stored_path_in(other, path);
            }
        }
        Ok(own)
    }

    /// An image whose metadata is damaged has none. Its own sample reports the damage.
    fn label_names_of(&self, image: &str) -> Vec<String> {
        ome::label_names(&self.file.hierarchy.group_attributes(&member_path(image, LABELS_GROUP)).unwrap_or_default())
    }
}

/// The path from the root of what lies at `path` from `group`. Either may be empty.
fn within(group: &str, path: &str) -> String {
    if path.is_empty() { group.into() } else { member_path(group, path) }
}

impl ArrayFile for OmeView {
    fn item(&self, path: &str) -> Result<Item> {
        self.file.item(&self.resolve(path)?)
    }

    fn is_single_array(&self) -> bool {
        false
    }

    fn leaves(&self) -> Result<Vec<Leaf>> {
        let prefix = member_path(&self.image, "");
        let mut leaves = Vec::new();
        let own_leaves = match self.file.leaves_under(&self.image) {
            // One damaged image must not hide what the others have.
            Err(error) if !error.is_outage() && !self.other_images.is_empty() => Vec::new(),
            own_leaves => own_leaves?,
        };
        for found in own_leaves {
            let path = match &found.finest_level_of {
                Some(group) => member_path(group, FINEST_LEVEL),
                None => found.leaf.path,
            };
            leaves.push(Leaf { path: path[prefix.len()..].into(), kind: found.leaf.kind });
        }
        let label_names = BTreeSet::from_iter(self.other_images.iter().flat_map(|other| self.label_names_of(other)));
        for name in label_names {
            leaves.push(Leaf::array(format!("{LABELS_GROUP}/{name}/{FINEST_LEVEL}")));
        }
        let mut paths = HashSet::new();
        leaves.retain(|leaf| paths.insert(leaf.path.clone()));
        Ok(leaves)
    }

    fn describe(&self, path: &str) -> Result<ArraySummary> {
        self.file.describe(&self.resolve(path)?)
    }

    /// A folder on the way to an array need not be a group, and then has no attributes.
    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        let node = self.file.hierarchy.find(&self.resolve(path)?)?;
        Ok(node.map(|node| node.attributes.clone()).unwrap_or_default())
    }

    fn stored_path(&self, path: &str) -> String {
        self.resolve(path).unwrap_or_else(|_| within(&self.image, path))
    }
}
