//! Names with the role `all images`, each of which stands for every image field of the dataset.
//!
//! A step that lists such a name in `fields` works on each image by itself, under a name such as `image[t2]`. Once a
//! step stores a result under the name itself, as `join_channels` may, the name means that result.

use std::sync::Arc;

use patchlens_dataset::document::unknown;
use patchlens_dataset::facts::CachedFact;
use patchlens_dataset::{Dataset, Role};
use patchlens_hint::{Hint, Message};
use xxhash_rust::xxh3::xxh3_128;

use super::planner::Planner;
use crate::Recipe;
use crate::recipe::FieldAlias;

impl Recipe {
    /// Whether the recipe gives `name` the role `all images`.
    pub fn takes_all_images(&self, name: &str) -> bool {
        matches!(self.aliases.get(name), Some(FieldAlias::Images { .. }))
    }

    /// The dataset's fields that `name` stands for, in order. There are none unless it has the role `all images`.
    pub(crate) fn images_called(&self, dataset: &dyn Dataset, name: &str) -> Arc<[String]> {
        match self.aliases.get(name) {
            Some(FieldAlias::Images { chosen }) if chosen.is_empty() => images_in_use(dataset),
            Some(FieldAlias::Images { chosen }) => chosen.as_slice().into(),
            _ => Arc::default(),
        }
    }

    /// Names the images that a recipe has taken together by itself, as the user may not think of them all as modalities.
    /// Those that are only numbered, as `image`, `image1` and `image2` are, plainly belong together.
    pub(crate) fn notes_on_all_images(&self, dataset: &dyn Dataset) -> Vec<Message> {
        let mut notes = Vec::new();
        for (name, alias) in &self.aliases {
            if !matches!(alias, FieldAlias::Images { chosen } if chosen.is_empty()) {
                continue;
            }
            let images = images_in_use(dataset);
            let is_numbered = |field: &String| field.trim_end_matches(|letter: char| letter.is_ascii_digit()) == name;
            if images.len() > 1 && !images.iter().all(is_numbered) {
                let note = format!("`{name}` is `{}`, in that order; pin or choose them with ", images.join("`, `"));
                notes.push(Message::from(note).hint(choice_hint(name, images.join(","))));
            }
        }
        notes
    }
}

impl Planner<'_> {
    /// The names of the values that `name` stands for at this point in the recipe. Most names stand for just their own.
    pub(super) fn expanded(&self, name: &str) -> Vec<String> {
        let images = self.recipe.images_called(self.sample.dataset, name);
        if images.len() < 2 || self.values.contains_key(name) {
            return vec![name.to_owned()];
        }
        images.iter().map(|field| format!("{name}[{field}]")).collect()
    }

    /// The dataset's field behind `name`, if that is a name for all the images or for one of them. It is an error if
    /// there are several.
    pub(super) fn image_field_name(&self, name: &str) -> Option<Result<String, Message>> {
        let fields = &self.sample.dataset.schema().fields;
        let checked = |field: &str| {
            if fields.contains_key(field) {
                Ok(field.to_owned())
            } else {
                Err(Message::from(unknown("field", field, &Vec::from_iter(fields.keys()))))
            }
        };
        if let Some(image) = OneImage::parse(name).filter(|image| self.recipe.takes_all_images(image.name)) {
            return Some(checked(image.field));
        }
        match &*self.recipe.images_called(self.sample.dataset, name) {
            [] => None,
            [only] => Some(checked(only)),
            several => {
                let cause = format!(
                    "`{name}` stands for {}, and one field is needed here; join them into `{name}` with an earlier \
                     `join_channels`, or choose one with ",
                    several.join(" and ")
                );
                Some(Err(Message::from(cause).hint(choice_hint(name, several[0].clone()))))
            }
        }
    }

    /// Drops the single images that `name` has stood for, if any, because it is about to mean a result.
    pub(super) fn forget_images_called(&mut self, name: &str) {
        if self.recipe.takes_all_images(name) {
            self.values.retain(|other, _| OneImage::parse(other).is_none_or(|image| image.name != name));
        }
    }
}

/// The parts of a name such as `image[t2]`.
struct OneImage<'a> {
    name: &'a str,
    field: &'a str,
}

impl<'a> OneImage<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (name, field) = text.strip_suffix(']')?.split_once('[')?;
        Some(Self { name, field })
    }
}

fn choice_hint(name: &str, value: String) -> Hint {
    Hint::Set { key: format!("fields.{name}"), value }
}

/// What [`images_in_use`] has found.
struct ImagesInUse(Arc<[String]>);

impl CachedFact for ImagesInUse {
    fn size_bytes(&self) -> usize {
        self.0.iter().map(String::len).sum()
    }
}

/// The dataset's image fields in its order, without the optional ones that no sample has. The list is the same for every
/// sample, so that a channel always shows the same modality.
pub(crate) fn images_in_use(dataset: &dyn Dataset) -> Arc<[String]> {
    let images = || dataset.schema().fields.iter().filter(|(_, meaning)| meaning.is_data(Role::Image));
    let all_names = || images().map(|(name, _)| name.clone()).collect();
    if images().count() < 2 {
        return all_names();
    }
    dataset.facts().update(xxh3_128(b"images in use"), |kept: &mut Option<Box<ImagesInUse>>| {
        if let Some(kept) = kept {
            return kept.0.clone();
        }
        let mut names = Vec::new();
        for (name, _) in images() {
            match is_in_use(dataset, name) {
                Ok(true) => names.push(name.clone()),
                Ok(false) => {}
                // An outage says nothing about the data, so no image is left out and nothing is kept.
                Err(_) => return all_names(),
            }
        }
        kept.insert(Box::new(ImagesInUse(names.into()))).0.clone()
    })
}

/// Whether some sample has the field. One that cannot be opened in any sample counts too, so that its error is shown.
/// The only errors are outages.
fn is_in_use(dataset: &dyn Dataset, field: &str) -> patchlens_dataset::Result<bool> {
    let mut is_optional = false;
    for sample in 0..dataset.sample_count() {
        match dataset.own_field(sample, field) {
            Ok(Some(_)) => return Ok(true),
            Ok(None) => is_optional = true,
            Err(error) if error.is_outage() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(!is_optional)
}
