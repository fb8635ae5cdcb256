//! The usual intensity windows for CT, and which images they are offered for.

use patchlens_protocol::LayerInfo;

/// A scan in Hounsfield units nearly always has some fat or air, which lie below this.
const FAT_OR_AIR_HU: f64 = -50.0;

/// Scanners store 16 bits, so not even their padding or a metal implant is further from zero than this.
const MAX_MAGNITUDE_HU: f64 = 65_536.0;

/// A window as radiologists give it, in Hounsfield units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CtWindow {
    pub name: &'static str,
    /// The value in the middle of the window.
    pub level: f64,
    pub width: f64,
}

pub const CT_WINDOWS: [CtWindow; 9] = [
    CtWindow { name: "soft tissue", level: 40.0, width: 400.0 },
    CtWindow { name: "lung", level: -600.0, width: 1500.0 },
    CtWindow { name: "bone", level: 400.0, width: 1800.0 },
    CtWindow { name: "brain", level: 40.0, width: 80.0 },
    CtWindow { name: "liver", level: 30.0, width: 150.0 },
    CtWindow { name: "mediastinum", level: 50.0, width: 350.0 },
    CtWindow { name: "vessels", level: 300.0, width: 600.0 },
    CtWindow { name: "subdural", level: 75.0, width: 200.0 },
    CtWindow { name: "stroke", level: 40.0, width: 40.0 },
];

impl CtWindow {
    /// The preset whose ends are exactly `ends`. A link holds only the ends, as it does for any window.
    pub fn with_ends(ends: [f64; 2]) -> Option<Self> {
        CT_WINDOWS.into_iter().find(|window| window.ends() == ends)
    }

    /// The values that are drawn as black and as white.
    pub fn ends(self) -> [f64; 2] {
        [self.level - self.width / 2.0, self.level + self.width / 2.0]
    }

    pub fn label(self) -> String {
        format!("{} · L {} W {}", self.name, self.level, self.width)
    }
}

/// Whether a layer's values can be Hounsfield units. No file says so, so this goes by their range.
pub fn may_be_hounsfield(layer: &LayerInfo) -> bool {
    !layer.is_depth && !layer.is_colour && is_hounsfield_range(layer.histogram.range)
}

fn is_hounsfield_range([least, greatest]: [f64; 2]) -> bool {
    (-MAX_MAGNITUDE_HU..=FAT_OR_AIR_HU).contains(&least) && greatest <= MAX_MAGNITUDE_HU
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::View;

    #[test]
    fn each_preset_is_found_again_in_a_link() {
        for window in CT_WINDOWS {
            let link = View { window: Some(window.ends()), ..View::default() }.to_query();
            assert_eq!(View::from_query(&link).window.and_then(CtWindow::with_ends), Some(window));
        }
        assert_eq!(CtWindow::with_ends([-1350.0, 150.0]).unwrap().label(), "lung · L -600 W 1500");
        assert_eq!(CtWindow::with_ends([-1350.0, 151.0]), None);
    }

    #[test]
    fn presets_are_for_scans_that_have_fat_or_air() {
        let whole_padded_and_clipped = [[-1024.0, 3071.0], [-32768.0, 1800.0], [-175.0, 250.0]];
        assert_eq!(whole_padded_and_clipped.map(is_hounsfield_range), [true; 3]);
        let others = [[0.0, 255.0], [0.0, 4095.0], [-3.1, 5.2], [-1e6, 1e6], [f64::NAN; 2]];
        assert_eq!(others.map(is_hounsfield_range), [false; 5]);
    }
}
