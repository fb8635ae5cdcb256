//! Cutting patches.

use patchlens_compute::{Position, Tensor, find_set, unit_uniform};
use patchlens_formats::{Fold, shape_text};
use rand_chacha::ChaCha8Rng;

use super::grid::{Grid, as_if_blended, stride};
use super::{Declaration, Parameter, SPATIAL_FIELDS, drawn_below};
use crate::plan::{Lowered, Planner, Value};
use crate::{Kind, Patch, Result, Step};

pub(super) const SAMPLE_PATCH: Declaration = Declaration {
    op: "sample_patch",
    doc: "Cuts the same box from each field, reading only the chunks under it, and gives them the first one's order of \
          spatial axes. Adds the outputs `origin` (int64) and `position` (float32), which runs from −1 to 1 across the \
          possible origins and is 0 where there is no choice.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("shape", Kind::Shape, "The patch size S."),
        Parameter::new(
            "position",
            Kind::Choice(&["centre", "uniform", "normal", "foreground", "grid"]),
            "For a volume of size V, the first three are c = (V−1)//2 − (S−1)//2, rint(U(0, V−S)) and \
             rint(clip(N(c, c//4), 0, V−S)). `foreground` centres the patch on a labelled voxel, as nearly as fits. `grid` \
             makes an example of each place in a grid, whose last patch ends at the edge.",
        )
        .or("\"centre\""),
        Parameter::new("foreground", Kind::SHARE, "The share of `foreground` patches that are so. The rest are uniform.").or("1"),
        Parameter::new("overlap", Kind::SHARE, "The share of a `grid` patch that the next one covers too.").or("0"),
        Parameter::new("origin", Kind::Point, "A fixed origin, in place of `position`.").optional(),
        Parameter::new("count", Kind::Integer { min: 1, max: 1_000_000 }, "Examples from each sample.").or("1"),
        Parameter::new("skip_empty", Kind::Bool, "Redraw while the first labels field has no class after all the steps.").or("false"),
        Parameter::new("tries", Kind::Integer { min: 1, max: 1000 }, "With `skip_empty`, the draw that stands.").or("3"),
        Parameter::new("pad", Kind::Bool, "Allow a patch larger than the volume, centring the volume in it.").or("false"),
        Parameter::new(
            "rotate",
            Kind::Number { min: 0.0, max: 180.0 },
            "The largest rotation in degrees, about a random axis through the patch's centre. Unlike a later `affine`, it \
             fills the corners from the volume.",
        )
        .or("0"),
    ],
    one_of: &[],
    lower: sample_patch,
};

fn sample_patch(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some(grid) = Grid::of(planner, step)? else { return Ok(()) };
    let shape = grid.lengths(planner, step, "shape")?;
    let last: Vec<i64> = grid.lens.iter().zip(&shape).map(|(&volume, &patch)| volume as i64 - patch as i64).collect();
    let misfit = |planner: &Planner, key: &str, what: String, cure: &str| {
        let (volume, pad) = (shape_text(&grid.lens), step.setting_key("pad"));
        planner.error(step, key, format!("{what} does not fit the volume {volume}; use {cure} or --set {pad}=true"))
    };
    if !step.flag("pad") && last.iter().any(|&last| last < 0) {
        return Err(misfit(planner, "shape", format!("patch {}", shape_text(&shape)), "a smaller shape"));
    }

    let mut generator = planner.generator(step);
    let labels = planner.values(step, "fields")?.into_iter().find(|(_, value)| value.is_labels());
    let mut origin = place(planner, step, &grid, &shape, labels.as_ref(), &mut generator)?;
    if step.has("origin") {
        origin = grid.each(planner, step, "origin", step.integers("origin"))?;
    }
    if !step.flag("pad") && !origin.iter().zip(&last).all(|(origin, &last)| (0..=last).contains(origin)) {
        return Err(misfit(planner, "origin", format!("patch {} at {origin:?}", shape_text(&shape)), "another origin"));
    }

    let rotation = step.number("rotate").filter(|&degrees| degrees > 0.0).map(|degrees| {
        let degrees = (2.0 * unit_uniform(&mut generator) - 1.0) * degrees;
        grid.rotation(degrees, grid.random_axis(&mut generator))
    });
    let centre: Vec<f64> =
        origin.iter().zip(&shape).map(|(&origin, &len)| origin as f64 + (len - 1) as f64 / 2.0).collect();
    planner.change(step, |planner, value| {
        let in_order: Vec<_> = grid.axes_of(value).iter().map(|&axis| value.axes[axis].clone()).collect();
        value.spatial_axes().into_iter().zip(in_order).for_each(|(place, axis)| value.axes[place] = axis);
        value.moves.push(step.number);
        let Some(matrix) = &rotation else { return grid.cut(planner, value, &origin, &shape, value.blank()) };
        grid.warp(planner, value, matrix, &centre, &[0.0; 3])?;
        grid.axes_of(value).iter().enumerate().for_each(|(n, &axis)| value.narrow(axis, origin[n], shape[n], 1));
        as_if_blended(planner, value)
    })?;

    let can_differ = rotation.is_some() || !step.has("origin") && !["centre", "grid"].contains(&step.word("position"));
    if step.flag("skip_empty") && can_differ && Some(i64::from(planner.attempt) + 1) < step.integer("tries") {
        planner.redraw_field = labels.map(|(name, _)| name);
    }
    let share = |(&origin, &last): (&i64, &i64)| {
        if last > 0 { (2.0 * (origin as f64 / last as f64 - 0.5)) as f32 } else { 0.0 }
    };
    planner.give("origin", Tensor::from_values(&[origin.len()], &origin));
    planner.give(
        "position",
        Tensor::from_values(&[origin.len()], &origin.iter().zip(&last).map(share).collect::<Vec<_>>()),
    );
    planner.patch.get_or_insert(Patch {
        step: step.number,
        axes: grid.letters.iter().collect(),
        origin,
        shape,
        within: grid.lens.clone(),
    });
    Ok(())
}

