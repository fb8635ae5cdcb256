//! The step `sample_patch`, which chooses a box in a volume and cuts it from each field.

use patchlens_compute::{Position, Tensor, unit_uniform};
use patchlens_dataset::document::Span;
use patchlens_formats::shape_text;
use patchlens_hint::{Hint, Message};
use rand_chacha::ChaCha8Rng;

use super::draws::happens;
use super::labelled_voxel::{ClassWeights, draw_labelled_voxel, draw_voxel_of_class, require_classes};
use super::outside::{Outside, VALUE};
use super::shared_axes::{Lengths, SharedAxes, box_fits, make_float_if_interpolated, stride};
use crate::declare::{OutsideValue, SPATIAL_FIELDS, choices, declare_step, takes};
use crate::plan::{FieldMap, NamedValue, Planner, Reach, Value, Warp};
use crate::step::Operation;
use crate::{Patch, Result, Step};

/// The greatest of `class_weights`, so that their sum is finite.
const MAX_CLASS_WEIGHT: f64 = 1e100;

choices! {
    enum PatchPosition {
        Centre = "centre",
        Uniform = "uniform",
        Normal = "normal",
        Foreground = "foreground",
        Grid = "grid",
    }
}

declare_step! {
    /// Cuts the same box from each field, reading only the chunks under it, and gives them the first one's order of
    /// spatial axes. Adds the outputs `origin` (int64) and `position` (float32), which runs from −1 to 1 across the
    /// possible origins and is 0 where there is no choice.
    #[step(op = "sample_patch", works_on = SPATIAL_FIELDS)]
    struct SamplePatch {
        /// The patch size S.
        shape: Vec<usize> = takes::shape(),
        /// For a volume of size V, the first three are c = (V−1)//2 − (S−1)//2, rint(U(0, V−S)) and
        /// rint(clip(N(c, c//4), 0, V−S)). `foreground` centres the patch on a labelled voxel, as nearly as fits.
        /// `grid` makes an example of each place in a grid, whose last patch ends at the edge.
        position: PatchPosition = takes::choice().or("\"centre\""),
        /// The share of `foreground` patches that are so. The rest are uniform, as are those of a sample without any
        /// label, or whose labels are `optional` and absent.
        foreground: f64 = takes::share().or("1"),
        /// For a `foreground` patch, first draw one of the classes that the sample has, and then one of its voxels, as
        /// nnU-Net does. Otherwise a large class is drawn more often than a small one.
        balance: bool = takes::flag().or("false"),
        /// As `balance`, with a weight for each id from 0, which is the background. These are the `ratios` of MONAI's
        /// `RandCropByLabelClasses`. An id past the list is never drawn, and a sample with no class to draw gets a
        /// uniform patch.
        class_weights: Option<Vec<f64>> = takes::numbers(0.0, MAX_CLASS_WEIGHT).optional(),
        /// The share of a `grid` patch that the next one covers too.
        overlap: f64 = takes::share().or("0"),
        /// A fixed origin, in place of `position`.
        origin: Option<Vec<i64>> = takes::point().optional(),
        /// Examples from each sample.
        count: usize = takes::count(1, 1_000_000).or("1"),
        /// Redraw while the first labels field has no class after all the steps.
        skip_empty: bool = takes::flag().or("false"),
        /// With `skip_empty`, the draw that stands.
        tries: usize = takes::count(1, 1000).or("3"),
        /// Allow a patch larger than the volume, centring the volume in it.
        pad: bool = takes::flag().or("false"),
        /// The largest rotation in degrees, about a random axis through the patch's centre. Unlike a later `affine`, it
        /// fills the corners from the volume.
        rotate: f64 = takes::number(0.0, 180.0).or("0"),
        value: Option<OutsideValue> = VALUE,
    }
}

impl Operation for SamplePatch {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(volume) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let shape = volume.per_axis(planner, &self.shape)?;
        if !*self.pad && shape.iter().zip(&volume.shape).any(|(patch_len, volume_len)| patch_len > volume_len) {
            let cause = self.does_not_fit(step, &volume, &shape_text(&shape), "a smaller shape");
            return Err(planner.misfit(&self.shape.span, cause));
        }

