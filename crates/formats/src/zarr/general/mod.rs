//! The Zarr that other tools write, as a row of the table of formats: versions 2 and 3, and OME-Zarr.

mod array;
mod element;
mod hierarchy;
mod metadata;
mod ome;
mod pipeline;
mod texts;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use array::ZarrArray;
use element::Element;
use hierarchy::Hierarchy;
use metadata::Metadata;
use ome::Multiscale;
use serde_json::{Map, Value};

use crate::container::{ArrayFile, Format, OpenRequest, Signature};
use crate::member::{ArraySummary, HOLDS_TEXT, Member, MemberKind};
use crate::names::member_path;
use crate::{Array, Error, Item, Leaf, NumericArray, Result};

/// Symbolic links can make a hierarchy endless.
const MAX_DEPTH: usize = 32;

/// The group that describes an OME image is at most this many folders above each of the image's arrays.
const MAX_GROUPS_ABOVE: usize = 2;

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
struct ZarrFile {
    hierarchy: Hierarchy,
}

impl ArrayFile for ZarrFile {
    fn item(&self, path: &str) -> Result<Item> {
        let mut numbers = match self.open_array(path)? {
            Item::Numbers(numbers) => numbers,
            other => return Ok(other),
        };
        numbers.axes = self.hierarchy.node(path)?.dimension_names().and_then(ome::axis_letters);
        self.add_ome_geometry(path, &mut numbers)?;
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
        let mut leaves = Vec::new();
        let mut coarser_levels = BTreeSet::new();
        let mut groups = VecDeque::from([String::new()]);
        while let Some(group) = groups.pop_front()
            && group.matches('/').count() < MAX_DEPTH
        {
            if let Some(image) = Multiscale::of(&self.hierarchy.node(&group)?.attributes) {
                coarser_levels.extend(image.level_paths().into_iter().skip(1).map(|path| member_path(&group, path)));
            }
            for Member { name, kind } in self.hierarchy.members(&group)? {
                let path = member_path(&group, &name);
                if let MemberKind::Group(_) = kind {
                    groups.push_back(path);
                } else if !coarser_levels.contains(&path) {
                    leaves.push(Leaf { path, kind });
                }
            }
        }
        Ok(leaves)
    }

    fn members(&self, group: &str) -> Result<Vec<Member>> {
        self.hierarchy.members(group)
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
        Ok(self.hierarchy.node(path)?.attributes.clone())
    }
}

impl ZarrFile {
    fn open(request: OpenRequest) -> Result<Box<dyn ArrayFile>> {
        let folder = request.files.first();
        let root = folder.zarr_root().expect("only a Zarr folder has this format's signature");
        Ok(Box::new(Self { hierarchy: Hierarchy::new(folder.name().into(), root) }))
    }

    fn metadata(&self, path: &str) -> Result<Metadata> {
        let parsed = match &self.hierarchy.node(path)?.array_metadata {
            Some(json) => Metadata::parse(json),
            None => Err("it is a group".into()),
        };
        parsed.map_err(|cause| Error::unsupported(self.hierarchy.display_path(path), cause))
    }

    /// Opens the array at `path` by its own metadata alone, without axes, spacing or levels.
    fn open_array(&self, path: &str) -> Result<Item> {
        let metadata = self.metadata(path)?;
        let holds_numbers = matches!(metadata.element, Element::Number(_));
        let source = self.hierarchy.source.clone();
        let array =
            ZarrArray::new(self.hierarchy.display_path(path), source, self.hierarchy.folder_key(path), metadata)?;
        if holds_numbers {
            return Ok(Item::Numbers(NumericArray::without_geometry(Arc::new(array))));
        }
        Ok(Item::Strings(texts::into_strings(array)))
    }

    /// If the array at `path` is a level of an OME image, gives it that image's axes, spacing and coarser levels.
    fn add_ome_geometry(&self, path: &str, numbers: &mut NumericArray) -> Result<()> {
        if path.is_empty() {
            return Ok(());
        }
        let groups_above = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]).chain([""]);
        for group in groups_above.take(MAX_GROUPS_ABOVE) {
            let Some(node) = self.hierarchy.find(group)? else { continue };
            let Some(image) = Multiscale::of(&node.attributes) else { continue };
            let level_paths: Vec<String> = image.level_paths().into_iter().map(|own| member_path(group, own)).collect();
            let Some(own_level) = level_paths.iter().position(|level_path| level_path == path) else { continue };

            if let Some(axes) = image.axes() {
                numbers.axes = Some(axes);
            }
            let rank = numbers.array.info().shape.len();
            let own_scale = image.scale(own_level, rank);
            if let Some(scale) = &own_scale
                && let Some(axes) = &numbers.axes
            {
                numbers.spacing = Some((ome::spatial_steps(scale, axes), image.unit().into()));
            }
            // A level that is missing, or unlike the others, is left out. That only makes browsing slower.
            for (level, level_path) in level_paths.iter().enumerate().skip(own_level + 1) {
                let Ok(Item::Numbers(coarser)) = self.open_array(level_path) else { break };
                if !can_be_level_of(&*coarser.array, &*numbers.array) {
                    continue;
                }
                let factors = match (&own_scale, image.scale(level, rank)) {
                    (Some(own), Some(theirs)) => theirs.iter().zip(own).map(|(theirs, own)| theirs / own).collect(),
                    _ => shape_ratios(&*numbers.array, &*coarser.array),
                };
                numbers.levels.push((coarser.array, factors));
            }
            break;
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
