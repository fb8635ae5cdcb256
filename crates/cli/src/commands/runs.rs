//! `patchlens runs`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use patchlens_formats::{Folder, Source};
use patchlens_runs::{Run, Runs};
use patchlens_view::{duration_text, short_number};

use crate::place::Place;
use crate::report;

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

/// A parent that lies where its path says, unless that is the `known` one, or else beside `top`.
fn elsewhere(folder: &str, known: Option<&Run>, top: &Path) -> Option<Run> {
    let beside = top.canonicalize().ok()?.with_file_name(folder.rsplit(['/', '\\']).next()?);
    let path =
        [folder.into()].into_iter().chain(known.is_none().then_some(beside)).find(|path: &PathBuf| path.is_dir())?;
    if known.is_some_and(|known| Path::new(&known.path).canonicalize().ok() == path.canonicalize().ok()) {
        return None;
    }
    let source = Folder::open(&path).ok()?;
    Some(Run::read(&source, "", &source.children("").ok()?))
}

pub(crate) fn open(folder: &Path) -> Result<Runs> {
    let place = Place::open(folder, &[])?;
    let name = place.path.display();
    anyhow::ensure!(!place.is_file(), "{name}: this is a file; give the folder of a run, or one that holds runs");
    let runs = Runs::open(&*place.source, |parent, known| elsewhere(parent, known, &place.path))?;
    report::notes(&runs.notes);
    anyhow::ensure!(
        !runs.own().is_empty(),
        "{name}: no run is here, or up to three folders down; a run has training_options.json, metrics or snapshots"
    );
    Ok(runs)
}

pub(crate) fn run(Arguments { folder, all, json }: Arguments) -> Result<()> {
    let runs = open(&folder)?;
    let shown = Vec::from_iter(runs.own().iter().filter(|run| all || !run.snapshots.is_empty()));
    let label = |run: &Run| {
        Some(run.folder.trim_end_matches('/'))
            .filter(|folder| !folder.is_empty())
            .unwrap_or(&run.name)
            .replace(char::is_control, "?")
    };
    report::notes(&Vec::from_iter(shown.iter().flat_map(|run| {
        run.notes.iter().map(|note| format!("{}: {}", label(run), note.replace(char::is_control, "?")))
    })));
    let hidden = (runs.own().len() - shown.len()) as u64;
    report::notes(
        (hidden > 0)
            .then(|| format!("--all also lists {} with no snapshot", report::counted(hidden, "run")))
            .as_slice(),
    );
    if json {
        return Ok(writeln!(
            std::io::stdout(),
            "{:#}",
            serde_json::Value::from_iter(shown.iter().map(|run| runs.json(run)))
        )?);
    }
    let mut table = tabwriter::TabWriter::new(std::io::stdout());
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
            run.best().map(|(snapshot, _)| run.id_of(snapshot.iteration)),
        ];
        writeln!(
            table,
            "{}",
            cells.map(|cell| cell.map_or("-".into(), |text| text.replace(char::is_control, "?"))).join("\t")
        )?;
    }
    Ok(table.flush()?)
}
