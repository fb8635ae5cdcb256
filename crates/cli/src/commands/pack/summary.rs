//! What `patchlens pack` prints at its end: what was or would be packed, and which command to run next.

use std::io::{Write, stdout};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use patchlens_engine::internal::{PackUnit, SourceRequest};
use patchlens_pack::{Counts, Estimate, Outcome, Share};

use super::Arguments;
use crate::report::{self, counted, quoted};

/// Prints the result of a dry run, and fails if the store would not fit.
pub(super) fn print_estimate(estimate: &Estimate, unit: PackUnit, output: &Path) -> Result<()> {
    let outcome = &estimate.outcome;
    report::notes(&outcome.notes);
    report::losses("would skip", &outcome.skipped);

    let needed_bytes = outcome.stored_bytes.unwrap_or(0);
    let read = amount_read(outcome, unit);
    let needed = DecimalBytes(needed_bytes);
    let free = DecimalBytes(estimate.free_bytes);
    let output = output.display();
    let contents = store_contents(outcome.counts, unit);
    writeln!(stdout(), "Would pack {read} into about {needed} at {output}, where {free} is free.{contents}")?;
    ensure!(
        needed_bytes <= estimate.free_bytes,
        "{output}: it would not fit; make room, or pack some of it with --where"
    );
    Ok(())
}

pub(super) fn print_outcome(outcome: &Outcome, unit: PackUnit, arguments: &Arguments, time: Duration) -> Result<()> {
    report::notes(&outcome.notes);
    report::losses("skipped", &outcome.skipped);

    let seconds = time.as_secs_f64();
    let source_words = source_words(&arguments.source.request());
    let store_word = quoted(&arguments.output);
    // `--part` writes only a piece for a later `--merge`, so there is no store yet, and no stored size.
    if let Some(Share::Part { number, count }) = arguments.part
        && outcome.stored_bytes.is_none()
    {
        writeln!(
            stdout(),
            "Packed part {number} of {count} ({}) in {seconds:.1} s.",
            DecimalBytes(outcome.read_bytes)
        )?;
        let skip_flag = if arguments.skip_unsupported { " --skip-unsupported" } else { "" };
        report::say(format_args!(
            "When every part has finished: patchlens pack {source_words} -o {store_word} --merge{skip_flag}"
        ));
        return Ok(());
    }

    let output = arguments.output.display();
    let stored = DecimalBytes(outcome.stored_bytes.unwrap_or(0));
    if arguments.merge {
        let merged = counted(outcome.counts.total(), noun(unit));
        writeln!(stdout(), "Merged {merged} into {output} ({stored}) in {seconds:.1} s.")?;
    } else {
        let read = amount_read(outcome, unit);
        let contents = store_contents(outcome.counts, unit);
        writeln!(stdout(), "Packed {read} into {output} ({stored} in all) in {seconds:.1} s.{contents}")?;
    }
    let next_command = match unit {
        PackUnit::Sample => "view",
        PackUnit::File => "info",
    };
    report::say(format_args!("Before deleting the source: patchlens check {store_word} --against {source_words}"));
    report::say(format_args!("Look at it with: patchlens {next_command} {store_word}"));
    Ok(())
}

fn noun(unit: PackUnit) -> &'static str {
    match unit {
        PackUnit::Sample => "sample",
        PackUnit::File => "file",
    }
}

/// The source and its globs, as they are typed in a shell.
fn source_words(request: &SourceRequest) -> String {
    let mut words = quoted(&request.location);
    for join in &request.joins {
        let name = join.field.as_ref().map(|field| format!("{field}=")).unwrap_or_default();
        words += &format!(" --with {name}{}", quoted(&join.location));
    }
    for glob in &request.files {
        words += &format!(" --files {}", quoted(glob.as_ref()));
    }
    words
}

/// What this pack read or would read, such as `3 samples (1.20 MB)`.
fn amount_read(outcome: &Outcome, unit: PackUnit) -> String {
    let count = outcome.counts.new + outcome.counts.changed;
    format!("{} ({})", counted(count, noun(unit)), DecimalBytes(outcome.read_bytes))
}

/// A sentence on all that the store holds, with a space before it. It is empty if everything in the store is new.
fn store_contents(counts: Counts, unit: PackUnit) -> String {
    if counts.total() == counts.new {
        return String::new();
    }
    let labelled_counts = [
        (counts.new, "new"),
        (counts.changed, "changed"),
        (counts.relabelled, "with new cells"),
        (counts.unchanged, "packed before"),
        (counts.retained, "kept as before"),
    ];
    let mut parts = Vec::new();
    for (count, label) in labelled_counts {
        if count > 0 {
            parts.push(format!("{count} {label}"));
        }
    }
    format!(" That makes {}: {}.", counted(counts.total(), noun(unit)), parts.join(", "))
}
