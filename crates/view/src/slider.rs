//! A slider for a number whose limits may be far too wide for one.

/// Limits no further apart than this are the slider's own.
const MAX_SPAN: f64 = 360.0;

/// The two ends, and the step between values. `None` if the value is no finite number.
pub fn range([least, most]: [f64; 2], is_whole: bool, value: &str) -> Option<[f64; 3]> {
    let value = value.trim().parse::<f64>().ok().filter(|value| value.is_finite())?;
    let reach = if value != 0.0 {
        2.0 * value.abs()
    } else if is_whole {
        8.0
    } else {
        1.0
    };
    let [low, high] = match most - least <= MAX_SPAN {
        true => [least, most],
        false => {
            [least.max(if value > 0.0 { 0.0 } else { -reach }), most.min(if is_whole { reach.max(8.0) } else { reach })]
        }
    };
    let step = if is_whole { 1.0 } else { format!("1e{}", ((high - low) / 100.0).log10().floor()).parse().ok()? };
    (low < high).then_some([low, high, step])
}

#[test]
fn a_slider_suits_its_value() {
    let any = [f64::NEG_INFINITY, f64::INFINITY];
    assert_eq!(range(any, false, "0.01"), Some([0.0, 0.02, 0.0001]));
    assert_eq!(range([0.0, 1.0], false, "0.25"), Some([0.0, 1.0, 0.01]));
    assert_eq!(range([1.0, 1e9], true, "448"), Some([1.0, 896.0, 1.0]));
    assert_eq!([range(any, false, "inf"), range(any, true, "1, 2")], [None; 2]);
}
