//! The store of the strip, "What the model sees": the next examples that the recipe makes of the chosen sample.
//!
//! The strip has a cell for each example, and two more for the inspector of the chosen step. Each cell has a job, which
//! follows the view, and the last preview that was made for it. [`Strip::refresh`] remakes those that are out of date.

use std::rc::Rc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::request::OutlineExample;
use patchlens_protocol::{InspectedStep, Outline, OutlineResult, PatchBox, PatchJob, StepSide, Subject};
use patchlens_view::link::{STRIP_LEN, Tab, View};

use super::app::App;
use crate::gpu::patches::{Preview, Previewer};
use crate::gpu::screen::Screen;
use crate::workers::Lane;

/// How many previews are made at once. Each may take hundreds of megabytes.
const MAX_CONCURRENT: usize = 2;

/// The cells after the examples', which show the chosen step's input and its output.
pub(crate) const BEFORE_STEP_CELL: usize = STRIP_LEN;
pub(crate) const AFTER_STEP_CELL: usize = STRIP_LEN + 1;
pub(crate) const CELL_COUNT: usize = STRIP_LEN + 2;

/// A job that has been done for a cell.
#[derive(Clone)]
pub(crate) struct FinishedJob {
    pub(crate) job: PatchJob,
    pub(crate) outcome: Result<Preview, String>,
    /// The count of retries when the job began. A retry may find the files changed, so every job then runs again.
    retries: u32,
}

/// The strip's jobs and previews. A cell is identified by its index.
#[derive(Clone, Copy)]
pub(crate) struct Strip {
    app: App,
    /// A job for each cell in use. There are none while there is no sample to make examples of.
    jobs: Memo<Vec<PatchJob>>,
    /// What was last made for each cell, which may be out of date.
    cells: [RwSignal<Option<FinishedJob>, LocalStorage>; CELL_COUNT],
    /// The chosen sample's first example, planned but not computed. It tells whether the recipe fits the sample when
    /// there is no preview to tell that.
    pub(crate) planned: Memo<Option<OutlineResult>>,
    /// The number of the source whose costly samples the user has asked to see examples of.
    permitted_source: RwSignal<Option<u32>>,
    /// The cells whose previews are being made.
    busy_cells: StoredValue<Vec<usize>>,
    previewer: StoredValue<Rc<Previewer>, LocalStorage>,
}

/// The job of each cell, given the job of the sample's first example.
fn cell_jobs(first: &PatchJob, view: &View) -> Vec<PatchJob> {
    let example = |cell: usize| PatchJob {
        draw_number: cell as u64,
        pinned_origin: if cell == view.patch { view.pinned_origin } else { None },
        ..first.clone()
    };
    let mut jobs: Vec<PatchJob> = (0..STRIP_LEN).map(example).collect();
    if let Some(step) = view.step {
        for side in [StepSide::Before, StepSide::After] {
            jobs.push(PatchJob { inspected: Some(InspectedStep { step, side }), ..example(view.patch) });
        }
    }
    jobs
}

/// Has a worker plan the chosen sample's first example, while `is_needed` is true.
fn plan_example(app: App, is_needed: Memo<bool>) -> Memo<Option<OutlineResult>> {
    let question = move || {
        let sample = app.samples.chosen.get()?;
        if is_needed.get() { app.recipe.first_job(sample) } else { None }
    };
    let source = app.source;
    let answer = source
        .retried_answer_to(question, async move |job| source.ask(Lane::SAMPLES, OutlineExample { job }).await.ok());
    Memo::new(move |_| {
        let planned = answer.get()??;
        if is_needed.get() { Some(planned) } else { None }
    })
}

impl Strip {
    pub(super) fn new(app: App) -> Self {
        let permitted_source = RwSignal::new(None);
        let first_job = move || {
            let info = app.viewport.loaded_info()?;
            if info.is_costly && permitted_source.get() != Some(app.source.number.get()) {
                return None;
            }
            let Subject::Sample { number, .. } = info.subject else { return None };
            app.recipe.first_job(number)
        };
        let jobs = Memo::new(move |_| match first_job() {
            Some(first) => cell_jobs(&first, &app.view.read()),
            None => Vec::new(),
        });

        let cells = std::array::from_fn(|_| RwSignal::new_local(None::<FinishedJob>));
        let needs_plan = Memo::new(move |_| match app.tab.get() {
            Some(Tab::Sample) => {
                let selected = cells[app.view.read().patch];
                selected.read().as_ref().is_some_and(|finished| finished.outcome.is_err())
            }
            Some(Tab::Gallery | Tab::Batch) => true,
            _ => false,
        });
        let new_previewer = move || Rc::new(Previewer::new(app.source.workers()));
        let previewer = StoredValue::new_local(new_previewer());
        // The inputs on the GPU are of the files as they were, and so are those that running jobs have yet to add.
        app.source.on_retry(move || previewer.set_value(new_previewer()));
        Self {
            app,
            jobs,
            cells,
            planned: plan_example(app, needs_plan),
            permitted_source,
            busy_cells: StoredValue::default(),
            previewer,
        }
    }

