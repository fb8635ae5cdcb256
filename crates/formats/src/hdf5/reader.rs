//! The HDF5 back end in pure Rust. It reads any blob, takes no global lock, and runs in a browser.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use hdf5_reader::global_heap::GlobalHeapCollection;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::dataspace::DataspaceType;
use hdf5_reader::messages::datatype::{StringSize, VarLenKind};
use hdf5_reader::{Attribute, BlockCacheStorage, ByteOrder, Datatype, Hdf5File, OpenOptions, RangeRequestStorage};
use patchlens_compute::{DType, Fresh, Tensor, convert};
use serde_json::{Map, Value};

use super::{Dataset, File, Member, MemberKind, little_endian, locate};
use crate::{Array, Blob, Error, Result, Strings};

/// Metadata is many small reads, most of them close together.
const BLOCK_BYTES: usize = 4 << 10;
const BLOCKS: usize = 64;

/// A list of strings is read whole, less those of variable length, which are read one by one.
const MAX_STRINGS_BYTES: usize = 1 << 30;

pub(super) struct ReaderFile {
    blob: Arc<dyn Blob>,
    pub(super) file: Hdf5File,
}

/// A [`super::Backend`].
pub fn open(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    Ok(Box::new(ReaderFile::open(blob)?))
}

impl ReaderFile {
    fn open(blob: Arc<dyn Blob>) -> Result<Self> {
        let (shared, size_bytes) = (blob.clone(), blob.size_bytes()?);
        let read = move |offset, len| {
            let mut bytes = vec![0; len];
            shared.read_at(offset, &mut bytes).map_err(std::io::Error::other)?;
            Ok(bytes)
        };
        let storage = BlockCacheStorage::new(Arc::new(RangeRequestStorage::new(size_bytes, read)), BLOCK_BYTES, BLOCKS);
        let options = OpenOptions::default().with_chunk_cache_bytes(0).with_max_read_bytes(MAX_STRINGS_BYTES);
        let cause = match Hdf5File::from_storage_with_options(Arc::new(storage), options) {
            Ok(file) if file.superblock().eof_address <= size_bytes => return Ok(Self { blob, file }),
            Ok(file) => super::truncation(size_bytes, file.superblock().eof_address),
            Err(_) if size_bytes == 0 => "the file is empty; copy it again".into(),
            Err(hdf5_reader::error::Error::InvalidMagic) => "this is not an HDF5 file".into(),
            Err(cause) => format!("it cannot be opened as HDF5: {cause}"),
        };
        Err(Error::damaged(blob.name(), cause))
    }

    pub(super) fn unreadable(&self, path: &str, cause: impl Display) -> Error {
        let cause = format!("it cannot be read in place ({cause}); if the file is sound, `patchlens pack` may read it");
        Error::unsupported(format!("{}: /{path}", self.blob.name()), cause)
    }

    fn attempt<T>(&self, path: &str, job: impl FnOnce() -> hdf5_reader::error::Result<T>) -> Result<T> {
        job().map_err(|cause| self.unreadable(path, cause))
    }

    fn group(&self, path: &str) -> hdf5_reader::error::Result<hdf5_reader::group::Group> {
        if path.is_empty() { self.file.root_group() } else { self.file.group(path) }
    }
}

impl File for ReaderFile {
    fn members(&self, path: &str) -> Result<Vec<Member>> {
        self.attempt(path, || {
            let group = self.group(path)?;
            let (groups, datasets) = group.member_names()?;
            let mut members: Vec<Member> =
                datasets.into_iter().map(|name| Member { name, kind: MemberKind::Dataset }).collect();
            for name in groups {
                members.push(Member { kind: MemberKind::Group(group.group(&name)?.address()), name });
            }
            // A link that leads nowhere in this file is left out of the library's list.
            for message in &self.file.get_or_parse_header(group.address())?.messages {
                if let HdfMessage::Link(link) = message
                    && members.iter().all(|member| member.name != link.name)
                {
                    members.push(Member { name: link.name.clone(), kind: MemberKind::Other });
                }
            }
            members.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(members)
        })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        let attributes = self.attempt(path, || match self.file.dataset(path) {
            Ok(dataset) => Ok(dataset.attributes()),
            Err(_) => self.group(path)?.attributes(),
        })?;
        Ok(attributes
            .iter()
            .map(|attribute| (attribute.name.clone(), attribute_value(attribute).unwrap_or_default()))
            .collect())
    }

