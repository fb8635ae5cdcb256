//! Datasets that do not hold plain numbers, read an element at a time.

use std::sync::{Arc, Mutex, PoisonError};

use hdf5_reader::error::{Error as ReaderError, Result as Parsed};
use hdf5_reader::global_heap::GlobalHeapCollection;
use hdf5_reader::messages::datatype::{StringSize, VarLenKind};
use hdf5_reader::{Datatype, Hdf5File, dtype_element_size};
use patchlens_compute::Tensor;

use super::reader::{ReaderFile, number_type};
use super::{little_endian, locate};
use crate::browse::shown;
use crate::{Array, Blob, Cells, Region, Result, Stored, Strings, read_region};

/// A list within one element shows this many of its items.
const MAX_ITEMS: usize = 32;
const MAX_DEPTH: usize = 8;

/// Neighbouring elements are read together up to this size.
const RUN_BYTES: u64 = 64 << 10;

struct Elements {
    file: ReaderFile,
    path: String,
    datatype: Datatype,
    /// With a last axis for each element's bytes.
    bytes: Arc<dyn Array>,
    /// What was read last: whole chunks, or a run along the last axis.
    run: Mutex<Option<(Region, Tensor)>>,
    heap: Heap,
}

impl Elements {
    fn open(file: ReaderFile, path: &str) -> Result<Self> {
        let dataset = file.attempt(path, || file.file.dataset(path))?;
        let (storage, info) = file.attempt(path, || locate::bytes(&file.file, &dataset))?;
        let bytes = storage.into_array(format!("{}: /{path}", file.blob.name()), file.blob.clone(), info)?;
        let (datatype, path) = (dataset.dtype().clone(), path.to_owned());
        Ok(Self { file, path, datatype, bytes, run: Mutex::default(), heap: Heap::default() })
    }

    fn shape(&self) -> &[u64] {
        self.bytes.info().shape.split_last().map_or(&[], |(_, shape)| shape)
    }

    fn get(&self, index: &[u64]) -> Result<Vec<u8>> {
        let (info, rank, mut kept) =
            (self.bytes.info(), index.len(), self.run.lock().unwrap_or_else(PoisonError::into_inner));
        let size_bytes = info.shape[rank];
        let element = Region { start: [index, &[0]].concat(), shape: [&vec![1; rank][..], &[size_bytes]].concat() };
        let (run, bytes) = match kept.take().filter(|(run, _)| !run.intersection(&element).is_empty()) {
            Some(found) => kept.insert(found),
            None => {
                let mut shape = [&info.chunk_shape[..rank], &[size_bytes]].concat();
                shape[..rank].last_mut().into_iter().for_each(|len| *len *= (RUN_BYTES / size_bytes / *len).max(1));
                let run = Region::cell(&element.cells(&shape).start, &shape).intersection(&Region::whole(&info.shape));
                kept.insert((run.clone(), read_region(&*self.bytes, &run)?))
            }
        };
        let start = element.offset_in(run).zip(run.shape_usize()).fold(0, |start, (along, len)| start * len + along);
        Ok(bytes.bytes()[start..][..size_bytes as usize].to_vec())
    }
}

/// The dataset at `path`, if it is text, opaque data or lists of bytes.
pub(crate) fn strings(blob: Arc<dyn Blob>, path: &str) -> Result<Option<Strings>> {
    let file = ReaderFile::open(blob)?;
    let is_in_heap = match file.attempt(path, || file.file.dataset(path))?.dtype() {
        Datatype::String { size, .. } => *size == StringSize::Variable,
        Datatype::Opaque { .. } => false,
        Datatype::VarLen { base, kind, .. }
            if *kind == VarLenKind::String || matches!(**base, Datatype::FixedPoint { size: 1, .. }) =>
        {
            true
        }
        _ => return Ok(None),
    };
    let elements = Elements::open(file, path)?;
    let shape = elements.shape().to_vec();
    let get = move |number: u64| {
        let (Elements { file, path, heap, .. }, element) =
            (&elements, elements.get(&Region::whole(elements.shape()).nth_index(number))?);
        if is_in_heap { file.attempt(path, || heap.get(&file.file, &element, 1)) } else { Ok(element) }
    };
    Ok(Some(Strings { shape, get: Box::new(get) }))
}

pub(crate) fn open(blob: Arc<dyn Blob>, path: &str) -> Result<Cells> {
    let elements = Elements::open(ReaderFile::open(blob)?, path)?;
    let (mut shape, rank, stored) = (elements.shape().to_vec(), elements.shape().len(), elements.bytes.stored());
    let fields = if let Datatype::Compound { fields, .. } = &elements.datatype { fields.clone() } else { Vec::new() };
    shape.extend(Some(fields.len() as u64).filter(|&count| count > 0));
    let (names, type_name) = (fields.iter().map(|field| field.name.clone()).collect(), type_name(&elements.datatype));
    let get = move |index: &[u64]| {
        let (Elements { file, path, heap, datatype, .. }, bytes) = (&elements, elements.get(&index[..rank])?);
        let field = index.get(rank).map(|&number| &fields[number as usize]);
        let (datatype, start) = field.map_or((datatype, 0), |field| (&field.datatype, field.byte_offset as usize));
        file.attempt(path, || heap.text(&file.file, datatype, bytes.get(start..).unwrap_or(&[]), 0))
    };
    let stored = Some(Stored { grain: stored.grain[..rank].into(), ..stored });
    Ok(Cells { shape, fields: names, type_name, stored, get: Box::new(get) })
}

