//! What the Runs tab makes of a list of StyleGAN runs: their table, their family tree, their timelines and their
//! differences.
//!
//! A run is known here by its index in the list. Training is measured in kimg, thousands of real images shown.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use patchlens_protocol::{RunInfo, RunParent, SnapshotInfo};

use crate::names::telling_part;
use crate::text::{count_text, duration_text, short_number};

/// With no more runs than this, all are chosen at first.
const FEW_RUNS: usize = 7;

/// The titles of the table's columns. "size" is the images' resolution, and "own time" is the run's training time
/// without that of the runs that it resumed from.
pub const COLUMNS: [&str; 8] = ["run", "dataset", "size", "gamma", "kimg", "own time", "last FID", "best FID"];

/// What the table shows for a value that is not known.
const UNKNOWN: &str = "–";

/// A run's short name has at most this many characters.
const SHORT_NAME_CHARS: usize = 20;

/// The user's choices in the Runs tab, which are saved in the page's URL. Runs are named by their folders and not by
/// index, so that a link still works after more runs are added.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunsView {
    /// The runs in the chart. The default is every run if there are at most `FEW_RUNS`, and otherwise the best run and
    /// its ancestors.
    pub chosen: Option<Vec<String>>,
    /// The run whose snapshots are shown. By default it is the best one.
    pub focus: Option<String>,
    /// The one of [`COLUMNS`] that the table is sorted by, prefixed with `-` for descending order.
    pub order: String,
    /// The metric or statistic that the chart shows in place of FID.
    pub metric: Option<String>,
    /// Whether the chart runs over hours instead of kimg.
    pub by_time: bool,
    /// Whether the chart has a log scale. By default that follows the values.
    pub is_log: Option<bool>,
    /// Whether the chart's scale takes in the runs that have diverged.
    pub fits_diverged: bool,
    /// The cumulative kimg of the grid of samples that is shown. By default it is that of the best snapshot.
    pub kimg: Option<u64>,
    /// The cells of that grid that are shown: the first column and row, and then how many of each.
    pub cells: Option<[u64; 4]>,
    /// The column and the row of the cell that is followed over time.
    pub followed_cell: Option<[u64; 2]>,
}

/// A run's snapshot with the lowest FID.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BestSnapshot {
    /// The kimg at the snapshot, counted from the start of its own run.
    pub iteration: u64,
    pub fid: f64,
}

/// The best of a run's snapshots. A negative FID can only come from numerical failure, so it never wins.
pub fn best_snapshot(run: &RunInfo) -> Option<BestSnapshot> {
    let candidates = run.snapshots.iter().filter_map(|snapshot| match snapshot.fid {
        Some(fid) if fid >= 0.0 => Some(BestSnapshot { iteration: snapshot.iteration, fid }),
        _ => None,
    });
    candidates.min_by(|a, b| a.fid.total_cmp(&b.fid))
}

/// One cell of the table of runs.
#[derive(Clone, Debug, PartialEq)]
pub struct TableCell {
    pub text: String,
    /// The value that the cell is sorted by, if it holds a number.
    pub number: Option<f64>,
}

impl TableCell {
    fn of_text(text: &str) -> Self {
        Self { text: text.to_owned(), number: None }
    }

    fn of_number(number: Option<f64>, format: fn(f64) -> String) -> Self {
        Self { text: number.map_or(UNKNOWN.into(), format), number }
    }
}

/// A run's folder within the source, or its name if it is the source.
pub fn path_of(run: &RunInfo) -> String {
    if run.folder.is_empty() { run.name.clone() } else { run.folder.trim_end_matches('/').to_owned() }
}

/// As much of a run's name as tells it from the others. If two runs have one name, their folders are part of it.
pub fn telling_name(runs: &[RunInfo], index: usize, max_chars: usize) -> String {
    let namesakes = runs.iter().filter(|other| runs.get(index).is_some_and(|run| run.name == other.name)).count();
    telling_part(runs, index, |run| if namesakes > 1 { path_of(run) } else { run.name.clone() }, max_chars)
}

/// Replaces each short name that is long, or that two runs share, as the numbers in two folders of runs do.
pub fn distinguish_short_names(runs: &mut [RunInfo]) {
    let names = Vec::from_iter(runs.iter().map(|run| run.short_name.clone()));
    for (index, name) in names.iter().enumerate() {
        if name.chars().count() > SHORT_NAME_CHARS || names.iter().filter(|other| *other == name).count() > 1 {
            runs[index].short_name = telling_name(runs, index, SHORT_NAME_CHARS);
        }
    }
}

