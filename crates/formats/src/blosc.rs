//! Compressing and decompressing Blosc frames, on the calling thread. Natively the C library does the work, and in a
//! browser a Rust port of its decoder does.

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use library::compress;

/// The decompressed size of a frame, unless its header is damaged.
pub(crate) fn size_bytes(frame: &[u8]) -> Option<usize> {
    library::size_bytes(frame)
}

/// Decompresses a frame. Returns `None` if that fails or the result is not `size_bytes` long. Take that size from
/// [`size_bytes`].
pub(crate) fn decompress(frame: &[u8], size_bytes: usize) -> Option<Vec<u8>> {
    let mut out = patchlens_compute::zeroed(size_bytes);
    let written_bytes = usize::try_from(library::decompress(frame, &mut out)).ok()?;
    if written_bytes == size_bytes { Some(out) } else { None }
}

#[cfg(not(target_arch = "wasm32"))]
#[allow(unsafe_code)]
mod library {
    use std::ffi::{CStr, c_int};

    use blosc_src::{BLOSC_MAX_OVERHEAD, blosc_cbuffer_validate, blosc_compress_ctx, blosc_decompress_ctx};

    const THREADS: c_int = 1;
    const AUTOMATIC_BLOCK_SIZE: usize = 0;

    pub(super) fn size_bytes(frame: &[u8]) -> Option<usize> {
        let mut size_bytes = 0;
        // SAFETY: Blosc reads no more of the frame than the length that it is given.
        let status = unsafe { blosc_cbuffer_validate(frame.as_ptr().cast(), frame.len(), &mut size_bytes) };
        if status == 0 { Some(size_bytes) } else { None }
    }

    /// Returns the number of bytes written, or a negative number on failure.
    pub(super) fn decompress(frame: &[u8], out: &mut [u8]) -> i32 {
        if size_bytes(frame).is_none() {
            return -1;
        }
        // SAFETY: the frame's header was just checked to hold its true length. Blosc stays within that length, and
        // within the length of `out`.
        unsafe { blosc_decompress_ctx(frame.as_ptr().cast(), out.as_mut_ptr().cast(), out.len(), THREADS) }
    }

    /// Compresses `bytes` into a frame. Elements wider than one byte are byte-shuffled first. Panics if `bytes` is past
    /// 2 GiB.
    pub(crate) fn compress(bytes: &[u8], element_bytes: usize, compressor: &CStr, level: u8) -> Vec<u8> {
        let mut frame = vec![0u8; bytes.len() + BLOSC_MAX_OVERHEAD as usize];
        let shuffle = c_int::from(element_bytes > 1);
        // SAFETY: each buffer comes with its length, and the compressor's name ends with a zero.
        let frame_bytes = unsafe {
            blosc_compress_ctx(
                level.into(),
                shuffle,
                element_bytes,
                bytes.len(),
                bytes.as_ptr().cast(),
                frame.as_mut_ptr().cast(),
                frame.len(),
                compressor.as_ptr(),
                AUTOMATIC_BLOCK_SIZE,
                THREADS,
            )
        };
        assert!(frame_bytes > 0, "Blosc takes any chunk under 2 GiB");
        frame.truncate(frame_bytes as usize);
        frame
    }
}

#[cfg(target_arch = "wasm32")]
mod library {
    pub(super) use blusc::blosc1_decompress as decompress;

    pub(super) fn size_bytes(frame: &[u8]) -> Option<usize> {
        blusc::blosc1_cbuffer_validate(frame, frame.len()).ok()
    }
}
