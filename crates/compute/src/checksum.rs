//! Doing most of the work of a crc32c checksum with plain exclusive-or. This is for wasm, which has no instruction for
//! the checksum and is slow with tables: the caller folds a long input to a short one here, and checksums only that.

use alloc::borrow::Cow;
use alloc::vec::Vec;

/// Folding treats the input as words of 128 bits.
const WORD_BYTES: usize = 16;

/// The length of what is left after folding, which is also the farthest that a word is carried forward.
const FOLDED_BYTES: usize = 209 * WORD_BYTES;

/// The five distances at which a cleared word is added to later words. Counted in words, they are 209 minus each lower
/// exponent of the polynomial that is described at [`fold_crc32c`].
const CARRY_DISTANCES: [usize; 5] =
    [65 * WORD_BYTES, 155 * WORD_BYTES, 170 * WORD_BYTES, 195 * WORD_BYTES, FOLDED_BYTES];

/// The bytes that are worked on together. No carry distance is shorter than a block, so a block's bytes do not depend
/// on each other and can be vectorised.
const BLOCK_BYTES: usize = 64 * WORD_BYTES;

/// Room for the bytes that may still be carried forward, and for some blocks more so that they are seldom moved.
const HISTORY_BYTES: usize = FOLDED_BYTES + 16 * BLOCK_BYTES;

/// Returns a few thousand bytes that have the same crc32c as `bytes`. A short input is returned as it is.
///
/// The CRC's polynomial divides x^209 + x^144 + x^54 + x^39 + x^14 + 1, also with x^128 for x. So clearing a word of
/// 128 bits, and adding it to five later words at distances that follow from those exponents, leaves the checksum as it
/// was. Every word but the last 209 is cleared in this way, and the leading zeros are left out.
// The caller is optimised for size, and a loop that is inlined there is not vectorised.
#[inline(never)]
pub fn fold_crc32c(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.len() < 2 * FOLDED_BYTES {
        return Cow::Borrowed(bytes);
    }
    let (to_clear, to_keep) = bytes.split_at(bytes.len() - FOLDED_BYTES);
    let blocks_to_clear = to_clear.len().div_ceil(BLOCK_BYTES);

    // `history[..history_len]` ends with what the latest bytes held when they were cleared.
    let mut history = [0; HISTORY_BYTES];
    let mut history_len = FOLDED_BYTES;
    let mut folded = Vec::with_capacity(FOLDED_BYTES);
    for (number, block) in to_clear.chunks(BLOCK_BYTES).chain(to_keep.chunks(BLOCK_BYTES)).enumerate() {
        if history_len + BLOCK_BYTES > HISTORY_BYTES {
            history.copy_within(history_len - FOLDED_BYTES..history_len, 0);
            history_len = FOLDED_BYTES;
        }
        let (earlier, unused) = history.split_at_mut(history_len);
        let sums = &mut unused[..block.len()];
        let [a, b, c, d, e] = CARRY_DISTANCES.map(|distance| &earlier[history_len - distance..][..block.len()]);
        for n in 0..block.len() {
            sums[n] = block[n] ^ a[n] ^ b[n] ^ c[n] ^ d[n] ^ e[n];
        }
        if number == 0 {
            invert_start(sums);
        }
        if number >= blocks_to_clear {
            // These bytes are not cleared, so they carry nothing forward.
            folded.extend_from_slice(sums);
            sums.fill(0);
        }
        history_len += block.len();
    }
    invert_start(&mut folded);
    Cow::Owned(folded)
}

/// The checksum starts from all ones, which is the same as starting from zero with the first four bytes inverted.
/// Folding needs a start from zero, so the inversion is made before it and made again after it.
fn invert_start(bytes: &mut [u8]) {
    for byte in &mut bytes[..4] {
        *byte = !*byte;
    }
}
