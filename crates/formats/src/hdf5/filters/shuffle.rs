//! Undoing the shuffle filter, which stores the first byte of every element, then every second byte, and so on. Each
//! such sequence is called a plane here.

/// Puts the bytes of each element together again. Any bytes past the last complete element were never shuffled, and
/// stay as they are.
pub(super) fn undo(bytes: &[u8], element_bytes: usize) -> Vec<u8> {
    let mut out = patchlens_compute::reserved(bytes.len());
    out.extend_from_slice(bytes);
    match element_bytes {
        1 => {}
        2 => interleave::<2>(bytes, &mut out),
        4 => interleave::<4>(bytes, &mut out),
        8 => interleave::<8>(bytes, &mut out),
        _ => {
            let element_count = bytes.len() / element_bytes;
            for (position, byte) in out[..element_count * element_bytes].iter_mut().enumerate() {
                let plane = position % element_bytes;
                let element = position / element_bytes;
                *byte = bytes[plane * element_count + element];
            }
        }
    }
    out
}

/// The usual sizes of element each get their own copy of this loop, which the compiler can vectorise.
fn interleave<const ELEMENT_BYTES: usize>(bytes: &[u8], out: &mut [u8]) {
    let (elements, _) = out.as_chunks_mut::<ELEMENT_BYTES>();
    let count = elements.len();
    let planes: [&[u8]; ELEMENT_BYTES] = std::array::from_fn(|plane| &bytes[plane * count..][..count]);
    elements.iter_mut().enumerate().for_each(|(number, element)| *element = planes.map(|plane| plane[number]));
}
