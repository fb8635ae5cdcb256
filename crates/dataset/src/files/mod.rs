//! A dataset read in place, from a source's own files.

mod detect;
mod discover;
mod expand;
mod fields;
mod join;
mod left_out;
mod listing;
mod locate;
mod nested;
mod origin;
mod rows;
mod samples;

use std::sync::Arc;

use discover::{Discovery, discover};
use fields::Located;
pub use left_out::LeftOut;
use listing::Listing;
use locate::Opener;
pub use origin::folder_hash;
use patchlens_formats::hdf5::Backend;
use patchlens_formats::{Archives, Source, shape_text};
use patchlens_hint::{Hint, Message};
use samples::{Places, Samples};

use crate::cache::Cache;
use crate::document::Document;
use crate::{Categories, Dataset, Entry, Error, Field, Layout, Result, Schema, abridged};

/// The layout that a source carries with it.
pub const LAYOUT_FILE: &str = "dataset.toml";

/// Each open field holds a file handle.
const OPEN_FIELDS: usize = 64;

const SAMPLES_TRIED: usize = 3;

/// How a source gets its layout.
pub enum LayoutChoice {
    /// Its own `dataset.toml`, or else the built-in one that fits.
    Own,
    /// The built-in one that fits.
    Detected,
    Given(Box<Layout>),
}

pub struct Files {
    opener: Opener,
    layout: Layout,
    schema: Schema,
    samples: Samples,
    places: Places,
    damage: Vec<String>,
    unused: Vec<String>,
    /// By the sample's origin and the field.
    open: Cache<(Origin, usize), Option<Arc<Field>>>,
    /// If the layout has rows, the whole arrays, by group and field.
    whole: Cache<(usize, usize), Option<Arc<Located>>>,
    categories: Categories,
}

/// Samples with one origin have the same arrays in their files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(usize, u64);

impl Files {
    /// Lists the source and groups its files into samples. It reads tables and lists, and no field's values.
    pub fn open(source: Arc<dyn Source>, choice: LayoutChoice, backend: Backend) -> Result<Self> {
        Self::open_within(Archives::new(source), choice, backend)
    }

