//! Finding samples by what people call them in lists and tables: an id, or a longer or shorter path to a file.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// It comes before the number that tells apart the rows of a table that name one file: `slide#0`.
pub(crate) const REPEAT_MARK: char = '#';

/// A path without its extension, or without both of `.nii.gz`. The end of `1.2.840` is none.
pub(crate) fn stem(path: &str) -> &str {
    let is_extension =
        |end: &str| end.len() <= 7 && end.starts_with(char::is_alphabetic) && end.chars().all(char::is_alphanumeric);
    match path.rsplit_once('.') {
        Some((rest, end)) if end.eq_ignore_ascii_case("gz") => stem(rest),
        Some((rest, end)) if is_extension(end) => rest,
        _ => path,
    }
}

/// The id that a sample shares with the other rows that name its file.
pub(crate) fn shared_id(id: &str) -> &str {
    id.rsplit_once(REPEAT_MARK).filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(id, |(shared, _)| shared)
}

/// A path, and then what is left of it as each folder is taken from its start.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |rest| Some(rest.split_once('/')?.1))
}

/// In lower case, with accents apart from their letters, as macOS has them in names.
fn folded(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.to_lowercase().nfd().collect() }
}

#[derive(Default)]
pub(crate) struct Lookup {
    exact: HashMap<String, Vec<usize>>,
    /// By each path, folded and without its extension.
    paths: HashMap<String, Vec<usize>>,
    /// For each ending of those, the one path that has it, or `None` if several do.
    endings: HashMap<String, Option<String>>,
}

fn add(map: &mut HashMap<String, Vec<usize>>, name: &str, sample: usize) {
    let samples = map.entry(name.to_owned()).or_default();
    if samples.last() != Some(&sample) {
        samples.push(sample);
    }
}

impl Lookup {
    /// Where a sample's files are not known, its id stands for their path.
    pub(crate) fn add<'a>(&mut self, sample: usize, id: &'a str, paths: impl Iterator<Item = &'a str>) {
        [id, shared_id(id)].iter().for_each(|id| add(&mut self.exact, id, sample));
        let mut stems: Vec<String> =
            paths.inspect(|path| add(&mut self.exact, path, sample)).map(|path| folded(stem(path))).collect();
        stems.extend(stems.is_empty().then(|| folded(shared_id(id))));
        for path in stems {
            add(&mut self.paths, &path, sample);
            for ending in endings(&path) {
                let only = self.endings.entry(ending.to_owned()).or_insert_with(|| Some(path.clone()));
                only.take_if(|only| self.paths[only] != self.paths[&path] && self.paths[only].last() != Some(&sample));
            }
        }
    }

    /// The samples that `name` means, from within the first of `folders` where it means any. The empty folder allows
    /// any place, and a path that is longer than the sample's own.
    pub(crate) fn find(&self, folders: &[&str], name: &str) -> &[usize] {
        let name = name.trim().replace('\\', "/");
        let within = |folder: &&str| {
            let name = format!("{folder}{}", name.trim_start_matches("./"));
            let lower = [folded(&name), folded(stem(&name))];
            let by_ending = || lower.iter().find_map(|name| self.paths.get(self.endings.get(name)?.as_ref()?));
            let by_path = || lower.iter().flat_map(|name| endings(name)).find_map(|ending| self.paths.get(ending));
            let by_id = || self.exact.get(stem(&name)).filter(|_| !name.contains('/'));
            self.exact.get(&name).or_else(by_ending).or_else(by_id).or_else(|| by_path().filter(|_| folder.is_empty()))
        };
        folders.iter().find_map(within).map_or(&[], Vec::as_slice)
    }

    /// The samples on a list, and the lines that are none. A line may be quoted, or have more cells. `fits` is asked
    /// whether a line may mean a sample.
    pub(crate) fn list(
        &self,
        folders: &[&str],
        text: &str,
        fits: impl Fn(&str, usize) -> bool,
    ) -> (Vec<usize>, Vec<String>) {
        let (mut samples, mut strays) = (Vec::new(), Vec::new());
        let tidy =
            |line: &'_ str| line.trim_matches([' ', '\t', ',', ';']).trim_matches(['"', '\'']).replace('\\', "/");
        let lines =
            text.split(['\n', '\r']).map(|line| if self.exact.contains_key(line) { line.into() } else { tidy(line) });
        for line in lines.filter(|line| !line.is_empty()) {
            let first = |separators: &[char]| tidy(line.split(separators).next().unwrap_or(""));
            let candidates = [line.clone(), first(&[',', ';', '\t']), first(&[' '])];
            match candidates
                .iter()
                .map(|name| self.find(folders, name))
                .find(|found| found.first().is_some_and(|&sample| fits(&line, sample)))
            {
                Some(found) => samples.extend(found),
                None if line.starts_with('#') => {}
                None => strays.push(line),
            }
        }
        (samples, strays)
    }
}
