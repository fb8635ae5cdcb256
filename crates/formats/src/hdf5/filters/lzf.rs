//! Undoing LZF, the fast compressor that comes with h5py.
//!
//! The data is a list of instructions. Each starts with a control byte of three high bits and five low ones. If the
//! high bits are zero, literal bytes follow. Otherwise they give the length of some earlier output to repeat.

/// If the control byte's length has this value, the next byte is added to the length.
const LONG_LENGTH: usize = 7;

/// A repeat is this much longer than its stated length, as a shorter one would not be worth its instruction.
const LENGTH_BIAS: usize = 2;

/// Decompresses `bytes`. It is `None` if they are damaged, or if a repeat would take the output past `max_bytes`.
pub(super) fn undo(mut bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(max_bytes.min(4 * bytes.len()));
    while let Some(&control) = bytes.split_off_first() {
        let high_bits = usize::from(control >> 5);
        let low_bits = usize::from(control & 0b1_1111);
        if high_bits == 0 {
            out.extend_from_slice(bytes.split_off(..low_bits + 1)?);
            continue;
        }
        let mut len = high_bits + LENGTH_BIAS;
        if high_bits == LONG_LENGTH {
            len += usize::from(*bytes.split_off_first()?);
        }
        let distance = (low_bits << 8 | usize::from(*bytes.split_off_first()?)) + 1;
        let start = out.len().checked_sub(distance)?;
        if out.len() + len > max_bytes {
            return None;
        }
        // A repeat may overlap its own output, so it is copied a byte at a time.
        for index in start..start + len {
            out.push(out[index]);
        }
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::undo;

    #[test]
    fn a_repeat_may_overlap_itself_but_not_start_before_the_output() {
        assert_eq!(undo(&[1, b'a', b'b', 3 << 5, 1], 7).unwrap(), b"abababa");
        assert_eq!(undo(&[1, b'a', b'b', 3 << 5, 1], 6), None);
        assert_eq!(undo(&[1, b'a', b'b', 3 << 5, 2], 7), None);
    }
}
