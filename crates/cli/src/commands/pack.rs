//! `patchlens pack`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::DecimalBytes;
use patchlens_dataset::store::format::TREE;
use patchlens_formats::zarr::Codec;
use patchlens_pack::{Counts, Estimate, Existing, Options, Outcome, Output, Share, samples, tree};

use super::SourceArguments;
use crate::open::Opened;
use crate::packable::{self, Packable};
use crate::progress::Stages;
use crate::report::{self, Usage};

/// The program and its buffers take about this much whatever it packs.
const MIN_MEMORY_BYTES: u64 = 100_000_000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// The store to write
    #[arg(short, long, value_name = "OUT.zarr")]
    output: PathBuf,
    /// Compress every array this way [default: for each array, what a trial finds best]
    #[arg(long, value_name = "C", value_parser = codec_parser())]
    codec: Option<Codec>,
    /// Go on with a pack that stopped, or add what is new or changed to a store; nothing is dropped
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
    /// Replace a store that is there, once the new one is whole
    #[arg(long)]
    overwrite: bool,
    /// List what cannot be kept, record that in the store, and pack the rest
    #[arg(long)]
    skip_unsupported: bool,
    /// Write nothing, and estimate the store's size against the free space
    #[arg(long, conflicts_with = "merge")]
    dry_run: bool,
    /// Do only part I of N, from 1, side by side with the others
    #[arg(long, value_name = "I/N", value_parser = part, conflicts_with = "merge")]
    part: Option<Share>,
    /// Make the store from the parts, once they have all finished
    #[arg(long)]
    merge: bool,
    /// Keep within this much memory, such as 2GB [default: 512MB]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,
}

fn codec_parser() -> impl TypedValueParser<Value = Codec> {
    let find = |name: String| Codec::ALL.into_iter().find(|codec| codec.name() == name).expect("clap checked the name");
    PossibleValuesParser::new(Codec::ALL.map(Codec::name)).map(find)
}

fn part(text: &str) -> Result<Share, &'static str> {
    match text.split_once('/').and_then(|(number, count)| number.trim().parse().ok().zip(count.trim().parse().ok())) {
        Some((number, count @ ..=100_000)) if (1..=count).contains(&number) => Ok(Share::Part { number, count }),
        _ => Err("expected a part and their count, from 1/8 to 8/8 for eight of them"),
    }
}

fn memory(text: &str) -> Result<u64, String> {
    let size_bytes =
        text.parse::<bytesize::ByteSize>().map(|size| size.0).ok().filter(|&size| size >= MIN_MEMORY_BYTES);
    size_bytes.ok_or_else(|| format!("expected a size of at least {}MB", MIN_MEMORY_BYTES / 1_000_000))
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let existing = match (arguments.resume, arguments.overwrite) {
        (true, _) => Existing::Resume,
        (_, true) => Existing::Overwrite,
        _ => Existing::Refuse,
    };
    let options = Options {
        output: arguments.output.clone(),
        codec: arguments.codec,
        existing,
        share: arguments.part.unwrap_or(if arguments.merge { Share::Merge } else { Share::Whole }),
        skips: arguments.skip_unsupported,
        memory_bytes: arguments.memory,
        is_dry: arguments.dry_run,
    };
    let named = &arguments.source.source;
    let is_remote = named.to_str().is_some_and(patchlens_remote::is_remote);
    let output = Output::open(
        &if is_remote { patchlens_remote::shown(&named.to_string_lossy()).into() } else { named.clone() },
        options,
    )?;
    pack(&arguments, &output).inspect_err(|_| {
        if output.has_work() && !arguments.dry_run && !arguments.merge && !arguments.resume && arguments.part.is_none()
        {
            report::say("note: what has been packed is kept; to go on from there, run this again with --resume");
        }
    })
}

enum End {
    Estimated(Estimate),
    Packed(Outcome),
}

