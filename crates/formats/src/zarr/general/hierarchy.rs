//! Finding the groups and arrays of a Zarr folder, and reading their metadata files in either version of Zarr.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};

use super::ome;
use crate::error::none_if_missing;
use crate::lock::lock;
use crate::member::{Member, MemberKind};
use crate::names::{display_path, file_name_of, folder_of, member_path};
use crate::table::parse_python_json;
use crate::{Error, Result, Source, ZarrRoot};

/// The one metadata file of each group and array in version 3.
const VERSION_3_METADATA: &str = "zarr.json";

/// Series that nothing lists are asked for one by one, and a server may answer for any name.
const MAX_UNLISTED_SERIES: usize = 100_000;

#[derive(Clone, Copy)]
enum Version {
    Two,
    Three,
}

/// The tree of nodes under a Zarr folder. Paths start at the root without a leading `/`, as those within HDF5 do.
pub(super) struct Hierarchy {
    /// What messages call the root.
    name: String,
    pub(super) source: Arc<dyn Source>,
    /// The key of the root's folder, which is empty or ends with `/`.
    root_key: String,
    version: Version,
    /// What was found at each path that has been looked at.
    nodes: Mutex<HashMap<String, Option<Arc<Node>>>>,
    /// What [`Self::group_attributes`] has read, by path.
    version_2_attributes: Mutex<HashMap<String, Map<String, Value>>>,
}

/// A group or an array.
pub(super) struct Node {
    pub(super) attributes: Map<String, Value>,
    /// The content of an array's `.zarray` or `zarr.json`. A group has none.
    pub(super) array_metadata: Option<Value>,
    /// The paths, from this node, of the nodes that its consolidated metadata or its OME attributes name.
    named_paths: Vec<String>,
}

impl Node {
    fn new(attributes: Map<String, Value>, array_metadata: Option<Value>, consolidated_paths: Vec<String>) -> Self {
        let named_paths = [consolidated_paths, ome::named_paths(&attributes)].concat();
        Self { attributes, array_metadata, named_paths }
    }

    /// The names of an array's axes, from version 3's own member or from the attribute that xarray writes.
    pub(super) fn dimension_names(&self) -> Option<impl Iterator<Item = &str>> {
        let own = self.array_metadata.as_ref().and_then(|metadata| metadata.get("dimension_names"));
        let names = own.or(self.attributes.get("_ARRAY_DIMENSIONS"))?.as_array()?;
        Some(names.iter().map(|name| name.as_str().unwrap_or("")))
    }
}

impl Hierarchy {
    pub(super) fn new(name: String, root: &ZarrRoot) -> Self {
        let version = if file_name_of(&root.marker_key) == VERSION_3_METADATA { Version::Three } else { Version::Two };
        let root_key = folder_of(&root.marker_key).into();
        let source = root.source.clone();
        Self { name, source, root_key, version, nodes: Mutex::default(), version_2_attributes: Mutex::default() }
    }

    /// What messages call the node at `path`.
    pub(super) fn display_path(&self, path: &str) -> String {
        display_path(&self.name, path)
    }

    /// The key of the folder of the node at `path`, which is empty or ends with `/`.
    pub(super) fn folder_key(&self, path: &str) -> String {
        format!("{}{}", self.root_key, as_prefix(path))
    }

    /// The node at `path`, which must exist.
    pub(super) fn node(&self, path: &str) -> Result<Arc<Node>> {
        self.find(path)?.ok_or_else(|| Error::missing(self.display_path(path)))
    }

    /// The node at `path`, if there is one. Its metadata is read only once.
    pub(super) fn find(&self, path: &str) -> Result<Option<Arc<Node>>> {
        if let Some(node) = lock(&self.nodes).get(path) {
            return Ok(node.clone());
        }
        let node = match self.version {
            Version::Two => self.read_version_2_node(path)?,
            Version::Three => self.read_version_3_node(path)?,
        };
        Ok(lock(&self.nodes).entry(path.into()).or_insert(node.map(Arc::new)).clone())
    }

