//! Resampling a value lazily. Each pass resamples one axis. The passes are recorded as the value's base, and only the
//! part that survives later crops is emitted.

use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::{DType, Kernel, Node, Take, ValueId, Window, element_bytes};

use super::Emitter;
use crate::plan::base_box::{BaseBox, Overhang};
use crate::plan::geometry::{ValueGeometry, check_size};
use crate::plan::resampling::{AxisPass, Resampler};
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
        value.rebase_with_work_done(Base::Resampled(Arc::new(Resampling { source, passes, step: self.step })), dtype);
    }

    /// Emits the passes for just the box that `geometry` needs, and rewrites `geometry` to index into their result.
    pub(super) fn emit_resampling(
        &mut self,
        geometry: &mut ValueGeometry,
        resampling: &Resampling,
    ) -> ValueResult<ValueId> {
        let BaseBox { origin, shape } = geometry.base_box(Overhang::Excluded);

        // Work backwards from that box, to find which part of each pass and then of the source is needed.
        let mut needed: Vec<Range<usize>> =
            origin.iter().zip(&shape).map(|(&start, len)| start as usize..start as usize + len).collect();
        let mut passes = Vec::new();
        for pass in &resampling.passes {
            let part = pass.resampler.part(needed[pass.axis].clone());
            needed[pass.axis] = part.inputs;
            passes.push(AxisPass { axis: pass.axis, resampler: part.resampler });
        }
        let mut source = resampling.source.clone();
        for (axis, range) in needed.iter().enumerate() {
            source.geometry.narrow(axis, range.start as i64, range.len());
        }

        let mut node = self.emit(&mut source)?;
        let mut current_shape = source.shape();
        for pass in passes {
            let axis = pass.axis;
            let kernel = kernel_for(pass, &current_shape, source.dtype());
            current_shape[axis] = shape[axis];
            check_size(&current_shape)?;
            node = self.add_node(Node::Apply(kernel, node), vec![resampling.step]);
        }
        let same_order: Vec<usize> = (0..shape.len()).collect();
        geometry.move_into_box(&origin, &shape, &same_order);
        Ok(node)
    }
}

fn kernel_for(pass: AxisPass, input_shape: &[usize], fill_dtype: DType) -> Kernel {
    let axis = pass.axis;
    match pass.resampler {
        Resampler::Pick { indices, fill } => Kernel::Take(Take {
            input_shape: input_shape.to_vec(),
            axis,
            indices,
            fill: element_bytes(fill, fill_dtype),
        }),
        Resampler::Blend { taps, keeps_bytes } => Kernel::Window(Window::blend(input_shape, axis, &taps, keeps_bytes)),
    }
}
