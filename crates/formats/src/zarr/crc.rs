//! The crc32c that guards every chunk, and so must keep up with memory.

#[cfg(not(target_arch = "wasm32"))]
pub fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

#[cfg(target_arch = "wasm32")]
pub fn checksum(bytes: &[u8]) -> u32 {
    folded(bytes, crc32c::crc32c)
}

/// The checksum of `bytes`, where `plain` sees only a few thousand. wasm has no instruction for a CRC, and tables are slow.
///
/// The CRC's polynomial divides x^209 + x^144 + x^54 + x^39 + x^14 + 1, also with x^128 for x. So clearing a word of 128
/// bits, and adding it to the five that lie those distances on, leaves the checksum as it was.
#[cfg(any(target_arch = "wasm32", test))]
fn folded(bytes: &[u8], plain: impl Fn(&[u8]) -> u32) -> u32 {
    const WORD: usize = 16;
    const REACH: usize = 209 * WORD;
    const LAGS: [usize; 5] = [65 * WORD, 155 * WORD, 170 * WORD, 195 * WORD, REACH];
    /// No lag is shorter, so the bytes of a step do not depend on each other.
    const STEP: usize = 64 * WORD;

    let Some(cleared) = bytes.len().checked_sub(REACH).filter(|&cleared| cleared >= REACH) else { return plain(bytes) };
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
    plain(&rest)
}

/// The checksum starts from all ones, which is the same as starting from zero with the first four bytes inverted.
#[cfg(any(target_arch = "wasm32", test))]
fn invert_start(bytes: &mut [u8]) {
    bytes[..4].iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use super::{checksum, folded};

    #[test]
    fn folding_keeps_the_checksum() {
        assert_eq!(checksum(b"123456789"), 0xe306_9283, "the check value of CRC-32/ISCSI");
        let bytes = Vec::from_iter(
            (0..140_000u64).map(|n| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(2) >> 56) as u8),
        );
        for len in
            [0, 5, 6687, 6688, 6689, 19_727, 19_728, 32_768, 131_072].into_iter().chain((7000..140_000).step_by(4999))
        {
            assert_eq!(folded(&bytes[..len], checksum), checksum(&bytes[..len]), "{len} bytes");
        }
    }
}
