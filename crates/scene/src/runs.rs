//! Answers the Runs tab: the list of training runs, each run's curves, and cells of its grids of generated images.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use lru::LruCache;
use patchlens_display::with_chunk_cache;
use patchlens_formats::{Extent, NumericArray, Source, shape_text};
use patchlens_protocol::request::ReadCurve;
use patchlens_protocol::{
    Curve, CurvePoint, FID, GridCells, RunInfo, RunList, RunParent, SnapshotInfo, ThumbnailInfo, TrainingSet,
};
use patchlens_runs::{CellRange, Crop, Parent, Run, Runs, Snapshot, Statistics};
use patchlens_view::export::view_command;

use crate::failure::{Failure, Result};
use crate::fetcher::{Fetcher, fetch};
use crate::response::WithBuffers;

/// The files that nearly every run's folder has. They are prefetched for all runs at once. The empty name is the
/// folder's listing.
const FETCHED_AHEAD: [&str; 3] = ["", "training_options.json", "metric-fid50k_full.jsonl"];

/// The most pixels along a side of a crop of a grid.
const MAX_CROP_SIDE: u64 = 2048;

/// For how many runs the training statistics stay in memory.
const CACHED_STATISTICS: NonZeroUsize = NonZeroUsize::new(16).expect("it is not zero");

const SECONDS_PER_HOUR: f64 = 3600.0;

/// The training runs in a source.
pub(crate) struct TrainingRuns {
    source: Arc<dyn Source>,
    /// What a command would call the source.
    source_path: String,
    runs: Runs,
    /// The most recently read statistics, keyed by the run's folder.
    statistics: RefCell<LruCache<String, Rc<Statistics>>>,
}

impl TrainingRuns {
    pub(crate) async fn open(source: Arc<dyn Source>, source_path: String, fetcher: Rc<dyn Fetcher>) -> Result<Self> {
        let mut extents = Vec::new();
        for folder in likely_run_folders(&*source) {
            for name in FETCHED_AHEAD {
                if let Ok(blob) = source.open(&format!("{folder}{name}")) {
                    extents.push(Extent::whole(blob));
                }
            }
        }
        // This only saves time. If it fails, whatever is really needed fails again below.
        let _pinned = fetch(&*fetcher, &extents).await;
        let runs = Runs::open(&*source, |_, _| None)?;
        Ok(Self { source, source_path, runs, statistics: LruCache::new(CACHED_STATISTICS).into() })
    }

    fn run(&self, folder: &str) -> Result<&Run> {
        let run = self.runs.all.iter().find(|run| run.folder == folder);
        run.ok_or_else(|| Failure::new(format!("there is no run {folder}")))
    }

    pub(crate) fn list(&self) -> RunList {
        let mut runs = Vec::from_iter(self.runs.all.iter().map(|run| self.run_info(run)));
        patchlens_view::runs::distinguish_short_names(&mut runs);
        RunList { runs, notes: self.runs.notes.clone() }
    }

    fn run_info(&self, run: &Run) -> RunInfo {
        let fid_name = run.fid_name();
        let snapshot_info = |snapshot: &Snapshot| SnapshotInfo {
            iteration: snapshot.iteration,
            fid: fid_name.and_then(|name| snapshot.metrics.get(name).copied()).filter(|fid| fid.is_finite()),
            pkl_path: format!("{}/{}{}", self.source_path.trim_end_matches('/'), run.folder, snapshot.file),
            file_exists: snapshot.is_kept,
        };
        RunInfo {
            folder: run.folder.clone(),
            name: run.name.clone(),
            short_name: run.number().into(),
            dataset: run.dataset().map(Into::into),
            resolution: run.resolution(),
            gamma: run.gamma(),
            seconds: run.seconds_until(u64::MAX),
            parent: run.parent.map(|Parent { run, iteration }| RunParent { run, iteration }),
            kimg_offset: run.kimg_offset,
            snapshots: run.snapshots.iter().map(snapshot_info).collect(),
            fakes: run.fakes.clone(),
            reals: run.reals.clone(),
            options: run.flat_options(),
            notes: run.notes.clone(),
        }
    }

    /// The curve of a metric or a statistic. A run's statistics are large, so they are read only if no metric has the
    /// requested name.
    pub(crate) fn curve(&self, request: &ReadCurve) -> Result<Curve> {
        let run = self.run(&request.folder)?;
        let name = request.name.as_str();
        let metric = if name == FID { run.fid_name().unwrap_or(FID) } else { name };
        let mut points = run.metric_curve(metric);
        let mut names: Vec<String> =
            run.snapshots.iter().flat_map(|snapshot| snapshot.metrics.keys().cloned()).collect();
        let mut notes = Vec::new();
        if points.is_empty() && name != FID {
            let statistics = self.statistics(run);
            points = statistics.series.get(name).cloned().unwrap_or_default();
            names.extend(statistics.series.keys().cloned());
            notes = statistics.notes.clone();
        }
        let cumulative = |patchlens_runs::CurvePoint { kimg, seconds, mean, std }| CurvePoint {
            kimg: run.kimg_offset as f64 + kimg,
            hours: (run.seconds_offset + seconds) / SECONDS_PER_HOUR,
            mean,
            std,
        };
        Ok(Curve { points: points.into_iter().map(cumulative).collect(), names, notes })
    }

    fn statistics(&self, run: &Run) -> Rc<Statistics> {
        let read = || Rc::new(Statistics::read(&*self.source, run));
        self.statistics.borrow_mut().get_or_insert(run.folder.clone(), read).clone()
    }

    pub(crate) fn training_set(&self, folder: &str) -> Result<TrainingSet> {
        let run = self.run(folder)?;
        if let Some(key) = patchlens_runs::training_set(&*self.source, run) {
            return Ok(TrainingSet::InSource { key });
        }
        Ok(match run.dataset_path() {
            Some(path) => TrainingSet::OutsideSource { command: view_command(path) },
            None => TrainingSet::Unknown,
        })
    }
}

/// The keys of the folders that are numbered like runs: at the top, or in a folder with a name like `training-runs`.
fn likely_run_folders(source: &dyn Source) -> Vec<String> {
    let is_numbered = |name: &str| name.starts_with(|first: char| first.is_ascii_digit());
    let mut keys = Vec::new();
    for name in subfolders(source, "") {
        if is_numbered(&name) {
            keys.push(format!("{name}/"));
        } else if name.contains("run") {
            let inner = subfolders(source, &format!("{name}/"));
            keys.extend(inner.iter().filter(|inner| is_numbered(inner)).map(|inner| format!("{name}/{inner}/")));
        }
    }
    keys
}

/// The names of the folders in `folder`. There are none if it cannot be listed.
fn subfolders(source: &dyn Source, folder: &str) -> Vec<String> {
    let children = source.children(folder).unwrap_or_default();
    children.into_iter().filter(|child| child.is_folder).map(|child| child.name).collect()
}

/// Cuts `cells` out of the image of a grid of samples.
pub(crate) fn crop_grid(image: NumericArray, cells: &GridCells) -> Result<WithBuffers<ThumbnailInfo>> {
    let image = with_chunk_cache(image.array);
    let GridCells { first_column, first_row, columns, rows, .. } = *cells;
    let range = CellRange { first_column, first_row, columns, rows };
    let crop = Crop::new(&cells.key, &*image, cells.cell_side, range, MAX_CROP_SIDE)?;
    Ok(WithBuffers::one(
        ThumbnailInfo {
            caption: shape_text(&[crop.grid_columns, crop.grid_rows]),
            width: crop.width,
            ..ThumbnailInfo::default()
        },
        crop.pixels,
    ))
}
