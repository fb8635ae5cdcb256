//! Which text of the `--recipe` file each of the page's recipes was made from, so that Save never replaces a text that
//! the recipe does not descend from.
//!
//! A recipe's *base* is the [`checksum`] of that text, or `None` if that is not known. Undo and Back bring old recipes
//! back, so each one's base is remembered.

use std::collections::HashMap;

use patchlens_protocol::RecipeChoice;

use crate::export::checksum;

/// A recipe without its settings.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RecipeKey {
    name: Option<String>,
    text_checksum: Option<u32>,
}

/// The checksums of two texts of the file.
#[derive(Clone, Copy)]
pub struct FileTexts {
    /// What it held when the source was opened. A recipe without a name or a text of its own has this text.
    pub opened: u32,
    /// What it held when the page last took its text or wrote it.
    pub known: u32,
}

/// The base of each recipe that the page has had.
#[derive(Default)]
pub struct RecipeBases {
    bases: HashMap<RecipeKey, Option<u32>>,
}

impl RecipeBases {
    /// The base of `recipe`. If the recipe is new, that is `inherited`: the base of the recipe that it was edited from,
    /// or the one in its link.
    pub fn base_of(&mut self, recipe: &RecipeChoice, inherited: Option<u32>, file: FileTexts) -> Option<u32> {
        let mut text_checksum = recipe.text.as_deref().map(checksum);
        let mut inherited = inherited;
        if recipe.name.is_none() && text_checksum.is_none() {
            text_checksum = Some(file.opened);
            inherited = Some(file.opened);
        }
        let base = self.bases.entry(RecipeKey { name: recipe.name.clone(), text_checksum }).or_insert(inherited);
        if recipe.name.is_none() && text_checksum == Some(file.known) {
            *base = Some(file.known);
        }
        *base
    }

    /// Records that a recipe with this `base` was written to the file, which now has the checksum `saved`. Its earlier
    /// and later versions may replace the page's own text.
    pub fn record_save(&mut self, base: Option<u32>, saved: u32) {
        for other in self.bases.values_mut().filter(|other| **other == base) {
            *other = Some(saved);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str) -> RecipeChoice {
        RecipeChoice { text: Some(text.into()), ..RecipeChoice::default() }
    }

    fn file(known: &str) -> FileTexts {
        FileTexts { opened: checksum("first"), known: checksum(known) }
    }

    #[test]
    fn a_link_without_a_base_has_none_unless_it_has_the_files_text() {
        let mut bases = RecipeBases::default();
        assert_eq!(bases.base_of(&edited("mine"), None, file("first")), None);
        assert_eq!(bases.base_of(&edited("first"), None, file("first")), Some(checksum("first")));
    }

    #[test]
    fn undo_may_pass_a_save_but_not_a_load() {
        let mut bases = RecipeBases::default();
        let first = bases.base_of(&RecipeChoice::default(), None, file("first"));
        assert_eq!(bases.base_of(&edited("mine"), first, file("first")), first);
        bases.record_save(first, checksum("mine"));
        let saved = Some(checksum("mine"));
        assert_eq!(bases.base_of(&RecipeChoice::default(), saved, file("mine")), saved);

        let loaded = bases.base_of(&edited("theirs"), saved, file("theirs"));
        assert_eq!(loaded, Some(checksum("theirs")));
        for earlier in [edited("mine"), RecipeChoice::default()] {
            assert_eq!(bases.base_of(&earlier, loaded, file("theirs")), saved);
        }
    }
}
