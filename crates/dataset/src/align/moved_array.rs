//! One level of a field on another grid, as a lazy array. Each piece is made from the box of the field that lies under
//! it, which its plan names like any other read.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{element_bytes, zeroed};
use patchlens_formats::{Array, ArrayInfo, DiskLayout, Extent, InnerRead, Piece, PieceSource, Region, Result};
use patchlens_world::{DAffine3, DVec3};

use super::grid::mapped_bounds;
use super::sampling::{Mapping, Sampling};
use crate::{Field, Role};

/// A piece is halved if the box under it is larger than this, so that a large read needs little memory besides its
/// result.
const MAX_BOX_BYTES: u64 = 8 << 20;

/// A piece is also halved if the box under it is this many times as large as the part that is sampled, as the box under
/// an oblique slice is. That is not worth doing for a box of less than [`MIN_BOX_BYTES`].
const MAX_WASTE: f64 = 4.0;
const MIN_BOX_BYTES: u64 = 64 << 10;

/// What a moved field holds where it does not reach.
#[derive(Clone, Copy)]
pub(super) struct Outside {
    /// The bytes of one element.
    value: [u8; 8],
    /// The axis of the classes, and the value that its first channel has, if that is a channel for the background.
    background: Option<(usize, [u8; 8])>,
}

impl Outside {
    /// Labels have their background there. Any other field has its invalid value, or else zero.
    pub(super) fn of(field: &Field) -> Self {
        let dtype = field.info().dtype;
        let invalid = field.invalid().filter(|_| field.meaning.role != Role::Labels);
        let set_value = field.meaning.inferred.and_then(|inferred| inferred.set_value).unwrap_or(1);
        let class_axis = field.one_hot_axis().filter(|_| field.meaning.background);
        Self {
            value: element_bytes(invalid.unwrap_or(0.0), dtype),
            background: class_axis.map(|axis| (axis, element_bytes(set_value as f64, dtype))),
        }
    }

    fn is_zero(&self) -> bool {
        self.value == [0; 8] && self.background.is_none()
    }

    /// Fills `out`, which is zeros and holds `region`.
    fn fill(&self, region: &Region, element_size: usize, out: &mut [u8]) {
        let mut shape = region.shape_usize();
        let to = Layout::row_major(&shape);
        let repeated = Layout { offset: 0, strides: vec![0; shape.len()] };
        if self.value != [0; 8] {
            strided::copy(element_size, &shape, (&self.value, &repeated), (out, &to));
        }
        if let Some((axis, set_value)) = self.background
            && region.start[axis] == 0
        {
            shape[axis] = 1;
            strided::copy(element_size, &shape, (&set_value, &repeated), (out, &to));
        }
    }
}

pub(super) struct MovedArray {
    own: Arc<dyn Array>,
    mapping: Mapping,
    outside: Outside,
    info: ArrayInfo,
}

impl MovedArray {
    /// `spatial_axes` are the numbers of the axes x, y and z, which are the same in `own` and in the result.
    pub(super) fn new(
        own: Arc<dyn Array>,
        spatial_axes: [Option<usize>; 3],
        shape: Vec<u64>,
        own_from_grid: DAffine3,
        sampling: Sampling,
        outside: Outside,
    ) -> Self {
        let mapping = Mapping { spatial_axes, own_shape: own.info().shape.clone(), own_from_grid, sampling };
        let info = ArrayInfo::unchunked(shape, own.info().dtype);
        let mut array = Self { own, mapping, outside, info };
        array.info.chunk_shape = array.box_on_grid(&array.own.info().chunk_shape);
        array
    }

    /// The shape on the new grid that about covers a box of the field, such as a chunk.
    fn box_on_grid(&self, own_box: &[u64]) -> Vec<u64> {
        let own_lens = self.mapping.xyz(own_box, 1).max(DVec3::ONE);
        let mut shape = own_box.to_vec();
        for (spatial, axis) in self.mapping.spatial_axes.into_iter().enumerate() {
            let Some(axis) = axis else { continue };
            let step = self.mapping.own_from_grid.matrix3.col(spatial).abs();
            let along = step.max_position();
            let len = if own_lens[along] > 1.0 { (own_lens[along] / step[along]).round() } else { 1.0 };
            shape[axis] = (len as u64).min(self.info.shape[axis]).max(1);
        }
        shape
    }

