//! Boxes of indices within an array, and the grids of chunks that they touch.

/// A box within an array. Indices are 64-bit, as an array may be larger than a browser's memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub start: Vec<u64>,
    pub shape: Vec<u64>,
}

impl Region {
    /// All of an array of `shape`.
    pub fn whole(shape: &[u64]) -> Self {
        Self { start: vec![0; shape.len()], shape: shape.to_vec() }
    }

    /// The single element at `index`.
    pub(crate) fn element(index: Vec<u64>) -> Self {
        Self { shape: vec![1; index.len()], start: index }
    }

    /// A range of an array that has one axis.
    pub(crate) fn of_range(range: std::ops::Range<u64>) -> Self {
        Self { start: vec![range.start], shape: vec![range.end - range.start] }
    }

    /// The cell at `index` in a grid of boxes of `cell_shape`.
    pub fn cell(index: &[u64], cell_shape: &[u64]) -> Self {
        let start = index.iter().zip(cell_shape).map(|(index, len)| index * len).collect();
        Self { start, shape: cell_shape.to_vec() }
    }

    /// The first index past the region along `axis`.
    pub fn end(&self, axis: usize) -> u64 {
        self.start[axis] + self.shape[axis]
    }

    /// The number of elements.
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
        let common_len = |axis: usize| self.end(axis).min(other.end(axis)).saturating_sub(start[axis]);
        let shape = (0..start.len()).map(common_len).collect();
        Self { start, shape }
    }

    /// Where this region starts within `outer`, along each axis. It must not start before `outer`.
    pub fn offset_in<'a>(&'a self, outer: &'a Self) -> impl Iterator<Item = usize> + 'a {
        self.start.iter().zip(&outer.start).map(|(inner, outer)| (inner - outer) as usize)
    }

    /// The same box, with axis `n` being axis `order[n]` of this one.
    #[must_use]
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { start: permuted(&self.start, order), shape: permuted(&self.shape, order) }
    }

    /// The cells that this region touches in a grid of boxes of `cell_shape`, as a region whose indices count cells.
    #[must_use]
    pub fn cells(&self, cell_shape: &[u64]) -> Self {
        let start: Vec<u64> = self.start.iter().zip(cell_shape).map(|(start, len)| start / len).collect();
        let shape = if self.is_empty() {
            vec![0; start.len()]
        } else {
            (0..start.len()).map(|axis| self.end(axis).div_ceil(cell_shape[axis]) - start[axis]).collect()
        };
        Self { start, shape }
    }

    /// The parts of this region in each cell of a grid of boxes of `cell_shape`, in row-major order.
    pub fn split(&self, cell_shape: &[u64]) -> impl Iterator<Item = Self> + use<> {
        let region = self.clone();
        let cell_shape = cell_shape.to_vec();
        self.cells(&cell_shape).indices().map(move |index| Self::cell(&index, &cell_shape).intersection(&region))
    }

    /// The index of the element that has `number` in row-major order.
    pub(crate) fn nth_index(&self, mut number: u64) -> Vec<u64> {
        let mut index = self.start.clone();
        for (coordinate, len) in index.iter_mut().zip(&self.shape).rev() {
            *coordinate += number % len;
            number /= len;
        }
        index
    }

    /// Every index within the region, in row-major order.
    pub fn indices(self) -> impl Iterator<Item = Vec<u64>> {
        let first = if self.is_empty() { None } else { Some(self.start.clone()) };
        std::iter::successors(first, move |index| {
            let mut next = index.clone();
            if self.advance(&mut next) { Some(next) } else { None }
        })
    }

    /// Visits the same indices as [`Self::indices`], without an allocation for each.
    pub(crate) fn for_each_index(&self, mut visit: impl FnMut(&[u64])) {
        if self.is_empty() {
            return;
        }
        let mut index = self.start.clone();
        loop {
            visit(&index);
            if !self.advance(&mut index) {
                return;
            }
        }
    }

    /// Moves `index` on by one in row-major order. Returns false if it was the last.
    fn advance(&self, index: &mut [u64]) -> bool {
        let Some(axis) = (0..index.len()).rfind(|&axis| index[axis] + 1 < self.end(axis)) else { return false };
        index[axis] += 1;
        index[axis + 1..].copy_from_slice(&self.start[axis + 1..]);
        true
    }
}

/// One value for each axis, with axis `n` of the result being axis `order[n]` of `values`.
pub(crate) fn permuted(values: &[u64], order: &[usize]) -> Vec<u64> {
    order.iter().map(|&axis| values[axis]).collect()
}

/// The order of axes that undoes `order`.
pub(crate) fn inverse_order(order: &[usize]) -> Vec<usize> {
    let mut inverse: Vec<usize> = (0..order.len()).collect();
    inverse.sort_by_key(|&axis| order[axis]);
    inverse
}
