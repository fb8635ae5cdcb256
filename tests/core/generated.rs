//! Noise and smooth fields against plain scalar arithmetic, and the kernel that combines them with an image.

use std::borrow::Cow;

use patchlens_compute::generate::{Term, exp_of_polynomial, normal_draws};
use patchlens_compute::{DType, Fresh, Graph, Isa, Node, Op, PairOp, Tensor, fill_normal};
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use crate::tensors::{assert_close, random_tensor};

/// What `fill` writes to `len` floats, which must be the same bits on every instruction set.
fn on_every_instruction_set(len: usize, fill: impl Fn(Isa, &mut [f32])) -> Vec<f32> {
    let run = |isa| {
        let mut out = Tensor::zeros(DType::Float32, &[len]);
        fill(isa, out.values_mut());
        out
    };
    let best = run(Isa::best());
    assert!(Isa::all().into_iter().all(|isa| run(isa) == best));
    best.values().to_vec()
}

#[test]
fn normal_draws_are_those_of_the_scalar_generator() {
    for len in [0, 1, 2, 15, 17, 511, 513, 200_001] {
        let mut scalar_generator = ChaCha8Rng::seed_from_u64(len as u64);
        let mut expected = vec![0.0; len];
        fill_normal(&mut scalar_generator, &mut expected);
        let got = on_every_instruction_set(len, |isa, out| {
            let mut generator = ChaCha8Rng::seed_from_u64(len as u64);
            normal_draws(isa, &mut |bytes| generator.fill_bytes(bytes), out);
            assert_eq!(generator.get_word_pos(), scalar_generator.get_word_pos());
        });
        for (got, expected) in got.iter().zip(expected) {
            assert!((got - expected).abs() <= 6e-7 * expected.abs(), "{got} is not {expected}");
        }
    }
}

#[test]
fn the_most_extreme_words_give_finite_normal_draws() {
    let largest_radius = (2.0 * 33.0 * 2f32.ln()).sqrt();
    for (byte, expected) in [(0, [largest_radius, 0.0]), (255, [0.0, 0.0])] {
        let got = on_every_instruction_set(2, |isa, out| normal_draws(isa, &mut |bytes| bytes.fill(byte), out));
        assert_close("extreme draws", &got, &expected, 1e-6);
    }
}

#[test]
fn a_smooth_field_is_the_exponential_of_its_polynomial() {
    // The axes are y, channels, x and channels again.
    let along_x: Vec<f64> = (0..19).map(|n| f64::from(n) / 9.0 - 1.0).collect();
    let coordinates = [vec![-1.0, 0.25, 1.0], vec![0.0; 2], along_x, vec![0.0; 3]];
    let term = |coefficient, y, x| Term { coefficient, powers: vec![y, 0, x, 0] };
    let terms = [term(0.3, 0, 0), term(-1.1, 1, 0), term(0.7, 2, 1), term(0.4, 0, 3)];
    let mut expected = Vec::new();
    for y in &coordinates[0] {
        for x in coordinates[2].repeat(2) {
            expected.extend([(0.3 - 1.1 * y + 0.7 * y * y * x + 0.4 * x.powi(3)).exp() as f32; 3]);
        }
    }
    let got = on_every_instruction_set(expected.len(), |isa, out| exp_of_polynomial(isa, &terms, &coordinates, out));
    assert_close("field", &got, &expected, 1e-6);
}

#[test]
fn a_pair_of_any_dtypes_is_combined_after_the_program() {
    let floats = |tensor: &Tensor| tensor.clone().cast(DType::Float32).values::<f32>().to_vec();
    for (first_dtype, second_dtype) in
        DType::ALL.into_iter().flat_map(|dtype| [(dtype, DType::Float32), (dtype, dtype)])
    {
        let inputs = [random_tensor(first_dtype, &[1029], 1), random_tensor(second_dtype, &[1029], 2)];
        // Both of the pair may be one value.
        for (second, op) in [(1, PairOp::AddScaled(0.3)), (1, PairOp::Multiply), (0, PairOp::Multiply)] {
            let program = vec![Op::Linear { factor: 2.0, offset: 1.0 }];
            let nodes = vec![Node::Input(0), Node::Input(1), Node::MapPair { program, first: 0, second, op }];
            let graph = Graph { nodes, slot_count: 0 };
            let got = on_every_instruction_set(1029, |isa, out| {
                let owned = inputs.iter().map(|input| Some(Cow::Owned(input.clone()))).collect();
                out.copy_from_slice(graph.evaluate(isa, owned, &[2], &Fresh, |_| {}).values[0].values());
            });
            let combine = |(x, y): (f32, f32)| {
                if op == PairOp::Multiply { (x * 2.0 + 1.0) * y } else { (x * 2.0 + 1.0) + y * 0.3 }
            };
            let expected: Vec<f32> = floats(&inputs[0]).into_iter().zip(floats(&inputs[second])).map(combine).collect();
            assert_eq!(got, expected, "{first_dtype} and {second_dtype}");
        }
    }
}
