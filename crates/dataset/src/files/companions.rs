//! Finding the files that belong to a field's own, although no pattern of `files` matches them: the other file of a
//! `.hdr` and `.img` pair, and the JSON file that `spacing_from` names.

use std::collections::{HashMap, HashSet};

use patchlens_formats::table::{parse_python_json, read_text};
use patchlens_formats::{Error as FormatError, PairName, Source, extension};

use super::file::{FieldFiles, ListedFile};
use super::group::FileGroup;
use crate::layout::{FieldRule, list_of_numbers};
use crate::{Layout, Result};

/// Moves the companions of the groups' fields from `unused` to those fields.
pub(super) fn attach_companions(layout: &Layout, groups: &mut [FileGroup], unused: &mut Vec<&ListedFile>) {
    if unused.is_empty() {
        return;
    }
    let by_key: HashMap<&str, &ListedFile> = unused.iter().map(|&file| (file.key.as_str(), file)).collect();
    let mut attached = HashSet::new();
    for group in groups {
        for (rule, files) in layout.fields.values().zip(&mut group.fields) {
            let Some(files) = files else { continue };
            let keys = match PairName::parse(&files.main.key) {
                Some(name) => name.partners(),
                None => spacing_file_keys(&files.main, rule),
            };
            if let Some(&companion) = keys.iter().find_map(|key| by_key.get(key.as_str())) {
                files.companion = Some(Box::new(companion.clone()));
                attached.insert(&companion.key);
            }
        }
    }
    unused.retain(|file| !attached.contains(&file.key));
}

/// The keys that the JSON file with the spacing of `file` may have. A NIfTI file has none, as in nnU-Net.
fn spacing_file_keys(file: &ListedFile, rule: &FieldRule) -> Vec<String> {
    if rule.space.spacing_from.is_empty() || matches!(extension(&file.key).as_str(), "nii" | "gz") {
        return Vec::new();
    }
    let Some(fit) = file.first_match(&rule.files) else { return Vec::new() };
    let folder = file.key.strip_suffix(file.name()).unwrap_or_default();
    let mut keys = Vec::new();
    for name in rule.space.spacing_from.iter().filter_map(|pattern| pattern.fill(&fit.captures)) {
        keys.push(format!("{folder}{name}"));
        keys.extend(name.strip_suffix(".json").map(|stem| format!("{folder}{stem}.JSON")));
    }
    keys
}

impl FieldFiles {
    /// The file to open first. Of a pair that is the header, as voxels may happen to start like another format.
    pub(super) fn first_to_open(&self) -> &ListedFile {
        let is_header = |file: &&ListedFile| PairName::parse(&file.key).is_some_and(|name| name.is_header);
        self.companion.as_deref().filter(is_header).unwrap_or(&self.main)
    }

    /// The member `spacing` of the field's JSON file, if it has both.
    pub(super) fn read_spacing_file(&self, source: &dyn Source) -> Result<Option<Vec<f64>>> {
        let Some(file) = self.companion.as_ref().filter(|_| PairName::parse(&self.main.key).is_none()) else {
            return Ok(None);
        };
        let blob = source.open(&file.key)?;
        let damaged = |cause: String| FormatError::damaged(blob.name(), cause);
        let json = parse_python_json(&read_text(&*blob)?, 1)
            .map_err(|error| damaged(format!("line {}: {}", error.line, error.cause)))?;
        let Some(spacing) = json.get("spacing") else { return Ok(None) };
        Ok(Some(list_of_numbers(spacing).ok_or_else(|| damaged("its `spacing` is no list of numbers".into()))?))
    }
}
