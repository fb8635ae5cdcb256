//! Keeping the strip's patches up to date. Workers draw and read them, and WebGPU, or else the worker, computes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use js_sys::{Date, Uint8Array};
use leptos::prelude::*;
use leptos::task::spawn_local;
use lru::LruCache;
use patchlens_compute::{Histogram, Moments};
use patchlens_gpu::{GpuTensor, Picture};
use patchlens_view::link::STRIP_LEN;
use patchlens_view::protocol::{PatchInfo, PatchJob, PatchWork, Reply, Request, SceneInfo, Subject};

use crate::screen::Screen;
use crate::state::App;
use crate::workers::{Lane, ask, words};

/// For inputs that stay on the GPU, so that editing a parameter only reruns the shaders.
const GPU_BUDGET_BYTES: usize = 384 << 20;
const HISTOGRAM_BINS: usize = 64;

/// Patches in work at once. Each may be hundreds of megabytes.
const SIDE_BY_SIDE: usize = 2;

/// What a recipe made of one draw.
pub(crate) struct Computed {
    pub(crate) picture: Picture,
    pub(crate) overlay: Option<Picture>,
    pub(crate) histogram: Histogram,
    pub(crate) slots: Vec<Moments>,
    pub(crate) milliseconds: f64,
}

#[derive(Clone)]
pub(crate) struct Cell {
    pub(crate) job: PatchJob,
    pub(crate) outcome: Result<(Rc<PatchInfo>, Rc<Computed>), String>,
    retries: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Strip {
    app: App,
    jobs: Memo<Vec<PatchJob>>,
    /// The last result in each place, which may be of an earlier job.
    pub(crate) cells: [RwSignal<Option<Cell>, LocalStorage>; STRIP_LEN],
    /// The source, by its number, whose costly samples the user has asked to see patches of.
    pub(crate) permitted: RwSignal<Option<u32>>,
    in_work: StoredValue<Vec<usize>>,
    inputs: StoredValue<RefCell<LruCache<u64, GpuTensor>>, LocalStorage>,
}

impl Strip {
    pub(crate) fn new(app: App) -> Self {
        let permitted = RwSignal::new(None);
        let jobs = Memo::new(move |_| {
            let sample = match app.described.get().and_then(Result::ok).as_deref() {
                Some(SceneInfo { is_costly: true, .. }) if permitted.get() != Some(app.opening.get()) => None,
                Some(SceneInfo { subject: Subject::Sample { number, .. }, .. }) => Some(*number),
                _ => None,
            };
            let (Some(sample), Some(settings), view) = (sample, app.settings.get(), app.view.read()) else {
                return Vec::new();
            };
            let job = |turn: usize| PatchJob {
                opening: app.opening.get(),
                sample,
                settings: settings.clone(),
                seed: view.seed,
                epoch: view.epoch,
                turn: turn as u64,
                pinned: view.pinned.filter(|_| turn == view.patch),
            };
            (0..STRIP_LEN).map(job).collect()
        });
        let (cells, inputs) =
            ([(); STRIP_LEN].map(|()| RwSignal::new_local(None)), StoredValue::new_local(LruCache::unbounded().into()));
        Self { app, jobs, cells, permitted, in_work: StoredValue::default(), inputs }
    }

    pub(crate) fn has_jobs(self) -> bool {
        !self.jobs.read().is_empty()
    }

    /// Whether a place shows the result of its present job.
    pub(crate) fn is_current(self, place: usize) -> bool {
        let retries = self.app.retries.get();
        let is_current = |cell: &Cell| {
            Some(&cell.job) == self.jobs.read().get(place) && (cell.outcome.is_ok() || cell.retries == retries)
        };
        self.cells[place].read().as_ref().is_some_and(is_current)
    }

    /// What is in a place, if it is of the present sample.
    pub(crate) fn cell(self, place: usize) -> Option<Cell> {
        self.cells[place].get().filter(|cell| {
            self.jobs.read().first().is_some_and(|job| (job.opening, job.sample) == (cell.job.opening, cell.job.sample))
        })
    }

    pub(crate) fn result(self, place: usize) -> Option<(Rc<PatchInfo>, Rc<Computed>)> {
        self.cell(place)?.outcome.ok()
    }

    pub(crate) fn selected(self) -> Option<(Rc<PatchInfo>, Rc<Computed>)> {
        self.result(self.app.view.read().patch)
    }

