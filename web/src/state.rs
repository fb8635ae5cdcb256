//! The page's state: the view that the URL holds, and what the workers have said about it.

use std::mem::discriminant;
use std::rc::Rc;
use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{Catalogue, Listed, Reply, Request, SceneInfo, SourceInfo, Subject};
use patchlens_view::camera::{Camera, Navigation, Plane};
use patchlens_view::colours::FOR_DEPTH;
use patchlens_view::link::{Tab, View};

use crate::answers::{Loaded, answers, latch};
use crate::checkup::Checkup;
use crate::explorer::Explorer;
use crate::opening::Chooser;
use crate::scene::Scene;
use crate::thumbnails::Thumbnails;
use crate::work::Work;
use crate::workers::{FILES, SAMPLES, Workers, ask};

/// A dataset with more samples than this opens in the gallery.
const FEW_SAMPLES: usize = 200;

/// Bags have no image, and are stretched over this.
const BARE_GRID: [u64; 3] = [1000, 1000, 1];

/// A pane's plane and size, and the pointer's place in it.
type Hover = (Plane, [f64; 2], [f64; 2]);

#[derive(Clone, Copy)]
pub(crate) struct App {
    pub(crate) view: RwSignal<View>,
    workers: StoredValue<Rc<Workers>, LocalStorage>,
    /// Counts the sources that have been opened.
    pub(crate) opening: RwSignal<u32>,
    pub(crate) chooser: RwSignal<Chooser>,
    /// `None` inside is a page without one.
    pub(crate) source: Signal<Loaded<Option<SourceInfo>>>,
    /// `None` unless a source is open and on show.
    pub(crate) tab: Memo<Option<Tab>>,
    pub(crate) catalogue: Signal<Loaded<Arc<Catalogue>>>,
    /// The samples that pass the filter.
    pub(crate) listing: Signal<Loaded<Arc<Listed>>>,
    pub(crate) checkup: Checkup,
    pub(crate) thumbnails: Thumbnails,
    pub(crate) sample_number: Memo<Option<usize>>,
    pub(crate) files: Explorer,
    /// What the planes are to show, what the workers have said of that, and the layers of it that are shown.
    pub(crate) subject: Memo<Option<Subject>>,
    pub(crate) described: Memo<Loaded<Arc<SceneInfo>>>,
    pub(crate) scene: Memo<Option<Scene>>,
    pub(crate) work: Work,
    /// The voxel under the pointer changes with the view.
    pub(crate) hovered: RwSignal<Option<Hover>>,
    /// The pane that keys act on, by its number.
    pub(crate) active_pane: RwSignal<usize>,
    /// Counts presses of "Try again", and so reruns whatever failed.
    pub(crate) retries: RwSignal<u32>,
    /// Why the URL is behind the view.
    pub(crate) link_problem: RwSignal<Option<String>>,
}

