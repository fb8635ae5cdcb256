//! StyleGAN runs. Each is known by the source that it was found in and by its folder there, and is read anew each time.

use std::path::PathBuf;

use patchlens::embed;
use patchlens_compute::{DType, Tensor};
use patchlens_formats::Source;
use patchlens_runs::{Crop, Run, Statistics};
use pyo3::prelude::*;

use crate::arrays::{Arrays, to_numpy};
use crate::waiting::noted;

type Notes = Vec<String>;

fn with_run<T: Send + 'static>(
    py: Python,
    (top, folder): (PathBuf, String),
    job: impl FnOnce(&dyn Source, Run) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let read = move || {
        let source = embed::source(&top)?;
        job(&*source, Run::read(&*source, &folder, &source.children(&folder)?))
    };
    Ok(noted(py, read)?.0)
}

/// Each run's folder and its JSON.
#[pyfunction]
pub(crate) fn list_runs(py: Python, top: PathBuf) -> PyResult<(Vec<(String, String)>, Notes)> {
    noted(py, move || {
        let runs = embed::runs(&top)?;
        Ok(runs.own().iter().map(|run| (run.folder.clone(), runs.json(run).to_string())).collect())
    })
}

#[pyfunction]
pub(crate) fn statistics(py: Python<'_>, run: (PathBuf, String)) -> PyResult<(Arrays<'_>, Notes)> {
    let Statistics { series, notes } = with_run(py, run, |source, run| Ok(Statistics::read(source, &run)))?;
    let array = |(name, points): (String, Vec<[f64; 4]>)| {
        Ok((name, to_numpy(py, Tensor::from_values(&[points.len(), 4], points.as_flattened()), None)?))
    };
    Ok((series.into_iter().map(array).collect::<PyResult<_>>()?, notes))
}

/// RGBA cells of the fakes at an iteration, or else of the reals.
#[pyfunction]
pub(crate) fn crop(
    py: Python<'_>,
    run: (PathBuf, String),
    iteration: Option<u64>,
    cells: [u64; 4],
) -> PyResult<Bound<'_, PyAny>> {
    let Crop { width, pixels, .. } =
        with_run(py, run, move |source, run| Ok(Crop::of_run(source, &run, iteration, cells)?))?;
    to_numpy(py, Tensor::from_bytes(DType::Uint8, &[pixels.len() / 4 / width.max(1), width, 4], &pixels), None)
}

/// Its key in the source.
#[pyfunction]
pub(crate) fn training_set(py: Python, run: (PathBuf, String)) -> PyResult<Option<String>> {
    with_run(py, run, |source, run| Ok(patchlens_runs::training_set(source, &run)))
}