    /// The box of the field from which `region` is made. It is empty if the region lies outside the field.
    fn box_under(&self, region: &Region) -> Region {
        let Mapping { spatial_axes, own_shape, own_from_grid, sampling } = &self.mapping;
        let first = self.mapping.xyz(&region.start, 0);
        let last = first + self.mapping.xyz(&region.shape, 1) - 1.0;
        let [low, high] = mapped_bounds(*own_from_grid, first, last);
        let start = (low + 0.5 - sampling.reach()).floor().max(DVec3::ZERO);
        let end = ((high + 0.5 + sampling.reach()).floor() + 1.0).min(self.mapping.xyz(own_shape, 1));
        let mut own_region = region.clone();
        if !start.cmplt(end).all() {
            own_region.shape.fill(0);
            return own_region;
        }
        for (spatial, axis) in spatial_axes.iter().enumerate() {
            if let Some(axis) = *axis {
                own_region.start[axis] = start[spatial] as u64;
                own_region.shape[axis] = (end[spatial] - start[spatial]) as u64;
            }
        }
        own_region
    }

    /// Divides `region` into the regions of its pieces.
    fn parts(&self, region: &Region) -> Vec<Region> {
        let grain = self.disk_layout().grain;
        let mut parts = Vec::new();
        let mut pending = vec![region.clone()];
        while let Some(part) = pending.pop() {
            // Halving a part that is only a few chunks long would decode those chunks again and again.
            let grains_along = |axis: &usize| part.shape[*axis] / grain[*axis].max(1);
            let longest = self.mapping.spatial_axes.into_iter().flatten().max_by_key(grains_along);
            match longest.filter(|axis| grains_along(axis) >= 2 && self.is_worth_halving(&part)) {
                None => parts.push(part),
                Some(axis) => {
                    let mut first = part.clone();
                    first.shape[axis] = grains_along(&axis) / 2 * grain[axis].max(1);
                    let mut second = part;
                    second.start[axis] += first.shape[axis];
                    second.shape[axis] -= first.shape[axis];
                    pending.extend([second, first]);
                }
            }
        }
        parts
    }

    fn is_worth_halving(&self, part: &Region) -> bool {
        let bytes_of = |region: &Region| ArrayInfo::unchunked(region.shape.clone(), self.info.dtype).size_bytes();
        let box_bytes = bytes_of(&self.box_under(part));
        let density = self.mapping.own_from_grid.matrix3.determinant().abs().max(1.0);
        let is_wasteful = box_bytes > MIN_BOX_BYTES && box_bytes as f64 > MAX_WASTE * density * bytes_of(part) as f64;
        is_wasteful || box_bytes > MAX_BOX_BYTES || (box_bytes > 0 && bytes_of(part) > MAX_BOX_BYTES)
    }
}

impl Array for MovedArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        let layout = self.own.disk_layout();
        DiskLayout { grain: self.box_on_grid(&layout.grain), ..layout }
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        if !region.is_empty() {
            for own_region in self.parts(region).iter().map(|part| self.box_under(part)) {
                if !own_region.is_empty() {
                    extents.extend(self.own.extents_before_plan(&own_region)?);
                }
            }
        }
        Ok(extents)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for part in self.parts(region) {
            let own_region = self.box_under(&part);
            if !own_region.is_empty() {
                let read = InnerRead::plan(self.own.clone(), own_region)?;
                pieces.push(Piece::row_major(part, PieceSource::Derived(Arc::new([read]))));
            } else if !self.outside.is_zero() {
                pieces.push(Piece::row_major(part, PieceSource::Computed));
            }
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let element_size = self.info.dtype.size_bytes();
        let mut out = zeroed(piece.region.len() as usize * element_size);
        self.outside.fill(&piece.region, element_size, &mut out);
        let own_region = self.box_under(&piece.region);
        if !own_region.is_empty() {
            self.mapping.sample(self.info.dtype, (bytes, &own_region), (&mut out, &piece.region));
        }
        Ok(out.into())
    }
}
