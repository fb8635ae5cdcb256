//! Units of length: their many spellings, and the factors between them.

/// A unit of length that can be converted to the others.
struct LengthUnit {
    /// The name that OME-Zarr gives it.
    name: &'static str,
    /// Its other spellings, in lower case and in the singular.
    aliases: &'static [&'static str],
    /// Its size in the smallest unit. These are whole numbers, so a factor is rounded only once.
    picometers: f64,
}

const UNITS: &[LengthUnit] = &[
    LengthUnit { name: "picometer", aliases: &["pm"], picometers: 1.0 },
    LengthUnit { name: "angstrom", aliases: &["å", "ångström"], picometers: 1e2 },
    LengthUnit { name: "nanometer", aliases: &["nm"], picometers: 1e3 },
    // The micro sign and the Greek letter mu look alike.
    LengthUnit { name: "micrometer", aliases: &["um", "\u{b5}m", "\u{3bc}m", "micron"], picometers: 1e6 },
    LengthUnit { name: "millimeter", aliases: &["mm"], picometers: 1e9 },
    LengthUnit { name: "centimeter", aliases: &["cm"], picometers: 1e10 },
    LengthUnit { name: "inch", aliases: &["in", "inche"], picometers: 2.54e10 },
    LengthUnit { name: "decimeter", aliases: &["dm"], picometers: 1e11 },
    LengthUnit { name: "foot", aliases: &["ft", "feet"], picometers: 3.048e11 },
    LengthUnit { name: "meter", aliases: &["m"], picometers: 1e12 },
    LengthUnit { name: "kilometer", aliases: &["km"], picometers: 1e15 },
];

/// A unit as OME-Zarr spells it, such as `micrometer` for `µm`. A unit that is not known keeps its own name.
pub fn unit_name(unit: &str) -> String {
    let lower_case = unit.trim().to_lowercase();
    // Seconds keep their `s`, so that `ms` is not taken for meters.
    let is_symbol = lower_case.chars().count() <= 2;
    let singular = if is_symbol { &lower_case } else { lower_case.trim_end_matches('s') };
    let name = singular.replace("metre", "meter");
    match UNITS.iter().find(|unit| unit.aliases.contains(&name.as_str())) {
        Some(unit) => unit.name.into(),
        None => name,
    }
}

/// What a length in the unit `from` is multiplied by to be in the unit `to`. Both may have any spelling. `None` if they
/// differ, and one of them is no known length.
pub fn unit_factor(from: &str, to: &str) -> Option<f64> {
    let from = unit_name(from);
    let to = unit_name(to);
    if from == to {
        return Some(1.0);
    }
    let size = |name: &str| UNITS.iter().find(|unit| unit.name == name).map(|unit| unit.picometers);
    Some(size(&from)? / size(&to)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_unit_have_one_name() {
        for spelling in ["um", " µm", "μm", "Microns", "micrometres", "micrometer"] {
            assert_eq!(unit_name(spelling), "micrometer");
        }
        assert_eq!(["Å", "inches", "pixels", "ms", ""].map(unit_name), ["angstrom", "inch", "pixel", "ms", ""]);
    }

    #[test]
    fn only_known_lengths_are_converted() {
        assert_eq!(unit_factor("m", "millimeter"), Some(1000.0));
        assert_eq!(unit_factor("nm", "um"), Some(0.001));
        assert_eq!(unit_factor("in", "mm"), Some(25.4));
        assert_eq!(unit_factor("pixels", "pixel"), Some(1.0));
        assert_eq!(unit_factor("pixel", "mm"), None);
    }
}
