//! Drawing a voxel that has a label, on which `sample_patch` centres a `foreground` patch.

use patchlens_compute::find_set;
use patchlens_formats::Fold;
use rand_chacha::ChaCha8Rng;

use super::draws::index_below;
use super::shared_axes::SharedAxes;
use crate::plan::{Planner, Value, ValueResult};

/// Draws one of the voxels that have a label, all equally likely. This reads all of the labels.
pub(super) fn draw_labelled_voxel(
    planner: &mut Planner,
    mut labels: Value,
    volume: &SharedAxes,
    generator: &mut ChaCha8Rng,
) -> ValueResult<Option<Vec<usize>>> {
    labels.drop_background();
    if let Some(axis) = labels.geometry.axis('c') {
        planner.emitter.fold(&mut labels, axis, Fold::Any)?;
    }
    let node = planner.emitter.foreground(&mut labels)?;
    let foreground = planner.emitter.evaluate_node(node)?;
    let index = find_set(foreground, &labels.shape(), |count| index_below(count, generator));
    Ok(index.map(|index| volume.positions_in(&labels).iter().map(|&axis| index[axis]).collect()))
}
