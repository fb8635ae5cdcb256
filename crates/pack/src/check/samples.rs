//! Holding a store's samples against its source's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_dataset::store::Store;
use patchlens_dataset::{Dataset, Field, Files, Layout, LayoutChoice, abridged};
use patchlens_formats::{Array, Read, Region, Selection, Source, shape_text};
use rayon::prelude::*;

use super::Report;
use crate::samples::{LeftOut, Survey, load_in_parallel};
use crate::shards::in_waves;
use crate::tiling::Grid;
use crate::{Error, Options, Progress, Result, Stage};

/// Samples that are no larger than this are compared side by side.
const SMALL_BYTES: u64 = 2 << 20;

pub(super) fn compare(
    store: &Store,
    left_out: &LeftOut,
    source: &Arc<dyn Source>,
    report: &mut Report,
    progress: &dyn Progress,
) -> Result<()> {
    let record = &store.root().layout;
    let layout = Layout::parse(Document::new(&record.name, &record.toml)).map_err(patchlens_dataset::Error::from)?;
    let files = Files::open(source.clone(), LayoutChoice::Given(Box::new(layout)), crate::libhdf5::open_plainly)?;
    let stored = (0..store.sample_count()).map(|sample| Ok((store.entry(sample)?.id, sample)));
    let mut stored = stored.collect::<Result<HashMap<_, _>>>()?;
    let unselected: HashSet<&String> = left_out.unselected.iter().collect();
    let skipped: HashSet<&String> = left_out.skipped.iter().map(|loss| &loss.path).collect();

    let (mut pairs, mut passed_over, mut absent) = (HashMap::new(), Vec::new(), Vec::new());
    for sample in (0..files.sample_count()).filter(|&sample| files.has_files(sample)) {
        let id = files.entry(sample)?.id;
        match stored.remove(&id) {
            Some(other) => _ = pairs.insert(sample, other),
            None if unselected.contains(&id) || skipped.contains(&id) && is_readable(&files, sample).is_err() => {
                passed_over.push(id)
            }
            None => absent.push(id),
        }
    }
    let mut samples = Vec::from_iter(pairs.keys().copied());
    samples.sort();
    let survey = Survey::new(&files, &samples, progress)?;
    let is_excused = |loss: &&crate::Loss| left_out.skipped.contains(loss);
    report.problems.extend(survey.skipped().iter().filter(|loss| !is_excused(loss)).map(ToString::to_string));
    report.problems.extend(
        (!absent.is_empty()).then(|| format!("the store lacks {}; add that with `pack --resume`", abridged(absent))),
    );
    report.problems.extend(samples.is_empty().then(|| format!("{} has none of the store's samples", source.name())));
    let mut alone = Vec::from_iter(stored.keys());
    alone.sort_by(|a, b| patchlens_dataset::natural_order(a, b));
    let unused =
        survey.left_out.files.iter().chain(survey.left_out.arrays.keys()).chain(survey.left_out.attributes.keys());
    for (list, before, after) in [
        (abridged(alone), "the source lacks", ", so that was not compared"),
        (abridged(passed_over), "the store does not hold", ", which its pack left out"),
        (abridged(unused), "the store does not hold", ", which no field uses"),
    ] {
        report.notes.extend((!list.is_empty()).then(|| format!("{before} {list}{after}")));
    }

    let sizes = Vec::from_iter(survey.sizes());
    progress.begin(Stage::Comparing, sizes.iter().map(|(_, size_bytes)| size_bytes).sum());
    let difference =
        |&(sample, _): &(usize, u64)| match sample_difference(store, pairs[&sample], &files, sample, progress) {
            Ok(difference) => difference,
            Err(error) => Some(error.to_string()),
        };
    for alike in sizes.chunk_by(|a, b| a.1 <= SMALL_BYTES && b.1 <= SMALL_BYTES) {
        report.problems.extend(alike.par_iter().filter_map(difference).collect::<Vec<_>>());
    }
    (report.compared, report.compared_bytes) =
        (sizes.len() as u64, sizes.iter().map(|(_, size_bytes)| size_bytes).sum());
    Ok(())
}

