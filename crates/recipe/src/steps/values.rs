//! Steps that convert values, or make new ones from a field or a column.

use patchlens_compute::{DType, Fresh, Op, Tensor, convert};
use patchlens_dataset::document::unknown;
use patchlens_dataset::{Role, abridged};

use super::{Declaration, FIELD, FIELDS, INTO, Parameter, labels};
use crate::plan::{Guard, Lowered, NOWHERE, Pass, Planner, Value, check_size};
use crate::{Kind, Result, Step};

const DTYPES: Kind = Kind::Choice(&[
    "float32", "float16", "float64", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "bool",
]);
const NEW_NAME: Parameter = Parameter::new("into", Kind::Name, "The result's name.");

/// A grid has an index for each of its cells.
const MAX_CELLS: f64 = (1 << 26) as f64;

fn dtype(step: &Step) -> DType {
    DType::ALL.into_iter().find(|dtype| dtype.name() == step.word("dtype")).expect("every choice is a dtype")
}

pub(super) const CAST: Declaration = Declaration {
    op: "cast",
    doc: "Changes the dtype as NumPy's `astype` does, except that integers saturate and NaN becomes 0. A label id \
          that the dtype cannot hold is an error.",
    parameters: &[
        FIELDS,
        Parameter::new("dtype", DTYPES, "The new dtype."),
        Parameter::new("round", Kind::Bool, "Round to the nearest whole number first, rather than towards zero.")
            .or("false"),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            if step.flag("round") && value.dtype().is_float() {
                planner.emitter.apply_to_all(value, Op::Round)?;
            }
            let dtype = dtype(step);
            // The ids of a field that is still unread are checked when it is, so that a later crop can reach that read.
            if let Some(guard) =
                Guard::of_cast(dtype).filter(|_| value.is_labels() && !value.is_unread() && value.dtype() != dtype)
            {
                planner.emitter.reveal_invalid(value)?;
                labels::check_ids(planner, value, guard)?;
            }
            value.range_dtype = Some(dtype).filter(|dtype| !dtype.is_float()).or(value.range_dtype);
            planner.emitter.cast(value, dtype)
        })
    },
};

pub(super) const COPY: Declaration = Declaration {
    op: "copy",
    doc: "Gives a field a second name, under which it can go its own way.",
    parameters: &[FIELD, NEW_NAME],
    one_of: &[],
    lower: |planner, step| planner.change(step, |_, _| Ok(())),
};

pub(super) const REPLACE_NAN: Declaration = Declaration {
    op: "replace_nan",
    doc: "Replaces NaN and the field's invalid value, in float32.",
    parameters: &[FIELDS, Parameter::new("value", Kind::Fill, "What they become.").or("0"), INTO],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            planner.emitter.replace_invalid(value, step.number("value").unwrap_or(0.0) as f32, None)
        })
    },
};

pub(super) const IS_VALID: Declaration = Declaration {
    op: "is_valid",
    doc: "Float32 0 where a value is NaN or the field's invalid one, and 1 elsewhere.",
    parameters: &[FIELD, INTO],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            planner.emitter.replace_invalid(value, 0.0, Some(1.0))?;
            // It is of the blended values, though labels are not blended.
            if value.blends() {
                planner.emitter.place(value)?;
            }
            (value.meaning.role, value.is_binary) = (Role::Labels, true);
            Ok(())
        })
    },
};

pub(super) const ENCODE_COLUMN: Declaration = Declaration {
    op: "encode_column",
    doc: "Turns a column's text into its place in a list, counted from 0.",
    parameters: &[
        Parameter::new("column", Kind::Column, "The column."),
        Parameter::new(
            "values",
            Kind::Texts,
            "If absent, the dataset's own, sorted as torchvision's `ImageFolder` sorts them.",
        )
        .optional(),
        Parameter::new("dtype", Kind::Choice(&["int64", "int32", "float32"]), "The result's dtype.").or("\"int64\""),
        NEW_NAME,
    ],
    one_of: &[],
    lower: encode_column,
};

