//! The page's state: the view that the URL holds, and what the workers have said about it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::camera::{Camera, Navigation, Plane};
use patchlens_view::link::View;
use patchlens_view::protocol::{Catalogue, LayerInfo, Reply, Request, SampleInfo, Settings, StepForm};

use crate::workers::{Lane, Workers, ask};

/// `None` while it is loading.
pub(crate) type Loaded<T> = Option<Result<T, String>>;

/// Browsers refuse to change the URL many times a second.
const LINK_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(crate) struct App {
    pub(crate) view: RwSignal<View>,
    workers: StoredValue<Rc<Workers>, LocalStorage>,
    /// `None` inside is a page without a dataset.
    pub(crate) catalogue: ReadSignal<Loaded<Option<Arc<Catalogue>>>>,
    /// The samples that pass the filter.
    pub(crate) listed: ReadSignal<Loaded<Arc<Vec<usize>>>>,
    pub(crate) sample_number: Memo<Option<usize>>,
    pub(crate) sample: ReadSignal<Loaded<Arc<SampleInfo>>>,
    pub(crate) scene: Memo<Option<Scene>>,
    /// The fitted settings, and over them the user's.
    pub(crate) settings: Memo<Option<Settings>>,
    pub(crate) form: ReadSignal<Loaded<Arc<Vec<StepForm>>>>,
    /// The pane that the pointer is over, and where. The voxel there changes with the view.
    pub(crate) hovered: RwSignal<Option<(Plane, [f64; 2])>>,
    /// The plane that keys act on.
    pub(crate) active_plane: RwSignal<Plane>,
    /// Counts presses of "Try again", and so reruns whatever failed.
    pub(crate) retries: RwSignal<u32>,
}

/// The layers that are shown of the present sample.
#[derive(Clone, PartialEq)]
pub(crate) struct Scene {
    pub(crate) info: Arc<SampleInfo>,
    pub(crate) image: Option<usize>,
    pub(crate) labels: Option<usize>,
    pub(crate) shape: [u64; 3],
    spacing: [f64; 3],
}

impl Scene {
    fn new(info: Arc<SampleInfo>, view: &View) -> Option<Self> {
        let choose = |is_labels: bool, name: &Option<String>| {
            let mut candidates = (0..info.layers.len()).filter(|&layer| info.layers[layer].is_labels == is_labels);
            candidates.clone().find(|&layer| Some(&info.layers[layer].name) == name.as_ref()).or(candidates.next())
        };
        let (image, labels) = (choose(false, &view.image), choose(true, &view.labels));
        let grid = &info.layers[image.or(labels)?];
        Some(Self { image, labels, shape: grid.shape(), spacing: grid.spacing, info })
    }

    pub(crate) fn layer(&self, layer: Option<usize>) -> Option<&LayerInfo> {
        layer.map(|layer| &self.info.layers[layer])
    }

    /// The labels, unless they lie on another grid than the image.
    pub(crate) fn overlay(&self) -> Option<usize> {
        self.labels.filter(|&labels| self.info.layers[labels].shape() == self.shape)
    }

    pub(crate) fn navigation(&self, view: &View) -> Navigation {
        view.navigation.map_or(Navigation::fitted(self.shape), |navigation| navigation.within(self.shape))
    }

    pub(crate) fn camera(&self, view: &View, plane: Plane, pane: [f64; 2]) -> Camera {
        Camera::new(plane, self.navigation(view), self.shape, self.spacing, pane)
    }

    /// The labels' opacity in per cent. Labels that cover most of the image start fainter, so that it shows.
    pub(crate) fn fill(&self, view: &View) -> u8 {
        let covered =
            || self.layer(self.labels).map_or(0.0, |labels| labels.classes.iter().map(|class| class.share).sum());
        view.fill.unwrap_or_else(|| if self.image.is_some() && covered() > 0.5 { 25 } else { 60 })
    }

