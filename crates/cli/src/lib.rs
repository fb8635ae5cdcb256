//! The commands and the server. They parse arguments, call the other crates and report; they hold no array
//! arithmetic and know no file format.

mod commands;
#[doc(hidden)]
pub mod embed;
mod open;
mod packable;
mod place;
mod progress;
mod ready;
mod report;
mod server;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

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

/// Runs a command line, and returns its exit status: 0, 1 for bad data, or 2 for bad usage.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(error) => {
            error.print().ok();
            return error.exit_code() as u8;
        }
    };
    let outcome = match command {
        Command::View(arguments) => commands::view::run(arguments),
        Command::Pack(arguments) => commands::pack::run(arguments),
        Command::Run(arguments) => commands::run::run(arguments),
        Command::Info(arguments) => commands::info::run(arguments),
        Command::Check(arguments) => commands::check::run(arguments),
        Command::Runs(arguments) => commands::runs::run(arguments),
        Command::Init(arguments) => commands::init::run(arguments),
        Command::Demo(arguments) => commands::demo::run(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "patchlens", &mut script);
            std::io::stdout().write_all(&script).map_err(Into::into)
        }
    };
    outcome.map_or_else(report::failure, |()| 0)
}
