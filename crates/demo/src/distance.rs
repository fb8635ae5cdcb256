//! The simple shapes from which the knee is modelled, as signed distances: a shape is a function that gives a point's
//! distance from its surface, which is negative inside.
//!
//! Shapes combine by arithmetic. `a.min(b)` is their union, `a.max(b)` is their intersection, `-a` is everything
//! outside `a`, and subtracting a length grows a shape by that much.

use glam::{Vec3, vec3};

/// Lengths are kept above this, so that nothing is divided by zero at a shape's centre.
const MIN_LENGTH: f32 = 1e-3;

/// An ellipsoid about the origin. Near the surface this is close to the true distance.
pub(crate) fn ellipsoid(point: Vec3, radii: Vec3) -> f32 {
    // `scaled_radius` is 1 on the surface. Its excess over 1, divided by its gradient, approximates the distance.
    let scaled_radius = (point / radii).length().max(MIN_LENGTH);
    let slope = (point / (radii * radii)).length().max(MIN_LENGTH / radii.max_element());
    (scaled_radius - 1.0) * scaled_radius / slope
}

/// An ellipse about the origin of two coordinates, `a` and `b`. In space it is a cylinder along the third.
pub(crate) fn ellipse(a: f32, b: f32, radius_a: f32, radius_b: f32) -> f32 {
    ellipsoid(vec3(a, b, 0.0), vec3(radius_a, radius_b, 1.0))
}

/// A rod with round ends: all that is within `radius` of the line from `from` to `to`.
pub(crate) fn capsule(point: Vec3, from: Vec3, to: Vec3, radius: f32) -> f32 {
    let axis = to - from;
    let fraction_along = ((point - from).dot(axis) / axis.length_squared()).clamp(0.0, 1.0);
    let nearest_on_axis = from.lerp(to, fraction_along);
    (point - nearest_on_axis).length() - radius
}

/// The union of two shapes, with a rounded seam about `radius` wide.
pub(crate) fn smooth_union(a: f32, b: f32, radius: f32) -> f32 {
    let overlap = (radius - (a - b).abs()).max(0.0);
    a.min(b) - overlap * overlap / (4.0 * radius)
}

/// `shape` with `removed` cut out of it, and a rounded edge about `radius` wide.
pub(crate) fn smooth_difference(shape: f32, removed: f32, radius: f32) -> f32 {
    -smooth_union(-shape, removed, radius)
}

/// A curve for making bulges, which is 1 at 0 and falls smoothly towards 0 on both sides.
pub(crate) fn bell(t: f32) -> f32 {
    1.0 / (1.0 + t * t * (0.6 + t * t))
}
