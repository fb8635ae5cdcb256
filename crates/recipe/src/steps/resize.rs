//! Steps that change the number of elements along the spatial axes.

use patchlens_compute::{DType, Filter, Window, WindowOp, nearest_indices};

use super::grid::Grid;
use super::{Declaration, FIELDS, INTO, Parameter, SPATIAL_FIELDS};
use crate::plan::{Lowered, Pass, Planner, Value, check_size};
use crate::{Kind, Result, Step};

/// An axis has a filter's weights for each of its elements.
const MAX_RESIZED_LEN: usize = 1 << 20;

const FILTER: Parameter = Parameter::new(
    "filter",
    Kind::Choice(&["nearest", "box", "linear", "bilinear", "cubic", "bicubic", "lanczos"]),
    "Pillow's, under either name.",
)
.or("\"linear\"");

const ANTIALIAS: Parameter =
    Parameter::new("antialias", Kind::Bool, "Whether the filter widens as an axis shrinks.").or("true");

pub(super) const RESIZE: Declaration = Declaration {
    op: "resize",
    doc: "Resizes as Pillow does, one axis at a time from the last. A uint8 image with no invalid value stays so, with Pillow's \
          very bytes. Any other that is interpolated becomes float32.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("shape", Kind::Shape, "The new size.").optional(),
        Parameter::new(
            "short_side",
            Kind::LENGTH,
            "The shortest axis's new length. The others keep in proportion, truncated.",
        )
        .optional(),
        FILTER,
        ANTIALIAS,
    ],
    one_of: &["shape", "short_side"],
    lower: |planner, step| {
        let grid = if step.has("shape") { Grid::of_any_size(planner, step) } else { Grid::of(planner, step) };
        let Some(grid) = grid? else { return Ok(()) };
        let shortest = grid.lens.iter().fold(usize::MAX, |least, &len| least.min(len));
        let shape = match step.integer("short_side") {
            Some(side) => grid
                .lens
                .iter()
                .map(|&len| (side as u64 * len as u64 / shortest as u64).min(u32::MAX.into()) as usize)
                .collect(),
            None => grid.lengths(planner, step, "shape")?,
        };
        planner.change(step, |planner, value| resize(planner, step, &grid, value, &shape, true))
    },
};

pub(super) const BOUND_SIZE: Declaration = Declaration {
    op: "bound_size",
    doc: "If a side is under `min`, resizes so that the shortest is `min`. Otherwise, if one is over `max`, so that the \
          longest is `max`. Another side becomes trunc(side × (new / old)), and of equal sides the first leads.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("min", Kind::LENGTH, "The least length.").or("1"),
        Parameter::new("max", Kind::LENGTH, "The greatest length.").optional(),
        FILTER,
        ANTIALIAS,
    ],
    one_of: &[],
    lower: |planner, step| {
        let Some(grid) = Grid::of(planner, step)? else { return Ok(()) };
        let [min, max] = ["min", "max"].map(|name| step.integer(name).map_or(usize::MAX, |len| len as usize));
        let sides = || grid.lens.iter().copied().enumerate();
        let short = sides().min_by_key(|&(_, len)| len).filter(|&(_, len)| len < min).map(|side| (side, min));
        let long = sides().rev().max_by_key(|&(_, len)| len).filter(|&(_, len)| len > max).map(|side| (side, max));
        let scaled = |((leader, old), new): ((usize, usize), usize)| {
            sides()
                .map(
                    |(axis, len)| {
                        if axis == leader { new } else { ((len as f64 * (new as f64 / old as f64)) as usize).max(1) }
                    },
                )
                .collect()
        };
        let shape: Vec<usize> = short.or(long).map_or(grid.lens.clone(), scaled);
        planner.change(step, |planner, value| resize(planner, step, &grid, value, &shape, true))
    },
};

pub(super) const RESAMPLE: Declaration = Declaration {
    op: "resample",
    doc: "Resizes to a voxel spacing, keeping the volume's extent: a length becomes round(length × old / new). Images \
          become float32. A later crop still reads and resamples only what is under it.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new(
            "spacing",
            Kind::Numbers { min: 0.0, max: f64::MAX },
            "For each spatial axis or for all, in the layout's unit. 0 keeps an axis as it is.",
        ),
        FILTER,
        ANTIALIAS.or("false"),
    ],
    one_of: &[],
    lower: |planner, step| {
        let Some(grid) = Grid::of(planner, step)? else { return Ok(()) };
        if !grid.has_spacing {
            return Err(planner.error(
                step,
                "spacing",
                format!("the spacing of `{}` is unknown; give `spacing` in a dataset.toml", grid.name),
            ));
        }
        let spacing = grid.each(planner, step, "spacing", step.numbers("spacing"))?;
        let len = |axis: usize| match spacing[axis] {
            0.0 => grid.lens[axis],
            new => (libm::rint(grid.lens[axis] as f64 * grid.spacing[axis] / new) as usize).max(1),
        };
        let shape: Vec<usize> = (0..spacing.len()).map(len).collect();
        planner.change(step, |planner, value| resize(planner, step, &grid, value, &shape, false))
    },
};

