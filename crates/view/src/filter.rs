//! Reading and editing the text of the filter box, so that a click on a facet (a column's list of values, or its
//! histogram) adds or removes one of its words.
//!
//! A word is either text to search for, or a condition on a column, such as `split=train,val` or `age>=40`.

use patchlens_value_list::{ColumnValues, OPERATOR_CHARACTERS, written_column};

const OPERATORS: [&str; 7] = ["=", "==", "!=", "<", "<=", ">", ">="];

/// The words of a filter. Quotes keep a word together, and an operator may have spaces around it.
pub fn words(filter: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut follows_operator = false;
    for token in tokens(filter) {
        let is_operator = OPERATORS.contains(&token.as_str());
        match words.last_mut() {
            Some(last) if is_operator || follows_operator => last.push_str(&token),
            _ => words.push(token),
        }
        follows_operator = is_operator;
    }
    words
}

/// Splits at spaces, as a shell does if the filter uses quotes. An apostrophe is a quote only when one follows `=`.
fn tokens(filter: &str) -> Vec<String> {
    // To a shell, a word that starts with `#` is a comment, so such words are temporarily prefixed with this character.
    const COMMENT_GUARD: char = '\u{1}';
    let uses_quotes = filter.contains('"') || filter.contains("='");
    if uses_quotes
        && let Some(tokens) = shlex::split(&format!(" {filter}").replace(" #", &format!(" {COMMENT_GUARD}#")))
    {
        return tokens.iter().map(|token| token.replace(COMMENT_GUARD, "")).collect();
    }
    filter.split_whitespace().map(Into::into).collect()
}

/// The text of the filter that has these words. It is the inverse of [`words`].
pub fn joined(words: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(words.into_iter().map(quoted_if_needed)).join(" ")
}

/// `filter` with a condition that leaves out each of these samples.
pub fn without_ids<'a>(filter: &str, ids: impl IntoIterator<Item = &'a String>) -> String {
    joined(words(filter).into_iter().chain(ids.into_iter().map(|id| format!("id!={id}"))))
}

fn quoted_if_needed(word: String) -> String {
    if word.contains(|letter: char| letter.is_whitespace() || "\"'\\#".contains(letter)) {
        format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""))
    } else {
        word
    }
}

/// What follows the operator, if `word` is a condition on `column` whose operator starts with `sign`.
fn operand<'a>(word: &'a str, column: &str, sign: char) -> Option<&'a str> {
    // A name may be typed without its backticks, unless its end would merge with the operator.
    let after_plain_name = || word.strip_prefix(column).filter(|_| !column.ends_with(OPERATOR_CHARACTERS));
    word.strip_prefix(&written_column(column)).or_else(after_plain_name)?.strip_prefix(sign)
}

/// The bound that `word` puts on `column`, if its operator starts with `sign`. `age>50=yes` puts none on `age`.
fn bound<'a>(word: &'a str, column: &str, sign: char) -> Option<&'a str> {
    Some(operand(word, column, sign)?.trim_start_matches('=')).filter(|bound| !bound.contains(OPERATOR_CHARACTERS))
}

/// A column whose values can be switched on and off in a filter.
pub struct ValueFacet<'a> {
    column: &'a str,
    column_values: ColumnValues,
}

impl<'a> ValueFacet<'a> {
    /// `values` are those that the samples have. They tell which commas in a filter are part of a value.
    pub fn new(column: &'a str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { column, column_values: values.into_iter().collect() }
    }

    /// The values that the filter asks for.
    pub fn chosen(&self, filter: &str) -> Vec<String> {
        let words = words(filter);
        let lists = words.iter().filter_map(|word| operand(word, self.column, '='));
        lists.flat_map(|list| self.column_values.split(list.strip_prefix('=').unwrap_or(list))).collect()
    }

