//! The camera of the 3-D pane, which turns around the volume. Its rays are parallel, and it pans and zooms with the
//! planes.

use std::array::from_fn;
use std::ops::RangeInclusive;

use patchlens_protocol::Convention;
use patchlens_world::{DMat3, DVec3, Direction, Orientation};

use crate::camera::Navigation;
use crate::upright::Section;

/// The fraction of the volume's diagonal that the picture spans at a zoom of 1.
const FITTED_SHARE: f64 = 0.85;

/// A direction gets no letter if its cosine with the rays is outside this range. Either it points at the camera, or it
/// lies behind the volume, where its letter would seem to name the side in front.
const LETTER_COSINES: RangeInclusive<f64> = -0.95..=0.55;

/// How far the letters are from the picture's middle, as a fraction of its side.
const LETTER_RADIUS: f64 = 0.46;

/// A view of a volume from some direction.
pub struct Orbit {
    /// Unit vectors in the volume's x, y and z: to the picture's right, down it, and along the rays.
    right: [f64; 3],
    down: [f64; 3],
    forward: [f64; 3],
    shape: [f64; 3],
    spacing: [f64; 3],
    navigation: Navigation,
    /// The orientation of the volume, if it is a patient's scan.
    orientation: Option<Orientation>,
}

/// The unit vector in a scan's x, y and z that runs in `direction`.
fn vector_towards(direction: Direction, orientation: Orientation) -> DVec3 {
    let axis = orientation.axis_along(direction);
    if orientation.directions()[axis] == direction { DVec3::AXES[axis] } else { -DVec3::AXES[axis] }
}

impl Orbit {
    /// The yaw and the pitch are in degrees. When both are zero the camera looks along z, as the first plane does.
    pub fn new([yaw, pitch]: [f64; 2], navigation: Navigation, shape: [u64; 3], spacing: [f64; 3]) -> Self {
        let (sin_yaw, cos_yaw) = yaw.to_radians().sin_cos();
        let (sin_pitch, cos_pitch) = pitch.to_radians().sin_cos();
        Self {
            right: [cos_yaw, 0.0, sin_yaw],
            down: [sin_pitch * sin_yaw, cos_pitch, -sin_pitch * cos_yaw],
            forward: [-cos_pitch * sin_yaw, sin_pitch, cos_pitch * cos_yaw],
            shape: shape.map(|len| len.max(1) as f64),
            spacing,
            navigation,
            orientation: None,
        }
    }

    /// This camera for a patient's scan. Before it is turned, the picture's sides are those of the coronal plane, or in
    /// the array's order x and y. It looks from whichever end shows the patient so, and thus never shows a mirror image.
    #[must_use]
    pub fn of_scan(self, orientation: Orientation, convention: Convention) -> Self {
        let [x, y, _] = orientation.directions();
        let sides = Section::Coronal.compass(convention).map_or([x, y], |compass| [compass.right, compass.down]);
        let [right, down] = sides.map(|direction| vector_towards(direction, orientation));
        // The world's x, y and z are right-handed, as a picture's right, down and forward are.
        let world_axes = from_fn(|axis| vector_towards(Direction::of_world_axis(axis), orientation).to_array());
        let handedness = DMat3::from_cols_array_2d(&world_axes).determinant();
        let volume_from_picture = DMat3::from_cols(right, down, handedness * right.cross(down));
        let [right, down, forward] =
            [self.right, self.down, self.forward].map(|vector| (volume_from_picture * DVec3::from(vector)).to_array());
        Self { right, down, forward, orientation: Some(orientation), ..self }
    }

    /// The patient's directions that lie across the picture, each with the place of its letter. The picture runs from
    /// -0.5 to 0.5 each way.
    pub fn letters(&self) -> Vec<(Direction, [f64; 2])> {
        let Some(orientation) = self.orientation else { return Vec::new() };
        let mut letters = Vec::new();
        for direction in Direction::ALL {
            let vector = vector_towards(direction, orientation);
            let [x, y, depth] = [self.right, self.down, self.forward].map(|axis| vector.dot(axis.into()));
            if LETTER_COSINES.contains(&depth) {
                letters.push((direction, [LETTER_RADIUS * x, LETTER_RADIUS * y]));
            }
        }
        letters
    }

    /// The length of the volume's diagonal, in the spacing's unit. A ray of this length crosses all of it.
    fn diagonal(&self) -> f64 {
        (0..3).map(|axis| (self.shape[axis] * self.spacing[axis]).powi(2)).sum::<f64>().sqrt()
    }

    /// The length that the picture's width, or its height, spans in the volume.
    fn picture_length(&self) -> f64 {
        FITTED_SHARE * self.diagonal() / self.navigation.zoom
    }

