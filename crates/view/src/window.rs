//! Dragging on a histogram to change the display window, the range of values that runs from black to white.
//!
//! Positions are fractions of the histogram's width, from 0 at its left to 1 at its right.

/// A press this near to an edge of the window grabs that edge.
const EDGE_REACH: f64 = 0.06;

/// The window is never made narrower than this.
const MIN_WIDTH: f64 = 0.005;

/// A drag that has begun. A press well inside the window moves all of it, and any other moves the nearer edge.
#[derive(Clone, Copy, Debug)]
pub struct WindowDrag {
    /// The values at the left and the right of the histogram.
    range: [f64; 2],
    /// Where the window's edges were at the press.
    edges: [f64; 2],
    pressed_at: f64,
}

impl WindowDrag {
    /// `range` and `window` are values of the image, and `pressed_at` is a position.
    pub fn new(range: [f64; 2], window: [f64; 2], pressed_at: f64) -> Self {
        let [min, max] = range;
        let edges = window.map(|value| ((value - min) / (max - min)).clamp(0.0, 1.0));
        Self { range, edges, pressed_at }
    }

    /// The window's values when the pointer is at `position`.
    pub fn window_at(&self, position: f64) -> [f64; 2] {
        let [left, right] = self.edges;
        let dragged_edge = position.clamp(0.0, 1.0);
        let edges = if (left + EDGE_REACH..right - EDGE_REACH).contains(&self.pressed_at) {
            let shift = (position - self.pressed_at).clamp(-left, 1.0 - right);
            [left + shift, right + shift]
        } else if self.pressed_at < left.midpoint(right) {
            [dragged_edge.min(right - MIN_WIDTH), right]
        } else {
            [left, dragged_edge.max(left + MIN_WIDTH)]
        };
        let [min, max] = self.range;
        edges.map(|edge| min + edge * (max - min))
    }
}

#[test]
fn a_drag_moves_an_edge_or_the_whole_window() {
    let drag = |from: f64, to: f64| WindowDrag::new([0.0, 1000.0], [200.0, 600.0], from).window_at(to).map(f64::round);
    assert_eq!(drag(0.21, 0.1), [100.0, 600.0]);
    assert_eq!(drag(0.9, 0.8), [200.0, 800.0]);
    assert_eq!(drag(0.4, 0.5), [300.0, 700.0]);
    assert_eq!(drag(0.4, 5.0), [600.0, 1000.0]);
    assert_eq!(drag(0.6, 0.0), [200.0, 205.0]);
}
