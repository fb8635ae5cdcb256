//! Drawing a voxel that has a label, on which `sample_patch` centres a `foreground` patch.

use patchlens_compute::parts::ClassCells;
use patchlens_compute::unit_uniform;
use patchlens_dataset::LabelEncoding;
use rand_chacha::ChaCha8Rng;

use super::draws::index_below;
use super::labels::require_ids;
use super::shared_axes::SharedAxes;
use crate::plan::{Planner, Value, ValueResult};

/// How likely each class that a sample has is to be drawn.
#[derive(Clone, Copy)]
pub(super) enum ClassWeights<'a> {
    /// The background is never drawn, and the others are equally likely.
    Equal,
    /// A weight for each id from 0. Any other id has none.
    ById(&'a [f64]),
}

impl ClassWeights<'_> {
    fn of(self, id: i64) -> f64 {
        match self {
            Self::Equal => f64::from(id != 0),
            Self::ById(weights) => usize::try_from(id).ok().and_then(|id| weights.get(id).copied()).unwrap_or(0.0),
        }
    }

    /// Draws one of `classes`, unless none of them has any weight.
    fn draw<'a>(self, classes: &'a [ClassCells], generator: &mut ChaCha8Rng) -> Option<&'a ClassCells> {
        let total: f64 = classes.iter().map(|class| self.of(class.id)).sum();
        let mut rest = unit_uniform(generator) * total;
        let mut drawn = None;
        for class in classes.iter().filter(|class| self.of(class.id) > 0.0) {
            drawn = Some(class);
            rest -= self.of(class.id);
            if rest < 0.0 {
                break;
            }
        }
        drawn
    }
}

/// Draws one of the voxels that have a label, all equally likely.
pub(super) fn draw_labelled_voxel(
    planner: &mut Planner,
    mut labels: Value,
    volume: &SharedAxes,
    generator: &mut ChaCha8Rng,
) -> ValueResult<Option<Vec<usize>>> {
    let index = planner.emitter.pick_labelled_voxel(&mut labels, |count| index_below(count, generator))?;
    Ok(index.map(|index| volume.positions_in(&labels).iter().map(|&axis| index[axis]).collect()))
}

/// Prepares labels for [`draw_voxel_of_class`], or refuses them if their classes cannot be told apart.
pub(super) fn require_classes(planner: &mut Planner, labels: &mut Value) -> ValueResult<()> {
    if labels.channel_encoding() == Some(LabelEncoding::Packed) {
        return Err("has its ids packed into channels; use `combine_channels` or `slice` first".into());
    }
    require_ids(planner, labels)
}

/// Draws one of the classes that the labels have, and then one of its voxels, all equally likely.
pub(super) fn draw_voxel_of_class(
    planner: &mut Planner,
    labels: Value,
    weights: ClassWeights,
    volume: &SharedAxes,
    generator: &mut ChaCha8Rng,
) -> ValueResult<Option<Vec<usize>>> {
    if labels.shape().contains(&0) {
        return Ok(None);
    }
    let counted = planner.emitter.count_classes(labels)?;
    let Some(class) = weights.draw(&counted.classes, generator) else { return Ok(None) };
    let number = (unit_uniform(generator) * class.total() as f64) as u64;
    let index = planner.emitter.find_voxel_of_class(&counted, class, number)?;
    Ok(Some(volume.positions_in(&counted.labels).iter().map(|&axis| index[axis]).collect()))
}
