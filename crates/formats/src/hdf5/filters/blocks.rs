//! Undoing HDF5's lz4 and bitshuffle filters, which share a framing.
//!
//! A compressed chunk starts with its decoded size and the decoded size of a block. Then come the blocks, each prefixed
//! with its compressed size. All these numbers are big-endian.

/// Bitshuffle's block has about this size, and at least this many elements, unless the file states a block size.
const DEFAULT_BLOCK_BYTES: usize = 8192;
const MIN_BLOCK_LEN: usize = 128;

/// Bitshuffle works on groups of this many elements, so that one bit of each makes a byte.
const GROUP_LEN: usize = 8;

/// The sizes with which a compressed chunk starts.
struct ChunkHeader {
    size_bytes: usize,
    block_bytes: usize,
}

/// Takes the header off the front of `bytes`. It is `None` if the chunk would be larger than `max_bytes`.
fn take_header(bytes: &mut &[u8], max_bytes: usize) -> Option<ChunkHeader> {
    let size_bytes = usize::try_from(u64::from_be_bytes(*bytes.split_off(..8)?.as_array()?)).ok()?;
    if size_bytes > max_bytes {
        return None;
    }
    Some(ChunkHeader { size_bytes, block_bytes: take_size(bytes)? })
}

fn take_size(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.split_off(..4)?.as_array()?) as usize)
}

fn take_block<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_size(bytes)?;
    bytes.split_off(..len)
}

/// Undoes the lz4 filter. It is `None` if the chunk is damaged, or larger than `max_bytes`.
pub(super) fn undo_lz4(mut bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    let header = take_header(&mut bytes, max_bytes)?;
    let mut out = patchlens_compute::zeroed(header.size_bytes);
    for block in out.chunks_mut(header.block_bytes.max(1)) {
        let stored = take_block(&mut bytes)?;
        if stored.len() == block.len() {
            // A block that would not shrink is stored as it is.
            block.copy_from_slice(stored);
        } else if lz4_flex::block::decompress_into(stored, block).ok()? != block.len() {
            return None;
        }
    }
    Some(out)
}

/// The settings of the bitshuffle filter, which stores the first bit of every element of a block, then every second
/// bit, and so on.
#[derive(Clone, Debug)]
pub(super) struct Bitshuffle {
    element_bytes: usize,
    /// The number of elements in a block, or zero for the default. A compressed chunk has its block size in its header
    /// instead.
    block_len: usize,
    compressor: Option<Compressor>,
}

/// How bitshuffle's blocks are compressed.
#[derive(Clone, Copy, Debug)]
enum Compressor {
    Lz4,
    Zstd,
}

impl Bitshuffle {
    /// Reads the filter's parameters, of which the first two are its version. Returns `None` if the parameters are
    /// invalid.
    pub(super) fn from_parameters(parameters: &[u32]) -> Option<Self> {
        let parameter = |position: usize| parameters.get(position).map_or(0, |&value| value as usize);
        let element_bytes = parameter(2);
        let block_len = parameter(3);
        let compressor = match parameter(4) {
            0 => None,
            2 => Some(Compressor::Lz4),
            3 => Some(Compressor::Zstd),
            _ => return None,
        };
        if element_bytes == 0 { None } else { Some(Self { element_bytes, block_len, compressor }) }
    }

    /// Undoes the filter. It is `None` if the chunk is damaged, or would decompress to more than `max_bytes`.
    pub(super) fn undo(&self, mut bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
        let element_bytes = self.element_bytes;
        let header = match self.compressor {
            Some(_) => take_header(&mut bytes, max_bytes)?,
            None => ChunkHeader { size_bytes: bytes.len(), block_bytes: self.block_len.checked_mul(element_bytes)? },
        };
        let block_len = match header.block_bytes / element_bytes {
            0 => whole_groups(DEFAULT_BLOCK_BYTES / element_bytes).max(MIN_BLOCK_LEN),
            len if len.is_multiple_of(GROUP_LEN) => len,
            _ => return None,
        };
        let mut out = patchlens_compute::zeroed(header.size_bytes);
        // The elements that are left over after the last whole group follow the blocks, neither shuffled nor
        // compressed.
        let shuffled_bytes = whole_groups(out.len() / element_bytes) * element_bytes;
        let (shuffled, left_over) = out.split_at_mut(shuffled_bytes);
        let mut bit_rows = Vec::new();
        let mut zstd = None;
        for block in shuffled.chunks_mut(block_len.checked_mul(element_bytes)?) {
            bit_rows.resize(block.len(), 0);
            let len = match self.compressor {
                None => std::io::Read::read(&mut bytes, &mut bit_rows).ok()?,
                Some(Compressor::Lz4) => {
                    lz4_flex::block::decompress_into(take_block(&mut bytes)?, &mut bit_rows).ok()?
                }
                Some(Compressor::Zstd) => {
                    let zstd = zstd.get_or_insert_with(zstd::bulk::Decompressor::default);
                    zstd.decompress_to_buffer(take_block(&mut bytes)?, &mut bit_rows[..]).ok()?
                }
            };
            if len != block.len() {
                return None;
            }
            gather_bits(&bit_rows, block, element_bytes);
        }
        left_over.copy_from_slice(bytes.get(..left_over.len())?);
        Some(out)
    }
}

/// Rounds a number of elements down to whole groups.
fn whole_groups(len: usize) -> usize {
    len / GROUP_LEN * GROUP_LEN
}

/// Unshuffles one block. `bit_rows` has a row for each bit of an element, in which a byte holds that bit of one group.
fn gather_bits(bit_rows: &[u8], out: &mut [u8], element_bytes: usize) {
    let row_bytes = bit_rows.len() / (8 * element_bytes);
    for (byte_of_element, rows) in bit_rows.chunks_exact(8 * row_bytes).enumerate() {
        for (column, group) in out.chunks_exact_mut(GROUP_LEN * element_bytes).enumerate() {
            let by_bit = u64::from_le_bytes(std::array::from_fn(|bit| rows[bit * row_bytes + column]));
            for (element, value) in transpose_bits(by_bit).to_le_bytes().into_iter().enumerate() {
                group[element * element_bytes + byte_of_element] = value;
            }
        }
    }
}

/// Transposes a square of 8×8 bits, by swapping the off-diagonal parts of its 2×2, 4×4 and 8×8 blocks.
#[inline]
fn transpose_bits(mut square: u64) -> u64 {
    for (shift, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0xf0f0_f0f0)] {
        let differences = (square ^ (square >> shift)) & mask;
        square ^= differences ^ (differences << shift);
    }
    square
}
