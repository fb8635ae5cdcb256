//! The HDF5 back end in pure Rust. It reads any blob, takes no global lock, and runs in a browser.

use std::sync::Arc;

use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::dataspace::DataspaceType;
use hdf5_reader::messages::datatype::VarLenKind;
use hdf5_reader::messages::link::LinkTarget;
use hdf5_reader::{Attribute, BlockCacheStorage, ByteOrder, Datatype, Hdf5File, OpenOptions, RangeRequestStorage};
use patchlens_compute::{DType, Fresh, Tensor, convert};
use serde_json::{Map, Value};

use super::cells::Heap;
use super::{Dataset, File, Member, MemberKind, links, little_endian, locate};
use crate::{Array, Blob, Error, Result};

/// How a message names the command that reads more. Whoever knows its arguments may put them in.
pub const PACK: &str = "`patchlens pack`";

/// Metadata is many small reads, most of them close together.
const BLOCK_BYTES: usize = 4 << 10;
const BLOCKS: usize = 64;

/// What the library may read at once, which is an attribute or a heap.
const MAX_READ_BYTES: usize = 1 << 30;

pub(super) struct ReaderFile {
    pub(super) blob: Arc<dyn Blob>,
    pub(super) file: Hdf5File,
}

/// A [`super::Backend`].
pub fn open(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    Ok(Box::new(ReaderFile::open(blob)?))
}

impl ReaderFile {
    pub(super) fn open(blob: Arc<dyn Blob>) -> Result<Self> {
        let (shared, size_bytes) = (blob.clone(), blob.size_bytes()?);
        let read = move |offset, len| {
            let mut bytes = vec![0; len];
            shared.read_at(offset, &mut bytes).map_err(std::io::Error::other)?;
            Ok(bytes)
        };
        let storage = BlockCacheStorage::new(Arc::new(RangeRequestStorage::new(size_bytes, read)), BLOCK_BYTES, BLOCKS);
        let options = OpenOptions::default().with_chunk_cache_bytes(0).with_max_read_bytes(MAX_READ_BYTES);
        let cause = match Hdf5File::from_storage_with_options(Arc::new(storage), options) {
            Ok(file) if file.superblock().eof_address <= size_bytes => return Ok(Self { blob, file }),
            Ok(file) => super::truncation(size_bytes, file.superblock().eof_address),
            Err(_) if size_bytes == 0 => "the file is empty; copy it again".into(),
            Err(hdf5_reader::error::Error::InvalidMagic) => super::NOT_HDF5.into(),
            Err(cause) => {
                let cure =
                    |cause| format!("it cannot be opened as HDF5: {cause}; if the file is sound, {PACK} may read it");
                return Err(unless_unreachable(cause, |cause| Error::damaged(blob.name(), cure(cause))));
            }
        };
        Err(Error::damaged(blob.name(), cause))
    }

    pub(super) fn attempt<T>(&self, path: &str, job: impl FnOnce() -> hdf5_reader::error::Result<T>) -> Result<T> {
        let place = || format!("{}: /{path}", self.blob.name());
        job().map_err(|cause| {
            if let hdf5_reader::error::Error::UnsupportedFilter(filter) = cause {
                return Error::unsupported(
                    place(),
                    format!("it needs filter {filter}, which patchlens lacks; rewrite it with gzip"),
                );
            }
            unless_unreachable(cause, |cause| {
                let cause = format!("it cannot be read in place ({cause}); if the file is sound, {PACK} may read it");
                Error::unsupported(place(), cause)
            })
        })
    }

    /// Why there is no dataset at `path`, where the library's own words would not help.
    fn explain(&self, path: &str) -> Option<hdf5_reader::error::Error> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (_, target) = links::of_group(&self.file, self.group(parent).ok()?.address())
            .ok()?
            .into_iter()
            .find(|(own, _)| own == name)?;
        Some(hdf5_reader::error::Error::Other(match target {
            LinkTarget::External { filename, path } => format!("it is a link to {path} in {filename}"),
            LinkTarget::Soft { path } => format!("it is a link to {path}"),
            LinkTarget::Hard { address } => match self.file.get_or_parse_header(address) {
                Ok(_) if links::kind_at(&self.file, address) == MemberKind::Other => "it is a named type".into(),
                Err(cause) if cause.to_string().ends_with("layout class 3") => "it is a virtual dataset".into(),
                _ => return None,
            },
        }))
    }

    fn group(&self, path: &str) -> hdf5_reader::error::Result<hdf5_reader::group::Group> {
        if path.is_empty() { self.file.root_group() } else { self.file.group(path) }
    }
}

/// A server's failure is no fault of the file's.
fn unless_unreachable(cause: hdf5_reader::error::Error, describe: impl FnOnce(String) -> Error) -> Error {
    let own = if let hdf5_reader::error::Error::Io(cause) = &cause {
        cause.get_ref().and_then(|cause| cause.downcast_ref())
    } else {
        None
    };
    if let Some(Error::Unreachable { place, cause }) = own {
        Error::unreachable(place, cause)
    } else {
        describe(cause.to_string())
    }
}

