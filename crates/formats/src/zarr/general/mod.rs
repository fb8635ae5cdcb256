//! The Zarr that other tools write, as a row of the table of formats: versions 2 and 3, and OME-Zarr.

mod array;
mod element;
mod hierarchy;
mod metadata;
mod ome;
mod ome_images;
mod ome_view;
mod pipeline;
mod texts;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use array::ZarrArray;
use element::Element;
use hierarchy::{Hierarchy, Node};
use metadata::Metadata;
use ome::Multiscale;
pub use ome::Well;
pub use ome_images::{OmeImage, OmeImages};
use ome_view::OmeView;
use serde_json::{Map, Value};

use crate::container::{ArrayFile, Format, OpenRequest, Signature};
use crate::error::none_if_missing;
use crate::member::{ArraySummary, HOLDS_TEXT, Member, MemberKind};
use crate::names::member_path;
use crate::{Array, Error, Item, Leaf, NumericArray, Result};

/// Symbolic links can make a hierarchy endless.
const MAX_DEPTH: usize = 32;

pub(crate) const FORMAT: Format = Format {
    name: "Zarr",
    signature: Signature::Folder(|blob| blob.zarr_root().is_some()),
    extensions: &[],
    refused_extensions: &[],
    extension_from_first_bytes: |_| None,
    is_always_single_array: false,
    joins_series: false,
    open: ZarrFile::open,
};

/// A Zarr folder, with all the groups and arrays under it.
#[derive(Clone)]
struct ZarrFile {
    hierarchy: Arc<Hierarchy>,
}

/// A leaf that a walk of the groups has found.
struct FoundLeaf {
    leaf: Leaf,
    /// The path of the OME image whose finest level the leaf is, if it is one.
    finest_level_of: Option<String>,
}

/// An array's place among the levels of an OME image.
struct OmeLevel {
    /// The group that describes the image.
    group: Arc<Node>,
    /// The path of each level from the root, the finest first.
    paths: Vec<String>,
    /// The number of the array's own level.
    number: usize,
}

impl OmeLevel {
    fn image(&self) -> Multiscale<'_> {
        Multiscale::of(&self.group.attributes).expect("the level was found by this description")
    }
}

/// How the files of a version 2 array's chunks are named.
#[derive(Clone, Copy, PartialEq)]
enum ChunkNames {
    AsStated,
    /// As `0/1/2`, although the metadata does not say so.
    Nested,
}

impl ArrayFile for ZarrFile {
    fn item(&self, path: &str) -> Result<Item> {
        let level = self.ome_level(path)?;
        let chunk_names = match &level {
            Some(level) => self.chunk_names(path, level)?,
            None => ChunkNames::AsStated,
        };
        let mut numbers = match self.open_array(path, chunk_names)? {
            Item::Numbers(numbers) => numbers,
            other => return Ok(other),
        };
        numbers.axes = self.hierarchy.node(path)?.dimension_names().and_then(ome::axis_letters);
        if let Some(level) = &level {
            self.add_ome_geometry(level, chunk_names, &mut numbers)?;
            numbers.channel_settings = ome::channel_settings(&level.group.attributes);
        }
        let rank = numbers.array.info().shape.len();
        numbers.axes = numbers.axes.filter(|axes| axes.len() == rank);
        Ok(Item::Numbers(numbers))
    }

    fn is_single_array(&self) -> bool {
        self.hierarchy.node("").is_ok_and(|root| root.array_metadata.is_some())
    }

    /// Of an OME image's resolution levels, only the finest is listed.
    fn leaves(&self) -> Result<Vec<Leaf>> {
        if self.is_single_array() {
            return Ok(vec![Leaf::whole_file()]);
        }
        Ok(self.leaves_under("")?.into_iter().map(|found| found.leaf).collect())
    }

    fn members(&self, group: &str) -> Result<Vec<Member>> {
        self.hierarchy.members_with_implied(group)
    }

    fn describe(&self, path: &str) -> Result<ArraySummary> {
        let metadata = self.metadata(path)?;
        let dtype = match metadata.element {
            Element::Number(dtype) => Ok(dtype),
            _ => Err(HOLDS_TEXT.into()),
        };
        Ok(ArraySummary { shape: metadata.shape, dtype })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        if self.hierarchy.is_implied_group(path)? {
            return Ok(Map::new());
        }
        Ok(self.hierarchy.node(path)?.attributes.clone())
    }

