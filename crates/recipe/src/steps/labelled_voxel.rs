//! Drawing a voxel that has a label, on which `sample_patch` centres a `foreground` patch.

use rand_chacha::ChaCha8Rng;

use super::draws::index_below;
use super::shared_axes::SharedAxes;
use crate::plan::{Planner, Value, ValueResult};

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
