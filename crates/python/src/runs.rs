//! Reads StyleGAN training runs for `patchlens.runs`. Python keeps only where a run is, and each call reads it anew.

use std::path::PathBuf;

use patchlens_compute::{DType, Tensor};
use patchlens_engine::internal::{Location, PooledTensor, open_runs};
use patchlens_formats::Source;
use patchlens_runs::{CellRange, Crop, Run, Statistics};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::to_numpy;
use crate::waiting::{WithNotes, in_background};

const RGBA_CHANNELS: usize = 4;

/// A point of a statistic is its kimg, its seconds, its mean and its standard deviation.
const NUMBERS_PER_POINT: usize = 4;

/// Where a run is.
#[derive(FromPyObject)]
pub(crate) struct RunAddress {
    /// The path or URL that the run was found under.
    top: PathBuf,
    /// The run's folder within `top`.
    folder: String,
}

#[derive(IntoPyObject)]
pub(crate) struct ListedRun {
    folder: String,
    /// The run as `patchlens runs --json` gives it.
    json: String,
}

/// The runs in the folder `top`.
#[pyfunction]
pub(crate) fn list_runs(py: Python, top: PathBuf) -> PyResult<WithNotes<Vec<ListedRun>>> {
    in_background(py, move |on_wait, notes| {
        let runs = open_runs(&Location::open(&top, &[], on_wait)?, notes)?;
        let listed = |run: &Run| ListedRun { folder: run.folder.clone(), json: runs.json(run).to_string() };
        Ok(runs.own().iter().map(listed).collect())
    })
}

/// Each statistic of a run by its name, as an array with a row for each point.
#[pyfunction]
pub(crate) fn statistics(py: Python<'_>, run: RunAddress) -> PyResult<WithNotes<Bound<'_, PyDict>>> {
    let Statistics { series, notes, .. } = with_run(py, run, |source, run| Ok(Statistics::read(source, &run)))?;
    let arrays = PyDict::new(py);
    for (name, points) in series {
        let rows = Vec::from_iter(points.iter().map(|point| [point.kimg, point.seconds, point.mean, point.std]));
        let tensor = Tensor::from_values(&[rows.len(), NUMBERS_PER_POINT], rows.as_flattened());
        arrays.set_item(name, to_numpy(py, PooledTensor::new(tensor, None))?)?;
    }
    Ok(WithNotes { value: arrays, notes })
}

/// A block of cells, as RGBA, from the grid of fakes at an iteration, or without one from the grid of reals.
#[pyfunction]
pub(crate) fn crop(
    py: Python<'_>,
    run: RunAddress,
    iteration: Option<u64>,
    first_column: u64,
    first_row: u64,
    columns: u64,
    rows: u64,
) -> PyResult<Bound<'_, PyAny>> {
    let cells = CellRange { first_column, first_row, columns, rows };
    let crop = with_run(py, run, move |source, run| Ok(Crop::of_run(source, &run, iteration, cells)?))?;
    let height = crop.pixels.len() / RGBA_CHANNELS / crop.width.max(1);
    let tensor = Tensor::from_bytes(DType::Uint8, &[height, crop.width, RGBA_CHANNELS], &crop.pixels);
    to_numpy(py, PooledTensor::new(tensor, None))
}

/// The path within the run's `top` of what looks like its training set, if anything there does.
#[pyfunction]
pub(crate) fn training_set(py: Python, run: RunAddress) -> PyResult<Option<String>> {
    with_run(py, run, |source, run| Ok(patchlens_runs::training_set(source, &run)))
}

/// Reads a run and gives it to `job`, both in the background.
fn with_run<T: Send + 'static>(
    py: Python,
    address: RunAddress,
    job: impl FnOnce(&dyn Source, Run) -> patchlens_engine::Result<T> + Send + 'static,
) -> PyResult<T> {
    let result = in_background(py, move |on_wait, _notes| {
        let source = Location::open(&address.top, &[], on_wait)?.source;
        let run = Run::read(&*source, &address.folder, &source.children(&address.folder)?);
        job(&*source, run)
    });
    Ok(result?.value)
}