    /// Whether the sample is so costly to read that its examples wait for the user to ask for them.
    pub(crate) fn awaits_permission(self) -> bool {
        self.app.viewport.loaded_info().is_some_and(|info| info.is_costly)
            && self.permitted_source.get() != Some(self.app.source.number.get())
    }

    /// Lets examples be made of all this source's samples, however costly.
    pub(crate) fn permit(self) {
        self.permitted_source.set(Some(self.app.source.number.get()));
    }

    pub(crate) fn has_jobs(self) -> bool {
        !self.jobs.read().is_empty()
    }

    pub(crate) fn job(self, cell: usize) -> Option<PatchJob> {
        self.jobs.read().get(cell).cloned()
    }

    /// Whether every cell in use is up to date.
    pub(crate) fn is_ready(self) -> bool {
        (0..self.jobs.read().len()).all(|cell| self.is_current(cell))
    }

    fn is_current(self, cell: usize) -> bool {
        let retries = self.app.source.retries.get();
        self.cells[cell].read().as_ref().is_some_and(|finished| {
            let is_same_job = self.jobs.read().get(cell) == Some(&finished.job);
            is_same_job && finished.retries == retries
        })
    }

    /// What a cell shows. That may be from before the last change to the recipe, but is never of another sample or
    /// step, or from before a retry.
    pub(crate) fn finished(self, cell: usize) -> Option<FinishedJob> {
        let finished = self.cells[cell].get()?;
        let job = self.job(cell)?;
        let is_same_subject = job.source_number == finished.job.source_number
            && job.sample == finished.job.sample
            && job.inspected == finished.job.inspected;
        if is_same_subject && finished.retries == self.app.source.retries.get() { Some(finished) } else { None }
    }

    pub(crate) fn preview(self, cell: usize) -> Option<Preview> {
        self.finished(cell)?.outcome.ok()
    }

    pub(crate) fn selected_preview(self) -> Option<Preview> {
        self.preview(self.app.view.read().patch)
    }

    /// The outline of the selected example, or else of the planned one.
    pub(crate) fn outline(self) -> Option<Outline> {
        match self.selected_preview() {
            Some(preview) => Some(preview.info.outline.clone()),
            None => self.planned.get()?.ok(),
        }
    }

    /// The selected patch, in the voxels that the panes show. It follows a drag at once, ahead of its preview.
    pub(crate) fn selected_patch(self) -> Option<PatchBox> {
        let patch = self.selected_preview()?.info.outline.patch?;
        let origin = self.app.view.read().pinned_origin.unwrap_or(patch.origin);
        Some(PatchBox { origin, ..patch }.scaled(self.app.viewport.shape()))
    }

    /// Makes the calling effect run again whenever a cell's preview changes.
    pub(crate) fn track_cells(self) {
        for cell in &self.cells {
            cell.track();
        }
    }

    /// Starts work on the cells that are out of date. An effect that calls this runs again when there is more to do.
    pub(crate) fn refresh(self, screen: &Rc<Screen>) {
        let jobs = self.jobs.get();
        let selected = self.app.view.read_untracked().patch;
        let mut stale: Vec<usize> = (0..jobs.len()).filter(|&cell| !self.is_current(cell)).collect();
        // The selected cell comes first, then the inspector's, and then the others: `false` sorts first.
        stale.sort_by_key(|&cell| (cell != selected, cell < STRIP_LEN));
        for cell in stale {
            let must_wait = self.busy_cells.with_value(|busy| busy.len() >= MAX_CONCURRENT || busy.contains(&cell));
            if !must_wait {
                self.busy_cells.update_value(|busy| busy.push(cell));
                spawn_local(self.fill_cell(cell, jobs[cell].clone(), self.app.source.retries.get(), screen.clone()));
            }
        }
    }

    async fn fill_cell(self, cell: usize, job: PatchJob, retries: u32, screen: Rc<Screen>) {
        let finished = self.cells.iter().filter_map(|other| other.get_untracked());
        let previews = finished.filter(|other| other.retries == retries).filter_map(|other| other.outcome.ok());
        let known = previews.map(|preview| (preview.info.fingerprint, preview.results)).collect();
        let outcome = self.previewer.get_value().preview(&screen, job.clone(), known).await;

        self.busy_cells.update_value(|busy| busy.retain(|&other| other != cell));
        let finished = if screen.is_lost.get() { None } else { Some(FinishedJob { job, outcome, retries }) };
        self.cells[cell].set(finished);
    }

    /// Drops all that is on the GPU, after the device has been lost.
    pub(crate) fn forget_previews(self) {
        self.previewer.read_value().forget_inputs();
        for cell in &self.cells {
            cell.set(None);
        }
    }

    /// The size of the inputs that are cached on the GPU.
    pub(crate) fn gpu_bytes(self) -> usize {
        self.previewer.read_value().size_bytes()
    }
}
