//! What a store says about itself, in the `patchlens` attribute of its root and of each segment.
//!
//! A *segment* is a folder that holds some of the samples. A *ragged list* holds rows of different lengths as two
//! arrays: the rows end to end, and their offsets. A *run* is the part of such a list that holds one small field.
//!
//! `docs/format.md` specifies this JSON. Users' stores hold it, so no key may be renamed, reordered or removed.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use patchlens_formats::zarr::Manifest;
use patchlens_formats::{ChannelSettings, ExifOrientation, ImageHeader};
use patchlens_world::AffineRows;
use serde::{Deserialize, Serialize};

use crate::facts::FactsRecord;
use crate::labels::LabelFlaws;
use crate::{Field, Geometry, LabelEncoding, Schema};

/// The newest version of the format, which is the one that is written.
pub const FORMAT_VERSION: u64 = 1;

/// The name of the layout of a store that mirrors HDF5 files and has no samples.
pub const TREE: &str = "tree";

/// The description of a whole store of samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Root {
    pub format_version: u64,
    #[serde(flatten)]
    pub schema: Schema,
    pub layout: LayoutRecord,
    pub provenance: Provenance,
    pub segments: Vec<SegmentRecord>,
    /// Whether reading the segments one after another gives ids that are not sorted, as it may after samples were
    /// added.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interleaved: bool,
    /// The checksum of `left_out/zarr.json`, if the source had more than the store does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<u32>,
}

/// The layout with which the source was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayoutRecord {
    pub name: String,
    /// The layout's text.
    pub toml: String,
    /// The built-in recipe that suits the layout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
}

/// How a store came about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    /// The name and version of the program that wrote the store.
    pub generator: String,
    /// The name of the source that was packed.
    pub source: String,
    /// The codec that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub codec: Option<String>,
    /// What was assumed or left out.
    pub notes: Vec<String>,
    /// The ids that were on the id lists of more than one split.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed_twice: Vec<String>,
}

/// What the root says of one segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentRecord {
    /// The path of the segment's group, from the root.
    pub path: String,
    /// How many samples the segment has.
    pub samples: usize,
    /// The checksum of the segment's `zarr.json`.
    pub checksum: u32,
}

/// The description of one segment.
///
/// `P` stands for one sample's placement, which is `None` if it lacks the field. A reader uses another type in order
/// to leave each placement unparsed until it is wanted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segment<P = Option<Placement>> {
    /// How many samples the segment has.
    pub samples: usize,
    /// The store's schema when the segment was written. Fields and columns may have been added since.
    pub schema: Schema,
    /// For each field, its placement in each of the segment's samples.
    pub fields: IndexMap<String, Vec<P>>,
    /// For the path of each array, the shards that were written.
    pub shards: BTreeMap<String, Manifest>,
}

/// What a sample was packed from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampleSource {
    /// For each file, a hash of its folder's path, a `/`, and its name. A member of an archive has the archive's name
    /// and then its own path within that.
    pub files: Vec<String>,
    /// A hash of the files' names, sizes and times, and of where the sample lies within them.
    pub stamp: String,
    /// A hash of the fields that are lists in a table.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lists: String,
}

impl SampleSource {
    /// Whether the two share a file, and so are versions of one sample rather than two samples that have one id.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.files.iter().any(|file| other.files.contains(file))
    }

    /// Whether this source has only a strict subset of the files of `whole`, as it does after files were deleted.
    pub fn is_remnant_of(&self, whole: &Self) -> bool {
        self.files.len() < whole.files.len() && self.files.iter().all(|file| whole.files.contains(file))
    }

    /// The name of the sample's first file without the hash of its folder, for messages.
    pub fn first_file_name(&self) -> &str {
        self.files.first().and_then(|file| file.split_once('/')).map_or("", |(_, name)| name)
    }
}

