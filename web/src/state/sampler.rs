//! The store of the sampler, which has a worker draw many random examples in the background. Their statistics show how
//! the recipe tends to sample: empty patches, classes that it misses, and the coverage of the image.

use std::collections::BTreeMap;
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
    /// The count of retries. A retry may find the files changed, and the draws so far are then of the old ones.
    retries: u32,
}

impl Population {
    fn sample_count(&self) -> usize {
        self.list.as_ref().map_or(1, |list| list.samples.len())
    }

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
    /// Why a draw failed, by the number of its sample. Those samples are left out of later draws.
    pub(crate) failures: RwSignal<BTreeMap<usize, String>>,
    /// The number of the next draw. It also counts those that failed or were left out.
    next_number: RwSignal<usize>,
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
            let retries = app.source.retries.get();
            if uses_all_samples.get() || !has_patch.get() {
                let list = app.samples.loaded_list();
                if list.as_ref().is_none_or(|list| !list.samples.is_empty()) {
                    return Some(Population { first_job: app.recipe.first_job(0)?, list, retries });
                }
            }
            Some(Population { first_job: app.recipe.first_job(app.samples.chosen.get()?)?, list: None, retries })
        });
        let sampler = Self {
            source: app.source,
            population,
            draws: RwSignal::new(Vec::new()),
            failures: RwSignal::default(),
            next_number: RwSignal::new(0),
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
                    self.forget_draws();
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

    fn forget_draws(self) {
        self.draws.set(Vec::new());
        self.failures.set(BTreeMap::new());
        self.next_number.set(0);
    }

    /// Whether a draw has failed in every sample, so that none is left to draw from.
    fn have_all_failed(self) -> bool {
        self.population.get().is_some_and(|population| self.failures.read().len() >= population.sample_count())
    }

    pub(crate) fn scope(self) -> Scope {
        let left_out = self.failures.read().len();
        let list = self.population.get().and_then(|population| population.list);
        list.map_or(Scope::OneSample, |list| Scope::AllSamples(list.samples.len().saturating_sub(left_out)))
    }

    pub(crate) fn is_running(self) -> bool {
        self.round.read().is_some()
    }

    /// Whether there are examples that have not been drawn.
    pub(crate) fn has_more(self) -> bool {
        self.next_number.get() < self.max_draws() || self.have_all_failed()
    }

    /// Makes another round of draws. If no sample is left, it tries them all afresh.
    pub(crate) fn draw_more(self) {
        if untrack(|| self.have_all_failed()) {
            self.forget_draws();
        }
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
        let first = self.next_number.get_untracked();
        let end = untrack(|| self.max_draws()).min(first + budget.draws);
        let deadline = Date::now() + budget.milliseconds;
        let (drawing, abort) = abortable(self.draw(population, end, deadline));
        self.replace_round(Some(abort));
        spawn_local(async move {
            if drawing.await.is_ok() {
                self.round.set(None);
            }
        });
    }

    /// Makes the next draws in order, up to the number `end`, until the clock reaches `deadline` or no sample is left.
    async fn draw(self, population: Population, end: usize, deadline: f64) {
        let mut request_len = 1;
        while Date::now() < deadline && !untrack(|| self.have_all_failed()) {
            let started = Date::now();
            let first = self.next_number.get_untracked();
            let numbers = first..end.min(first + request_len);
            if numbers.is_empty() {
                return;
            }
            let mut jobs: Vec<PatchJob> = numbers.clone().map(|number| population.job(number)).collect();
            jobs.retain(|job| !self.failures.read_untracked().contains_key(&job.sample));
            let only_sample = if jobs.len() == 1 { Some(jobs[0].sample) } else { None };
            match (self.source.ask(Lane::SAMPLER, ObserveDraws { jobs }).await, only_sample) {
                (Ok(draws), _) => self.draws.write().extend(draws),
                (Err(message), Some(sample)) => {
                    self.failures.write().insert(sample, message);
                }
                (Err(_), None) if request_len > 1 => {
                    // Smaller requests tell which of the draws failed.
                    request_len = 1;
                    continue;
                }
                (Err(_), None) => {}
            }
            self.next_number.set(numbers.end);
            let was_quick = Date::now() - started < REQUEST_MILLISECONDS;
            request_len = if was_quick { 2 * request_len } else { request_len.div_ceil(2) };
        }
    }
}
