//! [`Files::open`], which finds the samples of a source. The parent module lists the steps.

use std::sync::Arc;

use patchlens_formats::hdf5::Backend;
use patchlens_formats::{Archives, Source};
use patchlens_hint::{Hint, Message};

use super::dataset::{Caches, Files};
use super::detect::paired::{LabelledImage, labelled_images};
use super::detect::suspects::Suspects;
use super::detect::{Detected, Trial, detect};
use super::discover::{Discovery, discover};
use super::expand::{expand_file_templates, expand_path_templates, guess_roles};
use super::file::{ListedFile, any_fits};
use super::group::FileGroup;
use super::listing::{FileList, Listing};
use super::open_file::Opener;
use super::sample_list::SampleList;
use super::shipped::Shipped;
use crate::document::Document;
use crate::{Error, Layout, Result, abridged};

/// How a source gets its layout.
pub enum LayoutChoice {
    /// The source's own `dataset.toml`, or else the built-in layout that fits.
    Own,
    /// The built-in layout that fits, even if the source has one of its own.
    Detected,
    Given(Box<Layout>),
}

impl Files {
    /// Lists the source and groups its files into samples. It reads tables and lists, and no field's values.
    ///
    /// `backend` is the reader for HDF5 files.
    pub fn open(source: Arc<dyn Source>, choice: LayoutChoice, backend: Backend) -> Result<Self> {
        Self::open_with_archives(Archives::new(source), choice, backend)
    }

    /// As [`Self::open`], sharing the indexes of archives with the clones of `source`, so that each is read once.
    pub fn open_with_archives(source: Archives, choice: LayoutChoice, backend: Backend) -> Result<Self> {
        let source = Arc::new(source);
        let opener = Opener { source: source.clone(), backend };
        let mut listing = Listing::new(&source, source.keys()?);
        // `dataset.toml` belongs to no sample, so it is removed from the listing whether it is used or not.
        let own_key = listing.take_layout_file();
        let ChosenLayout { layout: chosen, is_detected, trial } = choose_layout(choice, own_key, &listing, &opener)?;
        let trial = match listing.folder_to_descend_to(&chosen) {
            Some(folder) => {
                drop(trial);
                listing.start_paths_at(&folder);
                None
            }
            None => trial,
        };
        let file_list = listing.for_layout(&chosen);
        let mut shipped = Shipped::read(&chosen, &file_list.files, &*source)?;
        let files = shipped.files_of_samples(&file_list.files);
        // Detection has tried the layout on all the files, and not only on those of samples.
        let trial = trial.filter(|_| files.len() == file_list.files.len());
        let Grouped { mut layout, discovery } = complete_and_group(&chosen, &files, trial, &opener)?;
        shipped.describe_fields(&mut layout);

        let Discovery { groups, mut unused, note, conflict } = discovery;
        if let Some(conflict) = conflict {
            return Err(conflict);
        }
        let mut list = SampleList::new(&layout, groups);
        if is_detected && let Some(assumption) = &layout.note {
            list.note(with_advice_to_edit(format!("{assumption}; to change that")));
        }
        if let Some(note) = note {
            list.note(note);
        }
        for note in shipped.notes {
            list.note(note);
        }
        let mut archive_damage = file_list.damage.clone();
        if layout.has_rows {
            archive_damage.extend(list.split_rows(&layout, &opener)?);
        } else if layout.is_nested {
            list.split_nested(&layout, &opener)?;
        } else if layout.is_ome {
            list.split_ome_images(&layout, &opener)?;
        } else {
            list.split_series(&layout, &opener)?;
        }
        if list.samples.is_empty() {
            return Err(no_samples_error(&chosen, file_list, &source.name()));
        }
        if is_detected && let Some(note) = note_on_likely_masks(&layout, &list.groups) {
            list.note(note);
        }
        if is_detected && let Some(note) = note_on_pairing(&layout, &list.groups) {
            list.note(note);
        }

        list.join_columns(&layout, &source, &mut unused)?;
        list.admit_unlabelled(&mut layout);
        let mut unused_files: Vec<String> = unused.iter().map(|file| file.key.clone()).collect();
        if !unused_files.is_empty() {
            list.note(format!("no field uses {}", abridged(&unused_files)));
        }
        // These files are added after the note, because joining the table has already reported them.
        unused_files.extend(std::mem::take(&mut list.files_without_row));
        unused_files.extend(shipped.passed_over);
        let cells = list.finish(&layout)?;
        Ok(Self { opener, layout, list, cells, archive_damage, unused_files, caches: Caches::default() })
    }
}

