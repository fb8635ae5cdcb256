//! The filter's text, as words that facets add and take away.

/// Quotes keep a word together, though most apostrophes are only letters. An operator may have spaces around it.
pub fn words(filter: &str) -> Vec<String> {
    // To a shell, a word that starts with `#` is a comment.
    let quoted = shlex::split(&format!(" {filter}").replace(" #", " \u{1}#"));
    let quoted = quoted
        .map(|words| Vec::from_iter(words.iter().map(|word| word.replace('\u{1}', ""))))
        .filter(|_| filter.contains('"') || filter.contains("='"));
    let (mut words, mut is_open) = (Vec::<String>::new(), false);
    for word in quoted.unwrap_or_else(|| filter.split_whitespace().map(Into::into).collect()) {
        let was_open = std::mem::replace(&mut is_open, ["=", "==", "!=", "<", "<=", ">", ">="].contains(&&*word));
        match words.last_mut().filter(|_| is_open || was_open) {
            Some(last) => *last += &word,
            None => words.push(word),
        }
    }
    words
}

/// The filter that has these words.
pub fn joined(words: impl Iterator<Item = String>) -> String {
    let quoted = |word: String| match word.contains(|letter: char| letter.is_whitespace() || "\"'\\#".contains(letter))
    {
        true => format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"")),
        false => word,
    };
    Vec::from_iter(words.map(quoted)).join(" ")
}

fn after<'a>(word: &'a str, column: &str, sign: &str) -> Option<&'a str> {
    word.strip_prefix(column)?.strip_prefix(sign)
}

/// The values that the filter wants in `column`. A list may also be one value that has commas.
pub fn values(filter: &str, column: &str) -> Vec<String> {
    let lists = Vec::from_iter(words(filter).iter().filter_map(|word| after(word, column, "=")).map(String::from));
    lists.iter().flat_map(|list| list.split(',').chain(list.contains(',').then_some(&**list))).map(Into::into).collect()
}

/// With `value` added to those of `column`, or taken from them.
pub fn toggled(filter: &str, column: &str, value: &str) -> String {
    let mut values = values(filter, column);
    let was_wanted = values.iter().any(|other| other == value);
    values.retain(|other| other != value && !other.contains(',') && !value.contains(','));
    values.extend((!was_wanted).then(|| value.into()));
    let others = words(filter).into_iter().filter(|word| after(word, column, "=").is_none());
    joined(others.chain((!values.is_empty()).then(|| format!("{column}={}", values.join(",")))))
}

/// The least and the greatest value that the filter lets `column` have.
pub fn range(filter: &str, column: &str) -> [Option<f64>; 2] {
    [">", "<"].map(|sign| {
        words(filter).iter().find_map(|word| after(word, column, sign)?.trim_start_matches('=').parse().ok())
    })
}

pub fn with_range(filter: &str, column: &str, ends: [Option<String>; 2]) -> String {
    let others =
        words(filter).into_iter().filter(|word| after(word, column, ">").or(after(word, column, "<")).is_none());
    joined(
        others.chain(
            [">=", "<="].into_iter().zip(ends).filter_map(|(sign, end)| Some(format!("{column}{sign}{}", end?))),
        ),
    )
}

#[test]
fn facets_add_and_take_away_their_words() {
    let both = toggled(&toggled("cat", "split", "train"), "split", "it's \"new\"");
    assert_eq!(words(&both), ["cat", "split=train,it's \"new\""]);
    assert_eq!(toggled(&toggled(&both, "split", "it's \"new\""), "split", "train"), "cat");
    assert_eq!(toggled(&toggled("city=Lyon", "city", "Paris, TX"), "city", "Paris, TX"), "");
    assert_eq!(words("a >= 3 b='sea lion' c"), ["a>=3", "b=sea lion", "c"]);
    assert_eq!(words("#1 \"a #b\" c"), ["#1", "a #b", "c"]);
    let narrowed = with_range("age>3 ages=1", "age", [None, Some("9".into())]);
    assert_eq!((&*narrowed, range(&narrowed, "age")), ("ages=1 age<=9", [None, Some(9.0)]));
}
