//! `patchlens runs`, which lists StyleGAN training runs as a table or as JSON.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use patchlens_engine::internal::{Location, open_runs};
use patchlens_runs::{Run, Runs};
use patchlens_view::{duration_text, short_number};

use crate::report::{self, counted, printable, printing_waits};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// One run, or a folder that holds runs: a path or a URL
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Also list the runs that have no snapshot
    #[arg(long)]
    all: bool,
    /// Print JSON, with each run's options and snapshots
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let location = Location::open(&arguments.folder, &[], printing_waits())?;
    let runs = report::printing_notes(|notes| open_runs(&location, notes))?;
    let shown = Vec::from_iter(runs.own().iter().filter(|run| arguments.all || !run.snapshots.is_empty()));

    for run in &shown {
        for note in &run.notes {
            report::note(format_args!("{}: {}", label(run), printable(note)));
        }
    }
    let hidden_count = runs.own().len() - shown.len();
    if hidden_count > 0 {
        report::note(format_args!("--all also lists {} with no snapshot", counted(hidden_count as u64, "run")));
    }

    if arguments.json {
        let json = serde_json::Value::from_iter(shown.iter().map(|run| runs.json(run)));
        return Ok(writeln!(io::stdout(), "{json:#}")?);
    }
    Ok(print_table(&runs, &shown)?)
}

/// A run's path relative to the listed folder, or its name if the listed folder is the run itself.
fn label(run: &Run) -> String {
    let folder = run.folder.trim_end_matches('/');
    printable(if folder.is_empty() { &run.name } else { folder })
}

fn print_table(runs: &Runs, shown: &[&Run]) -> io::Result<()> {
    let mut table = tabwriter::TabWriter::new(io::stdout());
    writeln!(table, "run\tdataset\tsize\tgamma\tresumed from\tkimg\town time\tlast FID\tbest FID\tbest snapshot")?;
    for run in shown {
        let cells = [
            Some(label(run)),
            run.dataset().map(Into::into),
            run.resolution().map(|side| side.to_string()),
            run.gamma().map(short_number),
            runs.resumed_from(run),
            run.snapshots.last().map(|snapshot| (run.kimg_offset + snapshot.iteration).to_string()),
            run.seconds_until(u64::MAX).map(duration_text),
            run.fids().last().map(|(_, fid)| short_number(fid)),
            run.best().map(|(_, fid)| short_number(fid)),
            run.best().map(|(snapshot, _)| run.snapshot_id(snapshot.iteration)),
        ];
        let texts = cells.map(|cell| printable(cell.as_deref().unwrap_or("-")));
        writeln!(table, "{}", texts.join("\t"))?;
    }
    table.flush()
}