/// The origin that `position` gives. Along an axis that is shorter than the patch, it is always the centred one.
fn place(
    planner: &mut Planner,
    step: &Step,
    grid: &Grid,
    shape: &[usize],
    labels: Option<&(String, Value)>,
    generator: &mut ChaCha8Rng,
) -> Result<Vec<i64>> {
    let position = match step.word("position") {
        "uniform" | "foreground" => Position::Uniform,
        "normal" => Position::Normal,
        _ => Position::Centre,
    };
    let mut origin: Vec<i64> =
        grid.lens.iter().zip(shape).map(|(&volume, &patch)| position.origin(volume, patch, generator)).collect();
    let free_axes = (0..shape.len()).filter_map(|axis| Some((axis, grid.lens[axis].checked_sub(shape[axis])?)));
    if step.word("position") == "grid" {
        // The example's number counts through the places, with the last axis the fastest.
        for (axis, last) in free_axes.rev() {
            let stride = stride(shape[axis], step.number("overlap").unwrap_or(0.0));
            origin[axis] = last.min(planner.grid_place(last.div_ceil(stride) as u64 + 1) as usize * stride) as i64;
        }
    } else if step.word("position") == "foreground" {
        let (name, labels) = labels
            .ok_or_else(|| planner.error(step, "position", "`foreground` needs a field of labels among `fields`"))?;
        if Some(unit_uniform(generator)) < step.number("foreground") && !step.has("origin") {
            let voxel = labelled_voxel(planner, labels.clone(), grid, generator)
                .map_err(|fault| planner.blame(step, "position", name, fault))?;
            for (voxel, (axis, last)) in voxel.iter().flat_map(|voxel| std::iter::repeat(voxel).zip(free_axes.clone()))
            {
                origin[axis] = last.min(voxel[axis].saturating_sub(shape[axis] / 2)) as i64;
            }
        }
    }
    Ok(origin)
}

/// One of the voxels that have a label, each as likely as the others. This reads all of the labels.
fn labelled_voxel(
    planner: &mut Planner,
    mut labels: Value,
    grid: &Grid,
    generator: &mut ChaCha8Rng,
) -> Lowered<Option<Vec<usize>>> {
    labels.drop_background();
    if let Some(axis) = labels.axis('c') {
        planner.emitter.fold(&mut labels, axis, Fold::Any)?;
    }
    let node = planner.emitter.foreground(&mut labels)?;
    let index = find_set(planner.emitter.evaluate_node(node)?, &labels.shape(), |count| drawn_below(count, generator));
    Ok(index.map(|index| grid.axes_of(&labels).iter().map(|&axis| index[axis]).collect()))
}
