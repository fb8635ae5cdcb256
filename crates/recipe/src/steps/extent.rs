//! Cropping and padding.

use patchlens_compute::as_stored;
use patchlens_formats::shape_text;

use super::grid::Grid;
use super::{Declaration, PROBABILITY, Parameter, SPATIAL_FIELDS, drawn_below, happens};
use crate::argument::MAX_LEN;
use crate::plan::{Lowered, Pass, Planner, Value, check_size};
use crate::{Kind, Result, Step};

pub(super) const CROP: Declaration = Declaration {
    op: "crop",
    doc: "Cuts a box, as torchvision's crops do.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("shape", Kind::Shape, "The size of the box."),
        Parameter::new(
            "position",
            Kind::Choice(&["centre", "random"]),
            "The centre's offset rounds half to even. Each `random` origin is as likely, and when it is not applied the box is centred.",
        )
        .or("\"centre\""),
        Parameter::new("origin", Kind::Point, "A fixed origin, in place of `position`.").optional(),
        Parameter::new("pad", Kind::Bool, "Allow a box that reaches outside the field.").or("false"),
        PROBABILITY,
    ],
    one_of: &[],
    lower: crop,
};

fn crop(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some(grid) = Grid::of(planner, step)? else { return Ok(()) };
    let had_drawn = planner.has_drawn.get();
    let (shape, mut generator) = (grid.lengths(planner, step, "shape")?, planner.generator(step));
    let (may_move, happens) = (step.word("position") == "random", happens(step, &mut generator));
    planner.has_drawn.set(had_drawn || may_move);
    let start = |(&len, &own): (&usize, &usize)| match len.checked_sub(own) {
        None => -((own - len) as i64 / 2),
        Some(spare) if may_move && happens => drawn_below(spare + 1, &mut generator) as i64,
        Some(spare) => libm::rint(spare as f64 / 2.0) as i64,
    };
    let origin = match step.has("origin") {
        true => grid.each(planner, step, "origin", step.integers("origin"))?,
        false => grid.lens.iter().zip(&shape).map(start).collect(),
    };
    if !step.flag("pad") && (0..shape.len()).any(|n| origin[n] < 0 || origin[n] + shape[n] as i64 > grid.lens[n] as i64)
    {
        let (shape, lens, pad) = (shape_text(&shape), shape_text(&grid.lens), step.setting_key("pad"));
        let cause = format!(
            "the box {shape} at {origin:?} does not fit `{}`, which is {lens}; use a smaller shape or --set {pad}=true",
            grid.name
        );
        return Err(planner.error(step, "shape", cause));
    }
    planner.change(step, |planner, value| {
        value.moves.extend(may_move.then_some(step.number));
        grid.cut(planner, value, &origin, &shape, value.blank())
    })
}

pub(super) const PAD: Declaration = Declaration {
    op: "pad",
    doc: "Lengthens the spatial axes, as `numpy.pad` does. An odd element goes at the end.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("shape", Kind::Shape, "The least size. A longer axis stays as it is.").optional(),
        Parameter::new("multiple", Kind::Shape, "What each length must be a multiple of.").optional(),
        Parameter::new("margin", Kind::Integers { min: 0, max: MAX_LEN }, "What to add on each side.").optional(),
        Parameter::new("side", Kind::Choice(&["both", "end"]), "Where `shape` and `multiple` add.").or("\"both\""),
        Parameter::new("mode", Kind::Choice(&["constant", "edge", "reflect"]), "What is added.").or("\"constant\""),
        Parameter::new(
            "value",
            Kind::Fill,
            "The constant. Labels take it only if all the fields are labels. If absent, the invalid value or 0.",
        )
        .optional(),
    ],
    one_of: &["shape", "multiple", "margin"],
    lower: pad,
};

fn pad(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some(grid) = Grid::of(planner, step)? else { return Ok(()) };
    let key = PAD.one_of.iter().find(|key| step.has(key)).expect("one is given");
    let padded = |(&len, number): (&usize, usize)| match *key {
        "shape" => len.max(number),
        "multiple" => len.next_multiple_of(number),
        _ => len + 2 * number,
    };
    let shape: Vec<usize> = grid.lens.iter().zip(grid.lengths(planner, step, key)?).map(padded).collect();
    let is_centred = *key == "margin" || step.word("side") == "both";
    let origin: Vec<i64> =
        grid.lens.iter().zip(&shape).map(|(len, own)| if is_centred { -((own - len) as i64 / 2) } else { 0 }).collect();
    let are_all_labels = planner.values(step, "fields")?.iter().all(|(_, value)| value.is_labels());
    planner.change(step, |planner, value| {
        if step.word("mode") == "constant" {
            let fill = fill(step, value, are_all_labels)?;
            let fill = if value.invalid == Some(fill) && value.is_hidden { f64::NAN } else { fill };
            return grid.cut(planner, value, &origin, &shape, fill);
        }
        check_size(&shape)?;
        let pass = |(n, axis): (usize, usize)| {
            let last = grid.lens[n] as i64 - 1;
            let source = |index: i64| match step.word("mode") {
                "reflect" => last - (index.rem_euclid((2 * last).max(1)) - last).abs(),
                _ => index.clamp(0, last),
            };
            (shape[n] != grid.lens[n])
                .then(|| (axis, Pass::pick((origin[n]..).take(shape[n]).map(|index| source(index) as usize))))
        };
        let passes = grid.axes_of(value).into_iter().enumerate().filter_map(pass).collect();
        planner.emitter.resample(value, passes);
        Ok(())
    })
}

/// What a step's `value` pads a field with. It is meant for labels only if there is nothing else.
pub(super) fn fill(step: &Step, value: &Value, are_all_labels: bool) -> Lowered<f64> {
    match step.number("value").filter(|_| are_all_labels || !value.is_labels()) {
        Some(fill) if !value.dtype().is_float() && as_stored(fill, value.dtype()) != fill => {
            Err(format!("is {}, which cannot hold {fill}; add a `cast` step first", value.dtype()).into())
        }
        fill => Ok(fill.or(value.invalid.filter(|_| value.class_axis().is_none())).unwrap_or(0.0)),
    }
}
