//! The engine's driver as a Python object, which `patchlens.Dataset` wraps. It gives examples and batches as dicts.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_dataset::column_cells;
use patchlens_engine::internal::{Request, WaitListener};
use patchlens_recipe::BorrowedExample;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arrays::borrow_from_numpy;
use crate::errors::to_exception;
use crate::listing::{ListingArgument, compress};
use crate::outputs::{Outputs, SharedDriver};
use crate::request::RequestArgument;
use crate::sampler::{Sampler, SamplingArgument};
use crate::stitcher::Stitcher;
use crate::stream::{PassArgument, Stream};
use crate::waiting::{WithNotes, in_background, interruptibly};

/// Opens the source of a request, and checks its recipe. `listing` is that of an earlier driver of the request.
#[pyfunction]
#[pyo3(signature = (request, listing=None))]
pub(crate) fn open(
    py: Python,
    request: RequestArgument,
    listing: Option<ListingArgument>,
) -> PyResult<WithNotes<Driver>> {
    in_background(py, move |on_wait, notes| {
        let mut request = Request::try_from(request)?;
        let pinned_url = pinned_url(&request, on_wait.clone())?;
        if let Some(url) = &pinned_url {
            request.source.location = url.into();
        }
        let driver = if let Some(listing) = listing
            && let Some(saved) = listing.decompressed()
        {
            request.reopen(&saved, listing.adoption(), on_wait, notes)?
        } else {
            request.open(on_wait, notes)?
        };
        Ok(Driver { driver: Arc::new(driver.with_collator()), pinned_url })
    })
}

/// If the request's source is remote, a URL that gives other processes the same revision of it.
fn pinned_url(request: &Request, on_wait: WaitListener) -> patchlens_engine::Result<Option<String>> {
    match request.source.location.to_str() {
        Some(url) if patchlens_remote::is_remote(url) => {
            Ok(Some(patchlens_remote::pinned(url, move |reason| on_wait(reason))?))
        }
        _ => Ok(None),
    }
}

/// An open dataset with its recipe.
#[pyclass(frozen)]
pub(crate) struct Driver {
    driver: SharedDriver,
    /// This is `None` for a source on this computer.
    #[pyo3(get)]
    pinned_url: Option<String>,
}

/// A column of the selected samples.
#[derive(IntoPyObject)]
struct Column {
    name: String,
    /// This is `None` for text.
    dtype: Option<&'static str>,
    cells: Vec<String>,
}

impl Driver {
    /// Runs a job that reads from the source, without the GIL.
    ///
    /// A server may stall, so a remote read gets a thread of its own and Ctrl-C is heard meanwhile. A local read is too
    /// quick to be worth a thread.
    fn read<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(&SharedDriver) -> patchlens_engine::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let result = if self.pinned_url.is_some() {
            let driver = self.driver.clone();
            interruptibly(py, move || job(&driver))?
        } else {
            py.detach(|| job(&self.driver))
        };
        result.map_err(|error| to_exception(py, error))
    }
}

#[pymethods]
impl Driver {
    fn __len__(&self) -> usize {
        self.driver.example_count() as usize
    }

    /// A hash of the samples' ids.
    fn digest(&self, py: Python) -> PyResult<u64> {
        self.read(py, |driver| driver.digest())
    }

    /// A hash of the samples' columns.
    fn columns_digest(&self, py: Python) -> PyResult<u64> {
        self.read(py, |driver| driver.columns_digest())
    }

    /// A hash of the layout, if the user has written it.
    fn layout_digest(&self) -> u64 {
        self.driver.layout_digest()
    }

    /// The ids of the selected samples.
    fn ids(&self, py: Python) -> PyResult<Vec<String>> {
        self.read(py, |driver| {
            driver
                .with_samples(|dataset, samples| samples.iter().map(|&sample| Ok(dataset.entry(sample)?.id)).collect())
        })
    }

    fn columns(&self, py: Python) -> PyResult<Vec<Column>> {
        self.read(py, |driver| {
            driver.with_samples(|dataset, samples| {
                let mut columns = Vec::new();
                for name in &dataset.schema().columns {
                    let dtype = dataset.schema().numbers.get(name).map(|dtype| dtype.name());
                    columns.push(Column { name: name.clone(), dtype, cells: column_cells(dataset, samples, name)? });
                }
                Ok(columns)
            })
        })
    }

    fn sampler(&self, py: Python, sampling: SamplingArgument) -> PyResult<Sampler> {
        self.read(py, |driver| Ok(Sampler(Arc::new(driver.sampler(&sampling.into())?))))
    }

    fn stitcher(&self, py: Python, folder: PathBuf, threshold: Option<f32>, overwrite: bool) -> PyResult<Stitcher> {
        self.read(py, move |driver| Stitcher::new(driver.clone(), folder, threshold, overwrite))
    }

    /// What opening the source found out, unless it is a store, is remote, or is quickly opened again.
    fn listing<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let compressed = py.detach(|| self.driver.saved_listing().as_deref().map(compress).transpose())?;
        Ok(compressed.map(|bytes| PyBytes::new(py, &bytes)))
    }

    /// Whether a thread may hold one of the driver's locks.
    fn is_in_use(&self) -> bool {
        self.driver.is_in_use()
    }

    fn example<'py>(&self, py: Python<'py>, epoch: u64, index: u64) -> PyResult<Outputs<'py>> {
        let example = self.read(py, move |driver| driver.example(epoch, index))?;
        Outputs::of_example(py, example, &self.driver)
    }

    /// Collates examples that come from Python. There is one dict of NumPy arrays for each of the `ids`.
    fn collate<'py>(
        &self,
        py: Python<'py>,
        ids: Vec<String>,
        arrays: Vec<Bound<'py, PyDict>>,
    ) -> PyResult<Outputs<'py>> {
        // These references keep each array alive while the GIL is released, whatever becomes of its dict.
        let named_arrays = arrays.iter().map(named_items).collect::<PyResult<Vec<_>>>()?;
        let mut examples = Vec::new();
        for (id, named_arrays) in ids.into_iter().zip(&named_arrays) {
            let mut arrays = IndexMap::new();
            for (name, array) in named_arrays {
                arrays.insert(name.clone(), borrow_from_numpy(array)?);
            }
            examples.push(BorrowedExample { id, arrays });
        }
        let batch = py.detach(|| self.driver.collate(examples)).map_err(|error| to_exception(py, error))?;
        Outputs::of_batch(py, batch, &self.driver)
    }

    /// Starts making the batches of a pass.
    fn stream(&self, arguments: PassArgument) -> Stream {
        Stream::start(self.driver.clone(), &arguments)
    }
}

fn named_items<'py>(dict: &Bound<'py, PyDict>) -> PyResult<IndexMap<String, Bound<'py, PyAny>>> {
    dict.iter().map(|(name, item)| Ok((name.extract()?, item))).collect()
}
