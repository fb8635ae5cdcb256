//! One row of the browser's tree, and what kind of node a file is, as far as its name tells.

use crate::container::is_extension_of_single_array;
use crate::{Archives, Child, extension, unsupported};

/// The extensions of the files that are shown as text.
const TEXT_EXTENSIONS: [&str; 16] = [
    "txt", "csv", "tsv", "json", "jsonl", "toml", "yaml", "yml", "md", "cls", "xml", "py", "log", "zattrs", "zarray",
    "zgroup",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Folder,
    Archive,
    /// A file that may hold arrays.
    File,
    /// A group within a file.
    Group,
    /// An array within a file, or a file that is one array.
    Array,
    /// A list of encoded images, which are its children.
    Images,
    /// Something that holds no array, such as a text file.
    Other,
}

/// A folder, a file, or a group or array within a file.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub address: String,
    pub kind: NodeKind,
    /// An array's shape and dtype as text, if they cost little to learn.
    pub summary: Option<String>,
    pub size_bytes: Option<u64>,
    /// How many of an array's axes are longer than 1, if that is known.
    pub rank: Option<usize>,
    /// Set for a group that may be reachable at several addresses through links, as in HDF5.
    pub(super) linked_group: Option<GroupIdentity>,
}

/// Identifies a group, whichever of its addresses it was reached by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct GroupIdentity {
    pub(super) file_key: String,
    /// The group's number within its file.
    pub(super) number: u64,
}

impl Node {
    /// The node called `name` in a parent whose children's addresses start with `prefix`.
    pub(super) fn new(prefix: &str, name: String, kind: NodeKind) -> Self {
        let end = if matches!(kind, NodeKind::Folder | NodeKind::Group) { "/" } else { "" };
        let address = format!("{prefix}{name}{end}");
        Self { name, address, kind, summary: None, size_bytes: None, rank: None, linked_group: None }
    }

    /// The node for a file or a folder, which is not opened.
    pub(super) fn of_child(prefix: &str, child: Child) -> Self {
        let kind = if child.is_folder { NodeKind::Folder } else { kind_of_file(&child.name) };
        Self { size_bytes: child.size_bytes, ..Self::new(prefix, child.name, kind) }
    }
}

fn kind_of_file(name: &str) -> NodeKind {
    if Archives::is_archive(name) {
        NodeKind::Archive
    } else if is_extension_of_single_array(&extension(name)) {
        NodeKind::Array
    } else if is_text_file(name) || unsupported::refusal(name).is_some() {
        NodeKind::Other
    } else {
        NodeKind::File
    }
}

pub(super) fn is_text_file(name: &str) -> bool {
    TEXT_EXTENSIONS.contains(&extension(name).as_str())
}
