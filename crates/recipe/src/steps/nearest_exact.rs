//! Shrinking an axis as nnU-Net does, with PyTorch's `nearest-exact`.

/// The length of an axis after it is scaled. A half rounds to even, as in Python, and at least one element is left.
pub(super) fn shrunk_len(len: usize, scale: f64) -> usize {
    (libm::rint(len as f64 * scale) as usize).max(1)
}

/// The index under the centre of each of `count` outputs, along an axis of length `len`.
///
/// The arithmetic is PyTorch's, in float32. Pillow's would put some centres that lie on a boundary on its other side.
pub(super) fn nearest_exact_indices(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let scale = len as f32 / count as f32;
    (0..count).map(move |index| (((index as f32 + 0.5) * scale) as usize).min(len - 1))
}
