//! Compares a store of samples with its source: which samples each has, their columns, and every value of their fields.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_dataset::store::Store;
use patchlens_dataset::{Base, Dataset, Files, Layout, LayoutChoice, Opened, abridged, natural_order};
use patchlens_hint::{Hint, Message};
use rayon::prelude::*;

use super::Original;
use crate::error::Result;
use crate::libhdf5;
use crate::progress::{Progress, Stage};
use crate::report::Report;
use crate::samples::{LeftOut, Survey, SurveyedSample, are_alike, field_difference, value_difference};

/// Samples that are no larger than this are compared in parallel. A larger one has all the cores to itself.
const SMALL_SAMPLE_BYTES: u64 = 2 << 20;

/// Compares `store` with its `original`, and adds the findings to `report`. `left_out` is what the store says that it lacks.
pub(super) fn compare(
    store: &Store,
    left_out: &LeftOut,
    original: &Original,
    report: &mut Report,
    progress: &dyn Progress,
) -> Result<()> {
    let source = &original.source;
    let dataset = open_original(store, original)?;
    let pairing = Pairing::by_id(store, &dataset, left_out)?;
    let paired_samples: Vec<usize> = pairing.stored_numbers.keys().copied().collect();
    let survey = Survey::new(&dataset, &paired_samples, progress)?;

    for loss in survey.skipped() {
        if !left_out.skipped.contains(loss) {
            report.problems.push(loss.message());
        }
    }
    if !pairing.missing_from_store.is_empty() {
        let problem = format!("the store lacks {}; add that with ", abridged(&pairing.missing_from_store));
        report.problems.push(Message::from(problem).hint(Hint::PackResuming));
    }
    if paired_samples.is_empty() {
        report.problems.push(format!("{} has none of the store's samples", source.name()).into());
    }
    report.notes.extend(notes_on_uncompared(&pairing, &survey));
    for field in store.schema().fields.keys().filter(|&field| !dataset.schema().fields.contains_key(field)) {
        report.notes.push(format!("the source has no field `{field}`, so that was not compared"));
    }
    for column in lost_columns(store, &dataset, &pairing)? {
        // A part of a source, such as one shard, comes without the list or the folder that gave the column.
        if source.is_partial() || !pairing.missing_from_source.is_empty() {
            report.notes.push(format!("the source has no column `{column}`, so that was not compared"));
        } else {
            report.problems.push(format!("the source has no column `{column}`, but the store has values in it").into());
        }
    }

    let total_bytes = survey.samples.iter().map(|sample| sample.size.total_bytes).sum();
    progress.begin(Stage::Comparing, total_bytes);
    let find_problem = |sample: &SurveyedSample| {
        let stored_number = pairing.stored_numbers[&sample.number];
        let difference = sample_difference(store, stored_number, &dataset, sample.number, progress);
        difference.or_else(|error| error.into_problem().map(Some)).transpose()
    };
    let is_small = |sample: &SurveyedSample| sample.size.total_bytes <= SMALL_SAMPLE_BYTES;
    // A batch is either a run of small samples or a single large one.
    for batch in survey.samples.chunk_by(|a, b| is_small(a) && is_small(b)) {
        let problems: Vec<Message> = batch.par_iter().filter_map(find_problem).collect::<Result<_>>()?;
        report.problems.extend(problems);
    }
    report.compared = survey.samples.len() as u64;
    report.compared_bytes = total_bytes;
    Ok(())
}

/// Opens another store, or files with the store's own layout. libhdf5 decodes their HDF5 files, so that the values are
/// read by other code than the pack used.
fn open_original(store: &Store, Original { source, additions }: &Original) -> Result<Opened> {
    let backend = libhdf5::open_with_libhdf5_decoding;
    let base = if let Some(original) = Store::open(source.clone())? {
        Base::Store(Arc::new(original))
    } else {
        let record = &store.root().layout;
        let layout =
            Layout::parse(Document::new(&record.name, &record.toml)).map_err(patchlens_dataset::Error::from)?;
        Base::Files(Arc::new(Files::open(source.clone(), LayoutChoice::Given(Box::new(layout)), backend)?))
    };
    let mut opened = Opened::from(base);
    for addition in additions {
        opened.add(addition, backend)?;
    }
    Ok(opened)
}

/// Which samples the store and the source have in common, and the ids of those that only one of them has.
#[derive(Default)]
struct Pairing {
    /// Maps a sample's number in the source to its number in the store, for each sample that both have.
    stored_numbers: BTreeMap<usize, usize>,
    /// The samples that the pack was not asked for, or that it skipped and that still cannot be read.
    rightly_left_out: Vec<String>,
    /// The other samples that only the source has.
    missing_from_store: Vec<String>,
    missing_from_source: Vec<String>,
}

