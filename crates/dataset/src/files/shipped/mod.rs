//! What a dataset ships about itself: the names of its classes and channels, its ignored id and its regions.
//!
//! A field of labels names such a file with `classes_from`. Each kind of file has a module that turns it into
//! [`Declarations`], and the rest is the same for all. What the layout itself states always wins.

mod dataset_json;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use patchlens_formats::table::read_text;
use patchlens_formats::{Error as FormatError, Source};

use super::file::ListedFile;
use crate::layout::FieldRule;
use crate::{Layout, Meaning, Result, Role, abridged};

/// What one such file says.
#[derive(Default, PartialEq)]
struct Declarations {
    /// The name of each id above 0.
    classes: BTreeMap<u16, String>,
    /// The id of voxels that a loss ignores.
    ignored_id: Option<i64>,
    regions: IndexMap<String, Vec<i64>>,
    /// The names of the images' channels, in order.
    channel_names: Vec<String>,
    /// How the names of the dataset's images and labels end, such as `.nii.gz`.
    file_ending: Option<String>,
}

/// What a source ships for the fields of a layout.
#[derive(Default)]
pub(super) struct Shipped {
    /// The declarations for each rule that has some, by the rule's name in the layout.
    by_field: IndexMap<String, Declarations>,
    /// The keys of the files that were read.
    used_keys: HashSet<String>,
    /// The keys of the files that fit a field, but lack the declared ending.
    pub(super) passed_over: Vec<String>,
    pub(super) notes: Vec<String>,
}

impl Shipped {
    /// Reads the files that the layout's fields name. One that cannot be understood gives a note, as the samples can
    /// still be used without it.
    pub(super) fn read(layout: &Layout, files: &[ListedFile], source: &dyn Source) -> Result<Self> {
        let mut shipped = Self::default();
        for (name, rule) in layout.fields.iter().filter(|(_, rule)| !rule.classes_from.is_empty()) {
            if let Some(declarations) = shipped.read_for_field(rule, files, source)? {
                shipped.pass_over_other_endings(layout, files, &declarations);
                shipped.by_field.insert(name.clone(), declarations);
            }
        }
        Ok(shipped)
    }

    /// The declarations of the files that lie in a folder above some of the field's own, if they all agree.
    fn read_for_field(
        &mut self,
        rule: &FieldRule,
        files: &[ListedFile],
        source: &dyn Source,
    ) -> Result<Option<Declarations>> {
        let encloses_labels = |file: &&ListedFile| {
            files.iter().any(|labels| labels.path.starts_with(file.folder()) && labels.fits(&rule.files))
        };
        let candidates: Vec<&ListedFile> =
            files.iter().filter(|file| file.fits(&rule.classes_from)).filter(encloses_labels).collect();
        let mut all = Vec::new();
        for file in &candidates {
            self.used_keys.insert(file.key.clone());
            match read_declarations(file, source) {
                Ok(declarations) => all.push(declarations),
                Err(error @ (FormatError::Damaged { .. } | FormatError::Unsupported { .. })) => {
                    self.notes.push(format!("{error}; so no class has a name, and no id is ignored"));
                    return Ok(None);
                }
                Err(error) => return Err(error.into()),
            }
        }
        if all.iter().any(|declarations| *declarations != all[0]) {
            let keys = abridged(candidates.iter().map(|file| &file.key));
            self.notes.push(format!("{keys} differ, so no class has a name, and no id is ignored; open one dataset"));
            return Ok(None);
        }
        Ok(all.pop())
    }

    /// Leaves out a field's files that lack the declared ending, unless they all do.
    fn pass_over_other_endings(&mut self, layout: &Layout, files: &[ListedFile], declarations: &Declarations) {
        let Some(ending) = &declarations.file_ending else { return };
        let has_ending = |file: &&ListedFile| file.path.to_lowercase().ends_with(&ending.to_lowercase());
        let mut others = Vec::new();
        for rule in layout.fields.values() {
            let own_files = files.iter().filter(|file| file.fits(&rule.files));
            let (with_ending, without): (Vec<_>, Vec<_>) = own_files.partition(has_ending);
            if !with_ending.is_empty() {
                others.extend(without.into_iter().map(|file| file.key.clone()));
            }
        }
        if !others.is_empty() {
            self.notes.push(format!("left out {}, as the dataset's file_ending is {ending}", abridged(&others)));
            self.passed_over.extend(others);
        }
    }

    /// Those of `files` that may belong to samples.
    pub(super) fn files_of_samples<'a>(&self, files: &'a [ListedFile]) -> Cow<'a, [ListedFile]> {
        if self.used_keys.is_empty() {
            return files.into();
        }
        let excluded: HashSet<&String> = self.used_keys.iter().chain(&self.passed_over).collect();
        files.iter().filter(|file| !excluded.contains(&file.key)).cloned().collect()
    }

    /// Adds the declarations to the meanings of a layout's fields, once its templates have been expanded.
    pub(super) fn describe_fields(&mut self, layout: &mut Layout) {
        for (name, declarations) in &self.by_field {
            if let Some(rule) = layout.fields.get_mut(name) {
                declarations.describe_labels(&mut rule.meaning);
            }
            declarations.name_channels(layout);
            self.notes.extend(declarations.note_on_channels(layout));
        }
    }
}

fn read_declarations(file: &ListedFile, source: &dyn Source) -> Result<Declarations, FormatError> {
    let text = read_text(&*source.open(&file.key)?)?;
    dataset_json::parse(&text).map_err(|cause| FormatError::damaged(&file.key, cause))
}

impl Declarations {
    fn describe_labels(&self, meaning: &mut Meaning) {
        if meaning.classes.is_empty() {
            let highest = self.classes.keys().next_back().copied().unwrap_or(0);
            meaning.classes = (1..=highest).map(|id| self.classes.get(&id).cloned().unwrap_or_default()).collect();
        }
        meaning.invalid = meaning.invalid.or(self.ignored_id.map(|id| id as f64));
        meaning.regions.clone_from(&self.regions);
    }

    /// A note if each channel is a field of its own, and their number is not the declared one.
    fn note_on_channels(&self, layout: &Layout) -> Option<String> {
        let declared = self.channel_names.len();
        let found = layout.fields.values().filter(|rule| rule.meaning.role == Role::Image).count();
        if declared == 0 || found <= 1 || found == declared {
            return None;
        }
        Some(format!("the dataset names {declared} channels, but has files for {found}"))
    }

    /// A single image gets all the names. Several have one each, by the number at the end of the field's name.
    fn name_channels(&self, layout: &mut Layout) {
        let mut images: Vec<_> =
            layout.fields.iter_mut().filter(|(_, rule)| rule.meaning.role == Role::Image).collect();
        if let [(_, only)] = &mut images[..] {
            only.meaning.channel_names.clone_from(&self.channel_names);
            return;
        }
        for (position, (name, rule)) in images.into_iter().enumerate() {
            let digits = &name[name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len()..];
            let channel = digits.parse().unwrap_or(position);
            rule.meaning.channel_names = self.channel_names.get(channel).cloned().into_iter().collect();
        }
    }
}
