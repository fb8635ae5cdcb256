//! The crc32c that guards every chunk, and so must keep up with memory.

#[cfg(not(target_arch = "wasm32"))]
pub fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

#[cfg(target_arch = "wasm32")]
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(&patchlens_compute::fold_crc32c(bytes))
}

#[cfg(test)]
mod tests {
    use patchlens_compute::fold_crc32c;

    use super::checksum;

    #[test]
    fn folding_keeps_the_checksum() {
        assert_eq!(checksum(b"123456789"), 0xe306_9283, "the check value of CRC-32/ISCSI");
        let bytes = Vec::from_iter(
            (0..140_000u64).map(|n| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(2) >> 56) as u8),
        );
        for len in
            [0, 5, 6687, 6688, 6689, 19_727, 19_728, 32_768, 131_072].into_iter().chain((7000..140_000).step_by(4999))
        {
            assert_eq!(checksum(&fold_crc32c(&bytes[..len])), checksum(&bytes[..len]), "{len} bytes");
        }
    }
}
