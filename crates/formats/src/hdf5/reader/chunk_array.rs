//! Reading the two indexes of chunks that are arrays: the fixed array, for a dataset whose every axis has a limit, and
//! the extensible array, for a dataset with one unlimited axis. Each has an entry for every chunk, by its number.
//!
//! The library's readers of these do not verify the checksums of the blocks, so damage would move chunks unnoticed.

use hdf5_reader::Storage;
use hdf5_reader::io::Cursor;

use super::address_space::{AddressSpace, CHECKSUM_BYTES, take_bytes, take_signature, without_checksum};
use super::fault::{Fault, Parsed};

/// Every header and block starts with a signature, a version, and a byte that says whether the chunks have filters.
const PREFIX_BYTES: u64 = 6;
const HAS_FILTERS: u8 = 1;

/// The entry of a chunk that was written.
pub(super) struct Entry {
    pub(super) number: u64,
    pub(super) address: u64,
    /// It is zero if the chunks have no filters.
    pub(super) size_bytes: u64,
    pub(super) filter_mask: u32,
}

/// The entries of the fixed array whose header is at `address`.
pub(super) fn read_fixed(space: &AddressSpace, address: u64) -> Parsed<Vec<Entry>> {
    let fields_bytes = 2 + u64::from(space.length_size) + u64::from(space.offset_size);
    let header = read_structure(space, address, "FAHD", fields_bytes)?;
    let cursor = &mut Cursor::new(&header.fields);
    let entry_bytes = cursor.read_u8()?;
    let page_bits = cursor.read_u8()?;
    let len = space.take_length(cursor)?;
    let Some(block_address) = space.take_optional_address(cursor)? else { return Ok(Vec::new()) };

    let mut reader = EntryReader::new(space, &header, entry_bytes, page_bits)?;
    // The block starts with the header's address. Then come its entries, or a bitmap of the pages that follow it.
    let back_link_bytes = u64::from(space.offset_size);
    let page_count = reader.page_count(len);
    let content_bytes = if page_count == 0 { reader.size_of(len) } else { page_count.div_ceil(8) };
    let block = read_structure(space, block_address, "FADB", back_link_bytes.saturating_add(content_bytes))?;
    let content = &block.fields[back_link_bytes as usize..];
    if page_count == 0 {
        reader.add(0, content)?;
    } else {
        reader.add_pages(block.end_address, Run { first_number: 0, len }, |page| is_set(content, page))?;
    }
    Ok(reader.entries)
}

/// The entries of the extensible array whose header is at `address`.
///
/// Its first few entries are in an index block, and the others in data blocks. These come in rows, and from one row to
/// the next either the size or the number of the blocks doubles. The index block lists the data blocks of the first
/// rows, and for each later row a secondary block that lists them.
pub(super) fn read_extensible(space: &AddressSpace, address: u64) -> Parsed<Vec<Entry>> {
    let address_bytes = u64::from(space.offset_size);
    let header = read_structure(space, address, "EAHD", 6 + 6 * u64::from(space.length_size) + address_bytes)?;
    let cursor = &mut Cursor::new(&header.fields);
    let entry_bytes = cursor.read_u8()?;
    let number_bits = u32::from(cursor.read_u8()?);
    let inline_count = u64::from(cursor.read_u8()?);
    let min_block_len = u64::from(cursor.read_u8()?);
    let min_secondary_len = u64::from(cursor.read_u8()?);
    let page_bits = cursor.read_u8()?;
    // Of six statistics, only the fifth is needed.
    cursor.skip(4 * usize::from(space.length_size))?;
    let end_number = space.take_length(cursor)?;
    space.take_length(cursor)?;
    let Some(index_address) = space.take_optional_address(cursor)? else { return Ok(Vec::new()) };
    if !min_block_len.is_power_of_two()
        || !min_secondary_len.is_power_of_two()
        || !(min_block_len.ilog2()..=u64::BITS).contains(&number_bits)
    {
        return Err(impossible_settings());
    }

    let row_count = 1 + number_bits - min_block_len.ilog2();
    let direct_row_count = 2 * min_secondary_len.ilog2();
    let address_count = 2 * (min_secondary_len - 1) + u64::from(row_count.saturating_sub(direct_row_count));
    let mut reader = EntryReader::new(space, &header, entry_bytes, page_bits)?;
    let inline_bytes = reader.size_of(inline_count);
    let index = read_structure(space, index_address, "EAIB", inline_bytes + (1 + address_count) * address_bytes)?;
    let cursor = &mut Cursor::new(&index.fields[address_bytes as usize..]);
    reader.add(0, take_bytes(cursor, inline_bytes)?)?;

    let mut blocks = DataBlocks { reader, preamble_bytes: address_bytes + u64::from(number_bits.div_ceil(8)) };
    let mut first_number = inline_count;
    for row_number in 0..row_count {
        if first_number >= end_number {
            break;
        }
        let row = Row {
            first_number,
            block_count: 1 << (row_number / 2),
            block_len: min_block_len << row_number.div_ceil(2),
        };
        if row_number < direct_row_count {
            blocks.add_row(row, cursor, &[])?;
        } else if let Some(secondary_address) = space.take_optional_address(cursor)? {
            blocks.add_secondary(row, secondary_address)?;
        }
        first_number = first_number.saturating_add(row.block_count.saturating_mul(row.block_len));
    }
    let mut entries = blocks.reader.entries;
    entries.retain(|entry| entry.number < end_number);
    Ok(entries)
}

