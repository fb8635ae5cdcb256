//! Every name in an HDF5 file. Zarr has no links, so an object appears whole under each of its names.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::names;
use crate::Loss;
use crate::libhdf5::{Class, Identity, Library, Location, Object, Outcome};

/// Links between groups can multiply names without end. Past this many repeats, a further name is only recorded.
const MAX_REPEATS: usize = 100_000;

/// File systems take paths of 4096 bytes, and the store's own comes first.
const MAX_PATH_BYTES: usize = 3000;

pub(crate) struct Walk {
    pub(super) library: Arc<Library>,
    /// What messages call the file.
    pub(super) file: String,
    pub(super) objects: Vec<Found>,
    /// The shallowest first, starting with the root.
    pub(crate) names: Vec<Name>,
    numbers: HashMap<Identity, usize>,
    /// The names that lead to nothing.
    pub(crate) losses: Vec<Loss>,
}

pub(super) struct Found {
    location: Location,
    pub(super) class: Class,
    /// Its numbers in `Walk::names`.
    pub(super) names: Vec<usize>,
    members: Option<Arc<[Member]>>,
}

/// A name within a group, and the number of what it leads to.
type Member = (Vec<u8>, Outcome<usize>);

pub(crate) struct Name {
    /// In the store, from the file's own group.
    pub(crate) path: String,
    /// In the file, for messages.
    shown: String,
    /// Its last part, if that had to be shortened.
    pub(super) whole: Option<String>,
    pub(super) object: usize,
    parent: Option<usize>,
    /// The name that has this group's members, if they are not repeated here.
    pub(super) link: Option<usize>,
}

impl Walk {
    pub(super) fn new(library: Arc<Library>, path: &Path, file: &str) -> Outcome<Self> {
        let root = library.root(path)?;
        let mut walk = Self {
            library,
            file: file.into(),
            objects: Vec::new(),
            names: Vec::new(),
            numbers: HashMap::new(),
            losses: Vec::new(),
        };
        let object = walk.number(root);
        walk.add(Name { path: String::new(), shown: String::new(), whole: None, object, parent: None, link: None });
        let (mut next, mut repeats) = (0, 0);
        while let Some(&Name { object, parent, .. }) = walk.names.get(next) {
            if walk.objects[object].class == Class::Group {
                let mut ancestors = std::iter::successors(parent, |&name| walk.names[name].parent);
                let first = walk.objects[object].names[0];
                walk.names[next].link = ancestors
                    .find(|&name| walk.names[name].object == object)
                    .or((first != next && repeats > MAX_REPEATS).then_some(first));
                if walk.names[next].link.is_none() {
                    let count = walk.names.len();
                    walk.enter(next).unwrap_or_else(|cause| walk.losses.push(walk.loss(next, "/*", cause)));
                    repeats += (walk.names.len() - count) * usize::from(first != next);
                }
            }
            next += 1;
        }
        Ok(walk)
    }

    fn number(&mut self, Object { identity, location, class, .. }: Object) -> usize {
        *self.numbers.entry(identity).or_insert_with(|| {
            self.objects.push(Found { location, class, names: Vec::new(), members: None });
            self.objects.len() - 1
        })
    }

    fn add(&mut self, name: Name) {
        self.objects[name.object].names.push(self.names.len());
        self.names.push(name);
    }

    fn enter(&mut self, parent: usize) -> Outcome<()> {
        let group = self.names[parent].object;
        if self.objects[group].members.is_none() {
            let opened = self.open(group)?;
            let members = opened.member_names()?.into_iter().map(|name| {
                let number = opened.at(&name).map(|member| self.number(member));
                (name, number)
            });
            self.objects[group].members = Some(members.collect());
        }
        for (name, object) in self.objects[group].members.clone().iter().flat_map(|members| members.iter()) {
            let ((last, whole), within) = (names::node(name), format!("/{}", String::from_utf8_lossy(name)));
            let (path, shown) =
                (names::joined(&self.names[parent].path, &last), self.names[parent].shown.clone() + &within);
            match object {
                Ok(_) if path.len() > MAX_PATH_BYTES => {
                    self.losses.push(self.loss(
                        parent,
                        &within,
                        format!("its path is past the limit of {MAX_PATH_BYTES} bytes"),
                    ));
                }
                &Ok(object) => self.add(Name { path, shown, whole, object, parent: Some(parent), link: None }),
                Err(cause) => self.losses.push(self.loss(parent, &within, cause.clone())),
            }
        }
        Ok(())
    }

    pub(super) fn open(&self, object: usize) -> Outcome<Object> {
        self.library.object(self.objects[object].location.clone())
    }

    /// What messages call a name.
    pub(super) fn place(&self, name: usize, within: &str) -> String {
        let shown = &self.names[name].shown;
        format!("{}: {}{shown}{within}", self.file, if shown.is_empty() && !within.starts_with('/') { "/" } else { "" })
    }

    pub(super) fn loss(&self, name: usize, within: &str, reason: String) -> Loss {
        Loss { path: self.place(name, within), reason }
    }

    /// The path in the store that a reference within `owner` stands for, which is empty for a null one.
    pub(super) fn referent(&self, owner: &Object, reference: u64) -> Outcome<String> {
        if reference == 0 {
            return Ok(String::new());
        }
        let found = self.numbers.get(&owner.referent(reference)).and_then(|&object| self.objects[object].names.first());
        Ok(format!("/{}", self.names[*found.ok_or("it refers to an object that has no name in this file")?].path))
    }
}
