//! The store of the 3-D pane, which renders a small copy of the volume that the planes show.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::request::LoadVolume;
use patchlens_protocol::{COLOUR_CHANNEL, Subject};
use patchlens_view::link::View;
use patchlens_view::orbit::Orbit;
use patchlens_view::scene::{Scene, widened};

use super::answers::{Answered, Attempt, Loaded};
use super::app::App;
use super::draw_status::DrawStatus;
use super::source::Source;
use super::viewport::Viewport;
use crate::gpu::screen::SmallVolume;
use crate::workers::{Lane, WithBuffers, buffer_values};

/// The small copy of the volume, and how the 3-D pane looks at it.
#[derive(Clone, Copy)]
pub(crate) struct Volume {
    view: RwSignal<View>,
    viewport: Viewport,
    /// The image's values that the copy's bytes span.
    range: Memo<[f64; 2]>,
    /// The reply is `None` if making the copy would read too much.
    pub(crate) voxels: Memo<Loaded<Option<Arc<SmallVolume>>>>,
}

/// What the copy's voxels depend on.
#[derive(Clone, PartialEq)]
struct VolumeQuestion {
    subject: Subject,
    image_layer: Option<usize>,
    labels_layer: Option<usize>,
    channel: u64,
    range: [f64; 2],
}

impl Volume {
    pub(crate) fn new(app: App, status: DrawStatus) -> Self {
        let App { view, viewport, source, .. } = app;
        let range = Memo::new(move |_| viewport.scene.get().as_ref().and_then(value_range).unwrap_or([0.0, 1.0]));
        let wanted = Memo::new(move |_| {
            let scene = viewport.scene.get().filter(Scene::has_three_planes)?;
            let channel = match scene.image.map(|layer| scene.channel(&view.read(), layer)) {
                None | Some(COLOUR_CHANNEL) => 0,
                Some(channel) => channel,
            };
            Some(source.attempt(VolumeQuestion {
                subject: scene.info.subject.clone(),
                image_layer: scene.image,
                labels_layer: scene.overlay(),
                channel,
                range: range.get(),
            }))
        });
        // A new copy waits until the planes are done. It is not asked for again while they load other slices.
        let asked = Memo::new(move |last: Option<&Option<Attempt<VolumeQuestion>>>| {
            let wanted = wanted.get()?;
            let is_unchanged = last.and_then(Option::as_ref) == Some(&wanted);
            if is_unchanged || status.is_done.get() { Some(wanted) } else { None }
        });
        let latest = source.answer_to(
            move || asked.get(),
            async move |attempt: Attempt<VolumeQuestion>| {
                let voxels = load(source, attempt.question.clone()).await;
                Answered { question: attempt, answer: voxels }
            },
        );
        let voxels = Memo::new(move |_| {
            let Answered { question, answer } = latest.get()?;
            if wanted.read().as_ref() == Some(&question) { Some(answer) } else { None }
        });
        Self { view, viewport, range, voxels }
    }

    /// The pane's camera.
    pub(crate) fn orbit(self) -> Option<Orbit> {
        let scene = self.viewport.scene.get()?;
        let orbit = Orbit::new(self.view.read().orbit_degrees, self.viewport.navigation(), scene.shape, scene.spacing);
        Some(match scene.world.orientation() {
            Some(orientation) => orbit.of_scan(orientation, scene.convention),
            None => orbit,
        })
    }

    /// The intensity window, in fractions of the range that the copy's bytes span.
    pub(crate) fn window(self) -> [f32; 2] {
        let Some(window) = self.viewport.image_window() else { return [0.0, 1.0] };
        let [low, high] = self.range.get();
        window.map(|end| ((end - low) / (high - low)) as f32)
    }
}

/// The range of values that the copy's 8-bit voxels cover. It is the image's default window, widened by half its width
/// on each side, and clamped to the image's minimum and maximum.
fn value_range(scene: &Scene) -> Option<[f64; 2]> {
    let image = scene.image_layer()?;
    let [low, high] = image.window;
    let [least, greatest] = image.histogram.range;
    let margin = (high - low) / 2.0;
    Some(widened([least.max(low - margin), greatest.min(high + margin)]))
}

async fn load(source: Source, question: VolumeQuestion) -> Result<Option<Arc<SmallVolume>>, String> {
    let VolumeQuestion { subject, image_layer, labels_layer, channel, range } = question;
    let request = LoadVolume { subject, image_layer, labels_layer, channel, range };
    let WithBuffers { reply, buffers } = source.ask_with_buffers(Lane::VOLUME, request).await?;
    Ok(reply.map(|info| {
        Arc::new(SmallVolume { shape: info.shape, bytes: buffers[0].to_vec(), ids: buffer_values(&buffers[1]) })
    }))
}
