//! What `--with` names: a table of columns, or a second source that is to be one more field.

use std::path::{Path, PathBuf};

use patchlens_dataset::Addition;

use super::{Location, WaitListener};
use crate::Result;

/// Something to join to a dataset, which has not been opened yet.
#[derive(Clone, Debug)]
pub struct Join {
    /// The name of the field. Without one, the location is a table.
    pub field: Option<String>,
    pub location: PathBuf,
}

/// Reads `NAME=PATH` or `TABLE`. A path with an equals sign of its own, such as `lr=0.1/folds.csv`, is a table if it
/// exists.
impl From<&str> for Join {
    fn from(text: &str) -> Self {
        match text.split_once('=') {
            Some((name, location)) if !name.contains(['/', '\\']) && !Path::new(text).is_file() => {
                Self { field: Some(name.into()), location: location.into() }
            }
            _ => Self { field: None, location: text.into() },
        }
    }
}

impl Join {
    pub fn open(&self, on_wait: WaitListener) -> Result<Addition> {
        Ok(Addition { field: self.field.clone(), source: Location::open(&self.location, &[], on_wait)?.source })
    }
}