/// A run's cell in each of the [`COLUMNS`].
pub fn table_row(run: &RunInfo) -> [TableCell; COLUMNS.len()] {
    let total_kimg = run.snapshots.last().map(|snapshot| (run.kimg_offset + snapshot.iteration) as f64);
    let last_fid = run.snapshots.iter().rev().find_map(|snapshot| snapshot.fid);
    [
        TableCell::of_text(&path_of(run)),
        TableCell::of_text(run.dataset.as_deref().unwrap_or(UNKNOWN)),
        TableCell::of_number(run.resolution.map(|side| side as f64), short_number),
        TableCell::of_number(run.gamma, short_number),
        TableCell::of_number(total_kimg, count_text),
        TableCell::of_number(run.seconds, duration_text),
        TableCell::of_number(last_fid, short_number),
        TableCell::of_number(best_snapshot(run).map(|best| best.fid), short_number),
    ]
}

/// The runs' indices in the table's `order`. A run that lacks the column's value comes last in either direction.
pub fn sorted(runs: &[RunInfo], order: &str) -> Vec<usize> {
    let column = COLUMNS.iter().position(|title| *title == order.trim_start_matches('-')).unwrap_or(0);
    let cells = Vec::from_iter(runs.iter().map(|run| table_row(run)[column].clone()));
    let directed = |ordering: Ordering| if order.starts_with('-') { ordering.reverse() } else { ordering };
    let is_unknown = |run: usize| cells[run].text == UNKNOWN;
    let mut indices = Vec::from_iter(0..runs.len());
    indices.sort_by(|&a, &b| match (cells[a].number, cells[b].number) {
        // The list is already in the natural order of the runs' names.
        _ if column == 0 => directed(a.cmp(&b)),
        (Some(first), Some(second)) => directed(first.total_cmp(&second)),
        (None, None) => is_unknown(a).cmp(&is_unknown(b)).then(directed(cells[a].text.cmp(&cells[b].text))),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
    });
    indices
}

/// A run's row in the family tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LineageRow {
    pub run: usize,
    /// How many ancestors the run has.
    pub depth: usize,
}

/// The family tree from top to bottom: each run is followed by those that resumed from it.
pub fn tree(runs: &[RunInfo]) -> Vec<LineageRow> {
    // The rows wait on a stack, so children are pushed last first.
    let children = |parent: Option<usize>, depth: usize| {
        let is_child = move |run: &usize| runs[*run].parent.map(|own| own.run) == parent;
        (0..runs.len()).rev().filter(is_child).map(move |run| LineageRow { run, depth })
    };
    let mut rows = Vec::new();
    let mut waiting = Vec::from_iter(children(None, 0));
    while let Some(row) = waiting.pop() {
        rows.push(row);
        waiting.extend(children(Some(row.run), row.depth + 1));
    }
    rows
}

/// Yields `run` itself, then its parent, and so on. Each item's `iteration` is where its child resumed from it, so any
/// later snapshots are not part of this history. `run` has no such cut-off, and gets `u64::MAX`.
fn ancestry(runs: &[RunInfo], run: usize) -> impl Iterator<Item = RunParent> {
    std::iter::successors(Some(RunParent { run, iteration: u64::MAX }), |descendant| runs[descendant.run].parent)
}

/// A moment in the training of a run or of one of its ancestors, at which a snapshot or a grid of samples was saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub run: usize,
    /// The kimg counted from the start of that run alone.
    pub iteration: u64,
    /// The cumulative kimg, which includes the training of the run's ancestors.
    pub kimg: u64,
    /// The path within the source of the grid of generated images, if one was saved.
    pub grid: Option<String>,
    pub snapshot: Option<SnapshotInfo>,
}

impl Frame {
    fn new(runs: &[RunInfo], index: usize, iteration: u64) -> Self {
        let run = &runs[index];
        let grid = run.fakes.get(&iteration).map(|name| format!("{}{name}", run.folder));
        let snapshot = run.snapshots.iter().find(|snapshot| snapshot.iteration == iteration).cloned();
        Self { run: index, iteration, kimg: run.kimg_offset + iteration, grid, snapshot }
    }
}

/// The timeline that leads to the end of a run, in order. A resumed run's first frame has the same cumulative kimg as
/// the parent's snapshot that it resumed from. The resumed run's frame is kept, and shows the parent's grid if it has
/// none.
pub fn frames(runs: &[RunInfo], run: usize) -> Vec<Frame> {
    let mut frames_by_kimg = BTreeMap::<u64, Frame>::new();
    // Descendants come first, so a frame that is already in the map is from a later run.
    for ancestor in ancestry(runs, run) {
        let RunInfo { fakes, snapshots, .. } = &runs[ancestor.run];
        let iterations = fakes.keys().copied().chain(snapshots.iter().map(|snapshot| snapshot.iteration));
        for iteration in iterations.filter(|&iteration| iteration <= ancestor.iteration) {
            let frame = Frame::new(runs, ancestor.run, iteration);
            let kept = frames_by_kimg.entry(frame.kimg).or_insert_with(|| frame.clone());
            kept.grid = kept.grid.take().or(frame.grid);
        }
    }
    frames_by_kimg.into_values().collect()
}

