//! What to read: a box of an array, its axes in some order, and perhaps its channels folded into one.

use patchlens_compute::DType;

use crate::Region;

/// How the channels of a mask become one uint8. It is done chunk by chunk, so the full array of channels is never in
/// memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// 1 where any channel is set.
    Any,
    /// The number, from 1, of the first channel that is set.
    FirstSet,
}

impl Fold {
    /// Whether this fold can be done while reading. If not, the caller must read the channels and fold them with a
    /// compute kernel.
    pub fn suits(self, dtype: DType, channels: usize) -> bool {
        let ids_fit = self == Self::Any || channels <= usize::from(u8::MAX);
        !dtype.is_float() && ids_fit
    }
}

/// What to read from an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    /// The first corner of a box, along the array's axes. Any part of the box outside the array is read as zeros.
    pub origin: Vec<i64>,
    /// The shape of the box, along the array's axes.
    pub shape: Vec<usize>,
    /// The array's axes in the order that the result has them. A folded axis is left out.
    pub order: Vec<usize>,
    /// The axis of channels to fold away, and how.
    pub fold: Option<(usize, Fold)>,
}

impl Selection {
    /// Selects `region` as it is.
    pub fn of(region: &Region) -> Self {
        Self {
            origin: region.start.iter().map(|&start| start as i64).collect(),
            shape: region.shape_usize(),
            order: (0..region.shape.len()).collect(),
            fold: None,
        }
    }

    /// The part of the box that lies within an array of `array_shape`.
    pub fn region(&self, array_shape: &[u64]) -> Region {
        let rank = array_shape.len();
        let mut region = Region { start: Vec::with_capacity(rank), shape: Vec::with_capacity(rank) };
        for (axis, &array_len) in array_shape.iter().enumerate() {
            let clamp = |index: i64| (index.max(0) as u64).min(array_len);
            let start = clamp(self.origin[axis]);
            let end = clamp(self.origin[axis] + self.shape[axis] as i64);
            region.start.push(start);
            region.shape.push(end - start);
        }
        region
    }

    pub fn output_shape(&self) -> Vec<usize> {
        self.order.iter().map(|&axis| self.shape[axis]).collect()
    }

    pub fn output_dtype(&self, array_dtype: DType) -> DType {
        if self.fold.is_some() { DType::Uint8 } else { array_dtype }
    }
}
