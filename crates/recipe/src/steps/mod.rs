//! Every step, each declared once: its parameters and docs drive the checks, the viewer's forms and the reference.

mod intensity;
mod labels;
mod patch;
mod shape;

use std::fmt::Write;

use crate::plan::Planner;
use crate::{Kind, Result, Step};

pub(crate) const ALL: &[&Declaration] = &[
    &patch::SAMPLE_PATCH,
    &shape::SLICE,
    &shape::POOL,
    &shape::CHANNELS_LAST,
    &labels::ENCODE_LABELS,
    &labels::ANY,
    &intensity::MEASURE,
    &intensity::CLIP,
    &intensity::NORMALISE,
    &intensity::CAST,
];

#[derive(Debug)]
pub struct Declaration {
    pub op: &'static str,
    pub doc: &'static str,
    pub parameters: &'static [Parameter],
    /// The step's shape rule and its arithmetic, as changes to the planner's values.
    pub(crate) lower: fn(&mut Planner, &Step) -> Result<()>,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub doc: &'static str,
    /// As TOML.
    pub default: Option<&'static str>,
    pub is_required: bool,
}

impl Parameter {
    pub(crate) const fn new(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self { name, kind, doc, default: None, is_required: true }
    }

    pub(crate) const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self.optional() }
    }

    const fn optional(self) -> Self {
        Self { is_required: false, ..self }
    }
}

const FIELD: Parameter = Parameter::new("field", Kind::Field, "The field to work on.");
const FIELDS: Parameter = Parameter::new("fields", Kind::Fields, "The fields to work on.");

/// The reference of all steps, as Markdown.
pub fn reference() -> String {
    let mut text = String::new();
    for Declaration { op, doc, parameters, .. } in ALL {
        write!(text, "### `{op}`\n\n{doc}\n\n| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n").ok();
        for Parameter { name, kind, doc, default, is_required } in *parameters {
            let default =
                default.map_or(if *is_required { "required" } else { "" }.to_owned(), |default| format!("`{default}`"));
            writeln!(text, "| `{name}` | {} | {default} | {doc} |", kind.description()).ok();
        }
        text.push('\n');
    }
    text
}

/// A length or an index for each of `rank` spatial axes, from an argument that may give one for all.
fn per_axis(step: &Step, name: &str, rank: usize) -> Result<Vec<i64>, String> {
    match step.integers(name) {
        &[one] => Ok(vec![one; rank]),
        all if all.len() == rank => Ok(all.to_vec()),
        all => Err(format!("has {rank} spatial axes, but `{name}` has {} numbers", all.len())),
    }
}
