//! Which of a sample's or an array's layers the panes show, and how.
//!
//! A worker describes every image and label layer in a [`SceneInfo`]. A [`Scene`] adds the user's choices from the
//! [`View`], and decides the rest: the panes here, and each layer's channels and windows in [`crate::channels`].

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_protocol::{COLOUR_CHANNEL, ChannelMode, Convention, LayerInfo, ProbedLayer, SceneInfo, Subject};
use patchlens_world::{DVec3, WorldMap, unit_name};

use crate::camera::Plane;
use crate::channels::ChannelSelection;
use crate::given_spacing::{GivenSpacing, Unstated};
use crate::link::{LonePane, View};

/// The most panes that show slices at once.
pub const MAX_SLICE_PANES: usize = 4;

/// The labels' opacity in per cent, until the user sets it.
const DEFAULT_OPACITY: u8 = 60;

/// Labels that cover more than this fraction of the image start fainter, so that the image shows through.
const DENSE_SHARE: f64 = 0.5;
const DENSE_OPACITY: u8 = 25;

/// The layers of a sample or an array, with the image and the labels that are chosen among them.
#[derive(Clone, PartialEq)]
pub struct Scene {
    pub info: Arc<SceneInfo>,
    /// Equal for two scenes that have the same bricks.
    pub id: u64,
    /// The index of the chosen image among the layers.
    pub image: Option<usize>,
    /// The index of the chosen labels among the layers.
    pub labels: Option<usize>,
    /// The shape of the image, or of the labels if there is no image.
    pub shape: [u64; 3],
    pub spacing: [f64; 3],
    /// Where the voxels of that grid lie. This, the spacing and the unit include what the user has given.
    pub world: WorldMap,
    /// The unit of `world` as OME-Zarr spells it, if the source names one.
    pub unit: Option<String>,
    pub convention: Convention,
    /// The plane in which volumes lie side by side, if the user has chosen one.
    compared_plane: Option<LonePane>,
    /// The channels of the chosen image that have a pane each. It is empty in the other modes.
    split_channels: Vec<u64>,
}

/// What one pane shows a slice of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlicePane {
    pub plane: Plane,
    /// The index of the image among the layers.
    pub image: Option<usize>,
    /// The one channel that the pane has, if the image's channels are split among the panes.
    pub channel: Option<u64>,
    /// Whether the scene's labels are drawn over this image.
    pub has_labels: bool,
}

/// A range of values, widened if need be so that its ends differ.
pub fn widened([low, high]: [f64; 2]) -> [f64; 2] {
    if low < high {
        [low, high]
    } else if low == 0.0 {
        [low, 1.0]
    } else {
        [low.min(0.0), low.max(0.0)]
    }
}

/// The values that map to zero and to full intensity in a colour image's red, green and blue channels.
pub fn colour_range(layer: &LayerInfo) -> [f64; 2] {
    if layer.dtype == DType::Uint8 { [0.0, 255.0] } else { widened(layer.histogram.range) }
}

/// The index of the candidate layer called `name`. Falls back to the first candidate layer.
fn choose_layer(layers: &[LayerInfo], name: Option<&str>, is_candidate: fn(&LayerInfo) -> bool) -> Option<usize> {
    let named = layers.iter().position(|layer| is_candidate(layer) && Some(layer.name.as_str()) == name);
    named.or_else(|| layers.iter().position(is_candidate))
}

/// The proportions to draw a layer's voxels with. A header's spacing may disagree with its affine, and then the affine
/// wins, so that the scale bar and the world's coordinates hold in every direction.
fn drawn_spacing(layer: &LayerInfo) -> [f64; 3] {
    let steps = [0, 1, 2].map(|axis| layer.world.world_from_voxel.matrix3.col(axis).length());
    if layer.world.orientation().is_some() { steps } else { layer.spacing }
}

/// Whether two layers hold the same kind of values, so that one window and one channel suit both.
fn are_alike(a: &LayerInfo, b: &LayerInfo) -> bool {
    a.is_labels == b.is_labels && a.is_depth == b.is_depth && a.dtype == b.dtype && a.channels == b.channels
}

