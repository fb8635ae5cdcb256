//! The kernels' fast paths, against the plainest code that does the same.

use std::borrow::Cow;

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{DType, Fresh, Groups, Isa, Op, Scalar, Tensor, Window, convert, map, window};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::seeded;

fn noise(len: usize, seed: u64) -> Vec<u8> {
    (1..=len as u64)
        .map(|n| ((n + seed % 999).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(2) >> 56) as u8)
        .collect()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_cast_to_whole_numbers_truncates_and_saturates(
        values in vec(prop_oneof![prop::num::f32::ANY, -2f32..300.0, 65_000f32..66_000.0, (0..600u16).prop_map(|n| f32::from(n) / 2.0)], 0..70),
    ) {
        let cast = |dtype| convert(&Tensor::from_values(&[values.len()], &values), dtype, &Fresh);
        prop_assert_eq!(cast(DType::Uint8).values::<u8>().to_vec(), Vec::from_iter(values.iter().map(|&x| x as u8)));
        prop_assert_eq!(cast(DType::Uint16).values::<u16>().to_vec(), Vec::from_iter(values.iter().map(|&x| x as u16)));
    }

    #[test]
    fn bytes_are_mapped_as_their_floats_are(stride in 1000..1100usize, count in 1..4usize, seed: u64) {
        let bytes = Tensor::from_values(&[2, count, stride], &noise(2 * count * stride, seed));
        let mean = Scalar::Constants(vec![0.4, 0.5, 0.6]);
        let std = Scalar::Constants(vec![0.2, 0.0, 0.3]);
        let program = [
            Op::Remap { pairs: vec![[7.0, f32::NAN]], nan: 0.0, other: None },
            Op::Standardise { mean, std, epsilon: 0.0, groups: Groups { count, stride } },
        ];
        let mapped = |input| map(Isa::best(), Cow::Owned(input), &program, &[], &Fresh);
        prop_assert!(mapped(bytes.clone()) == mapped(bytes.cast(DType::Float32)));
    }

    #[test]
    fn channels_move_to_the_front_and_back(rows in 1..4usize, columns in 1..90usize, seed: u64) {
        let pixels = noise(rows * columns * 3, seed);
        let shape = [3, rows, columns];
        let interleaved = Layout::row_major(&[rows, columns, 3]).permuted(&[2, 0, 1]);
        let planar = Layout::row_major(&shape);
        let mut planes = vec![0; pixels.len()];
        let mut again = vec![0; pixels.len()];
        strided::copy(1, &shape, (&pixels, &interleaved), (&mut planes, &planar));
        strided::copy(1, &shape, (&planes, &planar), (&mut again, &interleaved));
        prop_assert_eq!(planes, Vec::from_iter((0..3).flat_map(|channel| pixels[channel..].iter().step_by(3).copied())));
        prop_assert_eq!(again, pixels);
    }

    #[test]
    fn rows_are_flipped_with_their_channels_last_or_first(
        rows in 1..4usize,
        columns in 1..90usize,
        channels in prop::sample::select(vec![1usize, 3, 4]),
        element_bytes in prop::sample::select(vec![1usize, 2, 4]),
        seed: u64,
    ) {
        let shape = [rows, columns, channels];
        let pixels = noise(rows * columns * channels * element_bytes, seed);
        let strides = vec![columns * channels, channels.wrapping_neg(), 1];
        let backwards = Layout { offset: (columns - 1) * channels, strides };
        let planar = Layout::row_major(&[channels, rows, columns]).permuted(&[1, 2, 0]);
        for layout in [Layout::row_major(&shape), planar] {
            let mut flipped = vec![0; pixels.len()];
            strided::copy(element_bytes, &shape, (&pixels, &backwards), (&mut flipped, &layout));
            for (number, element) in pixels.chunks(element_bytes).enumerate() {
                let pixel = number / channels;
                let index = [pixel / columns, columns - 1 - pixel % columns, number % channels];
                prop_assert_eq!(&flipped[layout.at(index).offset * element_bytes..][..element_bytes], element);
            }
        }
    }

    #[test]
    fn a_filter_along_rows_keeps_each_pixel_in_its_row(rows in 1..70usize, columns in 2..100usize, channels in 1..6usize, seed: u64) {
        let shape = [rows, columns, channels];
        let pixels = noise(rows * columns * channels, seed);
        let next = Vec::from_iter((1..columns).map(|first| patchlens_compute::Taps { first, weights: vec![1.0] }));
        let expected = Vec::from_iter(pixels.chunks(columns * channels).flat_map(|row| &row[channels..]).copied());
        for isa in Isa::all() {
            let shifted = window(isa, &Tensor::from_values(&shape, &pixels), &Window::blend(&shape, 1, &next, true), &Fresh);
            prop_assert_eq!(shifted.bytes(), &expected[..]);
        }
    }

    #[test]
    fn one_set_byte_is_found_anywhere(len in 1..200usize, position: prop::sample::Index) {
        let mut bytes = vec![0; len];
        prop_assert!(strided::is_zero(&bytes));
        bytes[position.index(len)] = 1;
        prop_assert!(!strided::is_zero(&bytes));
    }
}
