//! Examples and batches, each as a dict and a list of its flaws.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use patchlens::embed::{self, Ids, Request};
use patchlens_compute::Tensor;
use patchlens_recipe::{self as recipe, Batch, Example, Pass, default_threads};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Arrays, lend, to_numpy};
use crate::raised;
use crate::waiting::{noted, receive};

/// Each flaw comes with the id of its sample.
type Flawed<'py> = (Bound<'py, PyDict>, Vec<(String, String)>);

#[derive(FromPyObject)]
enum IdList {
    File(PathBuf),
    Listed(Vec<String>),
}

#[derive(FromPyObject)]
pub(crate) struct Arguments {
    source: PathBuf,
    files: Vec<String>,
    layout: Option<String>,
    conditions: Vec<String>,
    lists: Vec<(IdList, bool)>,
    recipe: (String, String),
    settings: Vec<String>,
    seed: u64,
    skips: bool,
}

#[pyfunction]
pub(crate) fn open(py: Python, arguments: Arguments) -> PyResult<(Feed, Vec<String>)> {
    let Arguments { source, files, layout, conditions, lists, recipe, settings, seed, skips } = arguments;
    let list = |(list, excludes)| match list {
        IdList::File(path) => (Ids::File(path), excludes),
        IdList::Listed(ids) => (Ids::Listed(ids), excludes),
    };
    let request = Request {
        source,
        files,
        layout,
        conditions,
        lists: lists.into_iter().map(list).collect(),
        recipe,
        settings,
        seed,
        skips,
    };
    noted(py, || embed::feed(request).map(|feed| Feed(feed.into())))
}

#[pyclass(frozen)]
#[derive(Clone)]
pub(crate) struct Feed(Arc<recipe::Feed>);

impl Feed {
    fn dict<'py, T: IntoPyObject<'py>>(
        &self,
        py: Python<'py>,
        id: T,
        tensors: IndexMap<String, Tensor>,
        texts: IndexMap<String, T>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        dict.set_item("id", id)?;
        tensors.into_iter().try_for_each(|(name, tensor)| dict.set_item(name, to_numpy(py, tensor, Some(&self.0))?))?;
        texts.into_iter().try_for_each(|(name, text)| dict.set_item(name, text))?;
        Ok(dict)
    }

    fn of_example<'py>(&self, py: Python<'py>, example: Example) -> PyResult<Flawed<'py>> {
        let flaws = example.flaws.into_iter().map(|flaw| (example.id.clone(), flaw)).collect();
        Ok((self.dict(py, example.id, example.tensors, example.texts)?, flaws))
    }

    fn of_batch<'py>(&self, py: Python<'py>, batch: Batch) -> PyResult<Flawed<'py>> {
        let flaws = batch.flaws.into_iter().map(|(row, flaw)| (batch.ids[row].clone(), flaw)).collect();
        Ok((self.dict(py, batch.ids, batch.tensors, batch.texts)?, flaws))
    }
}

#[derive(FromPyObject)]
struct PassArguments {
    epoch: u64,
    shuffle: bool,
    rank: u64,
    ranks: u64,
    batch_size: NonZeroUsize,
    span: [u64; 2],
    threads: Option<NonZeroUsize>,
    prefetch: NonZeroUsize,
    collates: bool,
}

#[pymethods]
impl Feed {
    fn __len__(&self) -> usize {
        self.0.example_count() as usize
    }

    fn digest(&self, py: Python) -> PyResult<u64> {
        py.detach(|| self.0.digest()).map_err(raised)
    }

    fn is_in_use(&self) -> bool {
        self.0.is_in_use()
    }

    fn example<'py>(&self, py: Python<'py>, epoch: u64, index: u64) -> PyResult<Flawed<'py>> {
        self.of_example(py, py.detach(|| self.0.example(epoch, index)).map_err(raised)?)
    }

    fn collate<'py>(&self, py: Python<'py>, rows: Vec<(String, Arrays<'py>)>) -> PyResult<Flawed<'py>> {
        let mut lent = Vec::new();
        for (id, arrays) in &rows {
            lent.push((
                id.clone(),
                arrays.iter().map(|(name, array)| Ok((name.clone(), lend(array)?))).collect::<PyResult<_>>()?,
            ));
        }
        self.of_batch(py, py.detach(|| self.0.collate(lent)).map_err(raised)?)
    }

    fn stream(&self, arguments: PassArguments) -> Stream {
        let PassArguments { epoch, shuffle, rank, ranks, batch_size, span, threads, prefetch, collates } = arguments;
        let pass = Pass {
            epoch,
            shuffle,
            rank,
            ranks,
            batch_size,
            span,
            threads: threads.unwrap_or_else(default_threads),
            prefetch,
        };
        let made = self.0.clone().stream(pass, move |examples, buffers| match collates {
            true => Batch::collate(examples, buffers).map(|batch| Made::Batch(batch.into())),
            false => Ok(Made::Examples(examples)),
        });
        Stream { feed: self.clone(), made: made.into() }
    }
}

enum Made {
    Batch(Box<Batch>),
    Examples(Vec<Example>),
}

#[pyclass(frozen)]
struct Stream {
    feed: Feed,
    made: Mutex<recipe::Stream<Made>>,
}

#[pymethods]
impl Stream {
    /// The next batch alone, or else its examples.
    fn take<'py>(&self, py: Python<'py>) -> PyResult<Vec<Flawed<'py>>> {
        let next = |patience| self.made.lock().unwrap_or_else(PoisonError::into_inner).batches.recv_timeout(patience);
        match receive(py, next)?.map_err(raised)? {
            Made::Batch(batch) => Ok(vec![self.feed.of_batch(py, *batch)?]),
            Made::Examples(examples) => examples.into_iter().map(|example| self.feed.of_example(py, example)).collect(),
        }
    }
}
