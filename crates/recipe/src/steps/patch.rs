//! Cutting patches.

use patchlens_compute::{Position, Tensor, standard_normal, unit_uniform};
use patchlens_formats::shape_text;
use rand_chacha::ChaCha8Rng;

use super::{Declaration, Parameter, per_axis};
use crate::plan::{Planner, Value};
use crate::{Kind, Patch, Result, Step};

pub(super) const SAMPLE_PATCH: Declaration = Declaration {
    op: "sample_patch",
    doc: "Cuts the same box from each field, reading only the chunks under it. Adds the outputs `origin` (int64) and \
          `position` (float32), which runs from −1 to 1 across the possible origins and is 0 where there is no choice.",
    parameters: &[
        Parameter::new(
            "fields",
            Kind::Fields,
            "The fields to cut. They must lie on one grid, and get the first one's order of spatial axes.",
        ),
        Parameter::new("shape", Kind::Shape, "The patch size S, along the first field's spatial axes."),
        Parameter::new(
            "position",
            Kind::Choice(&["centre", "uniform", "normal"]),
            "For a volume of size V: c = (V−1)//2 − (S−1)//2, or rint(U(0, V−S)), or rint(clip(N(c, c//4), 0, V−S)).",
        )
        .or("\"centre\""),
        Parameter::new("origin", Kind::Point, "A fixed origin, in place of `position`.").optional(),
        Parameter::new("count", Kind::Integer { min: 1, max: 1_000_000 }, "Examples from each sample.").or("1"),
        Parameter::new("skip_empty", Kind::Bool, "Redraw while the first labels field is empty after all the steps.")
            .or("false"),
        Parameter::new("tries", Kind::Integer { min: 1, max: 1000 }, "With `skip_empty`, the draw that stands.")
            .or("3"),
        Parameter::new("pad", Kind::Bool, "Allow a patch larger than the volume, centring the volume in zeros.")
            .or("false"),
        Parameter::new(
            "rotate",
            Kind::Number { min: 0.0, max: 180.0 },
            "The largest rotation in degrees, about a random axis through the patch's centre and true to the voxel \
             spacing. Images are interpolated linearly, and labels take the nearest voxel.",
        )
        .or("0"),
    ],
    lower: sample_patch,
};

