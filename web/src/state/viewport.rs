//! The store of what the panes show, and where they look. The Sample tab and the Files tab share it.

use std::mem::discriminant;
use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::request::DescribeScene;
use patchlens_protocol::{ChosenChannel, SceneInfo, Subject};
use patchlens_view::camera::{Camera, Navigation, Plane};
use patchlens_view::colours::DEPTH_COLOUR_MAP;
use patchlens_view::legend::SeenClasses;
use patchlens_view::link::{LonePane, View};
use patchlens_view::scene::Scene;
use patchlens_world::Orientation;

use super::answers::{Answered, Attempt, Loaded, OfSource};
use super::source::Source;
use crate::workers::Lane;

/// The shape that the panes assume when there is no image, as for a bag of features.
const SHAPE_WITHOUT_IMAGE: [u64; 3] = [1000, 1000, 1];

/// The subject of the panes, its layers, and where the pointer is among them.
#[derive(Clone, Copy)]
pub(crate) struct Viewport {
    view: RwSignal<View>,
    /// The sample or the array that the panes are to show.
    pub(crate) subject: Memo<Option<Subject>>,
    /// The subject's layers. While they load, the previous sample's or array's layers are still shown.
    pub(crate) info: Memo<Loaded<Arc<SceneInfo>>>,
    /// Whether `info` is still that of the subject or the channel that was chosen before.
    pub(crate) is_stale: Memo<bool>,
    /// The layers that are shown.
    pub(crate) scene: Memo<Option<Scene>>,
    /// The classes that the panes have come upon in labels whose legend is an estimate.
    pub(crate) seen_classes: RwSignal<SeenClasses>,
    /// The picture whose position Back or Forward has just restored, until it is shown.
    restored: StoredValue<Option<PictureName>>,
    pub(crate) hover: RwSignal<Option<Hover>>,
    /// The number of the pane that keys act on.
    pub(crate) active_pane: RwSignal<usize>,
}

/// Where the pointer is in a pane. It is stored as a pixel and not a voxel, because the voxel under a still pointer
/// changes with the view.
#[derive(Clone, Copy)]
pub(crate) struct Hover {
    pub(crate) plane: Plane,
    pub(crate) pane_size: [f64; 2],
    pub(crate) pixel: [f64; 2],
}

impl Viewport {
    pub(super) fn new(view: RwSignal<View>, source: Source, subject: Memo<Option<Subject>>) -> Self {
        let Described { info, is_stale } = describe(view, source, subject);
        // Bricks are cached under this number, and a retry may find the files changed, as another source would be.
        let reading_number = move || source.number.get() + source.retries.get();
        let viewport = Self {
            view,
            subject,
            info,
            is_stale,
            scene: Memo::new(move |_| Scene::new(reading_number(), info.get()?.ok()?, &view.read())),
            seen_classes: RwSignal::default(),
            restored: StoredValue::new(None),
            hover: RwSignal::new(None),
            active_pane: RwSignal::new(0),
        };
        refit_when_grid_changes(viewport, source);
        viewport
    }

    /// Says that the position in `view` was chosen for its own sample, so that a change of shape does not reset it.
    pub(super) fn keep_position_of(self, view: &View) {
        self.restored.set_value(Some(PictureName::of(view)));
    }

    pub(crate) fn loaded_info(self) -> Option<Arc<SceneInfo>> {
        self.info.get()?.ok()
    }

    /// The shape of the grid of voxels that the panes lie over.
    pub(crate) fn shape(self) -> [u64; 3] {
        self.scene.read().as_ref().map_or(SHAPE_WITHOUT_IMAGE, |scene| scene.shape)
    }

    /// The crosshair, the centre and the zoom. Until the user moves them, they fit the whole volume into the panes.
    pub(crate) fn navigation(self) -> Navigation {
        let chosen = self.view.read().navigation;
        match chosen {
            Some(navigation) => navigation.within(self.shape()),
            None => Navigation::fitted(self.shape()),
        }
    }

    pub(crate) fn navigate(self, change: impl FnOnce(&mut Navigation)) {
        let mut navigation = untrack(|| self.navigation());
        let shape = untrack(|| self.shape());
        change(&mut navigation);
        self.view.write().navigation = Some(navigation.within(shape));
    }

    /// The camera of a pane of `pane_size` CSS pixels. `fallback_spacing` applies where there is no image to give one.
    pub(crate) fn camera(self, plane: Plane, pane_size: [f64; 2], fallback_spacing: [f64; 3]) -> Camera {
        let navigation = self.navigation();
        let spacing = self.scene.read().as_ref().map_or(fallback_spacing, |scene| scene.spacing);
        Camera::new(plane, navigation, self.shape(), spacing, pane_size)
    }

    /// The number of the pane that is shown alone.
    pub(crate) fn lone_pane(self) -> Option<usize> {
        let lone = self.view.read().only_pane?;
        match (&*self.scene.read(), lone) {
            (Some(scene), _) => Some(scene.pane_number(lone)),
            (None, LonePane::Number(number)) => Some(number),
            (None, LonePane::Section(_)) => None,
        }
    }