        let mut generator = planner.generator(step);
        let fields = planner.values_of(step)?;
        let field_map = FieldMap::of(&fields[0].value.geometry);
        let labels = fields.into_iter().find(|field| field.value.is_labels());
        if *self.position == PatchPosition::Foreground && labels.is_none() && !planner.lacks_optional_labels(step) {
            return Err(planner.misfit(&self.position.span, "`foreground` needs a field of labels among `fields`"));
        }
        // An origin is drawn even if a fixed one replaces it, as a grid must still count its positions.
        let mut origin = self.draw_origin(planner, &volume, &shape, labels.as_ref(), &mut generator)?;
        if let Some(fixed) = self.origin.given() {
            origin = volume.per_axis(planner, &fixed)?;
        }
        if !*self.pad && !box_fits(&origin, &shape, &volume.shape) {
            let patch = format!("{} at {origin:?}", shape_text(&shape));
            return Err(planner.misfit(&self.origin.span, self.does_not_fit(step, &volume, &patch, "another origin")));
        }
        let rotation = self.draw_rotation(&volume, &origin, &shape, &mut generator);
        let outside = Outside::new(planner, step, *self.value)?;
        let reach = if rotation.is_some() { Some(Reach::Warp) } else { volume.reach_of_cut(&origin, &shape) };
        outside.prepare_move(planner, step, reach)?;

        planner.change(step, |planner, value| {
            put_spatial_axes_in_order(value, &volume);
            value.geometry.moved_by.push(step.number);
            let Some(rotation) = &rotation else {
                return volume.cut(planner, value, &origin, &shape, outside);
            };
            volume.warp(planner, value, rotation, outside)?;
            volume.narrow(value, &origin, &shape);
            value.geometry.count_cuts_as_part_of_warp();
            make_float_if_interpolated(planner, value)
        })?;

        let has_tries_left = planner.attempt as usize + 1 < *self.tries;
        if *self.skip_empty && self.is_random() && has_tries_left {
            planner.redraw_if_empty = labels.map(|labels| labels.name);
        }
        let axes = volume.letters.iter().collect();
        record_patch(planner, Patch { step: step.number, axes, origin, shape, volume_shape: volume.shape, field_map });
        Ok(())
    }

    fn draw_count(&self) -> u64 {
        *self.count as u64
    }

    fn patch_grid(&self) -> Option<&Span> {
        if *self.position == PatchPosition::Grid { Some(&self.shape.span) } else { None }
    }

    fn needs_labels(&self) -> bool {
        *self.position == PatchPosition::Foreground || *self.skip_empty
    }

    fn cuts(&self) -> bool {
        true
    }
}

impl SamplePatch {
    /// Whether another attempt could give a different patch.
    fn is_random(&self) -> bool {
        let has_fixed_origin =
            self.origin.is_some() || matches!(*self.position, PatchPosition::Centre | PatchPosition::Grid);
        *self.rotate > 0.0 || !has_fixed_origin
    }

    fn does_not_fit(&self, step: &Step, volume: &SharedAxes, patch: &str, advice: &str) -> Message {
        let cause = format!("patch {patch} does not fit the volume {}; use {advice} or ", shape_text(&volume.shape));
        Message::from(cause).hint(Hint::Set { key: step.setting_key(&self.pad), value: "true".into() })
    }

    /// The origin that `position` gives. Along an axis that is shorter than the patch, it is always the centred one.
    fn draw_origin(
        &self,
        planner: &mut Planner,
        volume: &SharedAxes,
        shape: &[usize],
        labels: Option<&NamedValue>,
        generator: &mut ChaCha8Rng,
    ) -> Result<Vec<i64>> {
        let distribution = match *self.position {
            PatchPosition::Centre | PatchPosition::Grid => Position::Centre,
            PatchPosition::Uniform | PatchPosition::Foreground => Position::Uniform,
            PatchPosition::Normal => Position::Normal,
        };
        let mut origin: Vec<i64> =
            (0..volume.rank()).map(|axis| distribution.origin(volume.shape[axis], shape[axis], generator)).collect();

        if *self.position == PatchPosition::Grid {
            // The example's number counts through the grid's positions, with the last axis changing the fastest.
            for axis in (0..volume.rank()).rev() {
                let Some(last_origin) = volume.shape[axis].checked_sub(shape[axis]) else { continue };
                let stride = stride(shape[axis], *self.overlap);
                let position = planner.next_grid_position(last_origin.div_ceil(stride) as u64 + 1);
                origin[axis] = last_origin.min(position as usize * stride) as i64;
            }
        } else if *self.position == PatchPosition::Foreground
            && let Some(labels) = labels
            && let Some(voxel) = self.draw_foreground_centre(planner, volume, labels, generator)?
        {
            for axis in 0..volume.rank() {
                let Some(last_origin) = volume.shape[axis].checked_sub(shape[axis]) else { continue };
                origin[axis] = last_origin.min(voxel[axis].saturating_sub(shape[axis] / 2)) as i64;
            }
        }
        Ok(origin)
    }