fn is_readable(files: &Files, sample: usize) -> Result<()> {
    files.schema().fields.keys().try_for_each(|name| {
        let field = files.field(sample, name)?;
        field_difference(field.as_deref(), field.as_deref(), &()).map(drop)
    })
}

fn sample_difference(
    store: &Store,
    stored: usize,
    files: &Files,
    sample: usize,
    progress: &dyn Progress,
) -> Result<Option<String>> {
    let (ours, theirs) = (store.entry(stored)?.moved(store.schema(), files.schema()), files.entry(sample)?);
    let mut columns = files.schema().columns.iter().zip(ours.columns.iter().zip(&theirs.columns));
    if let Some((name, (stored, own))) = columns.find(|(_, (stored, own))| stored != own && !own.is_empty()) {
        return Ok(Some(format!("{}: its `{name}` is {own:?}, but {stored:?} in the store", ours.id)));
    }
    for name in files.schema().fields.keys() {
        if let Some(difference) =
            field_difference(store.field(stored, name)?.as_deref(), files.field(sample, name)?.as_deref(), progress)?
        {
            return Ok(Some(format!("{}: `{name}` {difference}", ours.id)));
        }
    }
    Ok(None)
}

/// How a field of a source differs from the same in a store. Image files are compared as they are, undecoded.
pub(crate) fn field_difference(
    stored: Option<&Field>,
    own: Option<&Field>,
    progress: &dyn Progress,
) -> Result<Option<String>> {
    let (stored, own) = match (stored, own) {
        (None, None) => return Ok(None),
        (Some(stored), Some(own)) => (stored, own),
        (_, own) => return Ok(Some(format!("is not in the {}", if own.is_some() { "store" } else { "source" }))),
    };
    let [ours, theirs]: [&dyn Array; 2] = match stored.picture.as_ref().zip(own.picture.as_ref()) {
        Some((stored, own)) => [&*stored.bytes, &*own.bytes],
        None => [stored.array(), own.array()],
    };
    let [stored_form, own_form] =
        [ours, theirs].map(|array| format!("{} {}", array.info().dtype, shape_text(&array.info().shape)));
    if stored_form != own_form {
        return Ok(Some(format!("is {own_form}, but {stored_form} in the store")));
    }
    if stored.geometry != own.geometry {
        return Ok(Some("has other axes, or another spacing, in the store".into()));
    }
    let (grid, wave_bytes) = (Grid::from(theirs.info()), Options::default().wave_bytes());
    let chunk_shape = if stored.levels.len() > 1 { ours.info().chunk_shape.clone() } else { grid.plain_chunks() };
    let block_shape = grid.blocks(&chunk_shape, wave_bytes);
    let compare = |region: &Region| {
        let selection = Selection::of(region);
        let [ours, theirs] = [ours, theirs].map(|array| load_in_parallel(&Read::plan(array, &selection)?));
        let (ours, theirs) = (ours?, theirs?);
        progress.advance(ours.bytes().len() as u64);
        if ours.bytes() == theirs.bytes() {
            return Ok(());
        }
        let element =
            ours.bytes().iter().zip(theirs.bytes()).take_while(|(a, b)| a == b).count() / grid.element_bytes as usize;
        let index = region.clone().indices().nth(element).unwrap_or_default();
        Err(Error::Conflict(format!(
            "is {} at {index:?}, but {} in the store",
            theirs.format(element),
            ours.format(element)
        )))
    };
    match in_waves(
        Region::whole(grid.shape).split(&block_shape),
        wave_bytes / grid.size_bytes(&block_shape),
        compare,
        Ok,
    ) {
        Err(Error::Conflict(difference)) => Ok(Some(difference)),
        compared => compared.map(|()| None),
    }
}
