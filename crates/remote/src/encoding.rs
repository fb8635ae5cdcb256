//! Undoing a `Content-Encoding`. None is asked for, but a bucket sends a file as it was uploaded.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};

/// The limit on the size of a compressed body once it is expanded.
pub(crate) const MAX_EXPANDED_BYTES: u64 = 256 << 20;

/// Why a file that the server compresses is refused for its size.
pub(crate) fn too_large() -> String {
    format!(
        "the server sends it compressed (Content-Encoding), and it is past the limit of {} MiB for that; download it",
        MAX_EXPANDED_BYTES >> 20
    )
}

/// The bytes that became `body` by `compressions`, applied in that order. The error says why they cannot be had.
pub(crate) fn expand(mut body: Vec<u8>, compressions: &[&str]) -> Result<Vec<u8>, String> {
    for &compression in compressions.iter().rev() {
        let decoder: Box<dyn Read> = match compression {
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
            "deflate" => Box::new(ZlibDecoder::new(&body[..])),
            _ => return Err(format!("the server sends it with the Content-Encoding {compression}; download it")),
        };
        let mut expanded = Vec::new();
        let read = decoder.take(MAX_EXPANDED_BYTES + 1).read_to_end(&mut expanded);
        read.map_err(|cause| format!("the server's {compression} does not decompress: {cause}"))?;
        if expanded.len() as u64 > MAX_EXPANDED_BYTES {
            return Err(too_large());
        }
        body = expanded;
    }
    Ok(body)
}