fn encode_column(planner: &mut Planner, step: &Step) -> Result<()> {
    let (name, schema) = (step.word("column"), planner.dataset.schema());
    let column =
        schema.column(name).ok_or_else(|| planner.mistake(step, "column", unknown("column", name, &schema.columns)))?;
    let own = (!step.has("values")).then(|| planner.dataset.categories(column)).transpose()?;
    let (values, text) = (own.as_deref().unwrap_or(step.words("values")), &planner.entry.columns[column]);
    let place = values.iter().position(|value| value == text);
    let place = place.ok_or_else(|| {
        planner.error(step, "values", format!("its `{name}` is `{text}`, which is none of {}", abridged(values)))
    })?;
    planner.give(step.word("into"), convert(&Tensor::from_values(&[], &[place as i64]), dtype(step), &Fresh));
    Ok(())
}

pub(super) const SCATTER: Declaration = Declaration {
    op: "scatter",
    doc: "Lays N × D features out as a float32 grid of D × W × H, with the axes `cxy`. Row n goes to the cell \
          (coords[n] − their least) // cell, and the last row for a cell wins.",
    parameters: &[
        FIELD,
        Parameter::new("coords", Kind::Field, "N × 2 coordinates, or N × 3 for the axes `cxyz`."),
        Parameter::new("cell", Kind::Number { min: 0.0, max: f64::MAX }, "The side of a cell."),
        Parameter::new("value", Kind::Fill, "What an empty cell holds.").or("0"),
        INTO,
    ],
    one_of: &[],
    lower: scatter,
};

fn scatter(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some((name, mut coords)) = planner.values(step, "coords")?.pop() else { return Ok(()) };
    let cells = cells(planner, &mut coords, step.number("cell").unwrap_or(1.0));
    let (shape, indices) = cells.map_err(|fault| planner.blame(step, "coords", &name, fault))?;
    planner.change(step, |planner, value| {
        let (&[rows, channels], count) = (&value.shape()[..], coords.axes[0].len) else {
            return Err(format!("is {}, and must have a row for each of `{name}`", value.describe()).into());
        };
        if rows != count {
            return Err(format!("has {rows} rows, but `{name}` has {count}").into());
        }
        let shape = [&[channels], &shape[..]].concat();
        check_size(&shape)?;
        value.axes.swap(0, 1);
        planner.emitter.make_float(value)?;
        planner.emitter.resample(
            value,
            vec![(1, Pass::Pick { indices: indices.clone(), fill: step.number("value").unwrap_or(0.0) })],
        );
        planner.emitter.place(value)?;
        value.reshape(&"cxyz"[..shape.len()], &shape);
        Ok(())
    })
}

/// The grid's shape, and the row that each of its cells takes.
fn cells(planner: &mut Planner, coords: &mut Value, side: f64) -> Lowered<(Vec<usize>, Vec<u32>)> {
    let [_, rank @ (2 | 3)] = coords.shape()[..] else {
        return Err(format!("is {}, and must be N×2 or N×3", coords.describe()).into());
    };
    let points = convert(planner.emitter.evaluate(coords)?, DType::Float64, &Fresh);
    let along = |axis: usize| points.values::<f64>().iter().copied().skip(axis).step_by(rank);
    let least: Vec<f64> = (0..rank).map(|axis| along(axis).fold(f64::INFINITY, f64::min)).collect();
    let cell = |axis: usize, coordinate: f64| libm::floor((coordinate - least[axis]) / side);
    let lens: Vec<f64> = (0..rank)
        .map(|axis| along(axis).fold(0.0, |len: f64, coordinate| len.max(cell(axis, coordinate) + 1.0)))
        .collect();
    if side == 0.0
        || !points.values::<f64>().iter().all(|coordinate| coordinate.is_finite())
        || lens.iter().product::<f64>() > MAX_CELLS
    {
        return Err(format!("must be finite, and span {MAX_CELLS} cells at most; use a larger `cell`").into());
    }
    let mut indices = vec![NOWHERE; lens.iter().product::<f64>() as usize];
    for (row, point) in points.values::<f64>().chunks(rank).enumerate() {
        indices[(0..rank).fold(0.0, |place, axis| place * lens[axis] + cell(axis, point[axis])) as usize] = row as u32;
    }
    Ok((lens.iter().map(|&len| len as usize).collect(), indices))
}
