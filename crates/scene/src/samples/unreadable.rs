//! A field that is missing or damaged, which must not hide the other fields of its sample.

use std::sync::Arc;

use patchlens_dataset::{Error, Field, Role};
use patchlens_hint::Message;

use super::Samples;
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

/// Opens a field to draw, and checks that its file is whole. It is `None` if it is optional and the sample lacks it.
pub(crate) fn checked_field(samples: &Samples, sample: usize, name: &str) -> Result<Option<Arc<Field>>, Error> {
    let opened = match samples.dataset().field(sample, name) {
        Err(error) if !error.is_outage() => Some(without_images(samples, sample, name).ok_or(error)?),
        other => other?,
    };
    let Some(field) = opened else { return Ok(None) };
    field.check()?;
    Ok(Some(field))
}

/// Labels and depths take their place from an image, and fail with it. If the sample has no image left to line up with,
/// they can be drawn as they lie.
fn without_images(samples: &Samples, sample: usize, name: &str) -> Option<Arc<Field>> {
    let files = samples.opened.files()?;
    let is_lost = |image: &str| samples.dataset().own_field(sample, image).is_err_and(|error| !error.is_outage());
    let has_lost_images =
        samples.first_field_name(Role::Image).is_some() && samples.field_names(Role::Image).all(is_lost);
    if has_lost_images && samples.field_names(Role::Image).all(|image| image != name) {
        files.field_without_images(sample, name).ok()?
    } else {
        None
    }
}
