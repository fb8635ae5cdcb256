//! The nodes of the Files tab.

use serde::{Deserialize, Serialize};

/// Some axes of an array, at one index along the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cut {
    pub address: String,
    /// `x`, `y`, `z`, `c` or `-` for each axis.
    pub axes: String,
    pub index: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub address: String,
    pub kind: NodeKind,
    pub summary: String,
    pub may_be_labels: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeKind {
    Folder,
    Archive,
    File,
    Group,
    Array,
    Images,
    Other,
}

impl NodeKind {
    pub fn holds_nodes(self) -> bool {
        !matches!(self, Self::Array | Self::Other)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub facts: Vec<(String, String)>,
    pub attributes: Vec<(String, String)>,
    pub content: Result<Content, String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// It holds other nodes.
    Nothing,
    Text(String),
    Array(ArrayForm),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArrayForm {
    /// No length is zero.
    pub shape: Vec<u64>,
    /// Those that it states or likely has, or none.
    pub axes: String,
    pub is_numbers: bool,
    pub is_colour: bool,
    /// Whether it is an encoded image.
    pub is_picture: bool,
    /// The names along the last axis, if it has any.
    pub fields: Vec<String>,
}
