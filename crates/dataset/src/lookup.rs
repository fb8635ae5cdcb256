//! Finding samples by what people call them in lists and tables: an id, or a longer or shorter path to a file.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// If several rows of a table name one file, their ids end in this mark and a number, as in `slide#0`.
pub(crate) const REPEAT_MARK: char = '#';

const MAX_EXTENSION_LEN: usize = 7;

/// A path without its extension, or without both parts of `.nii.gz`. The `840` of `1.2.840` is no extension.
pub(crate) fn stem(path: &str) -> &str {
    match path.rsplit_once('.') {
        Some((rest, ending)) if ending.eq_ignore_ascii_case("gz") => stem(rest),
        Some((rest, ending)) if is_extension(ending) => rest,
        _ => path,
    }
}

fn is_extension(ending: &str) -> bool {
    ending.len() <= MAX_EXTENSION_LEN
        && ending.starts_with(char::is_alphabetic)
        && ending.chars().all(char::is_alphanumeric)
}

/// The id that a sample shares with the other rows that name its file: `slide` for `slide#0`.
pub(crate) fn shared_id(id: &str) -> &str {
    match id.rsplit_once(REPEAT_MARK) {
        Some((shared, number)) if number.parse::<u32>().is_ok() => shared,
        _ => id,
    }
}

/// A path, and what is left as each folder is taken from its start: `a/b/c`, `b/c` and `c`.
fn suffixes(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |rest| Some(rest.split_once('/')?.1))
}

/// A name in lower case and in Unicode's decomposed form (NFD), in which macOS may store file names.
fn case_folded(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.to_lowercase().nfd().collect() }
}

/// A line of a list, or a part of one, without the separators and quotes around it, and with forward slashes.
fn unquoted(text: &str) -> String {
    text.trim_matches([' ', '\t', ',', ';']).trim_matches(['"', '\'']).replace('\\', "/")
}

/// An index from the names of samples to their numbers.
#[derive(Default)]
pub(crate) struct Lookup {
    /// The samples of each id and each path, exactly as it is spelt.
    by_exact_name: HashMap<String, Vec<usize>>,
    /// The samples of each path, case-folded and without its extension.
    by_stem: HashMap<String, Vec<usize>>,
    /// For each path suffix, such as `b/c` of `a/b/c`, the key of `by_stem` that ends with it. It is `None` if the
    /// suffix is ambiguous, because paths of different samples end with it.
    stem_by_suffix: HashMap<String, Option<String>>,
}

/// What the lines of a list were found to mean.
#[derive(Default)]
pub(crate) struct ListMatches {
    /// The samples that are listed, in the list's order.
    pub(crate) samples: Vec<usize>,
    /// The lines that name no sample, other than comments.
    pub(crate) unknown_lines: Vec<String>,
}

fn add_name(samples_by_name: &mut HashMap<String, Vec<usize>>, name: &str, sample: usize) {
    let samples = samples_by_name.entry(name.to_owned()).or_default();
    if samples.last() != Some(&sample) {
        samples.push(sample);
    }
}

