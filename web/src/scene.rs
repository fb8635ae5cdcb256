//! The layers that the planes show.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_view::camera::{Camera, Navigation, Plane};
use patchlens_view::link::View;
use patchlens_view::protocol::{COLOUR, LayerInfo, SceneInfo, Subject};

#[derive(Clone, PartialEq)]
pub(crate) struct Scene {
    pub(crate) info: Arc<SceneInfo>,
    /// Equal for two scenes that have the same bricks.
    pub(crate) id: u64,
    pub(crate) image: Option<usize>,
    pub(crate) labels: Option<usize>,
    pub(crate) shape: [u64; 3],
    spacing: [f64; 3],
}

/// A range that has some width.
fn widened([low, high]: [f64; 2]) -> [f64; 2] {
    if low < high { [low, high] } else { [low.min(0.0), low.max(0.0) + f64::from(low == 0.0)] }
}

/// The values that a colour's parts are shares of.
pub(crate) fn colour_range(layer: &LayerInfo) -> [f64; 2] {
    if layer.dtype == DType::Uint8 { [0.0, 255.0] } else { widened(layer.histogram.range) }
}

impl Scene {
    pub(crate) fn new(opening: u32, info: Arc<SceneInfo>, view: &View) -> Option<Self> {
        let choose = |is_labels: bool, name: &Option<String>| {
            let mut candidates = (0..info.layers.len()).filter(|&layer| info.layers[layer].is_labels == is_labels);
            candidates.clone().find(|&layer| Some(&info.layers[layer].name) == name.as_ref()).or(candidates.next())
        };
        let (image, labels) = (choose(false, &view.image), choose(true, &view.labels));
        let grid = &info.layers[image.or(labels)?];
        let ranges = Vec::from_iter(
            info.layers.iter().filter(|layer| layer.is_colour).map(|layer| colour_range(layer).map(f64::to_bits)),
        );
        let id = BuildHasherDefault::<DefaultHasher>::new().hash_one((opening, &info.subject, ranges));
        Some(Self { id, image, labels, shape: grid.shape(), spacing: grid.spacing, info })
    }

    pub(crate) fn layer(&self, layer: Option<usize>) -> Option<&LayerInfo> {
        layer.map(|layer| &self.info.layers[layer])
    }

    pub(crate) fn is_sample(&self) -> bool {
        matches!(self.info.subject, Subject::Sample { .. })
    }

    /// The labels, unless they are a sample's and lie on another grid than its image.
    pub(crate) fn overlay(&self) -> Option<usize> {
        self.labels.filter(|&labels| self.info.layers[labels].shape() == self.shape || !self.is_sample())
    }

    pub(crate) fn channel(&self, view: &View) -> u64 {
        let Some(image) = self.layer(self.image) else { return 0 };
        view.channel
            .map_or(if image.is_colour { COLOUR } else { 0 }, |channel| channel.min(image.channels.saturating_sub(1)))
    }

    pub(crate) fn navigation(&self, view: &View) -> Navigation {
        view.navigation.map_or(Navigation::fitted(self.shape), |navigation| navigation.within(self.shape))
    }

    pub(crate) fn camera(&self, view: &View, plane: Plane, pane: [f64; 2]) -> Camera {
        Camera::new(plane, self.navigation(view), self.shape, self.spacing, pane)
    }

    /// The labels' opacity in per cent. Labels that cover most of the image start fainter, so that it shows.
    pub(crate) fn fill(&self, view: &View) -> u8 {
        let is_dense =
            |labels: &LayerInfo| labels.is_packed || labels.classes.iter().map(|class| class.share).sum::<f64>() > 0.5;
        view.fill.unwrap_or_else(|| {
            if self.image.is_some() && self.layer(self.labels).is_some_and(is_dense) { 25 } else { 60 }
        })
    }

    pub(crate) fn window(&self, view: &View) -> [f64; 2] {
        widened(view.window.or(self.layer(self.image).map(|image| image.window)).unwrap_or([0.0, 1.0]))
    }

    /// The window in the terms of the image's bricks.
    pub(crate) fn brick_window(&self, view: &View) -> [f64; 2] {
        let range = self.layer(self.image).filter(|_| self.channel(view) == COLOUR).map(colour_range);
        self.window(view).map(|end| range.map_or(end, |[low, high]| (end - low) / (high - low)))
    }
}
