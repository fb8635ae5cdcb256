//! Keeping the strip's patches up to date. Workers draw and read them, and WebGPU, or else the worker, computes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use js_sys::Date;
use leptos::prelude::*;
use leptos::task::spawn_local;
use lru::LruCache;
use patchlens_compute::{Histogram, Moments};
use patchlens_gpu::{GpuTensor, Picture};
use patchlens_protocol::{Fit, Outline, PatchInfo, PatchJob, PatchWork, Reply, Request, SceneInfo, Subject};
use patchlens_view::link::{STRIP_LEN, Tab};

use crate::answers::answers;
use crate::screen::Screen;
use crate::state::App;
use crate::workers::{Lane, SAMPLES, ask, words};

/// For inputs that stay on the GPU, so that editing a parameter only reruns the shaders.
const GPU_BUDGET_BYTES: usize = 384 << 20;
const HISTOGRAM_BINS: usize = 64;

/// Patches in work at once. Each may be hundreds of megabytes.
const SIDE_BY_SIDE: usize = 2;

/// After the strip's own come what the chosen step takes, and what it leaves.
pub(crate) const PLACES: usize = STRIP_LEN + 2;

/// What a recipe made of one draw.
pub(crate) struct Computed {
    pub(crate) picture: Option<Picture>,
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
    pub(crate) cells: [RwSignal<Option<Cell>, LocalStorage>; PLACES],
    /// Whether the recipe fits the sample, where the strip does not say so.
    pub(crate) fit: Memo<Option<Fit>>,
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
            let (Some(first), view) = (sample.and_then(|sample| app.job(sample)), app.view.read()) else {
                return Vec::new();
            };
            let job = |turn: usize| PatchJob {
                turn: turn as u64,
                pinned: view.pinned.filter(|_| turn == view.patch),
                ..first.clone()
            };
            let sides = view.step.into_iter().flat_map(|step| {
                [false, true].map(|is_after| PatchJob { step: Some((step, is_after)), ..job(view.patch) })
            });
            (0..STRIP_LEN).map(job).chain(sides).collect()
        });
        let (cells, inputs) = (
            [(); PLACES].map(|()| RwSignal::new_local(None::<Cell>)),
            StoredValue::new_local(LruCache::unbounded().into()),
        );
        let needs_fit = Memo::new(move |_| match app.tab.get() {
            Some(Tab::Sample) => cells[app.view.read().patch].read().as_ref().is_some_and(|cell| cell.outcome.is_err()),
            tab => matches!(tab, Some(Tab::Gallery | Tab::Batch)),
        });
        let fit = answers(
            app.opening,
            move || app.job(app.sample_number.get().filter(|_| needs_fit.get())?),
            async move |job| ask!(app.workers(), SAMPLES, Request::Fit(job), (Reply::Fit(fit), _) => fit).ok(),
        );
        let fit = Memo::new(move |_| fit.get().flatten().filter(|_| needs_fit.get()));
        Self { app, jobs, cells, fit, permitted, in_work: StoredValue::default(), inputs }
    }

    pub(crate) fn job(self, place: usize) -> Option<PatchJob> {
        self.jobs.read().get(place).cloned()
    }

    pub(crate) fn is_ready(self) -> bool {
        (0..self.jobs.read().len()).all(|place| self.is_current(place))
    }

    pub(crate) fn outline(self) -> Option<Outline> {
        self.selected().map(|(info, _)| info.outline.clone()).or_else(|| self.fit.get()?.ok())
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
            self.job(place).is_some_and(|job| {
                (job.opening, job.sample, job.step) == (cell.job.opening, cell.job.sample, cell.job.step)
            })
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
        let mut stale = Vec::from_iter((0..jobs.len()).filter(|&place| !self.is_current(place)));
        stale.sort_by_key(|&place| (place != selected, place < STRIP_LEN));
        for place in stale {
            if self.in_work.with_value(|in_work| in_work.len() >= SIDE_BY_SIDE || in_work.contains(&place)) {
                continue;
            }
            self.in_work.update_value(|in_work| in_work.push(place));
            let (screen, job, retries) = (screen.clone(), jobs[place].clone(), self.app.retries.get());
            spawn_local(async move {
                let outcome = self.make(&screen, job.clone()).await;
                self.in_work.update_value(|in_work| in_work.retain(|&other| other != place));
                self.cells[place].set((!screen.is_lost.get()).then_some(Cell { job, outcome, retries }));
            });
        }
    }

    pub(crate) fn forget_pictures(self) {
        self.inputs.read_value().borrow_mut().clear();
        self.cells.iter().for_each(|cell| cell.set(None));
    }

    async fn make(self, screen: &Screen, job: PatchJob) -> Result<(Rc<PatchInfo>, Rc<Computed>), String> {
        // What the worker is told we have is held here, so that it cannot go before the reply comes.
        let results = self.cells.iter().filter_map(|cell| cell.get_untracked()?.outcome.ok());
        let known: HashMap<u64, Rc<Computed>> = results.map(|(info, computed)| (info.fingerprint, computed)).collect();
        let uploaded: HashMap<u64, GpuTensor> =
            self.inputs.read_value().borrow().iter().map(|(key, input)| (*key, input.clone())).collect();
        let on_gpu = screen.evaluator.as_ref().map(|_| uploaded.keys().copied().collect());
        let lane = Lane::Fixed(job.turn as usize);
        let request = Request::Patch { job, known: known.keys().copied().collect(), on_gpu };
        let (info, work, buffers) =
            ask!(self.app.workers(), lane, request, (Reply::Patch(info, work), buffers) => (info, work, buffers))?;
        if screen.is_lost.get() {
            return Err("the GPU was lost".into());
        }

        let sizes = [[info.size[0] * if info.is_colour { 3 } else { 1 }, info.size[1]], info.size];
        let computed = match (work, &screen.evaluator) {
            (PatchWork::Blank, _) => Rc::new(Computed {
                picture: None,
                overlay: None,
                histogram: Histogram::spanning(&[], HISTOGRAM_BINS),
                slots: Vec::new(),
                milliseconds: 0.0,
            }),
            (PatchWork::Known, _) => known[&info.fingerprint].clone(),
            (PatchWork::Done { slots, milliseconds }, _) => {
                let [picture, overlay] =
                    [0, 1].map(|n| Some(Picture::upload(&screen.gpu, sizes[n], &buffers.get(n + 1)?.to_vec())));
                let histogram = Histogram::spanning(&words(&buffers[0]), HISTOGRAM_BINS);
                Rc::new(Computed { picture, overlay, histogram, slots, milliseconds })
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
                let [picture, overlay] =
                    [0, 1].map(|n| Some(Picture::of_result(evaluator, sizes[n], results.values.get(n + 1)?)));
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
