//! A *layer* is a field as it is drawn: along x, y and z, with one value for each voxel, however it is stored. It says
//! what must be read for any box of the field. Other modules use that to build statistics, thumbnails and *bricks*,
//! which are the boxes that the viewer loads.
//!
//! *Packed* labels have the bytes of an id in their channels. A *grain* is the smallest box worth reading, such as a
//! chunk.

use std::array::from_fn;
use std::ops::Range;

use patchlens_compute::{DType, Tensor};
use patchlens_dataset::{Field, Level, Role};
use patchlens_formats::{Array, ArrayInfo, Region, Selection};
use patchlens_world::WorldMap;

use crate::chunk_cache::with_chunk_cache;
use crate::tiling::{Grain, Tiling};
use crate::voxel_values::{display_values, value_text};

/// The value under the pointer lists the channels of an image that has up to this many.
const MAX_CHANNELS: u64 = 8;

/// An image with up to this many channels may be colours, which are read together.
const MAX_COLOUR_CHANNELS: u64 = 4;

/// A field, at one index along each axis that is neither space nor channels.
#[derive(Clone)]
pub struct Layer {
    pub name: String,
    /// The name of the field, which differs from the layer's if the field has several layers.
    pub field_name: String,
    pub field: Field,
    /// Where the voxels lie. It is the field's own map, unless the field is an array of the Files tab.
    pub world: WorldMap,
    /// An index for each of the field's axes, of which only those of fixed axes such as time are used. If it is empty,
    /// those axes stay at 0.
    fixed_index: Vec<u64>,
    /// For packed labels, the channels that make the id, with the lowest byte first.
    pub(crate) id_channels: Option<Range<u64>>,
    /// The one channel that probes and statistics cover, if they do not cover the first few.
    only_channel: Option<u64>,
    /// The ways in which the layer can be read as bricks, from fine to coarse.
    pub tilings: Vec<Tiling>,
    /// Whether labels that are floats, such as probabilities, are rounded to integers. Otherwise any value that is not
    /// close to zero is a label.
    pub rounds_labels: bool,
    /// For an array of the Files tab, the numbers that mark missing values. Its statistics leave them out.
    pub missing_values: Vec<f64>,
}

/// Something that the caller is to read from an array.
pub struct ReadRequest<'a> {
    pub array: &'a dyn Array,
    pub selection: Selection,
    /// The most bytes that are decoded for the read.
    pub size_bytes: u64,
}

/// Whether an axis with this letter is held at one index, as time is.
fn is_fixed_axis(letter: char) -> bool {
    !"xyzc".contains(letter)
}

impl Layer {
    /// A layer to browse, which caches the decoded chunks that several bricks need. `fixed_index` has an index for each
    /// of the field's axes, or none.
    pub fn new(name: &str, field: &Field, fixed_index: &[u64]) -> Self {
        let field = &field.as_drawn();
        let mut layer = Self::uncached(name, field, fixed_index);
        for level in &mut layer.field.levels {
            let grain = grain(field, level);
            let mut chunk_lens = field.geometry.axes.chars().zip(&level.array.info().chunk_shape);
            let spans_fixed_axis = chunk_lens.any(|(letter, &len)| len > 1 && is_fixed_axis(letter));
            if grain.is_chunk && (spans_fixed_axis || !grain.is_good_brick()) {
                level.array = with_chunk_cache(level.array.clone());
            }
        }
        layer
    }

    /// A layer without a chunk cache, for reading only once.
    pub(crate) fn uncached(name: &str, field: &Field, fixed_index: &[u64]) -> Self {
        let field = &field.as_drawn();
        let mut tilings = Vec::new();
        for (number, level) in field.levels.iter().enumerate() {
            let factors = field.geometry.xyz(&level.factors, 1.0);
            let grain = grain(field, level);
            tilings.extend(Tiling::stored(number, factors, grain));
            if number + 1 == field.levels.len() {
                tilings.extend(Tiling::subsampled(number, factors, grain));
            }
        }
        let last_channel = field.channels().saturating_sub(1)..field.channels();
        Self {
            name: name.into(),
            field_name: name.into(),
            field: field.clone(),
            world: field.geometry.world(),
            fixed_index: fixed_index.into(),
            id_channels: field.meaning.packed.then_some(last_channel),
            only_channel: None,
            tilings,
            rounds_labels: false,
            missing_values: Vec::new(),
        }
    }

    /// The layers of a field. Most fields are one layer. Packed labels are two: their last channel, which is often the
    /// class, and the id that the other channels make.
    pub fn all(name: &str, field: &Field, fixed_index: &[u64]) -> Vec<Self> {
        if !field.meaning.packed || field.channels() < 2 {
            return vec![Self::new(name, field, fixed_index)];
        }
        let last = field.channels() - 1;
        let whole = Self::new(name, field, fixed_index);
        let last_channel = Self { name: format!("{name}[{last}]"), ..whole.clone() };
        let other_channels = Self { name: format!("{name}[0:{last}]"), id_channels: Some(0..last), ..whole };
        vec![last_channel, other_channels]
    }

