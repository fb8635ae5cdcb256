//! The store of the sampler, which has a worker draw many random examples in the background. Their statistics show how
//! the recipe tends to sample: empty patches, classes that it misses, and the coverage of the image.

use std::ops::Range;
use std::sync::Arc;

use futures::future::{AbortHandle, abortable};
use js_sys::Date;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::request::ObserveDraws;
use patchlens_protocol::{DrawSummary, PatchJob, SampleList};
use patchlens_view::link::Tab;
use patchlens_view::remarks::Scope;

use super::app::App;
use super::source::Source;
use super::strip::Strip;
use crate::workers::Lane;

/// A round of drawing stops at whichever of these limits comes first.
#[derive(Clone, Copy)]
struct Budget {
    draws: usize,
    milliseconds: f64,
}

/// The budgets of the automatic first round, and of each press of "Draw more".
const FIRST_BUDGET: Budget = Budget { draws: 200, milliseconds: 2000.0 };
const FURTHER_BUDGET: Budget = Budget { draws: 2000, milliseconds: 15_000.0 };

/// Each request is sized to take about this long, so that it does not delay the worker's other requests.
const REQUEST_MILLISECONDS: f64 = 60.0;

/// A large prime. Stepping through a list by this stride, modulo its length, visits every sample once in a scattered
/// order.
const STRIDE: u64 = 2_654_435_761;

/// The examples that the sampler draws from.
#[derive(Clone, PartialEq)]
struct Population {
    first_job: PatchJob,
    /// The samples to draw from. Without them, every draw is from the first job's sample.
    list: Option<Arc<SampleList>>,
}

impl Population {
    /// The job of the draw with this number. Each sample of a list has its turn before any has a second.
    fn job(&self, number: usize) -> PatchJob {
        let number = number as u64;
        let Some(list) = &self.list else {
            return PatchJob { draw_number: number, ..self.first_job.clone() };
        };
        let len = list.samples.len() as u64;
        let sample = list.samples[(number * STRIDE % len) as usize];
        PatchJob { sample, draw_number: number / len, ..self.first_job.clone() }
    }
}

/// What the effect that starts the sampler remembers from one run to the next.
struct AutoStart {
    population: Option<Population>,
    has_started: bool,
}

/// The draws so far, and the round of drawing that may be under way.
#[derive(Clone, Copy)]
pub(crate) struct Sampler {
    source: Source,
    population: Memo<Option<Population>>,
    pub(crate) draws: RwSignal<Vec<DrawSummary>>,
    pub(crate) failure: RwSignal<Option<String>>,
    /// Stops the round that is under way.
    round: RwSignal<Option<AbortHandle>>,
    /// Whether patches are drawn from every listed sample, not only the chosen one. A recipe that cuts no patch always
    /// uses every listed sample.
    pub(crate) uses_all_samples: RwSignal<bool>,
    /// Whether the recipe cuts a patch.
    pub(crate) has_patch: Memo<bool>,
}

impl Sampler {
    pub(super) fn new(app: App, strip: Strip) -> Self {
        let uses_all_samples = RwSignal::new(false);
        let has_patch = Memo::new(move |_| strip.outline().is_some_and(|outline| outline.patch.is_some()));
        let population = Memo::new(move |_| {
            if uses_all_samples.get() || !has_patch.get() {
                let list = app.samples.loaded_list();
                if list.as_ref().is_none_or(|list| !list.samples.is_empty()) {
                    return Some(Population { first_job: app.recipe.first_job(0)?, list });
                }
            }
            Some(Population { first_job: app.recipe.first_job(app.samples.chosen.get()?)?, list: None })
        });
        let sampler = Self {
            source: app.source,
            population,
            draws: RwSignal::new(Vec::new()),
            failure: RwSignal::new(None),
            round: RwSignal::new(None),
            uses_all_samples,
            has_patch,
        };
        // The sampler starts by itself only once the strip's pictures are there, or where draws cost little.
        let may_start = Memo::new(move |_| match app.tab.get() {
            Some(Tab::Sample) => strip.has_jobs() && strip.is_ready() && strip.selected_preview().is_some(),
            Some(Tab::Gallery) => strip.outline().is_some() && !has_patch.get(),
            _ => false,
        });
        sampler.start_for_each_population(may_start);
        sampler
    }

    /// Throws the draws away whenever the population changes, and runs a first round as soon as `may_start` is true.
    fn start_for_each_population(self, may_start: Memo<bool>) {
        Effect::new(move |last: Option<AutoStart>| {
            let population = self.population.get();
            let mut has_started = match last {
                Some(last) if last.population == population => last.has_started,
                _ => {
                    self.replace_round(None);
                    self.draws.set(Vec::new());
                    self.failure.set(None);
                    false
                }
            };
            if !has_started && may_start.get() {
                self.start_round(FIRST_BUDGET);
                has_started = true;
            }
            AutoStart { population, has_started }
        });
    }

    pub(crate) fn scope(self) -> Scope {
        let list = self.population.get().and_then(|population| population.list);
        list.map_or(Scope::OneSample, |list| Scope::AllSamples(list.samples.len()))
    }

    pub(crate) fn is_running(self) -> bool {
        self.round.read().is_some()
    }

    /// Whether there are examples that have not been drawn.
    pub(crate) fn has_more(self) -> bool {
        self.draws.read().len() < self.max_draws()
    }

    pub(crate) fn draw_more(self) {
        self.start_round(FURTHER_BUDGET);
    }

    /// A recipe without patches is drawn once for each sample. Patches never run out.
    fn max_draws(self) -> usize {
        match self.population.get().and_then(|population| population.list) {
            Some(list) if !self.has_patch.get() => list.samples.len(),
            _ => usize::MAX,
        }
    }

    /// Aborts the round that is under way, if there is one.
    fn replace_round(self, round: Option<AbortHandle>) {
        if let Some(old_round) = std::mem::replace(&mut *self.round.write(), round) {
            old_round.abort();
        }
    }

    fn start_round(self, budget: Budget) {
        let Some(population) = self.population.get_untracked() else { return };
        let first = self.draws.read_untracked().len();
        let end = untrack(|| self.max_draws()).min(first + budget.draws);
        let deadline = Date::now() + budget.milliseconds;
        let (drawing, abort) = abortable(self.draw(population, first..end, deadline));
        self.failure.set(None);
        self.replace_round(Some(abort));
        spawn_local(async move {
            if drawing.await.is_ok() {
                self.round.set(None);
            }
        });
    }

    /// Makes the draws that have these `numbers`, in order, until the clock reaches `deadline` or one fails.
    async fn draw(self, population: Population, numbers: Range<usize>, deadline: f64) {
        let mut next = numbers.start;
        let mut request_len = 1;
        while next < numbers.end && Date::now() < deadline {
            let started = Date::now();
            let end = numbers.end.min(next + request_len);
            let jobs = (next..end).map(|number| population.job(number)).collect();
            next = end;
            match self.source.ask(Lane::SAMPLER, ObserveDraws { jobs }).await {
                Ok(draws) => self.draws.write().extend(draws),
                Err(message) => return self.failure.set(Some(message)),
            }
            let was_quick = Date::now() - started < REQUEST_MILLISECONDS;
            request_len = if was_quick { 2 * request_len } else { request_len.div_ceil(2) };
        }
    }
}