/// The cumulative kimg of the run's own frame that is nearest to `kimg`, if it has a frame. An ancestor's may be nearer.
pub fn nearest_own_frame(runs: &[RunInfo], run: usize, kimg: f64) -> Option<u64> {
    let own = frames(runs, run).into_iter().filter(|frame| frame.run == run).map(|frame| frame.kimg);
    let distance = |frame_kimg: u64| (frame_kimg as f64 - kimg).abs();
    own.min_by(|&a, &b| distance(a).total_cmp(&distance(b))).filter(|_| kimg.is_finite())
}

/// A training option, and its value in each of the runs that are compared.
#[derive(Clone, Debug, PartialEq)]
pub struct OptionRow {
    pub name: String,
    pub values: Vec<Option<String>>,
}

/// The options in which some runs differ, other than their own folder. For a single run, it is all of its options.
pub fn differences(runs: &[&RunInfo]) -> Vec<OptionRow> {
    let mut rows: Vec<OptionRow> = Vec::new();
    for (column, run) in runs.iter().enumerate() {
        for (name, value) in &run.options {
            let row = rows.iter().position(|row| row.name == *name).unwrap_or(rows.len());
            if row == rows.len() {
                rows.push(OptionRow { name: name.clone(), values: vec![None; runs.len()] });
            }
            rows[row].values[column] = Some(value.clone());
        }
    }
    if runs.len() != 1 {
        rows.retain(|row| row.name != "run_dir" && row.values.iter().any(|value| *value != row.values[0]));
    }
    rows
}

/// The run with the lowest FID, or the last run if none has an FID.
fn best_run(runs: &[RunInfo]) -> Option<usize> {
    let fids = runs.iter().enumerate().filter_map(|(index, run)| Some((index, best_snapshot(run)?.fid)));
    match fids.min_by(|(_, a), (_, b)| a.total_cmp(b)) {
        Some((index, _)) => Some(index),
        None => runs.len().checked_sub(1),
    }
}

impl RunsView {
    /// The run whose snapshots are shown.
    pub fn focused(&self, runs: &[RunInfo]) -> Option<usize> {
        runs.iter().position(|run| Some(&run.folder) == self.focus.as_ref()).or_else(|| best_run(runs))
    }

    /// The runs in the chart, in the order of the list.
    pub fn chosen_runs(&self, runs: &[RunInfo]) -> Vec<usize> {
        let all = 0..runs.len();
        match (&self.chosen, best_run(runs)) {
            (Some(folders), _) => all.filter(|&run| folders.contains(&runs[run].folder)).collect(),
            (None, Some(best)) if runs.len() > FEW_RUNS => {
                all.filter(|&run| ancestry(runs, best).any(|ancestor| ancestor.run == run)).collect()
            }
            (None, _) => all.collect(),
        }
    }

    /// Adds a run to the chart, or takes it out if it is there.
    pub fn toggle(&mut self, runs: &[RunInfo], run: usize) {
        let mut chosen = self.chosen_runs(runs);
        match chosen.binary_search(&run) {
            Ok(position) => {
                chosen.remove(position);
            }
            Err(position) => chosen.insert(position, run),
        }
        self.chosen = Some(chosen.into_iter().map(|run| runs[run].folder.clone()).collect());
    }
}

#[test]
fn unknown_cells_are_last_in_either_direction() {
    let run = |dataset: Option<&str>, gamma| RunInfo { dataset: dataset.map(Into::into), gamma, ..RunInfo::default() };
    let runs = [run(None, None), run(Some("b"), Some(2.0)), run(Some("a"), Some(1.0))];
    assert_eq!(["dataset", "gamma"].map(|order| sorted(&runs, order)), [[2, 1, 0]; 2]);
    assert_eq!(["-dataset", "-gamma"].map(|order| sorted(&runs, order)), [[1, 2, 0]; 2]);
}

#[test]
fn runs_with_one_number_get_other_short_names() {
    let mut runs =
        ["cats/00000-a", "cats/00001-a", "dogs/00000-a", "dogs/00001-b", "dogs/00002-b"].map(|path| RunInfo {
            folder: format!("{path}/"),
            name: path[5..].into(),
            short_name: path[5..10].into(),
            ..RunInfo::default()
        });
    distinguish_short_names(&mut runs);
    assert_eq!(runs.map(|run| run.short_name), ["cats/00000-a", "00001-a", "dogs/00000-a", "00001-b", "00002"]);
}
