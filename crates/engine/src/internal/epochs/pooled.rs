//! A tensor that has been handed to a user, and whose memory is reused once the user has dropped it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use patchlens_compute::Tensor;

use super::Driver;

/// A tensor that returns its memory to a driver's pool when it is dropped.
pub struct PooledTensor {
    /// This is `None` only while it is being dropped.
    tensor: Option<Tensor>,
    driver: Option<Arc<Driver<'static>>>,
}

impl PooledTensor {
    /// Without a driver, the memory is simply freed.
    pub fn new(tensor: Tensor, driver: Option<&Arc<Driver<'static>>>) -> Self {
        Self { tensor: Some(tensor), driver: driver.cloned() }
    }
}

impl Deref for PooledTensor {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.tensor.as_ref().expect("only dropping takes the tensor")
    }
}

impl DerefMut for PooledTensor {
    fn deref_mut(&mut self) -> &mut Tensor {
        self.tensor.as_mut().expect("only dropping takes the tensor")
    }
}

impl Drop for PooledTensor {
    fn drop(&mut self) {
        if let Some(tensor) = self.tensor.take()
            && let Some(driver) = &self.driver
        {
            tensor.recycle(driver.buffers());
        }
    }
}
