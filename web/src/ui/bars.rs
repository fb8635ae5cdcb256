//! A histogram's bars.

use leptos::prelude::*;
use patchlens_compute::Histogram;
use patchlens_view::short_number;

/// Heights follow the square root of the counts: a scan is mostly background, which would flatten the rest.
#[component]
pub(super) fn Bars(counts: Vec<u64>) -> impl IntoView {
    let most = counts.iter().copied().max().unwrap_or(0).max(1) as f64;
    let bar = |(n, &count): (usize, &u64)| {
        format!("M{n}.1 100v-{:.1}h.8V100z", (100.0 * (count as f64 / most).sqrt()).max(2.0))
    };
    let path: String = counts.iter().enumerate().filter(|(_, count)| **count > 0).map(bar).collect();
    view! {
        <svg class="bars" viewBox=format!("0 0 {} 100", counts.len().max(1)) preserveAspectRatio="none" aria-hidden="true">
            <path d=path />
        </svg>
    }
}

/// A histogram with its two ends.
#[component]
pub(super) fn Spread(histogram: Histogram) -> impl IntoView {
    histogram.counts.iter().any(|&count| count > 0).then(|| {
        let [low, high] = histogram.range.map(short_number);
        view! { <Bars counts=histogram.counts /><div class="ends figure"><span>{low}</span><span>{high}</span></div> }
    })
}
