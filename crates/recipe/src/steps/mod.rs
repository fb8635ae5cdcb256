//! Every step, each declared once: its parameters and docs drive the checks, the viewer's forms and the reference.

mod augment;
mod axes;
mod channels;
pub(crate) mod collation;
mod extent;
mod grid;
mod intensity;
mod labels;
mod patch;
mod resize;
mod tile;
mod turn;
mod values;

use std::fmt::Write;

use patchlens_compute::unit_uniform;
use rand_chacha::ChaCha8Rng;

use crate::plan::Planner;
use crate::{Kind, Result, Step};

pub(crate) static STEPS: &[&Declaration] = &[
    &patch::SAMPLE_PATCH,
    &extent::CROP,
    &extent::PAD,
    &tile::TILE,
    &turn::FLIP,
    &turn::QUARTER_TURNS,
    &turn::AFFINE,
    &resize::RESIZE,
    &resize::BOUND_SIZE,
    &resize::RESAMPLE,
    &resize::POOL,
    &intensity::MEASURE,
    &intensity::NORMALISE,
    &intensity::CLIP,
    &intensity::CLIP_PERCENTILES,
    &intensity::MIN_MAX,
    &intensity::TO_UNIT,
    &augment::SCALE,
    &augment::GAMMA,
    &augment::NOISE,
    &labels::ENCODE_LABELS,
    &labels::REMAP,
    &labels::ONE_HOT,
    &labels::ANY,
    &channels::RGB,
    &channels::SELECT,
    &channels::COMBINE,
    &channels::JOIN,
    &axes::CHANNELS_FIRST,
    &axes::CHANNELS_LAST,
    &axes::TRANSPOSE,
    &axes::SLICE,
    &axes::RESHAPE,
    &values::CAST,
    &values::COPY,
    &values::REPLACE_NAN,
    &values::IS_VALID,
    &values::ENCODE_COLUMN,
    &values::SCATTER,
];

pub(crate) static COLLATIONS: &[&Declaration] = &[&collation::CONCAT, &collation::PAD, &collation::TOKENS];

#[derive(Debug)]
pub struct Declaration {
    pub op: &'static str,
    pub doc: &'static str,
    pub parameters: &'static [Parameter],
    /// Parameters of which exactly one must be given.
    pub one_of: &'static [&'static str],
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

impl Declaration {
    /// Whether this is a collation rule, and not a step.
    pub fn is_rule(&self) -> bool {
        COLLATIONS.iter().any(|rule| std::ptr::eq(*rule, self))
    }

    pub fn is_for_labels(&self) -> bool {
        crate::edit::is_for_labels(self)
    }

    /// Every step, and then every collation rule.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        STEPS.iter().chain(COLLATIONS).copied()
    }
}

impl Parameter {
    /// Whether this is `when`, which switches its step on and off.
    pub fn is_step_switch(&self) -> bool {
        self.name == WHEN.name
    }

    const fn new(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self { name, kind, doc, default: None, is_required: true }
    }

    const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self.optional() }
    }

    const fn optional(self) -> Self {
        Self { is_required: false, ..self }
    }
}

/// Every step takes this too.
pub(crate) const WHEN: Parameter = Parameter::new("when", Kind::Bool, "Whether the step runs.").or("true");

const FIELD: Parameter = Parameter::new("field", Kind::Field, "The field to work on.");
const FIELDS: Parameter = Parameter::new("fields", Kind::Fields, "The fields to work on.");
const SPATIAL_FIELDS: Parameter = Parameter::new("fields", Kind::Fields, "If absent, every spatial field.").optional();
const INTO: Parameter =
    Parameter::new("into", Kind::Name, "The result's name, if it does not replace the field.").optional();
const PROBABILITY: Parameter = Parameter::new("probability", Kind::SHARE, "The chance that it is applied.").or("1");

/// The parameters that mean the same in every step, which the reference lists by name alone.
const COMMON: [&Parameter; 5] = [&FIELD, &FIELDS, &SPATIAL_FIELDS, &INTO, &PROBABILITY];

/// The name of every step.
pub fn ops() -> impl Iterator<Item = &'static str> {
    STEPS.iter().map(|declaration| declaration.op)
}

/// The reference of all steps and collation rules, as Markdown.
pub fn reference() -> String {
    let (mut text, is_common) = (String::new(), |parameter: &&Parameter| {
        COMMON.iter().any(|common| common.doc == parameter.doc && common.default == parameter.default)
    });
    for (declarations, suffix) in [(STEPS, ""), (COLLATIONS, " (collation)")] {
        for Declaration { op, doc, parameters, one_of, .. } in declarations {
            let name = |parameter: &Parameter| {
                format!("`{}`{}", parameter.name, if parameter.is_required { " (required)" } else { "" })
            };
            let common: Vec<String> = parameters.iter().filter(is_common).map(name).collect();
            let takes = if common.is_empty() { String::new() } else { format!(" Takes {}.", common.join(", ")) };
            let either = if one_of.is_empty() { String::new() } else { format!(" Give `{}`.", one_of.join("` or `")) };
            write!(text, "### `{op}`{suffix}\n\n{doc}{either}{takes}\n").ok();
            for (n, Parameter { name, kind, doc, default, is_required }) in
                parameters.iter().filter(|parameter| !is_common(parameter)).enumerate()
            {
                text += if n == 0 { "\n| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n" } else { "" };
                let default = default
                    .map_or(if *is_required { "required" } else { "" }.to_owned(), |default| format!("`{default}`"));
                writeln!(text, "| `{name}` | {} | {default} | {doc} |", kind.description()).ok();
            }
            text.push('\n');
        }
    }
    text
}

/// Whether a step with a `probability` is applied this time.
fn happens(step: &Step, generator: &mut ChaCha8Rng) -> bool {
    Some(unit_uniform(generator)) < step.number("probability")
}

/// A draw from an argument of kind `Range`.
fn drawn(step: &Step, name: &str, generator: &mut ChaCha8Rng) -> f64 {
    let (ends, share) = (step.numbers(name), unit_uniform(generator));
    ends[0] + share * (ends[ends.len() - 1] - ends[0])
}

/// A draw from `0..count`.
fn drawn_below(count: usize, generator: &mut ChaCha8Rng) -> usize {
    (unit_uniform(generator) * count as f64) as usize
}
