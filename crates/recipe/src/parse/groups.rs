//! Checking the names by which steps join groups.

use patchlens_dataset::document::{Document, unknown};

use crate::{Result, Step};

/// Checks that no two groups have one name, and that each step's `group` names an earlier one.
pub(super) fn check_names(document: &Document, steps: &[Step]) -> Result<()> {
    let mut opened: Vec<&str> = Vec::new();
    for step in steps {
        if let Some(name) = step.group()
            && !opened.contains(&name)
        {
            let cause = if opened.is_empty() {
                format!("no earlier step opens the group `{name}`; add one with op = \"group\"")
            } else {
                unknown("group", name, &opened)
            };
            return Err(document.error(step.group_span().clone(), cause).into());
        }
        if let Some(name) = step.operation.opened_group() {
            if opened.contains(&name.as_str()) {
                let cause = format!("an earlier group is called `{}` too", name.as_str());
                return Err(document.error(name.span.clone(), cause).into());
            }
            opened.push(name);
        }
    }
    Ok(())
}
