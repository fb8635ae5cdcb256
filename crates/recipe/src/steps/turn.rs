//! Flips and rotations.

use patchlens_compute::unit_uniform;

use super::grid::{Grid, as_if_blended};
use super::{Declaration, PROBABILITY, Parameter, SPATIAL_FIELDS, drawn, drawn_below, happens, labels};
use crate::plan::{Lowered, Pass, Planner, Value};
use crate::{Kind, Result, Step};

pub(super) const FLIP: Declaration = Declaration {
    op: "flip",
    doc: "Reverses some spatial axes. A flip along x also swaps the fields that the layout declares a `pair`, and its `class_pairs`.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("axes", Kind::Axes, "Numbers count the spatial axes.").or("\"x\""),
        Parameter::new("probability", Kind::SHARE, "The chance for each axis, drawn apart.").or("0.5"),
        Parameter::new("swap", Kind::Bool, "Whether pairs are swapped.").or("true"),
    ],
    one_of: &[],
    lower: flip,
};

fn flip(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some(grid) = Grid::of_any_size(planner, step)? else { return Ok(()) };
    let (mut places, mut generator) = (grid.places(planner, step, "axes")?, planner.generator(step));
    let mirrors = |places: &[usize]| step.flag("swap") && places.iter().any(|&place| grid.letters[place] == 'x');
    let may_mirror = mirrors(&places);
    let twins = if may_mirror { twins(planner, step)? } else { Vec::new() };
    places.retain(|_| Some(unit_uniform(&mut generator)) < step.number("probability"));
    planner.change(step, |planner, value| {
        let axes = grid.axes_of(value);
        places.iter().for_each(|&place| value.reverse(axes[place]));
        value.moves.push(step.number);
        if may_mirror && value.has_lost_pairs {
            return Err("no longer has a right class for each left one; flip it before its classes are changed".into());
        }
        if mirrors(&places) { swap_classes(planner, value) } else { Ok(()) }
    })?;
    let values = planner.values(step, "fields")?;
    for (own, twin) in twins.into_iter().enumerate().filter(|_| mirrors(&places)) {
        // A name keeps its side, so that a second flip swaps back.
        let ((name, before), mut after) = (&values[own], values[twin].1.clone());
        (after.source, after.meaning.pair) = (before.source.clone(), before.meaning.pair.clone());
        planner.put(step, name, after);
    }
    Ok(())
}

/// For each of the step's values, the place of its twin. It is empty if none has one.
fn twins(planner: &mut Planner, step: &Step) -> Result<Vec<usize>> {
    let values = planner.values(step, "fields")?;
    let from = |field: &str| Vec::from_iter((0..values.len()).filter(|&n| values[n].1.source == field));
    // Copies of one field pair up with those of its twin in turn.
    let twin = |(n, (_, value)): (usize, &(String, Value))| {
        from(value.meaning.pair.as_ref()?).get(from(&value.source).iter().position(|&other| other == n)?).copied()
    };
    let twins: Vec<Option<usize>> = values.iter().enumerate().map(twin).collect();
    match (twins.iter().position(Option::is_some), twins.iter().position(Option::is_none)) {
        (Some(paired), Some(single)) => {
            let (paired, single, swap) = (&values[paired].0, &values[single].0, step.setting_key("swap"));
            let cause = format!(
                "`{single}` has no twin, so it would not line up once `{paired}` is swapped with its own; leave it out of the recipe, or --set {swap}=false"
            );
            Err(planner.error(step, "fields", cause))
        }
        _ => Ok(twins.into_iter().flatten().collect()),
    }
}

fn swap_classes(planner: &mut Planner, value: &mut Value) -> Lowered<()> {
    let mut pairs: Vec<[i64; 2]> =
        value.meaning.class_pairs.iter().flat_map(|&[left, right]| [[left, right], [right, left]]).collect();
    pairs.sort_unstable();
    if pairs.is_empty() || value.is_binary || value.meaning.packed {
        return Ok(());
    }
    let Some(axis) = value.class_axis() else {
        return labels::remap(planner, value, &pairs, None);
    };
    let (mut channels, first) = (Vec::from_iter(0..value.axes[axis].len), value.first_class);
    for [from, to] in pairs.iter().map(|pair| pair.map(|id| (id as usize).wrapping_sub(first))) {
        *channels
            .get_mut(from)
            .ok_or_else(|| format!("has no channel for the paired class {}", from.wrapping_add(first)))? = to;
    }
    planner.emitter.resample(value, vec![(axis, Pass::pick(channels))]);
    Ok(())
}

