//! Small fields and image files, which lie end to end in a ragged list and cost no metadata of their own.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_compute::Tensor;
use patchlens_dataset::statistics::Tally;
use patchlens_dataset::store::format::{Placement, Run, index};
use patchlens_dataset::{Dataset, Field, Files, Level, Role};
use patchlens_formats::zarr::Codec;
use patchlens_formats::{Array, Encoding, Error as FormatError, InMemory, Picture, Region, read_region};

use super::arrays::Packed;
use super::copy::ArrayCopy;
use super::folder::ZarrFolder;
use super::stream::Stream;
use crate::Result;

/// A flat image above this size is worth its levels, and any other array its own chunks.
const MAX_IMAGE_BYTES: u64 = 64 << 10;
const MAX_ARRAY_BYTES: u64 = 1 << 20;

/// Among this many samples, an image or a volume is no more worth its own files than any other array.
const MANY_SAMPLES: usize = 1000;

/// TIFF is seldom compressed well, and may be a stack or a slide, so it is stored as arrays.
fn kept_file(field: &Field) -> Option<&Picture> {
    field
        .picture
        .as_deref()
        .filter(|picture| picture.header.encoding != Encoding::Tiff || picture.header.problem.is_some())
}

pub(super) fn is_flat(field: &Field, files: &Files) -> bool {
    let most = match (field.meaning.role, field.geometry.spatial_axes().len()) {
        _ if files.sample_count() >= MANY_SAMPLES => Some(MAX_ARRAY_BYTES),
        (Role::Array, _) => Some(MAX_ARRAY_BYTES),
        (_, rank) => (rank < 3).then_some(MAX_IMAGE_BYTES),
    };
    kept_file(field).is_some() || Some(field.info().size_bytes()) <= most
}

/// What the run of a flat field holds.
pub(super) fn stored(field: &Field) -> &dyn Array {
    kept_file(field).map_or(field.array(), |picture| &*picture.bytes)
}

/// A flat field that has been read and measured, and has no place yet.
pub(super) struct Prepared {
    pub(super) stored: Tensor,
    pub(super) packed: Packed,
}

impl Prepared {
    /// From another segment, which has measured it.
    pub(super) fn held(field: &Field, packed: Packed) -> Result<Self> {
        Ok(Self { stored: whole(stored(field))?, packed })
    }
}

fn whole(array: &dyn Array) -> patchlens_formats::Result<Tensor> {
    read_region(array, &Region::whole(&array.info().shape))
}

pub(super) fn prepare(field: &Field) -> Result<Prepared> {
    let mut placement = Placement::new(String::new(), field);
    placement.encoded = kept_file(field).map(|picture| picture.header.clone());
    let stored = whole(stored(field))?;
    let values = match &mut placement.encoded {
        None => Some(stored.clone()),
        Some(header) => match field.check().and_then(|()| whole(field.array())) {
            Err(FormatError::Undecodable { cause, .. }) => {
                header.problem = Some(cause);
                None
            }
            values => Some(values?),
        },
    };
    let Some(values) = values else { return Ok(Prepared { stored, packed: Packed::unmeasured(placement) }) };
    let mut tally = Tally::of_part(field, &vec![0; values.shape().len()], &values);
    tally.digest(&[], values.bytes());
    let decoded = Field { levels: vec![Level::full(Arc::new(InMemory::from(values)))], ..field.clone() };
    Ok(Prepared { packed: Packed::new(placement, &decoded, tally.finish(), stored.bytes().len() as u64)?, stored })
}

/// A segment's ragged lists by their paths, each with where its runs end.
pub(super) struct Lists {
    lists: IndexMap<String, (Stream, Vec<u64>)>,
    codec: Option<Codec>,
}

impl Lists {
    pub(super) fn new(codec: Option<Codec>) -> Self {
        Self { lists: IndexMap::new(), codec }
    }

    pub(super) fn append(&mut self, folder: &ZarrFolder, name: &str, prepared: Prepared) -> Result<Packed> {
        let Prepared { stored, mut packed } = prepared;
        let kind = if packed.placement.encoded.is_some() { "encoded" } else { stored.dtype().name() };
        let path = format!("flat/{name}/{kind}");
        let new = || (Stream::new(format!("{path}/{}", index::RAGGED[0]), stored.dtype(), &[], self.codec), vec![0]);
        let (data, offsets) = self.lists.entry(path.clone()).or_insert_with(new);
        let run = Run { start: data.rows, shape: stored.shape().iter().map(|&len| len as u64).collect() };
        (packed.placement.path, packed.placement.run) = (path, Some(run));
        data.extend(folder, stored.bytes())?;
        offsets.push(data.rows);
        Ok(packed)
    }

    pub(super) fn write(self, folder: &mut ZarrFolder) -> Result<()> {
        for (path, (data, offsets)) in self.lists {
            data.finish(folder)?;
            let offsets = InMemory::from(Tensor::from_values(&[offsets.len()], &offsets));
            ArrayCopy::plain(&offsets, self.codec).write(folder, &format!("{path}/{}", index::RAGGED[1]))?;
        }
        Ok(())
    }
}
