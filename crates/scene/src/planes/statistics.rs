//! The statistics of a layer, for its histogram, its first display window and its legend. A store has them already, and
//! for other files they are estimated from a small part of the layer.

use patchlens_dataset::Role;
use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::store::Store;
use patchlens_display::{Layer, SampledStatistics, SamplingReads};

use crate::array_reads::read_each;
use crate::failure::Result;
use crate::fetcher::Fetcher;

/// A sample of a store.
#[derive(Clone, Copy)]
pub(crate) struct PackedSample<'a> {
    pub(crate) store: &'a Store,
    pub(crate) sample: usize,
}

#[derive(Default)]
pub(crate) struct LayerStatistics {
    pub(crate) statistics: Statistics,
    /// How many voxels the statistics were taken from.
    pub(crate) voxels: u64,
    /// Whether that is all of the layer's voxels.
    pub(crate) is_complete: bool,
}

/// A layer's stored statistics, if `packed` is given. Otherwise they are estimated from a part of the layer that
/// includes the voxels around `near`.
pub(crate) async fn layer_statistics(
    fetcher: &dyn Fetcher,
    layer: &Layer,
    packed: Option<PackedSample<'_>>,
    near: Option<[u64; 3]>,
) -> Result<LayerStatistics> {
    let field = &layer.field;
    // `meaning.packed` is unrelated to stores: it marks labels whose channels are parts of ids. Those are drawn as
    // several layers, for which the store has no statistics. Nor has it any for a single channel.
    if let Some(PackedSample { store, sample }) = packed
        && !field.meaning.packed
        && !layer.is_narrowed()
        && store.has_current_index(sample, &layer.name)?
    {
        let voxels = field.info().shape.iter().product::<u64>() / field.channels().max(1);
        return Ok(LayerStatistics { statistics: store.statistics(sample, &layer.name)?, voxels, is_complete: true });
    }
    let SamplingReads { reads, is_complete } = layer.sampling_reads(near);
    let mut parts = Vec::new();
    let mut keep_if_read = |_, part| {
        // A part that cannot be read is left out here. The pane that needs it will name the error.
        if let Ok(part) = part {
            parts.push(part);
        }
    };
    if let Err(error) = read_each(fetcher, &reads, &mut keep_if_read).await
        && error.is_outage()
    {
        return Err(error.into());
    }
    let is_complete = is_complete && parts.len() == reads.len();
    let SampledStatistics { statistics, voxels } = layer.statistics(parts);
    Ok(LayerStatistics { statistics, voxels, is_complete })
}

/// As [`layer_statistics`], but without the sky of a depth map. Renderers give the sky one huge depth, which would
/// stretch the display window until all other depths looked alike.
pub(super) async fn statistics_without_sky(
    fetcher: &dyn Fetcher,
    layer: &Layer,
    packed: Option<PackedSample<'_>>,
    near: Option<[u64; 3]>,
) -> Result<LayerStatistics> {
    let found = layer_statistics(fetcher, layer, packed, near).await?;
    if layer.field.meaning.role != Role::Depth || !found.statistics.has_lone_maximum() {
        return Ok(found);
    }
    let mut without_sky = layer.clone();
    without_sky.field.meaning.invalid = Some(found.statistics.max);
    layer_statistics(fetcher, &without_sky, None, near).await
}
