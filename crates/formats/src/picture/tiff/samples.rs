//! From the decompressed rows of a strip or a tile to little-endian elements: unpacking samples of odd widths, and
//! undoing the byte order and the predictor.

use std::borrow::Cow;

use patchlens_compute::DType;

use super::codec::Expected;
use crate::bytes::{ByteOrder, little_endian_number, make_mutable};
use crate::picture::decoder::DecodeResult;

/// What a writer did to each row to make it compress better.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Predictor {
    None,
    /// Each sample is stored as its difference from the same sample of the pixel to its left.
    Horizontal,
    /// The row's bytes are sorted by their significance, and then stored as differences.
    Float,
}

impl Predictor {
    pub(super) fn of_tag(value: u64, dtype: DType) -> DecodeResult<Self> {
        match value {
            1 => Ok(Self::None),
            2 => Ok(Self::Horizontal),
            3 if dtype.is_float() => Ok(Self::Float),
            other => Err(format!("its predictor, number {other}, is not read for {dtype}").into()),
        }
    }
}

/// How the samples of a page are written.
#[derive(Clone, Copy)]
pub(super) struct SampleCoding {
    pub(super) dtype: DType,
    pub(super) bits: usize,
    pub(super) byte_order: ByteOrder,
    pub(super) predictor: Predictor,
}

impl SampleCoding {
    /// The elements of some whole rows. Rows that need no change are not copied.
    pub(super) fn elements(self, mut rows: Cow<'_, [u8]>, shape: Expected) -> Cow<'_, [u8]> {
        let element_bytes = self.dtype.size_bytes();
        let row_len = shape.columns * shape.samples;
        if self.predictor == Predictor::Float {
            undo_float_predictor(make_mutable(&mut rows), row_len, shape.samples, element_bytes);
            return rows;
        }
        let is_packed = self.bits != 8 * element_bytes;
        let mut elements = if is_packed {
            self.unpack(&rows, shape.row_bytes, row_len).into()
        } else if element_bytes > 1 {
            self.byte_order.to_little_endian(rows, element_bytes)
        } else {
            rows
        };
        if self.predictor == Predictor::Horizontal {
            for row in make_mutable(&mut elements).chunks_exact_mut(row_len * element_bytes) {
                match element_bytes {
                    1 => add_left_neighbours::<1>(row, shape.samples, self.bits),
                    2 => add_left_neighbours::<2>(row, shape.samples, self.bits),
                    4 => add_left_neighbours::<4>(row, shape.samples, self.bits),
                    _ => add_left_neighbours::<8>(row, shape.samples, self.bits),
                }
            }
        }
        elements
    }

    /// Samples of an odd width are packed from the high bit, whatever the file's byte order.
    fn unpack(self, rows: &[u8], row_bytes: usize, row_len: usize) -> Vec<u8> {
        let element_bytes = self.dtype.size_bytes();
        let mut elements = patchlens_compute::reserved(rows.len() / row_bytes * row_len * element_bytes);
        for row in rows.chunks_exact(row_bytes) {
            let mut bytes = row.iter();
            let mut pending = 0u64;
            let mut pending_bits = 0;
            for _ in 0..row_len {
                while pending_bits < self.bits {
                    pending = pending << 8 | u64::from(bytes.next().copied().unwrap_or(0));
                    pending_bits += 8;
                }
                pending_bits -= self.bits;
                let sample = (pending >> pending_bits) & low_bits(self.bits);
                elements.extend_from_slice(&sample.to_le_bytes()[..element_bytes]);
            }
        }
        elements
    }
}

/// A number with its lowest `count` bits set, for a count from 1 to 64.
fn low_bits(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}

/// Turns a row of differences between pixels into values. Sums wrap around at `bits`.
fn add_left_neighbours<const BYTES: usize>(row: &mut [u8], samples: usize, bits: usize) {
    let (elements, _) = row.as_chunks_mut::<BYTES>();
    let mask = low_bits(bits);
    for index in samples..elements.len() {
        let left = little_endian_number(&elements[index - samples]);
        let sum = little_endian_number(&elements[index]).wrapping_add(left) & mask;
        elements[index].copy_from_slice(&sum.to_le_bytes()[..BYTES]);
    }
}

/// Each row has the most significant byte of every element first, whatever the file's byte order.
fn undo_float_predictor(rows: &mut [u8], row_len: usize, samples: usize, element_bytes: usize) {
    let mut sorted = vec![0; row_len * element_bytes];
    for row in rows.chunks_exact_mut(sorted.len()) {
        sorted.copy_from_slice(row);
        add_left_neighbours::<1>(&mut sorted, samples, 8);
        for (significance, bytes) in sorted.chunks_exact(row_len).rev().enumerate() {
            for (element, &byte) in row.chunks_exact_mut(element_bytes).zip(bytes) {
                element[significance] = byte;
            }
        }
    }
}
