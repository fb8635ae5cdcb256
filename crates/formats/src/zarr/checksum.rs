//! The crc32c checksum that follows every chunk and shard index of a store. Every read verifies it, so it must be about
//! as fast as memory.

pub(super) const CHECKSUM_BYTES: usize = 4;

/// The crc32c of `bytes`.
#[cfg(not(target_arch = "wasm32"))]
pub fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The crc32c of `bytes`. WebAssembly has no instruction for it, so the bytes are first folded into fewer that have the
/// same checksum.
#[cfg(target_arch = "wasm32")]
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(&patchlens_compute::fold_crc32c(bytes))
}

/// Appends the checksum of `bytes` to them.
pub(super) fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = checksum(&bytes);
    bytes.reserve_exact(CHECKSUM_BYTES);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

/// Verifies the checksum that `bytes` end with, and returns what comes before it.
pub(super) fn strip_checksum(bytes: &[u8]) -> Result<&[u8], &'static str> {
    match bytes.split_last_chunk::<CHECKSUM_BYTES>() {
        Some((body, stated)) if checksum(body) == u32::from_le_bytes(*stated) => Ok(body),
        _ => Err("fails its checksum"),
    }
}

#[cfg(test)]
mod tests {
    use patchlens_compute::fold_crc32c;

    use super::checksum;

    #[test]
    fn folding_keeps_the_checksum() {
        assert_eq!(checksum(b"123456789"), 0xe306_9283, "the check value of CRC-32/ISCSI");
        let noise = |n: u64| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(2) >> 56) as u8;
        let bytes: Vec<u8> = (0..140_000).map(noise).collect();
        let edge_cases = [0, 5, 6687, 6688, 6689, 19_727, 19_728, 32_768, 131_072];
        for len in edge_cases.into_iter().chain((7000..140_000).step_by(4999)) {
            assert_eq!(checksum(&fold_crc32c(&bytes[..len])), checksum(&bytes[..len]), "{len} bytes");
        }
    }
}
