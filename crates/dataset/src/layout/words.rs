//! A layout's `[words]`: lists of choices that have a name, so that many patterns can share them.
//!
//! With `picture = ["jpg", "png"]`, the pattern `{id}.{$picture|npy}` means `{id}.{jpg|png|npy}`.

use indexmap::IndexMap;

use crate::document::{Parsed, Table, unknown};

/// What marks a choice as the name of a list.
const MARK: char = '$';

/// Lists may use each other, and could otherwise double in length on every line.
const MAX_EXPANDED_BYTES: usize = 1 << 16;

/// The choices of each list, with bars between them.
#[derive(Default)]
pub(super) struct Words(IndexMap<String, String>);

impl Words {
    /// Reads `[words]`, in which a list may use those above it.
    pub(super) fn parse(root: &Table) -> Parsed<Self> {
        let mut words = Self::default();
        let Some(table) = root.table("words")? else { return Ok(words) };
        for name in table.keys() {
            let choices = table.list::<String>(name)?.join("|");
            if choices.is_empty() || choices.contains(['{', '}', ':']) {
                let cause =
                    format!("`{name}` must be a list of choices without braces or colons, as [\"a\", \"b\"] is");
                return Err(table.error(name, cause));
            }
            let choices = words.expand_choices(&choices).map_err(|cause| table.error(name, cause))?;
            words.0.insert(name.to_owned(), choices);
        }
        Ok(words)
    }

    /// The text of a pattern, with the choices of each list in place of its name.
    pub(super) fn expand(&self, pattern: &str) -> Result<String, String> {
        // In a layout that has no lists, the mark is a character like any other.
        if self.0.is_empty() {
            return Ok(pattern.to_owned());
        }
        let mut expanded = String::new();
        let mut rest = pattern;
        while let Some((before, after_opening)) = rest.split_once('{')
            && let Some((inside, after)) = after_opening.split_once('}')
        {
            expanded += &format!("{before}{{{}}}", self.expand_braces(inside)?);
            check_length(&expanded)?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn expand_braces(&self, inside: &str) -> Result<String, String> {
        if let Some((name, choices)) = inside.split_once(':') {
            return Ok(format!("{name}:{}", self.expand_choices(choices)?));
        }
        let choices = self.expand_choices(inside)?;
        // Without a bar or a colon, a list's only choice would be taken for the name of a capture.
        let is_only_choice = inside.starts_with(MARK) && !choices.contains('|');
        Ok(if is_only_choice { format!(":{choices}") } else { choices })
    }

    fn expand_choices(&self, choices: &str) -> Result<String, String> {
        let mut expanded = String::new();
        for (number, choice) in choices.split('|').enumerate() {
            if number > 0 {
                expanded.push('|');
            }
            expanded += match choice.strip_prefix(MARK) {
                Some(name) => self.0.get(name).ok_or_else(|| self.unknown_list(name))?,
                None => choice,
            };
            check_length(&expanded)?;
        }
        Ok(expanded)
    }

    fn unknown_list(&self, name: &str) -> String {
        unknown("list of words", name, &Vec::from_iter(self.0.keys()))
    }
}

fn check_length(expanded: &str) -> Result<(), String> {
    if expanded.len() > MAX_EXPANDED_BYTES {
        return Err(format!("with its words written out, this is past the limit of {MAX_EXPANDED_BYTES} bytes"));
    }
    Ok(())
}
