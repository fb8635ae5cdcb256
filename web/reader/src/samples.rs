//! The source as samples: the list of them, and what each one's columns say.

use std::cell::{RefCell, RefMut};
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_dataset::store::Store;
use patchlens_dataset::table::{Counts, Table};
use patchlens_dataset::{Dataset, Field, Files, Layout, LayoutChoice, Role};
use patchlens_formats::hdf5::reader;
use patchlens_formats::{Archives, Extent, Region, Source, read_region, shape_text};
use patchlens_protocol::session::Session;
use patchlens_protocol::{Catalogue, Facet, Listed, Op};
use patchlens_recipe::Recipe;
use patchlens_recipe::edit::declarations;
use patchlens_view::filter::words;

use crate::{Failure, Result, bytes};

/// The segments that are fetched before anything is shown. Others are fetched as they are needed.
const SEGMENTS_AHEAD: usize = 128;

/// A longer list of numbers is shown by its shape alone.
pub(crate) const MAX_SHOWN_VALUES: usize = 512;

pub(crate) struct Samples {
    pub(crate) session: Session,
    pub(crate) source: Archives,
    pub(crate) kind: Kind,
    table: RefCell<Option<Table>>,
}

pub(crate) enum Kind {
    Store(Box<Store>),
    Files(Box<Files>),
}

impl Kind {
    async fn open(source: Archives, session: &Session) -> Result<Self> {
        let Some(store) = Store::open(Arc::new(source.clone()))? else {
            let given = session.layout.as_ref().map(|toml| Layout::parse(Document::new(&toml.name, &toml.text)));
            let given = given.transpose().map_err(patchlens_dataset::Error::from)?;
            let files = Files::open_within(
                source,
                given.map_or(LayoutChoice::Own, |layout| LayoutChoice::Given(layout.into())),
                reader::open,
            )?;
            return files.misfit().map_or(Ok(Self::Files(files.into())), |misfit| Err(Failure(misfit)));
        };
        let segments = store
            .segment_keys()
            .take(SEGMENTS_AHEAD)
            .map(|key| source.open(&key).map(Extent::whole))
            .collect::<Result<Vec<_>, _>>()?;
        let _segments = bytes::fetch(&segments).await?;
        let indexes = (0..segments.len()).map(|segment| store.index_extents(segment)).collect::<Result<Vec<_>, _>>()?;
        bytes::fetch(indexes.iter().flatten()).await?;
        Ok(Self::Store(store.into()))
    }
}

impl Samples {
    pub(crate) async fn open(source: Archives, session: Session) -> Result<Self> {
        Ok(Self { kind: Kind::open(source.clone(), &session).await?, session, source, table: RefCell::default() })
    }

    pub(crate) fn dataset(&self) -> &dyn Dataset {
        match &self.kind {
            Kind::Store(store) => &**store,
            Kind::Files(files) => &**files,
        }
    }

    pub(crate) fn store(&self) -> Option<&Store> {
        if let Kind::Store(store) = &self.kind { Some(store) } else { None }
    }

    pub(crate) fn layouts_recipe(&self) -> Option<&str> {
        match &self.kind {
            Kind::Store(store) => store.root().layout.recipe.as_deref(),
            Kind::Files(files) => files.layout().recipe.as_deref(),
        }
    }

    /// The fields that have `role`.
    pub(crate) fn fields(&self, role: Role) -> impl Iterator<Item = &String> {
        self.dataset().schema().fields.iter().filter(move |(_, meaning)| meaning.role == role).map(|(name, _)| name)
    }

    /// The first of a few samples whose field opens.
    pub(crate) fn first_sound(&self, name: &str) -> Option<(usize, Arc<Field>)> {
        let sound = |sample: usize| {
            Some((sample, self.dataset().field(sample, name).ok()?.filter(|field| field.check().is_ok())?))
        };
        (0..self.dataset().sample_count().min(3)).find_map(sound)
    }

    pub(crate) fn catalogue(&self) -> Result<Catalogue> {
        let dataset = self.dataset();
        let ids =
            (0..dataset.sample_count()).map(|sample| Ok(dataset.entry(sample)?.id)).collect::<Result<Vec<_>>>()?;
        let cells = if ids.is_empty() { Vec::new() } else { dataset.entry(0)?.columns };
        let short = dataset
            .schema()
            .columns
            .iter()
            .zip(cells)
            .find(|(_, cell)| (1..12).contains(&cell.len()) && !cell.contains(' '));
        let example_filter = short.map_or("part of an id".into(), |(column, cell)| format!("{column}={cell}"));
        let notes = match &self.kind {
            Kind::Store(_) => Vec::new(),
            Kind::Files(files) => [files.damage(), &files.notes()].concat(),
        };
        let first =
            dataset.schema().fields.iter().find(|(_, meaning)| meaning.role.is_spatial()).filter(|_| !ids.is_empty());
        let has_images = first.is_some_and(|(name, _)| !dataset.field(0, name).is_err_and(|error| error.is_misfit()));
        Ok(Catalogue {
            session: self.session.clone(),
            ids,
            demo_condition: patchlens_demo::Demo::in_browser(&self.session.name).map(Into::into),
            example_filter,
            has_pictures: has_images || !dataset.schema().bags().is_empty(),
            has_maps: self.fields(Role::Array).next().is_some(),
            notes,
            recipes: Recipe::built_in_names().into_iter().map(Into::into).collect(),
            ops: declarations()
                .map(|(step, is_rule)| Op { name: step.op.into(), doc: step.doc.replace('`', ""), is_rule })
                .collect(),
        })
    }

    pub(crate) fn table(&self) -> Result<RefMut<'_, Table>> {
        if self.table.borrow().is_none() {
            self.table.replace(Some(Table::new(self.dataset())?));
        }
        Ok(RefMut::map(self.table.borrow_mut(), |table| table.as_mut().expect("it was just made")))
    }

    pub(crate) fn list(&self, filter: &str, sort: &str) -> Result<Listed> {
        let table = self.table()?;
        let chosen = table.choose(&words(filter), sort)?;
        let facet = |(column, counts)| match counts {
            Counts::Values(values) => (column, Facet::Values(values)),
            Counts::Bins(range, bins) => (column, Facet::Bins(range, bins)),
        };
        let facets = chosen.counts.into_iter().map(facet).collect();
        Ok(Listed {
            samples: chosen.samples,
            facets,
            columns: table.columns().into(),
            is_conditions: chosen.is_conditions,
        })
    }

    pub(crate) fn facts(&self, sample: usize) -> Result<Vec<(String, String)>> {
        let dataset = self.dataset();
        let mut facts = Vec::from_iter(
            dataset
                .schema()
                .columns
                .iter()
                .cloned()
                .zip(dataset.entry(sample)?.columns)
                .filter(|(_, cell)| !cell.is_empty()),
        );
        for name in self.fields(Role::Array) {
            let Ok(Some(field)) = dataset.field(sample, name) else { continue };
            let text = match field.info().shape[..] {
                [] | [_] if field.info().shape.iter().all(|&len| len <= MAX_SHOWN_VALUES as u64) => {
                    let values = read_region(field.array(), &Region::whole(&field.info().shape))?;
                    Vec::from_iter((0..values.len()).map(|index| values.format(index))).join(" ")
                }
                _ => format!("{} {}", shape_text(&field.info().shape), field.info().dtype),
            };
            facts.push((name.clone(), text));
        }
        Ok(facts)
    }
}
