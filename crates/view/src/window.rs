//! Dragging the window over a histogram.

/// An edge is within reach this near, as a share of the histogram's width.
const REACH: f64 = 0.06;

/// The window is never narrower than this share.
const NARROWEST: f64 = 0.005;

/// A press on the histogram. It takes the whole window well inside it, and otherwise the nearer edge.
#[derive(Clone, Copy, Debug)]
pub struct Grip {
    range: [f64; 2],
    /// The window, and the press, as shares of the range.
    ends: [f64; 2],
    pressed: f64,
}

impl Grip {
    pub fn new(range: [f64; 2], window: [f64; 2], pressed: f64) -> Self {
        Self { range, ends: window.map(|end| ((end - range[0]) / (range[1] - range[0])).clamp(0.0, 1.0)), pressed }
    }

    /// The window when the pointer is at `share` of the width.
    pub fn window_at(&self, share: f64) -> [f64; 2] {
        let ([low, high], edge) = (self.ends, share.clamp(0.0, 1.0));
        let ends = if (low + REACH..high - REACH).contains(&self.pressed) {
            let shift = (share - self.pressed).clamp(-low, 1.0 - high);
            [low + shift, high + shift]
        } else if self.pressed < low.midpoint(high) {
            [edge.min(high - NARROWEST), high]
        } else {
            [low, edge.max(low + NARROWEST)]
        };
        ends.map(|end| self.range[0] + end * (self.range[1] - self.range[0]))
    }
}

#[test]
fn a_drag_moves_an_edge_or_the_whole_window() {
    let drag = |from: f64, to: f64| Grip::new([0.0, 1000.0], [200.0, 600.0], from).window_at(to).map(f64::round);
    assert_eq!(drag(0.21, 0.1), [100.0, 600.0]);
    assert_eq!(drag(0.9, 0.8), [200.0, 800.0]);
    assert_eq!(drag(0.4, 0.5), [300.0, 700.0]);
    assert_eq!(drag(0.4, 5.0), [600.0, 1000.0]);
    assert_eq!(drag(0.6, 0.0), [200.0, 205.0]);
}
