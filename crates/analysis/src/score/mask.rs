//! A set of voxels as runs along x, so that the work on it follows its surface and not its volume.

use std::collections::BTreeMap;
use std::ops::Range;

use patchlens_dataset::Field;
use patchlens_dataset::labels::ClassRun;
use patchlens_formats::Result;

use crate::slabs::{shape_xyz, slabs};
use crate::{MAX_CLASSES, too_many_classes};

/// Voxels by their numbers in a grid, where x changes fastest and z slowest. The runs ascend, and none touches the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Mask {
    runs: Vec<Range<u64>>,
}

/// The voxels of each class of some labels.
#[derive(Default)]
pub(super) struct ClassMasks {
    pub(super) by_id: BTreeMap<i64, Mask>,
    /// The voxels that have the invalid value.
    pub(super) ignored: Mask,
}

impl ClassMasks {
    pub(super) fn read(field: &Field, name: &str) -> Result<Self> {
        let mut by_id: BTreeMap<i64, Mask> = BTreeMap::new();
        let mut ignored_runs = Vec::new();
        let mut first_voxel = 0;
        for slab in slabs(shape_xyz(field), field.channels()) {
            field.for_each_class_run(name, &slab, 0, &mut |ClassRun { id, voxels }| {
                let run = first_voxel + voxels.start as u64..first_voxel + voxels.end as u64;
                match id {
                    Some(id) if by_id.len() <= MAX_CLASSES => by_id.entry(id).or_default().push(run),
                    Some(_) => {}
                    None => ignored_runs.push(run),
                }
            })?;
            if by_id.len() > MAX_CLASSES {
                return Err(too_many_classes(name));
            }
            first_voxel += slab.len();
        }
        Ok(Self { by_id, ignored: Mask::of_runs(ignored_runs) })
    }

    /// Whether no voxel of the field is background.
    pub(super) fn cover(&self, field: &Field) -> bool {
        let labelled = self.union(&Vec::from_iter(self.by_id.keys().copied())).without(&self.ignored);
        labelled.voxel_count() + self.ignored.voxel_count() == shape_xyz(field).iter().product::<u64>()
    }

    /// The voxels that have any of `ids`.
    pub(super) fn union(&self, ids: &[i64]) -> Mask {
        Mask::of_runs(ids.iter().filter_map(|id| self.by_id.get(id)).flat_map(|mask| mask.runs.clone()).collect())
    }
}

impl Mask {
    /// The runs may overlap, and be in any order.
    fn of_runs(mut runs: Vec<Range<u64>>) -> Self {
        runs.sort_by_key(|run| run.start);
        let mut mask = Self::default();
        for run in runs {
            mask.push(run);
        }
        mask
    }

    /// Adds a run, which must not start before the last one does.
    fn push(&mut self, run: Range<u64>) {
        match self.runs.last_mut() {
            _ if run.is_empty() => {}
            Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
            _ => self.runs.push(run),
        }
    }

    pub(super) fn voxel_count(&self) -> u64 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }

    pub(super) fn voxels(&self) -> impl Iterator<Item = u64> {
        self.runs.iter().cloned().flatten()
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        let mut common = Self::default();
        let mut first = 0;
        for run in &self.runs {
            first += other.runs[first..].iter().take_while(|other| other.end <= run.start).count();
            for other in other.runs[first..].iter().take_while(|other| other.start < run.end) {
                common.push(run.start.max(other.start)..run.end.min(other.end));
            }
        }
        common
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        let starts = std::iter::once(0).chain(other.runs.iter().map(|run| run.end));
        let ends = other.runs.iter().map(|run| run.start).chain([u64::MAX]);
        self.intersection(&Self { runs: starts.zip(ends).map(|(start, end)| start..end).collect() })
    }

    /// The voxels that share a face with one outside the mask, or with the grid's edge. An axis of one voxel has no
    /// edges, so a picture's surface is its outline.
    pub(super) fn surface(&self, shape: [u64; 3]) -> Self {
        let mut interior = self.clone();
        let mut stride = 1;
        for len in shape {
            if len > 1 {
                let before = self.moved(|voxel| voxel.saturating_sub(stride));
                let after = self.moved(|voxel| voxel + stride);
                interior = interior.intersection(&before).intersection(&after).without_edges(stride, len);
            }
            stride *= len;
        }
        // A grid of one voxel has no axis along which that could be outside.
        if stride == 1 { interior } else { self.without(&interior) }
    }

    fn moved(&self, to: impl Fn(u64) -> u64) -> Self {
        Self { runs: self.runs.iter().map(|run| to(run.start)..to(run.end)).collect() }
    }

    /// Drops the first and the last voxels along an axis that has `len` of them, `stride` apart.
    fn without_edges(&self, stride: u64, len: u64) -> Self {
        let period = stride * len;
        let mut kept = Self::default();
        for run in &self.runs {
            for first in (run.start - run.start % period..run.end).step_by(period as usize) {
                kept.push(run.start.max(first + stride)..run.end.min(first + period - stride));
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_surface_is_what_a_look_at_each_voxel_finds(
            shape in [2..6u64, 1..6u64, 1..6u64],
            is_set in prop::collection::vec(prop::bool::weighted(0.9), 125),
        ) {
            let voxels = (0..shape.iter().product()).filter(|&voxel: &u64| is_set[voxel as usize]);
            let mask = Mask::of_runs(voxels.map(|voxel| voxel..voxel + 1).collect());
            let is_exposed = |&voxel: &u64| {
                [1, shape[0], shape[0] * shape[1]].into_iter().zip(shape).any(|(stride, len)| {
                    let is_at_edge = [0, len - 1].contains(&(voxel / stride % len));
                    len > 1 && (is_at_edge || !is_set[(voxel - stride) as usize] || !is_set[(voxel + stride) as usize])
                })
            };
            prop_assert_eq!(Vec::from_iter(mask.surface(shape).voxels()), Vec::from_iter(mask.voxels().filter(is_exposed)));
        }
    }
}
