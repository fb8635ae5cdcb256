//! Which view of a stereo pair a field belongs to, so that labels are drawn only on the view that they describe.

use crate::{Role, Schema};

/// One of the two views of a stereo pair, in the order in which the layout names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PairSide {
    First,
    Second,
}

/// The side of the field `name`. Labels belong to the view whose word their name has, as `seg_right` does beside
/// `rgb_left` and `rgb_right`. Failing that they go by their own pair, and without one they belong to the first view.
pub fn pair_side(schema: &Schema, name: &str) -> Option<PairSide> {
    let meaning = schema.fields.get(name)?;
    if meaning.role == Role::Labels {
        let named_side = schema.fields.keys().find_map(|other| {
            let is_view = schema.fields[other].role != Role::Labels;
            if is_view && has_word_of(schema, name, other) { declared_side(schema, other) } else { None }
        });
        return named_side.or(declared_side(schema, name)).or(Some(PairSide::First));
    }
    declared_side(schema, name)
}

/// Whether the field `name` comes before or after its pair in the layout, if it has one.
fn declared_side(schema: &Schema, name: &str) -> Option<PairSide> {
    let partner = schema.fields[name].pair.as_ref()?;
    let is_first = schema.fields.get_index_of(name)? < schema.fields.get_index_of(partner)?;
    Some(if is_first { PairSide::First } else { PairSide::Second })
}

/// Whether `name` has a word that tells the field `view` from its pair.
fn has_word_of(schema: &Schema, name: &str, view: &str) -> bool {
    let Some(partner) = &schema.fields[view].pair else { return false };
    let has_word = |text: &str, word: &str| words(text).any(|other| other.eq_ignore_ascii_case(word));
    words(view).any(|word| has_word(name, word) && !has_word(partner, word))
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|letter: char| !letter.is_alphanumeric())
}