    /// The filter with `value` added to the chosen ones, or removed if it was among them.
    pub fn toggled(&self, filter: &str, value: &str) -> String {
        let mut values = self.chosen(filter);
        if values.iter().any(|other| other == value) {
            values.retain(|other| other != value);
        } else {
            values.push(value.into());
        }
        let mut words = words(filter);
        words.retain(|word| operand(word, self.column, '=').is_none());
        if !values.is_empty() {
            let list = self.column_values.join(&values);
            // After `=`, a value's own `=` would be taken for the rest of the operator.
            let operator = if list.starts_with('=') { "==" } else { "=" };
            words.push(format!("{}{operator}{list}", written_column(self.column)));
        }
        joined(words)
    }
}

/// As [`ValueFacet::chosen`], for a column whose values have no commas.
pub fn values(filter: &str, column: &str) -> Vec<String> {
    ValueFacet { column, column_values: ColumnValues::default() }.chosen(filter)
}

/// As [`ValueFacet::toggled`], for a column whose other values have no commas.
pub fn toggled(filter: &str, column: &str, value: &str) -> String {
    ValueFacet::new(column, [value]).toggled(filter, value)
}

/// The least and the greatest value that the filter lets `column` have.
pub fn range(filter: &str, column: &str) -> [Option<f64>; 2] {
    let words = words(filter);
    ['>', '<'].map(|sign| words.iter().find_map(|word| bound(word, column, sign)?.parse().ok()))
}

/// The filter with new bounds on `column`, in place of those that it had.
pub fn with_range(filter: &str, column: &str, [min, max]: [Option<String>; 2]) -> String {
    let mut words = words(filter);
    words.retain(|word| bound(word, column, '>').is_none() && bound(word, column, '<').is_none());
    let column = written_column(column);
    if let Some(min) = min {
        words.push(format!("{column}>={min}"));
    }
    if let Some(max) = max {
        words.push(format!("{column}<={max}"));
    }
    joined(words)
}

#[test]
fn facets_add_and_take_away_their_words() {
    let both = toggled(&toggled("cat", "split", "train"), "split", "it's \"new\"");
    assert_eq!(words(&both), ["cat", "split=train,it's \"new\""]);
    assert_eq!(toggled(&toggled(&both, "split", "it's \"new\""), "split", "train"), "cat");
    assert_eq!(toggled(&toggled("city=Lyon", "city", "Paris, TX"), "city", "Paris, TX"), "city=Lyon");
    assert_eq!(words("a >= 3 b='sea lion' c"), ["a>=3", "b=sea lion", "c"]);
    assert_eq!(words("#1 \"a #b\" c"), ["#1", "a #b", "c"]);
    let narrowed = with_range("age>3 ages=1", "age", [None, Some("9".into())]);
    assert_eq!((&*narrowed, range(&narrowed, "age")), ("ages=1 age<=9", [None, Some(9.0)]));
}

#[test]
fn a_facet_keeps_a_value_with_a_comma_apart_from_its_parts() {
    let facet = ValueFacet::new("tags", ["a", "b", "a,b", "=c"]);
    let mut filter = String::new();
    let clicks: [(&str, &[&str]); 6] = [
        ("a,b", &["a,b"]),
        ("a", &["a,b", "a"]),
        ("b", &["a,b", "a", "b"]),
        ("a,b", &["a", "b"]),
        ("a", &["b"]),
        ("b", &[]),
    ];
    for (value, chosen) in clicks {
        filter = facet.toggled(&filter, value);
        assert_eq!(facet.chosen(&filter), chosen, "{filter}");
    }
    assert_eq!(facet.chosen(&facet.toggled("", "=c")), ["=c"]);
}

#[test]
fn a_column_with_an_operator_in_its_name_has_words_of_its_own() {
    let filter = with_range(&toggled("", "age > 50", "yes"), "p<0.05", [Some("1".into()), None]);
    assert_eq!(words(&filter), ["`age > 50`=yes", "`p<0.05`>=1"]);
    assert_eq!(values(&filter, "age > 50"), ["yes"]);
    assert_eq!([range(&filter, "p<0.05"), range(&filter, "p")], [[Some(1.0), None], [None; 2]]);
    assert_eq!(toggled("age>50=yes", "age>50", "no"), "`age>50`=yes,no");
    assert_eq!(with_range("age>50=yes age>3", "age", [None, None]), "age>50=yes");
}
