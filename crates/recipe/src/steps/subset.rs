//! The step `subset`, which keeps some of the rows of a bag, such as the features of a slide's patches.

use std::collections::BTreeSet;

use rand_chacha::ChaCha8Rng;

use super::draws::index_below;
use crate::declare::{FIELDS, MAX_LEN, declare_step, takes};
use crate::plan::{AxisPass, NamedValue, Planner};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Keeps a random subset of the rows of a bag, which are the indices of its first axis. Every field keeps the same
    /// rows, each at most once and in their order.
    #[step(op = "subset", works_on = FIELDS)]
    struct Subset {
        /// How many rows to keep. A bag that has no more stays whole, so collate bags with `pad` or `concat`.
        size: usize = takes::length(),
    }
}

impl Operation for Subset {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(NamedValue { name, value: first }) = planner.values_of(step)?.into_iter().next() else {
            return Ok(());
        };
        let row_count = first.shape().first().copied().unwrap_or(0);
        let mut generator = planner.generator(step);
        let rows = (row_count > *self.size).then(|| draw_rows(*self.size, row_count, &mut generator));

        planner.change(step, |planner, value| {
            if value.geometry.rank() == 0 || value.class_axis() == Some(0) {
                return Err(format!("has no rows: it is {}", value.describe()).into());
            }
            let own_count = value.geometry.len_of(0);
            if own_count != row_count {
                let advice = "if one is stored flat, `reshape` it first";
                return Err(format!("has {own_count} rows, but `{name}` has {row_count}; {advice}").into());
            }
            if row_count > MAX_LEN as usize {
                return Err(format!("has {row_count} rows, past the limit of {MAX_LEN}").into());
            }
            value.geometry.placement.lose("has had a subset of its rows drawn");
            value.geometry.moved_by.push(step.number);
            if let Some(rows) = &rows {
                planner.emitter.resample(value, vec![AxisPass::pick(0, rows.iter().copied())]);
            }
            Ok(())
        })
    }
}

/// Draws `size` different rows of `row_count`, with every such set equally likely. This is Floyd's algorithm.
fn draw_rows(size: usize, row_count: usize, generator: &mut ChaCha8Rng) -> BTreeSet<usize> {
    let mut rows = BTreeSet::new();
    for last_row in row_count - size..row_count {
        if !rows.insert(index_below(last_row + 1, generator)) {
            rows.insert(last_row);
        }
    }
    rows
}
