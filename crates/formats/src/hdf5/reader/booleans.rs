//! An enum of `FALSE` and `TRUE` whose integers are wider than a byte, as an array of bool. h5py reads it so.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::DType;

use crate::{Array, ArrayInfo, DiskLayout, InnerRead, Piece, PieceSource, Region, Result};

pub(super) struct WideBooleans {
    integers: Arc<dyn Array>,
    info: ArrayInfo,
}

impl WideBooleans {
    pub(super) fn wrap(integers: Arc<dyn Array>) -> Arc<dyn Array> {
        let mut info = ArrayInfo { dtype: DType::Bool, fill: [0; 8], ..integers.info().clone() };
        info.fill[0] = is_true(&integers.info().fill).into();
        Arc::new(Self { integers, info })
    }
}

impl Array for WideBooleans {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        self.integers.disk_layout()
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let integers = InnerRead::plan(self.integers.clone(), region.clone())?;
        Ok(vec![Piece::row_major(region.clone(), PieceSource::Derived(Arc::new([integers])))])
    }

    fn decode<'a>(&'a self, _: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let integers = bytes.chunks_exact(self.integers.info().dtype.size_bytes());
        Ok(integers.map(|integer| u8::from(is_true(integer))).collect())
    }
}

fn is_true(integer: &[u8]) -> bool {
    integer.iter().any(|&byte| byte != 0)
}
