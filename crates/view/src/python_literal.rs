//! Writing users' text as Python literals, for the code that the page exports.

/// A string literal.
pub(crate) fn string(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            '"' | '\\' => escaped.extend(['\\', letter]),
            _ if letter.is_control() => escaped += &format!("\\x{:02x}", u32::from(letter)),
            _ => escaped.push(letter),
        }
    }
    format!("\"{escaped}\"")
}

/// A list of string literals.
pub(crate) fn strings(items: &[String]) -> String {
    format!("[{}]", Vec::from_iter(items.iter().map(|item| string(item))).join(", "))
}

pub(crate) fn boolean(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

/// The value of a recipe's setting. Booleans, plain numbers and lists of those numbers become Python literals of those
/// types. Anything else stays a string, which the package parses just as the command line does.
pub(crate) fn setting(text: &str) -> String {
    if let Ok(value) = text.parse() {
        return boolean(value).into();
    }
    let in_brackets = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let items = Vec::from_iter(in_brackets.unwrap_or(text).split(',').map(str::trim));
    if !items.iter().all(|item| is_plain_number(item)) {
        string(text)
    } else if in_brackets.is_some() || items.len() > 1 {
        format!("[{}]", items.join(", "))
    } else {
        items.concat()
    }
}

/// Whether Python and TOML read `text` as the same finite number, which they do not for `007`, `1.` or `inf`.
fn is_plain_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let starts_plainly = matches!(digits, [b'0'] | [b'0', b'.', ..] | [b'1'..=b'9', ..]);
    starts_plainly && !text.ends_with('.') && text.parse().is_ok_and(f64::is_finite)
}

#[test]
fn only_plain_numbers_become_literals() {
    let texts = ["-0.5", "[4]", "007", "\"5\"", "[[1, 2], [3]]", "{ 1 = 2 }"];
    assert_eq!(texts.map(setting).join(" "), r#"-0.5 [4] "007" "\"5\"" "[[1, 2], [3]]" "{ 1 = 2 }""#);
}
