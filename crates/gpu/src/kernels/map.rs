//! Dispatching the element-wise kernel, and encoding its program of ops as the words that `map.wgsl` interprets.

use patchlens_compute::{DType, Op, Scalar};

use super::pipelines::Shader;
use super::recorder::{Binding, Dispatch, Recorder, to_words};
use crate::tensor::GpuTensor;

/// The words before an op's operands: its code, and its whole size in words.
const OP_HEADER_WORDS: usize = 2;

/// The operands of `Standardise` before its constants: the groups' count and stride, epsilon, and three words each for
/// the mean and the standard deviation.
const STANDARDISE_FIXED_OPERANDS: usize = 9;

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::map`].
    pub(crate) fn map(&mut self, input: &GpuTensor, program: &[Op]) -> GpuTensor {
        let output = self.new_output(DType::Float32, input.len);
        let mut parameters = Vec::new();
        append_program(&mut parameters, program);
        for (input_page, output_page) in input.pages.iter().zip(output.pages.iter()) {
            self.record(Dispatch {
                shader: Shader::Map,
                invocations: output_page.elements.len(),
                input_dtype: input.dtype,
                input: Binding::of(input_page),
                output: Binding::of(output_page),
                parameters: &parameters,
            });
        }
        output
    }
}

/// Appends `program` to the parameters of a dispatch: the number of ops, and then each op's header and operands.
pub(super) fn append_program(parameters: &mut Vec<u32>, program: &[Op]) {
    parameters.push(program.len() as u32);
    for op in program {
        let operands = operands(op, parameters.len() + OP_HEADER_WORDS);
        parameters.push(op_code(op));
        parameters.push((OP_HEADER_WORDS + operands.len()) as u32);
        parameters.extend(operands);
    }
}

/// The op's number among the `OP_` constants of `map.wgsl`.
fn op_code(op: &Op) -> u32 {
    match op {
        Op::Clip { .. } => 0,
        Op::NonZero => 1,
        Op::Standardise { .. } => 2,
        Op::StandardiseNonZero { .. } => 20,
        Op::Rescale(..) => 3,
        Op::IsChannel { .. } => 4,
        Op::Linear { .. } => 5,
        Op::Gamma { .. } | Op::FastGamma { .. } => 6,
        Op::Remap { .. } => 7,
        Op::Round => 8,
        Op::Power(_) => 9,
        Op::Contrast { .. } => 10,
        Op::MatchMoments { .. } => 11,
    }
}

/// The operands of `op`, which will start at word `start` of the parameters.
fn operands(op: &Op, start: usize) -> Vec<u32> {
    match op {
        Op::NonZero | Op::Round => Vec::new(),
        Op::Clip { min, max } => vec![min.to_bits(), max.to_bits()],
        Op::Standardise { mean, std, epsilon, groups } | Op::StandardiseNonZero { mean, std, epsilon, groups } => {
            let mut words = vec![groups.count as u32, groups.stride as u32, epsilon.to_bits()];
            let mut constants = Vec::new();
            for scalar in [mean, std] {
                let next_constant = start + STANDARDISE_FIXED_OPERANDS + constants.len();
                words.extend(scalar_words(scalar, next_constant));
                constants.extend(constants_of(scalar).iter().map(|value| value.to_bits()));
            }
            words.extend(constants);
            words
        }
        Op::Rescale(slot, groups) => to_words(&[groups.count, groups.stride, *slot]),
        Op::IsChannel { channels, first } => to_words(&[*channels, *first]),
        Op::Linear { factor, offset } => vec![factor.to_bits(), offset.to_bits()],
        Op::Gamma { range, exponent } | Op::FastGamma { range, exponent } => vec![*range as u32, exponent.to_bits()],
        Op::Power(exponent) => vec![exponent.to_bits()],
        Op::Contrast { moments, factor, keeps_range } => vec![*moments as u32, factor.to_bits(), (*keeps_range).into()],
        Op::MatchMoments { from, to } => to_words(&[*from, *to]),
        Op::Remap { pairs, nan, other } => {
            let replaces_others = u32::from(other.is_some());
            let mut words = vec![nan.to_bits(), replaces_others, other.unwrap_or(0.0).to_bits(), pairs.len() as u32];
            words.extend(pairs.as_flattened().iter().map(|value| value.to_bits()));
            words
        }
    }
}

/// The three words that tell the shader where to find a scalar: whether it is measured, whether each group has its own,
/// and its first slot. For a scalar that is not measured, the third word is `first_constant` instead: the index of its
/// first value among the parameters.
fn scalar_words(scalar: &Scalar, first_constant: usize) -> Vec<u32> {
    let is_measured = scalar.slot().is_some();
    let is_per_group = matches!(scalar, Scalar::Constants(_) | Scalar::MeasuredEach(_));
    to_words(&[is_measured.into(), is_per_group.into(), scalar.slot().unwrap_or(first_constant)])
}

fn constants_of(scalar: &Scalar) -> &[f32] {
    match scalar {
        Scalar::Constant(value) => std::slice::from_ref(value),
        Scalar::Constants(values) => values,
        Scalar::Measured(_) | Scalar::MeasuredEach(_) => &[],
    }
}

#[cfg(test)]
mod tests {
    use patchlens_compute::Groups;

    use super::*;

    #[test]
    fn a_scalar_points_at_its_constants() {
        let standardise = Op::Standardise {
            mean: Scalar::Constants(vec![3.0, 4.0]),
            std: Scalar::Constant(5.0),
            epsilon: 0.0,
            groups: Groups { count: 2, stride: 1 },
        };
        let mut words = vec![0; 5];
        append_program(&mut words, &[standardise]);

        // Five other words, the op count, the header and three operands come before the two scalars.
        assert_eq!(words[11..17], [0, 1, 17, 0, 0, 19]);
        assert_eq!(words[17..], [3.0, 4.0, 5.0].map(f32::to_bits));
    }
}
