//! A field that is missing or damaged, which must not hide the other fields of its sample.

use std::sync::Arc;

use patchlens_dataset::{Dataset, Error, Field};
use patchlens_hint::Message;

use crate::failure::{Failure, Result};
use crate::wording::for_page;

/// A field that a picture goes without, and why.
pub(crate) struct UnreadableField {
    name: String,
    cause: Message,
}

impl UnreadableField {
    /// Fails if `error` is an outage. That says nothing about the field, so the whole request must be tried again.
    pub(crate) fn new(name: &str, error: Error) -> Result<Self> {
        if error.is_outage() { Err(error.into()) } else { Ok(Self { name: name.into(), cause: error.message() }) }
    }

    /// A sentence for the user.
    pub(crate) fn text(&self) -> String {
        format!("`{}` is not shown: {}", self.name, for_page(&self.cause))
    }
}

impl From<UnreadableField> for Failure {
    fn from(field: UnreadableField) -> Self {
        Self(field.cause)
    }
}

/// Opens a field, and checks that its file is whole. It is `None` if it is optional and the sample lacks it.
pub(crate) fn checked_field(dataset: &dyn Dataset, sample: usize, name: &str) -> Result<Option<Arc<Field>>, Error> {
    let Some(field) = dataset.field(sample, name)? else { return Ok(None) };
    field.check()?;
    Ok(Some(field))
}
