//! `patchlens pack`, which converts a source to a store. This module has its flags, and `summary` prints the result.

mod summary;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use patchlens_engine::internal::{MIN_MEMORY_BYTES, PackResult, Packer};
use patchlens_formats::zarr::Codec;
use patchlens_pack::{Existing, Options, Share};

use super::source::SourceArguments;
use crate::progress::StageBars;
use crate::report::{self, printing_waits};

const MAX_PARTS: u64 = 100_000;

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
    #[arg(long, value_name = "I/N", value_parser = parse_part, conflicts_with = "merge")]
    part: Option<Share>,
    /// Make the store from the parts, once they have all finished
    #[arg(long)]
    merge: bool,
    /// Keep within this much memory, such as 2GB [default: 512MB]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,
}

fn codec_parser() -> impl TypedValueParser<Value = Codec> {
    let find = |name: String| Codec::ALL.into_iter().find(|codec| codec.name() == name).expect("clap checked the name");
    PossibleValuesParser::new(Codec::ALL.map(Codec::name)).map(find)
}

fn parse_part(text: &str) -> Result<Share, &'static str> {
    const EXPECTED: &str = "expected a part and their count, from 1/8 to 8/8 for eight of them";
    let (number, count) = text.split_once('/').ok_or(EXPECTED)?;
    let number: u64 = number.trim().parse().map_err(|_| EXPECTED)?;
    let count: u64 = count.trim().parse().map_err(|_| EXPECTED)?;
    if count > MAX_PARTS || !(1..=count).contains(&number) {
        return Err(EXPECTED);
    }
    Ok(Share::Part { number, count })
}

fn parse_memory(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= MIN_MEMORY_BYTES => Ok(size.as_u64()),
        _ => Err(format!("expected a size of at least {}MB", MIN_MEMORY_BYTES / 1_000_000)),
    }
}

impl Arguments {
    fn options(&self) -> Options {
        let existing = if self.resume {
            Existing::Resume
        } else if self.overwrite {
            Existing::Overwrite
        } else {
            Existing::Refuse
        };
        let share = match self.part {
            Some(part) => part,
            None if self.merge => Share::Merge,
            None => Share::Whole,
        };
        Options {
            output: self.output.clone(),
            codec: self.codec,
            existing,
            share,
            skips_unsupported: self.skip_unsupported,
            memory_bytes: self.memory,
            is_dry_run: self.dry_run,
        }
    }

    /// Whether the same command would refuse to run again after a failure, until `--resume` is added.
    fn needs_resume_to_go_on(&self) -> bool {
        !self.dry_run && !self.merge && !self.resume && self.part.is_none()
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let packer = Packer::new(arguments.source.request(), arguments.options())?;
    let result = pack_and_summarise(&packer, &arguments);
    if result.is_err() && packer.has_resumable_work() && arguments.needs_resume_to_go_on() {
        report::note("what has been packed is kept; to go on from there, run this again with --resume");
    }
    result
}

fn pack_and_summarise(packer: &Packer, arguments: &Arguments) -> Result<()> {
    let started = Instant::now();
    let bars = StageBars::default();
    let packed = packer.run(printing_waits(), &bars)?;
    // Clear the last progress bar before anything else is printed.
    drop(bars);
    match &packed.result {
        PackResult::Estimated(estimate) => summary::print_estimate(estimate, packed.unit, &arguments.output),
        PackResult::Packed(outcome) => summary::print_outcome(outcome, packed.unit, arguments, started.elapsed()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_counted_from_one() {
        assert!(parse_part(" 8 / 8") == Ok(Share::Part { number: 8, count: 8 }));
        for text in ["0/8", "9/8", "3", "a/8", "1/100001"] {
            assert!(parse_part(text).is_err(), "{text}");
        }
    }
}