fn resize(
    planner: &mut Planner,
    step: &Step,
    grid: &Grid,
    value: &mut Value,
    shape: &[usize],
    may_keep_bytes: bool,
) -> Lowered<()> {
    if let Some(len) = shape.iter().find(|&&len| len > MAX_RESIZED_LEN) {
        return Err(format!("would be {len} long, past the limit of {MAX_RESIZED_LEN}").into());
    }
    check_size(shape)?;
    let filter = match step.word("filter") {
        _ if !value.meaning.role.is_interpolated() => None,
        "nearest" => None,
        "box" => Some(Filter::Box),
        "cubic" | "bicubic" => Some(Filter::Cubic),
        "lanczos" => Some(Filter::Lanczos),
        _ => Some(Filter::Linear),
    };
    if filter.is_some() {
        planner.emitter.hide_invalid(value)?;
    }
    let (keeps_bytes, mut passes) = (may_keep_bytes && value.dtype() == DType::Uint8, Vec::new());
    for (axis, &count) in grid.axes_of(value).into_iter().zip(shape).rev() {
        let len = value.axes[axis].len;
        let scale = len as f64 / count as f64;
        let taps =
            |filter: Filter| (0..count).map(|index| filter.taps(len, scale, index, step.flag("antialias"))).collect();
        let pass = || match filter {
            Some(filter) => Pass::Blend { taps: taps(filter), keeps_bytes },
            None => Pass::Pick { indices: nearest_indices(len, scale, count), fill: 0.0 },
        };
        passes.extend((count != len).then(|| (axis, pass())));
        value.axes[axis].spacing *= scale;
    }
    planner.emitter.resample(value, passes);
    if filter.is_some() && !keeps_bytes { planner.emitter.make_float(value) } else { Ok(()) }
}

pub(super) const POOL: Declaration = Declaration {
    op: "pool",
    doc: "Takes float32 means or maxima along the spatial axes, as PyTorch's pooling does.",
    parameters: &[
        FIELDS,
        Parameter::new("mode", Kind::Choice(&["mean", "max"]), "Labels and depth take only `max`.").or("\"mean\""),
        Parameter::new("size", Kind::Shape, "The window. What is left over at the end of an axis is dropped.")
            .optional(),
        Parameter::new("stride", Kind::Shape, "The step between windows. If absent, `size`.").optional(),
        Parameter::new("to", Kind::Shape, "The output shape, for adaptive pooling.").optional(),
        Parameter::new("at_most", Kind::Shape, "As `to`, but a shorter axis stays as it is.").optional(),
        INTO,
    ],
    one_of: &["size", "to", "at_most"],
    lower: pool,
};

fn pool(planner: &mut Planner, step: &Step) -> Result<()> {
    let op = if step.word("mode") == "max" { WindowOp::Max } else { WindowOp::Mean };
    let key = POOL.one_of.iter().find(|key| step.has(key)).expect("one is given");
    if step.has("stride") && *key != "size" {
        return Err(planner.mistake(step, "stride", "`stride` goes with `size`"));
    }
    let Some(grid) = Grid::of_any_size(planner, step)? else { return Ok(()) };
    let (numbers, strides) = (
        grid.lengths(planner, step, key)?,
        grid.lengths(planner, step, if step.has("stride") { "stride" } else { key })?,
    );
    planner.change(step, |planner, value| {
        if !value.meaning.role.is_interpolated() && op == WindowOp::Mean {
            return Err(format!("is {}, and is never averaged; use mode = \"max\"", value.meaning.role.name()).into());
        }
        planner.emitter.hide_invalid(value)?;
        for (n, axis) in grid.axes_of(value).into_iter().enumerate() {
            let (len, number) = (value.axes[axis].len, numbers[n]);
            let spans = match *key {
                "at_most" if len <= number => continue,
                "size" if number <= len => {
                    let mut spans = Window::regular_spans(len, number, strides[n]);
                    spans.retain(|[first, end]| end - first == number);
                    spans
                }
                "to" | "at_most" if number <= len.max(MAX_RESIZED_LEN) => Window::adaptive_spans(len, number),
                _ => return Err(format!("is only {len} long along {}", value.axes[axis].letter).into()),
            };
            check_size(&[value.shape().iter().product::<usize>() / len, spans.len()])?;
            planner.emitter.window(value, |shape| Window::new(op, shape, axis, spans))?;
        }
        planner.emitter.make_float(value)
    })
}
