//! Patterns for paths, such as `{split}/{id}.im`.

use std::collections::BTreeMap;

use regex_lite::{Regex, RegexBuilder, escape};

/// The text that each `{name}` matched.
pub(crate) type Captures = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    text: String,
    regex: Regex,
    /// The name of each of the regex's groups. A name may stand twice, and must then match the same text.
    names: Vec<String>,
    /// A name that must match this text, and is then no capture.
    bound: Option<(String, String)>,
    /// For each part, the texts in lower case of which a path must hold one. Most paths fail this cheap test.
    needs: Vec<Vec<String>>,
    /// Whether the text is a path as it stands, whatever braces or stars it has.
    is_exact: bool,
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Literal(&'a str),
    /// The text between braces, split at its colon.
    Braces {
        name: &'a str,
        choices: Option<&'a str>,
    },
}

/// Whether `name` can be a field or a column. Such names become folders and keys in a store.
pub(crate) fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// The nearest text for which [`is_name`] holds.
pub(crate) fn as_name(text: &str) -> String {
    let name: String =
        text.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).take(56).collect();
    if is_name(&name) { name } else { format!("field_{name}") }
}

fn parts(mut text: &str) -> Result<Vec<Part<'_>>, String> {
    let mut parts = Vec::new();
    while let Some((literal, rest)) = text.split_once('{') {
        let (inside, rest) =
            rest.split_once('}').filter(|(inside, _)| !inside.contains('{')).ok_or("a `{` is not closed")?;
        let (name, choices) = match inside.split_once(':') {
            Some((name, choices)) => (name.trim(), Some(choices)),
            None if inside.contains('|') => ("", Some(inside)),
            None => (inside.trim(), None),
        };
        if !(is_name(name) || name.is_empty() && choices.is_some()) {
            return Err(format!("`{{{inside}}}` needs a name of letters, digits and underscores"));
        }
        parts.extend([Part::Literal(literal), Part::Braces { name, choices }]);
        text = rest;
    }
    parts.push(Part::Literal(text));
    Ok(parts)
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self, String> {
        let text = text.trim().replace('\\', "/");
        let text = text.trim_start_matches("./").trim_start_matches('/');
        let wildcards = |literal: &str| escape(literal).replace(r"\*\*/", "(?:.+/)?").replace(r"\*", "[^/]*");
        let (mut regex, mut names, mut needs, mut parts) = (String::new(), Vec::new(), Vec::new(), parts(text)?);
        for n in 0..parts.len() {
            regex += &match (parts[n], parts.get_mut(n + 1)) {
                (Part::Literal(literal), _) => {
                    needs.extend(literal.replace("**/", "*").split('*').map(|run| vec![run.to_lowercase()]));
                    wildcards(literal)
                }
                (Part::Braces { name, choices }, next) => {
                    names.push(name.to_owned());
                    match (choices, next) {
                        (Some("**"), Some(Part::Literal(rest))) if rest.starts_with('/') => {
                            *rest = &rest[1..];
                            "(?:(.+)/)?".to_owned()
                        }
                        (Some("**"), _) => "(.+)".to_owned(),
                        (Some("#"), _) => "([0-9]+)".to_owned(),
                        (Some(choices), _) => {
                            needs.extend(
                                (!choices.contains('*')).then(|| choices.split('|').map(str::to_lowercase).collect()),
                            );
                            format!("({})", choices.split('|').map(wildcards).collect::<Vec<_>>().join("|"))
                        }
                        (None, _) => "([^/]+)".to_owned(),
                    }
                }
            };
        }
        let regex = RegexBuilder::new(&format!("^{regex}$")).case_insensitive(true).dot_matches_new_line(true).build();
        Ok(Self {
            text: text.to_owned(),
            regex: regex.map_err(|error| error.to_string())?,
            names,
            bound: None,
            needs,
            is_exact: false,
        })
    }

    pub(crate) fn exact(path: &str) -> Self {
        Self { text: path.to_owned(), is_exact: true, ..Self::new("").expect("a valid pattern") }
    }

    pub(crate) fn bound(&self, name: &str, value: &str) -> Self {
        let bound = self.names().any(|own| own == name).then(|| (name.to_owned(), value.to_owned()));
        Self { bound, ..self.clone() }
    }

    pub(crate) fn is_bound(&self) -> bool {
        self.bound.is_some()
    }

    /// Whether it spells out an archive on the way to a file, as `*.tar/{id}.jpg` does.
    pub(crate) fn names_archive(&self) -> bool {
        let names = |run: &String| run.contains(".tar/") || run.contains(".zip/");
        self.needs.iter().flatten().any(names)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn is_literal(&self) -> bool {
        self.is_exact || !self.text.contains(['{', '*'])
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.names
            .iter()
            .map(String::as_str)
            .filter(|name| !name.is_empty() && self.bound.as_ref().is_none_or(|(bound, _)| bound != name))
    }

    pub(crate) fn captures(&self, path: &str) -> Option<Captures> {
        if self.is_exact {
            return (path == self.text).then(Captures::new);
        }
        let lower = path.to_lowercase();
        if !self.needs.iter().rev().all(|choices| choices.iter().any(|run| !run.is_ascii() || lower.contains(run))) {
            return None;
        }
        let groups = self.regex.captures(path)?;
        let mut captures = Captures::new();
        for (name, group) in self.names.iter().zip(groups.iter().skip(1)).filter(|(name, _)| !name.is_empty()) {
            let text = group.map_or("", |group| group.as_str());
            if captures.insert(name.clone(), text.to_owned()).is_some_and(|earlier| earlier != text) {
                return None;
            }
        }
        match &self.bound {
            Some((name, value)) if captures.remove(name).as_ref() != Some(value) => None,
            _ => Some(captures),
        }
    }

    /// The folders at the start of `path` that a leading `**/` stands for.
    pub(crate) fn passed_folders(&self, path: &str) -> String {
        let starts = path.rmatch_indices('/').map(|(slash, _)| slash);
        let passed =
            starts.filter(|_| self.text.starts_with("**/")).find(|&slash| self.captures(&path[slash + 1..]).is_some());
        path[..passed.unwrap_or(0)].to_owned()
    }

    /// The path that the pattern stands for, or `None` if it has a name that `captures` lacks.
    pub(crate) fn fill(&self, captures: &Captures) -> Option<String> {
        let mut path = String::new();
        for part in parts(&self.text).ok()? {
            path += match part {
                Part::Literal(literal) => literal,
                Part::Braces { name: "", choices } => choices?.split('|').next()?,
                Part::Braces { name, .. } => match &self.bound {
                    Some((bound, value)) if bound == name => value,
                    _ => captures.get(name)?,
                },
            };
        }
        Some(path.split('/').filter(|part| !["", "**"].contains(part)).collect::<Vec<_>>().join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(pattern: &str, path: &str, expected: Option<&str>) {
        let captures = Pattern::new(pattern).unwrap().captures(path);
        let text = captures
            .map(|captures| captures.iter().map(|(name, value)| format!("{name}={value} ")).collect::<String>());
        assert_eq!(text.as_deref().map(str::trim), expected, "{pattern} on {path}");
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
}
