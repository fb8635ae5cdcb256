//! Keeps each source's last scan and loaded report in the browser, so that a reload does not erase it, and finds out
//! whether the files have changed since a scan.

use std::hash::{DefaultHasher, Hash, Hasher};

use leptos::prelude::*;
use patchlens_protocol::{Catalogue, Health, HealthEvidence, Origin};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::{File, Response};

use super::source::Source;
use crate::browser::database;

/// Where a source's evidence is kept. Its encoding may differ from one release to the next, and the first id tells apart
/// most sources that share a name.
fn key(Catalogue { session, ids, .. }: &Catalogue) -> String {
    format!("health {} {} {:?} {:?}", env!("CARGO_PKG_VERSION"), session.source, session.files, ids.first())
}

/// Where a loaded report is kept. It lies over any scan, which may have taken hours, and does not replace it.
fn report_key(catalogue: &Catalogue) -> String {
    format!("report of {}", key(catalogue))
}

/// The report or else the scan that was kept for a source, or else what the source has of its own.
pub(super) async fn restore(catalogue: &Catalogue) -> HealthEvidence {
    let bytes = match database::read(&report_key(catalogue)).await {
        Some(report) => Some(report),
        None => database::read(&key(catalogue)).await,
    };
    bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()).unwrap_or_default()
}

/// Keeps a report or a scan in place of the last of its kind, and returns whether a reload will find it.
pub(super) async fn keep(catalogue: &Catalogue, evidence: &HealthEvidence) -> bool {
    database::remove(&report_key(catalogue)).await;
    let is_report = matches!(evidence, HealthEvidence::SavedReport { .. });
    let key = if is_report { report_key(catalogue) } else { key(catalogue) };
    let is_written = database::write(&key, &postcard::to_allocvec(evidence).expect("it is plain data")).await;
    if !is_written {
        database::remove(&key).await;
    }
    is_written
}

/// Removes the loaded report if that is what `health` is from, which uncovers any scan. Otherwise removes the scan.
pub(super) async fn forget(catalogue: &Catalogue, health: &Health) {
    let is_report = health.samples_in_report.is_some();
    database::remove(&if is_report { report_key(catalogue) } else { key(catalogue) }).await;
}

/// A number that changes when any of the source's files does. Only dropped files and the local ones of `patchlens view`
/// have one.
pub(super) async fn files_version(source: Source) -> Option<u64> {
    let open = source.workers().source()?;
    match open.origin {
        Origin::Server(api_url) => {
            let response = JsFuture::from(window().fetch_with_str(&format!("{api_url}version"))).await.ok()?;
            let response = Some(response.unchecked_into::<Response>()).filter(Response::ok)?;
            JsFuture::from(response.text().ok()?).await.ok()?.as_string()?.parse().ok()
        }
        Origin::Dropped { keys, .. } => {
            // The files of a drop come in no fixed order, so their hashes are summed.
            let hash_of = |(key, file): (&String, File)| {
                // A demo's files have no names, and are made again at each load with the same bytes.
                let modified = if file.name().is_empty() { 0.0 } else { file.last_modified() };
                let mut hasher = DefaultHasher::new();
                (key, file.size().to_bits(), modified.to_bits()).hash(&mut hasher);
                hasher.finish()
            };
            let files = open.files.iter().map(JsCast::unchecked_into);
            Some(keys.iter().zip(files).map(hash_of).fold(0, u64::wrapping_add))
        }
        Origin::Url(_) | Origin::Nothing => None,
    }
}
