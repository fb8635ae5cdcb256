//! Undoing the scale-offset filter on floats, which stores each as an integer: its distance from the chunk's least
//! value, in units of a power of ten.
//!
//! The `hdf5-reader` crate divides in float64, and so differs from libhdf5 in the last bits of a float32.

use crate::bytes::{ByteOrder, little_endian_number};

// The positions of the filter's parameters, and the values that select this decoder.
const METHOD: usize = 0;
const DIGITS: usize = 1;
const ELEMENT_COUNT: usize = 2;
const CLASS: usize = 3;
const ELEMENT_BYTES: usize = 4;
const IS_BIG_ENDIAN: usize = 6;
const HAS_FILL: usize = 7;
const FILL_WORDS: usize = 8;
const DECIMAL_METHOD: u32 = 0;
const FLOAT_CLASS: u32 = 1;

/// A chunk starts with the number of bits in each integer. Its least value and the integers start at these offsets.
const MINIMUM_OFFSET: usize = 5;
const INTEGERS_OFFSET: usize = 21;

/// The settings of the scale-offset filter for float32 or float64.
#[derive(Clone, Debug)]
pub(super) struct ScaledFloats {
    digits: i32,
    element_count: usize,
    element_bytes: usize,
    byte_order: ByteOrder,
    /// The bits of the fill value, for which the greatest integer stands.
    fill: Option<u64>,
}

impl ScaledFloats {
    /// `None` unless the parameters are those for floats.
    pub(super) fn from_parameters(parameters: &[u32]) -> Option<Self> {
        let parameters: &[u32; FILL_WORDS + 2] = parameters.first_chunk()?;
        let element_bytes = parameters[ELEMENT_BYTES] as usize;
        if parameters[METHOD] != DECIMAL_METHOD || parameters[CLASS] != FLOAT_CLASS || !matches!(element_bytes, 4 | 8) {
            return None;
        }
        let fill = u64::from(parameters[FILL_WORDS]) | u64::from(parameters[FILL_WORDS + 1]) << 32;
        Some(Self {
            digits: parameters[DIGITS] as i32,
            element_count: parameters[ELEMENT_COUNT] as usize,
            element_bytes,
            byte_order: ByteOrder::big_if(parameters[IS_BIG_ENDIAN] != 0),
            fill: (parameters[HAS_FILL] != 0).then_some(fill),
        })
    }

    /// Undoes the filter. It is `None` if the chunk is damaged, or larger than `max_bytes`.
    pub(super) fn undo(&self, bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
        let size_bytes = self.element_count.checked_mul(self.element_bytes).filter(|&size| size <= max_bytes)?;
        let (header, packed) = bytes.split_at_checked(INTEGERS_OFFSET)?;
        let bits = u32::from_le_bytes(*header.first_chunk()?);
        let floats = if bits as usize == 8 * self.element_bytes {
            // Integers would have been no smaller, so the floats were kept.
            packed.get(..size_bytes)?.to_vec()
        } else if (bits as usize) < 8 * self.element_bytes {
            self.unpack(packed, bits, little_endian_number(&header[MINIMUM_OFFSET..][..self.element_bytes]))?
        } else {
            return None;
        };
        // Swapping the bytes leads from little-endian as well as to it.
        Some(self.byte_order.to_little_endian(floats.into(), self.element_bytes).into_owned())
    }

    /// The little-endian floats for integers of `bits` each, whose highest bit comes first. `minimum` is the bits of the
    /// least value.
    fn unpack(&self, mut packed: &[u8], bits: u32, minimum: u64) -> Option<Vec<u8>> {
        // Parsing gives the float that is nearest to the power, on every platform.
        let power = format!("1e{}", self.digits);
        let scale_32: f32 = power.parse().ok()?;
        let scale_64: f64 = power.parse().ok()?;
        let greatest = (1u64 << bits) - 1;

        let mut floats = Vec::with_capacity(self.element_count * self.element_bytes);
        let mut pending = 0u128;
        let mut pending_bits = 0;
        for _ in 0..self.element_count {
            while pending_bits < bits {
                pending = pending << 8 | u128::from(*packed.split_off_first()?);
                pending_bits += 8;
            }
            pending_bits -= bits;
            let integer = (pending >> pending_bits) as u64 & greatest;
            let float = match self.fill {
                Some(fill) if integer == greatest => fill,
                _ if self.element_bytes == 4 => {
                    (integer as f32 / scale_32 + f32::from_bits(minimum as u32)).to_bits().into()
                }
                _ => (integer as f64 / scale_64 + f64::from_bits(minimum)).to_bits(),
            };
            floats.extend_from_slice(&float.to_le_bytes()[..self.element_bytes]);
        }
        Some(floats)
    }
}
