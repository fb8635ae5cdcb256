//! Joining a second source as one more field, such as a folder of predictions.

use std::sync::Arc;

use patchlens_formats::Source;
use patchlens_formats::hdf5::Backend;

use super::{Joined, refusal};
use crate::document::Document;
use crate::filter::lookup_by_id;
use crate::labels::unless_faulty;
use crate::layout::is_name;
use crate::lookup::{Lookup, Origin};
use crate::statistics::Statistics;
use crate::store::Store;
use crate::store::format::SampleSource;
use crate::{Base, Dataset, Entry, Field, Files, LAYOUT_FILE, Layout, LayoutChoice, Meaning, Result, Role, abridged};

/// A field whose name has one of these holds labels, unless it has fractions.
const LABEL_WORDS: [&str; 5] = ["pred", "mask", "label", "seg", "truth"];
const PREDICTION_WORD: &str = "pred";
const PROBABILITY_WORD: &str = "prob";

/// Under any other name, a field with more distinct values than this is an image.
const MAX_UNNAMED_CLASSES: usize = 200;

/// A larger array is not read to find out what it holds.
const MAX_INSPECTED_BYTES: u64 = 256 << 20;

/// This many files are tried for one that can be read.
const MAX_INSPECTED_SAMPLES: usize = 8;

/// One field of another source.
pub(super) struct JoinedField {
    source: Base,
    /// What that source calls the field.
    name_in_source: String,
    /// What the dataset's schema says of it.
    meaning: Meaning,
    /// For each of the dataset's samples, the source's sample that goes with it.
    samples: Vec<Option<usize>>,
}

impl JoinedField {
    pub(super) fn open(&self, sample: usize) -> Result<Option<Arc<Field>>> {
        let Some(own_sample) = self.samples[sample] else { return Ok(None) };
        let Some(mut field) = self.source.dataset().field(own_sample, &self.name_in_source)? else { return Ok(None) };
        let meaning = &mut Arc::make_mut(&mut field).meaning;
        meaning.predicted = self.meaning.predicted;
        meaning.joined = true;
        meaning.classes.clone_from(&self.meaning.classes);
        Ok(Some(field))
    }

    pub(super) fn source_of(&self, sample: usize) -> Option<Result<SampleSource>> {
        Some(self.source.source_of(self.samples[sample]?))
    }
}

impl Joined {
    pub(super) fn add_field(&mut self, name: &str, files: Arc<dyn Source>, backend: Backend) -> Result<()> {
        let location = files.name();
        if !is_name(name) {
            return Err(refusal(location, format!("`{name}` cannot name a field; use letters, digits and _")));
        }
        let mut names_in_use = self.schema.fields.keys().chain(&self.schema.columns);
        if names_in_use.any(|other| other.eq_ignore_ascii_case(name)) {
            return Err(refusal(location, format!("the dataset has `{name}` already; choose another name")));
        }
        let source = open_source(name, files, backend)?;
        let name_in_source = field_to_take(name, &*source.dataset())?;
        let samples = self.match_samples(&*source.dataset())?;

        let meaning = self.meaning_of(name, &source.dataset().schema().fields[&name_in_source]);
        if !has_word(name, &LABEL_WORDS) || meaning.role != Role::Labels {
            let kind = if meaning.is_probabilities() { "probabilities" } else { meaning.role.name() };
            self.notes.push(format!("took `{name}` as {kind}, by its name and its values").into());
        }
        self.schema.fields.insert(name.into(), meaning.clone());
        self.fields.insert(name.into(), JoinedField { source, name_in_source, meaning, samples });
        Ok(())
    }

    /// What a joined field means in the dataset. Labels that have no names for their classes get the dataset's.
    fn meaning_of(&self, name: &str, own: &Meaning) -> Meaning {
        let truth = self.schema.truth().filter(|_| own.role == Role::Labels).map(|name| &self.schema.fields[name]);
        let is_named_so = has_word(name, &[PREDICTION_WORD, PROBABILITY_WORD]);
        let mut meaning = Meaning {
            predicted: own.role.is_spatial() && (is_named_so || truth.is_some()),
            joined: true,
            ..own.clone()
        };
        if let Some(truth) = truth.filter(|_| own.classes.is_empty()) {
            meaning.classes.clone_from(&truth.classes);
        }
        meaning
    }