    fn ome_images(&self) -> Result<OmeImages> {
        OmeImages::find(&self.hierarchy)
    }

    fn ome_view(&self, image: &str, other_images: &[String]) -> Option<Box<dyn ArrayFile>> {
        if self.is_single_array() {
            return None;
        }
        Some(Box::new(OmeView::new(self.clone(), image.into(), other_images.into())))
    }
}

impl ZarrFile {
    fn open(request: OpenRequest) -> Result<Box<dyn ArrayFile>> {
        let folder = request.files.first();
        let root = folder.zarr_root().expect("only a Zarr folder has this format's signature");
        Ok(Box::new(Self { hierarchy: Arc::new(Hierarchy::new(folder.name().into(), root)) }))
    }

    fn metadata(&self, path: &str) -> Result<Metadata> {
        let parsed = match &self.hierarchy.node(path)?.array_metadata {
            Some(json) => Metadata::parse(json),
            None => Err("it is a group".into()),
        };
        parsed.map_err(|cause| Error::unsupported(self.hierarchy.display_path(path), cause))
    }

    /// Opens the array at `path` by its own metadata alone, without axes, spacing or levels.
    fn open_array(&self, path: &str, chunk_names: ChunkNames) -> Result<Item> {
        let mut metadata = self.metadata(path)?;
        if chunk_names == ChunkNames::Nested && self.omits_separator(path)? {
            metadata.nest_files();
        }
        let holds_numbers = matches!(metadata.element, Element::Number(_));
        let source = self.hierarchy.source.clone();
        let array =
            ZarrArray::new(self.hierarchy.display_path(path), source, self.hierarchy.folder_key(path), metadata)?;
        if holds_numbers {
            return Ok(Item::Numbers(NumericArray::without_geometry(Arc::new(array))));
        }
        Ok(Item::Strings(texts::into_strings(array)))
    }

    /// Every array under the group `top`, but for the coarser levels of OME images. What OME's metadata names is found
    /// even if the folders on the way to it are no groups.
    fn leaves_under(&self, top: &str) -> Result<Vec<FoundLeaf>> {
        let mut leaves = Vec::new();
        let mut seen_paths = BTreeSet::new();
        let mut groups = VecDeque::from([top.to_owned()]);
        while let Some(group) = groups.pop_front()
            && group.matches('/').count() < MAX_DEPTH
        {
            let node = self.hierarchy.node(&group)?;
            if let Some(image) = Multiscale::of(&node.attributes) {
                seen_paths.extend(image.level_paths().into_iter().map(|path| member_path(&group, path)));
                if let Some(finest) = image.finest_level_path() {
                    let leaf = Leaf::array(member_path(&group, finest));
                    leaves.push(FoundLeaf { leaf, finest_level_of: Some(group.clone()) });
                }
            }
            for Member { name, kind } in self.hierarchy.members(&group)? {
                let path = member_path(&group, &name);
                if !seen_paths.insert(path.clone()) {
                    continue;
                }
                match kind {
                    MemberKind::Group(_) => groups.push_back(path),
                    _ => leaves.push(FoundLeaf { leaf: Leaf { path, kind }, finest_level_of: None }),
                }
            }
            for name in ome::label_names(&node.attributes) {
                let path = member_path(&group, &name);
                if !seen_paths.contains(&path) && self.hierarchy.find(&path)?.is_some() {
                    seen_paths.insert(path.clone());
                    groups.push_back(path);
                }
            }
        }
        Ok(leaves)
    }

    /// Which level of which OME image the array at `path` is, if the metadata of a group above it names it as one.
    fn ome_level(&self, path: &str) -> Result<Option<OmeLevel>> {
        for group_path in path.rmatch_indices('/').map(|(slash, _)| &path[..slash]).chain([""]) {
            let Some(group) = self.hierarchy.find(group_path)? else { continue };
            let Some(image) = Multiscale::of(&group.attributes) else { continue };
            let paths: Vec<String> = image.level_paths().into_iter().map(|own| member_path(group_path, own)).collect();
            if let Some(number) = paths.iter().position(|level_path| level_path == path) {
                return Ok(Some(OmeLevel { group, paths, number }));
            }
        }
        Ok(None)
    }

