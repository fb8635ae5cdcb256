//! A language model's three lists, from a sample's own `input_ids` or from those that a user's code added.

use std::borrow::Cow;

use indexmap::IndexMap;
use patchlens_compute::{DType, Fresh, Tensor, convert};

use crate::collate::{Collation, Lent, Part};
use crate::{Recipe, Step};

pub(crate) const IDS: &str = "input_ids";
pub(crate) const MASK: &str = "attention_mask";
pub(crate) const LABELS: &str = "labels";

/// Some tokenizers give this too.
const TYPES: &str = "token_type_ids";

/// The label that Hugging Face's and PyTorch's losses ignore.
const IGNORED: i64 = -100;

/// The recipe's `tokens` rule, if it has one.
pub(crate) struct Tokens<'a>(pub(crate) Option<&'a Step>);

pub(crate) struct Lists {
    pub(crate) each: [(&'static str, Tensor, Collation); 3],
    pub(crate) flaw: Option<String>,
}

impl<'a> Tokens<'a> {
    pub(crate) fn of_recipe(recipe: &'a Recipe) -> Self {
        Self(recipe.steps.iter().rfind(|step| step.runs() && step.declaration.op == "tokens"))
    }

    fn pad_id(&self) -> i64 {
        self.0.and_then(|step| step.integer("pad_id")).unwrap_or(0)
    }

    fn padding(&self, fill: i64) -> Collation {
        Collation::padding(self.0, vec![0], fill as f64, None)
    }

    pub(crate) fn complete(
        &self,
        ids: Vec<i64>,
        mask: Option<Vec<i64>>,
        labels: Option<Vec<i64>>,
    ) -> Result<Lists, String> {
        let pad_id = self.pad_id();
        let mask = mask.unwrap_or_else(|| vec![1; ids.len()]);
        if mask.len() != ids.len() {
            return Err(format!("there are {} `{IDS}`, but `{MASK}` has {}", ids.len(), mask.len()));
        }
        let flaw = ids.iter().zip(&mask).any(|(&id, &is_real)| id == pad_id && is_real != 0).then(|| {
            let cure = self.0.map_or("in a `tokens` rule".into(), |step| format!("with --set {}=N", step.setting_key("pad_id")));
            format!("pad_id {pad_id} occurs among the real tokens, which are then taken for padding; give the tokenizer's {cure}")
        });
        let labels = labels.unwrap_or_else(|| ids.iter().map(|&id| if id == pad_id { IGNORED } else { id }).collect());
        let each = [(IDS, ids, pad_id), (MASK, mask, 0), (LABELS, labels, IGNORED)];
        let each = each.map(|(name, list, fill)| (name, Tensor::from_values(&[list.len()], &list), self.padding(fill)));
        Ok(Lists { each, flaw })
    }

    /// Does the same for `input_ids` that may not be the recipe's, and returns their flaw. `labels` that are no list,
    /// such as a class or a mask, are left alone.
    pub(crate) fn complete_added(
        &self,
        parts: &mut IndexMap<String, Lent>,
        rules: &mut IndexMap<String, Collation>,
    ) -> Result<Option<String>, String> {
        let list = |name: &str| {
            let Some(part) = parts.get(name) else { return Ok(None) };
            let is_list = part.shape.len() == 1 && (part.bytes.is_empty() || !part.dtype.is_float());
            let values = || convert(&part.clone().into_tensor(&Fresh), DType::Int64, &Fresh).values().to_vec();
            is_list
                .then(|| Some(values()))
                .ok_or_else(|| format!("`{name}` is {}, and tokens are a list of whole numbers", part.describe()))
        };
        let is_made = rules.contains_key(IDS);
        if is_made && self.0.is_none() {
            return Ok(None);
        }
        let Some(ids) = list(IDS)? else { return Ok(None) };
        let labels = list(LABELS).ok().filter(|_| is_made || !rules.contains_key(LABELS));
        let has_other_labels = labels.is_none();
        let (mask, pad_id) = (list(MASK)?, self.pad_id());
        // A tokenizer may have padded them already, with an id of its own.
        let masked = |mask: &Vec<i64>| {
            ids.iter()
                .zip(mask)
                .map(|(&id, &is_real)| if is_real == 0 || id == pad_id { IGNORED } else { id })
                .collect()
        };
        let labels = labels.flatten().or_else(|| mask.as_ref().map(masked));
        let Lists { each, flaw } = self.complete(ids, mask, labels)?;
        for (name, list, rule) in each.into_iter().filter(|(name, ..)| *name != LABELS || !has_other_labels) {
            let part = Lent { dtype: list.dtype(), shape: list.shape().into(), bytes: Cow::Owned(list.bytes().into()) };
            parts.insert(name.into(), part);
            rules.insert(name.into(), rule);
        }
        rules.entry(TYPES.into()).or_insert_with(|| self.padding(0));
        Ok(flaw)
    }
}
