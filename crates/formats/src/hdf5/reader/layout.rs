//! Parsing a layout message, of versions 1 to 5, which says where a dataset's values are.

use hdf5_reader::io::Cursor;

use super::address_space::{AddressSpace, take_bytes};
use super::fault::{Fault, Parsed};
use crate::hdf5::EdgeChunks;

// The classes of layout.
const COMPACT: u8 = 0;
const CONTIGUOUS: u8 = 1;
const CHUNKED: u8 = 2;
const VIRTUAL: u8 = 3;

// The flags of a chunked layout.
const HAS_UNFILTERED_EDGES: u8 = 1;
const HAS_FILTERED_SINGLE_CHUNK: u8 = 1 << 1;

/// An address is `None` if nothing was ever written.
pub(super) enum Layout<'a> {
    /// The message itself holds the values.
    Compact(&'a [u8]),
    /// Versions 1 and 2 state no size that can be trusted, as their lengths have only 32 bits.
    Contiguous {
        address: Option<u64>,
        size_bytes: Option<u64>,
    },
    Chunked(ChunkedLayout),
}

pub(super) struct ChunkedLayout {
    /// The shape of a chunk, and then the size of an element.
    pub(super) lengths: Vec<u32>,
    pub(super) edges: EdgeChunks,
    pub(super) index: ChunkIndex,
    pub(super) index_address: Option<u64>,
}

/// The six ways in which HDF5 records where the chunks are.
#[derive(Clone, Copy)]
pub(super) enum ChunkIndex {
    BTreeV1,
    /// The index's address is that of the only chunk. Its size is zero unless it has filters.
    SingleChunk {
        size_bytes: u64,
        filter_mask: u32,
    },
    /// The chunks follow one another from the index's address.
    Implicit,
    FixedArray,
    ExtensibleArray,
    BTreeV2,
}

impl<'a> Layout<'a> {
    pub(super) fn parse(space: &AddressSpace, message: &'a [u8]) -> Parsed<Self> {
        let cursor = &mut Cursor::new(message);
        let version = cursor.read_u8()?;
        match version {
            1 | 2 => return Self::parse_original(space, cursor),
            3..=5 => {}
            _ => return Err(Fault::unknown_version("layout message", version)),
        }
        match cursor.read_u8()? {
            COMPACT => {
                let size_bytes = cursor.read_u16_le()?;
                Ok(Self::Compact(take_bytes(cursor, size_bytes.into())?))
            }
            CONTIGUOUS => {
                let address = space.take_optional_address(cursor)?;
                Ok(Self::Contiguous { address, size_bytes: Some(space.take_length(cursor)?) })
            }
            CHUNKED if version == 3 => {
                let length_count = cursor.read_u8()?;
                let address = space.take_optional_address(cursor)?;
                Ok(Self::in_btree_v1(take_lengths(cursor, length_count, size_of::<u32>())?, address))
            }
            CHUNKED => ChunkedLayout::parse(space, cursor).map(Self::Chunked),
            VIRTUAL => Err(Fault::refused("it is a virtual dataset")),
            class => Err(unknown_class(class)),
        }
    }

    /// Parses versions 1 and 2, which have the same fields. HDF5 wrote them until its release 1.6.3.
    fn parse_original(space: &AddressSpace, cursor: &mut Cursor<'a>) -> Parsed<Self> {
        let length_count = cursor.read_u8()?;
        let class = cursor.read_u8()?;
        // These bytes are reserved.
        cursor.skip(5)?;
        let address = if class == COMPACT { None } else { space.take_optional_address(cursor)? };
        let lengths = take_lengths(cursor, length_count, size_of::<u32>())?;
        match class {
            COMPACT => {
                let size_bytes = cursor.read_u32_le()?;
                Ok(Self::Compact(take_bytes(cursor, size_bytes.into())?))
            }
            CONTIGUOUS => Ok(Self::Contiguous { address, size_bytes: None }),
            CHUNKED => Ok(Self::in_btree_v1(lengths, address)),
            _ => Err(unknown_class(class)),
        }
    }

    fn in_btree_v1(lengths: Vec<u32>, index_address: Option<u64>) -> Self {
        Self::Chunked(ChunkedLayout { lengths, edges: EdgeChunks::Filtered, index: ChunkIndex::BTreeV1, index_address })
    }
}

impl ChunkedLayout {
    /// Parses what follows the class in versions 4 and 5.
    fn parse(space: &AddressSpace, cursor: &mut Cursor) -> Parsed<Self> {
        let flags = cursor.read_u8()?;
        if flags & !(HAS_UNFILTERED_EDGES | HAS_FILTERED_SINGLE_CHUNK) != 0 {
            return Err(Fault::refused(format!("its chunks have the unknown flags {flags:#x}")));
        }
        let edges = if flags & HAS_UNFILTERED_EDGES == 0 { EdgeChunks::Filtered } else { EdgeChunks::Unfiltered };
        let length_count = cursor.read_u8()?;
        let length_bytes = cursor.read_u8()?;
        let lengths = take_lengths(cursor, length_count, length_bytes.into())?;

        let index = match cursor.read_u8()? {
            1 if flags & HAS_FILTERED_SINGLE_CHUNK == 0 => ChunkIndex::SingleChunk { size_bytes: 0, filter_mask: 0 },
            1 => ChunkIndex::SingleChunk { size_bytes: space.take_length(cursor)?, filter_mask: cursor.read_u32_le()? },
            2 => ChunkIndex::Implicit,
            3 => ChunkIndex::FixedArray,
            4 => ChunkIndex::ExtensibleArray,
            5 => ChunkIndex::BTreeV2,
            kind => return Err(Fault::refused(format!("its index of chunks is of the unknown kind {kind}"))),
        };
        // The settings of an index are repeated in its own header.
        cursor.skip(match index {
            ChunkIndex::FixedArray => 1,
            ChunkIndex::ExtensibleArray => 5,
            ChunkIndex::BTreeV2 => 6,
            _ => 0,
        })?;
        Ok(Self { lengths, edges, index, index_address: space.take_optional_address(cursor)? })
    }
}

fn take_lengths(cursor: &mut Cursor, count: u8, length_bytes: usize) -> Parsed<Vec<u32>> {
    let mut lengths = Vec::new();
    for _ in 0..count {
        let len = cursor.read_uvar(length_bytes)?;
        lengths.push(len.try_into().map_err(|_| Fault::refused(format!("its chunks are {len} elements long")))?);
    }
    Ok(lengths)
}

fn unknown_class(class: u8) -> Fault {
    Fault::refused(format!("its layout is of the unknown class {class}"))
}
