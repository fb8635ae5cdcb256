//! A field as it is drawn: in bricks of one value for each voxel, however it is stored.

use std::array::from_fn;
use std::ops::Range;

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{DType, Tensor};
use patchlens_formats::{Array, ArrayInfo, Region, Selection};

use crate::kept::kept;
use crate::tiling::{Grain, Part, Tiling};
use crate::{display_values, packed_colours};
use patchlens_dataset::{Field, Level, Role};

/// The value under the pointer, and statistics, cover this many of an image's channels.
const MAX_CHANNELS: u64 = 8;

pub struct Layer {
    pub name: String,
    pub field: Field,
    /// The index along each axis that is neither space nor channels.
    at: Vec<u64>,
    /// Of packed labels: the channels that make the id, the lowest byte first.
    pub(super) parts: Option<Range<u64>>,
    /// From fine to coarse.
    pub tilings: Vec<Tiling>,
    /// Whether labels that are fractions, such as probabilities, are rounded. To a recipe, any of them is a label.
    pub rounds: bool,
}

/// Which of a voxel's values is drawn.
#[derive(Clone, Copy)]
pub enum Shade {
    Channel(u64),
    /// The first three, each as a share of this range.
    Colour([f64; 2]),
}

/// Something to read, and what it decodes to at most.
pub struct Reading<'a> {
    pub array: &'a dyn Array,
    pub selection: Selection,
    pub size_bytes: u64,
}

/// A brick in the making.
pub struct Brick<'a> {
    layer: &'a Layer,
    tiling: Tiling,
    shade: Shade,
    pub shape: [usize; 3],
    parts: Vec<Part>,
    pub(super) values: Option<Tensor>,
}

impl Layer {
    /// `at` has an index for each of the field's axes, or none.
    pub(super) fn plain(name: &str, field: &Field, at: &[u64]) -> Self {
        let tilings = field.levels.iter().enumerate().flat_map(|(number, level)| {
            Tiling::all(
                number,
                field.geometry.xyz(&level.factors, 1.0),
                grain(field, level),
                number + 1 == field.levels.len(),
            )
        });
        let parts = field.meaning.packed.then(|| field.channels().saturating_sub(1)..field.channels());
        Self {
            name: name.into(),
            tilings: tilings.collect(),
            field: field.clone(),
            at: at.into(),
            parts,
            rounds: false,
        }
    }

    /// As it is browsed, keeping decoded chunks that several bricks need.
    pub fn new(name: &str, field: &Field, at: &[u64]) -> Self {
        let mut layer = Self::plain(name, field, at);
        for level in &mut layer.field.levels {
            let (grain, mut axes) =
                (grain(field, level), field.geometry.axes.chars().zip(&level.array.info().chunk_shape));
            if grain.is_chunk
                && (axes.any(|(letter, &len)| len > 1 && !"xyzc".contains(letter)) || !grain.is_good_brick())
            {
                level.array = kept(level.array.clone());
            }
        }
        layer
    }

    /// One for most fields. Packed labels give their last channel, which is often the class, and the id that the others make.
    pub fn all(name: &str, field: &Field, at: &[u64]) -> Vec<Self> {
        let Some(last) = field.channels().checked_sub(1).filter(|&last| last > 0 && field.meaning.packed) else {
            return vec![Self::new(name, field, at)];
        };
        vec![
            Self::new(&format!("{name}[{last}]"), field, at),
            Self { parts: Some(0..last), ..Self::new(&format!("{name}[0:{last}]"), field, at) },
        ]
    }

    /// With one value for each voxel, or the channels that make it.
    pub(super) fn select(&self, region: &Region, channel: u64) -> Selection {
        self.parts.clone().map_or_else(
            || self.field.select_for_display(region, channel),
            |parts| self.field.select_xyz(region, parts),
        )
    }

    /// What a [`Self::probe`] gave.
    pub fn text(&self, values: Tensor) -> String {
        if self.parts.is_some() {
            display_values(&self.field, values, [1; 3]).format(0)
        } else {
            crate::value_text(&self.field, &values)
        }
    }

    pub(super) fn rounded(&self, values: Tensor) -> Tensor {
        if self.rounds && values.dtype().is_float() { values.cast(DType::Int64) } else { values }
    }

    pub fn shape(&self) -> [u64; 3] {
        self.tilings[0].shape
    }

    pub fn is_labels(&self) -> bool {
        self.field.meaning.role == Role::Labels
    }

    /// Whether its channels are likely red, green and blue.
    pub fn is_colour(&self) -> bool {
        self.field.meaning.role == Role::Image
            && (3..=4).contains(&self.field.channels())
            && (self.shape()[2] == 1 || self.field.info().dtype == DType::Uint8)
    }