    fn dataset(&self, path: &str) -> Result<Dataset> {
        self.attempt(path, || {
            let dataset = self.file.dataset(path)?;
            let is_null = |message: &HdfMessage| matches!(message, HdfMessage::Dataspace(space) if space.dataspace_type == DataspaceType::Null);
            let dtype = match self.file.get_or_parse_header(dataset.address())?.messages.iter().any(is_null) {
                true => Err("nothing"),
                false => number_type(dataset.dtype()).map(|(dtype, _)| dtype),
            };
            Ok(Dataset { shape: dataset.shape().to_vec(), dtype: dtype.map_err(str::to_owned) })
        })
    }

    fn array(&self, path: &str) -> Result<Arc<dyn Array>> {
        let (storage, info) = self.attempt(path, || locate::storage(&self.file, &self.file.dataset(path)?))?;
        storage.into_array(format!("{}: /{path}", self.blob.name()), self.blob.clone(), info)
    }
}

/// The dtype and whether it is big-endian, or what the elements are instead.
pub(super) fn number_type(datatype: &Datatype) -> Result<(DType, bool), &'static str> {
    let (kind, size, order) = match datatype {
        Datatype::FixedPoint { size, signed, byte_order } => (if *signed { 'i' } else { 'u' }, size, byte_order),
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
                    convert(&stored, DType::Float64, &Fresh).values::<f64>().iter().map(|&value| value.into()).collect()
                }
                'b' => stored.bytes().iter().map(|&value| (value != 0).into()).collect(),
                _ => (0..len).map(|index| stored.format(index).parse().ok()).collect::<Option<_>>()?,
            }
        }
        Err(_) => attribute.read_strings().ok()?.into_iter().map(Value::from).collect(),
    };
    if attribute.shape.is_empty() { values.pop() } else { Some(values.into()) }
}

/// The dataset at `path`, if it is text, opaque data or lists of bytes, with one axis at most.
pub(crate) fn strings(blob: Arc<dyn Blob>, path: &str) -> Result<Option<Strings>> {
    let (file, path) = (ReaderFile::open(blob)?, path.to_owned());
    let dataset = file.attempt(&path, || file.file.dataset(&path))?;
    let is_in_heap = match dataset.dtype() {
        _ if dataset.ndim() > 1 => return Ok(None),
        Datatype::String { size, .. } => *size == StringSize::Variable,
        Datatype::Opaque { .. } => false,
        Datatype::VarLen { base, kind, .. }
            if *kind == VarLenKind::String || matches!(**base, Datatype::FixedPoint { size: 1, .. }) =>
        {
            true
        }
        _ => return Ok(None),
    };
    let (size, elements) = file.attempt(&path, || Ok((dataset.raw_element_size()?, dataset.read_raw_bytes()?)))?;
    let last_heap = Mutex::new(None);
    let get = move |index: u64| {
        let element = elements.get(index as usize * size..).and_then(|rest| rest.get(..size)).unwrap_or(&[]);
        if is_in_heap {
            file.attempt(&path, || from_heap(&file.file, element, &last_heap))
        } else {
            Ok(element.to_vec())
        }
    };
    Ok(Some(Strings { shape: dataset.shape().to_vec(), get: Box::new(get) }))
}

/// The library keeps every heap that it reads, which for a list of images is the whole file. This keeps the last.
fn from_heap(
    file: &Hdf5File,
    reference: &[u8],
    last: &Mutex<Option<(u64, Arc<GlobalHeapCollection>)>>,
) -> hdf5_reader::error::Result<Vec<u8>> {
    let (mut cursor, sizes) = (hdf5_reader::io::Cursor::new(reference), file.superblock());
    let (len, address, index) = (cursor.read_u32_le()?, cursor.read_offset(sizes.offset_size)?, cursor.read_u32_le()?);
    if len == 0 {
        return Ok(Vec::new());
    }
    let last = || last.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = last().clone().filter(|(other, _)| *other == address);
    let heap = match kept {
        Some((_, heap)) => heap,
        None => Arc::new(GlobalHeapCollection::parse_at_storage(
            file.storage(),
            address,
            sizes.offset_size,
            sizes.length_size,
        )?),
    };
    *last() = Some((address, heap.clone()));
    let bytes = heap.get_object(index as u16).and_then(|object| object.data.get(..len as usize));
    bytes
        .map(<[u8]>::to_vec)
        .ok_or_else(|| hdf5_reader::error::Error::InvalidData("an element is missing from its heap".into()))
}
