//! The spacing that the user gives to files that state none. It changes only how they are drawn and measured on the
//! page. Recipes take theirs from the layout, so this also writes the lines that a layout would need.

use std::fmt;

use patchlens_protocol::LayerInfo;
use patchlens_world::WorldMap;

use crate::camera::AXIS_LETTERS;
use crate::units::MetricUnit;
use crate::world_position::counts_voxels;

/// The limits of a voxel's size. The units reach far enough for any image to be within them.
const MIN_SIZE: f64 = 1e-6;
const MAX_SIZE: f64 = 1e6;

/// What a file does not say about the size of its voxels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unstated {
    Spacing,
    /// The file has a spacing, but names no unit for it.
    Unit,
}

impl Unstated {
    /// `None` if the layer's voxels have a known size.
    pub fn of(layer: &LayerInfo) -> Option<Self> {
        Self::of_world(&layer.world, layer.unit.as_deref())
    }

    fn of_world(world: &WorldMap, unit: Option<&str>) -> Option<Self> {
        if counts_voxels(world, unit) {
            Some(Self::Spacing)
        } else if unit.is_none() {
            Some(Self::Unit)
        } else {
            None
        }
    }
}

/// What the user has said of a voxel's size. The default says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GivenSpacing {
    /// The size along x, y and z. It is `None` where only a unit is given, for the spacing that a file has.
    pub sizes: Option<[f64; 3]>,
    pub unit: Option<MetricUnit>,
}

/// Reads the size of a voxel as the user has typed it. The error is a message for the user.
pub fn parse_size(text: &str) -> Result<f64, &'static str> {
    match text.trim().parse::<f64>() {
        Ok(size) if (MIN_SIZE..=MAX_SIZE).contains(&size) => Ok(size),
        Ok(size) if size > 0.0 => Err("A size must be between 0.000001 and 1000000. Choose a unit that suits it."),
        _ => Err("A size must be a number above 0, such as 0.5."),
    }
}

impl GivenSpacing {
    /// Reads what [`fmt::Display`] writes into a link: three sizes, a unit, or both, as in `0.5,0.5,2,mm`.
    pub fn from_link(text: &str) -> Option<Self> {
        let mut parts: Vec<&str> = text.split(',').collect();
        let unit = MetricUnit::named(parts.last()?);
        if unit.is_some() {
            parts.pop();
        }
        let sizes = match parts[..] {
            [] => None,
            [x, y, z] => Some([parse_size(x).ok()?, parse_size(y).ok()?, parse_size(z).ok()?]),
            _ => return None,
        };
        Some(Self { sizes, unit })
    }

    /// This spacing if it gives what a file has left `unstated`, and otherwise nothing. Samples may differ in that, and
    /// a unit that was chosen for the user's own sizes says nothing about a file's.
    #[must_use]
    pub fn supplying(self, unstated: Option<Unstated>) -> Self {
        let gives = if self.sizes.is_some() { Unstated::Spacing } else { Unstated::Unit };
        if unstated == Some(gives) { self } else { Self::default() }
    }

    /// This spacing after the letters of an array's axes have changed, so that each size stays with its axis. Nothing
    /// is left if an axis has come into view that had no size.
    #[must_use]
    pub fn with_axes_changed(self, old_axes: &str, new_axes: &str) -> Self {
        let Some(old_sizes) = self.sizes else { return self };
        let mut sizes = old_sizes;
        for (old_letter, new_letter) in old_axes.chars().zip(new_axes.chars()) {
            match [old_letter, new_letter].map(axis_of_letter) {
                [Some(old_axis), Some(new_axis)] => sizes[new_axis] = old_sizes[old_axis],
                [None, Some(_)] => return Self::default(),
                [_, None] => {}
            }
        }
        Self { sizes: Some(sizes), ..self }
    }

    /// The lines of a layout that give this spacing to a field with these `axes`. A layout lists the sizes in the order
    /// of the array's own axes.
    pub fn layout_lines(self, axes: &str) -> String {
        let mut lines = Vec::new();
        if let Some(sizes) = self.sizes {
            let listed = Vec::from_iter(spatial_axes(axes).map(|axis| sizes[axis].to_string()));
            lines.push(format!("spacing = [{}]", listed.join(", ")));
        }
        if let Some(unit) = self.unit {
            lines.push(format!("unit = \"{}\"", unit.ascii_symbol));
        }
        lines.join("\n")
    }
}

impl fmt::Display for GivenSpacing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::from_iter(self.sizes.iter().flatten().map(f64::to_string));
        if let Some(unit) = self.unit {
            parts.push(unit.ascii_symbol.into());
        }
        formatter.write_str(&parts.join(","))
    }
}

/// For each of an array's spatial axes in turn, whether it is x, y or z, as 0, 1 or 2.
fn spatial_axes(axes: &str) -> impl Iterator<Item = usize> {
    axes.chars().filter_map(axis_of_letter)
}

fn axis_of_letter(letter: char) -> Option<usize> {
    AXIS_LETTERS.iter().position(|&other| other == letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(link: &str) -> GivenSpacing {
        GivenSpacing::from_link(link).unwrap()
    }

    #[test]
    fn a_spacing_survives_its_link_and_nonsense_is_refused() {
        for link in ["0.5,0.25,2,um", "0.000001,1,1000000", "mm"] {
            assert_eq!(given(link).to_string(), link);
        }
        for link in ["", "1,2", "1,2,3,4", "1,2,3,furlong", "0,1,1", "-1,1,1", "NaN,1,1", "inf,1,1", "1e-9,1,1"] {
            assert_eq!(GivenSpacing::from_link(link), None, "{link}");
        }
        assert_eq!(parse_size(" 2.5e-1 "), Ok(0.25));
        assert!(parse_size("0,5").is_err());
    }

    #[test]
    fn it_applies_only_to_what_a_file_leaves_unstated() {
        let scaled = WorldMap::physical([2.0; 3], [0.0; 3]);
        let ones = WorldMap::physical([1.0; 3], [0.0; 3]);
        let applies =
            |link, world: WorldMap, unit| given(link).supplying(Unstated::of_world(&world, unit)) == given(link);
        assert!(applies("1,2,3,mm", WorldMap::default(), None) && applies("1,2,3", ones, None));
        assert!(applies("mm", scaled, None));
        assert!(!applies("1,2,3,mm", scaled, None) && !applies("1,2,3,mm", ones, Some("meter")));
        assert!(!applies("mm", WorldMap::default(), None) && !applies("mm", scaled, Some("meter")));
    }

    #[test]
    fn sizes_stay_with_their_axes() {
        assert_eq!(given("1,2,3,mm").with_axes_changed("-zyx", "-xyz"), given("3,2,1,mm"));
        assert_eq!(given("1,2,3,mm").with_axes_changed("-zyx", "z-yx"), GivenSpacing::default());
    }

    #[test]
    fn a_layout_lists_the_sizes_in_the_order_of_the_array() {
        assert_eq!(given("0.5,0.25,2,um").layout_lines("czyx"), "spacing = [2, 0.25, 0.5]\nunit = \"um\"");
        assert_eq!(given("0.5,0.25,1").layout_lines("yxc"), "spacing = [0.25, 0.5]");
        assert_eq!(given("mm").layout_lines("xyz"), "unit = \"mm\"");
    }
}
