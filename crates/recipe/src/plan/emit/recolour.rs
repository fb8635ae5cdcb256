//! Emitting changes to an image's colours.

use patchlens_compute::{ColourChange, Groups, Kernel, Node, Recolour};

use super::Emitter;
use crate::plan::value::{Base, Value};
use crate::plan::value_error::ValueResult;

impl Emitter<'_> {
    /// Changes the colours of a uint8 or float32 value that has one channel or three, and in which `white` is white.
    pub(crate) fn recolour(&mut self, value: &mut Value, white: f32, changes: Vec<ColourChange>) -> ValueResult<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let input = self.emit(value)?;
        let channels = value.geometry.axis('c').map_or(Groups::ONE, |axis| Groups::along(&value.shape(), axis));
        let kernel = Kernel::Recolour(Recolour { channels, white, changes });
        let node = self.add_node(Node::Apply(kernel, input), vec![self.step]);
        value.rebase(Base::Node(node), value.base_dtype);
        Ok(())
    }
}
