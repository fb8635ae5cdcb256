//! What is known of the dataset's health, and the scan that finds out.

use std::rc::Rc;
use std::sync::Arc;

use futures::future::{AbortHandle, abortable};
use futures::{StreamExt, TryStreamExt, stream};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Evidence, Health, Reply, Request};

use crate::answers::{Loaded, answers};
use crate::workers::{Lane, SAMPLES, Workers, ask};

/// A worker scans about this much before it answers, and so many samples at most.
const PART_BYTES: u64 = 8 << 20;
const MAX_PART_LEN: u64 = 256;

#[derive(Clone, Copy)]
pub(crate) struct Checkup {
    pub(crate) health: Signal<Loaded<Arc<Health>>>,
    /// With the source that it is of.
    evidence: RwSignal<(u32, Arc<Evidence>)>,
    /// The samples that have been scanned, or why the scan stopped.
    pub(crate) scan: RwSignal<Option<Result<usize, String>>>,
    stop: StoredValue<Option<AbortHandle>>,
    opening: RwSignal<u32>,
    workers: StoredValue<Rc<Workers>, LocalStorage>,
}

impl Checkup {
    /// `retries` is `None` until health is wanted.
    pub(crate) fn new(
        opening: RwSignal<u32>,
        workers: StoredValue<Rc<Workers>, LocalStorage>,
        retries: Memo<Option<u32>>,
    ) -> Self {
        let evidence = RwSignal::new((0, Arc::<Evidence>::default()));
        let health = answers(
            opening,
            move || {
                Some((
                    retries.get()?,
                    Some(evidence.get()).filter(|(own, _)| *own == opening.get()).unwrap_or_default().1,
                ))
            },
            async move |(_, evidence): (_, Arc<Evidence>)| ask!(workers.get_value(), SAMPLES, Request::Health((*evidence).clone()), (Reply::Health(health), _) => Arc::new(health)),
        );
        let checkup =
            Self { health, evidence, scan: RwSignal::new(None), stop: StoredValue::new(None), opening, workers };
        Effect::watch(move || opening.track(), move |(), _, _| checkup.cancel(), false);
        checkup
    }

    pub(crate) fn known(self) -> Option<Arc<Health>> {
        self.health.get()?.ok()
    }

    pub(crate) fn is_flagged(self, sample: usize) -> bool {
        self.known().is_some_and(|health| health.flagged.binary_search(&sample).is_ok())
    }

    pub(crate) fn judge(self, evidence: Evidence) {
        self.evidence.set((self.opening.get_untracked(), Arc::new(evidence)));
    }

    pub(crate) fn cancel(self) {
        self.stop.get_value().inspect(|handle| handle.abort());
        self.scan.set(None);
    }

    pub(crate) fn start(self, count: usize, size_bytes: u64) {
        let (workers, len) =
            (self.workers.get_value(), (PART_BYTES * count as u64 / size_bytes.max(1)).clamp(1, MAX_PART_LEN) as usize);
        let (scanning, handle) = abortable(async move {
            let scan = async |first: usize| {
                let range = first..count.min(first + len);
                let part = ask!(workers, Lane::Idlest, Request::Scan(range.clone()), (Reply::Scan, buffers) => buffers[0].to_vec());
                self.scan.write().iter_mut().flatten().for_each(|done| *done += range.len());
                part
            };
            let parts: Result<Vec<_>, _> =
                stream::iter((0..count).step_by(len)).map(scan).buffered(workers.count()).try_collect().await;
            self.scan.set(parts.map(|parts| self.judge(Evidence::Scanned(parts))).err().map(Err));
        });
        self.stop.set_value(Some(handle));
        self.scan.set(Some(Ok(0)));
        spawn_local(async { _ = scanning.await });
    }
}