    /// The attributes of the group at `path`, which are empty if there is no such group. This reads one file, where
    /// finding a node of version 2 reads three.
    pub(super) fn group_attributes(&self, path: &str) -> Result<Map<String, Value>> {
        if let Version::Three = self.version {
            return Ok(self.find(path)?.map(|node| node.attributes.clone()).unwrap_or_default());
        }
        if let Some(attributes) = lock(&self.version_2_attributes).get(path) {
            return Ok(attributes.clone());
        }
        let attributes = into_object(self.read_json(path, ".zattrs")?.unwrap_or_default());
        lock(&self.version_2_attributes).insert(path.into(), attributes.clone());
        Ok(attributes)
    }

    /// The paths of the series that bioformats2raw lists, if it wrote the folder and lists them.
    pub(super) fn listed_series(&self) -> Result<Option<Vec<String>>> {
        if !ome::is_from_bioformats2raw(&self.node("")?.attributes) {
            return Ok(None);
        }
        Ok(ome::series(&self.group_attributes("OME")?))
    }

    fn read_version_3_node(&self, path: &str) -> Result<Option<Node>> {
        let Some(mut metadata) = self.read_json(path, VERSION_3_METADATA)?.filter(Value::is_object) else {
            return Ok(None);
        };
        let attributes = into_object(metadata["attributes"].take());
        let consolidated_paths = keys_of(&metadata["consolidated_metadata"]["metadata"]).map(Into::into).collect();
        let array_metadata = if metadata["node_type"] == "group" { None } else { Some(metadata) };
        Ok(Some(Node::new(attributes, array_metadata, consolidated_paths)))
    }

    fn read_version_2_node(&self, path: &str) -> Result<Option<Node>> {
        let array_metadata = self.read_json(path, ".zarray")?;
        let exists = array_metadata.is_some() || self.read_json(path, ".zgroup")?.is_some();
        let mut consolidated_paths = Vec::new();
        if path.is_empty()
            && array_metadata.is_none()
            && let Some(consolidated) = self.read_json(path, ".zmetadata")?
        {
            // Its keys are those of metadata files, such as `a/b/.zarray`.
            for key in keys_of(&consolidated["metadata"]) {
                if let Some((node_path, _)) = key.rsplit_once('/') {
                    consolidated_paths.push(node_path.to_owned());
                }
            }
        }
        if !exists {
            return Ok(None);
        }
        let attributes = into_object(self.read_json(path, ".zattrs")?.unwrap_or_default());
        Ok(Some(Node::new(attributes, array_metadata, consolidated_paths)))
    }

    /// Parses the metadata file `file_name` of the node at `path`, if there is such a file.
    fn read_json(&self, path: &str, file_name: &str) -> Result<Option<Value>> {
        let key = self.folder_key(path) + file_name;
        let Some(blob) = none_if_missing(self.source.open(&key))? else { return Ok(None) };
        let Some(bytes) = none_if_missing(blob.read_all())? else { return Ok(None) };
        let json =
            parse_python_json(&String::from_utf8_lossy(&bytes), 1).map_err(|error| error.in_file(blob.name()))?;
        Ok(Some(json))
    }

    /// The groups and arrays directly in `group`. If the source cannot list folders, only the members that are named in
    /// consolidated or OME metadata are found.
    pub(super) fn members(&self, group: &str) -> Result<Vec<Member>> {
        self.node(group)?;
        self.listed_members(group)
    }

    /// As [`Self::members`], without asking that `group` has metadata.
    fn listed_members(&self, group: &str) -> Result<Vec<Member>> {
        let mut names = self.member_names_in_metadata(group)?;
        match self.source.children(&self.folder_key(group)) {
            Ok(children) => names.extend(children.into_iter().filter(|child| child.is_folder).map(|child| child.name)),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => {
                names.extend(self.unlisted_series(group)?);
                if names.is_empty() && !ome::lists_labels(&self.node(group)?.attributes) {
                    return Err(error);
                }
            }
        }
        let mut members = Vec::new();
        for name in names {
            if !is_member_name(&name) {
                continue;
            }
            let kind = match self.find(&member_path(group, &name)) {
                Ok(None) => continue,
                // Zarr has no links, so its groups need no numbers to tell them apart.
                Ok(Some(node)) if node.array_metadata.is_none() => MemberKind::Group(0),
                Err(error) if error.is_outage() => return Err(error),
                // A node with damaged metadata is listed as an array, and opening it will report the error.
                Ok(Some(_)) | Err(_) => MemberKind::Dataset,
            };
            members.push(Member { name, kind });
        }
        members.sort_by(|a, b| natord::compare(&a.name, &b.name));
        Ok(members)
    }

