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
pub fn shared_id(id: &str) -> &str {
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
    /// The samples of each id.
    by_id: HashMap<String, Vec<usize>>,
    /// The samples of each path and of each id that several rows share, exactly as it is spelt.
    by_exact_name: HashMap<String, Vec<usize>>,
    /// The samples of each path, case-folded and without its extension.
    by_stem: HashMap<String, Vec<usize>>,
    /// For each path suffix, such as `b/c` of `a/b/c`, the key of `by_stem` that ends with it. It is `None` if the
    /// suffix is ambiguous, because paths of different samples end with it.
    stem_by_suffix: HashMap<String, Option<String>>,
}

/// Where the list or the table that has a name lies. Each folder ends with `/`, or is empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin<'a> {
    /// The folder of the list or the table.
    pub(crate) folder: &'a str,
    /// A folder that its paths may start from instead, as `train/` is for `train.txt`.
    pub(crate) subfolder: &'a str,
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
        add_name(&mut self.by_id, id, sample);
        if shared_id(id) != id {
            add_name(&mut self.by_exact_name, shared_id(id), sample);
        }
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

    /// Lets the id of a file that holds several samples stand for each of them.
    pub(crate) fn add_file_id(&mut self, sample: usize, file_id: &str) {
        add_name(&mut self.by_exact_name, file_id, sample);
        self.add_stem(sample, &case_folded(file_id));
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

    /// The samples that `name` refers to.
    ///
    /// An exact id is that sample, unless the name's own folder has another of that name. Any other name is tried as a
    /// path within the origin's folders. Failing that, the sample may be anywhere, and `name` may have more leading
    /// folders than the sample's path has.
    pub(crate) fn find(&self, origin: Origin, name: &str) -> &[usize] {
        let path = name.trim().replace('\\', "/");
        let path = path.trim_start_matches("./");
        let mut folders = [origin.subfolder, origin.folder].into_iter().filter(|folder| !folder.is_empty());
        let nearby = folders.find_map(|folder| self.find_within(folder, path));
        let exact = self.by_id.get(name).or_else(|| self.by_id.get(path));
        let found = match (exact, nearby) {
            (Some(exact), Some(nearby)) if origin.folder.is_empty() || nearby.contains(&exact[0]) => Some(exact),
            _ => nearby.or(exact).or_else(|| self.find_within("", path)),
        };
        found.map_or(&[], Vec::as_slice)
    }

    /// The samples that have a file at exactly this path.
    pub(crate) fn find_file(&self, path: &str) -> Option<&[usize]> {
        self.by_exact_name.get(path).map(Vec::as_slice)
    }

    fn find_exactly(&self, name: &str) -> Option<&Vec<usize>> {
        self.by_id.get(name).or_else(|| self.by_exact_name.get(name))
    }

    fn find_within(&self, folder: &str, name: &str) -> Option<&Vec<usize>> {
        let path = format!("{folder}{name}");
        if let Some(samples) = self.find_exactly(&path) {
            return Some(samples);
        }
        // What looks like an extension may be a part of the name, so the path is tried with it and without it.
        let spellings = [case_folded(&path), case_folded(stem(&path))];
        if let Some(samples) = spellings.iter().find_map(|spelling| self.find_by_suffix(spelling)) {
            // Of ids that differ only in letter case, a file's name means the one that is spelt as it is.
            let spelt_alike = self.by_id.get(stem(&path)).filter(|alike| samples.contains(&alike[0]));
            return Some(spelt_alike.unwrap_or(samples));
        }
        if !path.contains('/')
            && let Some(samples) = self.find_exactly(stem(&path))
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
    /// `may_mean` is called with a name that is no exact id and the sample that was found for it, and returns false to
    /// reject the match.
    pub(crate) fn match_list(&self, origin: Origin, text: &str, may_mean: impl Fn(&str, usize) -> bool) -> ListMatches {
        let mut matches = ListMatches::default();
        for line in text.split(['\n', '\r']) {
            let line = if self.find_exactly(line).is_some() { line.to_owned() } else { unquoted(line) };
            if line.is_empty() {
                continue;
            }
            let first_cell = |separators: &[char]| unquoted(line.split(separators).next().unwrap_or(""));
            let names = [line.clone(), first_cell(&[',', ';', '\t']), first_cell(&[' '])];
            let samples_of = |name: &String| {
                let samples = self.find(origin, name);
                let first = *samples.first()?;
                (self.find_exactly(name).is_some() || may_mean(name, first)).then_some(samples)
            };
            // In `a,b/c` the first cell is an id, though the whole line also ends as the path of another sample does.
            let exact_name = names[..2].iter().find(|name| self.find_exactly(name).is_some());
            match exact_name.into_iter().chain(&names).find_map(samples_of) {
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
            assert_eq!(lookup.find(Origin::default(), name), [2], "{name}");
        }
        assert!(lookup.find(Origin::default(), "x/1").is_empty());
        assert_eq!(lookup.find(Origin { folder: "", subfolder: "val/" }, "x/1"), [1]);
    }

    #[test]
    fn an_exact_id_is_that_sample_and_no_other() {
        let ids = ["a", "A", "train/a", "a#1", "a.png", r"b\a", "b/a", " a"];
        let mut lookup = Lookup::default();
        for (sample, id) in ids.into_iter().enumerate() {
            lookup.add(sample, id, [format!("{id}.png").as_str()].into_iter());
        }
        for (sample, id) in ids.into_iter().enumerate() {
            let origin = Origin { folder: "", subfolder: "train/" };
            assert_eq!(lookup.match_list(origin, id, |_, _| false).samples, [sample], "{id}");
        }
        assert_eq!(lookup.find(Origin { folder: "train/", subfolder: "" }, "a"), [2]);
    }

    #[test]
    fn a_list_may_have_quotes_comments_and_more_cells() {
        let matches = three_samples().match_list(Origin::default(), "# ids\r\n\"b2\",\na1 cat\n\nc3\n", |_, _| true);
        assert_eq!(matches.samples, [2, 0]);
        assert_eq!(matches.unknown_lines, ["c3"]);
    }
}
