//! The page's reactive state, as small stores. A store is a `Copy` struct of signals, and lives as long as the page.
//!
//! What the user has chosen is in one [`patchlens_view::link::View`], which the URL holds. The stores derive the rest
//! from that, mostly by asking workers through [`source::Source::answer_to`]. [`App`] bundles the stores that every
//! tab uses. [`Stores`] adds those that follow the recipe's results and the drawing.

pub(crate) mod answers;
mod app;
pub(crate) mod draw_status;
pub(crate) mod explorer;
pub(crate) mod feature_maps;
pub(crate) mod health_scan;
mod history;
mod kept_health;
mod opening;
pub(crate) mod recipe;
pub(crate) mod sampler;
mod samples;
pub(crate) mod source;
mod starting_recipe;
pub(crate) mod strip;
pub(crate) mod tabs;
pub(crate) mod thumbnails;
pub(crate) mod viewport;
pub(crate) mod volume;

pub(crate) use app::App;
use draw_status::DrawStatus;
use feature_maps::FeatureMaps;
use patchlens_view::link::Tab;
use sampler::Sampler;
use strip::Strip;
use tabs::TabNeeds;

/// All of the page's stores, for the components that lay the page out.
#[derive(Clone, Copy)]
pub(crate) struct Stores {
    pub(crate) app: App,
    pub(crate) strip: Strip,
    pub(crate) status: DrawStatus,
    pub(crate) sampler: Sampler,
    pub(crate) maps: FeatureMaps,
}

impl Stores {
    /// Makes the stores, opens the source that the URL names, and keeps the URL in step with the view from then on.
    /// `needs_of` says what has to be loaded for each tab.
    pub(crate) fn start(needs_of: fn(Tab) -> TabNeeds) -> Self {
        let app = App::new(history::first_view(), needs_of);
        app.open_linked_source();
        app.sync_with_url();
        app.follow_samples_key();
        app.keep_recipe_named();

        let strip = Strip::new(app);
        let status = DrawStatus::new(app);
        let sampler = Sampler::new(app, strip);
        let maps = FeatureMaps::new(app, strip);
        Self { app, strip, status, sampler, maps }
    }
}
