//! What is found wrong with a run before it starts.

use anyhow::Result;
use patchlens_dataset::Dataset;
use patchlens_recipe::{Input, Recipe};

use crate::open::Opened;
use crate::report;

/// It also tells what was assumed.
pub(crate) fn check(opened: &Opened, samples: &[usize], recipe: &Recipe, skips: bool, shuffles: bool) -> Result<()> {
    let Some(&first) = samples.first() else { return Ok(()) };
    let inputs = match recipe.check(opened.dataset(), first, &()) {
        Err(error) if skips && error.sample().is_some() => Vec::new(),
        plan => plan?.inputs,
    };
    if let Opened::Files(files) = opened {
        for damage in files.damage() {
            anyhow::ensure!(skips, "{damage}, or go on without what is lost with --on-error skip");
            report::say(&format!("skipped: {damage}"));
        }
        files.require_files(samples, |name| {
            !skips && inputs.iter().any(|input| matches!(input, Input::Read(read) if read.name == name))
        })?;
        if shuffles && files.shares_chunks() {
            report::say("note: many rows share each chunk, which makes shuffling slow; `patchlens pack` cures that");
        }
        report::notes(&files.notes());
        let (id, remarks) = (files.entry(first)?.id, files.left_out(first).unwrap_or_default().remarks());
        report::notes(&Vec::from_iter(remarks.iter().map(|remark| format!("{remark}, in {id}"))));
    }
    Ok(())
}