struct ChosenLayout<'a> {
    layout: Layout,
    /// Whether patchlens chose the layout, so that the user must be told what it assumes.
    is_detected: bool,
    trial: Option<Trial<'a>>,
}

/// `own_key` is that of the source's own layout, if it has one.
fn choose_layout<'a>(
    choice: LayoutChoice,
    own_key: Option<String>,
    listing: &'a Listing,
    opener: &Opener,
) -> Result<ChosenLayout<'a>> {
    Ok(match (choice, own_key) {
        (LayoutChoice::Given(layout), _) => ChosenLayout { layout: *layout, is_detected: false, trial: None },
        (LayoutChoice::Own, Some(key)) => {
            ChosenLayout { layout: read_layout(listing.source, &key)?, is_detected: false, trial: None }
        }
        (LayoutChoice::Own, None) | (LayoutChoice::Detected, _) => {
            let Detected { layout, trial } = detect(listing, opener)?;
            ChosenLayout { layout: layout.clone(), is_detected: true, trial }
        }
    })
}

fn read_layout(source: &dyn Source, key: &str) -> Result<Layout> {
    let blob = source.open(key)?;
    let mut bytes = vec![0; blob.size_bytes()?.min(Document::READ_BYTES) as usize];
    blob.read_at(0, &mut bytes)?;
    Ok(Layout::parse(Document::from_bytes(blob.name(), &bytes)?)?)
}

/// A complete layout, and what it makes of the files.
struct Grouped<'a> {
    layout: Layout,
    discovery: Discovery<'a>,
}

/// Expands the templates of `chosen`, guesses its omitted roles and groups `files`, as far as a `trial` has not.
fn complete_and_group<'a>(
    chosen: &Layout,
    files: &'a [ListedFile],
    trial: Option<Trial<'a>>,
    opener: &Opener,
) -> Result<Grouped<'a>> {
    let (expanded, tried) = match trial {
        Some(Trial { expanded, discovery }) => (expanded, Some(discovery)),
        None => (expand_file_templates(chosen, files)?, None),
    };
    let mut layout = expand_path_templates(&expanded, files, opener)?;
    guess_roles(&mut layout, files, opener);
    let has_same_fields = layout.fields.keys().eq(expanded.fields.keys());
    let discovery = tried.filter(|_| has_same_fields).unwrap_or_else(|| discover(&layout, files));
    Ok(Grouped { layout, discovery })
}

/// Ends a note on a detected layout with how to make a layout of one's own.
fn with_advice_to_edit(start: String) -> Message {
    Message::from(start).then(", edit what ").hint(Hint::Init).then(" writes")
}

fn note_on_likely_masks(layout: &Layout, groups: &[FileGroup]) -> Option<Message> {
    let likely_masks = abridged(Suspects::among(layout, groups).masks.iter().map(|file| &file.key));
    if likely_masks.is_empty() {
        return None;
    }
    Some(with_advice_to_edit(format!("took what may be masks as images: {likely_masks}; to pair them")))
}

fn note_on_pairing(layout: &Layout, groups: &[FileGroup]) -> Option<Message> {
    layout.detect.paired?;
    let LabelledImage { image, labels } = labelled_images(layout, groups).next()?;
    let assumption = format!("took {} as labels of {}, and likewise any others", labels.main.key, image.main.key);
    Some(with_advice_to_edit(format!("{assumption}; to change that")))
}

/// Blames a damaged archive if there is one, and otherwise the pattern of the layout's first field.
fn no_samples_error(layout: &Layout, file_list: &FileList, source_name: &str) -> Error {
    if let Some(damage) = file_list.damage.first() {
        return Error::DamagedArchive(damage.clone());
    }
    let files = &file_list.files;
    let rule = layout.first_field();
    let contents = if files.is_empty() { "no files".into() } else { abridged(files.iter().map(|file| &file.key)) };
    let subject = if any_fits(files, &rule.files) { "no array or row" } else { "no file" };
    let cause = format!("{subject} fits this pattern; {source_name} holds {contents}");
    layout.document.error(rule.files_span.clone(), cause).into()
}