/// Whether two layers are of different views of a stereo pair.
fn are_opposite(a: &LayerInfo, b: &LayerInfo) -> bool {
    a.pair_side.zip(b.pair_side).is_some_and(|(one, other)| one != other)
}

/// Why the chosen labels are drawn on no pane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undrawn {
    OtherShape,
    /// No pane has the view of a stereo pair that they describe.
    OtherView,
}

impl Scene {
    /// Returns `None` if there is no layer to show. `source_number` counts the sources that the page has opened.
    pub fn new(source_number: u32, info: Arc<SceneInfo>, view: &View) -> Option<Self> {
        let image = choose_layer(&info.layers, view.image.as_deref(), |layer| !layer.is_labels);
        let labels = choose_layer(&info.layers, view.labels.as_deref(), |layer| layer.is_labels);
        let grid = &info.layers[image.or(labels)?];

        let unstated = Unstated::of(grid);
        let mut scene = Self {
            id: 0,
            image,
            labels,
            shape: grid.shape(),
            spacing: drawn_spacing(grid),
            world: grid.world,
            unit: grid.unit.clone(),
            convention: view.convention,
            compared_plane: view.compared_plane,
            split_channels: Vec::new(),
            info,
        };
        scene.id = scene.brick_id(source_number, view);
        if let Some(ChannelSelection { mode: ChannelMode::Split, shown, .. }) =
            image.map(|image| scene.selection(view, image))
        {
            scene.split_channels = shown;
        }
        let given = if scene.is_sample() { view.sample_spacing } else { view.array_spacing };
        scene.adopt_spacing(given.supplying(unstated));
        Some(scene)
    }

    /// A brick of colours holds values normalised to its layer's range, so bricks cannot be reused if the range changes.
    fn brick_id(&self, source_number: u32, view: &View) -> u64 {
        let layers = &self.info.layers;
        let in_colour = (0..layers.len()).filter(|&layer| self.channel(view, layer) == COLOUR_CHANNEL);
        let ranges: Vec<[u64; 2]> = in_colour.map(|layer| colour_range(&layers[layer]).map(f64::to_bits)).collect();
        BuildHasherDefault::<DefaultHasher>::new().hash_one((source_number, &self.info.subject, ranges))
    }

    /// Draws and measures the voxels by what the user has given, if that is anything.
    fn adopt_spacing(&mut self, given: GivenSpacing) {
        if let Some(sizes) = given.sizes {
            self.spacing = sizes;
            self.world = WorldMap::physical(sizes, [0.0; 3]);
        }
        if given != GivenSpacing::default() {
            self.unit = given.unit.map(|unit| unit_name(unit.symbol));
        }
    }

    pub fn image_layer(&self) -> Option<&LayerInfo> {
        Some(&self.info.layers[self.image?])
    }

    pub fn label_layer(&self) -> Option<&LayerInfo> {
        Some(&self.info.layers[self.labels?])
    }

    /// Whether the layers are a sample's fields, rather than arrays chosen in the Files tab.
    pub fn is_sample(&self) -> bool {
        matches!(self.info.subject, Subject::Sample { .. })
    }

    /// Whether `layer` lies over the panes' voxels. The Files tab stretches its labels so that they do.
    fn is_on_grid(&self, layer: usize) -> bool {
        self.info.layers[layer].shape() == self.shape || !self.is_sample()
    }

    /// Why the chosen labels are not drawn, if they are not.
    pub fn undrawn_labels(&self) -> Option<Undrawn> {
        if !self.is_on_grid(self.labels?) {
            Some(Undrawn::OtherShape)
        } else if self.slice_panes().iter().any(|pane| pane.has_labels) {
            None
        } else {
            Some(Undrawn::OtherView)
        }
    }

    /// The index of the labels to draw.
    pub fn overlay(&self) -> Option<usize> {
        self.labels.filter(|_| self.undrawn_labels().is_none())
    }

