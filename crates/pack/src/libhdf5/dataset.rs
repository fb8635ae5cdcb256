//! Reading any box of a dataset through libhdf5, whatever its type.

use hdf5_metno_sys::h5d::*;
use hdf5_metno_sys::h5p::*;
use patchlens_formats::{Region, shape_text};

use super::elsewhere::{self, Mapping};
use super::ffi::{Id, MAX_RANK, Outcome, extent, h5, opened, selection};
use super::filters::{self, Step};
use super::values::Arena;
use super::{Kind, Object, Values};

/// libhdf5 takes several kilobytes for each chunk that one call touches.
const CHUNKS_PER_CALL: u64 = 1024;

pub(crate) struct Dataset {
    pub(crate) object: Object,
    /// `[0]` if the dataspace is null.
    pub(crate) shape: Vec<u64>,
    pub(crate) is_null: bool,
    pub(crate) kind: Kind,
    pub(crate) chunk_shape: Option<Vec<u64>>,
    pub(super) read_as: Id,
    pub(super) properties: Id,
    pub(super) layout: H5D_layout_t,
    pub(super) pipeline: Vec<Step>,
    pub(super) mappings: Vec<Mapping>,
}

impl Object {
    /// A dataset's, which is `None` if it is null.
    pub(super) fn shape(&self) -> Outcome<Option<Vec<u64>>> {
        Ok(extent(&opened!(H5Dget_space(self.id.0))?)?.map(|[shape, _]| shape))
    }

    /// As [`Kind::of`] a dataset's type.
    pub(super) fn kind(&self) -> Outcome<(Kind, Id)> {
        Kind::of(&opened!(H5Dget_type(self.id.0))?)
    }
}

impl Dataset {
    /// Fails unless every value can be had, as far as metadata can tell.
    pub(crate) fn open(object: Object) -> Outcome<Self> {
        let dataset = Self::within(object, 0)?;
        dataset.mappings.iter().try_for_each(|mapping| mapping.verify(&dataset, 0))?;
        if dataset.lacking_filter().is_some() && dataset.storage()?.is_none() {
            dataset.require_filters()?;
        }
        Ok(dataset)
    }

    /// `depth` counts the virtual datasets that lead to it.
    pub(super) fn within(object: Object, depth: usize) -> Outcome<Self> {
        let (shape, kind) = (object.shape()?, object.kind());
        let (kind, read_as) = kind.map_err(super::typeless)?;
        let (is_null, shape) = (shape.is_none(), shape.unwrap_or(vec![0]));
        if shape.iter().fold(kind.size_bytes() as u64, |size, &len| size.saturating_mul(len.max(1))) >= 1 << 62 {
            return Err(format!("its shape {} is impossibly large", shape_text(&shape)));
        }
        let properties = opened!(H5Dget_create_plist(object.id.0))?;
        let (layout, mut lens) = (h5!(H5Pget_layout(properties.0))?, [0; MAX_RANK]);
        let chunk_shape = match layout {
            H5D_CHUNKED => {
                // There is room for any rank.
                let rank = h5!(H5Pget_chunk(properties.0, MAX_RANK as i32, lens.as_mut_ptr()))? as usize;
                let lens = Some(lens[..rank].to_vec()).filter(|lens| lens.len() == shape.len() && !lens.contains(&0));
                Some(lens.ok_or("its chunks do not fit its shape")?)
            }
            _ => None,
        };
        let pipeline = filters::pipeline(&properties)?;
        let mut dataset = Self {
            object,
            shape,
            is_null,
            kind,
            chunk_shape,
            read_as,
            properties,
            layout,
            pipeline,
            mappings: Vec::new(),
        };
        elsewhere::verify_raw_files(&dataset)?;
        dataset.mappings = elsewhere::mappings(&dataset, depth)?;
        Ok(dataset)
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.layout == H5D_VIRTUAL
    }

    pub(super) fn lacking_filter(&self) -> Option<&Step> {
        self.pipeline.iter().find(|step| !step.is_available)
    }

    pub(super) fn require_filters(&self) -> Outcome<()> {
        self.lacking_filter().map_or(Ok(()), |Step { id, name, .. }| {
            Err(format!("it needs filter {id} ({name}), which patchlens lacks; rewrite it with gzip"))
        })
    }

    /// One element that was never written. `None` if that is text or a list of the file's own choosing.
    pub(crate) fn fill(&self) -> Outcome<Option<Vec<u8>>> {
        let (mut state, mut time) = (H5D_FILL_VALUE_DEFAULT, H5D_FILL_TIME_IFSET);
        h5!(H5Pfill_value_defined(self.properties.0, &mut state))?;
        h5!(H5Pget_fill_time(self.properties.0, &mut time))?;
        let mut fill = vec![0u8; self.kind.size_bytes()];
        if state == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER {
            if self.kind.is_indirect() {
                return Ok(None);
            }
            // There is room for one element.
            h5!(H5Pget_fill_value(self.properties.0, self.read_as.0, fill.as_mut_ptr().cast()))?;
        }
        Ok(Some(fill))
    }

    /// `None` if the region's text and lists take more than `room_bytes`.
    pub(crate) fn read_within(&self, region: &Region, room_bytes: usize) -> Outcome<Option<Values>> {
        let (mut bytes, mut arena) =
            (vec![0u8; region.len() as usize * self.kind.size_bytes()], Arena::new(room_bytes));
        let call_shape = match &self.chunk_shape {
            Some(chunk_shape) => crate::tiling::grown(chunk_shape, &self.shape, CHUNKS_PER_CALL),
            None => self.shape.iter().map(|&len| len.max(1)).collect(),
        };
        let read = arena.lend(|transfer| {
            region.split(&call_shape).try_for_each(|part| {
                let place = Region { start: part.offset_in(region).map(|at| at as u64).collect(), ..part.clone() };
                let (from, to) = (selection(&self.shape, &part)?, selection(&region.shape, &place)?);
                let mut target = Target { kind: &self.kind, read_as: &self.read_as, bytes: &mut bytes, transfer };
                self.read_selection(&from, &to, &mut target, 0)
            })
        });
        if arena.room_bytes.is_none() {
            return Ok(None);
        }
        // SAFETY: libhdf5 has filled it with pointers into the arena, which is still there.
        read.map(|()| Some(unsafe { Values::detached(bytes, &self.kind) }))
    }

    pub(crate) fn read(&self, region: &Region) -> Outcome<Values> {
        self.read_within(region, u32::MAX as usize)?.ok_or_else(|| "an element is past the limit of 4 GiB".into())
    }

    /// The extent of `to` is that of the target's bytes.
    pub(super) fn read_selection(&self, from: &Id, to: &Id, target: &mut Target, depth: usize) -> Outcome<()> {
        if self.is_virtual() {
            return elsewhere::read_virtual(self, from, to, target, depth);
        }
        self.require_filters()?;
        let buffer = target.bytes.as_mut_ptr().cast();
        h5!(H5Dread(self.object.id.0, target.read_as.0, to.0, from.0, target.transfer.0, buffer)).map(drop)
    }
}

/// Where a read puts its elements.
pub(super) struct Target<'a> {
    pub(super) kind: &'a Kind,
    pub(super) read_as: &'a Id,
    pub(super) bytes: &'a mut [u8],
    pub(super) transfer: &'a Id,
}
