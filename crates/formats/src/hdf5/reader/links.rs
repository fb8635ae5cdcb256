//! Listing the links of an HDF5 group from the structures that hold them.
//!
//! The `hdf5-reader` library's own listing is not used. It drops the links that it cannot follow, and it fails
//! altogether if a single member is of a kind that it cannot parse.

use hdf5_reader::Hdf5File;
use hdf5_reader::btree_v1::collect_btree_v1_leaves_storage;
use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};
use hdf5_reader::error::{Error, Result};
use hdf5_reader::fractal_heap::FractalHeap;
use hdf5_reader::io::Cursor;
use hdf5_reader::local_heap::LocalHeap;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::link::{self, LinkTarget};
use hdf5_reader::symbol_table::SymbolTableNode;

use crate::member::MemberKind;

/// The cache type with which an entry of a symbol table says that it is a soft link.
const SOFT_LINK: u32 = 2;

/// A node of a symbol table has a header that ends with the 16-bit count of its entries. Each entry is two offsets
/// followed by `ENTRY_EXTRA_BYTES`.
const NODE_HEADER_BYTES: usize = 8;
const NODE_COUNT_OFFSET: u64 = 6;
const ENTRY_EXTRA_BYTES: usize = 24;

/// One name within a group, and what it leads to.
pub(super) struct Link {
    pub(super) name: String,
    pub(super) target: LinkTarget,
}

/// The links of the group whose header is at `address`. An old group keeps them in a symbol table. A new one keeps them
/// in that header if they are few, and otherwise in a fractal heap.
pub(super) fn of_group(file: &Hdf5File, address: u64) -> Result<Vec<Link>> {
    let offset_size = file.superblock().offset_size;
    let mut links = Vec::new();
    for message in &file.get_or_parse_header(address)?.messages {
        match message {
            HdfMessage::Link(link) => links.push(Link { name: link.name.clone(), target: link.target.clone() }),
            HdfMessage::SymbolTable(table) => {
                links.extend(in_symbol_table(file, table.btree_address, table.heap_address)?);
            }
            HdfMessage::LinkInfo(info) if !Cursor::is_undefined_offset(info.fractal_heap_address, offset_size) => {
                links.extend(in_fractal_heap(file, info.btree_name_index_address, info.fractal_heap_address)?);
            }
            _ => {}
        }
    }
    Ok(links)
}

/// The links in a fractal heap, found through the B-tree that indexes them by name.
fn in_fractal_heap(file: &Hdf5File, tree_address: u64, heap_address: u64) -> Result<Vec<Link>> {
    let storage = file.storage();
    let offset_size = file.superblock().offset_size;
    let length_size = file.superblock().length_size;
    let heap = FractalHeap::parse_at_storage(storage, heap_address, offset_size, length_size)?;
    let tree = BTreeV2Header::parse_at_storage(storage, tree_address, offset_size, length_size)?;
    let mut cached_blocks = Default::default();
    let mut links = Vec::new();
    for record in collect_btree_v2_records_storage(storage, &tree, offset_size, length_size, None, &[], None)? {
        let BTreeV2Record::LinkNameHash { heap_id, .. } = record else { continue };
        let message =
            heap.get_object_storage_cached(&heap_id, storage, offset_size, length_size, &mut cached_blocks)?;
        let link = link::parse(&mut Cursor::new(&message), offset_size, length_size, message.len())?;
        links.push(Link { name: link.name, target: link.target });
    }
    Ok(links)
}

/// The links in a symbol table, which is a B-tree of entries and a local heap of the texts that they refer to.
fn in_symbol_table(file: &Hdf5File, tree_address: u64, heap_address: u64) -> Result<Vec<Link>> {
    let storage = file.storage();
    let offset_size = file.superblock().offset_size;
    let length_size = file.superblock().length_size;
    let heap = LocalHeap::parse_at_storage(storage, heap_address, offset_size, length_size)?;
    let texts = storage.read_range(heap.data_segment_address, heap.data_segment_size.min(storage.len()) as usize)?;
    let nodes = collect_btree_v1_leaves_storage(storage, tree_address, offset_size, length_size, None, &[], None)?;
    let mut links = Vec::new();
    for (_, node_address) in nodes {
        for entry in read_symbol_table_node(file, node_address)?.entries {
            let target = if entry.cache_type == SOFT_LINK {
                let path_offset = Cursor::new(&entry.scratch).read_u32_le()?;
                LinkTarget::Soft { path: text_at(texts.as_ref(), path_offset.into())? }
            } else {
                LinkTarget::Hard { address: entry.object_header_address }
            };
            links.push(Link { name: text_at(texts.as_ref(), entry.link_name_offset)?, target });
        }
    }
    Ok(links)
}

fn read_symbol_table_node(file: &Hdf5File, address: u64) -> Result<SymbolTableNode> {
    let offset_size = file.superblock().offset_size;
    let count_bytes = file.storage().read_range(address.saturating_add(NODE_COUNT_OFFSET), size_of::<u16>())?;
    let entry_count = usize::from(Cursor::new(count_bytes.as_ref()).read_u16_le()?);
    let entry_bytes = 2 * usize::from(offset_size) + ENTRY_EXTRA_BYTES;
    let node = file.storage().read_range(address, NODE_HEADER_BYTES + entry_count * entry_bytes)?;
    SymbolTableNode::parse(&mut Cursor::new(node.as_ref()), offset_size, file.superblock().length_size)
}

/// The text that starts at `offset` of a local heap, and ends with a zero.
fn text_at(heap: &[u8], offset: u64) -> Result<String> {
    let rest = heap.get(offset as usize..).ok_or_else(|| Error::InvalidData("a name lies outside its heap".into()))?;
    let text = rest.split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(String::from_utf8_lossy(text).into_owned())
}

/// The kind of the object whose header is at `address`. A group's number is its address.
pub(super) fn kind_at(file: &Hdf5File, address: u64) -> MemberKind {
    // An object whose header cannot be parsed is most likely a dataset, and opening it will report the error.
    let Ok(header) = file.get_or_parse_header(address) else { return MemberKind::Dataset };
    for message in &header.messages {
        match message {
            HdfMessage::SymbolTable(_) | HdfMessage::LinkInfo(_) | HdfMessage::GroupInfo(_) => {
                return MemberKind::Group(address);
            }
            HdfMessage::Dataspace(_) | HdfMessage::DataLayout(_) => return MemberKind::Dataset,
            _ => {}
        }
    }
    MemberKind::Other
}
