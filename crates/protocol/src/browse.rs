//! The Files tab, which shows a source as one tree of folders, archives, files, groups and arrays.

use serde::{Deserialize, Serialize};

use crate::Fact;

/// One line of the tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    /// The node's path in the source, in which `//` separates a file or an archive from a path inside it.
    pub address: String,
    pub kind: NodeKind,
    /// An array's shape and dtype, or a file's size.
    pub summary: String,
    pub may_be_labels: bool,
}

/// What a node of the tree is.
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
    /// Whether a node of this kind can be unfolded.
    pub fn holds_nodes(self) -> bool {
        !matches!(self, Self::Array | Self::Other)
    }
}

/// The nodes that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchResults {
    pub nodes: Vec<Node>,
    /// Whether all of the source was searched before a limit was reached.
    pub is_complete: bool,
}

/// What the tab shows of the chosen node.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeDetails {
    pub facts: Vec<Fact>,
    pub attributes: Vec<Fact>,
    /// The content, or why it cannot be read.
    pub content: Result<NodeContent, String>,
}

/// What a node holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum NodeContent {
    /// The node holds other nodes, and no values.
    Nothing,
    Text(String),
    Array(ArrayDescription),
}

/// What the page must know of an array to choose a view of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArrayDescription {
    /// No length is zero.
    pub shape: Vec<u64>,
    /// A letter for each axis, from the array's metadata or else guessed from its shape. It is empty if neither is
    /// possible.
    pub axes: String,
    pub is_numeric: bool,
    pub is_colour: bool,
    /// Whether the file gives its channels colours of their own.
    pub has_channel_colours: bool,
    /// Whether the array is an encoded image.
    pub is_picture: bool,
    /// The names along the last axis, if it has any.
    pub fields: Vec<String>,
}

/// Some axes of an array, at one index along each of the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArraySlice {
    pub address: String,
    /// A letter for each axis: `x`, `y`, `z` or `c` if it is shown, and `-` if it is fixed.
    pub axes: String,
    /// An index for each axis, which matters only where the axis is fixed.
    pub index: Vec<u64>,
}

/// A run of an array's values that is drawn as one point of a line. The extremes are NaN if every value is
/// missing or not finite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinePoint {
    pub min: f64,
    pub max: f64,
    pub non_finite: u64,
    /// How many of the values are the one that the file marks missing values with.
    pub missing: u64,
}