    /// The layers that have a value under the pointer. In a layer of another shape, the same indices are another place.
    pub fn probed_layers(&self, view: &View) -> Vec<ProbedLayer> {
        let undrawn = self.undrawn_labels().and(self.labels);
        let layers = (0..self.info.layers.len()).filter(|&layer| self.is_on_grid(layer) && Some(layer) != undrawn);
        layers.flat_map(|layer| self.probes_of(view, layer)).collect()
    }

    /// One probe for the whole of `layer`, or one for each channel if it shows several.
    fn probes_of(&self, view: &View, layer: usize) -> Vec<ProbedLayer> {
        let ChannelSelection { mode, current, shown } = self.selection(view, layer);
        if mode == ChannelMode::Single {
            return vec![ProbedLayer { layer, channel: current, channel_name: None }];
        }
        let is_only_image = self.images_on_grid().len() == 1;
        let probe = |channel: u64| {
            let name = self.channel_name(view, layer, channel);
            let name = if is_only_image { name } else { format!("{} {name}", self.info.layers[layer].name) };
            ProbedLayer { layer, channel, channel_name: Some(name) }
        };
        shown.into_iter().map(probe).collect()
    }

    /// Whether the labels are drawn over an image that their affine says they do not lie on. Only the Files tab does so,
    /// since it pairs arrays by their indices.
    pub fn has_misplaced_overlay(&self) -> bool {
        let Some(labels) = self.label_layer().filter(|_| !self.is_sample()) else { return false };
        if self.world.orientation().is_none() || labels.world.orientation().is_none() {
            return false;
        }
        let voxel_from_label = self.world.world_from_voxel.inverse() * labels.world.world_from_voxel;
        let size = |shape: [u64; 3]| DVec3::from_array(shape.map(|len| len as f64));
        // Each corner of the labels is drawn on that corner of the image.
        [DVec3::ZERO, DVec3::X, DVec3::Y, DVec3::Z].into_iter().any(|corner| {
            let in_image = voxel_from_label.transform_point3(corner * size(labels.shape()) - 0.5);
            !in_image.abs_diff_eq(corner * size(self.shape) - 0.5, 0.5)
        })
    }

    /// The three planes of a volume, or the one of a flat image.
    pub fn planes(&self) -> Vec<Plane> {
        Plane::for_array(self.shape, self.world.orientation(), self.convention)
    }

    /// The images that have the shape of the panes' grid.
    pub fn images_on_grid(&self) -> Vec<usize> {
        let layers = &self.info.layers;
        (0..layers.len()).filter(|&index| !layers[index].is_labels && layers[index].shape() == self.shape).collect()
    }

    /// Whether the chosen image's channels have a pane each.
    pub fn is_split(&self) -> bool {
        !self.split_channels.is_empty()
    }

    /// The index among [`Self::planes`] of the one that every pane has, if images or channels lie side by side.
    pub fn common_plane(&self) -> Option<usize> {
        self.image?;
        if self.planes().len() == 1 {
            return Some(0);
        }
        match self.compared_plane {
            Some(name) if self.is_split() || self.images_on_grid().len() > 1 => Some(self.plane_number(name).min(2)),
            _ if self.is_split() => Some(0),
            _ => None,
        }
    }

    /// Whether the panes are a volume's three planes, which have the 3-D pane beside them.
    pub fn has_three_planes(&self) -> bool {
        self.planes().len() > 1 && self.common_plane().is_none()
    }

    /// Whether the recipe's tiles are drawn on the pane with this `number`. It is the first that looks along the tiles'
    /// normal.
    pub fn has_tiles(&self, number: usize) -> bool {
        let normal = Plane::for_shape(self.shape)[0].normal;
        self.slice_panes().iter().position(|pane| pane.plane.normal == normal) == Some(number)
    }