    /// Starts work on stale places, the selected one first. An effect that calls this reruns when there is more.
    pub(crate) fn refresh(self, screen: &Rc<Screen>) {
        let (jobs, selected) = (self.jobs.get(), self.app.view.read_untracked().patch);
        let stale: Vec<usize> =
            (0..jobs.len()).map(|n| (selected + n) % STRIP_LEN).filter(|&place| !self.is_current(place)).collect();
        for place in stale {
            if self.in_work.with_value(|in_work| in_work.len() >= SIDE_BY_SIDE || in_work.contains(&place)) {
                continue;
            }
            self.in_work.update_value(|in_work| in_work.push(place));
            let (screen, job, retries) = (screen.clone(), jobs[place].clone(), self.app.retries.get());
            spawn_local(async move {
                let outcome = self.make(&screen, place, job.clone()).await;
                self.in_work.update_value(|in_work| in_work.retain(|&other| other != place));
                self.cells[place].set(Some(Cell { job, outcome, retries }));
            });
        }
    }

    async fn make(self, screen: &Screen, place: usize, job: PatchJob) -> Result<(Rc<PatchInfo>, Rc<Computed>), String> {
        // What the worker is told we have is held here, so that it cannot go before the reply comes.
        let results = self.cells.iter().filter_map(|cell| cell.get_untracked()?.outcome.ok());
        let known: HashMap<u64, Rc<Computed>> = results.map(|(info, computed)| (info.fingerprint, computed)).collect();
        let uploaded: HashMap<u64, GpuTensor> =
            self.inputs.read_value().borrow().iter().map(|(key, input)| (*key, input.clone())).collect();
        let on_gpu = screen.evaluator.as_ref().map(|_| uploaded.keys().copied().collect());
        let request = Request::Patch { job, known: known.keys().copied().collect(), on_gpu };
        let (info, work, buffers) = ask!(self.app.workers(), Lane::Fixed(place), request, (Reply::Patch(info, work), buffers) => (info, work, buffers))?;

        let computed = match (work, &screen.evaluator) {
            (PatchWork::Known, _) => known[&info.fingerprint].clone(),
            (PatchWork::Done { slots, milliseconds }, _) => {
                let picture = |buffer: &Uint8Array| Picture::upload(&screen.gpu, info.size, &buffer.to_vec());
                let histogram = Histogram::spanning(&words(&buffers[0]), HISTOGRAM_BINS);
                Rc::new(Computed {
                    picture: picture(&buffers[1]),
                    overlay: buffers.get(2).map(picture),
                    histogram,
                    slots,
                    milliseconds,
                })
            }
            (PatchWork::ToDo { graph, wanted, inputs }, evaluator) => {
                let (evaluator, mut buffers) =
                    (evaluator.as_ref().expect("only a page with WebGPU offers to compute"), buffers.iter());
                let mut input = |(key, dtype)| {
                    let sent = || {
                        evaluator.upload(
                            dtype,
                            &buffers.next().expect("a buffer for each input that the page lacks").to_vec(),
                        )
                    };
                    self.keep(key, uploaded.get(&key).cloned().unwrap_or_else(sent))
                };
                let inputs: Vec<Option<GpuTensor>> =
                    inputs.into_iter().map(|described| described.map(&mut input)).collect();
                let started = Date::now();
                let results = evaluator.submit(&graph, &inputs, &wanted);
                let picture = |result: &GpuTensor| Picture::of_result(evaluator, info.size, result);
                let (picture, overlay) = (picture(&results.values[1]), results.values.get(2).map(picture));
                // Only the figures beside the pictures are read back.
                let slots = results.slots(&screen.gpu).await.map_err(|error| error.to_string())?;
                let milliseconds = Date::now() - started;
                let values = results.values[0].download(&screen.gpu).await.map_err(|error| error.to_string())?;
                Rc::new(Computed {
                    picture,
                    overlay,
                    histogram: Histogram::spanning(values.values(), HISTOGRAM_BINS),
                    slots,
                    milliseconds,
                })
            }
        };
        Ok((info.into(), computed))
    }

    /// Keeps an input on the GPU as the most recent, within the budget.
    fn keep(self, key: u64, input: GpuTensor) -> GpuTensor {
        self.inputs.read_value().borrow_mut().put(key, input.clone());
        while self.gpu_bytes() > GPU_BUDGET_BYTES {
            self.inputs.read_value().borrow_mut().pop_lru();
        }
        input
    }

    pub(crate) fn gpu_bytes(self) -> usize {
        self.inputs.read_value().borrow().iter().map(|(_, input)| input.size_bytes()).sum()
    }
}
