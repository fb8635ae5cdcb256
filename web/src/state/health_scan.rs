//! The store of the dataset's health: the report that the Health tab and the gallery show, and the scan of every sample
//! that makes a report where the source has none. A scan or a loaded report outlasts a reload.

use std::ops::Range;
use std::sync::Arc;

use futures::future::{AbortHandle, abortable};
use futures::{StreamExt, TryStreamExt, stream};
use js_sys::Date;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::request::{AssessHealth, ScanSamples};
use patchlens_protocol::{Catalogue, Health, HealthEvidence, Scan, ScanOffer};
use wasm_bindgen::JsValue;

use super::answers::{Loaded, OfSource};
use super::kept_health::{files_version, forget, keep, restore};
use super::source::{Opening, Source};
use crate::workers::Lane;

/// A scan is split into parts, one for each request. These are a part's target size and its greatest number of samples.
const PART_BYTES: u64 = 8 << 20;
const MAX_PART_SAMPLES: u64 = 256;

const SAMPLES_CHANGED: &str = "The scan was stopped, because the samples have changed since it began. Scan again.";

/// How far the scan in the browser has come.
#[derive(Clone)]
pub(crate) enum ScanProgress {
    /// No scan has been started, or the last one finished or was cancelled.
    Idle,
    Running {
        samples_done: usize,
    },
    Failed(String),
}

/// What the report depends on.
#[derive(Clone, PartialEq)]
struct HealthQuestion {
    catalogue: Arc<Catalogue>,
    chosen: Option<Arc<HealthEvidence>>,
    /// How often kept evidence has been forgotten, which changes what is restored.
    forgotten_count: u32,
}

/// Has a worker judge the chosen evidence, which is then kept, or else the evidence that was kept earlier.
async fn assess(
    source: Source,
    HealthQuestion { catalogue, chosen, .. }: HealthQuestion,
) -> Result<Arc<Health>, String> {
    let mut evidence = match &chosen {
        Some(chosen) => HealthEvidence::clone(chosen),
        None => restore(&catalogue).await,
    };
    if let HealthEvidence::Scanned(scan) = &mut evidence {
        scan.version_now = files_version(source).await;
    }
    let mut health = source.ask(Lane::SAMPLES, AssessHealth { evidence }).await?;
    if let Some(chosen) = chosen
        && !keep(&catalogue, &chosen).await
    {
        health.warnings.push("The browser cannot keep this, so a reload erases it. Save the report.".into());
    }
    Ok(Arc::new(health))
}

/// The health report, and the scan that may be under way for it.
#[derive(Clone, Copy)]
pub(crate) struct HealthScan {
    source: Source,
    pub(crate) report: Signal<Loaded<Arc<Health>>>,
    /// What the user has chosen to make the report from. Without a choice, it is whatever the browser has kept.
    evidence: RwSignal<Option<OfSource<Arc<HealthEvidence>>>>,
    catalogue: Signal<Loaded<Arc<Catalogue>>>,
    forgotten_count: RwSignal<u32>,
    /// The number of the opening of the source that is to be scanned as soon as its samples are known.
    awaited_source: RwSignal<Option<u32>>,
    pub(crate) progress: RwSignal<ScanProgress>,
    abort: StoredValue<Option<AbortHandle>>,
}

impl HealthScan {
    /// No report is asked for until it `is_wanted`.
    pub(super) fn new(source: Source, catalogue: Signal<Loaded<Arc<Catalogue>>>, is_wanted: Memo<bool>) -> Self {
        let evidence = RwSignal::new(None::<OfSource<Arc<HealthEvidence>>>);
        let forgotten_count = RwSignal::new(0);
        let question = move || {
            if !is_wanted.get() {
                return None;
            }
            let chosen = evidence.get().filter(|evidence| evidence.source_number == source.number.get());
            Some(HealthQuestion {
                catalogue: catalogue.get()?.ok()?,
                chosen: chosen.map(|evidence| evidence.value),
                forgotten_count: forgotten_count.get(),
            })
        };
        let scan = Self {
            source,
            report: source.retried_answer_to(question, async move |question| assess(source, question).await),
            evidence,
            catalogue,
            forgotten_count,
            awaited_source: RwSignal::new(None),
            progress: RwSignal::new(ScanProgress::Idle),
            abort: StoredValue::new(None),
        };
        source.on_change(move |opening| scan.stop_for(opening));
        Effect::new(move || {
            if scan.awaited_source.get() == Some(source.number.get())
                && let Some(Ok(catalogue)) = catalogue.get()
                && let Some(health) = scan.loaded_report()
            {
                scan.awaited_source.set(None);
                if let Some(offer) = health.scan_offer {
                    scan.start_scanning(catalogue.ids.len(), offer);
                }
            }
        });
        scan
    }

