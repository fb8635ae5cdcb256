//! Finding samples by what people call them in lists and tables: an id, a path or a file's name.

use std::collections::HashMap;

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

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[derive(Default)]
pub(crate) struct Lookup {
    names: HashMap<String, Vec<usize>>,
    /// In lower case, and perhaps without folders. Each has the one name that it stands for, or `None` if several.
    loose: HashMap<String, Option<String>>,
}

impl Lookup {
    pub(crate) fn add_id(&mut self, id: &str, sample: usize) {
        self.add(id, sample);
        self.add(shared_id(id), sample);
    }

    pub(crate) fn add_path(&mut self, path: &str, sample: usize) {
        self.add(path, sample);
    }

    fn add(&mut self, name: &str, sample: usize) {
        let samples = self.names.entry(name.to_owned()).or_default();
        if samples.last() != Some(&sample) {
            samples.push(sample);
        }
        for loose in [name, last_part(name)] {
            let whole = self.loose.entry(loose.to_lowercase()).or_insert_with(|| Some(name.to_owned()));
            whole.take_if(|whole| whole != name);
        }
    }

    /// The samples that `name` means, in a file within `folder`.
    pub(crate) fn find(&self, folder: &str, name: &str) -> &[usize] {
        let name = name.trim().replace('\\', "/");
        let name = name.trim_start_matches("./");
        let within = format!("{folder}{name}");
        let candidates = [&within, name, stem(&within), stem(name)];
        let loosely = |name: &&str| self.names.get(self.loose.get(&name.to_lowercase())?.as_ref()?);
        let found =
            candidates.iter().find_map(|name| self.names.get(*name)).or_else(|| candidates.iter().find_map(loosely));
        found.map_or(&[], Vec::as_slice)
    }

    /// The samples on a list, and the lines that are none. A line may be quoted, have more cells, or be a longer path.
    pub(crate) fn list(&self, folder: &str, text: &str) -> (Vec<usize>, Vec<String>) {
        let (mut samples, mut strays) = (Vec::new(), Vec::new());
        let tidy =
            |line: &'_ str| line.trim_matches([' ', '\t', ',', ';']).trim_matches(['"', '\'']).replace('\\', "/");
        for line in text.split(['\n', '\r']).map(tidy).filter(|line| !line.is_empty()) {
            let first = |separators: &[char]| tidy(line.split(separators).next().unwrap_or(""));
            let candidates = [line.clone(), first(&[',', ';', '\t']), first(&[' '])];
            let by_name = |name: &String| {
                let name = stem(last_part(name));
                let whole =
                    self.loose.get(&name.to_lowercase()).and_then(Option::as_ref).filter(|whole| !whole.contains('/'));
                self.names.get(name).or_else(|| self.names.get(whole?)).map(Vec::as_slice)
            };
            let found = candidates.iter().map(|name| self.find(folder, name)).find(|found| !found.is_empty());
            match found.or_else(|| candidates.iter().find_map(by_name)) {
                Some(found) => samples.extend(found),
                None if line.starts_with('#') => {}
                None => strays.push(line),
            }
        }
        (samples, strays)
    }
}