impl File for ReaderFile {
    fn members(&self, path: &str) -> Result<Vec<Member>> {
        self.attempt(path, || {
            let (group, root) = (self.group(path)?, MemberKind::Group(self.group("")?.address()));
            let member = |(name, target): (String, _)| {
                let kind = match target {
                    LinkTarget::Hard { address } => links::kind_at(&self.file, address),
                    LinkTarget::Soft { .. } if group.dataset(&name).is_ok() => MemberKind::Dataset,
                    _ => group.group(&name).map_or(MemberKind::Other, |group| MemberKind::Group(group.address())),
                };
                Member { name, kind: if kind == root { MemberKind::Group(super::ROOT) } else { kind } }
            };
            let mut members = Vec::from_iter(links::of_group(&self.file, group.address())?.into_iter().map(member));
            members.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(members)
        })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        let attributes = self.attempt(path, || match self.file.dataset(path) {
            Ok(dataset) => Ok(dataset.attributes()),
            Err(_) => self.group(path)?.attributes(),
        })?;
        let as_text = |attribute: &Attribute| {
            let (dims, base) = (attribute.shape.clone(), Box::new(attribute.datatype.clone()));
            let whole = if dims.is_empty() { *base } else { Datatype::Array { base, dims } };
            Heap::default().text(&self.file, &whole, &attribute.raw_data, 0).ok().map(Value::from)
        };
        let value = |attribute| attribute_value(attribute).or_else(|| as_text(attribute)).unwrap_or_default();
        Ok(attributes.iter().map(|attribute| (attribute.name.clone(), value(attribute))).collect())
    }

    fn dataset(&self, path: &str) -> Result<Dataset> {
        self.attempt(path, || {
            let dataset = self.file.dataset(path).map_err(|cause| self.explain(path).unwrap_or(cause))?;
            let is_null = |message: &HdfMessage| matches!(message, HdfMessage::Dataspace(space) if space.dataspace_type == DataspaceType::Null);
            let dtype = match self.file.get_or_parse_header(dataset.address())?.messages.iter().any(is_null) {
                true => Err("nothing"),
                false => number_type(dataset.dtype()).map(|(dtype, _)| dtype),
            };
            Ok(Dataset { shape: dataset.shape().to_vec(), dtype: dtype.map_err(str::to_owned) })
        })
    }

    fn array(&self, path: &str) -> Result<Arc<dyn Array>> {
        let (storage, info) = self.attempt(path, || locate::numbers(&self.file, &self.file.dataset(path)?))?;
        storage.into_array(format!("{}: /{path}", self.blob.name()), self.blob.clone(), info)
    }
}

/// The dtype and whether it is big-endian, or what the elements are instead.
pub(super) fn number_type(datatype: &Datatype) -> Result<(DType, bool), &'static str> {
    let (kind, size, order) = match datatype {
        Datatype::FixedPoint { size, signed, byte_order } => (if *signed { 'i' } else { 'u' }, size, byte_order),
        Datatype::Bitfield { size, byte_order } => ('u', size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        Datatype::Enum { base, members } => {
            let is_bool =
                members.iter().map(|member| (&*member.name, &*member.value)).eq([("FALSE", &[0][..]), ("TRUE", &[1])]);
            return if is_bool { Ok((DType::Bool, false)) } else { number_type(base) };
        }
        Datatype::String { .. } | Datatype::VarLen { kind: VarLenKind::String, .. } => return Err("text"),
        Datatype::VarLen { .. } => return Err("lists of varying length"),
        Datatype::Compound { .. } => return Err("a compound type"),
        _ => return Err("an unusual type"),
    };
    Ok((DType::from_kind(kind, (*size).into()).ok_or("an unusual type")?, *order == ByteOrder::BigEndian))
}

fn attribute_value(attribute: &Attribute) -> Option<Value> {
    let mut values: Vec<Value> = match number_type(&attribute.datatype) {
        Ok((dtype, big_endian)) => {
            let len = usize::try_from(attribute.num_elements().ok()?).ok()?;
            let bytes = attribute.raw_data.get(..len.checked_mul(dtype.size_bytes())?)?;
            let stored =
                Tensor::from_bytes(dtype, &[len], &little_endian(bytes.into(), big_endian, dtype.size_bytes()));
            match dtype.kind() {
                'f' => {
                    // JSON has no NaN or infinity.
                    let json = |&value: &f64| if value.is_finite() { value.into() } else { value.to_string().into() };
                    convert(&stored, DType::Float64, &Fresh).values::<f64>().iter().map(json).collect()
                }
                'b' => stored.bytes().iter().map(|&value| (value != 0).into()).collect(),
                _ => (0..len).map(|index| stored.format(index).parse().ok()).collect::<Option<_>>()?,
            }
        }
        Err(_) => attribute.read_strings().ok()?.into_iter().map(Value::from).collect(),
    };
    if attribute.shape.is_empty() { values.pop() } else { Some(values.into()) }
}
