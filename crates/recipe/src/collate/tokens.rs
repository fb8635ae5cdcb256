//! The three lists that a language model takes: `input_ids`, `attention_mask` and `labels`.
//!
//! Whichever of the last two is missing is made from the ids, and all three are padded when they are collated. The ids
//! are either a sample's own, or were added to an example by a user's code.

use indexmap::IndexMap;
use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_hint::{Hint, Message};

use super::array::{BorrowedArray, ExampleArray};
use super::padding::{Padding, Side};
use super::rule::Collation;

pub(crate) const INPUT_IDS: &str = "input_ids";
pub(crate) const ATTENTION_MASK: &str = "attention_mask";
pub(crate) const LABELS: &str = "labels";

/// A fourth list that some tokenizers give. It is only padded.
const TOKEN_TYPE_IDS: &str = "token_type_ids";

/// The label that Hugging Face's and PyTorch's losses ignore.
const IGNORED_LABEL: i64 = -100;

/// How tokens are padded.
pub(crate) struct TokenRule {
    pub(crate) pad_id: i64,
    pub(crate) side: Side,
    pub(crate) multiple: usize,
    /// The key of the setting that changes `pad_id`. It is `None` where the recipe has no `tokens` rule.
    pub(crate) pad_id_setting: Option<String>,
}

/// The rule for tokens that a user's code added, if the recipe has no `tokens` rule.
static DEFAULT_RULE: TokenRule = TokenRule { pad_id: 0, side: Side::Right, multiple: 1, pad_id_setting: None };

/// The lists that an example starts with.
pub(crate) struct GivenTokens {
    pub(crate) ids: Vec<i64>,
    pub(crate) mask: Option<Vec<i64>>,
    pub(crate) labels: Option<Vec<i64>>,
}

/// All three lists, ready to be outputs.
pub(crate) struct CompletedTokens {
    pub(crate) lists: [TokenList; 3],
    pub(crate) warning: Option<Message>,
}

/// One list of int64, with the rule that pads it.
pub(crate) struct TokenList {
    pub(crate) name: &'static str,
    pub(crate) tensor: Tensor,
    pub(crate) collation: Collation,
}

impl TokenRule {
    /// Makes the missing lists: a mask of ones, and labels that are the ids with the padding ignored.
    pub(crate) fn complete(&self, given: GivenTokens) -> Result<CompletedTokens, String> {
        let GivenTokens { ids, mask, labels } = given;
        let mask = mask.unwrap_or_else(|| vec![1; ids.len()]);
        if mask.len() != ids.len() {
            return Err(format!("there are {} `{INPUT_IDS}`, but `{ATTENTION_MASK}` has {}", ids.len(), mask.len()));
        }
        let labels = labels.unwrap_or_else(|| ids.iter().map(|&id| self.label_of(id)).collect());
        let lists = [
            self.list(INPUT_IDS, &ids, self.pad_id),
            self.list(ATTENTION_MASK, &mask, 0),
            self.list(LABELS, &labels, IGNORED_LABEL),
        ];
        Ok(CompletedTokens { lists, warning: self.pad_id_warning(&ids, &mask) })
    }

    fn label_of(&self, id: i64) -> i64 {
        if id == self.pad_id { IGNORED_LABEL } else { id }
    }

    /// Makes labels that also ignore every token whose mask is 0, since a tokenizer may have padded with an id other
    /// than `pad_id`.
    fn masked_labels(&self, ids: &[i64], mask: &[i64]) -> Vec<i64> {
        let label = |(&id, &is_real): (&i64, &i64)| if is_real == 0 { IGNORED_LABEL } else { self.label_of(id) };
        ids.iter().zip(mask).map(label).collect()
    }

    fn list(&self, name: &'static str, values: &[i64], padding: i64) -> TokenList {
        TokenList { name, tensor: Tensor::from_values(&[values.len()], values), collation: self.pad_with(padding) }
    }

    fn pad_with(&self, value: i64) -> Collation {
        let Self { side, multiple, .. } = *self;
        Collation::Pad(Padding { axes: vec![0], value: value as f64, side, multiple, mask: None })
    }

