//! Large allocations whose failure can be reported, instead of ending the process.
//!
//! Kernels return tensors and not results. So an allocation that fails unwinds to [`catch_out_of_memory`], as a panic
//! would but without a message. If no thread is within that function, the process ends as it does for any other `Vec`.

use alloc::vec::Vec;
use core::alloc::Layout;
use core::fmt;

use bytemuck::Zeroable;

/// The system refused an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory {
    pub size_bytes: usize,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "out of memory: the system refused {} MB more", self.size_bytes.div_ceil(1_000_000))
    }
}

/// Makes `len` zeros. Use it for a buffer whose size a file or a recipe decides.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    bytemuck::try_zeroed_vec(len).unwrap_or_else(|()| refused::<T>(len))
}

/// Makes an empty list with room for `len` items. Use it where the size is decided as for [`zeroed`].
pub fn reserved<T>(len: usize) -> Vec<T> {
    let mut items = Vec::new();
    if items.try_reserve_exact(len).is_err() {
        refused::<T>(len);
    }
    items
}

#[cold]
fn refused<T>(len: usize) -> ! {
    #[cfg(feature = "std")]
    unwinding::unwind_if_caught(OutOfMemory { size_bytes: len.saturating_mul(size_of::<T>()) });
    alloc::alloc::handle_alloc_error(Layout::array::<T>(len).expect("the size fits the address space"))
}

#[cfg(feature = "std")]
pub use unwinding::catch_out_of_memory;

#[cfg(feature = "std")]
mod unwinding {
    extern crate std;

    use alloc::boxed::Box;
    use core::sync::atomic::{AtomicUsize, Ordering};
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    use super::OutOfMemory;

    /// How many calls of [`catch_out_of_memory`] are under way. It counts those of all threads, because a thread pool
    /// passes an unwinding on to the thread that gave it the work.
    static CATCHERS: AtomicUsize = AtomicUsize::new(0);

    /// Does `work`, unless it runs out of memory for a tensor or for another buffer from this module.
    pub fn catch_out_of_memory<T>(work: impl FnOnce() -> T) -> Result<T, OutOfMemory> {
        CATCHERS.fetch_add(1, Ordering::Relaxed);
        let outcome = catch_unwind(AssertUnwindSafe(work));
        CATCHERS.fetch_sub(1, Ordering::Relaxed);
        outcome.map_err(|payload| match payload.downcast::<OutOfMemory>() {
            Ok(refusal) => *refusal,
            Err(panic) => resume_unwind(panic),
        })
    }

    pub(super) fn unwind_if_caught(refusal: OutOfMemory) {
        if cfg!(panic = "unwind") && CATCHERS.load(Ordering::Relaxed) > 0 {
            resume_unwind(Box::new(refusal));
        }
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::*;
    use crate::{DType, Tensor};

    #[test]
    fn a_tensor_that_no_computer_can_hold_is_an_error() {
        let refusal = catch_out_of_memory(|| Tensor::zeros(DType::Uint8, &[1 << 30, 1 << 30])).unwrap_err();
        assert_eq!(refusal.size_bytes, 1 << 60);
        // The number of its elements does not even fit a `usize`.
        assert!(catch_out_of_memory(|| Tensor::zeros(DType::Uint8, &[1 << 32, 1 << 32])).is_err());
        assert_eq!(catch_out_of_memory(|| zeroed::<u16>(3)), Ok(alloc::vec![0, 0, 0]));
    }
}