/// Where one sample's field is stored within its segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The path relative to the segment. If `run` is set, it names a ragged list. If there are `levels`, it names an
    /// OME-Zarr group with the arrays `0`, `1` and so on. Otherwise it names an array.
    pub path: String,
    #[serde(flatten, with = "super::stored_geometry")]
    pub geometry: Geometry,
    /// Each level's factors, in the order of `geometry.axes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Vec<u64>>,
    /// If the field is small and shares a ragged list with those of other samples, its part of that list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RaggedRun>,
    /// If the run is the bytes of an image file, what they decode to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoded: Option<ImageHeader>,
    /// The EXIF orientation of the source's image file that was not applied. Beside `encoded` it is unknown if absent,
    /// and otherwise upright.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exif: Option<ExifOrientation>,
    /// How the index has counted labels. It is left out for whole numbers in one channel that have no flaw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<LabelRecord>,
    /// The facts of the array at full resolution, if it is large.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<FactsRecord>,
    /// If the index shows the field on its image's grid and not as it is stored, the map from that grid's indices to
    /// the field's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<AffineRows>,
    /// If the field is labels that were moved so, the copy of them that lies under their image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_copy: Option<MovedCopy>,
    /// How the source's file says that each channel is to be shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<ChannelSettings>,
    /// Which of that file's channel settings were ignored, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channels_warning: Option<String>,
}

/// An OME-Zarr label image that holds some labels on their image's grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MovedCopy {
    /// The name of the image in whose `labels` it lies.
    pub image: String,
    /// Each level's factors.
    pub levels: Vec<Vec<u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<FactsRecord>,
}

/// What was found in one sample's labels when they were packed, besides their classes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelRecord {
    pub encoding: LabelEncoding,
    pub flaws: LabelFlaws,
}

impl LabelRecord {
    /// The record of a field with these flaws, unless it needs none.
    pub fn of(field: &Field, flaws: LabelFlaws) -> Option<Self> {
        let encoding = field.encoding().filter(|&encoding| encoding != LabelEncoding::Packed)?;
        let is_plain = encoding == LabelEncoding::Ids && field.channels() <= 1 && !field.info().dtype.is_float();
        if is_plain && flaws == LabelFlaws::default() { None } else { Some(Self { encoding, flaws }) }
    }
}

impl Placement {
    /// The placement of a field that is an array of its own, with no levels.
    pub fn new(path: String, field: &Field) -> Self {
        Self {
            path,
            geometry: field.geometry.clone(),
            levels: Vec::new(),
            run: None,
            encoded: None,
            exif: None,
            labels: None,
            facts: None,
            moved: None,
            moved_copy: None,
            channels: field.channel_settings.clone(),
            channels_warning: field.settings_warning.clone(),
        }
    }
}

/// An array in row-major order within the data of a ragged list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RaggedRun {
    /// The index of the array's first element within the data.
    pub start: u64,
    pub shape: Vec<u64>,
}

/// The paths of the arrays and ragged lists of a segment's index. Each has a row for each sample.
pub mod index {
    use crate::layout::is_name;

    /// The ragged list of the samples' ids.
    pub const IDS: &str = "index/ids";

    /// The ragged list of each sample's [`SampleSource`](super::SampleSource), as JSON.
    pub const SOURCES: &str = "index/sources";

    /// The array of a ragged list that has all its rows end to end.
    pub fn ragged_data(list: &str) -> String {
        format!("{list}/data")
    }

    /// The array of a ragged list that says where its rows are: row `n` is `data[offsets[n]:offsets[n + 1]]`.
    pub fn ragged_offsets(list: &str) -> String {
        format!("{list}/offsets")
    }

    /// The ragged list of a column's values. If the column's name is not a valid folder name, its number is used.
    pub fn column(number: usize, name: &str) -> String {
        if is_name(name) { format!("index/columns/{name}") } else { format!("index/columns/{number}") }
    }

    /// The array of a field's ranges, means and windows.
    pub fn summary(field: &str) -> String {
        format!("index/fields/{field}/summary")
    }

    /// The array of a field's histograms.
    pub fn histogram(field: &str) -> String {
        format!("index/fields/{field}/histogram")
    }

    /// The ragged list of the ids in some labels, each with its number of voxels.
    pub fn classes(field: &str) -> String {
        format!("index/fields/{field}/classes")
    }

    /// The array of the hashes of a field's values.
    pub fn digest(field: &str) -> String {
        format!("index/fields/{field}/digest")
    }

    /// The ragged list of a field's thumbnails, which are image files.
    pub fn thumbnail(field: &str) -> String {
        format!("index/fields/{field}/thumbnail")
    }
}