    pub(crate) fn loaded_report(self) -> Option<Arc<Health>> {
        self.report.get()?.ok()
    }

    /// Whether the report has a finding about a sample.
    pub(crate) fn is_flagged(self, sample: usize) -> bool {
        self.loaded_report().is_some_and(|health| health.flagged.binary_search(&sample).is_ok())
    }

    /// Makes the report anew from `evidence`.
    pub(crate) fn use_evidence(self, evidence: HealthEvidence) {
        let source_number = self.source.number.get_untracked();
        self.evidence.set(Some(OfSource { source_number, value: Arc::new(evidence) }));
    }

    /// Forgets the loaded report or the scan that is on show.
    pub(crate) fn forget(self) {
        let Some(Ok(catalogue)) = self.catalogue.get_untracked() else { return };
        let Some(health) = untrack(|| self.loaded_report()) else { return };
        spawn_local(async move {
            forget(&catalogue, &health).await;
            self.evidence.set(None);
            *self.forgotten_count.write() += 1;
        });
    }

    /// If the user has loaded a report, goes back to the evidence that was last judged without an error.
    pub(crate) fn drop_loaded_report(self) {
        let is_report =
            |chosen: OfSource<Arc<HealthEvidence>>| matches!(*chosen.value, HealthEvidence::SavedReport { .. });
        if self.evidence.get_untracked().is_some_and(is_report) {
            self.evidence.set(None);
        }
    }

    /// Scans the files as they are now. The source is opened again first, as the workers remember what they have read,
    /// and samples may have come or gone.
    pub(crate) fn start(self) {
        self.source.reopen();
        self.awaited_source.set(Some(self.source.number.get_untracked()));
    }

    pub(crate) fn stop_scanning(self) {
        if let Some(abort) = self.abort.get_value() {
            abort.abort();
        }
        self.progress.set(ScanProgress::Idle);
    }

    /// Ends the scan of workers that have been replaced, and says so unless that was the user's own doing.
    fn stop_for(self, opening: Opening) {
        let was_under_way = match self.awaited_source.get_untracked() {
            Some(awaited) if awaited == self.source.number.get_untracked() => false,
            Some(_) => {
                self.awaited_source.set(None);
                true
            }
            None => !matches!(self.progress.get_untracked(), ScanProgress::Idle),
        };
        self.stop_scanning();
        if was_under_way && opening == Opening::Again {
            self.progress.set(ScanProgress::Failed(SAMPLES_CHANGED.into()));
        }
    }

    fn start_scanning(self, sample_count: usize, offer: ScanOffer) {
        let (scanning, abort) = abortable(self.scan(sample_count, offer));
        self.abort.set_value(Some(abort));
        self.progress.set(ScanProgress::Running { samples_done: 0 });
        spawn_local(async {
            scanning.await.ok();
        });
    }

    /// Scans the samples in parts, with a part under way for each worker.
    async fn scan(self, sample_count: usize, ScanOffer { size_bytes, subject }: ScanOffer) {
        let time = Date::new_0().to_locale_string("en-GB", &JsValue::UNDEFINED).into();
        let version_then = files_version(self.source).await;
        let part_len = (PART_BYTES * sample_count as u64 / size_bytes.max(1)).clamp(1, MAX_PART_SAMPLES) as usize;
        let parts = (0..sample_count).step_by(part_len).map(|first| first..sample_count.min(first + part_len));
        let scans = stream::iter(parts).map(|samples| self.scan_part(samples)).buffered(self.source.workers().count());
        match scans.try_collect().await {
            Ok(parts) => {
                let scan = Scan { parts, subject, time, version_then, version_now: None };
                self.use_evidence(HealthEvidence::Scanned(scan));
                self.progress.set(ScanProgress::Idle);
            }
            Err(message) => self.progress.set(ScanProgress::Failed(message)),
        }
    }

    async fn scan_part(self, samples: Range<usize>) -> Result<Vec<u8>, String> {
        let count = samples.len();
        let answer = self.source.ask_with_buffers(Lane::Idlest, ScanSamples { samples }).await;
        self.progress.update(|progress| {
            if let ScanProgress::Running { samples_done } = progress {
                *samples_done += count;
            }
        });
        Ok(answer?.buffers[0].to_vec())
    }
}
