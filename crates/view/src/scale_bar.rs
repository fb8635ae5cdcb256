//! The scale bar of a pane: a round length, and how many pixels that is along the pane's width.

use patchlens_world::{WorldMap, unit_factor};

use crate::camera::Camera;
use crate::short_number;
use crate::units::{METRIC_UNITS, unit_text};
use crate::world_position::counts_voxels;

/// A bar is no longer than this many CSS pixels, nor than this share of its pane's width.
const MAX_PIXELS: f64 = 140.0;
const MAX_SHARE_OF_PANE: f64 = 0.3;

/// A horizontal bar with its label.
#[derive(Clone, Debug, PartialEq)]
pub struct ScaleBar {
    /// The bar's length in CSS pixels.
    pub pixels: f64,
    pub label: String,
}

impl ScaleBar {
    /// The bar for a pane whose voxels lie in `world`, which is measured in `unit`. It counts voxels if their size is
    /// not known, however they are stretched to be drawn. `None` if the pane or its voxels have no width.
    pub fn new(camera: &Camera, world: &WorldMap, unit: Option<&str>) -> Option<Self> {
        let voxels_per_pixel = 1.0 / camera.pixels_per_voxel[0];
        let max_pixels = MAX_PIXELS.min(MAX_SHARE_OF_PANE * camera.pane[0]);
        let bar = |length_per_pixel: f64, label: &dyn Fn(RoundLength) -> String| {
            let length = RoundLength::at_most(max_pixels * length_per_pixel)?;
            Some(Self { pixels: length.value() / length_per_pixel, label: label(length) })
        };
        if counts_voxels(world, unit) {
            let noun = if camera.shape.contains(&1) { "pixel" } else { "voxel" };
            return bar(voxels_per_pixel, &|length| length.as_count_of(noun));
        }

        let voxel_width = world.world_from_voxel.matrix3.col(camera.plane.across[0]).length();
        let units_per_pixel = voxel_width * voxels_per_pixel;
        match unit.and_then(|unit| unit_factor(unit, "meter")) {
            Some(metres_per_unit) => bar(units_per_pixel * metres_per_unit, &RoundLength::as_metres),
            None => {
                let unit = unit_text(unit, world.kind);
                bar(units_per_pixel, &|length| format!("{} {unit}", short_number(length.value())))
            }
        }
    }
}

/// A length of 1, 2 or 5 times a power of ten.
#[derive(Clone, Copy)]
struct RoundLength {
    digit: f64,
    exponent: i32,
}

impl RoundLength {
    /// The longest that is within `limit`.
    fn at_most(limit: f64) -> Option<Self> {
        if !limit.is_normal() || limit < 0.0 {
            return None;
        }
        let exponent = limit.log10().floor() as i32;
        let leading = limit / 10_f64.powi(exponent);
        let digit = [5.0, 2.0].into_iter().find(|&digit| digit <= leading).unwrap_or(1.0);
        Some(Self { digit, exponent })
    }

    fn value(self) -> f64 {
        self.digit * 10_f64.powi(self.exponent)
    }

    fn as_count_of(self, noun: &str) -> String {
        let ending = if self.value() == 1.0 { "" } else { "s" };
        format!("{} {noun}{ending}", short_number(self.value()))
    }

    /// This many metres as text, in the largest unit of which it is at least one.
    fn as_metres(self) -> String {
        let fitting = METRIC_UNITS.into_iter().rfind(|unit| unit.exponent <= self.exponent);
        let unit = fitting.unwrap_or(METRIC_UNITS[0]);
        let in_unit = Self { exponent: self.exponent - unit.exponent, ..self };
        format!("{} {}", short_number(in_unit.value()), unit.symbol)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::camera::{Navigation, Plane};

    const SHAPE: [u64; 3] = [100, 80, 20];

    fn camera(plane: usize, shape: [u64; 3], spacing: [f64; 3], zoom: f64) -> Camera {
        let navigation = Navigation { zoom, ..Navigation::fitted(shape) };
        Camera::new(Plane::ALL[plane], navigation, shape, spacing, [400.0, 300.0])
    }

    /// How many voxels of the pane lie under the bar.
    fn voxels_under(bar: &ScaleBar, camera: &Camera) -> f64 {
        let [left, right] = [0.0, bar.pixels].map(|x| camera.point_from_pixel([x, 0.0])[camera.plane.across[0]]);
        (right - left).abs()
    }

    #[test]
    fn a_bar_is_as_long_as_it_says_in_every_plane_at_every_zoom() {
        let metres = |symbol: &str| match symbol {
            "nm" => 1e-9,
            "µm" => 1e-6,
            "mm" => 1e-3,
            "m" => 1.0,
            other => panic!("`{other}` is no unit of a scale bar"),
        };
        let spacing = [0.37, 0.8, 4.1];
        let world = WorldMap::physical(spacing, [5.0; 3]);
        for (unit, metres_per_unit) in [("micrometer", 1e-6), ("millimeter", 1e-3), ("inch", 0.0254), ("meter", 1.0)] {
            for plane in 0..3 {
                for step in -2..20 {
                    let camera = camera(plane, SHAPE, spacing, 1.4_f64.powi(step));
                    let bar = ScaleBar::new(&camera, &world, Some(unit)).unwrap();
                    let (number, symbol) = bar.label.split_once(' ').unwrap();
                    assert!(["1", "2", "5"].contains(&number.trim_end_matches('0')), "{bar:?}");
                    assert!(number.len() <= 3 && (47.0..=120.001).contains(&bar.pixels), "{bar:?}");

                    let said = number.parse::<f64>().unwrap() * metres(symbol);
                    let covered = voxels_under(&bar, &camera) * spacing[camera.plane.across[0]] * metres_per_unit;
                    assert!((covered / said - 1.0).abs() < 1e-9, "{bar:?}");
                }
            }
        }
    }

    #[test]
    fn a_bar_follows_the_affine_where_the_header_has_another_spacing() {
        let world = WorldMap::anatomical([[-1.2, 1.6, 0.0, 9.0], [1.6, 1.2, 0.0, 9.0], [0.0, 0.0, 2.0, 9.0]]);
        let camera = camera(0, SHAPE, [1.0; 3], 1.0);
        let bar = ScaleBar::new(&camera, &world, Some("millimeter")).unwrap();
        assert_eq!(bar.label, "50 mm");
        assert!((voxels_under(&bar, &camera) - 25.0).abs() < 1e-9);
    }

    #[test]
    fn no_length_is_claimed_that_is_not_known() {
        let label = |camera: Camera, world: WorldMap, unit| ScaleBar::new(&camera, &world, unit).map(|bar| bar.label);
        let volume = camera(0, SHAPE, [1.0; 3], 1.0);
        let unitless = WorldMap::physical([2.0; 3], [0.0; 3]);
        assert_eq!(label(volume, WorldMap::default(), Some("millimeter")).unwrap(), "20 voxels");
        assert_eq!(label(volume, WorldMap::physical([1.0; 3], [0.0; 3]), Some("pixel")).unwrap(), "20 voxels");
        assert_eq!(label(volume, unitless, None).unwrap(), "50 (no unit)");
        assert_eq!(label(volume, unitless, Some("degree")).unwrap(), "50 degree");
        assert_eq!(label(volume, WorldMap::physical([0.0; 3], [0.0; 3]), Some("meter")), None);

        let stretched = camera(0, [4, 1000, 1], [125.0, 1.0, 1.0], 1.0);
        assert_eq!(label(stretched, WorldMap::default(), None).unwrap(), "2 pixels");
    }
}
