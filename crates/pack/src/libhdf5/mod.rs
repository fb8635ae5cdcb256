//! The HDF5 back end that opens everything. One lock covers every call into libhdf5, so it is asked only where the
//! data lies, unless a dataset has a type, a filter or a layout that nothing else can decode.

#![expect(unsafe_code, reason = "FFI")]

mod dataset;
mod elsewhere;
mod ffi;
mod filters;
pub(crate) mod json;
mod kind;
mod library;
mod object;
mod storage;
mod values;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

pub(crate) use dataset::Dataset;
pub(crate) use ffi::Outcome;
pub(crate) use kind::Kind;
pub(crate) use library::{Class, Identity, Library, Location, Object};
use patchlens_formats::hdf5::{self, File, Member, MemberKind, reader};
use patchlens_formats::{Array, Blob, Error, Result};
use serde_json::{Map, Value};
pub(crate) use storage::Decoder;
pub(crate) use values::{Attribute, Values};

/// Many fields are open at once, and each is read in whole chunks.
const FIELD_CACHE_BYTES: usize = 1 << 20;

/// A [`hdf5::Backend`]. libhdf5 needs a path, so an archive's member goes to the other one.
pub fn open(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    open_with(blob, Decoder::Fastest)
}

/// As [`open`], with libhdf5 finding and decoding the chunks itself. That is slower, and a second opinion.
pub fn open_plainly(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    open_with(blob, Decoder::Library)
}

fn open_with(blob: Arc<dyn Blob>, decoder: Decoder) -> Result<Box<dyn File>> {
    let Some(local) = blob.local() else { return reader::open(blob) };
    let root = Library::new(local.folder, FIELD_CACHE_BYTES).root(local.path);
    let root = root.map_err(|cause| Error::damaged(blob.name(), cause))?;
    Ok(Box::new(LibFile { name: blob.name().into(), root, decoder }))
}

/// Why a type that [`Kind`] does not know cannot be kept.
fn typeless(what: String) -> String {
    format!("it holds {what}, for which Zarr has no type")
}

struct LibFile {
    name: String,
    root: Object,
    decoder: Decoder,
}

impl LibFile {
    fn place(&self, path: &str) -> String {
        format!("{}: /{path}", self.name)
    }

    fn attempt<T>(&self, path: &str, job: impl FnOnce(Object) -> Outcome<T>) -> Result<T> {
        self.root.at(path.as_bytes()).and_then(job).map_err(|cause| Error::unsupported(self.place(path), cause))
    }
}

impl File for LibFile {
    fn members(&self, group: &str) -> Result<Vec<Member>> {
        self.attempt(group, |group| {
            let root = group.at(b"/")?.identity;
            let kind = |name: &[u8]| match group.at(name).map(|member| (member.class, member.identity)) {
                Ok((Class::Group, identity)) if identity == root => MemberKind::Group(hdf5::ROOT),
                Ok((Class::Group, identity)) => {
                    MemberKind::Group(BuildHasherDefault::<DefaultHasher>::new().hash_one(identity))
                }
                Ok((Class::Dataset, _)) => MemberKind::Dataset,
                _ => MemberKind::Other,
            };
            let member = |name: Vec<u8>| Member { kind: kind(&name), name: String::from_utf8_lossy(&name).into() };
            Ok(group.member_names()?.into_iter().map(member).collect())
        })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        self.attempt(path, |owner| {
            let value = |name: &[u8]| owner.attribute(name)?.to_json(&|_| Ok(String::new()));
            let entry = |name: Vec<u8>| (String::from_utf8_lossy(&name).into(), value(&name).unwrap_or_default());
            Ok(owner.attribute_names()?.into_iter().map(entry).collect())
        })
    }

    fn dataset(&self, path: &str) -> Result<hdf5::Dataset> {
        self.attempt(path, |object| {
            Ok(match (object.shape()?, object.kind()) {
                (None, _) => hdf5::Dataset { shape: Vec::new(), dtype: Err("nothing".into()) },
                (Some(shape), kind) => hdf5::Dataset { shape, dtype: kind.and_then(|(kind, _)| Ok(kind.dtype()?)) },
            })
        })
    }

    fn array(&self, path: &str) -> Result<Arc<dyn Array>> {
        Arc::new(self.attempt(path, Dataset::open)?).array(self.place(path), self.decoder)
    }
}
