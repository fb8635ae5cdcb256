//! Patterns for paths, such as `{split}/{id}.im`, with which a layout finds files and the arrays within them.
//!
//! | Written | Matches |
//! | --- | --- |
//! | `*` | Any text without a `/` |
//! | `**/` | Any folders, or none |
//! | `{name}` | Some text without a `/`, which is captured as `name` |
//! | `{name:?}` | The same, but as little as possible |
//! | `{name:**}` | Some text that may have folders. Before a `/`, it may be absent. |
//! | `{name:!.}` | Any folders, and then some text without a dot |
//! | `{name:#}` | Digits |
//! | `{name:a\|b}`, `{a\|b}` | One of the choices |
//! | `.../` | At the start: the folders that only enclose the dataset |
//!
//! Letter case is ignored.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::captures::Captures;
use super::matcher::{Characters, Matcher, Piece, Wildcard};
use super::name::is_name;
use super::prefilter::{Prefilter, Sketch};
use super::words::Words;
use crate::document::{Parsed, Table};

/// The start of a pattern that passes over the folders which only enclose the dataset.
const ENCLOSING_FOLDERS: &str = ".../";

/// Matching takes memory in proportion to the pattern's length times the path's.
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "SavedPattern", into = "SavedPattern")]
pub(crate) struct Pattern {
    text: String,
    compiled: Arc<Compiled>,
    names_archive: bool,
    binding: Option<Binding>,
    /// What a leading `.../` stands for, or `None` if the pattern starts otherwise.
    enclosing_folder: Option<String>,
    /// A path that one of these matches does not match this pattern.
    exceptions: Vec<Pattern>,
    /// Whether `text` is compared with paths literally, even if it contains braces or stars.
    is_exact: bool,
}

/// What the copies of a pattern share.
#[derive(Debug)]
struct Compiled {
    matcher: Matcher,
    /// The name of each of the matcher's groups, which is empty for `{a|b}`. A name may occur twice, and both groups
    /// must then match the same text.
    group_names: Vec<String>,
    prefilter: Prefilter,
}

/// A `{name}` that must match one fixed value. It then no longer counts as a capture.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Binding {
    name: String,
    value: String,
}

/// A [`Pattern`] as serde writes and reads it, which is without what is compiled from its text.
#[derive(Serialize, Deserialize)]
struct SavedPattern {
    text: String,
    binding: Option<Binding>,
    enclosing_folder: Option<String>,
    exceptions: Vec<Pattern>,
    is_exact: bool,
}

impl From<Pattern> for SavedPattern {
    fn from(pattern: Pattern) -> Self {
        let Pattern { text, binding, enclosing_folder, exceptions, is_exact, compiled: _, names_archive: _ } = pattern;
        Self { text, binding, enclosing_folder, exceptions, is_exact }
    }
}

impl TryFrom<SavedPattern> for Pattern {
    type Error = String;

    fn try_from(saved: SavedPattern) -> Result<Self, String> {
        let SavedPattern { text, binding, enclosing_folder, exceptions, is_exact } = saved;
        let plain = if is_exact { Self::exact(&text) } else { Self::compile(&text)? };
        Ok(Self { binding, enclosing_folder, exceptions, ..plain })
    }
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

/// A pattern's parts, translated into the pieces of a [`Matcher`] and the facts that go with it.
#[derive(Default)]
struct Translation {
    pieces: Vec<Piece>,
    group_names: Vec<String>,
    /// A matching path contains at least one text from each inner list. They are in lower case.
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
                    if choices == Some("**")
                        && let Some(Part::Literal(next)) = parts.peek_mut()
                        && let Some(after_slash) = next.strip_prefix('/')
                    {
                        translation.add_folders_group();
                        *next = after_slash;
                    } else {
                        translation.add_group(choices);
                    }
                    translation.group_names.push(name.to_owned());
                }
            }
        }
        translation
    }

    fn add_literal(&mut self, literal: &str) {
        for text in texts_between_stars(literal).filter(|text| !text.is_empty()) {
            self.required_texts.push(vec![text.to_ascii_lowercase()]);
        }
        self.pieces.extend(literal_pieces(literal));
    }

    /// Adds `{name:**}/`. The folders may be absent, and the slash after them is then absent too.
    fn add_folders_group(&mut self) {
        let group = self.group_names.len();
        let folders = Piece::Wildcard(Characters::Any.some());
        let present = vec![Piece::GroupStart(group), folders, Piece::GroupEnd(group), Piece::Text("/".into())];
        let absent = vec![Piece::GroupStart(group), Piece::GroupEnd(group)];
        self.pieces.push(Piece::OneOf(vec![present, absent]));
    }

    fn add_group(&mut self, choices: Option<&str>) {
        let group = self.group_names.len();
        let contents = match choices {
            None => vec![Piece::Wildcard(Characters::NoSlash.some())],
            Some("?") => vec![Piece::Wildcard(Wildcard { is_lazy: true, ..Characters::NoSlash.some() })],
            Some("**") => vec![Piece::Wildcard(Characters::Any.some())],
            Some("!.") => vec![any_folders(), Piece::Wildcard(Characters::NoSlashOrDot.some())],
            Some("#") => vec![Piece::Wildcard(Characters::Digits.some())],
            Some(choices) => {
                let longest_text = |choice| texts_between_stars(choice).max_by_key(|text| text.len()).unwrap_or("");
                self.required_texts.push(choices.split('|').map(longest_text).map(str::to_ascii_lowercase).collect());
                vec![Piece::OneOf(choices.split('|').map(literal_pieces).collect())]
            }
        };
        self.pieces.push(Piece::GroupStart(group));
        self.pieces.extend(contents);
        self.pieces.push(Piece::GroupEnd(group));
    }
}

