//! Other tools' Zarr: versions 2 and 3, and OME-Zarr.

mod array;
mod metadata;
mod ome;
mod pipeline;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use array::Foreign;
use metadata::{Element, Metadata};
use ome::Multiscale;
use serde_json::{Map, Value};

use crate::hdf5::{Dataset, Member, MemberKind};
use crate::{Error, Item, Result, Source};

/// The files that make a folder a Zarr node.
pub(crate) const MARKERS: [&str; 3] = ["zarr.json", ".zgroup", ".zarray"];

/// Symbolic links can make a hierarchy endless.
const MAX_DEPTH: usize = 32;

/// Paths start at the root, as HDF5's do.
pub(crate) struct Hierarchy {
    name: String,
    source: Arc<dyn Source>,
    /// Its folder within the source, with a `/` at its end unless it is empty.
    root: String,
    /// One of [`MARKERS`], which gives the version.
    marker: String,
    nodes: Mutex<HashMap<String, Option<Arc<Node>>>>,
}

struct Node {
    attributes: Map<String, Value>,
    /// `None` is a group.
    array: Option<Value>,
    /// The paths of what consolidated metadata lists under it.
    listed: Vec<String>,
}

fn joined(group: &str, name: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{group}/{name}") }
}

impl Hierarchy {
    /// `marker` is the key of the root's metadata.
    pub(crate) fn new(name: String, source: Arc<dyn Source>, marker: &str) -> Self {
        let (root, marker) = marker.split_at(marker.rfind('/').map_or(0, |slash| slash + 1));
        Self { name, source, root: root.into(), marker: marker.into(), nodes: Mutex::default() }
    }

    pub(crate) fn place(&self, path: &str) -> String {
        if path.is_empty() { self.name.clone() } else { format!("{}: /{path}", self.name) }
    }

    fn folder(&self, path: &str) -> String {
        format!("{}{}", self.root, joined(path, ""))
    }

    fn json(&self, path: &str, name: &str) -> Result<Option<Value>> {
        let read = self.source.open(&(self.folder(path) + name)).and_then(|blob| Ok((blob.read_all()?, blob)));
        match read {
            Err(Error::Missing { .. }) => Ok(None),
            Err(error) => Err(error),
            Ok((bytes, blob)) => crate::table::json::parse(&String::from_utf8_lossy(&bytes), 1)
                .map(Some)
                .map_err(|(line, cause)| Error::damaged(format!("{}:{line}", blob.name()), cause)),
        }
    }

    fn find(&self, path: &str) -> Result<Option<Arc<Node>>> {
        let nodes = || self.nodes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(node) = nodes().get(path) {
            return Ok(node.clone());
        }
        let keys =
            |listed: &Value| Vec::from_iter(listed.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
        let object = |value: Value| if let Value::Object(members) = value { members } else { Map::new() };
        let node = if self.marker == MARKERS[0] {
            self.json(path, MARKERS[0])?.filter(Value::is_object).map(|mut metadata| Node {
                attributes: object(metadata["attributes"].take()),
                listed: keys(&metadata["consolidated_metadata"]["metadata"]),
                array: Some(metadata).filter(|metadata| metadata["node_type"] != "group"),
            })
        } else {
            let array = self.json(path, ".zarray")?;
            let exists = array.is_some() || self.json(path, ".zgroup")?.is_some();
            let listed = if array.is_none() && path.is_empty() { self.json(path, ".zmetadata")? } else { None };
            let listed = keys(&listed.unwrap_or_default()["metadata"]);
            let listed = listed.iter().filter_map(|key| Some(key.rsplit_once('/')?.0.to_owned())).collect();
            exists.then(|| self.json(path, ".zattrs")).transpose()?.map(|attributes| Node {
                attributes: object(attributes.unwrap_or_default()),
                array,
                listed,
            })
        };
        Ok(nodes().entry(path.into()).or_insert(node.map(Arc::new)).clone())
    }

    fn node(&self, path: &str) -> Result<Arc<Node>> {
        self.find(path)?.ok_or_else(|| Error::Missing { place: self.place(path) })
    }

    pub(crate) fn is_array(&self) -> bool {
        self.node("").is_ok_and(|root| root.array.is_some())
    }

    pub(crate) fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        Ok(self.node(path)?.attributes.clone())
    }

    /// Where folders cannot be listed, they are those that some metadata names.
    pub(crate) fn members(&self, group: &str) -> Result<Vec<Member>> {
        let node = self.node(group)?;
        let mut names = BTreeSet::from_iter(ome::label_names(&node.attributes));
        let mut add = |path: &str| names.insert(path.split('/').next().unwrap_or("").to_owned());
        for path in
            Multiscale::of(&node.attributes).iter().flat_map(|image| image.paths().into_iter().chain(["labels"]))
        {
            add(path);
        }
        for end in [0, group.len()].into_iter().chain(group.match_indices('/').map(|(slash, _)| slash)) {
            let within = joined(group[end..].trim_start_matches('/'), "");
            self.find(&group[..end])?
                .iter()
                .flat_map(|above| &above.listed)
                .filter_map(|path| path.strip_prefix(&within))
                .for_each(|path| _ = add(path));
        }
        match self.source.children(&self.folder(group)) {
            Ok(children) => names.extend(children.into_iter().filter(|child| child.is_folder).map(|child| child.name)),
            Err(error) if names.is_empty() => return Err(error),
            Err(_) => {}
        }
        let mut members = Vec::new();
        for name in names.into_iter().filter(|name| !name.is_empty() && name != "..") {
            let kind = match self.find(&joined(group, &name)) {
                Ok(None) => continue,
                Ok(Some(node)) if node.array.is_none() => MemberKind::Group(0),
                _ => MemberKind::Dataset,
            };
            members.push(Member { name, kind });
        }
        members.sort_by(|a, b| natord::compare(&a.name, &b.name));
        Ok(members)
    }

