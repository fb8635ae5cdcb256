//! Adding columns to the samples from other files (sidecars, lists of ids and tables), from words in their names, and
//! from whether they have labels.

mod lists;
mod names;
mod sidecars;
mod split_words;
mod table;
mod unlabelled;

use patchlens_formats::Archives;

use super::file::ListedFile;
use super::sample_list::SampleList;
use crate::{Layout, Result};

impl SampleList {
    /// Joins the sidecars, then the lists and then the tables. Where two set the same column, the later value wins.
    ///
    /// The lists and the tables are looked for among the `unused` files, and are taken out of them.
    pub(super) fn join_columns(
        &mut self,
        layout: &Layout,
        source: &Archives,
        unused: &mut Vec<&ListedFile>,
    ) -> Result<()> {
        let mut unknown_names = names::UnknownNames::default();
        let splits_from_patterns = self.split_cells();
        let scan = source.begin_scan();
        sidecars::join(self, layout, source);
        drop(scan);
        lists::join(self, layout, source, unused, &mut unknown_names)?;
        table::join(self, layout, source, unused, &mut unknown_names)?;
        if let Some(note) = unknown_names.note(source) {
            self.note(note);
        }
        // What a list or a table says of the splits is complete: a sample that it leaves out is in none.
        if self.split_cells() == splits_from_patterns {
            self.find_splits_in_names(&layout.split_words);
        }
        Ok(())
    }
}
