//! The arguments `within` and `non_zero`, with which `measure` and `normalise` take statistics of a part of a field.

use patchlens_compute::Moments;

use crate::Result;
use crate::declare::takes::Takes;
use crate::declare::{Argument, takes};
use crate::plan::{NamedValue, Planner, Value, ValueResult, Zeros};

pub(super) const WITHIN: Takes<Option<String>> = takes::field().optional().described(
    "A mask. Only the voxels where it is neither zero nor invalid are measured, without NaN, as with TorchIO's \
     `masking_method`. If there are none, all are, with a warning.",
);

/// What a field counts as if it has no element to measure: a single zero.
const ONLY_ZERO: Moments = Moments { count: 1, mean: 0.0, squares: 0.0, min: 0.0, max: 0.0 };

/// Which of a field's elements a step measures.
pub(super) struct MeasuredPart {
    pub(super) mask: Option<NamedValue>,
    pub(super) zeros: Zeros,
}

impl MeasuredPart {
    /// The part that a step's arguments ask for. A mask that is optional and absent leaves nothing out.
    pub(super) fn new(
        planner: &mut Planner,
        within: &Argument<Option<String>>,
        non_zero: &Argument<bool>,
    ) -> Result<Self> {
        let mut mask = None;
        if let Some(name) = within.as_ref() {
            let value = planner.require(name, &within.span)?;
            mask = value.map(|value| NamedValue { name: name.clone(), value: value.clone() });
        }
        Ok(Self { mask, zeros: if **non_zero { Zeros::LeftOut } else { Zeros::Counted } })
    }

    pub(super) fn is_whole_field(&self) -> bool {
        self.mask.is_none() && self.zeros == Zeros::Counted
    }

    /// The moments of the part, for each index along the axis `each` or else for all. None of them is of no elements.
    pub(super) fn moments(
        &self,
        planner: &mut Planner,
        value: &mut Value,
        each: Option<usize>,
    ) -> ValueResult<Vec<Moments>> {
        let Some(NamedValue { name, value: mask }) = &self.mask else {
            return Ok(or_only_zero(planner.emitter.moments_within(value, None, self.zeros, each)?));
        };
        let mask = planner.emitter.mask_for(value, mask.clone())?;
        let mut moments = planner.emitter.moments_within(value, Some(&mask), self.zeros, each)?;
        if moments.iter().any(|group| group.count == 0) {
            let unmasked = planner.emitter.moments_within(value, None, self.zeros, each)?;
            let mut has_replaced = false;
            for (group, unmasked) in moments.iter_mut().zip(unmasked) {
                if group.count == 0 && unmasked.count > 0 {
                    *group = unmasked;
                    has_replaced = true;
                }
            }
            if has_replaced {
                let warning = format!("where `{name}` holds nothing to measure, the statistics are taken without it");
                planner.records.warnings.push(warning.into());
            }
        }
        Ok(or_only_zero(moments))
    }
}

fn or_only_zero(moments: Vec<Moments>) -> Vec<Moments> {
    moments.into_iter().map(|group| if group.count == 0 { ONLY_ZERO } else { group }).collect()
}