    /// The number that the pane which `lone` names has now.
    pub fn pane_number(&self, lone: LonePane) -> usize {
        match lone {
            LonePane::Number(number) if !self.has_three_planes() => number,
            LonePane::Section(_) if !self.has_three_planes() => 0,
            _ => self.plane_number(lone),
        }
    }

    /// The index among [`Self::planes`] of the one that `lone` names.
    fn plane_number(&self, lone: LonePane) -> usize {
        let planes = self.planes();
        let stored = Plane::for_shape(self.shape);
        match lone {
            LonePane::Number(number) => {
                let normal = stored.get(number).map(|plane| plane.normal);
                planes.iter().position(|plane| Some(plane.normal) == normal).unwrap_or(number)
            }
            LonePane::Section(section) => planes.iter().position(|plane| plane.section() == Some(section)).unwrap_or(0),
        }
    }

    /// What a link calls the pane with this `number`.
    pub fn pane_name(&self, number: usize) -> LonePane {
        if self.has_three_planes() { self.plane_name(number) } else { LonePane::Number(number) }
    }

    /// What a link calls the plane with this index among [`Self::planes`].
    pub fn plane_name(&self, number: usize) -> LonePane {
        let section = self.planes().get(number).and_then(|plane| plane.section());
        section.map_or(LonePane::Number(number), LonePane::Section)
    }

    /// The three planes of a volume, or else images or channels side by side in one plane.
    pub fn slice_panes(&self) -> Vec<SlicePane> {
        let planes = self.planes();
        let pane_of = |plane, channel| SlicePane { plane, image: self.image, channel, has_labels: true };
        let Some(plane) = self.common_plane().map(|number| planes[number]) else {
            return planes.into_iter().map(|plane| pane_of(plane, None)).collect();
        };
        if self.is_split() {
            let has_labels = self.image.is_some_and(|image| !self.is_other_view(image));
            let pane = |&channel: &u64| SlicePane { has_labels, ..pane_of(plane, Some(channel)) };
            return self.split_channels.iter().map(pane).collect();
        }
        self.side_by_side(plane)
    }

    /// Whether `image` is the view of a stereo pair that the labels do not describe.
    fn is_other_view(&self, image: usize) -> bool {
        self.label_layer().is_some_and(|labels| are_opposite(&self.info.layers[image], labels))
    }

    /// A pane for each image that has the shape of the chosen one. The images are split into groups of
    /// [`MAX_SLICE_PANES`], and only the group with the chosen image is shown.
    fn side_by_side(&self, plane: Plane) -> Vec<SlicePane> {
        let layers = &self.info.layers;
        let images = self.images_on_grid();
        let has_chosen = |group: &&[usize]| self.image.is_some_and(|chosen| group.contains(&chosen));
        let group = images.chunks(MAX_SLICE_PANES).find(has_chosen).unwrap_or_default();
        let pane = |&index: &usize| {
            let is_depth_beside_image = layers[index].is_depth && !layers[group[0]].is_depth;
            let has_labels = !self.is_other_view(index) && !is_depth_beside_image;
            SlicePane { plane, image: Some(index), channel: None, has_labels }
        };
        group.iter().map(pane).collect()
    }

    /// Whether at least one image on show uses the colour map, and all that do are depth images.
    pub fn maps_only_depth(&self, view: &View) -> bool {
        let images = self.slice_panes().into_iter().filter_map(|pane| pane.image);
        let mapped: Vec<usize> = images.filter(|&layer| self.channel(view, layer) != COLOUR_CHANNEL).collect();
        !mapped.is_empty() && mapped.iter().all(|&layer| self.info.layers[layer].is_depth)
    }

    /// The layer from which `layer` takes its channels. That is the chosen image if the two are alike, and
    /// otherwise the first layer that is like `layer`, which may be `layer` itself.
    pub(crate) fn leader(&self, layer: usize) -> usize {
        let layers = &self.info.layers;
        let mut candidates = self.image.into_iter().chain(0..layer);
        candidates.find(|&other| are_alike(&layers[other], &layers[layer])).unwrap_or(layer)
    }

