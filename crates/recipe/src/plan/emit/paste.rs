//! Replacing a box of a value with given elements.

use patchlens_compute::{Gather, Kernel, Node, Tensor};

use super::Emitter;
use crate::plan::inputs::Input;
use crate::plan::value::{Base, Value};
use crate::plan::value_error::ValueResult;

impl Emitter<'_> {
    /// Replaces the box of a value that starts at `start` with `patch`, which has the value's dtype and rank.
    ///
    /// The patch grows into the whole value one axis at a time, by being joined with what lies before and after it. The
    /// last axis comes first, so that the short runs are copied while the box is still small.
    pub(crate) fn paste(&mut self, value: &mut Value, start: &[usize], patch: Tensor) -> ValueResult<()> {
        let whole = self.emit(value)?;
        let shape = value.shape();
        let mut box_origin: Vec<i32> = start.iter().map(|&index| index as i32).collect();
        let mut box_shape = patch.shape().to_vec();
        let input = self.add_input(Input::Given(patch));
        let mut grown = self.add_node(input, vec![self.step]);
        for axis in (0..shape.len()).rev() {
            let end = start[axis] + box_shape[axis];
            let mut side = |first: usize, len: usize| {
                if len == 0 {
                    return None;
                }
                box_origin[axis] = first as i32;
                box_shape[axis] = len;
                let gather = Kernel::Gather(Gather::crop(&shape, &box_origin, &box_shape));
                Some(self.add_node(Node::Apply(gather, whole), vec![self.step]))
            };
            let parts = [side(0, start[axis]), Some(grown), side(end, shape[axis] - end)];
            let parts: Vec<_> = parts.into_iter().flatten().collect();
            if parts.len() > 1 {
                let outer = box_shape[..axis].iter().product();
                grown = self.add_node(Node::Join { parts, outer }, vec![self.step]);
            }
            box_origin[axis] = 0;
            box_shape[axis] = shape[axis];
        }
        value.labels.id_bounds = None;
        value.rebase(Base::Node(grown), value.base_dtype);
        Ok(())
    }
}
