//! The `patchlens` command: its flags, what it prints, and the viewer's server.
//!
//! The work is done by `patchlens-engine` and the crates below it. This one holds no array arithmetic and knows no
//! file format. It is a library so that the Python package can be the same command.

mod commands;
mod progress;
mod report;
mod server;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};
use patchlens_engine::internal::within_memory;
use patchlens_hint::Message;

/// See exactly what your model will see, then get the same bytes in training.
#[derive(Parser)]
#[command(name = "patchlens", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  patchlens demo
  patchlens pack scans/ -o scans.zarr
  patchlens view scans.zarr
  patchlens run scans.zarr --recipe volume-patches --set shape=64 -o batches/";

#[derive(Subcommand)]
enum Command {
    /// Browse a dataset, and see what a recipe makes of it
    #[command(after_help = "Examples:
  patchlens view scans/
  patchlens view scans.zarr --recipe volume-patches --where split=train")]
    View(commands::view::Arguments),
    /// Convert a dataset to a Zarr store that is fast to browse and to train from
    #[command(after_help = "Examples:
  patchlens pack scans/ -o scans.zarr --dry-run
  patchlens pack scans/ -o scans.zarr
  patchlens pack any.h5 -o any.zarr --layout tree")]
    Pack(commands::pack::Arguments),
    /// Run a recipe, and write its batches or time it
    #[command(after_help = "Examples:
  patchlens run scans.zarr --recipe volume-patches --set shape=64 -o batches/
  patchlens run photos/ --recipe image-tiles --batch-size 4 --limit 100")]
    Run(commands::run::Arguments),
    /// Describe a dataset
    #[command(after_help = "Examples:
  patchlens info scans/
  patchlens info scans.zarr --where split=train --json")]
    Info(commands::info::Arguments),
    /// Find what is wrong with a dataset's samples, and verify a store's every checksum
    #[command(after_help = "Examples:
  patchlens check scans/
  patchlens check scans.zarr --against scans/")]
    Check(commands::check::Arguments),
    /// Measure each channel's mean and spread, the spacings, the shapes and the classes
    #[command(after_help = "Examples:
  patchlens stats scans/
  patchlens stats scans/ --with folds.csv --where 'fold!=0' --json")]
    Stats(commands::stats::Arguments),
    /// Write a table that puts each sample in a fold, or in a share such as train or test
    #[command(after_help = "Examples:
  patchlens split scans/ --folds 5 --group patient --stratify dx -o folds.csv
  patchlens split photos/ --shares train=0.8,test=0.2 -o split.csv")]
    Split(commands::split::Arguments),
    /// Compare predicted masks with the true ones: Dice, IoU, Hausdorff distance and surface Dice
    #[command(after_help = "Examples:
  patchlens score scans/ --with prediction=out/ -o scores.csv
  patchlens score scans/ --with prediction=out/ --with folds.csv --by fold")]
    Score(commands::score::Arguments),
    /// List StyleGAN training runs, with their last and best FID
    #[command(after_help = "Examples:
  patchlens runs training-runs/ --all")]
    Runs(commands::runs::Arguments),
    /// Write the layout that fits a source, or a built-in recipe, to edit
    #[command(after_help = "Examples:
  patchlens init scans/ -o scans/dataset.toml
  patchlens init scans/ --recipe volume-patches -o recipe.toml")]
    Init(commands::init::Arguments),
    /// Generate small datasets of every kind, and view one
    #[command(after_help = "Examples:
  patchlens demo sets/")]
    Demo(commands::demo::Arguments),
    /// Print a shell's completions; in ~/.bashrc, for one: source <(patchlens completions bash)
    Completions { shell: clap_complete::Shell },
}

/// How a command ended. Whatever it had to say has been printed.
pub struct Exit {
    /// 0 for success, 1 for bad data, or 2 for bad usage.
    pub status: u8,
    /// The error, if the flags parsed and the command then failed. Its hints stay as values, for the caller to word.
    pub error: Option<Message>,
}

impl Exit {
    const SUCCESS: Self = Self { status: 0, error: None };
}

/// Runs a command line, whose first word is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> Exit {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        // clap also reports `--help` and `--version` as errors, with a status of 0.
        Err(error) => {
            error.print().ok();
            return Exit { status: error.exit_code() as u8, error: None };
        }
    };
    match within_memory(|| run(command)) {
        Ok(()) => Exit::SUCCESS,
        Err(error) => report::failure(error),
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::View(arguments) => commands::view::run(arguments),
        Command::Pack(arguments) => commands::pack::run(arguments),
        Command::Run(arguments) => commands::run::run(arguments),
        Command::Info(arguments) => commands::info::run(arguments),
        Command::Check(arguments) => commands::check::run(arguments),
        Command::Stats(arguments) => commands::stats::run(arguments),
        Command::Split(arguments) => commands::split::run(arguments),
        Command::Score(arguments) => commands::score::run(arguments),
        Command::Runs(arguments) => commands::runs::run(arguments),
        Command::Init(arguments) => commands::init::run(arguments),
        Command::Demo(arguments) => commands::demo::run(arguments),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if it cannot write, so it is given memory and not a pipe that may close.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "patchlens", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
