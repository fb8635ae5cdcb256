//! The letters at the edges of an example's picture. That picture is never turned upright, because it shows what the
//! model gets, so its letters say which way up it is.

use leptos::prelude::*;
use patchlens_view::upright::Compass;
use patchlens_world::Orientation;

use super::edge_letters::edge_letters;

/// The letters for a picture whose columns and rows run along the first two directions of `orientation`. A picture that
/// is not of a patient has none.
pub(super) fn example_letters(orientation: Option<Orientation>) -> Option<impl IntoView> {
    let [right, down, _through] = orientation?.directions();
    Some(view! { <span class="example-letters">{edge_letters(Compass { right, down })}</span> })
}
