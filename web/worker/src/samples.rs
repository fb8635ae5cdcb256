//! The source as samples, and its recipe.

use std::sync::Arc;

use patchlens_dataset::display::Layer;
use patchlens_dataset::document::Document;
use patchlens_dataset::store::Store;
use patchlens_dataset::{Condition, Dataset, Files, Layout, LayoutChoice, Role};
use patchlens_formats::hdf5::reader;
use patchlens_formats::{Archives, Extent, Source};
use patchlens_recipe::{Recipe, Setting};
use patchlens_view::protocol::{Catalogue, Settings};
use patchlens_view::session::{Session, Toml};

use crate::{Failure, Result, bytes, scenes};

const DEFAULT_RECIPE: &str = "volume-patches";

/// The segments that are fetched before anything is shown. Others are fetched as they are needed.
const SEGMENTS_AHEAD: usize = 128;

pub(crate) enum Samples {
    Store(Box<Store>),
    Files(Box<Files>),
}

fn document(toml: &Toml) -> Document {
    Document::new(&toml.name, &toml.text)
}

impl Samples {
    pub(crate) async fn open(source: Archives, layout: Option<Toml>) -> Result<Self> {
        let Some(store) = Store::open(Arc::new(source.clone()))? else {
            let given = layout
                .map(|toml| Layout::parse(document(&toml)))
                .transpose()
                .map_err(patchlens_dataset::Error::from)?;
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

    pub(crate) fn dataset(&self) -> &dyn Dataset {
        match self {
            Self::Store(store) => &**store,
            Self::Files(files) => &**files,
        }
    }

    /// `None` is the default recipe.
    fn chosen_recipe(&self, session: &Session) -> Option<Document> {
        let own = match self {
            Self::Store(store) => &store.root().layout.recipe,
            Self::Files(files) => &files.layout().recipe,
        };
        session.recipe.as_ref().map(document).or_else(|| Recipe::built_in(own.as_ref()?))
    }

    fn document(&self, session: &Session) -> Document {
        self.chosen_recipe(session)
            .or_else(|| Recipe::built_in(DEFAULT_RECIPE))
            .expect("the default recipe is built in")
    }

    pub(crate) fn recipe(&self, session: &Session, settings: &Settings) -> Result<Recipe> {
        let settings = settings.iter().map(|(key, value)| format!("{key}={value}").parse::<Setting>().map_err(Failure));
        Recipe::parse(&self.document(session), &settings.collect::<Result<Vec<_>>>()?).map_err(|error| match error {
            patchlens_recipe::Error::Setting { key, cause } => Failure(format!("{key}: {cause}")),
            other => other.into(),
        })
    }

    /// The fields that have `role`.
    pub(crate) fn fields(&self, role: Role) -> impl Iterator<Item = &String> {
        self.dataset().schema().fields.iter().filter(move |(_, meaning)| meaning.role == role).map(|(name, _)| name)
    }

    pub(crate) fn catalogue(&self, session: &Session) -> Result<Catalogue> {
        let dataset = self.dataset();
        let ids =
            (0..dataset.sample_count()).map(|sample| Ok(dataset.entry(sample)?.id)).collect::<Result<Vec<_>>>()?;
        let example_filter = match dataset.schema().columns.first() {
            Some(column) if !ids.is_empty() => format!("{column}={}", dataset.entry(0)?.columns[0]),
            _ => "part of an id".into(),
        };
        let notes = match self {
            Self::Store(_) => Vec::new(),
            Self::Files(files) => [files.damage(), &files.notes()].concat(),
        };
        let recipe_name = self.document(session).name.rsplit(['/', '\\']).next().unwrap_or("").to_owned();
        let first =
            dataset.schema().fields.iter().find(|(_, meaning)| meaning.role.is_spatial()).filter(|_| !ids.is_empty());
        let has_pictures = first.is_some_and(|(name, _)| !dataset.field(0, name).is_err_and(|error| error.is_misfit()));
        Ok(Catalogue { ids, example_filter, recipe_name, has_pictures, notes })
    }

    /// The default recipe's defaults suit one dataset. These make it say something about the first sample of any.
    pub(crate) async fn fitted_settings(&self, session: &Session) -> Result<Settings> {
        if self.chosen_recipe(session).is_some() {
            return Ok(Settings::new());
        }
        let mut settings = vec![("position".to_owned(), "uniform".to_owned())];
        for (name, role) in [("image", Role::Image), ("mask", Role::Labels)] {
            let first = self.fields(role).next().filter(|_| self.fields(role).count() > 1);
            settings.extend(first.map(|first| (format!("fields.{name}"), format!("{first:?}"))));
        }
        let Some(name) = self.fields(Role::Image).next() else { return Ok(settings) };
        let sound = |sample: usize| Some((sample, self.dataset().field(sample, name).ok()??));
        let Some((sample, image)) = (0..self.dataset().sample_count().min(3)).find_map(sound) else {
            return Ok(settings);
        };
        let side = |len: &u64| (len / 2).clamp(32, 128).min(*len).to_string();
        settings.push(("shape".into(), image.spatial_shape().iter().map(side).collect::<Vec<_>>().join(",")));

        let controls =
            self.recipe(session, &Settings::new())?.steps().iter().flat_map(|step| step.controls()).collect::<Vec<_>>();
        let clip =
            controls.iter().find(|control| control.key == "clip").and_then(|control| control.value.parse::<f64>().ok());
        let (statistics, ..) =
            scenes::statistics(&Layer::new(name, &image, &[]), Some((self, sample)), None).await.unwrap_or_default();
        if clip.is_some_and(|clip| !(statistics.window[1] / 2.0..statistics.max).contains(&clip)) {
            settings.push(("clip".into(), "inf".into()));
        }
        Ok(settings)
    }

    pub(crate) fn filter(&self, text: &str) -> Result<Vec<usize>> {
        let words = shlex::split(text)
            .filter(|_| text.contains('"'))
            .unwrap_or_else(|| text.split_whitespace().map(Into::into).collect());
        let terms: Vec<Result<Condition, String>> =
            words.iter().map(|word| word.parse().map_err(|_| word.to_lowercase())).collect();
        let (dataset, mut kept) = (self.dataset(), Vec::new());
        for sample in 0..dataset.sample_count() {
            let entry = dataset.entry(sample)?;
            let holds = terms.iter().map(|term| match term {
                Ok(condition) => condition.holds(dataset.schema(), &entry),
                Err(word) => Ok(entry.id.to_lowercase().contains(word)),
            });
            if !holds.collect::<Result<Vec<_>, _>>()?.contains(&false) {
                kept.push(sample);
            }
        }
        Ok(kept)
    }
}
