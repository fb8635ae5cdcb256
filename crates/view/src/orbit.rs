//! Where the 3-D pane looks. Rays are parallel, and it pans and zooms with the planes.

use std::array::from_fn;

use crate::camera::Navigation;

/// The share of the volume's diagonal that the picture spans at a zoom of 1.
const FIT: f64 = 0.85;

pub struct Orbit {
    /// The picture's right and down, and where rays go.
    axes: [[f64; 3]; 3],
    shape: [f64; 3],
    spacing: [f64; 3],
    navigation: Navigation,
}

impl Orbit {
    /// With no `turn`, it looks along z, as the first plane does.
    pub fn new(turn: [f64; 2], navigation: Navigation, shape: [u64; 3], spacing: [f64; 3]) -> Self {
        let [(sin_yaw, cos_yaw), (sin_pitch, cos_pitch)] = turn.map(|degrees| degrees.to_radians().sin_cos());
        let axes = [
            [cos_yaw, 0.0, sin_yaw],
            [sin_pitch * sin_yaw, cos_pitch, -sin_pitch * cos_yaw],
            [-cos_pitch * sin_yaw, sin_pitch, cos_pitch * cos_yaw],
        ];
        Self { axes, shape: shape.map(|len| len.max(1) as f64), spacing, navigation }
    }

    /// The length that one of the picture's axes spans.
    fn span(&self, side: usize) -> f64 {
        let diagonal = (0..3).map(|axis| (self.shape[axis] * self.spacing[axis]).powi(2)).sum::<f64>().sqrt();
        if side == 2 { diagonal } else { FIT * diagonal / self.navigation.zoom }
    }

    /// Each axis in shares of the volume's sides, followed by one part of the point in the middle.
    pub fn directions(&self) -> [[f32; 4]; 3] {
        let part = |side: usize, axis: usize| match axis {
            3 => self.navigation.centre[side] / self.shape[side],
            _ => self.axes[side][axis] * self.span(side) / (self.shape[axis] * self.spacing[axis]),
        };
        from_fn(|side| from_fn(|axis| part(side, axis) as f32))
    }

    /// From -0.5 to 0.5 across the picture.
    fn project(&self, point: [f64; 3]) -> [f64; 2] {
        let along = |side: usize| {
            (0..3)
                .map(|axis| (point[axis] - self.navigation.centre[axis]) * self.spacing[axis] * self.axes[side][axis])
                .sum::<f64>()
        };
        from_fn(|side| along(side) / self.span(side))
    }

    /// An SVG path of a box's twelve edges.
    pub fn edges(&self, origin: [i64; 3], shape: [u64; 3]) -> String {
        let corner = |bits: usize| {
            self.project(from_fn(|axis| origin[axis] as f64 + (bits >> axis & 1) as f64 * shape[axis] as f64))
        };
        let edges = (0..8).flat_map(|bits| {
            [1, 2, 4].into_iter().filter(move |bit| bits & bit == 0).map(move |bit| [bits, bits | bit].map(corner))
        });
        edges.map(|[[x, y], [to_x, to_y]]| format!("M{x:.4} {y:.4}L{to_x:.4} {to_y:.4}")).collect()
    }
}

#[test]
fn a_ray_meets_the_point_that_is_drawn_at_its_pixel() {
    let (shape, point) = ([40, 30, 10], [7.0, 22.0, 3.0]);
    let orbit =
        Orbit::new([40.0, -25.0], Navigation { zoom: 2.0, ..Navigation::fitted(shape) }, shape, [1.0, 1.0, 3.0]);
    let ([x, y], rays) = (orbit.project(point), orbit.directions().map(|ray| ray.map(f64::from)));
    let depth = |axis: usize| {
        (point[axis] / shape[axis] as f64 - rays[axis][3] - x * rays[0][axis] - y * rays[1][axis]) / rays[2][axis]
    };
    assert!((depth(0) - depth(1)).abs() < 1e-5 && (depth(0) - depth(2)).abs() < 1e-5);
}
