//! Doing element-wise work after a gather instead of before it. The gather then reads the field in its own dtype, and
//! the work is done to a patch and not to the larger box around it.
//!
//! Any op can follow a copy of the nearest element, but only a linear one can follow a blend. Either way, the gather
//! needs a fill which the work turns into exactly the fill that is wanted.

use std::borrow::Cow;

use patchlens_compute::{Fresh, Isa, Op, Scalar, Tensor, as_stored, map};

use crate::plan::flattening::PendingClip;
use crate::plan::value::{PendingWork, Value};

/// A clip that the gather does to the elements which it blends.
pub(super) struct CornerClip {
    pub(super) range: [f32; 2],
    pub(super) checks: Vec<PendingClip>,
}

/// A value's pending work, arranged around a gather of its elements.
pub(super) struct Postponement {
    pub(super) clip: Option<CornerClip>,
    /// The work that follows the gather.
    pub(super) later: PendingWork,
    /// The gather's own fill.
    pub(super) fill: Option<f64>,
}

impl Postponement {
    /// The arrangement that leaves `fill` outside `source`, if there is one.
    pub(super) fn of(source: &Value, fill: Option<f64>) -> Option<Self> {
        let ops = source.pending.ops.as_deref().unwrap_or_default();
        if ops.iter().any(|op| op.is_placed() || op.slots().next().is_some()) {
            return None;
        }
        if source.meaning.role.is_interpolated() {
            return Self::after_blend(source.pending.clone(), fill);
        }
        let keeps = |fill: f64| {
            let mut dtypes = [source.base_dtype, source.dtype()].into_iter();
            dtypes.all(|dtype| as_stored(fill, dtype) == fill) && gives(ops, fill, fill)
        };
        fill.is_none_or(keeps).then(|| Self { clip: None, later: source.pending.clone(), fill })
    }

    fn after_blend(mut later: PendingWork, fill: Option<f64>) -> Option<Self> {
        if later.cast.is_some() {
            return None;
        }
        let ops = later.ops.get_or_insert_default();
        let mut clip = None;
        if let Some(&Op::Clip { min, max }) = ops.first() {
            ops.remove(0);
            clip = Some(CornerClip { range: [min, max], checks: std::mem::take(&mut later.clips) });
        }
        let earlier_fill = ops.iter().rev().try_fold(fill.unwrap_or(0.0), |result, op| undo_linear(op, result))?;
        if fill.is_some_and(|fill| !gives(ops, earlier_fill, fill)) {
            return None;
        }
        Some(Self { clip, later, fill: fill.map(|_| earlier_fill) })
    }
}

impl PendingWork {
    /// Forgets the work, but not the steps that have had a part in the value.
    pub(super) fn clear_work(&mut self) {
        *self = Self { steps: std::mem::take(&mut self.steps), ..Self::default() };
    }
}

/// The number that an op turns into `result`, if the op is linear.
fn undo_linear(op: &Op, result: f64) -> Option<f64> {
    let constant = |scalar: &Scalar| match scalar {
        Scalar::Constant(number) => Some(f64::from(*number)),
        Scalar::Constants(numbers) if numbers.len() == 1 => Some(f64::from(numbers[0])),
        _ => None,
    };
    let number = match op {
        Op::Standardise { mean, std, epsilon, .. } => result * (constant(std)? + f64::from(*epsilon)) + constant(mean)?,
        Op::Linear { factor, offset } => (result - f64::from(*offset)) / f64::from(*factor),
        _ => return None,
    };
    number.is_finite().then_some(number)
}

/// Whether `ops` turn `number` into exactly `result`, in float32.
fn gives(ops: &[Op], number: f64, result: f64) -> bool {
    let input = Tensor::from_values(&[1], &[number as f32]);
    let output = map(Isa::best(), Cow::Owned(input), ops, &[], &Fresh);
    output.values::<f32>()[0].to_bits() == (result as f32).to_bits()
}
