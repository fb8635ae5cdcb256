//! Patterns for paths, such as `{split}/{id}.im`, with which a layout finds files and the arrays within them.
//!
//! | Written | Matches |
//! | --- | --- |
//! | `*` | Any text without a `/` |
//! | `**/` | Any folders, or none |
//! | `{name}` | Some text without a `/`, which is captured as `name` |
//! | `{name:**}` | Some text that may have folders. Before a `/`, it may be absent. |
//! | `{name:#}` | Digits |
//! | `{name:a\|b}`, `{a\|b}` | One of the choices |
//!
//! Letter case is ignored.

use std::collections::BTreeMap;

use regex_lite::{Regex, RegexBuilder, escape};

use super::name::is_name;
use crate::document::{Parsed, Table};

/// The text that each `{name}` matched.
pub(crate) type Captures = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    text: String,
    regex: Regex,
    /// The name of each of the regex's groups, which is empty for `{a|b}`. A name may occur twice, and both groups must
    /// then match the same text.
    group_names: Vec<String>,
    binding: Option<Binding>,
    /// A prefilter, in lower case: a matching path contains at least one text from each inner list. Most paths fail
    /// this test, which is much cheaper than the regex.
    required_texts: Vec<Vec<String>>,
    /// Whether `text` is compared with paths literally, even if it contains braces or stars.
    is_exact: bool,
}

/// A `{name}` that must match one fixed value. It then no longer counts as a capture.
#[derive(Clone, Debug)]
struct Binding {
    name: String,
    value: String,
}

/// A piece of a pattern's text.
#[derive(Clone, Copy)]
enum Part<'a> {
    /// Text outside braces, which may have stars.
    Literal(&'a str),
    /// The text between braces, split at its colon.
    Braces { name: &'a str, choices: Option<&'a str> },
}

/// Splits a pattern at its braces. The first part and the last are literals, which may be empty.
fn split_into_parts(mut text: &str) -> Result<Vec<Part<'_>>, String> {
    let mut parts = Vec::new();
    while let Some((literal, after_opening)) = text.split_once('{') {
        match after_opening.split_once('}') {
            Some((inside, rest)) if !inside.contains('{') => {
                parts.push(Part::Literal(literal));
                parts.push(parse_braces(inside)?);
                text = rest;
            }
            _ => return Err("a `{` is not closed".to_owned()),
        }
    }
    parts.push(Part::Literal(text));
    Ok(parts)
}

fn parse_braces(inside: &str) -> Result<Part<'_>, String> {
    let part = match inside.split_once(':') {
        Some((name, choices)) => Part::Braces { name: name.trim(), choices: Some(choices) },
        None if inside.contains('|') => Part::Braces { name: "", choices: Some(inside) },
        None => Part::Braces { name: inside.trim(), choices: None },
    };
    match part {
        Part::Braces { name: "", choices: Some(_) } => Ok(part),
        Part::Braces { name, .. } if is_name(name) => Ok(part),
        _ => Err(format!("`{{{inside}}}` needs a name of letters, digits and underscores")),
    }
}

/// A pattern's parts, translated into the text of a regex and the fields of [`Pattern`] that go with it.
#[derive(Default)]
struct Translation {
    regex: String,
    group_names: Vec<String>,
    required_texts: Vec<Vec<String>>,
}

impl Translation {
    fn of(parts: Vec<Part>) -> Self {
        let mut translation = Self::default();
        let mut parts = parts.into_iter().peekable();
        while let Some(part) = parts.next() {
            match part {
                Part::Literal(literal) => translation.add_literal(literal),
                Part::Braces { name, choices } => {
                    translation.group_names.push(name.to_owned());
                    if choices == Some("**")
                        && let Some(Part::Literal(next)) = parts.peek_mut()
                        && let Some(after_slash) = next.strip_prefix('/')
                    {
                        // The folders may be absent, and the slash after them is then absent too.
                        translation.regex += "(?:(.+)/)?";
                        *next = after_slash;
                    } else {
                        translation.add_group(choices);
                    }
                }
            }
        }
        translation
    }

    fn add_literal(&mut self, literal: &str) {
        for text in literal.replace("**/", "*").split('*') {
            self.required_texts.push(vec![text.to_lowercase()]);
        }
        self.regex += &literal_regex(literal);
    }

