//! The layouts that come with patchlens. Each is a file in this crate's `layouts` folder, as a user would write it.

use super::Layout;
use crate::document::Document;

struct BuiltIn {
    name: &'static str,
    toml: &'static str,
}

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(BuiltIn { name: $name, toml: include_str!(concat!("../../layouts/", $name, ".toml")) }),*]
    };
}

/// The layouts in the order in which detection tries them, which is from the particular to the general.
const BUILT_IN: &[BuiltIn] = built_in![
    "im-seg",
    "image-features",
    "stereo-scenes",
    "projections",
    "voc",
    "image-masks",
    "image-table",
    "stylegan-images",
    "feature-bags",
    "feature-bag",
    "nnunet",
    "decathlon",
    "webdataset-dotted-keys",
    "webdataset",
    "webdataset-arrays",
    "patient-folders",
    "patient-modalities",
    "label-folders",
    "mask-suffix",
    "mask-prefix",
    "png-masks",
    "mask-pair",
    "split-class-trees",
    "class-trees",
    "image-folders",
    "ome-zarr",
    "rows",
    "array-samples",
    "nifti-samples"
];

impl Layout {
    /// The names of the built-in layouts, in the order in which detection tries them.
    pub fn built_in_names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|layout| layout.name).collect()
    }

    /// The built-in layout with this name, in any letter case.
    pub fn built_in(name: &str) -> Option<Self> {
        let layout = BUILT_IN.iter().find(|layout| layout.name.eq_ignore_ascii_case(name))?;
        Some(Self::parse(Document::new(layout.name, layout.toml)).expect("built-in layouts are tested"))
    }
}
