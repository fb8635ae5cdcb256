//! A source as one tree of folders, archives, groups and arrays, whatever its layout.
//!
//! A node's address is its path, with `//` where that goes into a file: `data/000.tar//scene.h5//rgb_left`. That of a
//! folder or a group ends with `/`, and the top's is empty. Zarr's nodes are within its metadata: `a.zarr/zarr.json//0`.

mod content;
mod search;

use std::rc::Rc;

pub use content::{Content, Details};
pub(crate) use content::{hexadecimal, shown};

use crate::hdf5::{Backend, Dataset, Member, MemberKind};
use crate::source::marker_in;
use crate::zarr::MARKERS;
use crate::{Archives, Child, Container, Error, Result, Source, extension, shape_text};

/// A group lists the shapes of this many of its arrays, and a list of images this many of them.
const MAX_DESCRIBED: usize = 500;
const MAX_LISTED_IMAGES: u64 = 100_000;

const SINGLE_ARRAYS: [&str; 9] = ["npy", "nii", "gz", "jpg", "jpeg", "png", "tif", "tiff", "webp"];
const TEXTS: [&str; 16] = [
    "txt", "csv", "tsv", "json", "jsonl", "toml", "yaml", "yml", "md", "cls", "xml", "py", "log", "zattrs", "zarray",
    "zgroup",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder,
    Archive,
    /// It may hold arrays.
    File,
    Group,
    Array,
    /// A list of encoded images, which are its children.
    Images,
    Other,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub address: String,
    pub kind: Kind,
    /// An array's shape and dtype, if they cost little to learn.
    pub form: Option<String>,
    pub size_bytes: Option<u64>,
    /// How many of its axes are longer than 1, as far as is known.
    pub rank: Option<usize>,
    /// Of an HDF5 group, which links may give many addresses: its file, and its number there.
    identity: Option<(String, u64)>,
}

pub struct Browser {
    source: Archives,
    backend: Backend,
    /// The file that was opened last, by its key.
    open: std::cell::RefCell<Option<(String, Rc<Container>)>>,
}

/// Where an address leads.
enum Place<'a> {
    /// Its key ends with `/` unless it is empty.
    Folder(String),
    /// A file's key, a path within it, and one of the images that are there.
    Within(String, Option<&'a str>, Option<u64>),
}

impl Browser {
    pub fn new(source: Archives, backend: Backend) -> Self {
        Self { source, backend, open: Default::default() }
    }

    /// Whether a file of this name makes its folder Zarr.
    pub fn is_marker(name: &str) -> bool {
        MARKERS.contains(&name)
    }

