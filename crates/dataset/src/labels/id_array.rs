//! Views of labels that have one id for each voxel, where the source has several channels or colours.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::{DType, Element, Fresh, Tensor, convert, reserved};
use patchlens_formats::{Array, ArrayInfo, DiskLayout, Error, Extent, InnerRead, Piece, PieceSource, Region, Result};

use super::colours::{Colour, ColourIds};
use super::encoding::LabelEncoding;
use super::pixels::for_each_run;
use crate::{Field, Level};

/// What becomes of a colour that the layout's table lacks.
#[derive(Clone)]
enum UnnamedColours {
    /// It gets an id of its own, which [`Field::class_name`] writes as the colour.
    Numbered,
    /// It is an error about the field with this name.
    Refused(String),
}

impl Field {
    /// The field as the viewer and thumbnails draw it. Colours, repeated ids and channels with alpha become plain ids,
    /// and frames become time. Any other field is unchanged.
    #[must_use]
    pub fn as_drawn(&self) -> Self {
        match self.encoding() {
            Some(LabelEncoding::Frames) if self.geometry.axis('t').is_none() => {
                let mut drawn = self.clone();
                drawn.geometry.axes = self.geometry.axes.replace('c', "t");
                drawn
            }
            Some(LabelEncoding::Ids) if self.channels() > 1 => {
                self.as_ids(self.info().dtype, &UnnamedColours::Numbered)
            }
            Some(LabelEncoding::Colours) => self.as_ids(DType::Uint32, &UnnamedColours::Numbered),
            Some(LabelEncoding::Channels) if self.has_alpha() => {
                let mut drawn = self.as_ids(DType::Uint8, &UnnamedColours::Numbered);
                if self.meaning.background {
                    drawn.meaning.classes.insert(0, "background".into());
                }
                drawn
            }
            _ => self.clone(),
        }
    }

    /// The field as ids, if the layout names its colours. Reading any other colour is an error about `name`.
    pub fn with_colours_as_ids(&self, name: &str) -> Option<Self> {
        let colours = &self.meaning.colours;
        if colours.is_empty() {
            return None;
        }
        let dtype = if colours.values().all(|&id| u8::try_from(id).is_ok()) { DType::Uint8 } else { DType::Int32 };
        Some(self.as_ids(dtype, &UnnamedColours::Refused(name.to_owned())))
    }

    fn as_ids(&self, dtype: DType, unnamed_colours: &UnnamedColours) -> Self {
        let source = Arc::new(self.clone());
        let channel_axis = self.geometry.axis('c');
        let mut ids = self.clone();
        ids.geometry.axes.retain(|letter| letter != 'c');
        ids.meaning.colours.clear();
        for Level { array, factors } in &mut ids.levels {
            let shape = without_axis(&array.info().shape, channel_axis);
            let chunk_shape = without_axis(&array.info().chunk_shape, channel_axis);
            *factors = without_axis(factors, channel_axis);
            *array = Arc::new(IdArray {
                source: source.clone(),
                level: array.clone(),
                unnamed_colours: unnamed_colours.clone(),
                info: ArrayInfo { chunk_shape, ..ArrayInfo::unchunked(shape, dtype) },
            });
        }
        ids
    }

    /// The id of each pixel of `values`, which have every channel. With a channel for each class, it is the number from
    /// 1 of the first that is set.
    pub(crate) fn ids_of_pixels(&self, values: &Tensor) -> Vec<i64> {
        let encoding = self.encoding();
        let colours = ColourIds::of(self);
        let channels = self.channels_without_alpha() as usize;
        let mut ids = reserved(values.len() / self.channels().max(1) as usize);
        for_each_run(values, self.geometry.axis('c'), &mut |pixel, len| {
            let pixel = &pixel[..channels];
            let id = match encoding {
                Some(LabelEncoding::Colours) => colours.id(pixel),
                Some(LabelEncoding::Channels) => {
                    (1..).zip(pixel).find(|(_, value)| **value != 0.0).map_or(0, |(id, _)| id)
                }
                _ => pixel[0].to_id(),
            };
            ids.resize(ids.len() + len, id);
        });
        ids
    }
}

fn without_axis<T: Copy>(items: &[T], axis: Option<usize>) -> Vec<T> {
    let mut items = items.to_vec();
    if let Some(axis) = axis {
        items.remove(axis);
    }
    items
}

/// One level of some labels, with an id in place of each pixel's channels.
struct IdArray {
    source: Arc<Field>,
    level: Arc<dyn Array>,
    unnamed_colours: UnnamedColours,
    info: ArrayInfo,
}

impl IdArray {
    /// The part of the level that has every channel of the voxels in `region`.
    fn with_channels(&self, region: &Region) -> Region {
        let mut region = region.clone();
        if let Some(axis) = self.source.geometry.axis('c') {
            region.start.insert(axis, 0);
            region.shape.insert(axis, self.level.info().shape[axis]);
        }
        region
    }
}

impl Array for IdArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        let layout = self.level.disk_layout();
        DiskLayout { grain: without_axis(&layout.grain, self.source.geometry.axis('c')), ..layout }
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        self.level.extents_before_plan(&self.with_channels(region))
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let pixels = InnerRead::plan(self.level.clone(), self.with_channels(region))?;
        Ok(vec![Piece::row_major(region.clone(), PieceSource::Derived(Arc::new([pixels])))])
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let shape = self.with_channels(&piece.region).shape_usize();
        let ids = self.source.ids_of_pixels(&Tensor::from_bytes(self.level.info().dtype, &shape, bytes));
        if let UnnamedColours::Refused(name) = &self.unnamed_colours
            && let Some(colour) = ids.iter().find_map(|&id| Colour::name_of_unnamed_id(id))
        {
            let cause =
                format!("`{name}` has {colour}, which the layout's `colours` lack; add it to one of the classes");
            return Err(Error::Other(cause.into()));
        }
        let converted = convert(&Tensor::from_values(&[ids.len()], &ids), self.info.dtype, &Fresh);
        let mut bytes: Vec<u8> = reserved(converted.bytes().len());
        bytes.extend_from_slice(converted.bytes());
        Ok(bytes.into())
    }
}
