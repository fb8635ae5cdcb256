//! The tree of groups and arrays within a file, in HDF5's words. Zarr and npz files are described in the same way.

use patchlens_compute::DType;

/// One entry of a group.
pub struct Member {
    pub name: String,
    pub kind: MemberKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    /// A group, with a number that identifies it even if links give it several names. The root's number is [`ROOT`].
    Group(u64),
    /// An array of any type.
    Dataset,
    /// A named type, or a link that the back end cannot follow.
    Other,
}

/// The number of a file's root group.
pub const ROOT: u64 = 0;

/// Anything within a file that is not a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// The path from the root, without a leading `/`. It is empty if the file is a single array.
    pub path: String,
    pub kind: MemberKind,
}

impl Leaf {
    /// The only leaf of a file that is a single array.
    pub(crate) fn whole_file() -> Self {
        Self::array(String::new())
    }

    pub(crate) fn array(path: String) -> Self {
        Self { path, kind: MemberKind::Dataset }
    }
}

/// What is known of an array without opening it.
pub struct ArraySummary {
    pub shape: Vec<u64>,
    /// The number type, or a short description of elements that are not numbers.
    pub dtype: Result<DType, String>,
}

/// What [`ArraySummary::dtype`] says of an array of texts.
pub(crate) const HOLDS_TEXT: &str = "text";

/// What [`ArraySummary::dtype`] says of an HDF5 dataset that has no elements and not even a shape.
pub(crate) const HOLDS_NOTHING: &str = "nothing";
