//! Divides an HDF5 dataset into the units of work in which it is written to a store.
//!
//! A unit is written as a whole by one part of a pack, and is done again as a whole if the pack stops within it.

use std::collections::{BTreeMap, BTreeSet};

use patchlens_formats::Region;

use super::reader::DatasetReader;

/// The size that the chunks of each of a dataset's arrays should have.
pub(super) const TARGET_CHUNK_BYTES: u64 = 256 << 10;

/// A compound's members share a chunk shape, so its target size is multiplied by the number of members, up to this
/// many.
const MAX_COUNTED_LEAVES: usize = 16;

/// When the work is divided among parts, a unit costs as much as this many bytes besides its values.
const UNIT_OVERHEAD_BYTES: u64 = 16 << 10;

/// One shard of each of a dataset's arrays or, if the dataset has text or lists, all of the dataset.
pub(super) struct WorkUnit {
    pub(super) region: Region,
    /// Boxes outside which the region has only the fill value, or `None` if all of it must be read.
    written_regions: Option<Vec<Region>>,
    /// The size of the elements to read, without any texts and lists that they point to.
    pub(super) size_bytes: u64,
}

impl WorkUnit {
    /// What writing the unit costs, in bytes, for dividing the work among parts.
    pub(super) fn cost(&self) -> u64 {
        self.size_bytes + UNIT_OVERHEAD_BYTES
    }

    /// Cuts the unit into blocks of `block_shape`, in row-major order, leaving out those that have only the fill value.
    pub(super) fn blocks(&self, block_shape: &[u64]) -> Box<dyn Iterator<Item = Region> + Send> {
        let Some(written) = &self.written_regions else { return Box::new(self.region.split(block_shape)) };
        let indices: BTreeSet<Vec<u64>> =
            written.iter().flat_map(|region| region.cells(block_shape).indices()).collect();
        let region = self.region.clone();
        let block_shape = block_shape.to_vec();
        Box::new(indices.into_iter().map(move |index| Region::cell(&index, &block_shape).intersection(&region)))
    }
}

impl DatasetReader<'_> {
    /// The stored chunks' shape along the dataset's own axes, unless its texts or lists prove too large for that.
    pub(super) fn preferred_chunk_shape(&self) -> Vec<u64> {
        let counted_leaves = self.leaves.arrays.len().min(MAX_COUNTED_LEAVES) as u64;
        self.grid().mirrored_chunk_shape(TARGET_CHUNK_BYTES * counted_leaves)
    }

    /// All of the dataset as one unit.
    pub(super) fn whole_unit(&self) -> WorkUnit {
        self.unit(Region::whole(&self.dataset.shape), self.written_regions.clone())
    }

    /// The units in which the dataset is written. There is at least one.
    pub(super) fn units(&self) -> Vec<WorkUnit> {
        let units = if self.leaves.are_all_numbers() { self.shard_units() } else { Vec::new() };
        if units.is_empty() { vec![self.whole_unit()] } else { units }
    }

    /// A unit for each shard that may have something other than the fill value.
    fn shard_units(&self) -> Vec<WorkUnit> {
        let whole = Region::whole(&self.dataset.shape);
        let shard_shape = self.grid().shard_shape(&self.preferred_chunk_shape());
        let Some(written) = &self.written_regions else {
            return whole.split(&shard_shape).map(|shard| self.unit(shard, None)).collect();
        };
        let mut written_by_shard = BTreeMap::<Vec<u64>, Vec<Region>>::new();
        for part in written.iter().flat_map(|region| region.split(&shard_shape)) {
            written_by_shard.entry(part.cells(&shard_shape).start).or_default().push(part);
        }
        let mut units = Vec::new();
        for (index, written) in written_by_shard {
            units.push(self.unit(Region::cell(&index, &shard_shape).intersection(&whole), Some(written)));
        }
        units
    }

    fn unit(&self, region: Region, written_regions: Option<Vec<Region>>) -> WorkUnit {
        let elements = match &written_regions {
            Some(written) => written.iter().map(Region::len).sum(),
            None => region.len(),
        };
        WorkUnit { region, written_regions, size_bytes: elements.saturating_mul(self.element_bytes()) }
    }
}
