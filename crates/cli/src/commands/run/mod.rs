//! `patchlens run`, which takes a recipe through one epoch, and writes its batches or reports where the time went.

mod batch_folder;
mod gpu;
mod tally;

use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use batch_folder::BatchFolder;
use gpu::SharedGpu;
use patchlens_engine::Error;
use patchlens_engine::internal::{Driver, Pass, Request, Sampling, SkipPolicy, Weights, default_threads, recipe_named};
use patchlens_recipe::{Device, Setting, Timings};
use tally::Tally;

use super::source::SourceArguments;
use crate::progress;
use crate::report::{self, counted, printing_waits};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// A built-in recipe, such as volume-patches, or a TOML file
    #[arg(long, value_name = "R")]
    recipe: String,
    /// Write DIR/batch-000000.npz and so on [default: write nothing, and report the time in each step]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Change a parameter of the recipe, or with N.KEY an argument of step N; V is TOML, or a bare word
    #[arg(long = "set", value_name = "K=V")]
    settings: Vec<Setting>,
    /// Examples in a batch; the last may have fewer
    #[arg(long, value_name = "N", default_value = "1")]
    batch_size: NonZeroUsize,
    /// Take the examples in an order that depends on the seed and the epoch
    #[arg(long)]
    shuffle: bool,
    /// Draw the examples at random, so that each value of this column comes up equally often
    #[arg(long, value_name = "COLUMN")]
    balance: Option<String>,
    /// Draw the examples at random, each sample as often as its number in this column says
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Give the epoch this many examples [default: as many as the dataset has]
    #[arg(long, value_name = "N")]
    length: Option<NonZeroU64>,
    /// Take this share of the epoch, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    rank: u64,
    /// The number of shares
    #[arg(long, value_name = "N", default_value = "1")]
    world_size: NonZeroU64,
    /// Resume the epoch with this batch, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "on_error")]
    first_batch: u64,
    /// With the epoch and a sample's id, this decides every random draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Each epoch has its own draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    epoch: u64,
    /// Stop after this many examples
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// What a sample that cannot be read or does not fit does to the run
    #[arg(long, value_enum, value_name = "WHAT", default_value = "stop")]
    on_error: OnError,
    /// Where the array steps run
    #[arg(long, value_enum, default_value = "cpu")]
    device: DeviceKind,
    /// The number of threads, which never changes a result [default: one for each core, up to 16]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DeviceKind {
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OnError {
    Stop,
    /// Go on without it, and list it
    Skip,
}

impl Arguments {
    fn request(&self) -> Result<Request> {
        Ok(Request {
            source: self.source.request(),
            more_locations: Vec::new(),
            recipe: recipe_named(&self.recipe)?,
            settings: self.settings.clone(),
            seed: self.seed,
            skip_policy: match self.on_error {
                OnError::Stop => SkipPolicy::Fail,
                OnError::Skip => SkipPolicy::LeaveOut,
            },
        })
    }

    fn pass(&self) -> Pass {
        Pass {
            epoch: self.epoch,
            shuffling: self.shuffle.into(),
            sampler: None,
            rank: self.rank,
            world_size: self.world_size,
            start: self.first_batch.saturating_mul(self.batch_size.get() as u64),
            limit: self.limit,
            batch_size: self.batch_size,
            threads: self.threads.unwrap_or_else(default_threads),
        }
    }

    fn sampling(&self) -> Sampling {
        Sampling {
            balance: self.balance.clone(),
            weights: self.weights.clone().map(Weights::Column),
            length: self.length,
        }
    }
}

/// What an epoch made, and how long that took.
struct FinishedEpoch {
    tally: Tally,
    timings: Timings,
    seconds: f64,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let request = arguments.request()?;
    let mut pass = arguments.pass();
    if pass.rank >= pass.world_size.get() {
        return Err(Error::request(format!("--rank must be below --world-size, which is {}", pass.world_size)).into());
    }
    let checked = report::printing_notes(|notes| request.check(pass.shuffling, printing_waits(), notes))?;
    let gpu = match arguments.device {
        DeviceKind::Cpu => None,
        DeviceKind::Gpu => Some(SharedGpu::open()?),
    };
    let folder = arguments.output.as_deref().map(BatchFolder::create).transpose()?;
    // Counting the examples may read every sample, so it comes after all that can fail quickly.
    let driver = checked.into_driver()?;
    pass.sampler = Some(Arc::new(driver.sampler(&arguments.sampling())?));

    let FinishedEpoch { tally, timings, seconds } = run_epoch(&driver, &pass, gpu.as_ref(), folder.as_ref())?;
    report::notes(tally.warning_summaries());
    ensure!(!tally.has_skipped_everything(), "{}: every sample was skipped", driver.dataset_name());

    let mut out = io::stdout();
    let made = tally.summary();
    if let Some(folder) = &arguments.output {
        return Ok(writeln!(out, "Wrote {made} to {} in {seconds:.1} s.", folder.display())?);
    }
    let mut hardware = counted(pass.threads.get() as u64, "thread");
    if let Some(gpu) = &gpu {
        hardware += &format!(" and {}", gpu.name());
    }
    let rate = tally.example_count() as f64 / seconds;
    writeln!(out, "{made} in {seconds:.3} s: {rate:.1} examples a second, on {hardware}")?;
    Ok(print_timings(&timings, tally.example_count(), &mut out)?)
}

fn run_epoch(
    driver: &Driver,
    pass: &Pass,
    gpu: Option<&SharedGpu>,
    folder: Option<&BatchFolder>,
) -> Result<FinishedEpoch> {
    let share_len = driver.epoch_len(pass).div_ceil(pass.world_size.get());
    let total = share_len.saturating_sub(pass.start).min(pass.limit.unwrap_or(u64::MAX));
    let first_batch = pass.start / pass.batch_size.get() as u64;
    let bar = progress::bar("running", total, "{human_pos}/{human_len} examples");
    let started = Instant::now();
    let mut tally = Tally::default();
    let Tally { made, skipped_samples } = &mut tally;

    let on_left_out = |error: Error| {
        // A sample is named once, however many of its examples fail.
        let is_first = skipped_samples.insert(error.sample_id().unwrap_or_default().to_owned());
        if is_first {
            bar.suspend(|| report::say(format_args!("skipped: {}", error.message())));
        }
        bar.inc(1);
    };
    let device = gpu.map(|gpu| gpu as &dyn Device);
    let timings = driver.run(pass, device, on_left_out, |batch| {
        if let Some(folder) = folder {
            folder.write(first_batch + made.batch_count, batch)?;
        }
        made.add(batch);
        bar.inc(batch.ids.len() as u64);
        anyhow::Ok(())
    })?;
    Ok(FinishedEpoch { tally, timings, seconds: started.elapsed().as_secs_f64() })
}

fn print_timings(timings: &Timings, example_count: u64, out: &mut impl Write) -> io::Result<()> {
    let total_seconds: f64 = timings.stages().map(|(_, time)| time.as_secs_f64()).sum();
    writeln!(out, "{:>10}  share  stage", "ms each")?;
    for (stage, time) in timings.stages() {
        let milliseconds_each = 1e3 * time.as_secs_f64() / example_count as f64;
        let percent = 100.0 * time.as_secs_f64() / total_seconds;
        writeln!(out, "{milliseconds_each:>10.3}  {percent:>4.0}%  {stage}")?;
    }
    Ok(())
}
