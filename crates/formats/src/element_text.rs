//! Showing the bytes of one element to a person: as text if they are text, and otherwise as a short description.

use crate::Encoding;

/// Text is cut off after this many bytes, whether it is one element or a whole file.
pub(crate) const MAX_TEXT_BYTES: usize = 256 << 10;

const MAX_HEXADECIMAL_BYTES: usize = 64;

/// Shows bytes that may be text padded with zeros, or an encoded image, or anything else.
pub(crate) fn bytes_as_text(bytes: &[u8]) -> String {
    let unpadded_len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    if let Ok(text) = str::from_utf8(&bytes[..unpadded_len]) {
        if text.len() > MAX_TEXT_BYTES {
            return format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
        }
        return text.into();
    }
    match Encoding::of(bytes) {
        Some(encoding) => format!("{}, {unpadded_len} bytes", encoding.name()),
        None => hexadecimal(bytes),
    }
}

/// Shows bytes in hexadecimal. A long sequence is cut short, and followed by its full length.
pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    let digits: String = bytes.iter().take(MAX_HEXADECIMAL_BYTES).map(|byte| format!("{byte:02x}")).collect();
    if bytes.len() > MAX_HEXADECIMAL_BYTES {
        format!("0x{digits}… {} bytes", bytes.len())
    } else {
        format!("0x{digits}")
    }
}