    pub(super) fn reading(&self, tiling: &Tiling, region: &Region, mut selection: Selection) -> Reading<'_> {
        let Level { array, factors } = &self.field.levels[tiling.level];
        for (axis, (letter, &index)) in self.field.geometry.axes.chars().zip(&self.at).enumerate() {
            if !"xyzc".contains(letter) {
                selection.origin[axis] =
                    ((index as f64 / factors[axis]) as u64).min(array.info().shape[axis].saturating_sub(1)) as i64;
            }
        }
        Reading {
            array: &**array,
            selection,
            size_bytes: region.cells(&tiling.grain.shape).len().saturating_mul(tiling.grain.size_bytes),
        }
    }

    /// The channels that speak for a voxel.
    pub(super) fn leading_channels(&self) -> Range<u64> {
        0..if self.field.is_one_hot() { self.field.channels() } else { self.field.channels().min(MAX_CHANNELS) }
    }

    /// The stored values at a point of the grid that the layer is drawn on, if it reaches there.
    pub fn probe(&self, voxel: [u64; 3]) -> Option<Reading<'_>> {
        let tiling = &self.tilings[0];
        let start: [u64; 3] = from_fn(|axis| ((voxel[axis] as f64 + 0.5) / tiling.factors[axis]) as u64);
        let region = Region { start: start.into(), shape: vec![1; 3] };
        let is_within = (0..3).all(|axis| start[axis] < tiling.shape[axis]);
        is_within.then(|| {
            self.reading(
                tiling,
                &region,
                self.field.select_xyz(&region, self.parts.clone().unwrap_or(self.leading_channels())),
            )
        })
    }

    pub fn brick(&self, tiling: Tiling, index: [u64; 3], shade: Shade) -> Brick<'_> {
        Brick { layer: self, tiling, shade, shape: tiling.brick(index).1, parts: tiling.parts(index), values: None }
    }
}

fn grain(field: &Field, level: &Level) -> Grain {
    let (info, stored) = (level.array.info(), level.array.stored());
    let within = Vec::from_iter(stored.grain.iter().zip(&info.shape).map(|(grain, len)| *grain.min(len).max(&1)));
    let mut needed = within.clone();
    if let Some(axis) = field.geometry.axis('c').filter(|_| field.is_one_hot() || field.channels() <= 4) {
        needed[axis] = info.shape[axis].max(1);
    }
    let size_bytes = ArrayInfo::unchunked(needed, info.dtype).size_bytes();
    Grain {
        level_shape: field.geometry.xyz(&info.shape, 1),
        shape: field.geometry.xyz(&within, 1),
        size_bytes,
        is_chunk: stored.is_chunked,
    }
}

impl<'a> Brick<'a> {
    pub fn readings(&self) -> Vec<Reading<'a>> {
        let select = |region: &Region| match self.shade {
            Shade::Channel(channel) => self.layer.select(region, channel),
            Shade::Colour(_) => self.layer.field.select_xyz(region, 0..3),
        };
        self.parts.iter().map(|part| self.layer.reading(&self.tiling, &part.region, select(&part.region))).collect()
    }

    /// Takes what reading `number` gave.
    pub fn place(&mut self, number: usize, values: Tensor) {
        let Part { region, at, shape } = &self.parts[number];
        if self.parts.len() == 1 && self.tiling.is_stored() {
            self.values = Some(values);
            return;
        }
        let channels = values.len() / region.len() as usize;
        let with_channels = |shape: &[usize]| [shape, &[channels]].concat();
        let mut from = Layout::row_major(&with_channels(&region.shape_usize()));
        (0..3)
            .for_each(|axis| from.strides[axis] *= if shape[axis] > 1 { self.tiling.stride[axis] as usize } else { 1 });
        let to = Layout::row_major(&with_channels(&self.shape)).at(*at);
        let brick = self.values.get_or_insert_with(|| Tensor::zeros(values.dtype(), &with_channels(&self.shape)));
        strided::copy(
            values.dtype().size_bytes(),
            &with_channels(shape),
            (values.bytes(), &from),
            (brick.bytes_mut(), &to),
        );
    }

    /// x × y × z of 32-bit values, unless they are all zero.
    pub fn finish(self) -> Option<Tensor> {
        match (self.values?, self.shade) {
            (values, Shade::Colour(range)) => Some(packed_colours(values, range, self.shape)),
            (values, _) if strided::is_zero(values.bytes()) => None,
            (values, _) => Some(display_values(&self.layer.field, self.layer.rounded(values), self.shape)),
        }
    }
}