fn sample_patch(planner: &mut Planner, step: &Step) -> Result<()> {
    let values = planner.values(step, "fields")?;
    let Some((name, first)) = values.first() else { return Ok(()) };
    let letters: Vec<char> = first.spatial_axes().iter().map(|&axis| first.axes[axis].letter).collect();
    let lens = |value: &Value| -> Vec<usize> {
        letters.iter().filter_map(|&letter| Some(value.axes[value.axis(letter)?].len)).collect()
    };
    let volume = lens(first);
    if letters.is_empty() {
        return Err(planner.error(step, "fields", format!("`{name}` has no spatial axes to cut along")));
    }
    if let Some((other, value)) =
        values.iter().find(|(_, value)| lens(value) != volume || value.spatial_axes().len() != volume.len())
    {
        let describe = |value: &Value| format!("{} ({})", shape_text(&value.shape()), value.letters());
        let cause = format!(
            "`{name}` is {} but `{other}` is {}, so one patch cannot fit both",
            describe(first),
            describe(value)
        );
        return Err(planner.error(step, "fields", cause));
    }
    let along_axes = |key: &str| {
        per_axis(step, key, volume.len()).map_err(|cause| planner.error(step, key, format!("`{name}` {cause}")))
    };
    let shape: Vec<usize> = along_axes("shape")?.iter().map(|&len| len as usize).collect();
    let last: Vec<i64> = volume.iter().zip(&shape).map(|(&volume, &patch)| volume as i64 - patch as i64).collect();
    let misfit = |key: &str, what: String, cure: &str| {
        let (volume, pad) = (shape_text(&volume), step.setting_key("pad"));
        planner.error(step, key, format!("{what} does not fit the volume {volume}; use {cure} or --set {pad}=true"))
    };
    if !step.flag("pad") && last.iter().any(|&last| last < 0) {
        return Err(misfit("shape", format!("patch {}", shape_text(&shape)), "a smaller shape"));
    }

    let mut generator = planner.generator(step);
    let position = match step.word("position") {
        "uniform" => Position::Uniform,
        "normal" => Position::Normal,
        _ => Position::Centre,
    };
    let mut origin: Vec<i64> =
        volume.iter().zip(&shape).map(|(&volume, &patch)| position.origin(volume, patch, &mut generator)).collect();
    let is_pinned = step.argument("origin").is_some();
    if is_pinned {
        origin = along_axes("origin")?;
    }
    let is_inside = origin.iter().zip(&last).all(|(origin, &last)| (0..=last).contains(origin));
    if !is_inside && !step.flag("pad") {
        return Err(misfit("origin", format!("patch {} at {origin:?}", shape_text(&shape)), "another origin"));
    }

    let spacing: Vec<f64> = first.spatial_axes().iter().map(|&axis| first.axes[axis].spacing).collect();
    let rotation = step
        .number("rotate")
        .filter(|&degrees| degrees > 0.0)
        .map(|degrees| rotation(degrees, &spacing, &mut generator));
    let centre: Vec<f64> =
        origin.iter().zip(&shape).map(|(&origin, &len)| origin as f64 + (len - 1) as f64 / 2.0).collect();
    planner.change(step, |planner, value| {
        let axes = value.spatial_axes();
        let in_order: Vec<_> =
            letters.iter().filter_map(|&letter| Some(value.axes[value.axis(letter)?].clone())).collect();
        axes.iter().zip(in_order).for_each(|(&place, axis)| value.axes[place] = axis);
        if !is_inside || rotation.is_some() {
            planner.emitter.surround(value)?;
        }
        if let Some(matrix) = &rotation {
            value.warp(&axes, matrix, &centre);
        }
        axes.iter().enumerate().for_each(|(n, &axis)| value.narrow(axis, origin[n], shape[n], 1));
        Ok(())
    })?;

    let can_differ = rotation.is_some() || !is_pinned && position != Position::Centre;
    if step.flag("skip_empty") && can_differ && Some(i64::from(planner.attempt) + 1) < step.integer("tries") {
        planner.redraw_field = values.iter().find(|(_, value)| value.is_labels()).map(|(name, _)| name.clone());
    }
    let share = |(&origin, &last): (&i64, &i64)| {
        if last > 0 { (2.0 * (origin as f64 / last as f64 - 0.5)) as f32 } else { 0.0 }
    };
    planner.give("origin", Tensor::from_values(&[origin.len()], &origin));
    planner.give(
        "position",
        Tensor::from_values(&[origin.len()], &origin.iter().zip(&last).map(share).collect::<Vec<_>>()),
    );
    planner.patch.get_or_insert(Patch { step: step.number, axes: letters.iter().collect(), origin, shape });
    Ok(())
}

/// A rotation by up to `degrees` either way, as a matrix on voxel indices. In two dimensions it is in the plane.
fn rotation(degrees: f64, spacing: &[f64], generator: &mut ChaCha8Rng) -> Vec<Vec<f64>> {
    let angle = (2.0 * unit_uniform(generator) - 1.0) * degrees.to_radians();
    let direction = if spacing.len() == 3 { [(); 3].map(|()| standard_normal(generator)) } else { [0.0, 0.0, 1.0] };
    let length = libm::sqrt(direction.iter().map(|part| part * part).sum());
    let axis @ [x, y, z] = direction.map(|part| part / length);
    let (sin, cos) = (libm::sin(angle), libm::cos(angle));
    // Rodrigues' formula.
    let cross = [[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]];
    let entry = |i: usize, j: usize| f64::from(i == j) * cos + sin * cross[i][j] + (1.0 - cos) * axis[i] * axis[j];
    (0..spacing.len()).map(|i| (0..spacing.len()).map(|j| entry(i, j) * spacing[j] / spacing[i]).collect()).collect()
}
