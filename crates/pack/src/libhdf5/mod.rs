//! The HDF5 back end that opens everything. One lock covers every call into libhdf5, so it is asked only where the
//! data lies, unless a dataset has a filter or a number format that nothing else can decode.

mod storage;

use std::path::Path;
use std::sync::Arc;

use hdf5_metno::types::{FixedAscii, FixedUnicode, TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5_metno::{Attribute, H5Type, LinkType, Location, LocationType};
use patchlens_compute::{DType, Tensor, with_element};
use patchlens_formats::hdf5::{Dataset, File, Member, MemberKind, Storage, reader, truncation};
use patchlens_formats::{Blob, Error, Result};
use serde_json::{Map, Value, json};

/// The room for a fixed-length text attribute.
const MAX_TEXT_BYTES: usize = 1024;

/// A [`patchlens_formats::hdf5::Backend`]. libhdf5 needs a path, so an archive's member goes to the other one.
pub fn open(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    let name = blob.name().to_owned();
    let Some(path) = blob.path() else { return reader::open(blob) };
    // Without locking, a file that a notebook holds open can be read, and so can one on a file system without locks.
    match hdf5_metno::File::with_options().with_fapl(|access| access.file_locking(false)).open(path) {
        Ok(file) => Ok(Box::new(LibFile { name, file, groups: Default::default() })),
        Err(error) => Err(Error::damaged(name, why_unopened(&error.to_string(), blob.size_bytes()?))),
    }
}

fn why_unopened(message: &str, size_bytes: u64) -> String {
    match message.split_once("stored_eof = ") {
        Some((_, rest)) => {
            let whole: String = rest.chars().take_while(char::is_ascii_digit).collect();
            truncation(size_bytes, whole)
        }
        None if size_bytes == 0 => "the file is empty; copy it again".into(),
        None if message.contains("signature not found") => "this is not an HDF5 file".into(),
        None => format!("libhdf5 cannot open it: {message}"),
    }
}

/// Writes a file of named tensors, compressing those that are marked.
pub fn write(path: &Path, datasets: &[(&str, &Tensor, bool)]) -> Result<()> {
    let write = || {
        let file = hdf5_metno::File::create(path)?;
        for &(name, tensor, gzip) in datasets {
            let chunk: Vec<usize> = tensor.shape().iter().map(|&len| len.clamp(1, 32)).collect();
            with_element!(tensor.dtype(), T => {
                let builder = file.new_dataset_builder().with_data(tensor.view::<T>());
                if gzip { builder.chunk(chunk).deflate(1) } else { builder }.create(name)?;
            });
        }
        file.close()
    };
    write().map_err(|cause| Error::io(path.display(), std::io::Error::other(cause.to_string())))
}

struct LibFile {
    name: String,
    file: hdf5_metno::File,
    /// The groups met so far. A group's place in this list is its identity.
    groups: std::cell::RefCell<Vec<hdf5_metno::LocationToken>>,
}

impl LibFile {
    fn attempt<T>(&self, path: &str, job: impl FnOnce(&str) -> hdf5_metno::Result<T>) -> Result<T> {
        job(&format!("/{path}")).map_err(|cause| Error::damaged(format!("{}: /{path}", self.name), cause))
    }

    fn identity(&self, token: hdf5_metno::LocationToken) -> u64 {
        let mut groups = self.groups.borrow_mut();
        let known = groups.iter().position(|known| *known == token);
        known.unwrap_or_else(|| {
            groups.push(token);
            groups.len() - 1
        }) as u64
    }

    /// Opens a dataset, unless the way to it leads into another file.
    fn own_dataset(&self, path: &str) -> hdf5_metno::Result<hdf5_metno::Dataset> {
        let dataset = self.file.dataset(path)?;
        if dataset.filename() == self.file.filename() {
            Ok(dataset)
        } else {
            Err("it is a link to another file".into())
        }
    }
}

impl File for LibFile {
    fn members(&self, group: &str) -> Result<Vec<Member>> {
        self.attempt(group, |path| {
            let group = self.file.group(path)?;
            let kind = |name: &str| {
                let info = group
                    .link_info(name)
                    .ok()
                    .filter(|link| link.link_type != LinkType::External)
                    .and_then(|_| group.loc_info_by_name(name).ok());
                match info.map(|info| (info.loc_type, info.token)) {
                    Some((LocationType::Group, token)) => MemberKind::Group(self.identity(token)),
                    Some((LocationType::Dataset, _)) => MemberKind::Dataset,
                    _ => MemberKind::Other,
                }
            };
            Ok(group.member_names()?.into_iter().map(|name| Member { kind: kind(&name), name }).collect())
        })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        let of = |owner: &Location| {
            let value = |name: String| Some((name.clone(), attribute_value(&owner.attr(&name).ok()?).ok()??));
            Ok(owner.attr_names()?.into_iter().filter_map(value).collect())
        };
        self.attempt(path, |path| match self.file.loc_type_by_name(path)? {
            LocationType::Dataset => of(&**self.file.dataset(path)?),
            _ => of(&*self.file.group(path)?),
        })
    }

    fn dataset(&self, path: &str) -> Result<Dataset> {
        self.attempt(path, |path| {
            let dataset = self.own_dataset(path)?;
            let dtype = if dataset.space()?.is_null() { Err("nothing".into()) } else { dtype_of(&dataset.dtype()?) };
            Ok(Dataset { shape: dataset.get_shape()?.iter().map(|&len| len as u64).collect(), dtype })
        })
    }

    fn storage(&self, path: &str) -> Result<Storage> {
        let place = format!("{}: /{path}", self.name);
        self.attempt(path, |path| storage::locate(self.own_dataset(path)?, place))
    }
}

fn dtype_of(datatype: &hdf5_metno::Datatype) -> Result<DType, String> {
    let (kind, size_bytes) = match datatype.to_descriptor().map_err(|_| "an unusual type")? {
        TypeDescriptor::Boolean => ('b', 1),
        TypeDescriptor::Integer(size) => ('i', size as usize),
        TypeDescriptor::Unsigned(size) => ('u', size as usize),
        TypeDescriptor::Float(size) => ('f', size as usize),
        TypeDescriptor::Enum(names) => (if names.signed { 'i' } else { 'u' }, names.size as usize),
        other => return Err(other.to_string()),
    };
    DType::from_kind(kind, size_bytes).ok_or_else(|| "an unusual type".into())
}

fn attribute_value(attribute: &Attribute) -> hdf5_metno::Result<Option<Value>> {
    fn values<T: H5Type>(attribute: &Attribute, convert: impl Fn(&T) -> Value) -> hdf5_metno::Result<Vec<Value>> {
        Ok(attribute.read_raw::<T>()?.iter().map(convert).collect())
    }
    let text = |bytes: &[u8]| json!(String::from_utf8_lossy(bytes));
    let mut values = match attribute.dtype()?.to_descriptor()? {
        TypeDescriptor::Integer(_) => values::<i64>(attribute, |value| json!(value)),
        TypeDescriptor::Unsigned(_) => values::<u64>(attribute, |value| json!(value)),
        TypeDescriptor::Float(_) => values::<f64>(attribute, |value| json!(value)),
        TypeDescriptor::Boolean => values::<bool>(attribute, |value| json!(value)),
        TypeDescriptor::VarLenUnicode => values::<VarLenUnicode>(attribute, |value| text(value.as_bytes())),
        TypeDescriptor::VarLenAscii => values::<VarLenAscii>(attribute, |value| text(value.as_bytes())),
        TypeDescriptor::FixedUnicode(..=MAX_TEXT_BYTES) => {
            values::<FixedUnicode<MAX_TEXT_BYTES>>(attribute, |value| text(value.as_bytes()))
        }
        TypeDescriptor::FixedAscii(..=MAX_TEXT_BYTES) => {
            values::<FixedAscii<MAX_TEXT_BYTES>>(attribute, |value| text(value.as_bytes()))
        }
        _ => return Ok(None),
    }?;
    Ok(if attribute.is_scalar() { values.pop() } else { Some(values.into()) })
}
