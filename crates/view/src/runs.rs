//! What the Runs tab makes of a list of runs.

use std::cmp::Ordering;

use crate::{count_text, duration_text, short_number};
use patchlens_protocol::{RunInfo, SnapshotInfo};

/// With no more runs than this, all are chosen at first.
const FEW_RUNS: usize = 7;

pub const COLUMNS: [&str; 8] = ["run", "dataset", "size", "gamma", "kimg", "own time", "last FID", "best FID"];

/// The tab's part of a link. Runs go by their folders.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunsView {
    /// If absent, a few runs or the forebears of the best.
    pub chosen: Option<Vec<String>>,
    /// Whose snapshots are shown. If absent, those of the best.
    pub focus: Option<String>,
    /// One of [`COLUMNS`], after `-` to run backwards.
    pub order: String,
    /// A metric or a statistic, in place of FID.
    pub figure: Option<String>,
    pub by_time: bool,
    /// If absent, it follows the values.
    pub is_log: Option<bool>,
    /// The cumulative kimg of the grid. If absent, that of the best snapshot.
    pub kimg: Option<u64>,
    /// The first column and row, and how many of each.
    pub span: Option<[u64; 4]>,
    /// The cell that is followed over time.
    pub follow: Option<[u64; 2]>,
}

/// A moment of a run or of one of its forebears.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub run: usize,
    pub iteration: u64,
    pub kimg: u64,
    /// The key of its grid of samples.
    pub grid: Option<String>,
    pub snapshot: Option<SnapshotInfo>,
}

/// What the table of runs shows of one run.
pub trait RunSummary {
    fn best(&self) -> Option<(u64, f64)>;
    fn cells(&self) -> [(String, Option<f64>); 8];
}

