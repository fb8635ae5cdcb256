//! The element-wise kernel's dispatches, and programs as its shader reads them.

use patchlens_compute::{DType, Op, Scalar};

use super::{Dispatch, Recorder, bound, words};
use crate::GpuTensor;

impl Recorder<'_> {
    pub(crate) fn map(&mut self, input: &GpuTensor, program: &[Op]) -> GpuTensor {
        let (output, words) = (self.zeros(DType::Float32, input.len), &encode(Vec::new(), program));
        for (from, to) in input.pages.iter().zip(output.pages.iter()) {
            let invocations = to.elements.len();
            self.dispatch(Dispatch {
                shader: "map",
                invocations,
                dtype: input.dtype,
                input: bound(from),
                output: bound(to),
                words,
            });
        }
        output
    }
}

/// Appends `program` to the words of a job.
pub(super) fn encode(mut job: Vec<u32>, program: &[Op]) -> Vec<u32> {
    job.push(program.len() as u32);
    for op in program {
        let (code, operands) = match op {
            Op::Clip { min, max } => (0, bits(&[*min, *max])),
            Op::NonZero => (1, Vec::new()),
            Op::Standardise { mean, std, epsilon, groups } => {
                let mut operands = [words(&[groups.count, groups.stride]), bits(&[*epsilon])].concat();
                // Constants follow the op's two words, these three, and three for each scalar.
                let mut constants = Vec::new();
                for scalar in [mean, std] {
                    let is_each = matches!(scalar, Scalar::Constants(_) | Scalar::MeasuredEach(_));
                    let place = scalar.slot().unwrap_or(job.len() + 11 + constants.len());
                    operands.extend(words(&[scalar.slot().is_some().into(), is_each.into(), place]));
                    match scalar {
                        Scalar::Constant(value) => constants.push(*value),
                        Scalar::Constants(values) => constants.extend(values),
                        Scalar::Measured(_) | Scalar::MeasuredEach(_) => {}
                    }
                }
                (2, [operands, bits(&constants)].concat())
            }
            Op::Rescale(slot, groups) => (3, words(&[groups.count, groups.stride, *slot])),
            Op::IsChannel { channels, first } => (4, words(&[*channels, *first])),
            Op::Linear { factor, offset } => (5, bits(&[*factor, *offset])),
            Op::Gamma { range, exponent } => (6, vec![*range as u32, exponent.to_bits()]),
            Op::Remap { pairs, nan, other } => {
                let head = [nan.to_bits(), other.is_some().into(), other.unwrap_or(0.0).to_bits(), pairs.len() as u32];
                (7, [head.into(), bits(pairs.as_flattened())].concat())
            }
            Op::Round => (8, Vec::new()),
        };
        job.extend([code, 2 + operands.len() as u32]);
        job.extend(operands);
    }
    job
}

fn bits(values: &[f32]) -> Vec<u32> {
    bytemuck::cast_slice(values).to_vec()
}
