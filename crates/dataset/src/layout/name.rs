//! The names that fields, columns and patterns' captures may have. They are restricted because a store uses them as the
//! names of folders.

const MAX_NAME_LEN: usize = 64;

/// A name that is made from other text keeps this many letters, which leaves room for a prefix and a number.
const MAX_DERIVED_LEN: usize = 56;

/// Whether `name` is a letter followed by letters, digits and underscores, and not too long.
pub(crate) fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LEN
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// Sanitises `text` so that [`is_name`] holds for it.
pub(crate) fn as_name(text: &str) -> String {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    let name: String = text.chars().map(plain).take(MAX_DERIVED_LEN).collect();
    if is_name(&name) { name } else { format!("field_{name}") }
}
