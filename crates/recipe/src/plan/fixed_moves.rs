//! Noticing that fields line up again after separate steps have moved them alike, as when one `orient` turns an image
//! and another its mask.
//!
//! A *fixed move* is a step that moves its fields in the same way in every draw. Where a random step has moved only
//! some fields, they are never taken to line up, even in a draw that happens to leave them so.

use super::geometry::ValueGeometry;
use super::planner::Planner;
use crate::Step;

impl Planner<'_> {
    /// Records that a step which has just moved its fields is a fixed move, unless a group decides whether it is
    /// applied. A field that now lies where earlier steps have put another counts as moved by those steps.
    pub(crate) fn record_fixed_move(&mut self, step: &Step) {
        if step.group().is_some() {
            return;
        }
        self.fixed_moves.push(step.number);
        for index in 0..self.values.len() {
            let moved = &self.values[index].geometry;
            if moved.moved_by.last() != Some(&step.number) {
                continue;
            }
            let mut others = self.values.values().map(|other| &other.geometry);
            let was_moved_earlier =
                |other: &ValueGeometry| other.moved_by.last().is_some_and(|&last| last != step.number);
            if let Some(other) = others.find(|other| was_moved_earlier(other) && self.always_line_up(moved, other)) {
                self.values[index].geometry.moved_by = other.moved_by.clone();
            }
        }
    }

    fn always_line_up(&self, one: &ValueGeometry, other: &ValueGeometry) -> bool {
        self.random_moves(one) == self.random_moves(other)
            && spatial_shape(one) == spatial_shape(other)
            && one.lies_on(other)
    }

    fn random_moves(&self, geometry: &ValueGeometry) -> Vec<usize> {
        geometry.moved_by.iter().copied().filter(|number| !self.fixed_moves.contains(number)).collect()
    }
}

fn spatial_shape(geometry: &ValueGeometry) -> Vec<usize> {
    geometry.spatial_axes().into_iter().map(|axis| geometry.len_of(axis)).collect()
}