fn pack(arguments: &Arguments, output: &Output) -> Result<()> {
    let (started, source, earlier, stages) =
        (Instant::now(), &arguments.source, output.earlier_layout(), Stages::default());
    let (noun, outcome) = if arguments.merge && earlier.as_ref().is_some_and(|earlier| earlier.name != TREE) {
        ("sample", End::Packed(samples::Plan::merging(output)?.run(&stages)?))
    } else {
        let place = source.place()?;
        match packable::open(&place, source.layout.as_deref(), earlier.as_ref())? {
            Packable::Samples(Opened::Store(_)) => {
                return Err(Usage(format!("{} is a store already", source.source.display())).into());
            }
            Packable::Samples(Opened::Files(files)) => {
                let plan = samples::Plan::new(output, &files, &source.select(&*files)?, &stages)?;
                (
                    "sample",
                    if arguments.dry_run { End::Estimated(plan.estimate()?) } else { End::Packed(plan.run(&stages)?) },
                )
            }
            Packable::Neither(misfit) => return Err(misfit),
            Packable::Tree => {
                source.require_no_selection()?;
                let files = place.tree()?;
                let plan = tree::Plan::new(output, &files, &stages)?;
                (
                    "file",
                    if arguments.dry_run { End::Estimated(plan.estimate()?) } else { End::Packed(plan.run(&stages)?) },
                )
            }
        }
    };
    drop(stages);
    match outcome {
        End::Estimated(estimate) => tell_estimate(arguments, noun, &estimate),
        End::Packed(outcome) => tell(arguments, noun, &outcome, started),
    }
}

/// What was or would be read, and if that is not all, what else the store holds.
fn amounts(noun: &str, outcome: &Outcome) -> [String; 2] {
    let Counts { new, changed, relabelled, unchanged, kept } = outcome.counts;
    let parts = [
        (new, "new"),
        (changed, "changed"),
        (relabelled, "with new cells"),
        (unchanged, "packed before"),
        (kept, "kept as before"),
    ];
    let parts =
        Vec::from_iter(parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")));
    let all = format!(" That makes {}: {}.", report::counted(outcome.counts.total(), noun), parts.join(", "));
    let read = format!("{} ({})", report::counted(new + changed, noun), DecimalBytes(outcome.read_bytes));
    [read, if outcome.counts.total() > new { all } else { String::new() }]
}

fn tell_estimate(arguments: &Arguments, noun: &str, Estimate { outcome, free_bytes }: &Estimate) -> Result<()> {
    report::notes(&outcome.notes);
    report::losses("would skip", &outcome.skipped);
    let ([read, all], needed_bytes) = (amounts(noun, outcome), outcome.stored_bytes.unwrap_or(0));
    let (needed, free, output) = (DecimalBytes(needed_bytes), DecimalBytes(*free_bytes), arguments.output.display());
    writeln!(std::io::stdout(), "Would pack {read} into about {needed} at {output}, where {free} is free.{all}")?;
    anyhow::ensure!(
        needed_bytes <= *free_bytes,
        "{output}: it would not fit; make room, or pack some of it with --where"
    );
    Ok(())
}

fn tell(arguments: &Arguments, noun: &str, outcome: &Outcome, started: Instant) -> Result<()> {
    report::notes(&outcome.notes);
    report::losses("skipped", &outcome.skipped);
    let ([read, all], seconds, mut out) = (amounts(noun, outcome), started.elapsed().as_secs_f64(), std::io::stdout());
    let [source, store] = [&arguments.source.source, &arguments.output].map(|path| report::quoted(path));
    let globs = arguments.source.files.iter().map(|glob| format!(" --files {}", report::quoted(glob.as_ref())));
    let source = source + &globs.collect::<String>();
    let (Some(stored), output) = (outcome.stored_bytes.map(DecimalBytes), arguments.output.display()) else {
        let Some(Share::Part { number, count }) = arguments.part else { unreachable!("only a part leaves no store") };
        writeln!(out, "Packed part {number} of {count} ({}) in {seconds:.1} s.", DecimalBytes(outcome.read_bytes))?;
        let skip = if arguments.skip_unsupported { " --skip-unsupported" } else { "" };
        report::say(&format!("When every part has finished: patchlens pack {source} -o {store} --merge{skip}"));
        return Ok(());
    };
    if arguments.merge {
        writeln!(
            out,
            "Merged {} into {output} ({stored}) in {seconds:.1} s.",
            report::counted(outcome.counts.total(), noun)
        )?;
    } else {
        writeln!(out, "Packed {read} into {output} ({stored} in all) in {seconds:.1} s.{all}")?;
    }
    report::say(&format!("Before deleting the source: patchlens check {store} --against {source}"));
    report::say(&format!("Look at it with: patchlens {} {store}", if noun == "sample" { "view" } else { "info" }));
    Ok(())
}
