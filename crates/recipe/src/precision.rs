//! Choosing between fast arithmetic and `libm`'s, for the steps `gamma` and `noise`.
//!
//! The two agree to a millionth of the range, which is all that a recipe's floats must keep from release to release. But
//! the least difference can round a value to another integer or float16, and those must stay exactly as they were.

use indexmap::IndexSet;

use crate::{Recipe, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Our own series, on vectors.
    Fast,
    /// The very bits that `libm` gives.
    Libm,
}

impl Recipe {
    /// The precision that a step needs, which is `libm`'s if a later step rounds its result or anything made from that.
    pub(crate) fn precision_of(&self, step: &Step) -> Precision {
        let mut affected: IndexSet<&String> = step.used_names().collect();
        for later in self.running_steps().filter(|other| other.number > step.number) {
            if later.used_names().any(|name| affected.contains(name)) {
                if later.operation.rounds_values() {
                    return Precision::Libm;
                }
                affected.extend(later.introduced_names());
            }
        }
        Precision::Fast
    }
}