impl App {
    pub(crate) fn new() -> Self {
        let view = RwSignal::new(crate::history::linked_view());
        let (workers, opening, chooser, retries) =
            (StoredValue::new_local(Rc::<Workers>::default()), RwSignal::new(0), RwSignal::default(), RwSignal::new(0));

        let source = answers(
            opening,
            || Some(()),
            async move |()| ask!(workers.get_value(), SAMPLES, Request::Source, (Reply::Source(name), _) => name),
        );
        let is_open = Memo::new(move |_| matches!(source.get(), Some(Ok(Some(_)))));
        // A retry is for what failed, and the list of samples may take long to make.
        let failures = RwSignal::new(0);
        let catalogue = answers(
            opening,
            move || is_open.get().then(|| failures.get()),
            async move |_| {
                let found = ask!(workers.get_value(), SAMPLES, Request::Catalogue, (Reply::Catalogue(catalogue), buffers) => (catalogue, buffers[0].to_vec()));
                found.map(|(catalogue, findings)| {
                    workers.get_value().share(findings);
                    Arc::new(catalogue)
                })
            },
        );
        Effect::watch(
            move || retries.track(),
            move |(), _, _| catalogue.get_untracked().and_then(Result::err).map(|_| *failures.write() += 1),
            false,
        );
        let opened = move || catalogue.get()?.ok();
        let tab = Memo::new(move |_| {
            let likely = match catalogue.get() {
                _ if matches!(source.get(), Some(Ok(Some(SourceInfo { has_runs: true, .. })))) => Tab::Runs,
                Some(Ok(catalogue))
                    if catalogue.has_pictures && catalogue.ids.len() > FEW_SAMPLES && view.read().sample.is_none() =>
                {
                    Tab::Gallery
                }
                Some(found) if !found.as_ref().is_ok_and(|catalogue| catalogue.has_pictures) => Tab::Files,
                _ => Tab::Sample,
            };
            (is_open.get() && chooser.get() == Chooser::Closed).then(|| view.read().tab.unwrap_or(likely))
        });
        // A filter may name a measure, such as `image.width`, or a finding. Those are known with the health.
        let needs_health = move || {
            view.with(|view| {
                [&view.filter, &view.sort].iter().any(|text| text.contains('.') || text.contains("health="))
            })
        };
        let wants_health = latch(opening, move || {
            opened().is_some() && (matches!(tab.get(), Some(Tab::Gallery | Tab::Health)) || needs_health())
        });
        let checkup = Checkup::new(opening, workers, Memo::new(move |_| wants_health.get().then(|| retries.get())));
        let listing = answers(
            opening,
            move || {
                opened()
                    .filter(|_| !needs_health() || checkup.health.read().is_some())
                    .map(|_| (view.read().filter.clone(), view.read().sort.clone(), checkup.known()))
            },
            async move |(filter, sort, _)| ask!(workers.get_value(), SAMPLES, Request::List { filter, sort }, (Reply::List(listed), _) => Arc::new(listed)),
        );
        let id = Memo::new(move |_| view.read().sample.clone());
        let sample_number = Memo::new(move |last: Option<&Option<usize>>| match (opened()?, id.get()) {
            (catalogue, Some(id)) => catalogue.ids.iter().position(|other| *other == id),
            (catalogue, None) if view.read_untracked().filter.is_empty() => (!catalogue.ids.is_empty()).then_some(0),
            // A link that has a filter starts with a sample that passes it.
            _ => last
                .copied()
                .flatten()
                .or_else(|| Some(listing.get()?.ok().and_then(|listed| listed.samples.first().copied()).unwrap_or(0))),
        });
        let files = Explorer::new(
            view,
            opening,
            workers,
            Memo::new(move |_| (tab.get() == Some(Tab::Files)).then(|| retries.get())),
        );

        let subject = Memo::new(move |_| match tab.get()? {
            Tab::Sample => Some(Subject::Sample { number: sample_number.get()?, time: view.read().time }),
            Tab::Files => {
                let labels = files.overlay.get().and_then(Result::ok).map(|(cut, _)| cut);
                Some(Subject::Array { image: files.shown.get().filter(|shown| shown.mode.is_picture())?.cut, labels })
            }
            _ => None,
        });
        let answer = answers(
            opening,
            move || Some((subject.get()?, retries.get())),
            async move |(subject, _): (Subject, _)| {
                let (kind, near) =
                    (discriminant(&subject), view.read_untracked().navigation.map(|navigation| navigation.cursor));
                let lane = if let Subject::Sample { .. } = subject { SAMPLES } else { FILES };
                (
                    kind,
                    ask!(workers.get_value(), lane, Request::Scene { subject, near }, (Reply::Scene(info), _) => Arc::new(info)),
                )
            },
        );
        let described = Memo::new(move |_| {
            answer
                .get()
                .filter(|(kind, _)| subject.read().as_ref().map(discriminant) == Some(*kind))
                .map(|(_, info)| info)
        });
        let scene = Memo::new(move |_| Scene::new(opening.get(), described.get()?.ok()?, &view.read()));
        // The position is kept between samples of one shape, so that they can be compared.
        Effect::new(move |last: Option<Option<(u32, [u64; 3])>>| {
            let (last, now) = (
                last.flatten(),
                scene.read().as_ref().filter(|scene| scene.is_sample()).map(|scene| (opening.get(), scene.shape)),
            );
            if last.zip(now).is_some_and(|(last, now)| last.0 == now.0 && last.1 != now.1) {
                view.write().navigation = None;
            }
            now.or(last)
        });

        // The first picture comes before the recipe.
        let wants_recipe = latch(opening, move || match tab.get() {
            Some(Tab::Sample) => described.read().is_some(),
            tab => tab.is_some_and(|tab| ![Tab::Files, Tab::Runs].contains(&tab)) && opened().is_some(),
        });
        let work = Work::new(view, opening, workers, wants_recipe);

        let (hovered, active_pane, thumbnails) = (RwSignal::new(None), RwSignal::new(0), Thumbnails::new());
        let app = Self {
            view,
            workers,
            opening,
            chooser,
            source,
            tab,
            catalogue,
            listing,
            checkup,
            thumbnails,
            sample_number,
            files,
            subject,
            described,
            scene,
            work,
            hovered,
            active_pane,
            retries,
            link_problem: RwSignal::default(),
        };
        app.open_linked();
        app.follow_link();
        let within = Memo::new(move |_| view.read().within.clone());
        Effect::new(move |_| app.workers().narrow(within.get()).then(|| *opening.write() += 1));
        app
    }

