//! The store of the dataset's health: the report that the Health tab and the gallery show, and the scan of every sample
//! that makes a report where the source has none.

use std::ops::Range;
use std::sync::Arc;

use futures::future::{AbortHandle, abortable};
use futures::{StreamExt, TryStreamExt, stream};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::request::{AssessHealth, ScanSamples};
use patchlens_protocol::{Health, HealthEvidence};

use super::answers::{Loaded, OfSource};
use super::source::Source;
use crate::workers::Lane;

/// A scan is split into parts, one for each request. These are a part's target size and its greatest number of samples.
const PART_BYTES: u64 = 8 << 20;
const MAX_PART_SAMPLES: u64 = 256;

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

/// The health report, and the scan that may be under way for it.
#[derive(Clone, Copy)]
pub(crate) struct HealthScan {
    source: Source,
    pub(crate) report: Signal<Loaded<Arc<Health>>>,
    /// What the report is made from.
    evidence: RwSignal<OfSource<Arc<HealthEvidence>>>,
    pub(crate) progress: RwSignal<ScanProgress>,
    abort: StoredValue<Option<AbortHandle>>,
}

impl HealthScan {
    /// No report is asked for until it `is_wanted`.
    pub(super) fn new(source: Source, is_wanted: Memo<bool>) -> Self {
        let evidence = RwSignal::new(OfSource { source_number: 0, value: Arc::<HealthEvidence>::default() });
        let question = move || {
            if !is_wanted.get() {
                return None;
            }
            let evidence = evidence.get();
            Some(if evidence.source_number == source.number.get() { evidence.value } else { Arc::default() })
        };
        let report = source.retried_answer_to(question, async move |evidence: Arc<HealthEvidence>| {
            source.ask(Lane::SAMPLES, AssessHealth { evidence: (*evidence).clone() }).await.map(Arc::new)
        });
        let progress = RwSignal::new(ScanProgress::Idle);
        let scan = Self { source, report, evidence, progress, abort: StoredValue::new(None) };
        source.on_change(move || scan.cancel());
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
        self.evidence.set(OfSource { source_number: self.source.number.get_untracked(), value: Arc::new(evidence) });
    }

    pub(crate) fn cancel(self) {
        if let Some(abort) = self.abort.get_value() {
            abort.abort();
        }
        self.progress.set(ScanProgress::Idle);
    }

    /// Starts a scan of all `sample_count` samples, which together take about `size_bytes`.
    pub(crate) fn start(self, sample_count: usize, size_bytes: u64) {
        let part_len = (PART_BYTES * sample_count as u64 / size_bytes.max(1)).clamp(1, MAX_PART_SAMPLES) as usize;
        let (scanning, abort) = abortable(self.scan(sample_count, part_len));
        self.abort.set_value(Some(abort));
        self.progress.set(ScanProgress::Running { samples_done: 0 });
        spawn_local(async {
            scanning.await.ok();
        });
    }

    /// Scans the samples in parts of `part_len`, with a part under way for each worker.
    async fn scan(self, sample_count: usize, part_len: usize) {
        let parts = (0..sample_count).step_by(part_len).map(|first| first..sample_count.min(first + part_len));
        let scans = stream::iter(parts).map(|samples| self.scan_part(samples)).buffered(self.source.workers().count());
        match scans.try_collect().await {
            Ok(scanned) => {
                self.use_evidence(HealthEvidence::Scanned(scanned));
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
