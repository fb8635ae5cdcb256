//! Small histograms, drawn as SVG: of an image's values, of a recipe's output, and of a column.

use leptos::prelude::*;
use patchlens_compute::Histogram;
use patchlens_view::number_on_axis;

/// A bin that has anything in it is at least this percentage of the full height, so that it can be seen.
const MIN_BAR_HEIGHT: f64 = 2.0;

/// A bar for each count. Heights follow the square root of the counts, because a scan is mostly background, which would
/// flatten the rest.
#[component]
pub(super) fn Bars(counts: Vec<u64>) -> impl IntoView {
    let max_count = counts.iter().copied().max().unwrap_or(0).max(1) as f64;
    let mut path = String::new();
    for (bin, &count) in counts.iter().enumerate() {
        if count > 0 {
            let height = (100.0 * (count as f64 / max_count).sqrt()).max(MIN_BAR_HEIGHT);
            // A bin is one unit wide, and its bar leaves a tenth of that free on each side.
            path += &format!("M{bin}.1 100v-{height:.1}h.8V100z");
        }
    }
    let view_box = format!("0 0 {} 100", counts.len().max(1));
    view! {
        <svg class="bars" viewBox=view_box preserveAspectRatio="none" aria-hidden="true">
            <path d=path />
        </svg>
    }
}

/// A histogram's bars, with the values at its two ends under them. An empty histogram shows nothing.
#[component]
pub(super) fn LabelledHistogram(histogram: Histogram) -> impl IntoView {
    if histogram.counts.iter().all(|&count| count == 0) {
        return None;
    }
    let [low, high] = histogram.range.map(|end| number_on_axis(end, histogram.range));
    Some(view! {
        <Bars counts=histogram.counts />
        <div class="ends figure">
            <span>{low}</span>
            <span>{high}</span>
        </div>
    })
}