    fn add_group(&mut self, choices: Option<&str>) {
        match choices {
            None => self.regex += "([^/]+)",
            Some("**") => self.regex += "(.+)",
            Some("#") => self.regex += "([0-9]+)",
            Some(choices) => {
                if !choices.contains('*') {
                    self.required_texts.push(choices.split('|').map(str::to_lowercase).collect());
                }
                let alternatives: Vec<String> = choices.split('|').map(literal_regex).collect();
                self.regex += &format!("({})", alternatives.join("|"));
            }
        }
    }
}

/// The regex for text in which only `*` and `**/` are special.
fn literal_regex(literal: &str) -> String {
    escape(literal).replace(r"\*\*/", "(?:.+/)?").replace(r"\*", "[^/]*")
}

impl Pattern {
    /// Parses a pattern, which may have backslashes and may start with `./` or `/`.
    pub(crate) fn new(text: &str) -> Result<Self, String> {
        let text = text.trim().replace('\\', "/");
        let text = text.trim_start_matches("./").trim_start_matches('/');
        let Translation { regex, group_names, required_texts } = Translation::of(split_into_parts(text)?);
        let regex = RegexBuilder::new(&format!("^{regex}$"))
            .case_insensitive(true)
            .dot_matches_new_line(true)
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Self { text: text.to_owned(), regex, group_names, binding: None, required_texts, is_exact: false })
    }

    /// The patterns that a layout gives as the value of `key`.
    pub(super) fn parse_list(table: &Table, key: &str) -> Parsed<Vec<Self>> {
        let texts: Vec<String> = table.list(key)?;
        texts.iter().map(|text| Self::new(text).map_err(|cause| table.error(key, cause))).collect()
    }

    /// The pattern that matches only `path`, in its own letter case.
    pub(crate) fn exact(path: &str) -> Self {
        Self { text: path.to_owned(), is_exact: true, ..Self::new("").expect("a valid pattern") }
    }

    /// This pattern, but matching only where `{name}` is `value`.
    pub(crate) fn bound(&self, name: &str, value: &str) -> Self {
        let mut binding = None;
        if self.has_name(name) {
            binding = Some(Binding { name: name.to_owned(), value: value.to_owned() });
        }
        Self { binding, ..self.clone() }
    }

    /// Whether [`Self::bound`] has fixed one of the names.
    pub(crate) fn is_bound(&self) -> bool {
        self.binding.is_some()
    }

    fn bound_value(&self, name: &str) -> Option<&String> {
        match &self.binding {
            Some(binding) if binding.name == name => Some(&binding.value),
            _ => None,
        }
    }

    /// Whether the pattern spells out an archive on the way to a file, as `*.tar/{id}.jpg` does.
    pub(crate) fn names_archive(&self) -> bool {
        self.required_texts.iter().flatten().any(|text| text.contains(".tar/") || text.contains(".zip/"))
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether the pattern is a literal path, without captures or wildcards.
    pub(crate) fn is_literal(&self) -> bool {
        self.is_exact || !self.text.contains(['{', '*'])
    }

    /// Whether the pattern ends with a star, and so takes arrays whatever they are called.
    pub(crate) fn is_catch_all(&self) -> bool {
        self.text.ends_with('*')
    }

    /// The names that the pattern captures, from left to right.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let is_capture = |name: &&str| !name.is_empty() && self.bound_value(name).is_none();
        self.group_names.iter().map(String::as_str).filter(is_capture)
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        self.captures(path).is_some()
    }

    pub(crate) fn any_matches(patterns: &[Self], path: &str) -> bool {
        patterns.iter().any(|pattern| pattern.matches(path))
    }

    /// The text that each name matches in `path`, or `None` if the pattern does not match the entire path.
    pub(crate) fn captures(&self, path: &str) -> Option<Captures> {
        if self.is_exact {
            return if path == self.text { Some(Captures::new()) } else { None };
        }
        if !self.may_match(path) {
            return None;
        }
        let groups = self.regex.captures(path)?;
        let mut captures = Captures::new();
        for (name, group) in self.group_names.iter().zip(groups.iter().skip(1)) {
            if name.is_empty() {
                continue;
            }
            let text = group.map_or("", |group| group.as_str());
            let earlier = captures.insert(name.clone(), text.to_owned());
            if earlier.is_some_and(|earlier| earlier != text) {
                return None;
            }
        }
        if let Some(binding) = &self.binding {
            let captured = captures.remove(&binding.name)?;
            if captured != binding.value {
                return None;
            }
        }
        Some(captures)
    }

    /// The cheap test of `required_texts`. Texts that are not ASCII are left to the regex.
    fn may_match(&self, path: &str) -> bool {
        let path = path.to_lowercase();
        // The end of a pattern, with the extension, is the likeliest part to fail.
        let mut requirements = self.required_texts.iter().rev();
        requirements.all(|texts| texts.iter().any(|text| !text.is_ascii() || path.contains(text)))
    }

    /// The folders at the start of `path` that a leading `**/` matches.
    pub(crate) fn skipped_folders<'a>(&self, path: &'a str) -> &'a str {
        if self.text.starts_with("**/") {
            for (slash, _) in path.rmatch_indices('/') {
                if self.matches(&path[slash + 1..]) {
                    return &path[..slash];
                }
            }
        }
        ""
    }

    /// Builds a path by substituting `captures` into the pattern. `None` if one of its names has no capture.
    pub(crate) fn fill(&self, captures: &Captures) -> Option<String> {
        let mut path = String::new();
        for part in split_into_parts(&self.text).ok()? {
            path += match part {
                Part::Literal(literal) => literal,
                Part::Braces { name: "", choices } => choices?.split('|').next()?,
                Part::Braces { name, .. } => self.bound_value(name).or_else(|| captures.get(name))?,
            };
        }
        let components: Vec<&str> = path.split('/').filter(|component| !["", "**"].contains(component)).collect();
        Some(components.join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `expected` has the captures as `name=value` in alphabetical order, or is `None` if the path must not match.
    fn check(pattern: &str, path: &str, expected: Option<&str>) {
        let as_text = |captures: Captures| {
            let pairs: Vec<String> = captures.iter().map(|(name, value)| format!("{name}={value}")).collect();
            pairs.join(" ")
        };
        let captures = Pattern::new(pattern).unwrap().captures(path);
        assert_eq!(captures.map(as_text).as_deref(), expected, "{pattern} on {path}");
    }

    #[test]
    fn patterns_capture_parts_of_a_path() {
        check("{split}/{id}.im", "train/a.b.im", Some("id=a.b split=train"));
        check("{split}/{id}.im", "more/train/a.im", None);
        check("**/{split}/{id}.im", "more/train/a.IM", Some("id=a split=train"));
        check("{folder:**}/{id}.{h5|hdf5}", "a.hdf5", Some("folder= id=a"));
        check("{folder:**}/{id}.{h5|hdf5}", "x/y/é #1.h5", Some("folder=x/y id=é #1"));
        check("{id}/{id}_ct.h5", "a/a_ct.h5", Some("id=a"));
        check("{id}/{id}_ct.h5", "a/b_ct.h5", None);
        check(r".\scans (1)\{id}_*.h5", "scans (1)/007_t1.h5", Some("id=007"));
        check("{id}.h5", "axh5", None);
        check("**/*.tar/{id:**}.cls", "data/0.TAR/a/b.cls", Some("id=a/b"));
        check("{number:#}-{name}", "8-Saint-Denis", Some("name=Saint-Denis number=8"));
    }

    #[test]
    fn malformed_patterns_are_refused() {
        for pattern in ["{id.h5", "{}.h5", "{a b}.h5", "{a{b}}"] {
            assert!(Pattern::new(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn a_bound_name_must_have_its_value_and_is_no_capture() {
        let pattern = Pattern::new("**/{id}_{part}.{h5|hdf5}").unwrap().bound("part", "liver");
        assert!(!pattern.matches("a_lung.h5"));
        let captures = pattern.captures("x/y/a_liver.hdf5").unwrap();
        assert_eq!(Vec::from_iter(captures.keys()), ["id"]);
        assert_eq!(pattern.fill(&captures).unwrap(), "a_liver.h5");
        assert_eq!(pattern.skipped_folders("x/y/a_liver.hdf5"), "x/y");
    }
}
