//! Listing what lies directly under a node of the browser's tree: the files of a folder, the members of a group, or the
//! images of a list.

use super::node::GroupIdentity;
use super::{Browser, FileTarget, Node, NodeKind, Target, images, is_folder_like};
use crate::member::{ArraySummary, HOLDS_TEXT, MemberKind};
use crate::names::member_path;
use crate::{Container, Result, Source, natural_order, shape_text};

/// Only this many of a group's members have their shapes read.
const MAX_SUMMARISED: usize = 500;

/// Only this many of a list's images are listed.
const MAX_LISTED_IMAGES: u64 = 100_000;

/// An encoded image counts as having rows, columns and channels.
const IMAGE_RANK: usize = 3;

impl Browser {
    /// The nodes directly under `address`. Folders come first, and then names are in natural order (`a2` before `a10`).
    pub fn children(&self, address: &str) -> Result<Vec<Node>> {
        let prefix = if is_folder_like(address) { address.to_owned() } else { format!("{address}//") };
        let mut nodes = match self.resolve(address)? {
            Target::Folder(folder) => self.folder_children(&folder, &prefix)?,
            Target::File(FileTarget { key, path: Some(array), .. }) if !address.ends_with('/') => {
                self.image_children(&key, array, &prefix)?
            }
            Target::File(FileTarget { key, path, .. }) => self.group_children(&key, path.unwrap_or(""), &prefix)?,
        };
        let is_folder = |node: &Node| node.kind == NodeKind::Folder;
        nodes.sort_by(|a, b| is_folder(b).cmp(&is_folder(a)).then_with(|| natural_order(&a.name, &b.name)));
        Ok(nodes)
    }

    /// The files and folders of a folder or, if it is Zarr, its arrays and groups.
    fn folder_children(&self, folder: &str, prefix: &str) -> Result<Vec<Node>> {
        let listing = self.source.children(folder);
        let Some(marker) = self.zarr_marker(folder, &listing)? else {
            return Ok(listing?.into_iter().map(|child| Node::of_child(prefix, child)).collect());
        };
        let key = format!("{folder}{marker}");
        if self.container(&key)?.is_single_array() {
            return Ok(vec![Node { name: "array".into(), ..Node::new(prefix, marker, NodeKind::Array) }]);
        }
        self.group_children(&key, "", &format!("{prefix}{marker}//"))
    }

    /// A node for each image of the array at `path`. Returns no nodes unless the array is a list of encoded images.
    fn image_children(&self, key: &str, path: &str, prefix: &str) -> Result<Vec<Node>> {
        let Some(list) = images::image_list(&*self.container(key)?, path) else { return Ok(Vec::new()) };
        let count = list.shape[0].min(MAX_LISTED_IMAGES);
        Ok((0..count).map(|number| Node::new(prefix, number.to_string(), NodeKind::Array)).collect())
    }

    fn group_children(&self, key: &str, group: &str, prefix: &str) -> Result<Vec<Node>> {
        let container = self.container(key)?;
        let mut nodes = Vec::new();
        for (position, member) in container.members(group)?.into_iter().enumerate() {
            let path = member_path(group, &member.name);
            let mut node;
            match member.kind {
                MemberKind::Group(number) => {
                    node = Node::new(prefix, member.name, NodeKind::Group);
                    if container.file().has_linked_groups() {
                        node.linked_group = Some(GroupIdentity { file_key: key.to_owned(), number });
                    }
                }
                MemberKind::Dataset => {
                    node = Node::new(prefix, member.name, NodeKind::Array);
                    if position < MAX_SUMMARISED
                        && let Ok(array) = container.describe(&path)
                    {
                        summarise(&mut node, &container, &path, &array);
                    }
                }
                MemberKind::Other => node = Node::new(prefix, member.name, NodeKind::Other),
            }
            nodes.push(node);
        }
        Ok(nodes)
    }
}

/// Fills in the summary and the rank of the node for the `array` at `path`, and changes the node's kind if the array is
/// a list of images.
fn summarise(node: &mut Node, container: &Container, path: &str, array: &ArraySummary) {
    if images::image_list(container, path).is_some() {
        node.kind = NodeKind::Images;
    }
    if let Some(encoding) = images::single_image_encoding(container, path, array) {
        node.summary = Some(format!("{} image", encoding.name()));
        node.rank = Some(IMAGE_RANK);
        return;
    }
    let shape = shape_text(&array.shape);
    match &array.dtype {
        Ok(dtype) => {
            node.summary = Some(format!("{shape} {dtype}"));
            node.rank = Some(array.shape.iter().filter(|&&len| len > 1).count());
        }
        Err(what) => {
            let type_name = if what == HOLDS_TEXT { HOLDS_TEXT } else { "" };
            node.summary = Some(format!("{shape} {type_name}"));
            node.rank = Some(0);
        }
    }
}
