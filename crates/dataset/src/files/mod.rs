//! A dataset read in place, from a source's own files.

mod discover;
mod hdf5;

use std::sync::Arc;

use discover::Found;
use patchlens_formats::Source;
use patchlens_formats::hdf5::Backend;

use crate::cache::Cache;
use crate::document::Document;
use crate::{Dataset, Entry, Error, Field, Layout, Level, Result, Role, Schema, abridged};

/// The layout that a source carries with it.
const LAYOUT_FILE: &str = "dataset.toml";

/// Each open field holds a file handle.
const OPEN_FIELDS: usize = 64;

pub struct Files {
    source: Arc<dyn Source>,
    backend: Backend,
    layout: Layout,
    schema: Schema,
    samples: Vec<Found>,
    notes: Vec<String>,
    open: Cache<(usize, usize), Option<Arc<Field>>>,
}

impl Files {
    /// Lists the source and groups its files into samples, opening none of them. Without a `layout`, it is the
    /// source's `dataset.toml`, or else the first built-in one that fits.
    pub fn open(source: Arc<dyn Source>, layout: Option<Layout>, backend: Backend) -> Result<Self> {
        let mut keys = source.keys()?;
        let own_layout =
            keys.iter().position(|key| key.eq_ignore_ascii_case(LAYOUT_FILE)).map(|index| keys.remove(index));
        let mut notes = Vec::new();
        let layout = match (layout, own_layout) {
            (Some(layout), _) => layout,
            (None, Some(key)) => {
                let blob = source.open(&key)?;
                Layout::parse(Document::from_bytes(blob.name(), &blob.read_all()?)?)?
            }
            (None, None) => {
                let layout = detect(&*source, &keys)?;
                notes.extend(layout.note.iter().map(|note| format!("{note}; to change that, write a {LAYOUT_FILE}")));
                layout
            }
        };
        let (columns, samples) = discover::samples(&layout, &source.name(), &keys, &mut notes)?;
        let fields = layout.fields.iter().map(|(name, rule)| (name.clone(), rule.meaning.clone())).collect();
        Ok(Self {
            source,
            backend,
            layout,
            schema: Schema { fields, columns },
            samples,
            notes,
            open: Cache::new(OPEN_FIELDS),
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// What was assumed and what was left out. Axes are those guessed for the first sample.
    pub fn notes(&self) -> Vec<String> {
        let guess = |name: &String| {
            let field = self.field(0, name).ok()??;
            Some(format!("{name} {} as {}", patchlens_formats::shape_text(&field.info().shape), field.geometry.axes))
        };
        let guesses: Vec<String> = self
            .layout
            .fields
            .iter()
            .filter(|(_, rule)| rule.guesses_axes())
            .filter_map(|(name, _)| guess(name))
            .collect();
        let axes = (!guesses.is_empty()).then(|| {
            format!("assumed the axes of {}; to change that, set `axes` in a {LAYOUT_FILE}", guesses.join(" and "))
        });
        self.notes.iter().cloned().chain(axes).collect()
    }

    /// Fails, naming them, if any of `samples` lacks the file of a field that is not optional. It opens nothing.
    pub fn require_files(&self, samples: &[usize]) -> Result<()> {
        for field in (0..self.layout.fields.len()).filter(|&field| !self.layout.fields[field].optional) {
            let mut lacking =
                samples.iter().map(|&sample| &self.samples[sample]).filter(|sample| sample.files[field].is_none());
            if let Some(first) = lacking.next() {
                return Err(self.lacks_file(first, field, &abridged(lacking.map(|sample| &sample.entry.id))));
            }
        }
        Ok(())
    }

    /// What a sample's files hold that is not used: arrays, and spacings that make no sense.
    pub fn left_out(&self, sample: usize) -> Result<Vec<String>> {
        let (files, mut remarks) = (&self.samples[sample].files, Vec::new());
        for key in files.iter().flatten().collect::<indexmap::IndexSet<_>>() {
            let file = hdf5::Container::open(self.source.open(key)?, self.backend)?;
            let mut unused = file.paths()?;
            for (field, (name, rule)) in
                self.layout.fields.iter().enumerate().filter(|(field, _)| files[*field].as_ref() == Some(key))
            {
                let Some((path, opened)) = file.find(&self.layout, field)?.zip(self.field(sample, name)?) else {
                    continue;
                };
                unused.retain(|other| *other != path);
                if let Some((stated, _)) = file.spacing(&path, rule)?.filter(|_| opened.geometry.spacing.is_none()) {
                    remarks.push(format!("the spacing {stated:?} does not fit `{name}` and is ignored"));
                }
            }
            if !unused.is_empty() {
                remarks.push(format!("no field uses {}", abridged(unused.iter().map(|path| format!("/{path}")))));
            }
        }
        Ok(remarks)
    }

    fn lacks_file(&self, sample: &Found, field: usize, others: &str) -> Error {
        let (name, rule) = self.layout.fields.get_index(field).expect("a field of the layout");
        let expected = rule.files.iter().find_map(|files| files.fill(&sample.captures));
        let expected = expected.unwrap_or_else(|| rule.files[0].text().to_owned());
        let others = if others.is_empty() { String::new() } else { format!(" (the same goes for {others})") };
        let cause = format!(
            "the `{name}` file {expected} is missing from {}{others}; add it, or leave the sample out with --where id!={}",
            self.source.name(),
            sample.entry.id,
        );
        Error::Sample { id: sample.entry.id.clone(), cause }
    }

    fn open_field(&self, number: usize, field: usize) -> Result<Option<Arc<Field>>> {
        let sample = &self.samples[number];
        let (name, rule) = self.layout.fields.get_index(field).expect("a field of the layout");
        let Some(key) = &sample.files[field] else {
            return if rule.optional { Ok(None) } else { Err(self.lacks_file(sample, field, "")) };
        };
        let file = hdf5::Container::open(self.source.open(key)?, self.backend)?;
        let Some(path) = file.find(&self.layout, field)? else {
            return if rule.optional { Ok(None) } else { Err(file.lacks(name, rule)) };
        };
        let array = file.array(&path)?;
        let place = format!("{key}: /{path}");
        let geometry = rule.geometry(&self.layout, &place, &array.info().shape, file.spacing(&path, rule)?)?;
        let mut opened = Field { meaning: rule.meaning.clone(), geometry, levels: vec![Level::full(array)] };
        // Labels lie where their image does, so that levels, rotations and other viewers keep the two together.
        let images = self.schema.fields.iter().filter(|(_, meaning)| meaning.role == Role::Image);
        for (image, _) in images.filter(|_| rule.meaning.role == Role::Labels) {
            if let Some(image) = self.field(number, image)?.filter(|image| image.shares_grid(&opened)) {
                opened.geometry = opened.geometry.spaced_as(&image.geometry);
                break;
            }
        }
        Ok(Some(Arc::new(opened)))
    }
}

fn detect(source: &dyn Source, keys: &[String]) -> Result<Layout> {
    let fits = |layout: &Layout| {
        let patterns = layout.fields.values().filter(|rule| !rule.optional).flat_map(|rule| &rule.files);
        patterns.into_iter().any(|pattern| keys.iter().any(|key| pattern.captures(key).is_some()))
    };
    Layout::built_in_names().into_iter().filter_map(Layout::built_in).find(fits).ok_or_else(|| Error::NoLayout {
        place: source.name(),
        contents: if keys.is_empty() { "an empty folder".into() } else { abridged(keys) },
    })
}

impl Dataset for Files {
    fn name(&self) -> String {
        self.source.name()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn sample_count(&self) -> usize {
        self.samples.len()
    }

    fn entry(&self, sample: usize) -> Result<Entry> {
        Ok(self.samples[sample].entry.clone())
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some(field) = self.layout.fields.get_index_of(name) else { return Ok(None) };
        self.open.get_or_open((sample, field), || self.open_field(sample, field))
    }
}
