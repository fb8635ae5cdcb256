//! The page's state: the view that the URL holds, and what the workers have said about it.

use std::mem::discriminant;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use patchlens_view::camera::{Navigation, Plane};
use patchlens_view::link::{Tab, View};
use patchlens_view::protocol::{Catalogue, Reply, Request, SceneInfo, Settings, StepForm, Subject};

use crate::answers::{Loaded, answers};
use crate::explorer::Explorer;
use crate::opening::Chooser;
use crate::scene::Scene;
use crate::workers::{FILES, SAMPLES, Workers, ask};

/// Browsers refuse to change the URL many times a second.
const LINK_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(crate) struct App {
    pub(crate) view: RwSignal<View>,
    workers: StoredValue<Rc<Workers>, LocalStorage>,
    /// Counts the sources that have been opened.
    pub(crate) opening: RwSignal<u32>,
    pub(crate) chooser: RwSignal<Chooser>,
    /// Its name. `None` inside is a page without one.
    pub(crate) source: Signal<Loaded<Option<String>>>,
    /// `None` unless a source is open and on show.
    pub(crate) tab: Memo<Option<Tab>>,
    pub(crate) catalogue: Signal<Loaded<Arc<Catalogue>>>,
    /// The samples that pass the filter.
    pub(crate) listed: Signal<Loaded<Arc<Vec<usize>>>>,
    pub(crate) sample_number: Memo<Option<usize>>,
    pub(crate) files: Explorer,
    /// What the planes are to show, what the workers have said of that, and the layers of it that are shown.
    pub(crate) subject: Memo<Option<Subject>>,
    pub(crate) described: Memo<Loaded<Arc<SceneInfo>>>,
    pub(crate) scene: Memo<Option<Scene>>,
    /// What makes the default recipe fit, and that with the user's settings over it.
    pub(crate) fitted: Signal<Option<Settings>>,
    pub(crate) settings: Memo<Option<Settings>>,
    pub(crate) form: Signal<Loaded<Arc<Vec<StepForm>>>>,
    /// The pane that the pointer is over, and where. The voxel there changes with the view.
    pub(crate) hovered: RwSignal<Option<(Plane, [f64; 2])>>,
    /// The plane that keys act on.
    pub(crate) active_plane: RwSignal<Plane>,
    /// Counts presses of "Try again", and so reruns whatever failed.
    pub(crate) retries: RwSignal<u32>,
}

impl App {
    pub(crate) fn new() -> Self {
        let view = RwSignal::new(View::from_query(&location().search().unwrap_or_default()));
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
            let has_no_pictures =
                catalogue.get().is_some_and(|found| !found.is_ok_and(|catalogue| catalogue.has_pictures));
            let likely = if has_no_pictures { Tab::Files } else { Tab::Sample };
            (is_open.get() && chooser.get() == Chooser::Closed).then(|| view.read().tab.unwrap_or(likely))
        });
        let listed = answers(
            opening,
            move || opened().map(|_| view.read().filter.clone()),
            async move |filter| ask!(workers.get_value(), SAMPLES, Request::Filter(filter), (Reply::Filter(samples), _) => Arc::new(samples)),
        );
        let id = Memo::new(move |_| view.read().sample.clone());
        let sample_number = Memo::new(move |last: Option<&Option<usize>>| match (opened()?, id.get()) {
            (catalogue, Some(id)) => catalogue.ids.iter().position(|other| *other == id),
            (catalogue, None) if view.read_untracked().filter.is_empty() => (!catalogue.ids.is_empty()).then_some(0),
            // A link that has a filter starts with a sample that passes it.
            _ => last
                .copied()
                .flatten()
                .or_else(|| Some(listed.get()?.ok().and_then(|listed| listed.first().copied()).unwrap_or(0))),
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

        let has_answered = Memo::new(move |had: Option<&Option<u32>>| {
            Some(opening.get())
                .filter(|now| had == Some(&Some(*now)) || tab.get() == Some(Tab::Sample) && described.read().is_some())
        });
        let fitted = answers(
            opening,
            move || has_answered.get(),
            async move |_| {
                ask!(workers.get_value(), SAMPLES, Request::Fit, (Reply::Fit(settings), _) => settings)
                    .unwrap_or_default()
            },
        );
        let settings = Memo::new(move |_| Some([fitted.get()?.as_slice(), &view.read().settings].concat()));
        let form = answers(
            opening,
            move || settings.get(),
            async move |settings| ask!(workers.get_value(), SAMPLES, Request::Form(settings), (Reply::Form(steps), _) => Arc::new(steps)),
        );

        let (hovered, active_plane) = (RwSignal::new(None), RwSignal::new(Plane::ALL[0]));
        let app = Self {
            view,
            workers,
            opening,
            chooser,
            source,
            tab,
            catalogue,
            listed,
            sample_number,
            files,
            subject,
            described,
            scene,
            fitted,
            settings,
            form,
            hovered,
            active_plane,
            retries,
        };
        app.open_linked();
        Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
            view.track();
            timer.flatten().inspect(|timer| timer.clear());
            set_timeout_with_handle(move || app.write_link(), LINK_DELAY).ok()
        });
        app
    }

    pub(crate) fn workers(self) -> Rc<Workers> {
        self.workers.get_value()
    }

    pub(crate) fn opened(self) -> Option<Arc<Catalogue>> {
        self.catalogue.get()?.ok()
    }

    /// Brings the URL up to date with the view.
    pub(crate) fn write_link(self) {
        let query = self.view.read_untracked().to_query();
        let url = if query.is_empty() { location().pathname().unwrap_or_default() } else { format!("?{query}") };
        window()
            .history()
            .and_then(|history| history.replace_state_with_url(&wasm_bindgen::JsValue::NULL, "", Some(&url)))
            .ok();
    }

    pub(crate) fn navigate(self, change: impl FnOnce(&mut Navigation)) {
        let Some(scene) = self.scene.get_untracked() else { return };
        self.view.update(|view| {
            let mut navigation = scene.navigation(view);
            change(&mut navigation);
            view.navigation = Some(navigation.within(scene.shape));
        });
    }

    pub(crate) fn choose_sample(self, sample: usize) {
        let Some(catalogue) = untrack(|| self.opened()) else { return };
        self.view.update(|view| (view.sample, view.pinned) = (Some(catalogue.ids[sample].clone()), None));
    }

    pub(crate) fn choose_tab(self, tab: Tab) {
        self.chooser.set(Chooser::Closed);
        if self.tab.get_untracked() != Some(tab) {
            self.view.update(|view| {
                view.tab = Some(tab);
                view.reset_picture();
            });
        }
    }

    /// Moves through the filtered list.
    pub(crate) fn step_sample(self, by: isize) {
        let Some(Ok(listed)) = self.listed.get_untracked() else { return };
        let place = listed.iter().position(|&sample| Some(sample) == self.sample_number.get_untracked());
        if let Some(&sample) =
            place.map_or(Some(0), |place| place.checked_add_signed(by)).and_then(|place| listed.get(place))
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
