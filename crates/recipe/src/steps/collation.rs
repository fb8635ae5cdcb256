//! The rules that a recipe's `[[collate]]` tables declare, for outputs that are not simply stacked.
//!
//! They are lowered like steps, after the last one, and leave a [`Collation`] for each of their outputs. The module
//! [`crate::collate`] applies those when it makes a batch.

use patchlens_compute::{DType, Fresh, convert};

use super::mixing::mixed_and_padded;
use super::outside::Outside;
use crate::collate::tokens::{ATTENTION_MASK, GivenTokens, INPUT_IDS, LABELS, TokenRule};
use crate::collate::{Collation, Padding, Side};
use crate::declare::takes::Takes;
use crate::declare::{Argument, AxisName, FIELDS, OutsideValue, declare_step, takes};
use crate::plan::{NamedValue, Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

const SIDE: Takes<Side> = takes::choice().or("\"right\"").described("Where the padding goes.");
const MULTIPLE: Takes<usize> =
    takes::count(0, 1 << 20).or("1").described("What the padded length must be a multiple of.");

/// How one field of a rule is collated.
struct FieldCollation {
    collation: Collation,
    /// The field's lengths along the axes that the rule joins or pads.
    lengths: Vec<usize>,
}

/// Gives each of a rule's fields the collation that `collation_of` makes for it.
///
/// If the recipe names an `extra_output` of counts or a mask, only the first field's rule produces it. That one output
/// describes all the fields, so they must have the same lengths.
fn set_collations(
    planner: &mut Planner,
    step: &Step,
    extra_output: &Argument<Option<String>>,
    collation_of: impl Fn(&Value, Option<String>) -> ValueResult<FieldCollation>,
) -> Result<()> {
    let fields = planner.values_of(step)?;
    let mut first_lengths = Vec::new();
    for (index, NamedValue { name, value }) in fields.iter().enumerate() {
        let extra_name = if index == 0 { Option::clone(extra_output) } else { None };
        let FieldCollation { collation, lengths } =
            collation_of(value, extra_name).map_err(|error| planner.blame(step.fields_span(), name, error))?;
        if index == 0 {
            first_lengths = lengths;
        } else if extra_output.is_some() && lengths != first_lengths {
            let cause = format!(
                "`{}` is {} but `{name}` is {}, so one `{}` cannot fit both",
                fields[0].name,
                fields[0].value.describe(),
                value.describe(),
                extra_output.name
            );
            return Err(planner.misfit(step.fields_span(), cause));
        }
        if let Some(Collation::Mix(_)) = planner.collations.insert(name.clone(), collation) {
            return Err(planner.mistake(step.fields_span(), mixed_and_padded(name)));
        }
    }
    Ok(())
}

declare_step! {
    /// Joins the examples along their first axis.
    #[step(op = "concat", works_on = FIELDS)]
    struct ConcatRule {
        /// An int64 output with each example's length.
        counts: Option<String> = takes::name().optional(),
    }
}

impl Operation for ConcatRule {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        set_collations(planner, step, &self.counts, |value, counts| {
            let first_axis = value.geometry.axes.first().ok_or("has no axis to join along")?;
            Ok(FieldCollation { collation: Collation::Concat { counts }, lengths: vec![first_axis.len] })
        })
    }
}

declare_step! {
    /// Pads the examples to the longest in the batch, and stacks them.
    #[step(op = "pad", works_on = FIELDS)]
    struct PadRule {
        /// If absent, the spatial axes, or the first where there are none.
        axes: Option<Vec<AxisName>> = takes::axes().optional(),
        /// A number, as for the step `pad`.
        value: Option<f64> = takes::fill().optional(),
        side: Side = SIDE,
        multiple: usize = MULTIPLE,
        /// An int64 output along those axes, which is 1 for data and 0 for padding.
        mask: Option<String> = takes::name().optional(),
    }
}

impl Operation for PadRule {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let outside = Outside::new(planner, step, self.value.map(OutsideValue::Number))?;
        set_collations(planner, step, &self.mask, |value, mask| {
            let axes = self.padded_axes(value)?;
            let lengths = axes.iter().map(|&axis| value.geometry.len_of(axis)).collect();
            let fill = outside.fill_for_output(value)?;
            let padding = Padding { axes, value: fill, side: *self.side, multiple: *self.multiple, mask };
            Ok(FieldCollation { collation: Collation::Pad(padding), lengths })
        })
    }
}

impl PadRule {
    /// The positions of the axes along which a value is padded, in ascending order.
    fn padded_axes(&self, value: &Value) -> ValueResult<Vec<usize>> {
        if let Some(names) = self.axes.as_ref() {
            let mut axes = value.geometry.named_axes(names)?;
            axes.sort_unstable();
            return Ok(axes);
        }
        if value.geometry.rank() == 0 {
            return Err("has no axis to pad".into());
        }
        let spatial_axes = value.geometry.spatial_axes();
        Ok(if spatial_axes.is_empty() { vec![0] } else { spatial_axes })
    }
}

declare_step! {
    /// If a sample has `input_ids`, outputs them padded, with `attention_mask` and `labels`, all int64. The sample's
    /// own are kept. Otherwise the mask is ones, and the labels are the ids with `pad_id` as −100. Labels are padded
    /// with −100.
    #[step(op = "tokens")]
    struct TokensRule {
        /// The tokenizer's padding id.
        pad_id: i64 = takes::id(1 << 40).or("0"),
        side: Side = SIDE,
        multiple: usize = MULTIPLE,
    }
}

impl Operation for TokensRule {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(ids) = read_token_list(planner, step, INPUT_IDS)? else { return Ok(()) };
        let mask = read_token_list(planner, step, ATTENTION_MASK)?;
        let labels = read_token_list(planner, step, LABELS)?;
        let completed = self.rule(step).complete(GivenTokens { ids, mask, labels });
        let completed = completed.map_err(|cause| planner.misfit(&step.span, cause))?;
        if let Some(warning) = completed.warning {
            planner.records.warnings.push(warning);
        }
        for list in completed.lists {
            planner.store_constant(list.name, list.tensor);
            planner.collations.insert(list.name.into(), list.collation);
        }
        Ok(())
    }

    fn token_rule(&self, step: &Step) -> Option<TokenRule> {
        Some(self.rule(step))
    }
}

impl TokensRule {
    fn rule(&self, step: &Step) -> TokenRule {
        let pad_id_setting = Some(step.setting_key(&self.pad_id));
        TokenRule { pad_id: *self.pad_id, side: *self.side, multiple: *self.multiple, pad_id_setting }
    }
}

/// Reads the sample's list called `name` as int64, if it has one.
fn read_token_list(planner: &mut Planner, step: &Step, name: &str) -> Result<Option<Vec<i64>>> {
    // A table's lists of whole numbers become fields, so one that is still a column holds something else.
    if planner.sample.dataset.schema().column(name).is_some() {
        let cause = format!(
            "the column `{name}` must be a list of whole numbers in every row, as tokens are; mend or rename it"
        );
        return Err(planner.mistake(&step.span, cause));
    }
    let Some(value) = planner.find(name, &step.span)?.cloned() else { return Ok(None) };
    evaluate_list(planner, value).map(Some).map_err(|error| planner.blame(&step.span, name, error))
}

fn evaluate_list(planner: &mut Planner, mut value: Value) -> ValueResult<Vec<i64>> {
    if value.geometry.rank() != 1 {
        return Err(format!("is {}, and tokens are a list", value.describe()).into());
    }
    Ok(convert(planner.emitter.evaluate(&mut value)?, DType::Int64, &Fresh).values().to_vec())
}
