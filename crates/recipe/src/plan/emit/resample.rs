//! Resampling a value lazily. Each pass resamples one axis. The passes are recorded as the value's base, and only the
//! part that survives later crops is emitted.

use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::{DType, Node, ValueId};

use super::Emitter;
use crate::plan::base_box::{BaseBox, Overhang};
use crate::plan::geometry::{ONE, ValueGeometry, check_size};
use crate::plan::resampling::{AxisPass, PartialPass, Resampler};
use crate::plan::value::{Base, Resampling, Value};
use crate::plan::value_error::ValueResult;

impl Emitter<'_> {
    /// Makes `passes`, in their order, pending on a value. No two of them may be for the same axis.
    pub(crate) fn resample(&mut self, value: &mut Value, passes: Vec<AxisPass>) {
        if passes.is_empty() {
            return;
        }
        let source = value.clone();
        let mut dtype = value.dtype();
        for pass in &passes {
            value.geometry.axes[pass.axis].len = pass.resampler.output_len();
            if let Resampler::Blend { keeps_bytes, .. } = pass.resampler {
                dtype = if keeps_bytes { DType::Uint8 } else { DType::Float32 };
            }
        }
        value.rebase_with_work_done(
            Base::Resampled(Arc::new(Resampling { source, passes, stretches: None, step: self.step })),
            dtype,
        );
    }

    /// Emits the passes for just the box that `geometry` needs, and rewrites `geometry` to index into their result.
    pub(super) fn emit_resampling(
        &mut self,
        geometry: &mut ValueGeometry,
        resampling: &Resampling,
    ) -> ValueResult<ValueId> {
        let BaseBox { origin, shape } = geometry.base_box(Overhang::Excluded);
        let same_order: Vec<usize> = (0..shape.len()).collect();
        geometry.move_into_box(&origin, &shape, &same_order);

        // Work backwards from that box, to find which part of each pass and then of the source is needed.
        let mut needed: Vec<Range<usize>> =
            origin.iter().zip(&shape).map(|(&start, len)| start as usize..start as usize + len).collect();
        let mut parts = Vec::new();
        for pass in &resampling.passes {
            let outputs = needed[pass.axis].clone();
            needed[pass.axis] = inputs_to_emit(&resampling.source, pass, outputs.clone());
            let is_reversed = take_over_flip(geometry, pass.axis);
            parts.push(PartialPass { pass, outputs, first_input: needed[pass.axis].start, is_reversed });
        }
        let mut source = resampling.source.clone();
        for (axis, range) in needed.iter().enumerate() {
            source.geometry.narrow(axis, range.start as i64, range.len());
        }

        let mut node = self.emit(&mut source)?;
        let mut current_shape = source.shape();
        for part in parts {
            let kernel = part.kernel(&current_shape, source.dtype());
            current_shape[part.pass.axis] = part.outputs.len();
            check_size(&current_shape)?;
            node = self.add_node(Node::Apply(kernel, node), vec![resampling.step]);
        }
        Ok(node)
    }
}

/// The indices along a pass's axis of the source that are to be emitted, for these of its outputs.
fn inputs_to_emit(source: &Value, pass: &AxisPass, outputs: Range<usize>) -> Range<usize> {
    let inputs = pass.resampler.inputs_of(outputs);
    let len = source.geometry.len_of(pass.axis);
    // To cut an array that has been computed is to copy it, which does not pay if most of it is kept. Channels are
    // cut all the same, so that the ids of those that are left out are not checked.
    let may_stay_whole = matches!(source.base, Base::Node(_)) && source.geometry.axis('c') != Some(pass.axis);
    if may_stay_whole && inputs.len() > len / 2 { 0..len } else { inputs }
}

/// If `geometry` runs backwards along an axis of its base, rewrites it for a base that is reversed instead, and returns
/// true. A pass reverses its outputs at no cost, whereas a gather would copy them one by one.
fn take_over_flip(geometry: &mut ValueGeometry, base_axis: usize) -> bool {
    let runs_backwards = geometry.axes.iter().any(|axis| axis.len > 1 && axis.direction[base_axis] < 0);
    // Between elements, the other direction would round otherwise.
    if !runs_backwards || geometry.is_fractional(base_axis) {
        return false;
    }
    let last_index = geometry.base_shape[base_axis] as i64 - 1;
    geometry.origin[base_axis] = last_index * ONE - geometry.origin[base_axis];
    for axis in &mut geometry.axes {
        axis.direction[base_axis] *= -1;
    }
    true
}
