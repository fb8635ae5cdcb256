//! Listing the links of an HDF5 group from the structures that hold them.

use std::collections::BTreeMap;

use hdf5_reader::btree_v1::collect_btree_v1_leaves_storage;
use hdf5_reader::btree_v2::BTreeV2Record;
use hdf5_reader::io::Cursor;
use hdf5_reader::local_heap::LocalHeap;
use hdf5_reader::messages::link_info;

use super::address_space::{AddressSpace, take_bytes, take_signature, until_zero};
use super::dense::DenseStorage;
use super::fault::{Fault, Parsed};
use super::header::{Header, MessageType};

/// The cache type with which an entry of a symbol table says that it is a soft link.
const SOFT_LINK_ENTRY: u32 = 2;

/// A node of a symbol table starts with a signature, a version, a reserved byte and the count of its entries. An entry
/// has the offset of its name, an address, a cache type, a reserved word and a scratch pad.
const NODE_PREFIX_BYTES: u64 = 8;
const SCRATCH_PAD_BYTES: usize = 16;

// The flags of a link message. The lowest two give the width of the name's length, as a power of two.
const NAME_WIDTH_BITS: u8 = 0b11;
const HAS_CREATION_ORDER: u8 = 1 << 2;
const HAS_KIND: u8 = 1 << 3;
const HAS_CHARACTER_SET: u8 = 1 << 4;

// The kinds of link.
const HARD: u8 = 0;
const SOFT: u8 = 1;
const EXTERNAL: u8 = 64;

/// A group's links by their names, which need not be UTF-8.
pub(super) type Links = BTreeMap<Vec<u8>, Target>;

/// What a link leads to.
pub(super) enum Target {
    /// The address of an object's header.
    Hard(u64),
    /// A path, which starts at the link's own group unless it starts with a slash.
    Soft(Vec<u8>),
    /// Something outside the file, as a message would describe it.
    Outside(String),
}

/// The links of the group that has `header`. An old group keeps them in a symbol table. A new one keeps them in that
/// header if they are few, and otherwise in a fractal heap.
pub(super) fn of_group(space: &AddressSpace, header: &Header) -> Parsed<Links> {
    let Some(info) = header.first(MessageType::LINK_INFO) else {
        let table = header.first(MessageType::SYMBOL_TABLE).ok_or(Fault::Absent("there is no such group"))?;
        return in_symbol_table(space, &table.body);
    };
    let info = link_info::parse(&mut Cursor::new(&info.body), space.offset_size, space.length_size, info.body.len())?;
    let Some(heap_address) = space.if_defined(info.fractal_heap_address) else {
        return header.all(MessageType::LINK).map(|message| parse_link(space, &message.body)).collect();
    };
    let mut storage = DenseStorage::open(space, heap_address, info.btree_name_index_address)?;
    let mut links = Vec::new();
    for record in storage.records()? {
        let BTreeV2Record::LinkNameHash { heap_id, .. } = record else {
            return Err(Fault::malformed("its index of links holds something else"));
        };
        links.push(parse_link(space, &storage.message(&heap_id)?)?);
    }
    Ok(links.into_iter().collect())
}

/// The name and the target in a link message.
fn parse_link(space: &AddressSpace, message: &[u8]) -> Parsed<(Vec<u8>, Target)> {
    let cursor = &mut Cursor::new(message);
    let version = cursor.read_u8()?;
    if version != 1 {
        return Err(Fault::unknown_version("link message", version));
    }
    let flags = cursor.read_u8()?;
    let kind = if flags & HAS_KIND == 0 { HARD } else { cursor.read_u8()? };
    if flags & HAS_CREATION_ORDER != 0 {
        cursor.skip(size_of::<u64>())?;
    }
    if flags & HAS_CHARACTER_SET != 0 {
        cursor.skip(1)?;
    }
    let name_len = cursor.read_uvar(1 << (flags & NAME_WIDTH_BITS))?;
    let name = until_zero(take_bytes(cursor, name_len)?).to_vec();
    if kind == HARD {
        return Ok((name, Target::Hard(space.take_address(cursor)?)));
    }

    let value_len = cursor.read_u16_le()?;
    let value = take_bytes(cursor, value_len.into())?;
    let target = match kind {
        SOFT => Target::Soft(until_zero(value).to_vec()),
        EXTERNAL => {
            // A byte of flags precedes the two names.
            let mut names = value.get(1..).unwrap_or_default().split(|&byte| byte == 0).map(String::from_utf8_lossy);
            let file = names.next().unwrap_or_default();
            Target::Outside(format!("{} in {file}", names.next().unwrap_or_default()))
        }
        _ => Target::Outside("something that only its own program can find".into()),
    };
    Ok((name, target))
}

/// The links in a symbol table, which is a B-tree of entries and a local heap of the texts that they refer to.
fn in_symbol_table(space: &AddressSpace, message: &[u8]) -> Parsed<Links> {
    let offset_size = space.offset_size;
    let length_size = space.length_size;
    let cursor = &mut Cursor::new(message);
    let tree_address = space.take_address(cursor)?;
    let heap = LocalHeap::parse_at_storage(space, space.take_address(cursor)?, offset_size, length_size)?;
    let texts = space.read(heap.data_segment_address, heap.data_segment_size)?;
    let text_at = |offset: u64| -> Parsed<Vec<u8>> {
        let rest = usize::try_from(offset).ok().and_then(|offset| texts.as_ref().get(offset..));
        Ok(until_zero(rest.ok_or_else(|| Fault::malformed("a name lies outside its heap"))?).to_vec())
    };

    let mut links = Links::new();
    let nodes = collect_btree_v1_leaves_storage(space, tree_address, offset_size, length_size, None, &[], None)?;
    for (_, node_address) in nodes {
        for entry in read_node(space, node_address)? {
            let target = match entry.soft_path_offset {
                Some(offset) => Target::Soft(text_at(offset)?),
                None => Target::Hard(entry.header_address),
            };
            links.insert(text_at(entry.name_offset)?, target);
        }
    }
    Ok(links)
}

/// An entry of a symbol table. Its offsets are into the table's heap.
struct Entry {
    name_offset: u64,
    header_address: u64,
    soft_path_offset: Option<u64>,
}

fn read_node(space: &AddressSpace, address: u64) -> Parsed<Vec<Entry>> {
    let prefix = space.read(address, NODE_PREFIX_BYTES)?;
    let cursor = &mut Cursor::new(prefix.as_ref());
    take_signature(cursor, "SNOD")?;
    cursor.skip(2)?;
    let entry_count = cursor.read_u16_le()?;

    let entry_bytes =
        usize::from(space.length_size) + usize::from(space.offset_size) + 2 * size_of::<u32>() + SCRATCH_PAD_BYTES;
    let bytes = space.read(address + NODE_PREFIX_BYTES, u64::from(entry_count) * entry_bytes as u64)?;
    let mut entries = Vec::new();
    for entry in bytes.as_ref().chunks_exact(entry_bytes) {
        let cursor = &mut Cursor::new(entry);
        let name_offset = space.take_length(cursor)?;
        let header_address = cursor.read_offset(space.offset_size)?;
        let is_soft = cursor.read_u32_le()? == SOFT_LINK_ENTRY;
        cursor.skip(size_of::<u32>())?;
        let soft_path_offset = if is_soft { Some(cursor.read_u32_le()?.into()) } else { None };
        entries.push(Entry { name_offset, header_address, soft_path_offset });
    }
    Ok(entries)
}
