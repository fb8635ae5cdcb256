//! A JPEG's outline, which the decoder does not tell: it reads a whole file for its size, and greys in a cut one.

use std::io::{BufRead, Seek};

use super::Decoded;

const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;

/// The rows, columns and channels once decoded. It reads up to the first scan.
pub(super) fn frame(mut bytes: impl BufRead + Seek) -> Decoded<[u64; 3]> {
    let mut shape: Option<[u64; 3]> = None;
    loop {
        let (mut marker, mut head) = ([0xff], [0; 8]);
        bytes.skip_until(0xff)?;
        while marker == [0xff] {
            bytes.read_exact(&mut marker).map_err(|_| "it is truncated")?;
        }
        match marker[0] {
            START_OF_SCAN if matches!(shape, Some([0, ..] | [_, 0, _])) => return Err("it has no pixels".into()),
            START_OF_SCAN => return Ok(shape.ok_or("it has no frame header")?),
            // These have no length.
            0 | 1 | 0xd0..=END_OF_IMAGE => continue,
            _ => bytes.read_exact(&mut head).map_err(|_| "it is truncated")?,
        }
        let number = |at: usize| u16::from_be_bytes([head[at], head[at + 1]]);
        if matches!(marker[0], 0xc0..=0xcf) && ![0xc4, 0xc8, 0xcc].contains(&marker[0]) {
            shape = Some([number(3).into(), number(5).into(), if head[7] == 1 { 1 } else { 3 }]);
        }
        bytes.seek_relative(i64::from(number(0).max(2)) - head.len() as i64)?;
    }
}

/// Fails, as Pillow does, if the scans have no end.
pub(super) fn check_whole(bytes: &[u8]) -> Decoded<()> {
    let mut cursor = std::io::Cursor::new(bytes);
    frame(&mut cursor)?;
    match bytes[cursor.position() as usize..].windows(2).rev().any(|pair| pair == [0xff, END_OF_IMAGE]) {
        true => Ok(()),
        false => Err("it is truncated".into()),
    }
}
