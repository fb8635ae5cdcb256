//! The units of length that the page shows, and offers to choose from.

use patchlens_world::{WorldKind, unit_name};

/// A metric unit of length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetricUnit {
    pub symbol: &'static str,
    /// The symbol as links and layouts have it, which is ASCII.
    pub ascii_symbol: &'static str,
    /// The unit is ten to this power of metres.
    pub exponent: i32,
}

/// From the smallest to the largest.
pub const METRIC_UNITS: [MetricUnit; 4] = [
    MetricUnit { symbol: "nm", ascii_symbol: "nm", exponent: -9 },
    MetricUnit { symbol: "µm", ascii_symbol: "um", exponent: -6 },
    MetricUnit { symbol: "mm", ascii_symbol: "mm", exponent: -3 },
    MetricUnit { symbol: "m", ascii_symbol: "m", exponent: 0 },
];

impl MetricUnit {
    /// The unit that `name` stands for, in any spelling.
    pub fn named(name: &str) -> Option<Self> {
        let name = unit_name(name);
        METRIC_UNITS.into_iter().find(|unit| unit_name(unit.ascii_symbol) == name)
    }
}

/// What follows a length in `unit`: its symbol, or else its name. Where no unit is known, the text says so. Many
/// scans of patients name none, and medical programs take them to be in millimetres.
pub fn unit_text(unit: Option<&str>, world: WorldKind) -> &str {
    match unit {
        Some(name) => MetricUnit::named(name).map_or(name, |unit| unit.symbol),
        None if world == WorldKind::Anatomical => "mm (assumed)",
        None => "(no unit)",
    }
}

#[test]
fn a_unit_is_shown_by_its_symbol_if_it_has_one() {
    let units = [Some("micrometer"), Some("meter"), Some("angstrom"), None];
    assert_eq!(units.map(|unit| unit_text(unit, WorldKind::Physical)), ["µm", "m", "angstrom", "(no unit)"]);
}
