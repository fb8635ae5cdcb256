//! The viewer's logic, free of any browser so that it is tested natively. It cannot read or decode anything:
//! that is for workers, which speak [`patchlens_protocol`].

pub mod bricks;
pub mod brush;
pub mod camera;
pub mod chart;
pub mod colours;
pub mod cut;
pub mod export;
pub mod filter;
pub mod gallery;
pub mod insight;
pub mod link;
pub mod orbit;
pub mod pixels;
pub mod plot;
pub mod pointer;
pub mod runs;
pub mod scene;
pub mod shortcuts;
pub mod slice;
pub mod slider;
pub mod snapshot_grid;
pub mod table;
pub mod tree;
pub mod undo;
pub mod window;

/// A number with about four significant digits, for labels.
pub fn short_number(value: f64) -> String {
    match value.abs() {
        size if size == 0.0 || !size.is_finite() => format!("{}", value + 0.0),
        size if (1e-4..1e7).contains(&size) => {
            let text = format!("{value:.*}", (3 - size.log10().floor() as i32).max(0) as usize);
            if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
        }
        _ => format!("{value:.2e}"),
    }
}

/// Such as `12,480`.
pub fn count_text(count: impl ToString) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

/// Such as `1 sample` or `2 samples`.
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{} {noun}{}", count_text(count), if count == 1 { "" } else { plural })
}

/// Such as `3h 05m`.
pub fn duration_text(seconds: f64) -> String {
    match (seconds / 60.0).round() as u64 {
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..2880 => format!("{}h {:02}m", minutes / 60, minutes % 60),
        minutes => format!("{}d {:02}h", minutes / 1440, minutes / 60 % 24),
    }
}

pub fn per_cent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        amount => format!("{amount:.*}%", usize::from(amount < 9.95 || (99.0..100.0).contains(&amount))),
    }
}

/// Such as `1.2 GB`.
pub fn size_text(size_bytes: u64) -> String {
    let power = (size_bytes.max(1).ilog10() / 3).min(5);
    let amount = size_bytes as f64 / 1000f64.powi(power as i32);
    format!(
        "{amount:.*} {}",
        usize::from(power > 0 && amount < 9.95),
        ["B", "kB", "MB", "GB", "TB", "PB"][power as usize]
    )
}

#[test]
fn numbers_are_short() {
    let cases = [(0.0, "0"), (-0.0, "0"), (0.013_527, "0.01353"), (1200.4, "1200"), (-2.5, "-2.5"), (3e-9, "3.00e-9")];
    for (value, text) in cases {
        assert_eq!(short_number(value), text);
    }
}
