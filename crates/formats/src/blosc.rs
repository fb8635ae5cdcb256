//! Blosc's frames, on the calling thread. Natively that is the C library, and in a browser a port of its decoder.

/// The size of what a frame holds, unless its header is damaged.
pub(crate) fn size_bytes(frame: &[u8]) -> Option<usize> {
    library::size_bytes(frame)
}

/// `None` unless the frame holds `size_bytes`, as [`size_bytes`] says.
pub(crate) fn decompress(frame: &[u8], size_bytes: usize) -> Option<Vec<u8>> {
    let mut out = vec![0; size_bytes];
    (usize::try_from(library::decompress(frame, &mut out)) == Ok(size_bytes)).then_some(out)
}

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use library::compress;

#[cfg(not(target_arch = "wasm32"))]
#[allow(unsafe_code)]
mod library {
    use std::ffi::CStr;

    use blosc_src::{BLOSC_MAX_OVERHEAD, blosc_cbuffer_validate, blosc_compress_ctx, blosc_decompress_ctx};

    pub(super) fn size_bytes(frame: &[u8]) -> Option<usize> {
        let mut size_bytes = 0;
        // SAFETY: it reads no more of the frame than the length that it is given.
        (unsafe { blosc_cbuffer_validate(frame.as_ptr().cast(), frame.len(), &mut size_bytes) } == 0)
            .then_some(size_bytes)
    }

    pub(super) fn decompress(frame: &[u8], out: &mut [u8]) -> i32 {
        if size_bytes(frame).is_none() {
            return -1;
        }
        // SAFETY: the frame's header has its true length, within which Blosc stays, as it does within that of `out`.
        unsafe { blosc_decompress_ctx(frame.as_ptr().cast(), out.as_mut_ptr().cast(), out.len(), 1) }
    }

    /// Shuffles the bytes of wider elements. Panics past 2 GiB.
    pub(crate) fn compress(bytes: &[u8], element_bytes: usize, compressor: &CStr, level: u8) -> Vec<u8> {
        let mut frame = vec![0u8; bytes.len() + BLOSC_MAX_OVERHEAD as usize];
        let (level, shuffle, room) = (level.into(), (element_bytes > 1).into(), frame.len());
        let (from, to, name) = (bytes.as_ptr().cast(), frame.as_mut_ptr().cast(), compressor.as_ptr());
        // SAFETY: each buffer comes with its length, and the name ends with a zero.
        let len = unsafe { blosc_compress_ctx(level, shuffle, element_bytes, bytes.len(), from, to, room, name, 0, 1) };
        assert!(len > 0, "Blosc takes any chunk under 2 GiB");
        frame.truncate(len as usize);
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
