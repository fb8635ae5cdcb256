//! The tiled gathers against the plain ones, bit for bit, on every instruction set.

use alloc::vec;
use alloc::vec::Vec;

use super::*;
use crate::{DType, Fresh, convert, element_bytes};

const ONE: i32 = 1 << FRACTION_BITS;

/// A small seeded source of numbers, by the xorshift method.
struct Numbers(u64);

impl Numbers {
    fn below(&mut self, count: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 11) as usize % count
    }

    fn within(&mut self, limit: i32) -> i32 {
        self.below(2 * limit as usize + 1) as i32 - limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// An array with constant stretches, noise, zeros of both signs, infinities and NaN.
fn awkward_input(numbers: &mut Numbers, shape: &[usize], dtype: DType) -> Tensor {
    let is_mostly_constant = numbers.below(3) == 0;
    let element = |_| match numbers.below(40) {
        0 => numbers.pick(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, 0.0]),
        _ if is_mostly_constant => 77.1,
        _ => numbers.within(1000) as f32 / 7.0,
    };
    let values: Vec<f32> = (0..shape.iter().product()).map(element).collect();
    convert(&Tensor::from_values(shape, &values), dtype, &Fresh)
}

fn random_gather(numbers: &mut Numbers, input_shape: &[usize], dtype: DType) -> Gather {
    let mut output_shape: Vec<usize> = (0..=numbers.below(3)).map(|_| numbers.pick(&[1, 3, 8, 19])).collect();
    output_shape[0] = numbers.pick(&[2, 17, 131]);
    // Coarse steps often land on voxels, where some corners have no weight.
    let grain = numbers.pick(&[1, ONE / 4]);
    let whole_axis = numbers.below(input_shape.len() + 2);
    let mut coordinates = Vec::new();
    for (axis, &len) in input_shape.iter().enumerate() {
        let fractional = axis < 3 && (axis != whole_axis || input_shape.len() == 1);
        let moving_axis = numbers.below(output_shape.len());
        let step = |output_axis| {
            if fractional { numbers.within(ONE / 3) / grain * grain } else { i32::from(output_axis == moving_axis) }
        };
        let steps = (0..output_shape.len()).map(step).collect();
        let origin = if fractional { numbers.below(len << FRACTION_BITS) as i32 / grain * grain } else { -1 };
        coordinates.push(Coordinate { len, fractional, origin, steps });
    }
    let sampling = numbers.pick(&[Sampling::Nearest, Sampling::Linear]);
    let mut kernel = Gather { output_shape, coordinates, sampling, fill: [0; 8] };
    kernel.fill = element_bytes(numbers.pick(&[0.0, 77.1, -3.0, f64::NAN]), kernel.output_dtype(dtype));
    kernel
}

fn plainly(input: &Tensor, kernel: &Gather) -> Tensor {
    let mut out = Tensor::zeros(kernel.output_dtype(input.dtype()), &kernel.output_shape);
    match kernel.sampling {
        Sampling::Nearest => sampled::nearest(input, kernel, out.bytes_mut()),
        Sampling::Linear => sampled::linear(input, kernel, out.bytes_mut()),
    }
    out
}

fn for_random_gathers(count: usize, mut check: impl FnMut(&mut Numbers, Tensor, Gather)) {
    let mut numbers = Numbers(0x9e37_79b9_7f4a_7c15);
    for case in 0..count {
        let dtype = DType::ALL[case % DType::ALL.len()];
        let shape: Vec<usize> = (0..=numbers.below(4)).map(|_| numbers.pick(&[1, 3, 9, 14, 14])).collect();
        let input = awkward_input(&mut numbers, &shape, dtype);
        let kernel = random_gather(&mut numbers, &shape, dtype);
        assert!(tiles::suits(&kernel));
        check(&mut numbers, input, kernel);
    }
}

#[test]
fn tiles_have_the_bits_of_the_plain_gather() {
    for_random_gathers(600, |_, input, kernel| {
        let expected = plainly(&input, &kernel);
        for isa in Isa::all() {
            assert!(gather_with(isa, &input, &kernel, &Fresh).bytes() == expected.bytes(), "{isa:?} {kernel:?}");
        }
    });
}

#[test]
fn a_clip_comes_before_the_blend_and_spares_the_fill() {
    for_random_gathers(120, |_, input, mut gather| {
        gather.sampling = Sampling::Linear;
        gather.fill = element_bytes(-90.0, DType::Float32);
        let mut clipped = convert(&input, DType::Float32, &Fresh);
        clipped.values_mut::<f32>().iter_mut().for_each(|value| *value = value.clamp(-20.0, 50.0));
        let expected = plainly(&clipped, &gather);
        let kernel = WarpedGather { gather, clip: Some([-20.0, 50.0]), displacement: None };
        assert!(warped_gather(Isa::best(), &input, &kernel, &Fresh).bytes() == expected.bytes(), "{kernel:?}");
    });
}

#[test]
fn a_displacement_that_is_linear_in_the_index_is_another_gather() {
    for_random_gathers(120, |numbers, input, gather| {
        // The lattice has a node for every fourth index of the first axis of the output, along any one of its own.
        let lattice_axis = numbers.below(3);
        let node_count = gather.output_shape[0] / 4 + 2;
        let mut lattice: [Coordinate; 3] = core::array::from_fn(|_| Coordinate {
            len: 1,
            fractional: true,
            origin: 0,
            steps: vec![0; gather.output_shape.len()],
        });
        lattice[lattice_axis].len = node_count;
        lattice[lattice_axis].steps[0] = ONE / 4;
        let slopes: [i32; 3] = core::array::from_fn(|_| numbers.within(ONE / 8));
        let vectors = (0..node_count as i32).map(|node| slopes.map(|slope| 4 * node * slope - ONE)).collect();

        let mut equivalent = gather.clone();
        for (coordinate, slope) in equivalent.coordinates.iter_mut().filter(|axis| axis.fractional).zip(slopes) {
            coordinate.origin -= ONE;
            coordinate.steps[0] += slope;
        }
        let kernel = WarpedGather { gather, clip: None, displacement: Some(Displacement { lattice, vectors }) };
        let displaced = warped_gather(Isa::best(), &input, &kernel, &Fresh);
        assert!(displaced.bytes() == plainly(&input, &equivalent).bytes(), "{equivalent:?}");
    });
}
