//! The Runs tab: the list, each run's curves, and cells of its grids.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use lru::LruCache;
use patchlens_display::kept;
use patchlens_formats::{Extent, Source, shape_text};
use patchlens_protocol::{Cells, Curve, FID, Reply, RunInfo, SnapshotInfo, TrainingSet};
use patchlens_runs::{Crop, Run, Runs, Statistics, training_set};
use patchlens_view::export::view_command;

use crate::session::Opened;
use crate::{Failure, Parcel, Result, bytes};

/// What nearly every run's folder has, and is fetched for all of them at once.
const FETCHED_AHEAD: [&str; 3] = ["", "training_options.json", "metric-fid50k_full.jsonl"];

const MAX_CROP_SIDE: u64 = 2048;

const KEPT_STATISTICS: NonZeroUsize = NonZeroUsize::new(16).expect("it is not zero");

pub(crate) struct Found {
    runs: Runs,
    statistics: RefCell<LruCache<String, Rc<Statistics>>>,
}

impl Found {
    pub(crate) async fn new(source: &dyn Source) -> Result<Self> {
        let is_run = |name: &str| name.starts_with(|first: char| first.is_ascii_digit());
        let folders = |above: String| {
            source
                .children(&above)
                .unwrap_or_default()
                .into_iter()
                .filter(|child| child.is_folder)
                .map(move |child| (format!("{above}{}/", child.name), child.name))
        };
        let runs = folders(String::new()).flat_map(|(key, name)| {
            if name.contains("run") && !is_run(&name) { folders(key).collect() } else { vec![(key, name)] }
        });
        let keys =
            runs.filter(|(_, name)| is_run(name)).flat_map(|(key, _)| FETCHED_AHEAD.map(|name| format!("{key}{name}")));
        let _held =
            bytes::fetch(&Vec::from_iter(keys.filter_map(|key| source.open(&key).ok()).map(Extent::whole))).await;
        Ok(Self { runs: Runs::open(source, |_, _| None)?, statistics: LruCache::new(KEPT_STATISTICS).into() })
    }

    fn run(&self, folder: &str) -> Result<&Run> {
        self.runs
            .all
            .iter()
            .find(|run| run.folder == folder)
            .ok_or_else(|| Failure(format!("there is no run {folder}")))
    }

    /// `top` is what a command would call the source.
    pub(crate) fn list(&self, top: &str) -> Reply {
        let info = |run: &Run| {
            let fid = run.fid_name();
            let snapshot = |snapshot: &patchlens_runs::Snapshot| SnapshotInfo {
                iteration: snapshot.iteration,
                fid: fid.and_then(|name| snapshot.metrics.get(name).copied()).filter(|fid| fid.is_finite()),
                pkl_path: format!("{}/{}{}", top.trim_end_matches('/'), run.folder, snapshot.file),
                is_kept: snapshot.is_kept,
            };
            RunInfo {
                folder: run.folder.clone(),
                name: run.name.clone(),
                nr: run.nr().into(),
                dataset: run.dataset().map(Into::into),
                resolution: run.resolution(),
                gamma: run.gamma(),
                seconds: run.seconds_until(u64::MAX),
                parent: run.parent,
                kimg_offset: run.kimg_offset,
                snapshots: run.snapshots.iter().map(snapshot).collect(),
                fakes: run.fakes.clone().into_iter().collect(),
                reals: run.reals.clone(),
                options: run.flat_options(),
                notes: run.notes.clone(),
            }
        };
        Reply::Runs(self.runs.all.iter().map(info).collect(), self.runs.notes.clone())
    }

    /// Statistics are read only for a `name` that is no metric, which may be empty to learn the names.
    pub(crate) fn curve(&self, source: &dyn Source, folder: &str, name: &str) -> Result<Curve> {
        let run = self.run(folder)?;
        let (metric, mut curve) = (if name == FID { run.fid_name().unwrap_or(FID) } else { name }, Curve::default());
        let mut points = run.metric(metric);
        curve.names = run.snapshots.iter().flat_map(|snapshot| snapshot.metrics.keys().cloned()).collect();
        if points.is_empty() && name != FID {
            let statistics = self
                .statistics
                .borrow_mut()
                .get_or_insert(folder.into(), || Statistics::read(source, run).into())
                .clone();
            points = statistics.series.get(name).cloned().unwrap_or_default();
            curve.names.extend(statistics.series.keys().cloned());
            curve.notes = statistics.notes.clone();
        }
        curve.points = points
            .into_iter()
            .map(|[kimg, seconds, mean, std]| {
                [run.kimg_offset as f64 + kimg, (run.seconds_offset + seconds) / 3600.0, mean, std]
            })
            .collect();
        Ok(curve)
    }

    pub(crate) fn training_set(&self, source: &dyn Source, folder: &str) -> Result<TrainingSet> {
        let run = self.run(folder)?;
        let elsewhere =
            || run.dataset_path().map_or(TrainingSet::Unknown, |path| TrainingSet::Elsewhere(view_command(path)));
        Ok(training_set(source, run).map_or_else(elsewhere, TrainingSet::Within))
    }
}

pub(crate) fn crop(opened: &Opened, Cells { key, side, span }: &Cells) -> Result<Parcel> {
    let picture = kept(opened.numbers(key, false)?.array);
    let Crop { grid, width, pixels } = Crop::new(key, &*picture, *side, *span, MAX_CROP_SIDE)?;
    Ok((Reply::Thumbnail(shape_text(&grid), width), vec![pixels.as_slice().into()]))
}
