//! libhdf5 as a back end for `patchlens_formats::hdf5`, through which a dataset finds a sample's fields in a file.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use patchlens_formats::hdf5::{self, File, Member, MemberKind, reader};
use patchlens_formats::{Array, Blob, Error, Result};
use serde_json::{Map, Value};

use super::array::Decoder;
use super::dataset::Dataset;
use super::ffi::Hdf5Result;
use super::folder::{Hdf5Folder, Object, ObjectClass, ObjectIdentity};

/// The chunk cache of each field is small, because many fields are open at once and each is read in whole chunks.
const FIELD_CACHE_BYTES: usize = 1 << 20;

/// Opens an HDF5 file, as a [`hdf5::Backend`]. libhdf5 needs a path, so a member of an archive goes to our own reader.
pub fn open(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    open_with(blob, Decoder::Fastest)
}

/// As [`open`], but libhdf5 finds and decodes the chunks itself. That is slower, but makes a check independent of our
/// own decoder.
pub fn open_with_libhdf5_decoding(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    open_with(blob, Decoder::Libhdf5)
}

fn open_with(blob: Arc<dyn Blob>, decoder: Decoder) -> Result<Box<dyn File>> {
    let Some(local) = blob.local_path() else { return reader::open(blob) };
    let root = Hdf5Folder::new(local.folder, FIELD_CACHE_BYTES).root(local.path);
    let root = root.map_err(|cause| Error::damaged(blob.name(), cause))?;
    Ok(Box::new(Libhdf5File { name: blob.name().into(), root, decoder }))
}

struct Libhdf5File {
    /// What messages call the file.
    name: String,
    root: Object,
    decoder: Decoder,
}

impl Libhdf5File {
    /// What messages call the object at `path`.
    fn display_path(&self, path: &str) -> String {
        format!("{}: /{path}", self.name)
    }

    /// Calls `job` with the object at `path`, and names that object in any error.
    fn with_object<T>(&self, path: &str, job: impl FnOnce(Object) -> Hdf5Result<T>) -> Result<T> {
        self.root.at(path.as_bytes()).and_then(job).map_err(|cause| Error::unsupported(self.display_path(path), cause))
    }
}

/// The kind of a group's member `name`. A member that is itself a group gets an id, which is the same for every link to
/// it.
fn member_kind(group: &Object, name: &[u8], root: &ObjectIdentity) -> MemberKind {
    let Ok(member) = group.at(name) else { return MemberKind::Other };
    match member.class {
        ObjectClass::Group if member.identity == *root => MemberKind::Group(hdf5::ROOT),
        ObjectClass::Group => MemberKind::Group(BuildHasherDefault::<DefaultHasher>::new().hash_one(&member.identity)),
        ObjectClass::Dataset => MemberKind::Dataset,
        ObjectClass::NamedType => MemberKind::Other,
    }
}

impl File for Libhdf5File {
    fn members(&self, group: &str) -> Result<Vec<Member>> {
        self.with_object(group, |group| {
            let root = group.at(b"/")?.identity;
            let member = |name: Vec<u8>| Member {
                kind: member_kind(&group, &name, &root),
                name: String::from_utf8_lossy(&name).into(),
            };
            Ok(group.member_names()?.into_iter().map(member).collect())
        })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        self.with_object(path, |owner| {
            let mut attributes = Map::new();
            for name in owner.attribute_names()? {
                // A reference becomes empty text, and an attribute that cannot be read becomes null.
                let value = owner.attribute(&name).and_then(|attribute| attribute.to_json(&|_| Ok(String::new())));
                attributes.insert(String::from_utf8_lossy(&name).into(), value.unwrap_or_default());
            }
            Ok(attributes)
        })
    }

    fn dataset(&self, path: &str) -> Result<hdf5::ArraySummary> {
        self.with_object(path, |object| {
            let Some(shape) = object.shape()? else {
                return Ok(hdf5::ArraySummary { shape: Vec::new(), dtype: Err("nothing".into()) });
            };
            let dtype = object.memory_type().and_then(|memory_type| Ok(memory_type.datatype.dtype()?));
            Ok(hdf5::ArraySummary { shape, dtype })
        })
    }

    fn array(&self, path: &str) -> Result<Arc<dyn Array>> {
        let dataset = Arc::new(self.with_object(path, Dataset::open)?);
        dataset.array(self.display_path(path), self.decoder)
    }
}