    /// The camera as the volume's shader takes it, in fractions of the volume's sides. The three rows start with the
    /// vectors across the picture, down it and along a ray. The last column is the point at the picture's middle.
    pub fn directions(&self) -> [[f32; 4]; 3] {
        let row = |direction: [f64; 3], length: f64, centre_axis: usize| {
            let [x, y, z] = from_fn(|axis| direction[axis] * length / (self.shape[axis] * self.spacing[axis]));
            let centre = self.navigation.centre[centre_axis] / self.shape[centre_axis];
            [x, y, z, centre].map(|value| value as f32)
        };
        [
            row(self.right, self.picture_length(), 0),
            row(self.down, self.picture_length(), 1),
            row(self.forward, self.diagonal(), 2),
        ]
    }

    /// Where a point of the volume is drawn. The picture runs from -0.5 to 0.5 each way.
    fn project(&self, point: [f64; 3]) -> [f64; 2] {
        let offset: [f64; 3] = from_fn(|axis| (point[axis] - self.navigation.centre[axis]) * self.spacing[axis]);
        [self.right, self.down].map(|direction| {
            let distance: f64 = (0..3).map(|axis| offset[axis] * direction[axis]).sum();
            distance / self.picture_length()
        })
    }

    /// An SVG path of the twelve edges of a box of voxels.
    pub fn edges(&self, origin: [i64; 3], shape: [u64; 3]) -> String {
        // A corner's number has a bit for each axis, which is set at the far end of that axis.
        let corners: [[f64; 2]; 8] = from_fn(|corner| {
            self.project(from_fn(|axis| origin[axis] as f64 + (corner >> axis & 1) as f64 * shape[axis] as f64))
        });
        let mut path = String::new();
        for (corner, [x, y]) in corners.into_iter().enumerate() {
            for axis_bit in [1, 2, 4] {
                if corner & axis_bit == 0 {
                    let [to_x, to_y] = corners[corner | axis_bit];
                    path += &format!("M{x:.4} {y:.4}L{to_x:.4} {to_y:.4}");
                }
            }
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::upright::tests::{StoredScan, UPRIGHT, assert_near};

    fn orbit_of(orientation: Orientation, degrees: [f64; 2], convention: Convention) -> Orbit {
        let StoredScan { shape, spacing, .. } = StoredScan::new(orientation);
        Orbit::new(degrees, Navigation::fitted(shape), shape, spacing).of_scan(orientation, convention)
    }

    #[test]
    fn a_ray_meets_the_point_that_is_drawn_at_its_pixel() {
        let shape = [40, 30, 10];
        let point = [7.0, 22.0, 3.0];
        let orbit =
            Orbit::new([40.0, -25.0], Navigation { zoom: 2.0, ..Navigation::fitted(shape) }, shape, [1.0, 1.0, 3.0]);
        let [x, y] = orbit.project(point);
        let rays = orbit.directions().map(|ray| ray.map(f64::from));
        let depth = |axis: usize| {
            (point[axis] / shape[axis] as f64 - rays[axis][3] - x * rays[0][axis] - y * rays[1][axis]) / rays[2][axis]
        };
        assert!((depth(0) - depth(1)).abs() < 1e-5 && (depth(0) - depth(2)).abs() < 1e-5);
    }

    #[test]
    fn a_scan_stands_upright_and_looks_the_same_in_every_orientation() {
        for orientation in Orientation::all() {
            let mark = |orientation| StoredScan::new(orientation).point_at([-4.0, 6.0, 9.0]);
            for (convention, left_mm) in UPRIGHT.into_iter().zip([4.0, -4.0]) {
                let unturned = orbit_of(orientation, [0.0; 2], convention);
                assert_near(
                    unturned.project(mark(orientation)),
                    [left_mm, -9.0].map(|mm| mm / unturned.picture_length()),
                );
                let letters = unturned.letters();
                assert_eq!(String::from_iter(letters.iter().map(|(direction, _)| direction.letter())), "RLSI");
                assert_near(letters[1].1, [LETTER_RADIUS * left_mm / 4.0, 0.0]);

                let [turned, expected] = [orientation, Orientation::RAS]
                    .map(|orientation| orbit_of(orientation, [-30.0, 20.0], convention).project(mark(orientation)));
                assert_near(turned, expected);
            }
        }
    }

    #[test]
    fn the_far_side_has_no_letter() {
        let letters = orbit_of(Orientation::RAS, [-30.0, 20.0], Convention::Radiological).letters();
        assert_eq!(String::from_iter(letters.iter().map(|(direction, _)| direction.letter())), "RLASI");
    }

    #[test]
    fn a_scan_is_never_mirrored() {
        for orientation in Orientation::all() {
            let world_from_voxel = StoredScan::new(orientation).world.world_from_voxel.matrix3;
            for convention in Convention::ALL {
                let orbit = orbit_of(orientation, [40.0, -25.0], convention);
                let camera = DMat3::from_cols_array_2d(&[orbit.right, orbit.down, orbit.forward]);
                assert!((world_from_voxel * camera).determinant() > 0.0, "{orientation} {convention:?}");
            }
        }
    }
}
