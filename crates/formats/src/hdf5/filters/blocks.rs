//! The lz4 and bitshuffle filters, which cut a chunk into blocks that each follow their own size.

/// How bitshuffle's blocks are compressed.
#[derive(Clone, Copy, Debug)]
pub enum Compressor {
    Lz4,
    Zstd,
}

/// Bitshuffle's block, unless the file gives one.
const DEFAULT_BLOCK_BYTES: usize = 8192;
const MIN_BLOCK_LEN: usize = 128;

/// Room for the decoded chunk, and the size of a block.
fn header(bytes: &mut &[u8], most_bytes: usize) -> Option<(Vec<u8>, usize)> {
    let size_bytes = u64::from_be_bytes(*bytes.split_off(..8)?.as_array()?);
    let size_bytes = usize::try_from(size_bytes).ok().filter(|&size| size <= most_bytes)?;
    Some((vec![0; size_bytes], size(bytes)?))
}

fn size(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.split_off(..4)?.as_array()?) as usize)
}

fn next_block<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = size(bytes)?;
    bytes.split_off(..len)
}

pub(super) fn undo_lz4(mut bytes: &[u8], most_bytes: usize) -> Option<Vec<u8>> {
    let (mut out, block_bytes) = header(&mut bytes, most_bytes)?;
    for block in out.chunks_mut(block_bytes.max(1)) {
        match next_block(&mut bytes)? {
            // A block that would not shrink is stored as it is.
            stored if stored.len() == block.len() => block.copy_from_slice(stored),
            stored => (lz4_flex::block::decompress_into(stored, block).ok()? == block.len()).then_some(())?,
        }
    }
    Some(out)
}

pub(super) fn undo_bitshuffle(
    mut bytes: &[u8],
    element_bytes: usize,
    block_len: usize,
    compressor: Option<Compressor>,
    most_bytes: usize,
) -> Option<Vec<u8>> {
    let (mut out, block_bytes) = match compressor {
        Some(_) => header(&mut bytes, most_bytes)?,
        None => (vec![0; bytes.len()], block_len.checked_mul(element_bytes)?),
    };
    let block_len = match block_bytes / element_bytes {
        0 => (DEFAULT_BLOCK_BYTES / element_bytes / 8 * 8).max(MIN_BLOCK_LEN),
        len => Some(len).filter(|len| len % 8 == 0)?,
    };
    // Elements go by eights, and those that are left over follow as they are.
    let shuffled_bytes = out.len() / element_bytes / 8 * 8 * element_bytes;
    let (shuffled, rest) = out.split_at_mut(shuffled_bytes);
    let (mut scratch, mut zstd) = (Vec::new(), None);
    for block in shuffled.chunks_mut(block_len.checked_mul(element_bytes)?) {
        scratch.resize(block.len(), 0);
        let len = match compressor {
            None => std::io::Read::read(&mut bytes, &mut scratch).ok()?,
            Some(Compressor::Lz4) => lz4_flex::block::decompress_into(next_block(&mut bytes)?, &mut scratch).ok()?,
            Some(Compressor::Zstd) => {
                let zstd = zstd.get_or_insert_with(zstd::bulk::Decompressor::default);
                zstd.decompress_to_buffer(next_block(&mut bytes)?, &mut scratch[..]).ok()?
            }
        };
        (len == block.len()).then(|| gather_bits(&scratch, block, element_bytes))?;
    }
    rest.copy_from_slice(bytes.get(..rest.len())?);
    Some(out)
}

/// `rows` has a row for each bit of an element, in which a byte holds that bit of eight elements.
fn gather_bits(rows: &[u8], out: &mut [u8], element_bytes: usize) {
    let row_bytes = rows.len() / (8 * element_bytes);
    for (byte, rows) in rows.chunks_exact(8 * row_bytes).enumerate() {
        for (column, elements) in out.chunks_exact_mut(8 * element_bytes).enumerate() {
            let mut square = u64::from_le_bytes(std::array::from_fn(|bit| rows[bit * row_bytes + column]));
            // Swapping the off-diagonal parts of 2×2, 4×4 and 8×8 blocks transposes the square of bits.
            for (shift, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0xf0f0_f0f0)] {
                let differences = (square ^ (square >> shift)) & mask;
                square ^= differences ^ (differences << shift);
            }
            for (element, value) in square.to_le_bytes().into_iter().enumerate() {
                elements[element * element_bytes + byte] = value;
            }
        }
    }
}
