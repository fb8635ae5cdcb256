//! How the planes of a patient's scan stand upright, whichever way its array is stored.
//!
//! No voxel is moved for this. Each [`Plane`] only says which of the array's axes runs along each side of its pane, and
//! whether it runs backwards. So an oblique scan is shown on its nearest axes, and indices stay the array's own.

use patchlens_protocol::Convention;
use patchlens_world::Direction::{self, Anterior, Inferior, Left, Posterior, Right, Superior};
use patchlens_world::{Orientation, WorldMap};

use crate::camera::Plane;

/// A scan that is tilted by less than this is not called oblique. Rounding in a file's header tilts by far less.
const MIN_OBLIQUE_DEGREES: f64 = 0.05;

/// One of the three anatomical planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Axial,
    Coronal,
    Sagittal,
}

impl Section {
    /// The sections in the order of their panes.
    pub const ALL: [Self; 3] = [Self::Axial, Self::Coronal, Self::Sagittal];

    pub fn name(self) -> &'static str {
        match self {
            Self::Axial => "axial",
            Self::Coronal => "coronal",
            Self::Sagittal => "sagittal",
        }
    }

    /// The direction of a step forward through the slices.
    pub fn forward(self) -> Direction {
        match self {
            Self::Axial => Superior,
            Self::Coronal => Anterior,
            Self::Sagittal => Right,
        }
    }

    /// How the section stands upright in a `convention`. `None` for the array's order.
    pub fn compass(self, convention: Convention) -> Option<Compass> {
        let right = match convention {
            Convention::Radiological => Left,
            Convention::Neurological => Right,
            Convention::ArrayOrder => return None,
        };
        Some(match self {
            Self::Axial => Compass { right, down: Posterior },
            Self::Coronal => Compass { right, down: Inferior },
            Self::Sagittal => Compass { right: Posterior, down: Inferior },
        })
    }
}

/// The directions in a patient that a picture's right and bottom edges face.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compass {
    pub right: Direction,
    pub down: Direction,
}

impl Compass {
    /// The section that has both directions in it.
    pub fn section(self) -> Section {
        match [self.right, self.down].map(Direction::world_axis) {
            [0, 1] | [1, 0] => Section::Axial,
            [0, 2] | [2, 0] => Section::Coronal,
            _ => Section::Sagittal,
        }
    }
}

impl Plane {
    /// The plane across the axis `normal` of a scan with this `orientation`, as `convention` shows it.
    pub fn of_scan(normal: usize, orientation: Orientation, convention: Convention) -> Self {
        let directions = orientation.directions();
        let stored = Self::in_array_order(normal);
        let stored_compass = Compass { right: directions[stored.across[0]], down: directions[stored.across[1]] };
        let section = stored_compass.section();
        let Some(compass) = section.compass(convention) else {
            return Self { compass: Some(stored_compass), ..stored };
        };
        let shown_directions = [compass.right, compass.down, section.forward()];
        Self {
            normal,
            across: [compass.right, compass.down].map(|direction| orientation.axis_along(direction)),
            is_reversed: directions.map(|direction| !shown_directions.contains(&direction)),
            compass: Some(compass),
        }
    }

    pub fn section(self) -> Option<Section> {
        self.compass.map(Compass::section)
    }

    /// The planes worth showing of an array, in the order of their panes. Without an `orientation` they are in the
    /// array's order, whatever the `convention`.
    pub fn for_array(shape: [u64; 3], orientation: Option<Orientation>, convention: Convention) -> Vec<Self> {
        let stored = Self::for_shape(shape);
        let Some(orientation) = orientation else { return stored };
        let mut planes =
            Vec::from_iter(stored.iter().map(|plane| Self::of_scan(plane.normal, orientation, convention)));
        if convention != Convention::ArrayOrder {
            planes.sort_by_key(|plane| Section::ALL.iter().position(|&section| Some(section) == plane.section()));
        }
        planes
    }
}

/// Says how far a scan's axes are from the patient's, such as `oblique 12.5°`. `None` if they are the patient's.
pub fn obliquity_text(world: &WorldMap) -> Option<String> {
    let degrees = world.obliquity_degrees().filter(|&degrees| degrees >= MIN_OBLIQUE_DEGREES)?;
    Some(format!("oblique {degrees:.1}°"))
}

#[cfg(test)]
pub(crate) mod tests {
    use patchlens_world::{DAffine3, DMat3, DVec3, WorldKind};

    use super::*;
    use crate::camera::{Camera, Navigation};

    pub(crate) const UPRIGHT: [Convention; 2] = [Convention::Radiological, Convention::Neurological];
    const PANE: [f64; 2] = [400.0, 300.0];

    /// One scan, with a different length and spacing along each axis, as it is stored in some orientation.
    pub(crate) struct StoredScan {
        pub(crate) shape: [u64; 3],
        pub(crate) spacing: [f64; 3],
        pub(crate) world: WorldMap,
    }

    impl StoredScan {
        /// The middle of the scan is the world's origin.
        pub(crate) fn new(orientation: Orientation) -> Self {
            let directions = orientation.directions();
            let shape = directions.map(|direction| [21, 13, 11][direction.world_axis()]);
            let spacing = directions.map(|direction| [1.0, 2.0, 3.0][direction.world_axis()]);
            let [x, y, z] = [0, 1, 2].map(|axis| {
                let sign = if directions[axis].is_positive() { 1.0 } else { -1.0 };
                DVec3::AXES[directions[axis].world_axis()] * sign * spacing[axis]
            });
            let middle = DVec3::from_array(shape.map(|len| (len / 2) as f64));
            let world_from_voxel = DAffine3::from_mat3(DMat3::from_cols(x, y, z)) * DAffine3::from_translation(-middle);
            Self { shape, spacing, world: WorldMap { world_from_voxel, kind: WorldKind::Anatomical } }
        }

