//! The bulk of a crc32c, for wasm, which has no instruction for one and is slow with tables.

use alloc::borrow::Cow;
use alloc::vec::Vec;

const WORD: usize = 16;
const REACH: usize = 209 * WORD;
const LAGS: [usize; 5] = [65 * WORD, 155 * WORD, 170 * WORD, 195 * WORD, REACH];
/// No lag is shorter, so the bytes of a step do not depend on each other.
const STEP: usize = 64 * WORD;

/// A few thousand bytes that have the same crc32c as `bytes`.
///
/// The CRC's polynomial divides x^209 + x^144 + x^54 + x^39 + x^14 + 1, also with x^128 for x. So clearing a word of 128
/// bits, and adding it to the five that lie those distances on, leaves the checksum as it was.
// Its caller is optimised for size, and a loop that is inlined there is not vectorised.
#[inline(never)]
pub fn fold_crc32c(bytes: &[u8]) -> Cow<'_, [u8]> {
    let Some(cleared) = bytes.len().checked_sub(REACH).filter(|&cleared| cleared >= REACH) else { return bytes.into() };
    let (mut history, mut end, mut rest) = ([0; REACH + 16 * STEP], REACH, Vec::with_capacity(REACH));
    let steps = bytes[..cleared].chunks(STEP).map(|step| (step, true));
    for (number, (step, clears)) in steps.chain(bytes[cleared..].chunks(STEP).map(|step| (step, false))).enumerate() {
        if end + STEP > history.len() {
            history.copy_within(end - REACH..end, 0);
            end = REACH;
        }
        let (earlier, sums) = history.split_at_mut(end);
        let (sums, [a, b, c, d, e]) = (&mut sums[..step.len()], LAGS.map(|lag| &earlier[end - lag..][..step.len()]));
        (0..step.len()).for_each(|n| sums[n] = step[n] ^ a[n] ^ b[n] ^ c[n] ^ d[n] ^ e[n]);
        if number == 0 {
            invert_start(sums);
        }
        if !clears {
            rest.extend_from_slice(sums);
            sums.fill(0);
        }
        end += step.len();
    }
    invert_start(&mut rest);
    rest.into()
}

/// The checksum starts from all ones, which is the same as starting from zero with the first four bytes inverted.
fn invert_start(bytes: &mut [u8]) {
    bytes[..4].iter_mut().for_each(|byte| *byte = !*byte);
}
