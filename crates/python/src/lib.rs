//! `patchlens._native`, the half of the Python package that is written in Rust. Only the other half, in the folder
//! beside this one, calls it, and `_native.pyi` there has its types.
//!
//! It converts between Python's values and those of `patchlens-engine`, and releases the GIL while the engine works. It
//! holds no array arithmetic and knows no file format.

mod arrays;
mod driver;
mod errors;
mod listing;
mod outputs;
mod recipe_summary;
mod request;
mod runs;
mod sampler;
mod stitcher;
mod stream;
mod waiting;

use std::ffi::OsString;

use pyo3::prelude::*;

/// How a command ended.
#[derive(IntoPyObject)]
struct Exit {
    status: u32,
    /// For each hint in the command's error, what it is in Python.
    hints: Vec<String>,
}

/// Runs a command line of `patchlens`, whose first word is the program's name.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> Exit {
    let exit = py.detach(|| patchlens::main(arguments));
    Exit { status: exit.status.into(), hints: errors::hints_in_python(&exit.error.unwrap_or_default()) }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        driver::Driver, driver::open, main, recipe_summary::summarise_recipe, request::read_recipe, runs::crop,
        runs::list_runs, runs::statistics, runs::training_set,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
