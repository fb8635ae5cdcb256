//! The bytes of an HDF5 file by their addresses. An address counts from the superblock, which a user block may precede.

use std::sync::Arc;

use hdf5_reader::checksum::jenkins_lookup3;
use hdf5_reader::error::Result as LibraryResult;
use hdf5_reader::io::Cursor;
use hdf5_reader::{BlockCacheStorage, RangeRequestStorage, Storage, StorageBuffer};
use patchlens_compute::zeroed;

use super::fault::{Fault, Parsed};
use crate::Blob;

/// Metadata is many small reads, most of them close together, so it is read through a cache of blocks.
const BLOCK_BYTES: usize = 4 << 10;
const CACHED_BLOCKS: usize = 64;

/// The most that is read at once, which is one heap.
const MAX_READ_BYTES: u64 = 1 << 30;

pub(super) const CHECKSUM_BYTES: usize = 4;

pub(super) struct AddressSpace {
    blocks: BlockCacheStorage,
    /// Where address zero is in the file.
    pub(super) base_offset: u64,
    /// The size in bytes of each address in the metadata. The specification calls it the size of offsets.
    pub(super) offset_size: u8,
    /// The size in bytes of each length in the metadata.
    pub(super) length_size: u8,
}

impl AddressSpace {
    /// The whole of a blob, with the usual sizes until its superblock has been read.
    pub(super) fn of_blob(blob: Arc<dyn Blob>, size_bytes: u64) -> Self {
        let read_range = move |offset, len| {
            let mut bytes = zeroed(len);
            blob.read_at(offset, &mut bytes).map_err(std::io::Error::other)?;
            Ok(bytes)
        };
        let ranges = Arc::new(RangeRequestStorage::new(size_bytes, read_range));
        let blocks = BlockCacheStorage::new(ranges, BLOCK_BYTES, CACHED_BLOCKS);
        Self { blocks, base_offset: 0, offset_size: 8, length_size: 8 }
    }

    /// Converts an address to an offset in the file.
    pub(super) fn offset_of(&self, address: u64) -> u64 {
        self.base_offset.saturating_add(address)
    }

    pub(super) fn read(&self, address: u64, len: u64) -> Parsed<StorageBuffer> {
        if len > MAX_READ_BYTES {
            return Err(Fault::refused(format!("it has a piece of metadata of over {MAX_READ_BYTES} bytes")));
        }
        Ok(self.read_range(address, len as usize)?)
    }

    /// Reads `len` bytes, or fewer if the file ends first.
    pub(super) fn read_up_to(&self, address: u64, len: u64) -> Parsed<StorageBuffer> {
        self.read(address, len.min(self.len().saturating_sub(address)))
    }

    /// Takes an address that must be defined.
    pub(super) fn take_address(&self, cursor: &mut Cursor) -> Parsed<u64> {
        self.take_optional_address(cursor)?.ok_or_else(|| Fault::malformed("an address is undefined"))
    }

    /// Takes an address, which is `None` if the space for it was never allocated.
    pub(super) fn take_optional_address(&self, cursor: &mut Cursor) -> Parsed<Option<u64>> {
        Ok(self.if_defined(cursor.read_offset(self.offset_size)?))
    }

    /// `None` for the address that stands for no address, in which every bit is set.
    pub(super) fn if_defined(&self, address: u64) -> Option<u64> {
        if Cursor::is_undefined_offset(address, self.offset_size) { None } else { Some(address) }
    }

    pub(super) fn take_length(&self, cursor: &mut Cursor) -> Parsed<u64> {
        Ok(cursor.read_length(self.length_size)?)
    }
}

impl Storage for AddressSpace {
    fn len(&self) -> u64 {
        self.blocks.len().saturating_sub(self.base_offset)
    }

    fn read_range(&self, address: u64, len: usize) -> LibraryResult<StorageBuffer> {
        self.blocks.read_range(self.offset_of(address), len)
    }
}

/// Verifies the checksum that ends the bytes of a `structure`, and returns what precedes it.
pub(super) fn without_checksum<'a>(bytes: &'a [u8], structure: &str) -> Parsed<&'a [u8]> {
    match bytes.split_last_chunk::<CHECKSUM_BYTES>() {
        Some((content, checksum)) if jenkins_lookup3(content) == u32::from_le_bytes(*checksum) => Ok(content),
        _ => Err(Fault::malformed(format!("{structure} fails its checksum"))),
    }
}

/// Takes the four letters that a structure starts with.
pub(super) fn take_signature(cursor: &mut Cursor, signature: &str) -> Parsed<()> {
    if cursor.read_bytes(signature.len())? != signature.as_bytes() {
        return Err(Fault::malformed(format!("the signature {signature} is missing")));
    }
    Ok(())
}

/// Takes as many bytes as a length in the file says, which may be more than a `usize` holds.
pub(super) fn take_bytes<'a>(cursor: &mut Cursor<'a>, len: u64) -> Parsed<&'a [u8]> {
    Ok(cursor.read_bytes(usize::try_from(len).unwrap_or(usize::MAX))?)
}

/// The bytes before the first zero.
pub(super) fn until_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
