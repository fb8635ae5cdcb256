//! Drawing many examples in the background, to see what the recipe tends to take.

use std::sync::Arc;

use futures::future::{AbortHandle, abortable};
use js_sys::Date;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Listed, PatchJob, Reply, Request, Seen};
use patchlens_view::link::Tab;

use crate::state::App;
use crate::strip::Strip;
use crate::workers::{Lane, ask};

/// It stops after so many more draws or milliseconds: at first, and each time that more are asked for.
const BUDGETS: [(usize, f64); 2] = [(200, 2000.0), (2000, 15_000.0)];

/// A request takes about this long, so that it holds up no other.
const REQUEST_MILLISECONDS: f64 = 60.0;

/// A prime. Its multiples visit every sample of a list, far from one another.
const STRIDE: u64 = 2_654_435_761;

/// The first draw, and the samples to draw from if not only from its own.
type Question = (PatchJob, Option<Arc<Listed>>);

#[derive(Clone, Copy)]
pub(crate) struct Sampler {
    app: App,
    question: Memo<Option<Question>>,
    pub(crate) draws: RwSignal<Vec<Seen>>,
    pub(crate) failure: RwSignal<Option<String>>,
    pub(crate) running: RwSignal<Option<AbortHandle>>,
    /// Whether patches are drawn from every listed sample. Other examples always are.
    pub(crate) everywhere: RwSignal<bool>,
    pub(crate) has_patch: Memo<bool>,
}

impl Sampler {
    pub(crate) fn new(app: App, strip: Strip) -> Self {
        let (everywhere, has_patch) =
            (RwSignal::new(false), Memo::new(move |_| strip.outline().is_some_and(|outline| outline.patch.is_some())));
        let question = Memo::new(move |_| {
            let listed = (everywhere.get() || !has_patch.get())
                .then(|| app.listed())
                .filter(|listed| listed.as_ref().is_none_or(|listed| !listed.samples.is_empty()));
            let job = app.job(if listed.is_some() { 0 } else { app.sample_number.get()? })?;
            Some((job, listed.flatten()))
        });
        let (draws, failure, running) = Default::default();
        let sampler = Self { app, question, draws, failure, running, everywhere, has_patch };
        // It starts by itself only once the pictures are there, and where they cost little.
        let may_start = Memo::new(move |_| match app.tab.get() {
            Some(Tab::Sample) => strip.has_jobs() && strip.is_ready() && strip.selected().is_some(),
            Some(Tab::Gallery) => strip.outline().is_some() && !has_patch.get(),
            _ => false,
        });
        Effect::new(move |last: Option<(Option<Question>, bool)>| {
            let has_started = match last.filter(|(last, _)| *last == question.get()) {
                Some((_, has_started)) => has_started,
                None => {
                    sampler.running.write().take().inspect(AbortHandle::abort);
                    sampler.draws.set(Vec::new());
                    sampler.failure.set(None);
                    false
                }
            };
            let starts = !has_started && may_start.get();
            starts.then(|| sampler.run(BUDGETS[0]));
            (question.get(), has_started || starts)
        });
        sampler
    }

    pub(crate) fn draw_more(self) {
        self.run(BUDGETS[1]);
    }

    /// Whether it has not seen all there is.
    pub(crate) fn has_more(self) -> bool {
        self.draws.read().len() < self.most()
    }

    fn most(self) -> usize {
        let listed = self.question.get().and_then(|(_, listed)| listed).filter(|_| !self.has_patch.get());
        listed.map_or(usize::MAX, |listed| listed.samples.len())
    }

    fn run(self, (count, milliseconds): (usize, f64)) {
        let Some((first, listed)) = self.question.get_untracked() else { return };
        let job =
            move |number: usize| match listed.as_ref().map(|listed| (&listed.samples, listed.samples.len() as u64)) {
                Some((samples, len)) => PatchJob {
                    sample: samples[(number as u64 * STRIDE % len) as usize],
                    turn: number as u64 / len,
                    ..first.clone()
                },
                None => PatchJob { turn: number as u64, ..first.clone() },
            };
        let (mut done, deadline, mut len) = (self.draws.read_untracked().len(), Date::now() + milliseconds, 1);
        let end = untrack(|| self.most()).min(done + count);
        let (drawing, handle) = abortable(async move {
            while done < end && Date::now() < deadline {
                let (started, jobs) = (Date::now(), Vec::from_iter((done..end.min(done + len)).map(&job)));
                done += jobs.len();
                match ask!(self.app.workers(), Lane::Fixed(3), Request::Observe(jobs), (Reply::Observe(seen), _) => seen)
                {
                    Ok(seen) => self.draws.write().extend(seen),
                    Err(message) => return self.failure.set(Some(message)),
                }
                len = if Date::now() - started < REQUEST_MILLISECONDS { 2 * len } else { len.div_ceil(2) };
            }
        });
        self.failure.set(None);
        self.running.write().replace(handle).inspect(AbortHandle::abort);
        spawn_local(async move { drawing.await.into_iter().for_each(|()| self.running.set(None)) });
    }
}
