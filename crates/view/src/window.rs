//! Changing the display window, the range of values that runs from black to white, by typing an end or by dragging on
//! a histogram.
//!
//! Positions are fractions of the histogram's width, from 0 at its left to 1 at its right.

/// A press this near to an edge of the window grabs that edge.
const EDGE_REACH: f64 = 0.06;

/// The window is never made narrower than this.
const MIN_WIDTH: f64 = 0.005;

/// The window after its low end was typed. If that passes the high end, the window moves and keeps its width. An
/// infinity becomes the furthest finite number, and NaN makes no window.
pub fn with_low_end([low, high]: [f64; 2], typed: f64) -> Option<[f64; 2]> {
    if typed.is_nan() {
        return None;
    }
    let new_low = typed.clamp(f64::MIN, f64::MAX.next_down());
    let new_high = if new_low < high { high } else { (new_low + (high - low)).clamp(new_low.next_up(), f64::MAX) };
    Some([new_low, new_high])
}

/// As [`with_low_end`], for the high end.
pub fn with_high_end(window: [f64; 2], typed: f64) -> Option<[f64; 2]> {
    let mirrored = |[low, high]: [f64; 2]| [0.0 - high, 0.0 - low];
    with_low_end(mirrored(window), -typed).map(mirrored)
}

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
fn a_typed_end_is_kept_and_pushes_the_other() {
    assert_eq!(with_low_end([0.0, 10.0], 4.0), Some([4.0, 10.0]));
    assert_eq!(with_low_end([0.0, 10.0], 10.0), Some([10.0, 20.0]));
    assert_eq!(with_high_end([0.0, 10.0], -5.0), Some([-15.0, -5.0]));
    assert_eq!(with_high_end([0.0, 10.0], f64::INFINITY), Some([0.0, f64::MAX]));
    assert_eq!(with_low_end([0.0, 1.0], 1e30), Some([1e30, 1e30f64.next_up()]));
    assert_eq!(with_low_end([0.0, 1.0], f64::NAN), None);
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
