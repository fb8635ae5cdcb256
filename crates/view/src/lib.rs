//! The viewer's logic, free of any browser so that it is tested natively. It cannot read or decode anything:
//! that is for workers, which speak the [`protocol`].

pub mod bricks;
pub mod camera;
pub mod colours;
pub mod link;
pub mod protocol;
pub mod session;
pub mod slice;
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

#[test]
fn numbers_are_short() {
    let cases = [(0.0, "0"), (-0.0, "0"), (0.013_527, "0.01353"), (1200.4, "1200"), (-2.5, "-2.5"), (3e-9, "3.00e-9")];
    for (value, text) in cases {
        assert_eq!(short_number(value), text);
    }
}