    /// An image's finest level stands for all of them.
    pub(crate) fn leaves(&self) -> Result<Vec<(String, MemberKind)>> {
        if self.is_array() {
            return Ok(vec![(String::new(), MemberKind::Dataset)]);
        }
        let (mut leaves, mut coarser, mut groups) = (Vec::new(), BTreeSet::new(), VecDeque::from([String::new()]));
        while let Some(group) = groups.pop_front().filter(|group| group.matches('/').count() < MAX_DEPTH) {
            let node = self.node(&group)?;
            coarser.extend(
                Multiscale::of(&node.attributes)
                    .iter()
                    .flat_map(Multiscale::paths)
                    .skip(1)
                    .map(|path| joined(&group, path)),
            );
            for Member { name, kind } in self.members(&group)? {
                match (joined(&group, &name), kind) {
                    (path, MemberKind::Group(_)) => groups.push_back(path),
                    (path, kind) => leaves.extend((!coarser.contains(&path)).then_some((path, kind))),
                }
            }
        }
        Ok(leaves)
    }

    fn metadata(&self, path: &str) -> Result<Result<Metadata, String>> {
        Ok(self.node(path)?.array.as_ref().map_or_else(|| Err("it is a group".into()), Metadata::parse))
    }

    pub(crate) fn describe(&self, path: &str) -> Result<Dataset> {
        let Metadata { shape, element, .. } =
            self.metadata(path)?.map_err(|cause| Error::unsupported(self.place(path), cause))?;
        Ok(Dataset { shape, dtype: if let Element::Number(dtype) = element { Ok(dtype) } else { Err("text".into()) } })
    }

    fn plain_item(&self, path: &str) -> Result<Item> {
        let metadata = self.metadata(path)?.map_err(|cause| Error::unsupported(self.place(path), cause))?;
        Foreign::open(self.place(path), self.source.clone(), self.folder(path), metadata)
    }

    pub(crate) fn item(&self, path: &str) -> Result<Item> {
        let mut numbers = match self.plain_item(path)? {
            Item::Numbers(numbers) => numbers,
            other => return Ok(other),
        };
        let (node, shape) = (self.node(path)?, numbers.array.info().shape.clone());
        let names = node
            .array
            .as_ref()
            .and_then(|array| array.get("dimension_names"))
            .or(node.attributes.get("_ARRAY_DIMENSIONS"));
        numbers.axes = names
            .and_then(Value::as_array)
            .and_then(|names| ome::letters(names.iter().map(|name| name.as_str().unwrap_or(""))));

        for end in path.rmatch_indices('/').map(|(slash, _)| slash).chain([0]).take(2).filter(|_| !path.is_empty()) {
            let (group, Some(above)) = (&path[..end], self.find(&path[..end])?) else { continue };
            let Some(image) = Multiscale::of(&above.attributes) else { continue };
            let paths = Vec::from_iter(image.paths().into_iter().map(|level| joined(group, level)));
            let Some(own) = paths.iter().position(|level| level == path) else { continue };
            numbers.axes = image.axes().or(numbers.axes);
            let scale = image.scale(own, shape.len());
            let space = |(scale, axes): (&Vec<f64>, &String)| {
                axes.chars().zip(scale).filter(|(letter, _)| "xyz".contains(*letter)).map(|(_, step)| *step).collect()
            };
            numbers.spacing =
                scale.as_ref().zip(numbers.axes.as_ref()).map(space).map(|spacing| (spacing, image.unit().into()));
            // A level that is missing or unlike the others only makes browsing slower.
            for (level, path) in paths.iter().enumerate().skip(own + 1) {
                let Ok(Item::Numbers(coarser)) = self.plain_item(path) else { break };
                let (info, stated) = (coarser.array.info(), scale.as_ref().zip(image.scale(level, shape.len())));
                if (info.shape.len(), info.dtype) == (shape.len(), numbers.array.info().dtype)
                    && !info.shape.contains(&0)
                {
                    let factor = |axis: usize| {
                        stated
                            .as_ref()
                            .map_or(shape[axis] as f64 / info.shape[axis] as f64, |(own, its)| its[axis] / own[axis])
                    };
                    numbers.levels.push((coarser.array.clone(), (0..shape.len()).map(factor).collect()));
                }
            }
            break;
        }
        numbers.axes = numbers.axes.filter(|axes| axes.len() == shape.len());
        Ok(Item::Numbers(numbers))
    }
}