    /// The labels' opacity, in per cent.
    pub fn label_opacity(&self, view: &View) -> u8 {
        if let Some(opacity) = view.label_opacity {
            return opacity;
        }
        let is_dense = |labels: &LayerInfo| labels.classes.iter().map(|class| class.share).sum::<f64>() > DENSE_SHARE;
        if self.image.is_some() && self.label_layer().is_some_and(is_dense) { DENSE_OPACITY } else { DEFAULT_OPACITY }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use patchlens_compute::Histogram;
    use patchlens_protocol::{ArraySlice, LevelInfo, PairSide};
    use patchlens_world::Orientation;

    use super::*;
    use crate::upright::tests::StoredScan;

    pub(crate) const FLAT: [u64; 3] = [8, 6, 1];

    pub(crate) fn image(name: &str, shape: [u64; 3]) -> LayerInfo {
        let level = LevelInfo {
            shape,
            factors: [1.0; 3],
            brick_shape: shape,
            normal: None,
            is_stored: true,
            brick_cost: Default::default(),
            bricks_per_read: [1; 3],
        };
        LayerInfo {
            name: name.into(),
            is_labels: false,
            is_depth: false,
            pair_side: None,
            dtype: DType::Uint8,
            axes: "xyz".into(),
            channels: 1,
            is_colour: false,
            stated_channels: Vec::new(),
            settings_warning: None,
            measured_windows: Default::default(),
            time_points: 1,
            size_bytes: 0,
            speed_warning: None,
            sampled_share: None,
            spacing: [1.0; 3],
            world: Default::default(),
            unit: None,
            levels: vec![level],
            histogram: Histogram::spanning(&[], 1),
            window: [0.0, 51.0],
            non_finite: 0,
            classes: Vec::new(),
        }
    }

    pub(crate) fn scene(layers: Vec<LayerInfo>, view: &View) -> Scene {
        let info = SceneInfo { subject: Subject::Sample { number: 0, time: 0 }, layers, is_costly: false };
        Scene::new(0, Arc::new(info), view).unwrap()
    }

    #[test]
    fn a_range_without_width_is_widened_to_zero() {
        assert_eq!(widened([2.0, 3.0]), [2.0, 3.0]);
        assert_eq!(widened([5.0, 5.0]), [0.0, 5.0]);
        assert_eq!(widened([-5.0, -5.0]), [-5.0, 0.0]);
        assert_eq!(widened([0.0, 0.0]), [0.0, 1.0]);
    }

    #[test]
    fn a_volume_has_three_planes_and_labels_of_another_shape_are_not_drawn() {
        let labels = LayerInfo { is_labels: true, ..image("mask", [4, 4, 4]) };
        let scene = scene(vec![labels, image("scan", [8, 8, 8])], &View::default());
        assert_eq!([scene.image, scene.labels, scene.overlay()], [Some(1), Some(0), None]);
        assert_eq!(Vec::from_iter(scene.slice_panes().iter().map(|pane| pane.plane)), Plane::ALL);
    }

    fn scan(orientation: Orientation) -> LayerInfo {
        let StoredScan { shape, world, .. } = StoredScan::new(orientation);
        LayerInfo { world, ..image("scan", shape) }
    }

    #[test]
    fn a_numbered_pane_keeps_its_axis_and_a_named_one_its_section() {
        for orientation in Orientation::all() {
            for (query, normal) in [("only=0", 2), ("only=1", 1), ("only=2", 0), ("only=2&orientation=array", 0)] {
                let view = View::from_query(query);
                let scene = scene(vec![scan(orientation)], &view);
                let number = scene.pane_number(view.only_pane.unwrap());
                let plane = scene.slice_panes()[number].plane;
                assert_eq!(plane.normal, normal);
                assert_eq!(Some(scene.pane_name(number)), plane.section().map(LonePane::Section));
                assert_eq!(scene.pane_number(scene.pane_name(number)), number);
                assert_eq!(scene.pane_number(LonePane::Number(3)), 3);
                assert_eq!(scene.pane_name(3), LonePane::Number(3));
            }
        }
        let plain = scene(vec![image("cube", [8, 8, 8])], &View::default());
        assert_eq!(plain.pane_name(2), LonePane::Number(2));
    }

    #[test]
    fn an_overlay_is_misplaced_if_its_affine_puts_it_elsewhere() {
        let is_misplaced = |labels: LayerInfo| {
            let image = ArraySlice { address: "scan.nii".into(), axes: "xyz".into(), index: vec![0; 3] };
            let layers = vec![scan(Orientation::RAS), LayerInfo { is_labels: true, ..labels }];
            let info = SceneInfo { subject: Subject::Array { image, labels: None }, layers, is_costly: false };
            Scene::new(0, Arc::new(info), &View::default()).unwrap().has_misplaced_overlay()
        };
        for orientation in Orientation::all() {
            assert_eq!(is_misplaced(scan(orientation)), orientation != Orientation::RAS);
        }
        assert!(!is_misplaced(image("mask", [4, 4, 4])));
    }

    #[test]
    fn a_scan_is_drawn_by_its_affine_whatever_its_header_or_the_link_say() {
        let world = WorldMap::anatomical([[0.0, 0.0, -2.0, 9.0], [0.5, 0.0, 0.0, 9.0], [0.0, 0.25, 0.0, 9.0]]);
        let view = View::from_query("spacing=7,7,7,mm");
        let scan = scene(vec![LayerInfo { world, ..image("scan", [8; 3]) }], &view);
        assert_eq!((scan.spacing, scan.world, scan.unit), ([0.5, 0.25, 2.0], world, None));
        let plain = scene(vec![image("plain", [8; 3])], &view);
        assert_eq!((plain.spacing, plain.unit.as_deref()), ([7.0; 3], Some("millimeter")));
    }

    #[test]
    fn flat_images_lie_side_by_side_and_only_those_alike_share_the_window() {
        let layers = vec![
            LayerInfo { pair_side: Some(PairSide::First), ..image("left", FLAT) },
            LayerInfo { pair_side: Some(PairSide::Second), ..image("right", FLAT) },
            LayerInfo { is_depth: true, ..image("depth", FLAT) },
            image("small", [2, 2, 1]),
            LayerInfo { is_labels: true, pair_side: Some(PairSide::First), ..image("mask", FLAT) },
        ];
        let view = View { window: Some([1.0, 2.0]), ..View::default() };
        let scene = scene(layers, &view);
        assert_eq!(Vec::from_iter(scene.slice_panes().iter().map(|pane| pane.has_labels)), [true, false, false]);
        assert_eq!([0, 1, 2].map(|layer| scene.window(&view, layer)), [[1.0, 2.0], [1.0, 2.0], [0.0, 51.0]]);
    }

    #[test]
    fn labels_without_their_view_are_neither_drawn_nor_probed() {
        let layers = vec![
            LayerInfo { pair_side: Some(PairSide::Second), ..image("right", FLAT) },
            LayerInfo { is_labels: true, pair_side: Some(PairSide::First), ..image("mask", FLAT) },
            image("small", [2, 2, 1]),
        ];
        let scene = scene(layers, &View::default());
        assert_eq!((scene.undrawn_labels(), scene.overlay()), (Some(Undrawn::OtherView), None));
        assert_eq!(scene.probed_layers(&View::default()), [ProbedLayer { layer: 0, channel: 0, channel_name: None }]);
    }

    #[test]
    fn colours_are_windowed_as_shares_until_a_channel_is_chosen() {
        let mut view = View::default();
        let scene = scene(vec![LayerInfo { is_colour: true, channels: 3, ..image("photo", FLAT) }], &view);
        assert_eq!(scene.brick_window(&view, 0, scene.channel(&view, 0)), [0.0, 0.2]);
        view.channel = Some(7);
        assert_eq!(scene.channel(&view, 0), 2);
        assert_eq!(scene.brick_window(&view, 0, 2), [0.0, 51.0]);
    }
}