    /// Shows the pane with this `number` alone, or all the panes again if it is alone already.
    pub(crate) fn toggle_alone(self, number: usize) {
        let name = self.scene.get_untracked().map_or(LonePane::Number(number), |scene| scene.pane_name(number));
        let is_alone = untrack(|| self.lone_pane()) == Some(number);
        self.view.write().only_pane = if is_alone { None } else { Some(name) };
    }

    /// The index of the colour map: the user's, or else the one that suits what is shown.
    pub(crate) fn colour_map(self) -> usize {
        let is_depth = self.scene.read().as_ref().is_some_and(|scene| scene.maps_only_depth(&self.view.read()));
        self.view.read().colour_map.unwrap_or(if is_depth { DEPTH_COLOUR_MAP } else { 0 })
    }

    /// Changes the view in a way that depends on the layers on show.
    pub(crate) fn change(self, change: impl FnOnce(&Scene, &mut View)) {
        if let Some(scene) = self.scene.get_untracked() {
            self.view.update(|view| change(&scene, view));
        }
    }

    /// The intensity window of the chosen image's current channel.
    pub(crate) fn image_window(self) -> Option<[f64; 2]> {
        let scene = self.scene.read();
        let scene = scene.as_ref()?;
        Some(scene.window(&self.view.read(), scene.image?))
    }
}

/// What the description of a scene depends on.
#[derive(Clone, PartialEq)]
struct SceneQuestion {
    subject: Subject,
    channel: ChosenChannel,
}

/// The fields of the same names in [`Viewport`].
struct Described {
    info: Memo<Loaded<Arc<SceneInfo>>>,
    is_stale: Memo<bool>,
}

/// Has a worker describe the layers of each subject, and again for each choice of channels.
fn describe(view: RwSignal<View>, source: Source, subject: Memo<Option<Subject>>) -> Described {
    let wanted = Memo::new(move |_| {
        let subject = subject.get()?;
        let view = view.read();
        let channel = view.chosen_channel(&subject);
        Some(source.attempt(SceneQuestion { subject, channel }))
    });
    let latest = source.answer_to(
        move || wanted.get(),
        async move |attempt: Attempt<SceneQuestion>| {
            let SceneQuestion { subject, channel } = attempt.question.clone();
            let near = view.read_untracked().navigation.map(|navigation| navigation.cursor);
            let info =
                source.ask(Lane::for_subject(&subject), DescribeScene { subject, near, channel: Some(channel) }).await;
            Answered { question: attempt, answer: info.map(Arc::new) }
        },
    );
    let info = Memo::new(move |_| {
        let Answered { question: Attempt { question, retries }, answer } = latest.get()?;
        // While loading, never show a previous sample's layers for an array, or the other way round.
        let is_same_kind = subject.read().as_ref().map(discriminant) == Some(discriminant(&question.subject));
        if is_same_kind && retries == source.retries.get() { Some(answer) } else { None }
    });
    let is_stale = Memo::new(move |_| {
        let is_shown = matches!(*info.read(), Some(Ok(_)));
        is_shown && latest.get().map(|latest| latest.question) != wanted.get()
    });
    Described { info, is_stale }
}

/// What a view calls the sample and the image whose voxels its position counts.
#[derive(Clone, PartialEq)]
struct PictureName {
    sample: Option<String>,
    image: Option<String>,
}

impl PictureName {
    fn of(view: &View) -> Self {
        Self { sample: view.sample.clone(), image: view.image.clone() }
    }
}

/// What two samples must share for a voxel's indices to mean about the same place in both.
#[derive(Clone, Copy, PartialEq)]
struct Grid {
    shape: [u64; 3],
    orientation: Option<Orientation>,
}

/// The position is kept between samples of one shape and orientation, so that they can be compared. Any other sample
/// resets it, unless the browser's history has brought the position along.
fn refit_when_grid_changes(viewport: Viewport, source: Source) {
    let Viewport { view, subject, scene, restored, .. } = viewport;
    Effect::new(move |last: Option<Option<OfSource<Grid>>>| {
        let last_grid = last.flatten();
        let wanted = subject.get();
        let value = match &*scene.read() {
            Some(scene) if scene.is_sample() && wanted.as_ref() == Some(&scene.info.subject) => {
                Grid { shape: scene.shape, orientation: scene.world.orientation() }
            }
            _ => return last_grid,
        };
        let grid = OfSource { source_number: source.number.get(), value };
        let has_changed = last_grid.is_some_and(|last| last.source_number == grid.source_number && last.value != value);
        let restored_picture = restored.write_value().take();
        if has_changed && restored_picture != Some(PictureName::of(&view.read_untracked())) {
            view.write().navigation = None;
        }
        Some(grid)
    });
}
