//! Finding and parsing the superblock of an HDF5 file, in versions 0 to 3, and the object header that extends it.

use hdf5_reader::Storage;
use hdf5_reader::io::Cursor;

use super::address_space::{AddressSpace, CHECKSUM_BYTES, without_checksum};
use super::fault::{Fault, Parsed};
use super::header::{Header, MessageType};
use super::shared::SharedHeaps;

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// A user block has this size, or twice this size, and so on.
const MIN_USER_BLOCK_BYTES: u64 = 512;

/// The fields that are needed lie within this much of the superblock's start.
const MAX_SUPERBLOCK_BYTES: u64 = 128;

/// A driver's name has eight letters. In its block it follows a version, three reserved bytes and a size.
const DRIVER_NAME_BYTES: usize = 8;
const DRIVER_BLOCK_NAME_OFFSET: u64 = 8;

pub(super) struct Superblock {
    pub(super) root_address: u64,
    /// The size that the file should have.
    pub(super) claimed_bytes: u64,
    /// Only versions 0 and 1 have a block that describes the driver. Later ones use the extension.
    driver_block_address: Option<u64>,
    extension_address: Option<u64>,
}

/// A driver of libhdf5's that spreads one HDF5 file over several on disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Driver {
    /// The addresses run on from one file to the next, so the first may hold everything.
    Family,
    /// The metadata and the values are in different files. The split driver is this one too.
    Multi,
}

impl Driver {
    pub(super) fn refusal(self) -> String {
        let name = if self == Self::Family { "family" } else { "multi or split" };
        format!("it is one of several files that HDF5's {name} driver wrote; join them with h5repack")
    }
}

impl Superblock {
    /// Finds the superblock, and gives `space` its base and its sizes. It is `None` if the file has no signature.
    pub(super) fn find(space: &mut AddressSpace) -> Parsed<Option<Self>> {
        let mut offset = 0;
        while offset < space.len() {
            let bytes = space.read_up_to(offset, MAX_SUPERBLOCK_BYTES)?;
            if bytes.as_ref().starts_with(SIGNATURE) {
                space.base_offset = offset;
                return Self::parse(bytes.as_ref(), space).map(Some);
            }
            offset = offset.saturating_mul(2).max(MIN_USER_BLOCK_BYTES);
        }
        Ok(None)
    }

    fn parse(bytes: &[u8], space: &mut AddressSpace) -> Parsed<Self> {
        let cursor = &mut Cursor::new(bytes);
        cursor.skip(SIGNATURE.len())?;
        let version = cursor.read_u8()?;
        let is_original = match version {
            0 | 1 => true,
            2 | 3 => false,
            _ => return Err(Fault::unknown_version("superblock", version)),
        };
        if is_original {
            // These are the versions of other structures, each of which has only ever had one.
            cursor.skip(4)?;
        }
        space.offset_size = cursor.read_u8()?;
        space.length_size = cursor.read_u8()?;
        // Flags follow, and in the original versions also the sizes of the nodes of B-trees.
        cursor.skip(match version {
            0 => 9,
            1 => 13,
            _ => 1,
        })?;

        let stated_base = space.take_address(cursor)?;
        // The original versions have the address of free space in this place, which is never used.
        let extension_address = space.take_optional_address(cursor)?.filter(|_| !is_original);
        let stated_end = cursor.read_offset(space.offset_size)?;
        let mut driver_block_address = None;
        if is_original {
            driver_block_address = space.take_optional_address(cursor)?;
            // The root is an entry of a symbol table, which starts with the offset of its name.
            space.take_length(cursor)?;
        }
        let root_address = space.take_address(cursor)?;
        if !is_original {
            cursor.skip(CHECKSUM_BYTES)?;
            without_checksum(&bytes[..cursor.position() as usize], "the superblock")?;
        }
        // A user block may have been added or cut off since the superblock was written.
        let claimed_bytes = space.offset_of(stated_end.saturating_sub(stated_base));
        Ok(Self { root_address, claimed_bytes, driver_block_address, extension_address })
    }

    /// The header that extends the superblock. It has no messages if there is none.
    fn extension(&self, space: &AddressSpace) -> Parsed<Header> {
        self.extension_address.map_or_else(|| Ok(Header::default()), |address| Header::read(space, address))
    }

    /// The driver that wrote the file, if it is one that writes several.
    pub(super) fn driver(&self, space: &AddressSpace) -> Parsed<Option<Driver>> {
        let name = if let Some(address) = self.driver_block_address {
            space.read(address.saturating_add(DRIVER_BLOCK_NAME_OFFSET), DRIVER_NAME_BYTES as u64)?.to_vec()
        } else if let Some(message) = self.extension(space)?.first(MessageType::DRIVER) {
            // The name follows the message's version.
            message.body.iter().skip(1).take(DRIVER_NAME_BYTES).copied().collect()
        } else {
            return Ok(None);
        };
        Ok(match &name[..] {
            b"NCSAfami" => Some(Driver::Family),
            b"NCSAmult" => Some(Driver::Multi),
            _ => None,
        })
    }

    /// Fails if the file keeps metadata in an image of libhdf5's cache. What lies at its addresses is then out of date.
    pub(super) fn require_no_cache_image(&self, space: &AddressSpace) -> Parsed<()> {
        match self.extension(space)?.first(MessageType::CACHE_IMAGE) {
            Some(_) => Err(Fault::refused("its metadata is in a cache image")),
            None => Ok(()),
        }
    }

    pub(super) fn shared_heaps(&self, space: &AddressSpace) -> Parsed<SharedHeaps> {
        match self.extension(space)?.first(MessageType::SHARED_TABLE) {
            Some(message) => SharedHeaps::read(space, &message.body),
            None => Ok(SharedHeaps::default()),
        }
    }
}
