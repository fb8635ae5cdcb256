//! The window kernel's blends of floats and of bytes, against sums that are made one at a time.

use patchlens_compute::{DType, Fresh, Isa, Taps, Tensor, WEIGHT_BITS, Window, window};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::seeded;

/// The length of the axis that is blended.
const LEN: usize = 11;

/// Shapes whose rows are short, about as long as a strip of vectors, or just longer than a band of columns.
fn shapes() -> impl Strategy<Value = [usize; 3]> {
    prop_oneof![(1..70usize, 1..5usize), (1..10usize, 28..70usize), (1..3usize, 1020..1060usize)]
        .prop_map(|(outer, inner)| [outer, LEN, inner])
}

/// Spans in any order, some of them empty, with weights of which some are zero.
fn spans() -> impl Strategy<Value = Vec<Taps>> {
    let weights = vec(prop_oneof![1 => Just(0.0f64), 4 => -0.3..0.7f64], 0..5);
    vec((0..LEN - 3, weights).prop_map(|(first, weights)| Taps { first, weights }), 1..20)
}

/// Values that are drawn from `choices`, without a pattern.
fn scattered<T: Copy>(choices: &[T], len: usize) -> Vec<T> {
    let choice = |n: u64| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(2) >> 40) as usize % choices.len();
    (1..=len as u64).map(|n| choices[choice(n)]).collect()
}

/// Calls `blend` for each output, with its inputs and their weights.
fn one_at_a_time<T: Copy>(values: &[T], inner: usize, spans: &[Taps], blend: fn(Vec<(T, f64)>) -> T) -> Vec<T> {
    let mut outputs = Vec::new();
    for block in values.chunks(LEN * inner) {
        for Taps { first, weights } in spans {
            for column in 0..inner {
                let inputs = (*first..).map(|row| block[row * inner + column]);
                let weighted = weights.iter().zip(inputs).map(|(&weight, input)| (input, weight));
                outputs.push(blend(weighted.filter(|(_, weight)| *weight != 0.0).collect()));
            }
        }
    }
    outputs
}

fn blend_floats(taps: Vec<(f32, f64)>) -> f32 {
    if let Some(&(first, _)) = taps.first()
        && taps.iter().all(|&(input, _)| input == first)
    {
        return first;
    }
    let total = taps.iter().fold(0f32, |total, &(input, weight)| total + input * weight as f32);
    if total.is_nan() { f32::from_bits(0x7fc0_0000) } else { total }
}

fn blend_bytes(taps: Vec<(u8, f64)>) -> u8 {
    let one = f64::from(1 << WEIGHT_BITS);
    let total: f64 = taps.iter().map(|&(input, weight)| f64::from(input) * (weight * one).round()).sum();
    (total / one + 0.5) as u8
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_blend_of_floats_adds_its_taps_in_order(
        shape in shapes(),
        spans in spans(),
        dtype in select(vec![DType::Float32, DType::Float32, DType::Int16, DType::Float16]),
    ) {
        let choices = [0.1, 0.1, 0.1, 0.1, 0.0, -0.0, 3.7, -812.3, 45.9, f32::INFINITY, -f32::NAN];
        let input = Tensor::from_values(&shape, &scattered(&choices, shape.iter().product())).cast(dtype);
        let floats = input.clone().cast(DType::Float32);
        let expected = one_at_a_time(floats.values::<f32>(), shape[2], &spans, blend_floats);
        let kernel = Window::blend(&shape, 1, &spans, false);
        let expected = Tensor::from_values(&kernel.output_shape(), &expected);
        for isa in Isa::all() {
            prop_assert!(window(isa, &input, &kernel, &Fresh) == expected);
        }
    }

    #[test]
    fn a_blend_of_bytes_is_rounded_once(shape in shapes(), mut spans in spans()) {
        // The fixed-point sums have room only for weights that add up to less than 2.
        for weight in spans.iter_mut().flat_map(|taps| &mut taps.weights) {
            *weight *= 0.7;
        }
        let bytes = scattered(&[0u8, 1, 77, 128, 201, 255], shape.iter().product());
        let expected = one_at_a_time(&bytes, shape[2], &spans, blend_bytes);
        let kernel = Window::blend(&shape, 1, &spans, true);
        for isa in Isa::all() {
            let blended = window(isa, &Tensor::from_values(&shape, &bytes), &kernel, &Fresh);
            prop_assert_eq!(blended.bytes(), &expected[..]);
        }
    }
}
