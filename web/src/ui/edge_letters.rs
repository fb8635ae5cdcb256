//! The letters at the edges of a picture of a patient, which say where each edge leads: R, L, A, P, S or I.

use leptos::prelude::*;
use patchlens_view::upright::Compass;

/// A letter for the middle of each edge of the nearest positioned box.
pub(super) fn edge_letters(Compass { right, down }: Compass) -> impl IntoView {
    let edges = [("left", right.opposite()), ("right", right), ("top", down.opposite()), ("bottom", down)];
    edges.map(
        |(edge, direction)| view! { <span class="mark-text edge-letter" data-edge=edge>{direction.letter()}</span> },
    )
}
