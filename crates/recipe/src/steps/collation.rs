//! The rules for outputs that are not simply stacked.

use patchlens_compute::{DType, Fresh, convert};

use super::{Declaration, FIELDS, Parameter, extent};
use crate::collate::tokens::{ATTENTION_MASK as MASK, GivenTokens, INPUT_IDS as IDS, LABELS, TokenRule};
use crate::collate::{Collation, Padding, Side};
use crate::plan::{Lowered, Planner, Value};
use crate::{Kind, Result, Step};

const SIDE: Parameter =
    Parameter::new("side", Kind::Choice(&["right", "left"]), "Where the padding goes.").or("\"right\"");
const MULTIPLE: Parameter =
    Parameter::new("multiple", Kind::Integer { min: 0, max: 1 << 20 }, "What the padded length must be a multiple of.")
        .or("1");

/// Sets the rule of each field. One output describes them all, so they must agree in what `lens` gives.
fn set(
    planner: &mut Planner,
    step: &Step,
    addition: &str,
    rule: impl Fn(&Value, Option<String>) -> Lowered<(Collation, Vec<usize>)>,
) -> Result<()> {
    let mut first: Option<(String, String, Vec<usize>)> = None;
    for (name, value) in planner.values(step, "fields")? {
        let own = step.words(addition).first().filter(|_| first.is_none()).cloned();
        let (collation, lens) = rule(&value, own).map_err(|fault| planner.blame(step, "fields", &name, fault))?;
        let (other, described, expected) = first.get_or_insert_with(|| (name.clone(), value.describe(), lens.clone()));
        if step.has(addition) && lens != *expected {
            let cause = format!(
                "`{other}` is {described} but `{name}` is {}, so one `{addition}` cannot fit both",
                value.describe()
            );
            return Err(planner.error(step, "fields", cause));
        }
        planner.collations.insert(name, collation);
    }
    Ok(())
}

pub(super) const CONCAT: Declaration = Declaration {
    op: "concat",
    doc: "Joins the examples along their first axis.",
    parameters: &[
        FIELDS,
        Parameter::new("counts", Kind::Name, "An int64 output with each example's length.").optional(),
    ],
    one_of: &[],
    lower: |planner, step| {
        set(planner, step, "counts", |value, counts| {
            Ok((Collation::Concat { counts }, vec![value.axes.first().ok_or("has no axis to join along")?.len]))
        })
    },
};

pub(super) const PAD: Declaration = Declaration {
    op: "pad",
    doc: "Pads the examples to the longest in the batch, and stacks them.",
    parameters: &[
        FIELDS,
        Parameter::new("axes", Kind::Axes, "If absent, the spatial axes, or the first where there are none.")
            .optional(),
        Parameter::new("value", Kind::Fill, "As for the step `pad`.").optional(),
        SIDE,
        MULTIPLE,
        Parameter::new("mask", Kind::Name, "An int64 output along those axes, which is 1 for data and 0 for padding.")
            .optional(),
    ],
    one_of: &[],
    lower: |planner, step| {
        let are_all_labels = planner.values(step, "fields")?.iter().all(|(_, value)| value.is_labels());
        set(planner, step, "mask", |value, mask| {
            let mut axes = match (step.argument("axes"), value.spatial_axes()) {
                (Some(axes), _) => value.named_axes(axes)?,
                (None, _) if value.axes.is_empty() => return Err("has no axis to pad".into()),
                (None, spatial) => {
                    if spatial.is_empty() {
                        vec![0]
                    } else {
                        spatial
                    }
                }
            };
            axes.sort_unstable();
            let fill = extent::fill(step, value, are_all_labels)?;
            let lens = axes.iter().map(|&axis| value.axes[axis].len).collect();
            Ok((
                Collation::Pad(Padding {
                    axes,
                    value: fill,
                    side: rule(step).side,
                    multiple: rule(step).multiple,
                    mask,
                }),
                lens,
            ))
        })
    },
};

pub(super) const TOKENS: Declaration = Declaration {
    op: "tokens",
    doc: "If a sample has `input_ids`, outputs them padded, with `attention_mask` and `labels`, all int64. The sample's own \
          are kept. Otherwise the mask is ones, and the labels are the ids with `pad_id` as −100. Labels are padded with −100.",
    parameters: &[
        Parameter::new("pad_id", Kind::Integer { min: -(1 << 40), max: 1 << 40 }, "The tokenizer's padding id.")
            .or("0"),
        SIDE,
        MULTIPLE,
    ],
    one_of: &[],
    lower: tokens,
};

pub(crate) fn rule(step: &Step) -> TokenRule {
    TokenRule {
        pad_id: step.integer("pad_id").unwrap_or(0),
        side: if step.word("side") == "left" { Side::Left } else { Side::Right },
        multiple: step.integer("multiple").unwrap_or(1) as usize,
        pad_id_setting: Some(step.setting_key("pad_id")),
    }
}

fn tokens(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some(ids) = token_list(planner, step, IDS)? else { return Ok(()) };
    let (mask, labels) = (token_list(planner, step, MASK)?, token_list(planner, step, LABELS)?);
    let lists =
        rule(step).complete(GivenTokens { ids, mask, labels }).map_err(|cause| planner.error(step, "op", cause))?;
    planner.flaws.extend(lists.warning);
    for crate::collate::tokens::TokenList { name, tensor: list, collation: rule } in lists.lists {
        planner.give(name, list);
        planner.collations.insert(name.into(), rule);
    }
    Ok(())
}

fn token_list(planner: &mut Planner, step: &Step, name: &str) -> Result<Option<Vec<i64>>> {
    if planner.dataset.schema().column(name).is_some() {
        return Err(planner.mistake(
            step,
            "op",
            format!(
                "the column `{name}` must be a list of whole numbers in every row, as tokens are; mend or rename it"
            ),
        ));
    }
    let Some(mut value) = planner.find(name, step.span_of("op"))?.cloned() else { return Ok(None) };
    let list = match value.axes.len() {
        1 => planner.emitter.evaluate(&mut value).map(|list| convert(list, DType::Int64, &Fresh)),
        _ => Err(format!("is {}, and tokens are a list", value.describe()).into()),
    };
    Ok(Some(list.map_err(|fault| planner.blame(step, "op", name, fault))?.values().to_vec()))
}
