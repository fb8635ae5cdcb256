//! Lists every object of an HDF5 file, and every name by which links reach it.
//!
//! Zarr has no links, so an object appears in full in the store under each of its names. The exception is a group that
//! would contain itself, or that is repeated too often: such a name only records where the group's members are.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use patchlens_formats::Error as FormatError;
use patchlens_hint::Message;

use crate::error::Error;
use crate::libhdf5::{Hdf5Folder, Hdf5Result, Object, ObjectClass, ObjectIdentity, ObjectLocation};
use crate::loss::Loss;
use crate::names::{self, NodeName};

/// Links between groups can multiply names without end. Past this many repeats, no group's members are repeated.
const MAX_REPEATED_NAMES: usize = 100_000;

/// File systems take paths of 4096 bytes, of which the store's own path needs some.
const MAX_PATH_BYTES: usize = 3000;

/// The objects and names of one file. They refer to one another by their numbers in `objects` and `names`.
pub(super) struct Hierarchy {
    pub(super) folder: Arc<Hdf5Folder>,
    /// What messages call the file.
    pub(super) file_name: String,
    /// The objects, starting with the root group.
    pub(super) objects: Vec<FoundObject>,
    /// The names, the shallowest first, starting with the root's.
    pub(super) names: Vec<ObjectName>,
    object_numbers: HashMap<ObjectIdentity, usize>,
    /// The names that lead to nothing, or that cannot be kept.
    pub(super) losses: Vec<Loss>,
}

/// A group, a dataset or a named datatype.
pub(super) struct FoundObject {
    location: ObjectLocation,
    pub(super) class: ObjectClass,
    /// The numbers of its names. It has none if all its paths are too long.
    pub(super) names: Vec<usize>,
    /// A group's members, once they have been listed.
    members: Option<Arc<[Member]>>,
}

/// A link within a group.
struct Member {
    name: Vec<u8>,
    /// The number of the object that the link leads to, or why it leads to none.
    object: Hdf5Result<usize>,
}

/// One path by which an object is reached.
#[derive(Default)]
pub(super) struct ObjectName {
    /// The path in the store, from the file's own group.
    pub(super) path: String,
    /// The path in the HDF5 file, for messages.
    hdf5_path: String,
    /// The whole of the path's last part, if that had to be shortened.
    pub(super) unshortened: Option<String>,
    /// The number of the object.
    object: usize,
    /// The number of the name of the group that this one is in.
    parent: Option<usize>,
    /// If the group's members are not repeated under this name, the number of the name under which they are stored.
    pub(super) members_at: Option<usize>,
}

impl Hierarchy {
    /// The number of the root group among the objects.
    pub(super) const ROOT: usize = 0;

    /// Walks the file at `path`, breadth first.
    pub(super) fn read(folder: Arc<Hdf5Folder>, path: &Path, file_name: &str) -> Hdf5Result<Self> {
        let root = folder.root(path)?;
        let mut hierarchy = Self {
            folder,
            file_name: file_name.into(),
            objects: Vec::new(),
            names: Vec::new(),
            object_numbers: HashMap::new(),
            losses: Vec::new(),
        };
        let object = hierarchy.register_object(root);
        hierarchy.add_name(ObjectName { object, ..ObjectName::default() });

        // The list of names is also the queue of the groups that are still to be visited.
        let mut repeated_names = 0;
        let mut name = 0;
        while name < hierarchy.names.len() {
            hierarchy.visit_if_group(name, &mut repeated_names);
            name += 1;
        }
        Ok(hierarchy)
    }

    /// Adds the names of a group's members under `name`, or else records which other name has them.
    fn visit_if_group(&mut self, name: usize, repeated_names: &mut usize) {
        let ObjectName { object, parent, .. } = self.names[name];
        if self.objects[object].class != ObjectClass::Group {
            return;
        }
        let mut ancestors = std::iter::successors(parent, |&ancestor| self.names[ancestor].parent);
        if let Some(ancestor) = ancestors.find(|&ancestor| self.names[ancestor].object == object) {
            self.names[name].members_at = Some(ancestor);
            return;
        }
        let first_name = self.objects[object].names[0];
        let is_repeat = name != first_name;
        if is_repeat && *repeated_names > MAX_REPEATED_NAMES {
            self.names[name].members_at = Some(first_name);
            return;
        }

        let count_before = self.names.len();
        if let Err(cause) = self.add_member_names(name) {
            self.losses.push(self.loss(name, "/*", cause));
        }
        if is_repeat {
            *repeated_names += self.names.len() - count_before;
        }
    }