    /// As [`Self::members`], with the implied groups too. `group` may be one itself.
    pub(super) fn members_with_implied(&self, group: &str) -> Result<Vec<Member>> {
        let mut members =
            if self.is_implied_group(group)? { self.listed_members(group)? } else { self.members(group)? };
        let listed = BTreeSet::from_iter(members.iter().map(|member| member.name.clone()));
        for name in self.member_names_in_metadata(group)? {
            if !listed.contains(&name) && is_member_name(&name) && self.is_implied_group(&member_path(group, &name))? {
                members.push(Member { name, kind: MemberKind::Group(0) });
            }
        }
        Ok(members)
    }

    /// Whether the folder at `path` has no metadata of its own, but leads to a node that other metadata names. Many
    /// writers leave the rows of a plate like that.
    pub(super) fn is_implied_group(&self, path: &str) -> Result<bool> {
        if self.find(path)?.is_some() {
            return Ok(false);
        }
        for below in self.named_paths_under(path)? {
            match self.find(&member_path(path, &below)) {
                Ok(None) => {}
                Err(error) if error.is_outage() => return Err(error),
                Ok(Some(_)) | Err(_) => return Ok(true),
            }
        }
        Ok(false)
    }

    /// The names of bioformats2raw's series, if `group` is the root of a folder that cannot be listed. Series that no
    /// metadata names are numbered from 0 without a gap.
    fn unlisted_series(&self, group: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if !group.is_empty() || !ome::named_paths(&self.node(group)?.attributes).is_empty() {
            return Ok(names);
        }
        if let Some(listed) = self.listed_series()? {
            return Ok(listed.iter().map(|path| first_part(path)).collect());
        }
        while names.len() < MAX_UNLISTED_SERIES {
            let name = names.len().to_string();
            if ome::Multiscale::of(&self.group_attributes(&name)?).is_none() {
                return Ok(names);
            }
            names.push(name);
        }
        Err(Error::unsupported(&self.name, format!("its series are past the limit of {MAX_UNLISTED_SERIES}")))
    }

    /// The names that may be members of `group`, according to the OME attributes and the consolidated metadata of the
    /// group and its ancestors.
    fn member_names_in_metadata(&self, group: &str) -> Result<BTreeSet<String>> {
        Ok(self.named_paths_under(group)?.iter().map(|path| first_part(path)).collect())
    }

    /// The paths, from `group`, of all that such metadata names within it.
    fn named_paths_under(&self, group: &str) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        let slashes = group.match_indices('/').map(|(slash, _)| slash);
        for ancestor_len in [0, group.len()].into_iter().chain(slashes) {
            let (ancestor, below_ancestor) = group.split_at(ancestor_len);
            let Some(ancestor) = self.find(ancestor)? else { continue };
            let prefix = as_prefix(below_ancestor.trim_start_matches('/'));
            let paths_in_group = ancestor.named_paths.iter().filter_map(|path| path.strip_prefix(&prefix));
            paths.extend(paths_in_group.map(str::to_owned));
        }
        Ok(paths)
    }
}

/// What the paths of a group's members start with: the group's path and a `/`, or nothing for the root.
fn as_prefix(group: &str) -> String {
    member_path(group, "")
}

/// Whether a name can be that of a node inside a group.
fn is_member_name(name: &str) -> bool {
    !name.is_empty() && name != ".."
}

fn first_part(path: &str) -> String {
    path.split('/').next().unwrap_or("").to_owned()
}

/// The keys of a JSON object. Any other value has none.
fn keys_of(value: &Value) -> impl Iterator<Item = &str> {
    value.as_object().into_iter().flat_map(Map::keys).map(String::as_str)
}

/// The members of a JSON object. Any other value has none.
fn into_object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}