impl RunSummary for RunInfo {
    fn best(&self) -> Option<(u64, f64)> {
        self.snapshots
            .iter()
            .filter_map(|snapshot| Some((snapshot.iteration, snapshot.fid.filter(|&fid| fid >= 0.0)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// For each of [`COLUMNS`], its text and what it is sorted by.
    fn cells(&self) -> [(String, Option<f64>); 8] {
        let (number, text) = (
            |value: Option<f64>, text: fn(f64) -> String| (value.map_or("–".into(), text), value),
            |text: &str| (text.to_owned(), None),
        );
        [
            text(if self.folder.is_empty() { &self.name } else { self.folder.trim_end_matches('/') }),
            text(self.dataset.as_deref().unwrap_or("–")),
            number(self.resolution.map(|side| side as f64), short_number),
            number(self.gamma, short_number),
            number(self.snapshots.last().map(|snapshot| (self.kimg_offset + snapshot.iteration) as f64), count_text),
            number(self.seconds, duration_text),
            number(self.snapshots.iter().rev().find_map(|snapshot| snapshot.fid), short_number),
            number(self.best().map(|(_, fid)| fid), short_number),
        ]
    }
}

/// What has no value comes last either way.
pub fn sorted(runs: &[RunInfo], order: &str) -> Vec<usize> {
    let column = COLUMNS.iter().position(|name| *name == order.trim_start_matches('-')).unwrap_or(0);
    let (mut numbers, cells) =
        (Vec::from_iter(0..runs.len()), Vec::from_iter(runs.iter().map(|run| run.cells()[column].clone())));
    let directed = |ordering: Ordering| if order.starts_with('-') { ordering.reverse() } else { ordering };
    numbers.sort_by(|&a, &b| match (cells[a].1, cells[b].1) {
        _ if column == 0 => directed(a.cmp(&b)),
        (Some(first), Some(second)) => directed(first.total_cmp(&second)),
        (None, None) => directed(cells[a].0.cmp(&cells[b].0)),
        (first, second) => first.is_none().cmp(&second.is_none()),
    });
    numbers
}

/// Each run after its parent, with its depth.
pub fn tree(runs: &[RunInfo]) -> Vec<(usize, usize)> {
    let children = |parent: Option<usize>| {
        (0..runs.len()).rev().filter(move |&number| runs[number].parent.map(|(own, _)| own) == parent)
    };
    let (mut lines, mut waiting) = (Vec::new(), Vec::from_iter(children(None).map(|number| (number, 0))));
    while let Some((number, depth)) = waiting.pop() {
        lines.push((number, depth));
        waiting.extend(children(Some(number)).map(|child| (child, depth + 1)));
    }
    lines
}

/// A run and then its forebears, each with the last iteration that leads to it.
fn lineage(runs: &[RunInfo], number: usize) -> impl Iterator<Item = (usize, u64)> {
    std::iter::successors(Some((number, u64::MAX)), |&(number, _)| runs[number].parent)
}

/// In order. Where a run resumes, its own start stands for its parent's snapshot unless it has no grid.
pub fn frames(runs: &[RunInfo], number: usize) -> Vec<Frame> {
    let mut frames = std::collections::BTreeMap::<u64, Frame>::new();
    for (number, last) in lineage(runs, number) {
        let run = &runs[number];
        let iterations = run
            .fakes
            .iter()
            .map(|(iteration, _)| *iteration)
            .chain(run.snapshots.iter().map(|snapshot| snapshot.iteration));
        for iteration in iterations.filter(|&iteration| iteration <= last) {
            let grid =
                run.fakes.iter().find(|(own, _)| *own == iteration).map(|(_, name)| format!("{}{name}", run.folder));
            let snapshot = run.snapshots.iter().find(|snapshot| snapshot.iteration == iteration).cloned();
            let frame = Frame { run: number, iteration, kimg: run.kimg_offset + iteration, grid, snapshot };
            if frames.get(&frame.kimg).is_none_or(|known| known.grid.is_none() && frame.grid.is_some()) {
                frames.insert(frame.kimg, frame);
            }
        }
    }
    frames.into_values().collect()
}

/// Each option that differs, with each chosen run's value. Of one run, every option.
pub fn differences(runs: &[&RunInfo]) -> Vec<(String, Vec<Option<String>>)> {
    let mut rows: Vec<(String, Vec<Option<String>>)> = Vec::new();
    for (number, (name, value)) in
        runs.iter().enumerate().flat_map(|(number, run)| run.options.iter().map(move |option| (number, option)))
    {
        let place = rows.iter().position(|(other, _)| other == name).unwrap_or(rows.len());
        rows.extend((place == rows.len()).then(|| (name.clone(), vec![None; runs.len()])));
        rows[place].1[number] = Some(value.clone());
    }
    rows.retain(|(name, values)| {
        runs.len() == 1 || name != "run_dir" && values.iter().any(|value| *value != values[0])
    });
    rows
}

impl RunsView {
    fn best(runs: &[RunInfo]) -> Option<usize> {
        let fids = runs.iter().enumerate().filter_map(|(number, run)| Some((number, run.best()?.1)));
        fids.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(number, _)| number).or(runs.len().checked_sub(1))
    }

    pub fn focused(&self, runs: &[RunInfo]) -> Option<usize> {
        runs.iter().position(|run| Some(&run.folder) == self.focus.as_ref()).or_else(|| Self::best(runs))
    }

    /// In order.
    pub fn numbers(&self, runs: &[RunInfo]) -> Vec<usize> {
        let line =
            Vec::from_iter(Self::best(runs).into_iter().flat_map(|best| lineage(runs, best)).map(|(number, _)| number));
        let is_chosen = |number: &usize| {
            self.chosen.as_ref().map_or(runs.len() <= FEW_RUNS || line.contains(number), |chosen| {
                chosen.contains(&runs[*number].folder)
            })
        };
        (0..runs.len()).filter(is_chosen).collect()
    }

    pub fn toggle(&mut self, runs: &[RunInfo], number: usize) {
        let before = self.numbers(runs);
        self.chosen = Some(
            (0..runs.len())
                .filter(|other| before.contains(other) != (*other == number))
                .map(|other| runs[other].folder.clone())
                .collect(),
        );
    }
}