fn texts_between_stars(literal: &str) -> impl Iterator<Item = &str> {
    literal.split("**/").flat_map(|part| part.split('*'))
}

/// The pieces of text in which only `*` and `**/` are special.
fn literal_pieces(literal: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (part_number, part) in literal.split("**/").enumerate() {
        if part_number > 0 {
            pieces.push(any_folders());
        }
        for (text_number, text) in part.split('*').enumerate() {
            if text_number > 0 {
                pieces.push(Piece::Wildcard(Wildcard { may_be_empty: true, ..Characters::NoSlash.some() }));
            }
            if !text.is_empty() {
                pieces.push(Piece::Text(text.to_owned()));
            }
        }
    }
    pieces
}

/// The piece for `**/`.
fn any_folders() -> Piece {
    let folders = vec![Piece::Wildcard(Characters::Any.some()), Piece::Text("/".into())];
    Piece::OneOf(vec![folders, Vec::new()])
}

impl Pattern {
    /// Parses a pattern, which may have backslashes and may start with `./` or `/`.
    pub(crate) fn new(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("this is past the limit of {MAX_BYTES} bytes for a pattern"));
        }
        let text = text.trim().replace('\\', "/");
        Self::compile(text.trim_start_matches("./").trim_start_matches('/'))
    }

    fn compile(text: &str) -> Result<Self, String> {
        let below_enclosing = text.strip_prefix(ENCLOSING_FOLDERS);
        let translation = Translation::of(split_into_parts(below_enclosing.unwrap_or(text))?);
        let Translation { pieces, group_names, required_texts } = translation;
        let is_archive = |text: &String| text.contains(".tar/") || text.contains(".zip/");
        Ok(Self {
            text: text.to_owned(),
            names_archive: required_texts.iter().flatten().any(is_archive),
            compiled: Arc::new(Compiled {
                matcher: Matcher::new(pieces),
                group_names,
                prefilter: Prefilter::new(required_texts),
            }),
            binding: None,
            enclosing_folder: below_enclosing.map(|_| String::new()),
            exceptions: Vec::new(),
            is_exact: false,
        })
    }

    /// The patterns that a layout gives as the value of `key`.
    pub(super) fn parse_list(table: &Table, key: &str, words: &Words) -> Parsed<Vec<Self>> {
        let texts: Vec<String> = table.list(key)?;
        let parse = |text: &String| Self::new(&words.expand(text)?);
        texts.iter().map(|text| parse(text).map_err(|cause| table.error(key, cause))).collect()
    }

    /// This pattern, but not matching a path that one of `exceptions` matches.
    pub(super) fn except(self, exceptions: &[Self]) -> Self {
        Self { exceptions: exceptions.to_vec(), ..self }
    }

    pub(crate) fn exceptions(&self) -> &[Self] {
        &self.exceptions
    }

    /// Whether the pattern starts with `.../`.
    pub(crate) fn starts_below_enclosing_folder(&self) -> bool {
        self.enclosing_folder.is_some()
    }

    /// Says what a leading `.../` stands for. `folder` must end with a slash, or be empty.
    pub(crate) fn set_enclosing_folder(&mut self, folder: &str) {
        if let Some(enclosing) = &mut self.enclosing_folder {
            folder.clone_into(enclosing);
        }
        for exception in &mut self.exceptions {
            exception.set_enclosing_folder(folder);
        }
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
        self.names_archive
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
        self.compiled.group_names.iter().map(String::as_str).filter(is_capture)
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        self.matches_sketched(path, Sketch::of(path))
    }

    /// As [`Self::matches`], for a caller that has kept the path's sketch.
    pub(crate) fn matches_sketched(&self, path: &str, sketch: Sketch) -> bool {
        self.groups(path, sketch).is_some()
    }

    pub(crate) fn any_matches(patterns: &[Self], path: &str) -> bool {
        patterns.iter().any(|pattern| pattern.matches(path))
    }

    /// The text that each name matches in `path`, or `None` if the pattern does not match the entire path.
    pub(crate) fn captures(&self, path: &str) -> Option<Captures> {
        self.captures_sketched(path, Sketch::of(path))
    }

    /// As [`Self::captures`], for a caller that has kept the path's sketch.
    pub(crate) fn captures_sketched(&self, path: &str, sketch: Sketch) -> Option<Captures> {
        let groups = self.groups(path, sketch)?;
        let mut captures = Captures::with_capacity(self.names().count());
        for (name, group) in self.compiled.group_names.iter().zip(groups) {
            if !name.is_empty() && self.bound_value(name).is_none() {
                captures.insert(name.clone(), path[group].to_owned());
            }
        }
        Some(captures)
    }

    /// The bytes of `path` that each of the matcher's groups covers, if the pattern matches.
    fn groups(&self, path: &str, sketch: Sketch) -> Option<Vec<Range<usize>>> {
        if self.is_exact {
            return if path == self.text { Some(Vec::new()) } else { None };
        }
        // An empty folder is not compared, as glibc's `memcmp` for AVX-512 is very slow on a string without memory.
        let below_enclosing = match self.enclosing_folder.as_deref() {
            None | Some("") => path,
            Some(folder) => path.strip_prefix(folder)?,
        };
        if !self.compiled.prefilter.admits(below_enclosing, sketch)
            || self.binding.as_ref().is_some_and(|binding| !below_enclosing.contains(&binding.value))
        {
            return None;
        }
        let groups = self.compiled.matcher.groups(path, path.len() - below_enclosing.len())?;
        let is_excepted = || self.exceptions.iter().any(|exception| exception.matches_sketched(path, sketch));
        if self.do_names_agree(path, &groups) && !is_excepted() { Some(groups) } else { None }
    }

    /// Whether a bound name has matched its value, and a name that occurs twice the same text both times.
    fn do_names_agree(&self, path: &str, groups: &[Range<usize>]) -> bool {
        let names = &self.compiled.group_names;
        let text_of = |group: usize| &path[groups[group].clone()];
        names.iter().enumerate().filter(|(_, name)| !name.is_empty()).all(|(group, name)| {
            let expected = match self.bound_value(name) {
                Some(value) => Some(value.as_str()),
                None => names[..group].iter().position(|earlier| earlier == name).map(text_of),
            };
            expected.is_none_or(|expected| expected == text_of(group))
        })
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
        let mut path = self.enclosing_folder.clone().unwrap_or_default();
        for part in split_into_parts(self.text.trim_start_matches(ENCLOSING_FOLDERS)).ok()? {
            path += match part {
                Part::Literal(literal) => literal,
                Part::Braces { name: "", choices } => choices?.split('|').next()?,
                Part::Braces { name, .. } => self.bound_value(name).or_else(|| captures.get(name))?,
            };
        }
        let is_kept = |component: &&str| !matches!(*component, "" | "**");
        if path.split('/').all(|component| is_kept(&component)) {
            return Some(path);
        }
        let components: Vec<&str> = path.split('/').filter(is_kept).collect();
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
    fn a_capture_may_be_short_or_end_at_the_first_dot() {
        check("{id:?}{_seg|_seg_mask|}.png", "a_seg_mask.png", Some("id=a"));
        check("{id:?}{_seg|}.png", "é_b.png", Some("id=é_b"));
        check("{id:!.}.{name}.png", "v1.2/k.cam.left.png", Some("id=v1.2/k name=cam.left"));
        check("{id:!.}.png", "k.left.png", None);
        check("{a}{b}", "éé", Some("a=é b=é"));
    }

    #[test]
    fn many_stars_do_not_take_exponential_time() {
        check(&format!("{}b", "*a".repeat(40)), &format!("b{}", "a".repeat(200)), None);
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
        assert_eq!(Vec::from_iter(captures.iter().map(|(name, _)| name)), ["id"]);
        assert_eq!(pattern.fill(&captures).unwrap(), "a_liver.h5");
        assert_eq!(pattern.skipped_folders("x/y/a_liver.hdf5"), "x/y");
    }
}