    /// As [`Self::open`], sharing what is found in archives with the clones of `source`.
    pub fn open_within(source: Archives, choice: LayoutChoice, backend: Backend) -> Result<Self> {
        let opener = Opener { source, backend };
        let (source, mut notes) = (&opener.source, Vec::new());
        let mut listing = Listing::new(source, source.keys()?);
        let own = listing.take_layout();
        let is_detected = matches!((&choice, &own), (LayoutChoice::Detected, _) | (LayoutChoice::Own, None));
        let given = match (choice, own) {
            (LayoutChoice::Given(layout), _) => *layout,
            (LayoutChoice::Own, Some(key)) => {
                let blob = source.open(&key)?;
                let mut bytes = vec![0; blob.size_bytes()?.min(Document::READ_BYTES) as usize];
                blob.read_at(0, &mut bytes)?;
                Layout::parse(Document::from_bytes(blob.name(), &bytes)?)?
            }
            _ => {
                let layout = detect::detect(&listing, &opener)?;
                notes.extend(layout.note.iter().map(|note| {
                    Message::from(format!("{note}; to change that, edit what ")).hint(Hint::Init).then(" writes")
                }));
                layout
            }
        };

        listing.descend_for(&given);
        let (files, damage) = listing.files(&given);
        let mut layout = expand::by_paths(&expand::by_files(&given, files)?, files, &opener)?;
        expand::guess_roles(&mut layout, files, &opener);
        let Discovery { groups, mut unused, notes: more, conflict } = discover(&layout, files);
        conflict.map_or(Ok(()), Err)?;
        let mut samples =
            Samples::new(&layout, groups, notes.into_iter().chain(more.into_iter().map(Message::from)).collect());
        if layout.rows {
            samples.split_rows(&layout, &opener)?;
        } else if layout.is_nested {
            samples.split_nested(&layout, &opener)?;
        }
        if samples.list.is_empty() {
            damage.first().map_or(Ok(()), |damage| Err(Error::Damaged(damage.clone())))?;
            let holds = if files.is_empty() { "no files".into() } else { abridged(files.iter().map(|file| &file.key)) };
            let what = if listing::any_fits(files, &given.fields[0].files) { "no array or row" } else { "no file" };
            let message = format!("{what} fits this pattern; {} holds {holds}", source.name());
            return Err(given.document.error(given.fields[0].files_span.clone(), message).into());
        }
        let firsts = samples.groups.iter().filter_map(|group| group.files[0].as_ref());
        let doubtful = abridged(
            firsts.filter(|file| is_detected && file.fit(&layout.detect.doubt).is_some()).map(|file| &file.key),
        );
        if !doubtful.is_empty() {
            samples.notes.push(
                Message::from(format!("took what may be masks as images: {doubtful}; to pair them, edit what "))
                    .hint(Hint::Init)
                    .then(" writes"),
            );
        }
        samples.join_sidecars(&layout, source);
        samples.join_lists(&layout, source, &mut unused)?;
        samples.join_table(&layout, source, &mut unused)?;
        samples.note_strays(source.is_partial());
        if !unused.is_empty() {
            samples.notes.push(format!("no field uses {}", abridged(unused.iter().map(|file| &file.key))).into());
        }
        let (schema, places) = samples.finish(&layout)?;
        let (damage, unused) =
            (damage.to_vec(), unused.iter().map(|file| &file.key).chain(&samples.unnamed).cloned().collect());
        drop(listing);
        let (open, whole) = (Cache::new(OPEN_FIELDS), Cache::new(OPEN_FIELDS));
        Ok(Self {
            opener,
            layout,
            schema,
            samples,
            places,
            damage,
            unused,
            open,
            whole,
            categories: Categories::default(),
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// What was assumed and what was left out. Axes are those guessed for the first sample.
    // RENAME: notes
    pub fn notes_new(&self) -> Vec<Message> {
        let guess = |number: usize| {
            let (name, rule) = self.layout.field(number);
            let field =
                (rule.axes.is_empty() && rule.meaning.role.is_spatial()).then(|| self.field(0, name).ok()?)??;
            let is_guess = field.picture.is_none() && !self.states_axes(number);
            is_guess.then(|| format!("{name} {} as {}", shape_text(&field.info().shape), field.geometry.axes))
        };
        let guesses: Vec<String> = (0..self.layout.fields.len()).filter_map(guess).collect();
        let axes = (!guesses.is_empty()).then(|| {
            format!("assumed the axes of {}; to change that, set `axes` in a {LAYOUT_FILE}", guesses.join(" and "))
        });
        self.samples.notes.iter().cloned().chain(axes.map(Message::from)).collect()
    }

    #[deprecated(note = "use notes_new, which gives Messages")]
    pub fn notes(&self) -> Vec<String> {
        self.notes_new().iter().map(Message::to_string).collect()
    }

    /// What is wrong with each archive of which only a part could be listed. Samples are then missing.
    pub fn damage(&self) -> &[String] {
        &self.damage
    }

    pub fn health_context(&self) -> crate::health::Context {
        let group = self.layout.group.clone().map(|(name, _)| name);
        crate::health::Context { group, damage: self.damage.clone(), listed_twice: self.samples.listed_twice.clone() }
    }

    /// The files that no field, list or table uses.
    pub fn unused(&self) -> &[String] {
        &self.unused
    }

    /// Why the layout fits none of the first few samples, if their files are sound.
    // RENAME: misfit
    pub fn misfit_new(&self) -> Option<Message> {
        let first = self.schema.fields.keys().next()?;
        let errors = (0..self.sample_count().min(SAMPLES_TRIED))
            .map(|sample| self.field(sample, first).err().filter(Error::is_misfit));
        errors.collect::<Option<Vec<_>>>()?.first().map(Error::message)
    }

    #[deprecated(note = "use misfit_new, which gives a Message")]
    pub fn misfit(&self) -> Option<String> {
        self.misfit_new().map(|misfit| misfit.to_string())
    }

    /// Whether many rows share each chunk, so that they are slow to read out of order.
    pub fn shares_chunks(&self) -> bool {
        self.samples.shares_chunks
    }

    pub fn origin(&self, sample: usize) -> Origin {
        Origin(self.samples.list[sample].group, self.samples.list[sample].row)
    }

    /// Whether a field comes from the sample's files, rather than from its row of a table.
    pub fn is_in_files(&self, field: &str) -> bool {
        self.layout.fields.contains_key(field)
    }
}

impl Dataset for Files {
    fn name(&self) -> String {
        self.opener.source.name()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn sample_count(&self) -> usize {
        self.samples.list.len()
    }

    fn entry(&self, sample: usize) -> Result<Entry> {
        let sample = &self.samples.list[sample];
        Ok(Entry {
            id: sample.id.clone(),
            columns: self.places.columns.iter().map(|&column| sample.cell(column).text()).collect(),
        })
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some(field) = self.layout.fields.get_index_of(name) else { return Ok(self.list_field(sample, name)) };
        self.open.get_or_open((self.origin(sample), field), || self.open_field(sample, field))
    }

    fn categories(&self, column: usize) -> Result<Arc<[String]>> {
        self.categories.of(self, column)
    }
}
