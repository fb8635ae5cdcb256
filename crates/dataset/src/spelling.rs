//! Accepting the ways in which users spell a keyword, and suggesting the right word for a wrong one.

/// Parts of words in American spelling, each with the British that the code uses.
const AMERICAN_TO_BRITISH: [(&str, &str); 5] =
    [("alize", "alise"), ("arize", "arise"), ("center", "centre"), ("color", "colour"), ("gray", "grey")];

/// A longer name gets no suggestion, as comparing long texts is slow.
const MAX_CORRECTED_LEN: usize = 64;

/// A suggestion may differ from the name by one edit, plus one edit for every this many letters of the name.
const LETTERS_PER_EDIT: usize = 4;

/// A keyword in the one spelling that the code uses: lower case, with underscores, and British.
pub fn canonical(word: &str) -> String {
    let mut word = word.trim().to_lowercase().replace(['-', ' '], "_");
    for (american, british) in AMERICAN_TO_BRITISH {
        word = word.replace(american, british);
    }
    word
}

/// Builds the error message for an unrecognised `name`, such as a misspelt key. It suggests the most similar of
/// `known`, or else lists them all.
pub fn unknown(kind: &str, name: &str, known: &[impl AsRef<str>]) -> String {
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    match nearest(name, &known) {
        Some(nearest) => format!("unknown {kind} `{name}`; did you mean `{nearest}`?"),
        None if known.is_empty() => format!("unknown {kind} `{name}`; there are none"),
        None => format!("unknown {kind} `{name}`; choose from {}", known.join(", ")),
    }
}

/// The known word that is most like `name`, if `name` could be a misspelling of it.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    if name.len() > MAX_CORRECTED_LEN {
        return None;
    }
    let max_edits = 1 + name.len() / LETTERS_PER_EDIT;
    let name = canonical(name);
    let edits = |word: &&str| strsim::damerau_levenshtein(&name, &canonical(word));
    known.iter().copied().filter(|word| edits(word) <= max_edits).min_by_key(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_may_have_any_case_separator_or_spelling() {
        assert_eq!(canonical(" Normalize-Gray color "), "normalise_grey_colour");
    }

    #[test]
    fn only_a_near_word_is_suggested() {
        assert_eq!(unknown("key", "fiels", &["path", "files"]), "unknown key `fiels`; did you mean `files`?");
        assert_eq!(unknown("key", "shape", &["path", "files"]), "unknown key `shape`; choose from path, files");
    }
}
