//! `patchlens run`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use patchlens_compute::{Graph, Tensor, ValueId};
use patchlens_gpu::{Evaluator, Gpu};
use patchlens_recipe::{Batch, Device, Epoch, Recipe, Setting, Timings};

use super::SourceArguments;
use crate::open::{self, Hdf5};
use crate::report::{self, Usage};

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

/// Threads read side by side and take turns on the GPU, which bounds its memory.
struct SharedGpu(Mutex<Evaluator>);

impl Device for SharedGpu {
    fn evaluate(&self, graph: &Graph, inputs: Vec<Option<Tensor>>, wanted: &[ValueId]) -> Result<Vec<Tensor>, String> {
        let evaluator = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pollster::block_on(evaluator.evaluate(graph, inputs, wanted))
            .map_err(|error| format!("{error}; try --device cpu"))
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let recipe = Recipe::parse(&open::recipe(&arguments.recipe)?, &arguments.settings)?;
    let (opened, samples) = arguments.source.open(Hdf5::InPlace)?;
    let (dataset, skips) = (opened.dataset(), arguments.on_error == OnError::Skip);
    crate::ready::check(&opened, &samples, &recipe, skips, arguments.shuffle)?;

    let gpu = (arguments.device == DeviceKind::Gpu).then(|| pollster::block_on(Gpu::headless()));
    let gpu =
        gpu.transpose().map_err(|error| anyhow::anyhow!("{error}; install a Vulkan driver, or use --device cpu"))?;
    let device = gpu.as_ref().map(|gpu| SharedGpu(Mutex::new(Evaluator::new(gpu))));
    let epoch = Epoch {
        dataset,
        recipe: &recipe,
        samples: &samples,
        seed: arguments.seed,
        epoch: arguments.epoch,
        shuffle: arguments.shuffle,
        limit: arguments.limit,
        skips,
        batch_size: arguments.batch_size,
        threads: arguments.threads.unwrap_or_else(patchlens_recipe::default_threads),
        device: device.as_ref().map(|device| device as &dyn Device),
    };

    arguments.output.as_deref().map(prepare_folder).transpose()?;
    let order = epoch.order()?;
    let bar = crate::progress::bar("running", epoch.example_count(&order), "{human_pos}/{human_len} examples");
    let (started, mut batches, mut examples) = (Instant::now(), 0, 0);
    let (mut flaws, mut skipped) = (BTreeMap::new(), BTreeSet::new());
    let skip = |error: patchlens_recipe::Error| {
        if skipped.insert(error.sample().map(str::to_owned)) {
            bar.suspend(|| report::say(&format!("skipped: {error}")));
        }
        bar.inc(1);
    };
    let timings = epoch.run(&order, skip, |batch| {
        if let Some(folder) = &arguments.output {
            let path = folder.join(format!("batch-{batches:06}.npz"));
            write_batch(batch, &path).with_context(|| format!("{}: cannot write", path.display()))?;
        }
        for (row, flaw) in &batch.flaws {
            flaws.entry(flaw.clone()).or_insert_with(|| (0, batch.ids[*row].clone())).0 += 1;
        }
        (batches, examples) = (batches + 1, examples + batch.ids.len() as u64);
        bar.inc(batch.ids.len() as u64);
        anyhow::Ok(())
    })?;
    let seconds = started.elapsed().as_secs_f64();
    drop(bar);
    let describe = |(flaw, (count, id)): (String, (u64, String))| {
        format!("in {}, the first from {id}, {flaw}", report::counted(count, "example"))
    };
    report::notes(&flaws.into_iter().map(describe).collect::<Vec<_>>());

    anyhow::ensure!(examples > 0 || skipped.is_empty(), "{}: every sample was skipped", dataset.name());
    let mut out = std::io::stdout();
    let mut made = format!("{} in {}", report::counted(examples, "example"), report::counted(batches, "batch"));
    if !skipped.is_empty() {
        made += &format!(", skipping {},", report::counted(skipped.len() as u64, "sample"));
    }
    if let Some(folder) = &arguments.output {
        return Ok(writeln!(out, "Wrote {made} to {} in {seconds:.1} s.", folder.display())?);
    }
    let threads = report::counted(epoch.threads.get() as u64, "thread");
    let on = gpu.map_or(threads.clone(), |gpu| format!("{threads} and {}", gpu.name()));
    writeln!(out, "{made} in {seconds:.3} s: {:.1} examples a second, on {on}", examples as f64 / seconds)?;
    Ok(print_timings(&timings, examples, &mut out)?)
}

/// Batches of an earlier run would be taken for this one's, and are not ours to delete.
fn prepare_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("{}: cannot make the folder", folder.display()))?;
    let is_batch = |name: &str| name.starts_with("batch-") && name.ends_with(".npz");
    if fs::read_dir(folder)?.flatten().any(|entry| is_batch(&entry.file_name().to_string_lossy())) {
        return Err(Usage(format!(
            "{}: batches are already there; remove them, or choose another folder",
            folder.display()
        ))
        .into());
    }
    Ok(())
}

/// A batch gets its name only once it is whole.
fn write_batch(batch: &Batch, path: &Path) -> std::io::Result<()> {
    let unfinished = path.with_added_extension("unfinished");
    let written = fs::File::create(&unfinished).and_then(|file| batch.write_npz(BufWriter::new(file))?.flush());
    written.and_then(|()| fs::rename(&unfinished, path)).inspect_err(|_| drop(fs::remove_file(&unfinished)))
}

fn print_timings(timings: &Timings, examples: u64, out: &mut impl Write) -> std::io::Result<()> {
    let total: f64 = timings.stages().map(|(_, time)| time.as_secs_f64()).sum();
    writeln!(out, "{:>10}  share  stage", "ms each")?;
    timings.stages().try_for_each(|(stage, time)| {
        writeln!(
            out,
            "{:>10.3}  {:>4.0}%  {stage}",
            1e3 * time.as_secs_f64() / examples as f64,
            100.0 * time.as_secs_f64() / total
        )
    })
}
