//! Boxes of indices.

/// A box within an array. Indices are 64-bit, as an array may be larger than a browser's memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub start: Vec<u64>,
    pub shape: Vec<u64>,
}

impl Region {
    pub fn whole(shape: &[u64]) -> Self {
        Self { start: vec![0; shape.len()], shape: shape.to_vec() }
    }

    /// Cell `index` of a grid of boxes of `cell_shape`.
    pub fn cell(index: &[u64], cell_shape: &[u64]) -> Self {
        Self { start: index.iter().zip(cell_shape).map(|(i, len)| i * len).collect(), shape: cell_shape.to_vec() }
    }

    pub fn end(&self, axis: usize) -> u64 {
        self.start[axis] + self.shape[axis]
    }

    pub fn len(&self) -> u64 {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The shape of a region that fits in memory.
    pub fn shape_usize(&self) -> Vec<usize> {
        self.shape.iter().map(|&len| len as usize).collect()
    }

    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let start: Vec<u64> = self.start.iter().zip(&other.start).map(|(a, b)| *a.max(b)).collect();
        let len = |(axis, start): (usize, &u64)| self.end(axis).min(other.end(axis)).saturating_sub(*start);
        Self { shape: start.iter().enumerate().map(len).collect(), start }
    }

    /// Where this region starts within `outer`.
    pub fn offset_in<'a>(&'a self, outer: &'a Self) -> impl Iterator<Item = usize> + 'a {
        self.start.iter().zip(&outer.start).map(|(inner, outer)| (inner - outer) as usize)
    }

    /// The same box, with axis `n` being axis `order[n]` of this one.
    #[must_use]
    pub fn permuted(&self, order: &[usize]) -> Self {
        let pick = |values: &[u64]| order.iter().map(|&axis| values[axis]).collect();
        Self { start: pick(&self.start), shape: pick(&self.shape) }
    }

    /// The indices of the cells that this region touches, in a grid of boxes of `cell_shape`.
    #[must_use]
    pub fn cells(&self, cell_shape: &[u64]) -> Self {
        let start: Vec<u64> = self.start.iter().zip(cell_shape).map(|(start, len)| start / len).collect();
        let count =
            |axis: usize| if self.is_empty() { 0 } else { self.end(axis).div_ceil(cell_shape[axis]) - start[axis] };
        Self { shape: (0..start.len()).map(count).collect(), start }
    }

    /// The parts of this region in each cell of a grid of boxes of `cell_shape`, in row-major order.
    pub fn split(&self, cell_shape: &[u64]) -> impl Iterator<Item = Self> + use<> {
        let (region, cell_shape) = (self.clone(), cell_shape.to_vec());
        self.cells(&cell_shape).indices().map(move |index| Self::cell(&index, &cell_shape).intersection(&region))
    }

    /// The index that is `number` in row-major order.
    pub(crate) fn nth_index(&self, mut number: u64) -> Vec<u64> {
        let mut index = self.start.clone();
        for (along, len) in index.iter_mut().zip(&self.shape).rev() {
            (*along, number) = (*along + number % len, number / len);
        }
        index
    }

    /// Every index within, in row-major order.
    pub fn indices(self) -> impl Iterator<Item = Vec<u64>> {
        std::iter::successors((!self.is_empty()).then(|| self.start.clone()), move |index| {
            let mut next = index.clone();
            self.advance(&mut next).then_some(next)
        })
    }

    /// As [`Self::indices`], without an allocation for each.
    pub(crate) fn try_for_each_index<E>(&self, mut f: impl FnMut(&[u64]) -> Result<(), E>) -> Result<(), E> {
        let (mut index, mut more) = (self.start.clone(), !self.is_empty());
        while more {
            f(&index)?;
            more = self.advance(&mut index);
        }
        Ok(())
    }

    fn advance(&self, index: &mut [u64]) -> bool {
        let Some(axis) = (0..index.len()).rfind(|&axis| index[axis] + 1 < self.end(axis)) else { return false };
        index[axis] += 1;
        index[axis + 1..].copy_from_slice(&self.start[axis + 1..]);
        true
    }
}
