//! A group of files that belong together, such as an image, its mask and its caption.
//!
//! Usually a group is one sample. Several samples share a group if its files hold many samples (in rows, or under
//! nested paths), or if several rows of a table name its files.

use patchlens_hint::Message;
use serde::{Deserialize, Serialize};

use super::file::{FieldFiles, ListedFile};
use crate::Layout;
use crate::layout::Captures;

#[derive(Serialize, Deserialize)]
pub(super) struct FileGroup {
    pub(super) id: String,
    /// What the patterns captured from the files' names, without empty values.
    pub(super) captures: Captures,
    /// For each of the layout's fields, in order, its files if they exist.
    pub(super) fields: Vec<Option<FieldFiles>>,
    /// For each of the layout's sidecars, in order, its file if it exists. A sidecar is a small file with the value of
    /// a column, such as a caption.
    pub(super) sidecars: Vec<Option<ListedFile>>,
    /// Set if a table names the group but the source has no files for it. It is the start of the error message, such as
    /// `labels.csv:7 names a.png, which`.
    pub(super) missing_file_error_prefix: Option<String>,
    /// Why one of the sidecars cannot be read. Opening any field of the group then fails with this.
    pub(super) sidecar_error: Option<Message>,
}

impl FileGroup {
    /// A group that has no files yet.
    pub(super) fn empty(id: String, layout: &Layout) -> Self {
        Self {
            id,
            captures: Captures::default(),
            fields: vec![None; layout.fields.len()],
            sidecars: vec![None; layout.sidecars.len()],
            missing_file_error_prefix: None,
            sidecar_error: None,
        }
    }

    /// Every file of every field, and then the sidecars. A file that holds several fields comes once for each.
    pub(super) fn files(&self) -> impl Iterator<Item = &ListedFile> {
        let of_fields = self.fields.iter().flatten().flat_map(FieldFiles::iter);
        of_fields.chain(self.sidecars.iter().flatten())
    }

    /// The files of the layout's first field. That field represents the group when a layout is detected, and in
    /// messages.
    pub(super) fn first_field(&self) -> Option<&FieldFiles> {
        self.fields.first()?.as_ref()
    }
}
