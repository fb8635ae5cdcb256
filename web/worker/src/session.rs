//! The open store and recipe, and the list of samples.

use std::sync::Arc;

use futures::future::try_join_all;
use patchlens_dataset::document::Document;
use patchlens_dataset::store::Store;
use patchlens_dataset::{Condition, Dataset, Role};
use patchlens_formats::{Error as FormatError, shape_text};
use patchlens_recipe::{Recipe, Setting};
use patchlens_view::protocol::{Catalogue, Row, Settings};
use patchlens_view::session::Session;
use web_sys::Url;

use crate::http::{self, HttpSource};
use crate::{Failure, Result};

const DEFAULT_RECIPE: &str = "volume-patches";

/// The segments that are fetched before anything is shown. Others are fetched as they are needed.
const SEGMENTS_AHEAD: usize = 128;

pub(crate) struct Opened {
    name: String,
    pub(crate) store: Store,
    /// `None` is the default recipe.
    recipe: Option<Document>,
}

impl Opened {
    /// `None` if no store is named and there is no server to name one.
    pub(crate) async fn open(store: Option<String>, session_url: &str) -> Result<Option<Self>> {
        let session = match store {
            Some(store) => Session {
                name: store.trim_end_matches('/').rsplit('/').next().unwrap_or("").into(),
                store,
                recipe: None,
            },
            None => match http::get(session_url, None).await {
                Err(FormatError::Missing { .. }) => return Ok(None),
                bytes => match serde_json::from_slice(&bytes?) {
                    Ok(session) => session,
                    // Some static hosts answer every unknown path with the page itself.
                    Err(_) => return Ok(None),
                },
            },
        };
        let url = Url::new_with_base(&session.store, session_url)
            .map_err(|_| Failure(format!("{} is not a URL", session.store)))?
            .href();
        let source = Arc::new(HttpSource(format!("{}/", url.trim_end_matches('/'))));
        let store = Store::open(source.clone())?
            .ok_or_else(|| Failure(format!("{url}: there is no store here; make one with `patchlens pack`")))?;

        let urls: Vec<String> = store.segment_keys().take(SEGMENTS_AHEAD).map(|key| source.url(&key)).collect();
        let _segments = try_join_all(urls.iter().map(|url| http::get(url, None))).await?;
        let indexes = (0..urls.len()).map(|segment| store.index_extents(segment)).collect::<Result<Vec<_>, _>>()?;
        http::fetch(indexes.iter().flatten()).await?;
        let given = session.recipe.map(|recipe| Document::new(&recipe.name, &recipe.toml));
        let recipe = given.or_else(|| Recipe::built_in(store.root().layout.recipe.as_ref()?));
        Ok(Some(Self { name: session.name, store, recipe }))
    }

    fn document(&self) -> Document {
        self.recipe.clone().or_else(|| Recipe::built_in(DEFAULT_RECIPE)).expect("the default recipe is built in")
    }

    pub(crate) fn recipe(&self, settings: &Settings) -> Result<Recipe> {
        let settings = settings.iter().map(|(key, value)| format!("{key}={value}").parse::<Setting>().map_err(Failure));
        Recipe::parse(&self.document(), &settings.collect::<Result<Vec<_>>>()?).map_err(|error| match error {
            patchlens_recipe::Error::Setting { key, cause } => Failure(format!("{key}: {cause}")),
            other => other.into(),
        })
    }

    /// The fields that have `role`.
    fn fields(&self, role: Role) -> impl Iterator<Item = &String> {
        self.store.schema().fields.iter().filter(move |(_, meaning)| meaning.role == role).map(|(name, _)| name)
    }

    pub(crate) fn catalogue(&self) -> Result<Catalogue> {
        let (store, mut rows) = (&self.store, Vec::new());
        let shown = self.fields(Role::Image).chain(self.fields(Role::Labels)).next();
        for sample in 0..store.sample_count() {
            let field = shown.map(|name| store.field(sample, name)).transpose()?.flatten();
            rows.push(Row {
                id: store.entry(sample)?.id,
                shape: field.map_or(String::new(), |field| shape_text(&field.spatial_shape())),
            });
        }
        let example_filter = match store.schema().columns.first() {
            Some(column) if !rows.is_empty() => format!("{column}={}", store.entry(0)?.columns[0]),
            _ => "part of an id".into(),
        };
        let fitted_settings =
            if self.recipe.is_none() && !rows.is_empty() { self.fitted_settings()? } else { Settings::new() };
        let recipe_name = self.document().name.rsplit(['/', '\\']).next().unwrap_or("").to_owned();
        Ok(Catalogue { name: self.name.clone(), rows, example_filter, recipe_name, fitted_settings })
    }

    /// The default recipe's defaults suit one dataset. These make it say something about the first sample of any.
    fn fitted_settings(&self) -> Result<Settings> {
        let mut settings = vec![("position".to_owned(), "uniform".to_owned())];
        for (name, role) in [("image", Role::Image), ("mask", Role::Labels)] {
            let first = self.fields(role).next().filter(|_| self.fields(role).count() > 1);
            settings.extend(first.map(|first| (format!("fields.{name}"), format!("{first:?}"))));
        }
        let Some(name) = self.fields(Role::Image).next() else { return Ok(settings) };
        let Some(image) = self.store.field(0, name)? else { return Ok(settings) };
        let side = |len: &u64| (len / 2).clamp(32, 128).min(*len).to_string();
        settings.push(("shape".into(), image.spatial_shape().iter().map(side).collect::<Vec<_>>().join(",")));

        let controls =
            self.recipe(&Settings::new())?.steps().iter().flat_map(|step| step.controls()).collect::<Vec<_>>();
        let clip =
            controls.iter().find(|control| control.key == "clip").and_then(|control| control.value.parse::<f64>().ok());
        let statistics = self.store.statistics(0, name)?;
        if clip.is_some_and(|clip| !(statistics.window[1] / 2.0..statistics.max).contains(&clip)) {
            settings.push(("clip".into(), "inf".into()));
        }
        Ok(settings)
    }

    pub(crate) fn filter(&self, text: &str) -> Result<Vec<usize>> {
        let terms: Vec<Result<Condition, String>> =
            text.split_whitespace().map(|word| word.parse().map_err(|_| word.to_lowercase())).collect();
        let mut kept = Vec::new();
        for sample in 0..self.store.sample_count() {
            let entry = self.store.entry(sample)?;
            let holds = terms.iter().map(|term| match term {
                Ok(condition) => condition.holds(self.store.schema(), &entry),
                Err(word) => Ok(entry.id.to_lowercase().contains(word)),
            });
            if !holds.collect::<Result<Vec<_>, _>>()?.contains(&false) {
                kept.push(sample);
            }
        }
        Ok(kept)
    }
}
