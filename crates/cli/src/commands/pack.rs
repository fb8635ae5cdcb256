//! `patchlens pack`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::DecimalBytes;
use patchlens_dataset::Files;
use patchlens_formats::zarr::Codec;
use patchlens_pack::{Options, Survey};

use super::SourceArguments;
use crate::open::{Hdf5, Opened};
use crate::report::{self, Usage};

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
    /// Replace a store that is there, once the new one is whole
    #[arg(long)]
    overwrite: bool,
}

fn codec_parser() -> impl TypedValueParser<Value = Codec> {
    let find = |name: String| Codec::ALL.into_iter().find(|codec| codec.name() == name).expect("clap checked the name");
    PossibleValuesParser::new(Codec::ALL.map(Codec::name)).map(find)
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let started = Instant::now();
    let (Opened::Files(files), samples) = arguments.source.open(Hdf5::Library)? else {
        return Err(Usage(format!("{} is a store already", arguments.source.source.display())).into());
    };
    let options = Options { output: arguments.output, codec: arguments.codec, overwrite: arguments.overwrite };
    let survey = survey(&files, &samples)?;
    let stored_bytes = write(&files, &survey, &options)?;
    writeln!(
        std::io::stdout(),
        "Packed {} ({}) into {} ({} with levels) in {:.1} s.",
        report::counted(samples.len() as u64, "sample"),
        DecimalBytes(survey.size_bytes()),
        options.output.display(),
        DecimalBytes(stored_bytes),
        started.elapsed().as_secs_f64(),
    )?;
    report::say(&format!("Look at it with: patchlens view {}", report::quoted(&options.output)));
    Ok(())
}

pub(super) fn survey(files: &Files, samples: &[usize]) -> Result<Survey> {
    let bar = report::progress("checking", samples.len() as u64, "{human_pos}/{human_len} samples");
    Ok(Survey::new(files, samples, || bar.inc(1))?)
}

/// Packs with a progress bar, and returns the bytes written.
pub(super) fn write(files: &Files, survey: &Survey, options: &Options) -> Result<u64> {
    let bar = report::progress(
        "packing",
        survey.size_bytes(),
        "{decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}",
    );
    let outcome = patchlens_pack::pack(files, survey, options, &|size_bytes| bar.inc(size_bytes))?;
    drop(bar);
    report::notes(&outcome.notes);
    Ok(outcome.stored_bytes)
}