    /// Whether the array at `path` is of version 2, and does not say how the files of its chunks are named.
    fn omits_separator(&self, path: &str) -> Result<bool> {
        let node = self.hierarchy.node(path)?;
        let omits = |json: &Value| json["zarr_format"] == 2 && json["dimension_separator"].is_null();
        Ok(node.array_metadata.as_ref().is_some_and(omits))
    }

    /// How the chunks of an OME image's level are named.
    ///
    /// From version 0.2 on, OME-Zarr nests them in folders, and early writers did so without saying it in `.zarray`.
    /// Others took Zarr's default. The wrong choice would read as an empty image, so the files decide.
    fn chunk_names(&self, path: &str, level: &OmeLevel) -> Result<ChunkNames> {
        if !self.omits_separator(path)? {
            return Ok(ChunkNames::AsStated);
        }
        let source = &self.hierarchy.source;
        let folder = self.hierarchy.folder_key(path);
        let first_position = vec!["0"; self.metadata(path)?.shape.len().max(1)];
        let has_first_chunk = |separator: &str| {
            let file = source.open(&format!("{folder}{}", first_position.join(separator)));
            none_if_missing(file.and_then(|blob| blob.size_bytes())).map(|size_bytes| size_bytes.is_some())
        };
        if has_first_chunk(".")? {
            return Ok(ChunkNames::AsStated);
        }
        let is_nested = match source.children(&folder) {
            Ok(children) => children.iter().any(|child| child.is_folder && child.name.parse::<u64>().is_ok()),
            Err(error) if error.is_outage() => return Err(error),
            Err(_) => has_first_chunk("/")? || level.image().implies_nested_chunks(),
        };
        Ok(if is_nested { ChunkNames::Nested } else { ChunkNames::AsStated })
    }

    /// Gives the array of a level its image's axes, spacing, origin and coarser levels.
    fn add_ome_geometry(&self, own: &OmeLevel, chunk_names: ChunkNames, numbers: &mut NumericArray) -> Result<()> {
        let image = own.image();
        let rank = numbers.array.info().shape.len();
        if let Some(axes) = image.axes().filter(|axes| axes.len() == rank) {
            numbers.axes = Some(axes);
        }
        let own_scale = image.scale(own.number, rank);
        if let Some(scale) = &own_scale
            && let Some(axes) = &numbers.axes
            && let Some(spacing) = image.spatial_lengths(scale, axes)
        {
            numbers.spacing = Some((spacing, image.unit().into()));
            let translation = image.translation(own.number, rank);
            let origin = image.spatial_lengths(&translation, axes);
            numbers.origin = origin.filter(|origin| origin.iter().any(|&position| position != 0.0));
        }
        // A level that is missing, or unlike the others, is left out. That only makes browsing slower.
        for (level, level_path) in own.paths.iter().enumerate().skip(own.number + 1) {
            let coarser = match self.open_array(level_path, chunk_names) {
                Ok(Item::Numbers(coarser)) => coarser,
                Err(error) if error.is_outage() => return Err(error),
                _ => break,
            };
            if !can_be_level_of(&*coarser.array, &*numbers.array) {
                continue;
            }
            let factors = match (&own_scale, image.scale(level, rank)) {
                (Some(own), Some(theirs)) => theirs.iter().zip(own).map(|(theirs, own)| theirs / own).collect(),
                _ => shape_ratios(&*numbers.array, &*coarser.array),
            };
            numbers.levels.push((coarser.array, factors));
        }
        Ok(())
    }
}

fn can_be_level_of(coarser: &dyn Array, finer: &dyn Array) -> bool {
    let coarser = coarser.info();
    let finer = finer.info();
    coarser.shape.len() == finer.shape.len() && coarser.dtype == finer.dtype && !coarser.shape.contains(&0)
}

/// How many times longer `finer` is than `coarser` along each axis.
fn shape_ratios(finer: &dyn Array, coarser: &dyn Array) -> Vec<f64> {
    finer
        .info()
        .shape
        .iter()
        .zip(&coarser.info().shape)
        .map(|(&finer, &coarser)| finer as f64 / coarser as f64)
        .collect()
}