/// The data blocks of one size in an extensible array.
#[derive(Clone, Copy)]
struct Row {
    first_number: u64,
    block_count: u64,
    /// The number of entries in each block.
    block_len: u64,
}

/// Reads the data blocks of an extensible array.
struct DataBlocks<'a> {
    reader: EntryReader<'a>,
    /// A data block or a secondary block starts with the header's address and the number of its first entry.
    preamble_bytes: u64,
}

impl DataBlocks<'_> {
    fn add_secondary(&mut self, row: Row, address: u64) -> Parsed<()> {
        let space = self.reader.space;
        let bitmap_bytes = row.block_count.saturating_mul(self.reader.page_count(row.block_len).div_ceil(8));
        let addresses_bytes = row.block_count * u64::from(space.offset_size);
        let fields_bytes = bitmap_bytes.saturating_add(self.preamble_bytes + addresses_bytes);
        let block = read_structure(space, address, "EASB", fields_bytes)?;
        let cursor = &mut Cursor::new(&block.fields[self.preamble_bytes as usize..]);
        let page_bitmap = take_bytes(cursor, bitmap_bytes)?;
        self.add_row(row, cursor, page_bitmap)
    }

    /// Takes the address of each block of a row from `addresses`. `page_bitmap` tells which of their pages were written.
    fn add_row(&mut self, row: Row, addresses: &mut Cursor, page_bitmap: &[u8]) -> Parsed<()> {
        let space = self.reader.space;
        let page_count = self.reader.page_count(row.block_len);
        if page_count > 0 && page_bitmap.is_empty() {
            return Err(impossible_settings());
        }
        let entries_bytes = if page_count == 0 { self.reader.size_of(row.block_len) } else { 0 };
        for position in 0..row.block_count {
            let Some(address) = space.take_optional_address(addresses)? else { continue };
            let block = read_structure(space, address, "EADB", self.preamble_bytes + entries_bytes)?;
            let first_number = row.first_number.saturating_add(position.saturating_mul(row.block_len));
            if page_count == 0 {
                self.reader.add(first_number, &block.fields[self.preamble_bytes as usize..])?;
            } else {
                let is_written = |page| is_set(page_bitmap, position * page_count + page);
                self.reader.add_pages(block.end_address, Run { first_number, len: row.block_len }, is_written)?;
            }
        }
        Ok(())
    }
}

/// Some entries that follow one another.
struct Run {
    first_number: u64,
    len: u64,
}

/// Collects the entries of either kind of array.
struct EntryReader<'a> {
    space: &'a AddressSpace,
    entry_bytes: usize,
    /// The width of the size in each entry, if the chunks have filters.
    size_width: Option<usize>,
    /// A block of more entries than this keeps them in pages, each with a checksum of its own.
    page_len: u64,
    /// No array is larger than its file. This is how much more it may hold.
    remaining_bytes: u64,
    entries: Vec<Entry>,
}