const PLANE: Parameter =
    Parameter::new("plane", Kind::Axes, "Two spatial axes. If absent, x and y in the field's order.").optional();

/// The places of the two axes of `plane`.
fn plane(planner: &Planner, step: &Step, grid: &Grid) -> Result<[usize; 2]> {
    let own =
        || (0..grid.letters.len()).filter(|&place| grid.letters.len() == 2 || grid.letters[place] != 'z').collect();
    let places: Vec<usize> = if step.has("plane") { grid.places(planner, step, "plane")? } else { own() };
    places.try_into().map_err(|_| planner.error(step, "plane", "a plane is two spatial axes, such as \"yx\""))
}

pub(super) const QUARTER_TURNS: Declaration = Declaration {
    op: "quarter_turns",
    doc: "Turns by a multiple of 90°, as `numpy.rot90` does: anticlockwise for rows and columns.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("turns", Kind::Integer { min: -3, max: 3 }, "If absent, 0 to 3 are as likely.").optional(),
        PLANE,
        PROBABILITY,
    ],
    one_of: &[],
    lower: |planner, step| {
        let Some(grid) = Grid::of_any_size(planner, step)? else { return Ok(()) };
        let (plane, mut generator) = (plane(planner, step, &grid)?, planner.generator(step));
        let (happens, any) = (happens(step, &mut generator), drawn_below(4, &mut generator) as i64);
        let turns = if happens { step.integer("turns").unwrap_or(any).rem_euclid(4) } else { 0 };
        planner.change(step, |_, value| {
            let [a, b] = plane.map(|place| grid.axes_of(value)[place]);
            for _ in 0..turns {
                value.reverse(b);
                value.axes.swap(a, b);
                [value.axes[a].letter, value.axes[b].letter] = plane.map(|place| grid.letters[place]);
            }
            value.moves.push(step.number);
            Ok(())
        })
    },
};

pub(super) const AFFINE: Declaration = Declaration {
    op: "affine",
    doc: "Rotates and scales about the centre, true to the voxel spacing, and then shifts. The shape stays. Images are \
          interpolated linearly and become float32.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new(
            "rotate",
            Kind::Range { min: -360.0, max: 360.0 },
            "Degrees, anticlockwise for rows and columns.",
        )
        .or("0"),
        Parameter::new("scale", Kind::Range { min: 0.01, max: 100.0 }, "Above 1 enlarges.").or("1"),
        Parameter::new("shift", Kind::Range { min: -10_000.0, max: 10_000.0 }, "Voxels, drawn for each axis.").or("0"),
        Parameter::new(
            "plane",
            Kind::Axes,
            "Two spatial axes, which alone are changed. If absent, a volume turns about a random axis.",
        )
        .optional(),
        PROBABILITY,
    ],
    one_of: &[],
    lower: affine,
};

fn affine(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some(grid) = Grid::of(planner, step)? else { return Ok(()) };
    let mut generator = planner.generator(step);
    let happens = happens(step, &mut generator);
    let [degrees, scale] = ["rotate", "scale"].map(|name| drawn(step, name, &mut generator));
    let (mut offset, mut axis) =
        ([(); 3].map(|()| drawn(step, "shift", &mut generator)), grid.random_axis(&mut generator));
    // A volume of one slice is a plane.
    let thick: Vec<usize> = (0..grid.lens.len()).filter(|&place| grid.lens[place] > 1).collect();
    let plane = if step.has("plane") || grid.lens.len() < 3 {
        Some(plane(planner, step, &grid)?)
    } else {
        thick.try_into().ok()
    };
    let is_still = |place: usize| plane.is_some_and(|plane| !plane.contains(&place));
    if let Some([a, b]) = plane {
        axis = [0, 1, 2].map(|n| f64::from(is_still(n)) * if b == (a + 1) % 3 { 1.0 } else { -1.0 });
    }
    // The matrix leads from the result back to the field, so it undoes the turn and the scale.
    let mut matrix = grid.rotation(-degrees, axis);
    for (place, row) in matrix.iter_mut().enumerate() {
        if is_still(place) {
            offset[place] = 0.0;
        } else {
            row.iter_mut().for_each(|entry| *entry /= scale);
        }
    }
    let centre: Vec<f64> = grid.lens.iter().map(|&len| (len - 1) as f64 / 2.0).collect();
    planner.change(step, |planner, value| {
        if happens {
            grid.warp(planner, value, &matrix, &centre, &offset)?;
        }
        value.moves.push(step.number);
        as_if_blended(planner, value)
    })
}
