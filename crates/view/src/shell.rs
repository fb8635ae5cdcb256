//! Writing words as a line for a POSIX shell, so that whatever a user named stays one word and runs nothing.

/// The words as one line, each quoted if it needs that.
pub fn line(words: &[impl AsRef<str>]) -> String {
    Vec::from_iter(words.iter().map(|word| quoted(word.as_ref()))).join(" ")
}

/// A path in a form that no command takes for a flag.
pub fn operand(path: &str) -> String {
    if path.starts_with('-') { format!("./{path}") } else { path.to_owned() }
}

fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(needs_no_quotes) {
        return word.to_owned();
    }
    // A terminal acts on a control character that is pasted, even between quotes.
    let has_control_character = word.contains(|letter: char| letter.is_control() && letter != '\n');
    match shlex::try_quote(word) {
        Ok(quoted) if !has_control_character => quoted.into(),
        _ => quoted_with_escapes(word),
    }
}

/// The word in Bash's `$'…'` quotes, with every special byte as a hexadecimal escape.
fn quoted_with_escapes(word: &str) -> String {
    let mut escaped = String::new();
    for byte in word.bytes() {
        if needs_no_quotes(byte.into()) {
            escaped.push(byte.into());
        } else {
            escaped += &format!("\\x{byte:02x}");
        }
    }
    format!("$'{escaped}'")
}

fn needs_no_quotes(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "=,./:_-+@".contains(letter)
}

#[test]
fn a_control_character_is_escaped() {
    assert_eq!(line(&["a\u{15}'é"]), r"$'a\x15\x27\xc3\xa9'");
}
