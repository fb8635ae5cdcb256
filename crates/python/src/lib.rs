//! `patchlens._native`, which only the package beside it uses. It holds no array arithmetic and knows no file format.

mod arrays;
mod feed;
mod runs;
mod waiting;

use std::ffi::OsString;

use patchlens::embed;
use pyo3::prelude::*;

pyo3::import_exception!(patchlens._errors, Error);
pyo3::import_exception!(patchlens._errors, UsageError);

/// The exception with the message that the command would print.
fn raised(error: impl Into<anyhow::Error>) -> PyErr {
    let error = error.into();
    let message = format!("{error:#}");
    if embed::is_usage(&error) { UsageError::new_err(message) } else { Error::new_err(message) }
}

#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u32 {
    py.detach(|| patchlens::main(arguments)).into()
}

#[pyfunction]
fn recipe(name: &str) -> PyResult<(String, String)> {
    embed::recipe(name).map_err(raised)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        feed::Feed, feed::open, main, recipe, runs::crop, runs::list_runs, runs::statistics, runs::training_set,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