impl<'a> EntryReader<'a> {
    fn new(space: &'a AddressSpace, header: &Structure, entry_bytes: u8, page_bits: u8) -> Parsed<Self> {
        let entry_bytes = usize::from(entry_bytes);
        let mask_bytes = if header.has_filters { size_of::<u32>() } else { 0 };
        let size_width =
            entry_bytes.checked_sub(usize::from(space.offset_size) + mask_bytes).ok_or_else(impossible_settings)?;
        Ok(Self {
            space,
            entry_bytes,
            size_width: header.has_filters.then_some(size_width),
            page_len: 1u64.checked_shl(page_bits.into()).ok_or_else(impossible_settings)?,
            remaining_bytes: space.len(),
            entries: Vec::new(),
        })
    }

    fn size_of(&self, entry_count: u64) -> u64 {
        entry_count.saturating_mul(self.entry_bytes as u64)
    }

    /// The number of pages in a block of `len` entries, which is zero if the block holds them itself.
    fn page_count(&self, len: u64) -> u64 {
        if len > self.page_len { len.div_ceil(self.page_len) } else { 0 }
    }

    /// Adds the entries that fill `bytes`.
    fn add(&mut self, first_number: u64, bytes: &[u8]) -> Parsed<()> {
        self.remaining_bytes = self.remaining_bytes.checked_sub(bytes.len() as u64).ok_or_else(impossible_settings)?;
        for (position, entry) in bytes.chunks_exact(self.entry_bytes).enumerate() {
            let cursor = &mut Cursor::new(entry);
            let Some(address) = self.space.take_optional_address(cursor)? else { continue };
            let number = first_number.saturating_add(position as u64);
            let mut entry = Entry { number, address, size_bytes: 0, filter_mask: 0 };
            if let Some(size_width) = self.size_width {
                entry.size_bytes = cursor.read_uvar(size_width)?;
                entry.filter_mask = cursor.read_u32_le()?;
            }
            self.entries.push(entry);
        }
        Ok(())
    }

    /// Adds a run of entries whose pages start at `address`. A page that was never written holds no entries.
    fn add_pages(&mut self, mut address: u64, run: Run, is_written: impl Fn(u64) -> bool) -> Parsed<()> {
        for page in 0..self.page_count(run.len) {
            let start = page * self.page_len;
            let page_bytes = self.size_of(self.page_len.min(run.len - start)).saturating_add(CHECKSUM_BYTES as u64);
            if is_written(page) {
                let bytes = self.space.read(address, page_bytes)?;
                self.add(run.first_number.saturating_add(start), without_checksum(&bytes, "its index of chunks")?)?;
            }
            address = address.saturating_add(page_bytes);
        }
        Ok(())
    }
}

/// A header or a block whose checksum is right.
struct Structure {
    has_filters: bool,
    /// What lies between the prefix and the checksum.
    fields: Vec<u8>,
    end_address: u64,
}

fn read_structure(space: &AddressSpace, address: u64, signature: &str, fields_bytes: u64) -> Parsed<Structure> {
    let size_bytes = fields_bytes.saturating_add(PREFIX_BYTES + CHECKSUM_BYTES as u64);
    let bytes = space.read(address, size_bytes)?;
    let cursor = &mut Cursor::new(without_checksum(&bytes, "its index of chunks")?);
    take_signature(cursor, signature)?;
    let version = cursor.read_u8()?;
    if version != 0 {
        return Err(Fault::unknown_version("index of chunks", version));
    }
    let has_filters = cursor.read_u8()? == HAS_FILTERS;
    Ok(Structure { has_filters, fields: take_bytes(cursor, fields_bytes)?.to_vec(), end_address: address + size_bytes })
}

/// Whether a bit is set, where the first bit of each byte is its highest.
fn is_set(bitmap: &[u8], bit: u64) -> bool {
    bitmap.get((bit / 8) as usize).is_some_and(|byte| byte & (0x80 >> (bit % 8)) != 0)
}

fn impossible_settings() -> Fault {
    Fault::malformed("its index of chunks has impossible settings")
}