    pub(crate) fn window(&self, view: &View) -> [f64; 2] {
        let [low, high] = view.window.or(self.layer(self.image).map(|image| image.window)).unwrap_or([0.0, 1.0]);
        if low < high { [low, high] } else { [low.min(0.0), low.max(0.0) + f64::from(low == 0.0)] }
    }
}

impl App {
    pub(crate) fn new() -> Self {
        let view = RwSignal::new(View::from_query(&location().search().unwrap_or_default()));
        let pool = Rc::new(Workers::start(view.read_untracked().source.as_deref()));
        let (workers, retries) = (StoredValue::new_local(pool), RwSignal::new(0));

        let catalogue = answers(
            || Some(()),
            async move |()| ask!(workers.get_value(), Lane::Fixed(0), Request::Catalogue, (Reply::Catalogue(catalogue), _) => catalogue.map(Arc::new)),
        );
        let opened = move || catalogue.get()?.ok()?;
        let listed = answers(
            move || opened().map(|_| view.read().filter.clone()),
            async move |filter| ask!(workers.get_value(), Lane::Fixed(0), Request::Filter(filter), (Reply::Filter(samples), _) => Arc::new(samples)),
        );
        let id = Memo::new(move |_| view.read().sample.clone());
        let sample_number =
            Memo::new(move |_| opened()?.rows.iter().position(|row| id.read().as_ref().is_none_or(|id| *id == row.id)));
        let sample = answers(
            move || Some((sample_number.get()?, retries.get())),
            async move |(sample, _)| ask!(workers.get_value(), Lane::Fixed(0), Request::Sample(sample), (Reply::Sample(info), _) => Arc::new(info)),
        );
        let scene = Memo::new(move |_| Scene::new(sample_number.get().and(sample.get())?.ok()?, &view.read()));
        let settings = Memo::new(move |_| Some([opened()?.fitted_settings.as_slice(), &view.read().settings].concat()));
        let form = answers(
            move || settings.get(),
            async move |settings| ask!(workers.get_value(), Lane::Fixed(0), Request::Form(settings), (Reply::Form(steps), _) => Arc::new(steps)),
        );

        let (hovered, active_plane) = (RwSignal::new(None), RwSignal::new(Plane::ALL[0]));
        let app = Self {
            view,
            workers,
            catalogue,
            listed,
            sample_number,
            sample,
            scene,
            settings,
            form,
            hovered,
            active_plane,
            retries,
        };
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
        self.catalogue.get()?.ok()?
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

    /// The position is kept between samples of one shape, so that they can be compared.
    pub(crate) fn choose_sample(self, sample: usize) {
        let Some(catalogue) = untrack(|| self.opened()) else { return };
        let is_alike = self
            .sample_number
            .get_untracked()
            .is_some_and(|old| catalogue.rows[old].shape == catalogue.rows[sample].shape);
        self.view.update(|view| {
            (view.sample, view.pinned) = (Some(catalogue.rows[sample].id.clone()), None);
            view.navigation = view.navigation.filter(|_| is_alike);
        });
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

/// The answer to the latest `question`. One is asked at a time, and those that came and went meanwhile are skipped.
/// The last answer stays until the next arrives, so nothing flickers.
pub(crate) fn answers<Q, A>(
    question: impl Fn() -> Option<Q> + Send + Sync + 'static,
    ask: impl AsyncFn(Q) -> A + Copy + 'static,
) -> ReadSignal<Option<A>>
where
    Q: Clone + PartialEq + Send + Sync + 'static,
    A: Send + Sync + 'static,
{
    let (question, (answer, set_answer), is_asking) =
        (Memo::new(move |_| question()), signal(None), StoredValue::new(false));
    Effect::new(move || {
        if question.read().is_none() || is_asking.get_value() {
            return;
        }
        is_asking.set_value(true);
        spawn_local(async move {
            let mut asked = None;
            while let Some(latest) =
                question.try_get_untracked().flatten().filter(|latest| Some(latest) != asked.as_ref())
            {
                asked = Some(latest.clone());
                set_answer.try_set(Some(ask(latest).await));
            }
            is_asking.try_set_value(false);
        });
    });
    answer
}
