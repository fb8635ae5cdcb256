//! Numbers, counts, durations and sizes as short text for people to read.

/// A number with about four significant digits, for labels.
pub fn short_number(value: f64) -> String {
    let magnitude = value.abs();
    if magnitude == 0.0 || !magnitude.is_finite() {
        // Adding zero turns -0 into 0.
        return (value + 0.0).to_string();
    }
    if !(1e-4..1e7).contains(&magnitude) {
        return format!("{value:.2e}");
    }
    let decimals = (3 - magnitude.log10().floor() as i32).max(0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// As [`short_number`], for a value on an axis from `low` to `high`. Where those are large and close together, as
/// timestamps are, it has the digits to resolve a hundredth of their distance.
pub fn number_on_axis(value: f64, [low, high]: [f64; 2]) -> String {
    let span = high - low;
    let magnitude = low.abs().max(high.abs());
    let is_narrow = span > 0.0 && span < magnitude / 20.0;
    if !is_narrow || magnitude > u64::MAX as f64 {
        return short_number(value);
    }
    let decimals = (2.0 - span.log10().floor()).max(0.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// A whole number with its thousands set apart, such as `12,480`.
pub fn count_text(count: impl ToString) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

/// A count with its noun, such as `1 sample`, `2 samples` or `2 patches`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count_text(count))
}

/// A duration in its two largest units, such as `3h 05m`. Days are used from 48 hours on.
pub fn duration_text(seconds: f64) -> String {
    let minutes = (seconds / 60.0).round() as u64;
    let hours = minutes / 60;
    match hours {
        0 => format!("{minutes}m"),
        1..48 => format!("{hours}h {:02}m", minutes % 60),
        _ => format!("{}d {:02}h", hours / 24, hours % 24),
    }
}

/// A fraction from 0 to 1 as a percentage. Below 10%, and between 99% and 100%, it has one decimal.
pub fn per_cent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        amount if amount < 9.95 || (99.0..100.0).contains(&amount) => format!("{amount:.1}%"),
        amount => format!("{amount:.0}%"),
    }
}

/// A number of bytes in decimal units, such as `1.2 GB`.
pub fn size_text(size_bytes: u64) -> String {
    const UNITS: [&str; 6] = ["B", "kB", "MB", "GB", "TB", "PB"];
    let thousands = (size_bytes.max(1).ilog10() as usize / 3).min(UNITS.len() - 1);
    let amount = size_bytes as f64 / 1000f64.powi(thousands as i32);
    let decimals = if thousands > 0 && amount < 9.95 { 1 } else { 0 };
    format!("{amount:.decimals$} {}", UNITS[thousands])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short() {
        let cases =
            [(0.0, "0"), (-0.0, "0"), (0.013_527, "0.01353"), (1200.4, "1200"), (-2.5, "-2.5"), (3e-9, "3.00e-9")];
        for (value, text) in cases {
            assert_eq!(short_number(value), text);
        }
    }

    #[test]
    fn the_ends_of_a_narrow_axis_differ() {
        let cases = [
            ([1_700_000_000.0, 1_700_003_723.0], ["1700000000", "1700003723"]),
            ([-48.856_61, -48.856_14], ["-48.85661", "-48.85614"]),
            ([0.013_527, 1200.4], ["0.01353", "1200"]),
            ([3e9, 3e9], ["3.00e9", "3.00e9"]),
        ];
        for (range, texts) in cases {
            assert_eq!(range.map(|end| number_on_axis(end, range)), texts);
        }
    }

    #[test]
    fn amounts_take_the_units_that_suit_them() {
        assert_eq!([59.0, 11_100.0, 180_000.0].map(duration_text), ["1m", "3h 05m", "2d 02h"]);
        assert_eq!([999, 1_234_000_000, 56_000].map(size_text), ["999 B", "1.2 GB", "56 kB"]);
        assert_eq!([0.0001, 0.025, 0.5, 0.995].map(per_cent), ["<0.1%", "2.5%", "50%", "99.5%"]);
        assert_eq!([counted(1, "patch"), counted(12_480, "patch")], ["1 patch", "12,480 patches"]);
    }
}