impl Lookup {
    /// Adds a sample with the paths of its files. If there are no paths, its id is indexed as if it were a path.
    pub(crate) fn add<'a>(&mut self, sample: usize, id: &'a str, paths: impl Iterator<Item = &'a str>) {
        add_name(&mut self.by_exact_name, id, sample);
        add_name(&mut self.by_exact_name, shared_id(id), sample);
        let mut has_paths = false;
        for path in paths {
            has_paths = true;
            add_name(&mut self.by_exact_name, path, sample);
            self.add_stem(sample, &case_folded(stem(path)));
        }
        if !has_paths {
            self.add_stem(sample, &case_folded(shared_id(id)));
        }
    }

    fn add_stem(&mut self, sample: usize, stem: &str) {
        add_name(&mut self.by_stem, stem, sample);
        for suffix in suffixes(stem) {
            let owner = self.stem_by_suffix.entry(suffix.to_owned()).or_insert_with(|| Some(stem.to_owned()));
            let Some(other_stem) = owner else { continue };
            let other_samples = &self.by_stem[other_stem.as_str()];
            let is_ambiguous = *other_samples != self.by_stem[stem] && other_samples.last() != Some(&sample);
            if is_ambiguous {
                *owner = None;
            }
        }
    }

    /// The samples that `name` refers to. It is tried as a path within each of `folders` in turn, until one matches.
    ///
    /// Each folder must end with `/`, or be empty. With the empty folder, the sample may be anywhere, and `name` may
    /// have more leading folders than the sample's path has.
    pub(crate) fn find(&self, folders: &[&str], name: &str) -> &[usize] {
        let name = name.trim().replace('\\', "/");
        let name = name.trim_start_matches("./");
        match folders.iter().find_map(|folder| self.find_within(folder, name)) {
            Some(samples) => samples,
            None => &[],
        }
    }

    fn find_within(&self, folder: &str, name: &str) -> Option<&Vec<usize>> {
        let path = format!("{folder}{name}");
        if let Some(samples) = self.by_exact_name.get(&path) {
            return Some(samples);
        }
        // What looks like an extension may be a part of the name, so the path is tried with it and without it.
        let spellings = [case_folded(&path), case_folded(stem(&path))];
        if let Some(samples) = spellings.iter().find_map(|spelling| self.find_by_suffix(spelling)) {
            return Some(samples);
        }
        if !path.contains('/')
            && let Some(samples) = self.by_exact_name.get(stem(&path))
        {
            return Some(samples);
        }
        if !folder.is_empty() {
            return None;
        }
        // The path may start in a folder above the source.
        spellings.iter().flat_map(|spelling| suffixes(spelling)).find_map(|suffix| self.by_stem.get(suffix))
    }

    /// The samples of the one path that ends with `suffix`.
    fn find_by_suffix(&self, suffix: &str) -> Option<&Vec<usize>> {
        let stem = self.stem_by_suffix.get(suffix)?.as_ref()?;
        self.by_stem.get(stem)
    }

    /// Finds the sample of each line of `text`, as [`Self::find`] does. A line may be quoted, or have more cells.
    ///
    /// `may_mean` is called with a line and the sample that was found for it, and returns false to reject the match.
    pub(crate) fn match_list(
        &self,
        folders: &[&str],
        text: &str,
        may_mean: impl Fn(&str, usize) -> bool,
    ) -> ListMatches {
        let mut matches = ListMatches::default();
        for line in text.split(['\n', '\r']) {
            let line = if self.by_exact_name.contains_key(line) { line.to_owned() } else { unquoted(line) };
            if line.is_empty() {
                continue;
            }
            let first_cell = |separators: &[char]| unquoted(line.split(separators).next().unwrap_or(""));
            let names = [line.clone(), first_cell(&[',', ';', '\t']), first_cell(&[' '])];
            let is_meant = |samples: &&[usize]| samples.first().is_some_and(|&sample| may_mean(&line, sample));
            match names.iter().map(|name| self.find(folders, name)).find(is_meant) {
                Some(samples) => matches.samples.extend(samples),
                None if line.starts_with('#') => {}
                None => matches.unknown_lines.push(line),
            }
        }
        matches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn three_samples() -> Lookup {
        let mut lookup = Lookup::default();
        lookup.add(0, "a1", ["train/x/1.nii.gz"].into_iter());
        lookup.add(1, "b1", ["val/x/1.nii.gz"].into_iter());
        lookup.add(2, "b2", ["val/x/2.nii.gz"].into_iter());
        lookup
    }

    #[test]
    fn a_sample_is_found_by_its_id_or_by_any_path_that_is_only_its_own() {
        let lookup = three_samples();
        for name in ["b2", "b2.png", "2", r".\X\2.nii", "/home/data/val/x/2.nii.gz"] {
            assert_eq!(lookup.find(&[""], name), [2], "{name}");
        }
        assert!(lookup.find(&[""], "x/1").is_empty());
        assert_eq!(lookup.find(&["val/", ""], "x/1"), [1]);
    }

    #[test]
    fn a_list_may_have_quotes_comments_and_more_cells() {
        let matches = three_samples().match_list(&[""], "# ids\r\n\"b2\",\na1 cat\n\nc3\n", |_, _| true);
        assert_eq!(matches.samples, [2, 0]);
        assert_eq!(matches.unknown_lines, ["c3"]);
    }
}