fn type_name(datatype: &Datatype) -> String {
    match (datatype, number_type(datatype)) {
        (_, Ok((dtype, _))) => dtype.name().into(),
        (Datatype::Compound { fields, .. }, _) => {
            format!(
                "{{{}}}",
                Vec::from_iter(fields.iter().map(|field| format!("{}: {}", field.name, type_name(&field.datatype))))
                    .join(", ")
            )
        }
        (Datatype::Array { base, dims }, _) => format!("{} {}", crate::shape_text(dims), type_name(base)),
        (Datatype::VarLen { base, kind, .. }, _) if *kind != VarLenKind::String => {
            format!("list of {}", type_name(base))
        }
        (Datatype::Opaque { .. }, _) => "bytes".into(),
        (Datatype::Reference { .. }, _) => "reference".into(),
        (_, Err(what)) => what.into(),
    }
}

/// The library keeps every heap that it reads, which for a list of images is the whole file. This keeps the last.
#[derive(Default)]
pub(super) struct Heap(Mutex<Option<(u64, Arc<GlobalHeapCollection>)>>);

fn invalid(cause: &str) -> ReaderError {
    ReaderError::InvalidData(cause.into())
}

impl Heap {
    /// The list that `reference` leads to, whose items have `item_bytes`.
    fn get(&self, file: &Hdf5File, reference: &[u8], item_bytes: usize) -> Parsed<Vec<u8>> {
        let (mut cursor, sizes) = (hdf5_reader::io::Cursor::new(reference), file.superblock());
        let (len, address, index) =
            (cursor.read_u32_le()?, cursor.read_offset(sizes.offset_size)?, cursor.read_u32_le()?);
        if len == 0 {
            return Ok(Vec::new());
        }
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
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
        let bytes = heap
            .get_object(index as u16)
            .and_then(|object| object.data.get(..(len as usize).saturating_mul(item_bytes)));
        bytes.map(<[u8]>::to_vec).ok_or_else(|| invalid("an element is missing from its heap"))
    }

    /// The element that `bytes` start with.
    pub(super) fn text(&self, file: &Hdf5File, datatype: &Datatype, bytes: &[u8], depth: usize) -> Parsed<String> {
        let own = || bytes.get(..dtype_element_size(datatype)?).ok_or_else(|| invalid("an element is too short"));
        let list = |base: &Datatype, bytes: &[u8]| {
            let items = bytes.chunks_exact(dtype_element_size(base)?.max(1));
            let more = (items.len() > MAX_ITEMS).then(|| Ok(format!("… {} in all", items.len())));
            let texts = items.take(MAX_ITEMS).map(|item| self.text(file, base, item, depth + 1)).chain(more);
            Ok::<_, ReaderError>(format!("[{}]", texts.collect::<Parsed<Vec<_>>>()?.join(", ")))
        };
        Ok(match (datatype, number_type(datatype)) {
            _ if depth > MAX_DEPTH => "…".into(),
            (Datatype::Enum { base, members }, _) => {
                match members.iter().find(|member| bytes.starts_with(&member.value)) {
                    Some(member) => member.name.clone(),
                    None => self.text(file, base, bytes, depth + 1)?,
                }
            }
            (_, Ok((dtype, big_endian))) => {
                Tensor::from_bytes(dtype, &[1], &little_endian(own()?.into(), big_endian, dtype.size_bytes())).format(0)
            }
            (
                Datatype::String { size: StringSize::Variable, .. } | Datatype::VarLen { kind: VarLenKind::String, .. },
                _,
            ) => shown(&self.get(file, bytes, 1)?),
            (Datatype::String { .. }, _) => shown(own()?),
            (Datatype::VarLen { base, .. }, _) => list(base, &self.get(file, bytes, dtype_element_size(base)?)?)?,
            (Datatype::Array { base, .. }, _) => list(base, own()?)?,
            (Datatype::Compound { fields, .. }, _) => {
                let texts = fields.iter().map(|field| {
                    let bytes = bytes.get(field.byte_offset as usize..).unwrap_or(&[]);
                    Ok(format!("{}: {}", field.name, self.text(file, &field.datatype, bytes, depth + 1)?))
                });
                format!("{{{}}}", texts.collect::<Parsed<Vec<_>>>()?.join(", "))
            }
            (Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. }, _) => {
                return Err(invalid("its numbers have an unusual size"));
            }
            _ => crate::browse::hexadecimal(own()?),
        })
    }
}