    fn place<'a>(&self, address: &'a str) -> Result<Place<'a>> {
        let mut parts = address.split("//");
        let mut key = parts.next().unwrap_or("").to_owned();
        while Archives::is_archive(&key) {
            if let Some(damage) = self
                .source
                .damage(&key)
                .filter(|_| self.source.children(&format!("{key}/")).is_ok_and(|children| children.is_empty()))
            {
                return Err(Error::Told(damage.into()));
            }
            key = format!("{key}/{}", parts.next().unwrap_or(""));
        }
        if key.is_empty() || key.ends_with('/') {
            return Ok(Place::Folder(key));
        }
        Ok(Place::Within(
            key,
            parts.next().map(|path| path.trim_end_matches('/')),
            parts.next().and_then(|row| row.parse().ok()),
        ))
    }

    fn container(&self, key: &str) -> Result<Rc<Container>> {
        if let Some((_, container)) = self.open.borrow().as_ref().filter(|(other, _)| other == key) {
            return Ok(container.clone());
        }
        let is_zarr = MARKERS.contains(&key.rsplit('/').next().unwrap_or(""));
        let blob = if is_zarr { self.source.zarr(key) } else { self.source.open(key) };
        let container = Rc::new(Container::open(blob?, self.backend)?);
        self.open.replace(Some((key.into(), container.clone())));
        Ok(container)
    }

    /// The name of the metadata that makes a folder Zarr. Some servers list no folders, or none of its hidden files.
    fn marker(&self, folder: &str, children: &Result<Vec<Child>>) -> Result<Option<String>> {
        let listed =
            children.iter().flatten().find(|child| MARKERS.contains(&&*child.name)).map(|child| child.name.clone());
        let may_be_hidden = children.as_ref().map_or(true, |children| {
            children.iter().all(|child| child.size_bytes.is_none() && (child.is_folder || folder.ends_with(".zarr/")))
        });
        Ok(if listed.is_none() && may_be_hidden {
            marker_in(&self.source, folder)?.map(|key| key[folder.len()..].into())
        } else {
            listed
        })
    }

    /// Folders come first, and then natural order.
    pub fn children(&self, address: &str) -> Result<Vec<Node>> {
        let inside =
            if address.is_empty() || address.ends_with('/') { address.to_owned() } else { format!("{address}//") };
        let mut nodes = match self.place(address)? {
            Place::Folder(folder) => {
                let children = self.source.children(&folder);
                match self.marker(&folder, &children)? {
                    Some(marker) if self.container(&format!("{folder}{marker}"))?.is_single() => {
                        vec![Node {
                            name: "array".into(),
                            address: inside + &marker,
                            kind: Kind::Array,
                            form: None,
                            rank: None,
                            identity: None,
                            size_bytes: None,
                        }]
                    }
                    Some(marker) => self.members(&format!("{folder}{marker}"), "", &format!("{inside}{marker}//"))?,
                    None => children?.into_iter().map(|child| file_node(&inside, child)).collect(),
                }
            }
            Place::Within(key, Some(path), _) if !address.ends_with('/') => {
                let count = content::image_list(&*self.container(&key)?, path).map_or(0, |list| list.shape[0]);
                let node = |row: u64| Node {
                    name: row.to_string(),
                    address: format!("{inside}{row}"),
                    kind: Kind::Array,
                    form: None,
                    rank: None,
                    identity: None,
                    size_bytes: None,
                };
                (0..count.min(MAX_LISTED_IMAGES)).map(node).collect()
            }
            Place::Within(key, path, _) => self.members(&key, path.unwrap_or(""), &inside)?,
        };
        nodes.sort_by(|a, b| {
            (a.kind != Kind::Folder).cmp(&(b.kind != Kind::Folder)).then_with(|| crate::natural_order(&a.name, &b.name))
        });
        Ok(nodes)
    }

    fn members(&self, key: &str, group: &str, inside: &str) -> Result<Vec<Node>> {
        let container = self.container(key)?;
        let node = |(number, Member { name, kind }): (usize, Member)| {
            let path = if group.is_empty() { name.clone() } else { format!("{group}/{name}") };
            let described = (kind == MemberKind::Dataset && number < MAX_DESCRIBED)
                .then(|| container.describe(&path).ok())
                .flatten();
            let identity = match kind {
                MemberKind::Group(number) if container.format_name() == "HDF5" => Some((key.to_owned(), number)),
                _ => None,
            };
            let (kind, end) = match kind {
                MemberKind::Group(_) => (Kind::Group, "/"),
                MemberKind::Dataset if described.is_some() && content::image_list(&container, &path).is_some() => {
                    (Kind::Images, "")
                }
                MemberKind::Dataset => (Kind::Array, ""),
                MemberKind::Other => (Kind::Other, ""),
            };
            let form = |array: Dataset| match (content::encoding(&container, &path, &array), &array.dtype) {
                (Some(encoding), _) => (format!("{} image", encoding.name()), 3),
                (_, Ok(dtype)) => (
                    format!("{} {dtype}", shape_text(&array.shape)),
                    array.shape.iter().filter(|&&len| len > 1).count(),
                ),
                (_, Err(what)) => {
                    (format!("{} {}", shape_text(&array.shape), if what == "text" { what } else { "" }), 0)
                }
            };
            let (form, rank) = described.map(form).unzip();
            Node { address: format!("{inside}{name}{end}"), name, kind, form, rank, size_bytes: None, identity }
        };
        Ok(container.members(group)?.into_iter().enumerate().map(node).collect())
    }
}

fn file_node(inside: &str, Child { name, is_folder, size_bytes }: Child) -> Node {
    let kind = match &*extension(&name) {
        _ if is_folder => Kind::Folder,
        _ if Archives::is_archive(&name) => Kind::Archive,
        extension if SINGLE_ARRAYS.contains(&extension) => Kind::Array,
        extension if TEXTS.contains(&extension) || crate::foreign::refusal(&name).is_some() => Kind::Other,
        _ => Kind::File,
    };
    Node {
        address: format!("{inside}{name}{}", if is_folder { "/" } else { "" }),
        name,
        kind,
        form: None,
        rank: None,
        identity: None,
        size_bytes,
    }
}