    /// For each sample, the one of `other` that has its id. If none has, the ids are tried without their last word, as
    /// that of `a_seg` is.
    fn match_samples(&mut self, other: &dyn Dataset) -> Result<Vec<Option<usize>>> {
        let name = other.name();
        let entries: Vec<Entry> = (0..self.sample_count()).map(|sample| self.entry(sample)).collect::<Result<_>>()?;
        let other_ids: Vec<String> =
            (0..other.sample_count()).map(|sample| Ok(other.entry(sample)?.id)).collect::<Result<_>>()?;
        let lookup = lookup_by_id(&self.schema, &entries);
        let mut found = find_each(&lookup, other_ids.iter().map(String::as_str));
        if found.iter().all(|samples| samples.is_empty()) {
            found = find_each(&lookup, other_ids.iter().map(|id| id.rsplit_once(['_', '-']).map_or("", |(id, _)| id)));
        }

        let mut matches: Vec<Option<usize>> = vec![None; entries.len()];
        for (number, samples) in found.iter().enumerate() {
            for &sample in *samples {
                if let Some(earlier) = matches[sample].replace(number) {
                    let [first, second] = [earlier, number].map(|number| &other_ids[number]);
                    return Err(refusal(name, format!("both {first} and {second} go with {}", entries[sample].id)));
                }
            }
        }
        let unknown = abridged(other_ids.iter().zip(&found).filter(|(_, found)| found.is_empty()).map(|(id, _)| id));
        let unmatched = entries.iter().zip(&matches).filter(|(_, found)| found.is_none());
        let unmatched = abridged(unmatched.map(|(entry, _)| &entry.id));
        if matches.iter().all(Option::is_none) {
            return Err(refusal(name, format!("no id matches: it has {unknown}, and the dataset has {unmatched}")));
        }
        if !unknown.is_empty() {
            self.notes.push(format!("{name} has what is no sample here: {unknown}").into());
        }
        if !unmatched.is_empty() {
            self.notes.push(format!("{name} has nothing for {unmatched}").into());
        }
        Ok(matches)
    }
}

fn find_each<'a, 'id>(lookup: &'a Lookup, ids: impl Iterator<Item = &'id str>) -> Vec<&'a [usize]> {
    ids.map(|id| lookup.find(Origin::default(), id)).collect()
}

fn has_word(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| name.to_lowercase().contains(word))
}

/// Opens a store, a source with a layout of its own, or else files that each hold the field `name`.
fn open_source(name: &str, files: Arc<dyn Source>, backend: Backend) -> Result<Base> {
    if let Some(store) = Store::open(files.clone())? {
        return Ok(Base::Store(Arc::new(store)));
    }
    if files.children("")?.iter().any(|child| child.name.eq_ignore_ascii_case(LAYOUT_FILE)) {
        return Ok(Base::Files(Arc::new(Files::open(files, LayoutChoice::Own, backend)?)));
    }
    let open_as = |role: Role| {
        let text = include_str!("files.toml").replace("ROLE", role.name()).replace("NAME", name);
        let layout = Layout::parse(Document::new(&files.name(), &text))?;
        Files::open(files.clone(), LayoutChoice::Given(Box::new(layout)), backend).map_err(|error| {
            let cause = "it has no NIfTI, PNG, TIFF, JPEG, WebP, Zarr, NumPy or HDF5 files";
            if error.is_layout_mismatch() { refusal(files.name(), cause) } else { error }
        })
    };
    let as_labels = open_as(Role::Labels)?;
    Ok(Base::Files(Arc::new(if holds_labels(name, &as_labels)? { as_labels } else { open_as(Role::Image)? })))
}

/// Whether the first of the files that can be read looks like labels.
fn holds_labels(name: &str, files: &Files) -> Result<bool> {
    if has_word(name, &[PROBABILITY_WORD]) {
        return Ok(false);
    }
    let is_named_so = has_word(name, &LABEL_WORDS);
    for sample in 0..files.sample_count().min(MAX_INSPECTED_SAMPLES) {
        let Some(Some(field)) = unless_faulty(files.own_field(sample, name))? else { continue };
        let is_float = field.info().dtype.is_float();
        if field.info().size_bytes() > MAX_INSPECTED_BYTES || (is_named_so && !is_float) {
            return Ok(is_named_so && !is_float);
        }
        let Some(Statistics { flaws, classes, .. }) = unless_faulty(Statistics::of_labels(&field).map_err(Into::into))?
        else {
            continue;
        };
        return Ok(flaws.fractional == 0 && (is_named_so || (!flaws.is_rough && classes.len() <= MAX_UNNAMED_CLASSES)));
    }
    Ok(is_named_so)
}

/// The field of `source` that is called `name`, or else its only one, or else its only labels.
fn field_to_take(name: &str, source: &dyn Dataset) -> Result<String> {
    let fields = &source.schema().fields;
    let labels: Vec<&String> = fields.keys().filter(|&field| fields[field].role == Role::Labels).collect();
    let same_name = fields.keys().find(|field| field.eq_ignore_ascii_case(name));
    let only_field = fields.keys().next().filter(|_| fields.len() == 1);
    let only_labels = labels.first().copied().filter(|_| labels.len() == 1 && has_word(name, &LABEL_WORDS));
    same_name.or(only_field).or(only_labels).cloned().ok_or_else(|| {
        refusal(source.name(), format!("it has the fields {}; give the name of one", abridged(fields.keys())))
    })
}
