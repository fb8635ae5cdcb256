//! The layers that the planes show.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_protocol::{COLOUR, LayerInfo, SceneInfo, Subject};
use patchlens_view::camera::Plane;
use patchlens_view::link::View;

#[derive(Clone, PartialEq)]
pub(crate) struct Scene {
    pub(crate) info: Arc<SceneInfo>,
    /// Equal for two scenes that have the same bricks.
    pub(crate) id: u64,
    pub(crate) image: Option<usize>,
    pub(crate) labels: Option<usize>,
    pub(crate) shape: [u64; 3],
    pub(crate) spacing: [f64; 3],
}

pub(crate) const MAX_SLOTS: usize = 4;

/// What one pane shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub(crate) plane: Plane,
    pub(crate) image: Option<usize>,
    pub(crate) has_labels: bool,
}

/// A range that has some width.
pub(crate) fn widened([low, high]: [f64; 2]) -> [f64; 2] {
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

    /// The three planes of a volume, or the flat images of one size side by side.
    pub(crate) fn slots(&self) -> Vec<Slot> {
        let (planes, layers) = (Plane::for_shape(self.shape), &self.info.layers);
        let Some(chosen) = self.image.filter(|_| planes.len() == 1) else {
            return planes.into_iter().map(|plane| Slot { plane, image: self.image, has_labels: true }).collect();
        };
        let alike = Vec::from_iter(
            (0..layers.len()).filter(|&layer| !layers[layer].is_labels && layers[layer].shape() == self.shape),
        );
        let shown = alike.chunks(MAX_SLOTS).find(|some| some.contains(&chosen)).unwrap_or_default();
        let has_labels = |layer: &LayerInfo| !layer.is_other_side && (!layer.is_depth || layers[shown[0]].is_depth);
        shown
            .iter()
            .map(|&layer| Slot { plane: planes[0], image: Some(layer), has_labels: has_labels(&layers[layer]) })
            .collect()
    }

    /// Whether all that a colour map would colour is depth.
    pub(crate) fn is_of_depth(&self, view: &View) -> bool {
        let mapped = Vec::from_iter(
            self.slots().into_iter().filter_map(|slot| slot.image).filter(|&layer| self.channel(view, layer) != COLOUR),
        );
        !mapped.is_empty() && mapped.iter().all(|&layer| self.info.layers[layer].is_depth)
    }

    /// Layers of one kind are shown alike: as the chosen one, or else as the first of them.
    fn leader(&self, layer: usize) -> usize {
        let kind =
            |layer: usize| self.layer(Some(layer)).map(|own| (own.is_labels, own.is_depth, own.dtype, own.channels));
        self.image.into_iter().chain(0..layer).find(|&other| kind(other) == kind(layer)).unwrap_or(layer)
    }

    pub(crate) fn channel(&self, view: &View, layer: usize) -> u64 {
        let (image, chosen) =
            (&self.info.layers[layer], view.channel.filter(|_| Some(self.leader(layer)) == self.image));
        chosen.map_or(if image.is_colour { COLOUR } else { 0 }, |channel| channel.min(image.channels.saturating_sub(1)))
    }

    /// The labels' opacity in per cent. Labels that cover most of the image start fainter, so that it shows.
    pub(crate) fn fill(&self, view: &View) -> u8 {
        let is_dense = |labels: &LayerInfo| labels.classes.iter().map(|class| class.share).sum::<f64>() > 0.5;
        view.fill.unwrap_or_else(|| {
            if self.image.is_some() && self.layer(self.labels).is_some_and(is_dense) { 25 } else { 60 }
        })
    }

    pub(crate) fn window(&self, view: &View, layer: usize) -> [f64; 2] {
        let leader = self.leader(layer);
        widened(view.window.filter(|_| Some(leader) == self.image).unwrap_or(self.info.layers[leader].window))
    }

    /// The window in the terms of the layer's bricks.
    pub(crate) fn brick_window(&self, view: &View, layer: usize) -> [f64; 2] {
        let range = (self.channel(view, layer) == COLOUR).then(|| colour_range(&self.info.layers[layer]));
        self.window(view, layer).map(|end| range.map_or(end, |[low, high]| (end - low) / (high - low)))
    }
}
