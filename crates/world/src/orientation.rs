//! The orientation of a volume: the anatomical direction that is nearest to each of its axes.

use std::fmt;
use std::str::FromStr;

use glam::DMat3;
use serde::{Deserialize, Serialize};

use crate::Direction;

/// Three axes of unit length lie in one plane if they enclose no more than this volume.
const FLAT_VOLUME: f64 = 1e-6;

/// Enough rounds for [`nearest_rotation`] to settle on any axes that are not flat.
const POLAR_ROUNDS: usize = 32;

/// The direction in which each of three axes runs, written as nibabel does: in RAS the first runs to the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Orientation([Direction; 3]);

impl Orientation {
    pub const RAS: Self = Self([Direction::Right, Direction::Anterior, Direction::Superior]);

    /// `None` if two of the directions lie along one axis of the world.
    pub fn new(directions: [Direction; 3]) -> Option<Self> {
        let covers = |axis| directions.iter().any(|direction| direction.world_axis() == axis);
        if (0..3).all(covers) { Some(Self(directions)) } else { None }
    }

    /// All 48 orientations.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for first in Direction::ALL {
            for second in Direction::ALL {
                all.extend(Direction::ALL.into_iter().filter_map(|third| Self::new([first, second, third])));
            }
        }
        all
    }

    /// The orientation of the columns of `axes`, as nibabel finds it. `None` if they do not span a volume.
    ///
    /// The axis that lies nearest to one of the world's chooses first, so the order of the columns decides only ties.
    pub fn nearest(axes: DMat3) -> Option<Self> {
        let rotation = nearest_rotation(axes)?;
        let mut order = [0, 1, 2];
        let nearness = |axis: usize| rotation.col(axis).abs().max_element();
        order.sort_by(|&a, &b| nearness(b).total_cmp(&nearness(a)));

        let mut directions = Self::RAS.0;
        let mut free_world_axes = vec![0, 1, 2];
        for axis in order {
            let column = rotation.col(axis);
            let world_axis = *free_world_axes.iter().min_by(|&&a, &&b| column[b].abs().total_cmp(&column[a].abs()))?;
            free_world_axes.retain(|&free| free != world_axis);
            let direction = Direction::of_world_axis(world_axis);
            directions[axis] = if column[world_axis] < 0.0 { direction.opposite() } else { direction };
        }
        Some(Self(directions))
    }

    pub fn directions(self) -> [Direction; 3] {
        self.0
    }

    /// The number of the axis that runs in `direction` or against it.
    pub fn axis_along(self, direction: Direction) -> usize {
        let position = self.0.iter().position(|own| own.world_axis() == direction.world_axis());
        position.expect("an orientation has a direction along each axis of the world")
    }
}

/// The rotation or reflection that is nearest to `axes`, once their lengths are taken out. This removes any shear.
fn nearest_rotation(axes: DMat3) -> Option<DMat3> {
    let [x, y, z] = [axes.x_axis, axes.y_axis, axes.z_axis].map(|axis| axis.try_normalize());
    let mut rotation = DMat3::from_cols(x?, y?, z?);
    if rotation.determinant().abs() <= FLAT_VOLUME {
        return None;
    }
    // This is Newton's iteration for the polar decomposition.
    for _ in 0..POLAR_ROUNDS {
        rotation = (rotation + rotation.inverse().transpose()) * 0.5;
    }
    Some(rotation)
}

impl fmt::Display for Orientation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&String::from_iter(self.0.map(Direction::letter)))
    }
}

impl FromStr for Orientation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let directions: Option<Vec<Direction>> = text.chars().map(Direction::from_letter).collect();
        let orientation = directions.and_then(|directions| Self::new(directions.try_into().ok()?));
        orientation.ok_or_else(|| {
            format!("`{text}` is no orientation, which has one letter each of R or L, A or P, and S or I, such as RAS")
        })
    }
}

#[cfg(test)]
mod tests {
    use glam::DVec3;

    use super::*;

    #[test]
    fn every_orientation_is_found_again_after_stretching_and_a_small_turn() {
        let all = Orientation::all();
        assert_eq!(all.len(), 48);
        for orientation in all {
            let [x, y, z] = orientation.directions().map(|direction| {
                DVec3::AXES[direction.world_axis()] * if direction.is_positive() { 1.0 } else { -1.0 }
            });
            let turn = DMat3::from_axis_angle(DVec3::new(1.0, 2.0, 3.0).normalize(), 0.6);
            assert_eq!(Orientation::nearest(turn * DMat3::from_cols(x * 0.1, y, z * 9.0)), Some(orientation));
            assert_eq!(orientation.to_string().to_lowercase().parse(), Ok(orientation));
        }
    }

    #[test]
    fn flat_axes_and_wrong_letters_have_no_orientation() {
        assert_eq!(Orientation::nearest(DMat3::from_cols(DVec3::X, DVec3::Y, DVec3::X + DVec3::Y)), None);
        assert_eq!(Orientation::nearest(DMat3::from_cols(DVec3::X, DVec3::Y, DVec3::ZERO)), None);
        for text in ["RLS", "RA", "RASS", "xyz"] {
            assert!(text.parse::<Orientation>().is_err(), "{text}");
        }
    }
}
