//! Choosing the ends and the step of the slider for a recipe's number, whose own limits may be far too wide for one.

/// Limits that are no further apart than this are used as the slider's ends.
const MAX_SPAN: f64 = 360.0;

/// A slider for whole numbers reaches at least this far.
const MIN_WHOLE_REACH: f64 = 8.0;

/// The values that a slider can take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SliderRange {
    pub min: f64,
    pub max: f64,
    pub step: f64,
}

/// The slider for a number with these limits, whose current `value` is given as text. `is_whole` means that it is an
/// integer. If the limits are far apart, the slider ends at twice the current value instead. There is no slider if the
/// text is not one finite number.
pub fn range([lower_limit, upper_limit]: [f64; 2], is_whole: bool, value: &str) -> Option<SliderRange> {
    let value = value.trim().parse::<f64>().ok().filter(|value| value.is_finite())?;
    let mut min = lower_limit;
    let mut max = upper_limit;
    let is_narrow = upper_limit - lower_limit <= MAX_SPAN;
    if !is_narrow {
        let reach = match value {
            0.0 if is_whole => MIN_WHOLE_REACH,
            0.0 => 1.0,
            _ => 2.0 * value.abs(),
        };
        min = min.max(if value > 0.0 { 0.0 } else { -reach });
        max = max.min(if is_whole { reach.max(MIN_WHOLE_REACH) } else { reach });
    }
    let step = if is_whole { 1.0 } else { power_of_ten_below((max - min) / 100.0)? };
    if min < max { Some(SliderRange { min, max, step }) } else { None }
}

/// Rounds down to a power of ten. The result is parsed from text, because `powf` may give 0.00009999… for 10⁻⁴.
fn power_of_ten_below(value: f64) -> Option<f64> {
    format!("1e{}", value.log10().floor()).parse().ok()
}

#[test]
fn a_slider_suits_its_value() {
    let any = [f64::NEG_INFINITY, f64::INFINITY];
    assert_eq!(range(any, false, "0.01"), Some(SliderRange { min: 0.0, max: 0.02, step: 0.0001 }));
    assert_eq!(range([0.0, 1.0], false, "0.25"), Some(SliderRange { min: 0.0, max: 1.0, step: 0.01 }));
    assert_eq!(range([1.0, 1e9], true, "448"), Some(SliderRange { min: 1.0, max: 896.0, step: 1.0 }));
    assert_eq!([range(any, false, "inf"), range(any, true, "1, 2")], [None; 2]);
}