    pub(crate) fn workers(self) -> Rc<Workers> {
        self.workers.get_value()
    }

    pub(crate) fn opened(self) -> Option<Arc<Catalogue>> {
        self.catalogue.get()?.ok()
    }

    pub(crate) fn listed(self) -> Option<Arc<Listed>> {
        self.listing.get()?.ok()
    }

    /// What the panes lie over.
    pub(crate) fn shape(self) -> [u64; 3] {
        self.scene.read().as_ref().map_or(BARE_GRID, |scene| scene.shape)
    }

    pub(crate) fn navigation(self) -> Navigation {
        self.view
            .read()
            .navigation
            .map_or(Navigation::fitted(self.shape()), |navigation| navigation.within(self.shape()))
    }

    /// `spacing` is for where there is no image to give it.
    pub(crate) fn camera(self, plane: Plane, pane: [f64; 2], spacing: [f64; 3]) -> Camera {
        Camera::new(
            plane,
            self.navigation(),
            self.shape(),
            self.scene.read().as_ref().map_or(spacing, |scene| scene.spacing),
            pane,
        )
    }

    pub(crate) fn colour_map(self) -> usize {
        let is_depth = self.scene.read().as_ref().is_some_and(|scene| scene.is_of_depth(&self.view.read()));
        self.view.read().colour_map.unwrap_or(if is_depth { FOR_DEPTH } else { 0 })
    }

    pub(crate) fn navigate(self, change: impl FnOnce(&mut Navigation)) {
        let (mut navigation, shape) = untrack(|| (self.navigation(), self.shape()));
        change(&mut navigation);
        self.view.write().navigation = Some(navigation.within(shape));
    }

    pub(crate) fn choose_sample(self, sample: usize) {
        let Some(catalogue) = untrack(|| self.opened()) else { return };
        let tab = self.tab.get_untracked().filter(|tab| *tab != Tab::Sample);
        self.view.update(|view| {
            (view.sample, view.pinned, view.tab) = (Some(catalogue.ids[sample].clone()), None, tab.or(view.tab))
        });
    }

    pub(crate) fn choose_tab(self, tab: Tab) {
        self.chooser.set(Chooser::Closed);
        let before = self.tab.get_untracked();
        if before != Some(tab) {
            self.view.update(|view| {
                view.tab = Some(tab);
                [before, Some(tab)].contains(&Some(Tab::Files)).then(|| view.reset_picture());
            });
        }
    }

    /// Moves through the filtered list.
    pub(crate) fn step_sample(self, by: isize) {
        let Some(listed) = untrack(|| self.listed()) else { return };
        let place = listed.samples.iter().position(|&sample| Some(sample) == self.sample_number.get_untracked());
        if let Some(&sample) =
            place.map_or(Some(0), |place| place.checked_add_signed(by)).and_then(|place| listed.samples.get(place))
        {
            self.choose_sample(sample);
        }
    }

    pub(crate) fn redraw(self) {
        self.view.update(|view| (view.seed, view.pinned) = (view.seed.wrapping_add(1), None));
    }

    pub(crate) fn retry(self) {
        self.workers().forget();
        self.retries.update(|count| *count += 1);
    }
}
