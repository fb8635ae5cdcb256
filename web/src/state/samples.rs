//! The store of the dataset's samples: all of them, those that pass the filter, and the chosen one. A sample is
//! identified by its index in the catalogue.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::request::{ListSamples, OpenCatalogue};
use patchlens_protocol::{Catalogue, Health, SampleList};
use patchlens_view::link::View;

use super::answers::Loaded;
use super::health_scan::HealthScan;
use super::source::Source;
use crate::workers::{Lane, WithBuffers};

/// What the workers have found of the samples, and which one the user has chosen.
#[derive(Clone, Copy)]
pub(crate) struct Samples {
    pub(crate) catalogue: Signal<Loaded<Arc<Catalogue>>>,
    /// The samples that pass the filter, in the chosen order.
    pub(crate) list: Signal<Loaded<Arc<SampleList>>>,
    /// `None` while the samples are being found, or if the link names one that is not there.
    pub(crate) chosen: Memo<Option<usize>>,
}

/// What the list of samples depends on.
#[derive(Clone, PartialEq)]
struct ListQuestion {
    filter: String,
    sort: String,
    /// The worker adds the health report's measures and findings to its lists, so a new report needs a new list.
    health: Option<Arc<Health>>,
}

/// Has a worker find the samples of each source that is opened.
pub(super) fn load_catalogue(source: Source) -> Signal<Loaded<Arc<Catalogue>>> {
    // Finding the samples may take long, so "Try again" takes them off the page only if it failed.
    let retries_after_failure = RwSignal::new(0);
    let question = move || if source.is_open.get() { Some(retries_after_failure.get()) } else { None };
    let catalogue = source.answer_to(question, async move |_| {
        let WithBuffers { reply, buffers } = source.ask_with_buffers(Lane::SAMPLES, OpenCatalogue).await?;
        source.workers().share_cache(buffers[0].to_vec());
        Ok(Arc::new(reply))
    });
    source.on_retry(move || {
        if matches!(catalogue.get_untracked(), Some(Err(_))) {
            *retries_after_failure.write() += 1;
        }
    });
    catalogue
}

/// After a retry the workers find the samples anew. If those are not the ones in `catalogue`, a sample's index would
/// mean another sample to them, so the source is opened again. The check waits until the samples `are_shown`.
pub(super) fn reopen_if_samples_change(
    source: Source,
    catalogue: Signal<Loaded<Arc<Catalogue>>>,
    are_shown: impl Fn() -> bool + 'static,
) {
    let checked_retries = StoredValue::new(0);
    Effect::new(move || {
        let retries = source.retries.get();
        if retries == checked_retries.get_value() || !are_shown() {
            return;
        }
        checked_retries.set_value(retries);
        let Some(Ok(known)) = catalogue.get_untracked() else { return };
        let source_number = source.number.get_untracked();
        spawn_local(async move {
            // An error is shown by whatever else asks about a sample.
            if let Ok(found) = source.ask(Lane::SAMPLES, OpenCatalogue).await
                && found != *known
                && source_number == source.number.get_untracked()
            {
                source.reopen();
            }
        });
    });
}

/// Whether the filter or the order may name a finding, or a measure such as `image.width`. Those columns exist only
/// once the health report has been made.
pub(super) fn list_needs_health(view: &View) -> bool {
    [&view.filter, &view.sort].iter().any(|text| text.contains('.') || text.contains("health="))
}

impl Samples {
    pub(super) fn new(
        view: RwSignal<View>,
        source: Source,
        catalogue: Signal<Loaded<Arc<Catalogue>>>,
        health: HealthScan,
    ) -> Self {
        let question = move || {
            catalogue.get()?.ok()?;
            if view.with(list_needs_health) && health.report.read().is_none() {
                return None;
            }
            let view = view.read();
            Some(ListQuestion { filter: view.filter.clone(), sort: view.sort.clone(), health: health.loaded_report() })
        };
        let list = source.retried_answer_to(question, async move |ListQuestion { filter, sort, .. }| {
            source.ask(Lane::SAMPLES, ListSamples { filter, sort }).await.map(Arc::new)
        });

        let chosen_id = Memo::new(move |_| view.read().sample.clone());
        // Until the user chooses one, the chosen sample is the first of the list as it was loaded or last sorted.
        // Later filters leave that sample chosen.
        let listed_order = Memo::new(move |last: Option<&Option<String>>| match list.get()? {
            Ok(list) => Some(list.sort.clone()),
            Err(_) => Some(last.cloned().flatten().unwrap_or_default()),
        });
        let first_listed = Memo::new(move |_| {
            listed_order.get()?;
            Some(list.get_untracked()?.ok().and_then(|list| list.samples.first().copied()).unwrap_or(0))
        });
        let chosen = Memo::new(move |_| {
            let catalogue = catalogue.get()?.ok()?;
            if let Some(id) = chosen_id.get() {
                return catalogue.ids.iter().position(|other| *other == id);
            }
            if catalogue.ids.is_empty() {
                return None;
            }
            let is_plain_list = view.with_untracked(|view| view.filter.is_empty() && view.sort.is_empty());
            first_listed.get().or(is_plain_list.then_some(0))
        });
        Self { catalogue, list, chosen }
    }

    pub(crate) fn loaded_catalogue(self) -> Option<Arc<Catalogue>> {
        self.catalogue.get()?.ok()
    }

    pub(crate) fn loaded_list(self) -> Option<Arc<SampleList>> {
        self.list.get()?.ok()
    }

    pub(crate) fn chosen_id(self) -> Option<String> {
        self.loaded_catalogue()?.ids.get(self.chosen.get()?).cloned()
    }

    /// Whether the filter is known to be wrong, or to pass no sample.
    pub(crate) fn none_pass(self) -> bool {
        match self.list.get() {
            None => false,
            Some(Ok(list)) => list.samples.is_empty(),
            Some(Err(_)) => true,
        }
    }
}