    /// The number of an object, which is added if it has not been seen under another name.
    fn register_object(&mut self, object: Object) -> usize {
        let Object { identity, location, class, .. } = object;
        *self.object_numbers.entry(identity).or_insert_with(|| {
            self.objects.push(FoundObject { location, class, names: Vec::new(), members: None });
            self.objects.len() - 1
        })
    }

    fn add_name(&mut self, name: ObjectName) {
        self.objects[name.object].names.push(self.names.len());
        self.names.push(name);
    }

    /// The members of a group, which are read from the file only once however many names the group has.
    fn members(&mut self, group: usize) -> Hdf5Result<Arc<[Member]>> {
        if let Some(members) = &self.objects[group].members {
            return Ok(members.clone());
        }
        let opened = self.open(group)?;
        let mut members = Vec::new();
        for name in opened.member_names()? {
            let object = opened.at(&name).map(|member| self.register_object(member));
            members.push(Member { name, object });
        }
        Ok(self.objects[group].members.insert(members.into()).clone())
    }

    fn add_member_names(&mut self, parent: usize) -> Hdf5Result<()> {
        for member in self.members(self.names[parent].object)?.iter() {
            let NodeName { folder, unshortened } = names::node_name(&member.name);
            let path = names::join(&self.names[parent].path, &folder);
            let suffix = format!("/{}", String::from_utf8_lossy(&member.name));
            match &member.object {
                Err(cause) => self.losses.push(self.loss(parent, &suffix, cause)),
                Ok(_) if path.len() > MAX_PATH_BYTES => {
                    let cause = format!("its path is past the limit of {MAX_PATH_BYTES} bytes");
                    self.losses.push(self.loss(parent, &suffix, cause));
                }
                &Ok(object) => self.add_name(ObjectName {
                    path,
                    hdf5_path: format!("{}{suffix}", self.names[parent].hdf5_path),
                    unshortened,
                    object,
                    parent: Some(parent),
                    members_at: None,
                }),
            }
        }
        Ok(())
    }

    /// The numbers of the objects that have a name, and so appear in the store.
    pub(super) fn named_objects(&self) -> impl Iterator<Item = usize> {
        (0..self.objects.len()).filter(|&object| !self.objects[object].names.is_empty())
    }

    pub(super) fn is_dataset(&self, object: usize) -> bool {
        self.objects[object].class == ObjectClass::Dataset
    }

    pub(super) fn open(&self, object: usize) -> Hdf5Result<Object> {
        self.folder.object(self.objects[object].location.clone())
    }

    /// What messages call a name, as in `scan.h5: /group/data`.
    pub(super) fn display_path(&self, name: usize) -> String {
        self.display_path_with(name, "")
    }

    /// `suffix` points to something within the object, such as `/member` or `@attribute`.
    fn display_path_with(&self, name: usize, suffix: &str) -> String {
        let path = &self.names[name].hdf5_path;
        let root_slash = if path.is_empty() && !suffix.starts_with('/') { "/" } else { "" };
        format!("{}: {root_slash}{path}{suffix}", self.file_name)
    }

    /// The record of something that cannot be kept: the object called `name`, or what `suffix` points to within it.
    pub(super) fn loss(&self, name: usize, suffix: &str, reason: impl Into<Message>) -> Loss {
        Loss { path: self.display_path_with(name, suffix), reason: reason.into() }
    }

    /// The records of an object that cannot be read, one for each of its names.
    pub(super) fn unreadable_losses(&self, object: usize, error: &Error) -> Vec<Loss> {
        self.objects[object].names.iter().map(|&name| self.loss(name, "", reason_for(error))).collect()
    }

    /// The path in the store that a reference within `owner` points to. A null reference gives an empty path.
    pub(super) fn reference_path(&self, owner: &Object, reference: u64) -> Hdf5Result<String> {
        if reference == 0 {
            return Ok(String::new());
        }
        let object = self.object_numbers.get(&owner.reference_target(reference));
        match object.and_then(|&object| self.objects[object].names.first()) {
            Some(&name) => Ok(format!("/{}", self.names[name].path)),
            None => Err("it refers to an object that has no name in this file".into()),
        }
    }
}

/// The error of a file or a dataset as the reason of a [`Loss`], without the path that the loss has already.
pub(super) fn reason_for(error: &Error) -> Message {
    match error {
        Error::Format(FormatError::Unsupported { cause, .. } | FormatError::Damaged { cause, .. }) => cause.clone(),
        other => other.message(),
    }
}
