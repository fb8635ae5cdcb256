//! Planning the read of a field. This is where crops, transpositions and folds reach the storage.

use patchlens_compute::{Node, ValueId};
use patchlens_formats::{Region, Selection};

use super::Emitter;
use crate::plan::base_box::{BaseBox, Overhang};
use crate::plan::geometry::{ValueGeometry, check_size};
use crate::plan::inputs::{FieldRead, Input};
use crate::plan::value::{Base, UnreadField, Value};
use crate::plan::value_error::ValueResult;

impl Emitter<'_> {
    /// Adds a read of the smallest box of a field that `geometry` needs, and rewrites `geometry` to index into that
    /// read. An earlier read that contains the box is reused.
    pub(super) fn emit_read(&mut self, geometry: &mut ValueGeometry, unread: UnreadField) -> ValueResult<ValueId> {
        let selection = smallest_selection(geometry, &unread);
        check_size(&selection.output_shape())?;
        // An earlier read may have been padded with zeros, which is wrong for any other fill.
        if geometry.has_zero_fill() {
            for (node, earlier) in self.reads() {
                if earlier.name == unread.name && contains(&earlier.selection, &selection) {
                    let Selection { origin, shape, order, .. } = &earlier.selection;
                    geometry.move_into_box(origin, shape, order);
                    return Ok(node);
                }
            }
        }
        geometry.move_into_box(&selection.origin, &selection.shape, &selection.order);
        let input = self.add_read(unread, selection);
        Ok(self.add_node(input, Vec::new()))
    }

    fn add_read(&mut self, unread: UnreadField, selection: Selection) -> Node {
        let UnreadField { name, field, .. } = unread;
        let demand = self.demand_on(&name);
        let is_streamed = self.is_surveying;
        self.add_input(Input::Read(FieldRead { name, field, selection, is_streamed, guards: Vec::new(), demand }))
    }

    /// Adds an empty read of each field that a value comes from, which no node uses. The plan's inputs then name every
    /// field that the recipe needs, even one that it needs only for a fact.
    pub(super) fn note_fields_of(&mut self, value: &Value) {
        if let Base::Unread(unread) = &value.base {
            let nothing = Region::whole(&vec![0; unread.field.info().shape.len()]);
            let mut selection = Selection { fold: unread.fold, ..Selection::of(&nothing) };
            selection.order.retain(|&axis| unread.fold.is_none_or(|(folded_axis, _)| axis != folded_axis));
            self.add_read(unread.clone(), selection);
        }
        for source in value.sources() {
            self.note_fields_of(source);
        }
    }

    /// The node and the read of each read that has been emitted so far.
    fn reads(&self) -> impl Iterator<Item = (ValueId, &FieldRead)> {
        self.graph.nodes.iter().enumerate().filter_map(|(id, node)| {
            let Node::Input(input) = node else { return None };
            Some((id, self.inputs[*input].as_read()?))
        })
    }
}

/// The box of a field that `geometry` needs, with its axes in the value's order as far as they can be.
fn smallest_selection(geometry: &ValueGeometry, unread: &UnreadField) -> Selection {
    // A read pads with zeros. Any other fill is left to the gather that follows it.
    let overhang = if geometry.has_zero_fill() { Overhang::Included } else { Overhang::Excluded };
    let BaseBox { mut origin, mut shape } = geometry.base_box(overhang);
    let mut order: Vec<usize> = (0..shape.len()).collect();
    if let Some((folded_axis, _)) = unread.fold {
        origin[folded_axis] = 0;
        shape[folded_axis] = geometry.base_shape[folded_axis] as usize;
        order.remove(folded_axis);
    } else if let Some(axis) = unread.field.geometry.axis('c')
        && unread.field.needs_whole_pixels()
    {
        // The channels that the value leaves out are needed to check the encoding.
        let end = (origin[axis] + shape[axis] as i64).max(unread.field.channels() as i64);
        origin[axis] = origin[axis].min(0);
        shape[axis] = (end - origin[axis]) as usize;
    }
    order.sort_by_key(|&base_axis| {
        geometry.axes.iter().position(|axis| axis.base_axis() == Some(base_axis)).unwrap_or(base_axis)
    });
    Selection { origin, shape, order, fold: unread.fold }
}

/// Whether one selection from a field gives every element that another gives.
fn contains(outer: &Selection, inner: &Selection) -> bool {
    let end = |selection: &Selection, axis: usize| selection.origin[axis] + selection.shape[axis] as i64;
    let spans = |axis: usize| outer.origin[axis] <= inner.origin[axis] && end(inner, axis) <= end(outer, axis);
    outer.fold == inner.fold && (0..inner.shape.len()).all(spans)
}