        /// The point of the volume that lies at a `position` in the world.
        pub(crate) fn point_at(&self, position: [f64; 3]) -> [f64; 3] {
            (self.world.world_from_voxel.inverse().transform_point3(position.into()) + 0.5).to_array()
        }

        pub(crate) fn cameras(&self, convention: Convention) -> Vec<Camera> {
            let planes = Plane::for_array(self.shape, self.world.orientation(), convention);
            let camera = |plane| Camera::new(plane, Navigation::fitted(self.shape), self.shape, self.spacing, PANE);
            planes.into_iter().map(camera).collect()
        }
    }

    pub(crate) fn assert_near<const N: usize>(got: [f64; N], expected: [f64; N]) {
        assert!((0..N).all(|n| (got[n] - expected[n]).abs() < 1e-5), "{got:?} is not {expected:?}");
    }

    #[test]
    fn a_point_of_the_patient_has_the_same_pixel_in_every_orientation() {
        for orientation in Orientation::all() {
            let scan = StoredScan::new(orientation);
            // The mark is 4 mm to the left, 6 mm to the front and 9 mm up.
            let mark = scan.point_at([-4.0, 6.0, 9.0]);
            for (convention, left) in UPRIGHT.into_iter().zip([4.0, -4.0]) {
                let offsets_mm = [[left, -6.0], [left, -9.0], [-6.0, -9.0]];
                for (number, camera) in scan.cameras(convention).into_iter().enumerate() {
                    assert_eq!(camera.plane.section(), Some(Section::ALL[number]));
                    let pixels_per_mm = 0.94 * PANE[1] / [26.0, 33.0, 33.0][number];
                    let pixel = [0, 1].map(|side| PANE[side] / 2.0 + offsets_mm[number][side] * pixels_per_mm);
                    assert_near(camera.pixel_from_point(mark), pixel);

                    let mut voxel = mark.map(|coordinate| coordinate as u64);
                    voxel[camera.plane.normal] = camera.navigation.cursor[camera.plane.normal];
                    assert_eq!(camera.voxel_from_pixel(pixel), Some(voxel));
                }
            }
        }
    }

    #[test]
    fn the_letters_say_where_the_edges_lead_in_every_convention() {
        for orientation in Orientation::all() {
            let scan = StoredScan::new(orientation);
            for camera in Convention::ALL.into_iter().flat_map(|convention| scan.cameras(convention)) {
                let Compass { right, down } = camera.plane.compass.unwrap();
                for (direction, drag) in [(right, [9.0, 0.0]), (down, [0.0, 9.0])] {
                    let moved = scan.world.world_from_voxel.transform_vector3(camera.voxels_from_drag(drag).into());
                    let along = moved.normalize()[direction.world_axis()];
                    assert_near([along], [if direction.is_positive() { 1.0 } else { -1.0 }]);
                }
            }
        }
    }

    #[test]
    fn boxes_drags_zooms_and_steps_follow_the_patient() {
        for orientation in Orientation::all() {
            let scan = StoredScan::new(orientation);
            let voxel_at = |position| scan.point_at(position).map(|coordinate| coordinate as i64);
            let [axial, coronal, sagittal] = scan.cameras(Convention::Radiological)[..] else { panic!() };

            let [x, y] = axial.pixel_from_point(scan.point_at([-4.0, 6.0, 0.0]));
            let mm = 0.94 * PANE[1] / 26.0;
            let origin = voxel_at([-4.0, 6.0, 0.0]);
            assert_near(axial.bounds_of(origin, [1; 3]), [x - mm / 2.0, y - mm, x + mm / 2.0, y + mm]);
            assert_eq!(axial.dragged_origin(origin, [1; 3], [3.0 * mm, 4.0 * mm]), voxel_at([-7.0, 2.0, 0.0]));

            let mut zoomed = axial;
            zoomed.navigation.zoom_about(axial.point_from_pixel([x, y]), 3.0);
            let zoomed = Camera::new(axial.plane, zoomed.navigation, scan.shape, scan.spacing, PANE);
            assert_near(zoomed.point_from_pixel([x, y]), axial.point_from_pixel([x, y]));

            let mut navigation = axial.navigation;
            for camera in [axial, coronal, sagittal] {
                navigation.step(camera.plane, 1);
            }
            assert_eq!(navigation.cursor.map(|index| index as i64), voxel_at([1.0, 2.0, 3.0]));
        }
    }

    #[test]
    fn only_a_scan_is_turned_and_only_if_asked() {
        let shape = [4, 5, 6];
        assert_eq!(Plane::for_array(shape, None, Convention::Neurological), Plane::ALL);
        for orientation in Orientation::all() {
            let planes = Plane::for_array(shape, Some(orientation), Convention::ArrayOrder);
            assert_eq!(Vec::from_iter(planes.into_iter().map(|plane| Plane { compass: None, ..plane })), Plane::ALL);
        }
        let flat = Plane::for_array([4, 5, 1], "PIL".parse().ok(), Convention::Radiological);
        assert_eq!(Vec::from_iter(flat.iter().map(|plane| plane.section())), [Some(Section::Sagittal)]);
    }

    #[test]
    fn a_tilt_is_named_unless_it_is_only_rounding() {
        let tilted = |degrees: f64| WorldMap {
            world_from_voxel: DAffine3::from_rotation_y(degrees.to_radians()),
            kind: WorldKind::Anatomical,
        };
        assert_eq!(obliquity_text(&tilted(102.5)).as_deref(), Some("oblique 12.5°"));
        assert_eq!(obliquity_text(&tilted(1e-4)), None);
        assert_eq!(obliquity_text(&WorldMap::default()), None);
    }
}