    /// The layer with its probes and statistics narrowed to one channel, or to the last if it has too few. Labels and
    /// images of one channel stay as they are.
    #[must_use]
    pub fn narrowed_to(&self, channel: u64) -> Self {
        let channels = self.field.channels();
        let only_channel = if channels > 1 && !self.is_labels() { Some(channel.min(channels - 1)) } else { None };
        Self { only_channel, ..self.clone() }
    }

    /// Whether probes and statistics cover just one of several channels.
    pub fn is_narrowed(&self) -> bool {
        self.only_channel.is_some()
    }

    /// Whether the layer has more channels than the value under the pointer can list.
    pub fn has_many_channels(&self) -> bool {
        self.field.channels() > MAX_CHANNELS
    }

    /// The shape at full resolution.
    pub fn shape(&self) -> [u64; 3] {
        self.tilings[0].shape
    }

    pub fn is_labels(&self) -> bool {
        self.field.meaning.role == Role::Labels
    }

    /// Whether the channels are likely red, green and blue.
    pub fn is_colour(&self) -> bool {
        self.field.meaning.role == Role::Image
            && (3..=MAX_COLOUR_CHANNELS).contains(&self.field.channels())
            && (self.shape()[2] == 1 || self.field.info().dtype == DType::Uint8)
    }

    /// The read for the stored values under `voxel`, which is on the grid that the layer is drawn on. `None` if the
    /// voxel is outside the layer.
    pub fn probe(&self, voxel: [u64; 3]) -> Option<ReadRequest<'_>> {
        let tiling = &self.tilings[0];
        let start: [u64; 3] = from_fn(|axis| ((voxel[axis] as f64 + 0.5) / tiling.factors[axis]) as u64);
        if (0..3).any(|axis| start[axis] >= tiling.shape[axis]) {
            return None;
        }
        let region = Region { start: start.into(), shape: vec![1; 3] };
        let channels = self.id_channels.clone().unwrap_or(self.covered_channels());
        Some(self.read(tiling, &region, self.field.select_xyz(&region, channels)))
    }

    /// Formats the values that were read for a [`Self::probe`].
    pub fn probe_text(&self, values: Tensor) -> String {
        if self.id_channels.is_some() {
            display_values(&self.field, values, [1; 3]).format(0)
        } else if let Some(channel) = self.only_channel {
            format!("{} (channel {channel})", values.format(0))
        } else {
            value_text(&self.field, &values)
        }
    }

    /// Selects a box with one value for each voxel, or with the channels that make that value.
    pub(crate) fn select(&self, region: &Region, channel: u64) -> Selection {
        match &self.id_channels {
            Some(channels) => self.field.select_xyz(region, channels.clone()),
            None => self.field.select_for_display(region, channel),
        }
    }

    /// Makes a read of `selection`, which covers `region` of a tiling's level, at the layer's fixed index.
    pub(crate) fn read(&self, tiling: &Tiling, region: &Region, mut selection: Selection) -> ReadRequest<'_> {
        let Level { array, factors } = &self.field.levels[tiling.level];
        for (axis, (letter, &index)) in self.field.geometry.axes.chars().zip(&self.fixed_index).enumerate() {
            if is_fixed_axis(letter) {
                let index_in_level = (index as f64 / factors[axis]) as u64;
                let last_index = array.info().shape[axis].saturating_sub(1);
                selection.origin[axis] = index_in_level.min(last_index) as i64;
            }
        }
        let grain_count = region.cells(&tiling.grain.shape).len();
        ReadRequest { array: &**array, selection, size_bytes: grain_count.saturating_mul(tiling.grain.size_bytes) }
    }

    /// The channels that a probe and statistics cover.
    pub fn covered_channels(&self) -> Range<u64> {
        let channels = self.field.channels();
        match self.only_channel {
            Some(channel) => channel..channel + 1,
            None if self.field.is_one_hot() => 0..channels,
            None => 0..channels.min(MAX_CHANNELS),
        }
    }

    /// Applies [`Self::rounds_labels`] to values that were read.
    pub(crate) fn round_if_asked(&self, values: Tensor) -> Tensor {
        if self.rounds_labels && values.dtype().is_float() { values.cast(DType::Int64) } else { values }
    }
}

/// The smallest box of a level that is worth reading, with the size that it decodes to.
fn grain(field: &Field, level: &Level) -> Grain {
    let info = level.array.info();
    let stored = level.array.disk_layout();
    let grain_shape: Vec<u64> =
        stored.grain.iter().zip(&info.shape).map(|(&grain_len, &len)| grain_len.min(len).max(1)).collect();

    let mut decoded_shape = grain_shape.clone();
    let reads_every_channel = field.is_one_hot() || field.channels() <= MAX_COLOUR_CHANNELS;
    if reads_every_channel && let Some(axis) = field.geometry.axis('c') {
        decoded_shape[axis] = info.shape[axis].max(1);
    }
    Grain {
        level_shape: field.geometry.xyz(&info.shape, 1),
        shape: field.geometry.xyz(&grain_shape, 1),
        size_bytes: ArrayInfo::unchunked(decoded_shape, info.dtype).size_bytes(),
        is_chunk: stored.is_chunked,
    }
}