    /// The voxel on which to centre a `foreground` patch. It is `None` if this patch is one of the uniform ones, if the
    /// origin is fixed, or if no voxel is labelled.
    fn draw_foreground_centre(
        &self,
        planner: &mut Planner,
        volume: &SharedAxes,
        labels: &NamedValue,
        generator: &mut ChaCha8Rng,
    ) -> Result<Option<Vec<usize>>> {
        let span = &self.position.span;
        let mut value = labels.value.clone();
        let weights = self.weights();
        // This comes first, so that whether the labels are refused does not depend on the draw.
        if weights.is_some() {
            require_classes(planner, &mut value).map_err(|error| planner.blame(span, &labels.name, error))?;
        }
        let is_on_foreground = happens(*self.foreground, generator);
        if !is_on_foreground || self.origin.is_some() {
            return Ok(None);
        }
        let voxel = match weights {
            Some(weights) => draw_voxel_of_class(planner, value, weights, volume, generator),
            None => draw_labelled_voxel(planner, value, volume, generator),
        };
        voxel.map_err(|error| planner.blame(span, &labels.name, error))
    }

    /// How a `foreground` patch draws its class, if it does.
    fn weights(&self) -> Option<ClassWeights<'_>> {
        match self.class_weights.as_ref() {
            Some(weights) => Some(ClassWeights::ById(weights)),
            None => self.balance.then_some(ClassWeights::Equal),
        }
    }

    /// A random rotation about the centre of the patch, if `rotate` asks for one.
    fn draw_rotation(
        &self,
        volume: &SharedAxes,
        origin: &[i64],
        shape: &[usize],
        generator: &mut ChaCha8Rng,
    ) -> Option<Warp> {
        if *self.rotate == 0.0 {
            return None;
        }
        let degrees = (2.0 * unit_uniform(generator) - 1.0) * *self.rotate;
        let axis = volume.draw_rotation_axis(generator);
        let centre = origin.iter().zip(shape).map(|(&start, &len)| start as f64 + (len - 1) as f64 / 2.0).collect();
        Some(Warp { matrix: volume.rotation(degrees, axis), centre, offset: [0.0; 3] })
    }
}

/// Gives a value's spatial axes the shared order, leaving its other axes where they are.
fn put_spatial_axes_in_order(value: &mut Value, shared: &SharedAxes) {
    let in_order: Vec<_> = shared.positions_in(value).iter().map(|&axis| value.geometry.axes[axis].clone()).collect();
    for (position, axis) in value.geometry.spatial_axes().into_iter().zip(in_order) {
        value.geometry.axes[position] = axis;
    }
}

/// Adds the outputs `origin` and `position`, and notes the patch for the viewer if it is the recipe's first.
fn record_patch(planner: &mut Planner, patch: Patch) {
    let rank = patch.origin.len();
    // This runs from −1 at the first possible origin to 1 at the last.
    let relative_position = |axis: usize| {
        let last_origin = patch.volume_shape[axis] as i64 - patch.shape[axis] as i64;
        if last_origin > 0 { (2.0 * (patch.origin[axis] as f64 / last_origin as f64 - 0.5)) as f32 } else { 0.0 }
    };
    let position: Vec<f32> = (0..rank).map(relative_position).collect();
    planner.store_constant("origin", Tensor::from_values(&[rank], &patch.origin));
    planner.store_constant("position", Tensor::from_values(&[rank], &position));
    planner.records.patch.get_or_insert(patch);
}
