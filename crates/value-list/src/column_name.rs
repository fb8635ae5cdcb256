//! The name of the column in a condition. A name that holds a character of an operator can stand between backticks, as
//! in `` `age>50`=yes ``. Within them a backtick is written twice.

/// The characters that operators are made of.
pub const OPERATOR_CHARACTERS: [char; 4] = ['=', '!', '<', '>'];

/// A column's name as a condition starts with it: between backticks if it could otherwise be misread.
pub fn written_column(name: &str) -> String {
    if name.contains(OPERATOR_CHARACTERS) || name.starts_with('`') {
        format!("`{}`", name.replace('`', "``"))
    } else {
        name.to_owned()
    }
}

/// The name between backticks that `condition` starts with, if any, and the text after it.
pub fn split_quoted_column(condition: &str) -> Option<(String, &str)> {
    let mut unread = condition.trim_start().strip_prefix('`')?;
    let mut name = String::new();
    loop {
        let (text, rest) = unread.split_once('`')?;
        name.push_str(text);
        let Some(after_pair) = rest.strip_prefix('`') else { return Some((name, rest.trim_start())) };
        name.push('`');
        unread = after_pair;
    }
}

#[test]
fn a_name_is_read_back_as_it_was_written() {
    assert_eq!(written_column("a, b"), "a, b");
    for name in ["age>50", "=", "ok!", "`a`", "a`<`"] {
        assert_eq!(split_quoted_column(&format!("{}>=1", written_column(name))), Some((name.to_owned(), ">=1")));
    }
}
