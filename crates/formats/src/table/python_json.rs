//! Parsing JSON as Python writes it. Python's `json` module writes NaN and infinity as unquoted words, which no strict
//! parser accepts.

use serde_json::Value;

use super::LineError;

/// The words that Python writes for numbers that JSON does not have.
pub(super) const NON_FINITE: [&str; 3] = ["NaN", "-Infinity", "Infinity"];

/// Parses JSON in which an unquoted NaN or infinity becomes a string. `first_line` is the line that `text` starts on.
pub fn parse_python_json(text: &str, first_line: usize) -> Result<Value, LineError> {
    serde_json::from_str(&with_non_finite_quoted(text)).map_err(|error| {
        let message = error.to_string();
        let without_position = message.split(" at line").next().unwrap_or("");
        LineError::new(first_line + error.line().max(1) - 1, format!("this is not JSON: {without_position}"))
    })
}

/// Puts quotes around each of the [`NON_FINITE`] words that is not within a string.
fn with_non_finite_quoted(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    let mut rest = text;
    let mut is_in_string = false;
    // These are the characters that start or end a string, an escape or one of the words.
    while let Some(position) = rest.find(['"', '\\', 'N', 'I', '-']) {
        quoted.push_str(&rest[..position]);
        rest = &rest[position..];
        if !is_in_string && let Some(word) = NON_FINITE.into_iter().find(|word| rest.starts_with(word)) {
            quoted.extend(["\"", word, "\""]);
            rest = &rest[word.len()..];
            continue;
        }
        if rest.starts_with('"') {
            is_in_string = !is_in_string;
        }
        // A backslash takes the next character with it, so that an escaped quote ends no string.
        let escaped = rest.strip_prefix('\\').and_then(|after| after.chars().next());
        let token_bytes = 1 + escaped.map_or(0, char::len_utf8);
        quoted.push_str(&rest[..token_bytes]);
        rest = &rest[token_bytes..];
    }
    quoted.push_str(rest);
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_outside_strings_are_quoted() {
        let text = r#"["NaN \" NaN", NaN, -Infinity, -1, "\\", Infinity]"#;
        assert_eq!(with_non_finite_quoted(text), r#"["NaN \" NaN", "NaN", "-Infinity", -1, "\\", "Infinity"]"#);
    }

    #[test]
    fn an_error_counts_lines_from_the_first() {
        assert_eq!(parse_python_json("[1,\n?]", 10).unwrap_err().line, 11);
    }
}
