//! Putting together what the parts packed, which needs no source.

use std::collections::HashSet;

use patchlens_dataset::abridged;

use super::plan::{self, Item};
use super::stock::{Matched, Stock};
use super::{Description, Plan};
use crate::{Counts, Existing, Output, Result};

impl<'a> Plan<'a> {
    pub fn merging(output: &'a Output) -> Result<Self> {
        let (stock, mut reports) = (Stock::take(output)?, output.part_reports::<Description>()?);
        let mut description = reports.pop().expect("there is at least one part");
        let Description { left_out, ids, renamed, existing, .. } = &mut description;
        for loss in reports.iter().flat_map(|report| &report.left_out.skipped) {
            left_out.skipped.extend((!left_out.skipped.contains(loss)).then(|| loss.clone()));
        }
        let is_packed = |id: &String| stock.newest(id).is_some();
        if reports.iter().any(|report| report.ids != *ids)
            || !ids.iter().all(|id| is_packed(id) || left_out.skipped.iter().any(|loss| loss.path == *id))
        {
            return Err(output.conflict(
                "its parts had different sources or flags; run them again alike, or finish here with --resume",
            ));
        }

        let (wanted, mut rows) = (
            ids.iter().map(String::as_str).collect::<HashSet<_>>(),
            stock.others(&renamed.iter().map(String::as_str).collect(), output.options.share),
        );
        let is_stray = |id: &str| !wanted.contains(id) && !stock.is_published(id);
        let strays = abridged(rows.iter().map(|row| row.id()).filter(|id| is_stray(id)));
        match if output.options.existing == Existing::Refuse { *existing } else { output.options.existing } {
            Existing::Overwrite => rows.retain(|row| !is_stray(row.id())),
            Existing::Refuse if !strays.is_empty() => {
                return Err(output.conflict(&format!("an earlier pack left {strays}, which the parts were not given; add --resume to keep that, or --overwrite to drop it")));
            }
            _ => {}
        }
        let schemas =
            rows.chunk_by(|a, b| std::sync::Arc::ptr_eq(&a.held, &b.held)).map(|rows| rows[0].held.segment.schema());
        let unchanged = ids.iter().filter(|id| is_packed(id)).count() as u64;
        description.schema = plan::united(output, std::iter::once(&description.schema).chain(schemas))?;
        let items = rows.iter().map(|row| Item::held(row, &description.schema)).collect::<Result<Vec<_>>>()?;
        let counts = Counts { unchanged, kept: items.len() as u64 - unchanged, ..Counts::default() };
        Ok(Self::of(output, None, stock, description, Matched { items, counts, ..Matched::default() }))
    }
}
