//! The stored numbers of a PNG that has a palette, or fewer than 8 bits of grey. `image` gives only its colours.

use std::io::{BufRead, Cursor, Seek};

use super::{Decoded, unpack};

pub(super) fn is_indexed(bytes: impl BufRead + Seek) -> Decoded<bool> {
    let mut decoder = png::Decoder::new(bytes);
    let info = decoder.read_header_info()?;
    Ok(info.color_type == png::ColorType::Indexed || (info.bit_depth as u8) < 8)
}

pub(super) fn ids(bytes: &[u8]) -> Decoded<Vec<u8>> {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
    let mut rows = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    let frame = reader.next_frame(&mut rows)?;
    Ok(if frame.bit_depth == png::BitDepth::Eight {
        rows
    } else {
        unpack(&rows, frame.width as usize, frame.bit_depth as usize)
    })
}
