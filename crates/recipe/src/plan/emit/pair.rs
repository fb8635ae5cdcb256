//! Combining a value with a second array, element by element: adding noise, or multiplying by a smooth field.

use std::ops::Range;

use patchlens_compute::{DType, Node, PairOp, ValueId};
use rand_chacha::ChaCha8Rng;

use super::Emitter;
use crate::plan::generated::{GeneratedArray, SmoothField};
use crate::plan::inputs::Input;
use crate::plan::value::{Base, DeferredWork, Value};
use crate::plan::value_error::ValueResult;
use crate::precision::Precision;

impl Emitter<'_> {
    /// Combines the valid elements of a value with those of the node `second`, which must have as many. The value's
    /// pending ops run in the same kernel.
    pub(crate) fn map_pair(&mut self, value: &mut Value, second: ValueId, op: PairOp) -> ValueResult<()> {
        self.invalid_to_nan(value)?;
        self.make_float(value)?;
        value.pending.steps.push(self.step);
        self.emit_pair(value, second, op)?;
        Ok(())
    }

    /// Adds the next normal draws of `generator`, times `std`, to a value's elements in their order.
    pub(crate) fn add_noise(
        &mut self,
        value: &mut Value,
        std: f32,
        generator: &mut ChaCha8Rng,
        precision: Precision,
        step_name: String,
    ) -> ValueResult<()> {
        value.geometry.check_size()?;
        let len = value.geometry.element_count();
        let noise = self.generate(GeneratedArray::normal(generator, len, precision, step_name));
        self.map_pair(value, noise, PairOp::AddScaled(std))
    }

    /// Multiplies a value by a field of its own shape. If only a part of the value is needed in the end, only that part
    /// of the field is made.
    pub(crate) fn multiply_by_field(&mut self, value: &mut Value, field: SmoothField) -> ValueResult<()> {
        self.invalid_to_nan(value)?;
        self.make_float(value)?;
        if self.should_defer(value) {
            self.defer(value, vec![value.clone()], DeferredWork::Multiply(field), DType::Float32);
            return Ok(());
        }
        let ranges = field.shape.iter().map(|&len| 0..len).collect();
        self.emit_product(value, field, ranges, self.step)?;
        Ok(())
    }

    /// Emits the product of `part`, which has no pending cast, and the box of `field` that has these `ranges`.
    pub(super) fn emit_product(
        &mut self,
        part: &mut Value,
        field: SmoothField,
        ranges: Vec<Range<usize>>,
        step: usize,
    ) -> ValueResult<ValueId> {
        let factors = self.generate(GeneratedArray::smooth(field, ranges));
        part.pending.steps.push(step);
        self.emit_pair(part, factors, PairOp::Multiply)
    }

    fn generate(&mut self, array: GeneratedArray) -> ValueId {
        let input = self.add_input(Input::Generated(array));
        self.add_node(input, Vec::new())
    }

    /// Emits a value's geometry, and then one kernel for its pending ops and `op`. It must have no pending cast.
    fn emit_pair(&mut self, value: &mut Value, second: ValueId, op: PairOp) -> ValueResult<ValueId> {
        // With a program pending, even an empty one, the steps' numbers outlast the geometry.
        value.pending.ops.get_or_insert_default();
        let first = self.emit_geometry(value)?;
        let pending = std::mem::take(&mut value.pending);
        let program = pending.ops.unwrap_or_default();
        self.emit_clip_checks(pending.clips, &program, first, value.geometry.element_count());
        let node = self.add_node(Node::MapPair { program, first, second, op }, pending.steps);
        value.labels.id_bounds = None;
        value.rebase(Base::Node(node), DType::Float32);
        Ok(node)
    }
}