impl Pairing {
    fn by_id(store: &Store, dataset: &Opened, left_out: &LeftOut) -> Result<Self> {
        let mut unpaired_in_store = HashMap::new();
        for number in 0..store.sample_count() {
            unpaired_in_store.insert(store.entry(number)?.id, number);
        }
        let unselected: HashSet<&String> = left_out.unselected.iter().collect();
        let skipped: HashSet<&String> = left_out.skipped.iter().map(|loss| &loss.path).collect();

        let mut pairing = Self::default();
        for number in (0..dataset.sample_count()).filter(|&number| dataset.has_files(number)) {
            let id = dataset.entry(number)?.id;
            if let Some(stored_number) = unpaired_in_store.remove(&id) {
                pairing.stored_numbers.insert(number, stored_number);
            } else if unselected.contains(&id) || skipped.contains(&id) && read_whole_sample(dataset, number).is_err() {
                pairing.rightly_left_out.push(id);
            } else {
                pairing.missing_from_store.push(id);
            }
        }
        pairing.missing_from_source = unpaired_in_store.into_keys().collect();
        pairing.missing_from_source.sort_by(|a, b| natural_order(a, b));
        Ok(pairing)
    }
}

/// The columns that the source lacks, although the store has a value in them for some sample that both have.
fn lost_columns<'a>(store: &'a Store, dataset: &Opened, pairing: &Pairing) -> Result<Vec<&'a String>> {
    // The column that says which samples have labels goes once they all do. The labels themselves are compared.
    let labels_field = pairing.stored_numbers.keys().find_map(|&sample| dataset.labels_field_of(sample));
    let presence_column = labels_field.and_then(|field| store.schema().presence_column(field));
    let mut lost = Vec::new();
    for (column, name) in store.schema().columns.iter().enumerate() {
        if Some(column) == presence_column || dataset.schema().column(name).is_some() {
            continue;
        }
        for &stored_number in pairing.stored_numbers.values() {
            if !store.entry(stored_number)?.columns[column].is_empty() {
                lost.push(name);
                break;
            }
        }
    }
    Ok(lost)
}

/// Reads every value of a sample, only to see whether that fails. Comparing each field with itself is a convenient way
/// to read it all.
fn read_whole_sample(dataset: &Opened, number: usize) -> Result<()> {
    for name in dataset.schema().fields.keys() {
        let field = dataset.own_field(number, name)?;
        field_difference(field.as_deref(), field.as_deref(), &())?;
    }
    Ok(())
}

/// Notes on what only the store or only the source has, where that is not a problem.
fn notes_on_uncompared(pairing: &Pairing, survey: &Survey) -> Vec<String> {
    let mut notes = Vec::new();
    let missing_from_source = abridged(&pairing.missing_from_source);
    if !missing_from_source.is_empty() {
        notes.push(format!("the source lacks {missing_from_source}, so that was not compared"));
    }
    let left_out = abridged(&pairing.rightly_left_out);
    if !left_out.is_empty() {
        notes.push(format!("the store does not hold {left_out}, which its pack left out"));
    }
    let unused = abridged(survey.left_out.unused());
    if !unused.is_empty() {
        notes.push(format!("the store does not hold {unused}, which no field uses"));
    }
    notes
}

/// The first difference between a sample of the store and the same sample of the source.
fn sample_difference(
    store: &Store,
    stored_number: usize,
    dataset: &Opened,
    source_number: usize,
    progress: &dyn Progress,
) -> Result<Option<Message>> {
    let schema = dataset.schema();
    let stored_entry = store.entry(stored_number)?.converted(store.schema(), schema);
    let source_entry = dataset.entry(source_number)?;
    let id = &stored_entry.id;
    for (name, (in_store, in_source)) in
        schema.columns.iter().zip(stored_entry.columns.iter().zip(&source_entry.columns))
    {
        if in_store != in_source {
            let in_source = if in_source.is_empty() { "empty".to_owned() } else { format!("{in_source:?}") };
            return Ok(Some(format!("{id}: its `{name}` is {in_source}, but {in_store:?} in the store").into()));
        }
    }
    for name in schema.fields.keys() {
        let stored_map = store.alignment(stored_number, name)?.own_from_image;
        let source_map = dataset.alignment(source_number, name)?.own_from_image;
        let mut in_store = store.own_field(stored_number, name)?;
        let in_source = dataset.own_field(source_number, name)?;
        // A moved field has its place from its image. Earlier releases did not correct it along with that image.
        if let Some((stored, source)) = in_store.as_mut().zip(in_source.as_ref())
            && stored.geometry.axes == source.geometry.axes
            && stored_map.zip(source_map).is_some_and(|(stored, source)| are_alike(&stored, &source))
        {
            Arc::make_mut(stored).geometry = source.geometry.clone();
        }
        if let Some(difference) = field_difference(in_store.as_deref(), in_source.as_deref(), progress)? {
            return Ok(Some(Message::from(format!("{id}: `{name}` ")).then(difference)));
        }
        // Labels that are moved onto their image may have a second copy in the store, which is the one that is read.
        if stored_map.is_some()
            && stored_map == source_map
            && let Some(in_store) = store.field(stored_number, name)?.filter(|field| field.encoding().is_some())
            && let Some(in_source) = dataset.field(source_number, name)?
            && let Some(difference) = value_difference(&in_store, &in_source)?
        {
            return Ok(Some(Message::from(format!("{id}: on its image's grid, `{name}` ")).then(difference)));
        }
    }
    Ok(None)
}
