//! A group's links. The library's own list drops those that it cannot follow, and fails whole if one member is beyond it.

use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};
use hdf5_reader::error::{Error, Result};
use hdf5_reader::fractal_heap::FractalHeap;
use hdf5_reader::io::Cursor;
use hdf5_reader::local_heap::LocalHeap;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::link::{self, LinkTarget};
use hdf5_reader::symbol_table::SymbolTableNode;
use hdf5_reader::{Hdf5File, btree_v1};

use super::MemberKind;

/// In an entry of a symbol table.
const SOFT_LINK: u32 = 2;

/// Of the group whose header is at `address`. It may keep them in a symbol table, in that header, or in a heap.
pub(super) fn of_group(file: &Hdf5File, address: u64) -> Result<Vec<(String, LinkTarget)>> {
    let (bytes, offsets, lengths, mut links) =
        (file.storage(), file.superblock().offset_size, file.superblock().length_size, Vec::new());
    for message in &file.get_or_parse_header(address)?.messages {
        match message {
            HdfMessage::Link(link) => links.push((link.name.clone(), link.target.clone())),
            HdfMessage::SymbolTable(table) => {
                links.extend(in_symbol_table(file, table.btree_address, table.heap_address)?)
            }
            HdfMessage::LinkInfo(info) if !Cursor::is_undefined_offset(info.fractal_heap_address, offsets) => {
                let (heap, mut blocks) = (
                    FractalHeap::parse_at_storage(bytes, info.fractal_heap_address, offsets, lengths)?,
                    Default::default(),
                );
                let tree = BTreeV2Header::parse_at_storage(bytes, info.btree_name_index_address, offsets, lengths)?;
                for record in collect_btree_v2_records_storage(bytes, &tree, offsets, lengths, None, &[], None)? {
                    let BTreeV2Record::LinkNameHash { heap_id, .. } = record else { continue };
                    let message = heap.get_object_storage_cached(&heap_id, bytes, offsets, lengths, &mut blocks)?;
                    let link = link::parse(&mut Cursor::new(&message), offsets, lengths, message.len())?;
                    links.push((link.name, link.target));
                }
            }
            _ => {}
        }
    }
    Ok(links)
}

fn in_symbol_table(file: &Hdf5File, tree: u64, heap: u64) -> Result<Vec<(String, LinkTarget)>> {
    let (bytes, offsets, lengths, mut links) =
        (file.storage(), file.superblock().offset_size, file.superblock().length_size, Vec::new());
    let heap = LocalHeap::parse_at_storage(bytes, heap, offsets, lengths)?;
    let names = bytes.read_range(heap.data_segment_address, heap.data_segment_size.min(bytes.len()) as usize)?;
    let text = |start: u64| {
        let text = names.as_ref().get(start as usize..).and_then(|rest| rest.split(|&byte| byte == 0).next());
        text.map(|text| String::from_utf8_lossy(text).into_owned())
            .ok_or_else(|| Error::InvalidData("a name lies outside its heap".into()))
    };
    for (_, node) in btree_v1::collect_btree_v1_leaves_storage(bytes, tree, offsets, lengths, None, &[], None)? {
        // Eight bytes, which end with the count, and then entries of two offsets and 24 bytes.
        let count = Cursor::new(bytes.read_range(node.saturating_add(6), 2)?.as_ref()).read_u16_le()?;
        let node = bytes.read_range(node, 8 + usize::from(count) * (2 * usize::from(offsets) + 24))?;
        for entry in SymbolTableNode::parse(&mut Cursor::new(node.as_ref()), offsets, lengths)?.entries {
            let target = match entry.cache_type {
                SOFT_LINK => LinkTarget::Soft { path: text(Cursor::new(&entry.scratch).read_u32_le()?.into())? },
                _ => LinkTarget::Hard { address: entry.object_header_address },
            };
            links.push((text(entry.link_name_offset)?, target));
        }
    }
    Ok(links)
}

/// One whose header cannot be parsed is most likely a dataset, and says why when it is opened.
pub(super) fn kind_at(file: &Hdf5File, address: u64) -> MemberKind {
    let Ok(header) = file.get_or_parse_header(address) else { return MemberKind::Dataset };
    let kind = |message: &HdfMessage| match message {
        HdfMessage::SymbolTable(_) | HdfMessage::LinkInfo(_) | HdfMessage::GroupInfo(_) => {
            Some(MemberKind::Group(address))
        }
        HdfMessage::Dataspace(_) | HdfMessage::DataLayout(_) => Some(MemberKind::Dataset),
        _ => None,
    };
    header.messages.iter().find_map(kind).unwrap_or(MemberKind::Other)
}