    /// Warns if a real token has the padding's id, which suggests that `pad_id` is not the tokenizer's.
    fn pad_id_warning(&self, ids: &[i64], mask: &[i64]) -> Option<Message> {
        let pad_id = self.pad_id;
        if !ids.iter().zip(mask).any(|(&id, &is_real)| id == pad_id && is_real != 0) {
            return None;
        }
        let warning = Message::from(format!(
            "pad_id {pad_id} occurs among the real tokens, which are then taken for padding; give the tokenizer's "
        ));
        Some(match &self.pad_id_setting {
            Some(key) => warning.then("with ").hint(Hint::Set { key: key.clone(), value: "N".into() }),
            None => warning.then("in a `tokens` rule"),
        })
    }
}

/// If an example has `input_ids`, adds the missing token lists to `arrays` and their padding rules to `rules`. Returns
/// a warning if a real token has the padding id.
///
/// An array called `labels` that is not about tokens, such as a class or a segmentation mask, is left alone.
pub(super) fn complete_added_tokens(
    rule_of_recipe: Option<&TokenRule>,
    arrays: &mut IndexMap<String, BorrowedArray>,
    rules: &mut IndexMap<String, Collation>,
) -> Result<Option<Message>, String> {
    let recipe_makes_ids = rules.contains_key(INPUT_IDS);
    if recipe_makes_ids && rule_of_recipe.is_none() {
        return Ok(None);
    }
    let rule = rule_of_recipe.unwrap_or(&DEFAULT_RULE);
    let Some(ids) = token_list(arrays, INPUT_IDS)? else { return Ok(None) };
    let mask = token_list(arrays, ATTENTION_MASK)?;

    let given_labels = token_list(arrays, LABELS);
    let recipe_makes_other_labels = !recipe_makes_ids && rules.contains_key(LABELS);
    let has_other_labels = given_labels.is_err() || recipe_makes_other_labels;
    let labels = match given_labels {
        Ok(Some(labels)) if !has_other_labels => Some(labels),
        _ => mask.as_ref().map(|mask| rule.masked_labels(&ids, mask)),
    };

    let completed = rule.complete(GivenTokens { ids, mask, labels })?;
    for list in completed.lists {
        if list.name == LABELS && has_other_labels {
            continue;
        }
        arrays.insert(list.name.into(), BorrowedArray::copy_of(&list.tensor));
        rules.insert(list.name.into(), list.collation);
    }
    rules.entry(TOKEN_TYPE_IDS.into()).or_insert_with(|| rule.pad_with(0));
    Ok(completed.warning)
}

/// The array called `name` as int64, or `None` if it is absent. It is an error if it is not a list of whole numbers.
fn token_list(arrays: &IndexMap<String, BorrowedArray>, name: &str) -> Result<Option<Vec<i64>>, String> {
    let Some(array) = arrays.get(name) else { return Ok(None) };
    let has_floats = array.dtype.is_float() && !array.bytes.is_empty();
    if array.shape.len() != 1 || has_floats {
        return Err(format!("`{name}` is {}, and tokens are a list of whole numbers", array.describe()));
    }
    let tensor = array.clone().into_tensor(&Fresh);
    Ok(Some(convert(&tensor, DType::Int64, &Fresh).values().to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn array(shape: &[usize], values: &[i64]) -> BorrowedArray<'static> {
        BorrowedArray::copy_of(&Tensor::from_values(shape, values))
    }

    #[test]
    fn a_real_token_with_the_padding_id_points_to_the_setting() {
        let rule = TokenRule { pad_id: 7, side: Side::Right, multiple: 1, pad_id_setting: Some("9.pad_id".into()) };
        let completed = rule.complete(GivenTokens { ids: vec![5, 7], mask: None, labels: None }).unwrap();
        assert_eq!(completed.lists[2].tensor.values::<i64>(), [5, IGNORED_LABEL]);
        let hint = Hint::Set { key: "9.pad_id".into(), value: "N".into() };
        assert_eq!(Vec::from_iter(completed.warning.unwrap().hints()), [&hint]);
    }

    #[test]
    fn a_class_that_is_called_labels_is_left_alone() {
        let mut arrays = IndexMap::from([(INPUT_IDS.into(), array(&[2], &[5, 6])), (LABELS.into(), array(&[], &[3]))]);
        let mut rules = IndexMap::new();
        assert_eq!(complete_added_tokens(None, &mut arrays, &mut rules), Ok(None));
        assert_eq!(token_list(&arrays, ATTENTION_MASK), Ok(Some(vec![1, 1])));
        assert!(arrays[LABELS].shape.is_empty() && !rules.contains_key(LABELS));
    }
}
