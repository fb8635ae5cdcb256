//! A group of files that belong together, such as an image, its mask and its caption.
//!
//! Usually a group is one sample. Several samples share a group if its files hold many, or if several rows of a table
//! name it.

use patchlens_hint::Message;

use super::file::{FieldFiles, ListedFile};
use crate::Layout;
use crate::layout::Captures;

pub(super) struct FileGroup {
    pub(super) id: String,
    /// What the patterns captured from the files' names, without empty values.
    pub(super) captures: Captures,
    /// The files of each of the layout's fields, if they are there.
    pub(super) fields: Vec<Option<FieldFiles>>,
    /// The file of each of the layout's sidecars, if it is there.
    pub(super) sidecars: Vec<Option<ListedFile>>,
    /// If the group has no files and only a table names it, the words with which the error about that starts.
    pub(super) named_by_table: Option<String>,
    /// Why one of the sidecars cannot be read. Opening any field of the group then fails with this.
    pub(super) sidecar_error: Option<Message>,
}

impl FileGroup {
    /// A group that has no files yet.
    pub(super) fn empty(id: String, layout: &Layout) -> Self {
        Self {
            id,
            captures: Captures::new(),
            fields: vec![None; layout.fields.len()],
            sidecars: vec![None; layout.sidecars.len()],
            named_by_table: None,
            sidecar_error: None,
        }
    }

    /// Every file of every field, and then the sidecars. A file that holds several fields comes once for each.
    pub(super) fn files(&self) -> impl Iterator<Item = &ListedFile> {
        let of_fields = self.fields.iter().flatten().flat_map(FieldFiles::iter);
        of_fields.chain(self.sidecars.iter().flatten())
    }

    /// The files of the layout's first field.
    pub(super) fn first_field(&self) -> Option<&FieldFiles> {
        self.fields.first()?.as_ref()
    }
}
