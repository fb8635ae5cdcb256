//! What a plan's graph starts from, and getting it.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use patchlens_compute::{Buffers, DType, Element, Graph, Isa, Tensor, ValueId, with_element};
use patchlens_dataset::Field;
use patchlens_formats::{Read, Selection};
use web_time::Instant;

use crate::{Error, Result, Timings};

pub enum Input {
    Read(FieldRead),
    /// Numbers that the planner worked out itself.
    Given(Tensor),
}

pub struct FieldRead {
    pub name: String,
    pub field: Arc<Field>,
    pub selection: Selection,
    pub(crate) guards: Vec<Guard>,
}

/// The label ids that the recipe can keep.
#[derive(Clone)]
pub(crate) struct Guard {
    pub(crate) ids: RangeInclusive<i64>,
    /// One more that it can.
    pub(crate) also: Option<i64>,
    /// What would become of another, and the cure.
    pub(crate) otherwise: String,
}

impl Guard {
    /// `None` if `dtype` holds any id that a recipe can make.
    pub(crate) fn of_cast(dtype: DType) -> Option<Self> {
        let [low, high] = match dtype {
            DType::Bool | DType::Int64 => return None,
            DType::Float16 => [-2048, 2048],
            _ => dtype.integer_range()?.map(|end| end.min(i64::MAX.into()) as i64),
        };
        Some(Self { ids: low..=high, also: None, otherwise: format!("{dtype} would change; choose a wider dtype") })
    }

    pub(crate) fn check(&self, ids: &Tensor) -> Result<(), String> {
        let [low, high] = [*self.ids.start(), *self.ids.end()].map(i128::from);
        if ids.dtype().integer_range().is_some_and(|[least, most]| low <= least && most <= high) {
            return Ok(());
        }
        let is_stray = |id: i64| !self.ids.contains(&id) && Some(id) != self.also;
        let stray = with_element!(ids.dtype(), T => ids.values::<T>().iter().position(|id| is_stray(id.to_id())));
        stray.map_or(Ok(()), |index| Err(format!("holds the id {}, which {}", ids.format(index), self.otherwise)))
    }
}

/// Gets the inputs of a plan. A reader that must await its bytes returns [`Error::Pending`].
pub trait Reader {
    /// Is told of reads that are all about to happen, so that it can fetch for them side by side.
    fn prepare(&self, _reads: &[&FieldRead]) -> Result<()> {
        Ok(())
    }

    fn read(&self, read: &FieldRead, buffers: &dyn Buffers) -> patchlens_formats::Result<Tensor> {
        Read::plan(read.field.array(), &read.selection)?.load(buffers)
    }
}

/// Reads on the calling thread.
impl Reader for () {}

/// Who reads, for which sample, and into what.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub(crate) id: &'a str,
    pub(crate) reader: &'a dyn Reader,
    pub(crate) buffers: &'a dyn Buffers,
}

/// The inputs that have been read, each with the number of its guards that it has passed.
#[derive(Default)]
pub(crate) struct Loaded {
    tensors: Vec<(Option<Tensor>, usize)>,
    pub(crate) timings: Timings,
}

impl Loaded {
    pub(crate) fn load(&mut self, inputs: &[Input], wanted: &[usize], access: Access) -> Result<()> {
        self.tensors.resize(inputs.len(), (None, 0));
        let reads = wanted
            .iter()
            .filter_map(|&input| if let Input::Read(read) = &inputs[input] { Some((input, read)) } else { None });
        let missing: Vec<&FieldRead> =
            reads.clone().filter(|(input, _)| self.tensors[*input].0.is_none()).map(|(_, read)| read).collect();
        access.reader.prepare(&missing)?;
        for (input, read) in reads {
            let (mut clock, (tensor, passed)) = (Instant::now(), &mut self.tensors[input]);
            let failed = |cause: String| Error::Sample { id: access.id.to_owned(), cause: cause.into() };
            let tensor = match tensor {
                Some(tensor) => tensor,
                None => {
                    tensor.insert(access.reader.read(read, access.buffers).map_err(|cause| failed(cause.to_string()))?)
                }
            };
            let checked = read.guards[std::mem::replace(passed, read.guards.len())..]
                .iter()
                .try_for_each(|guard| guard.check(tensor));
            checked.map_err(|cause| failed(format!("`{}` {cause}", read.name)))?;
            self.timings.lap(format!("read {}", read.name), &mut clock);
        }
        Ok(())
    }

    /// An input that has been loaded.
    pub(crate) fn get<'a>(&'a self, inputs: &'a [Input], input: usize) -> Option<&'a Tensor> {
        match &inputs[input] {
            Input::Given(tensor) => Some(tensor),
            Input::Read(_) => self.tensors.get(input)?.0.as_ref(),
        }
    }

    /// Hands over every read that has been loaded, and copies of the `wanted` given inputs.
    pub(crate) fn take(&mut self, inputs: &[Input], wanted: &[usize]) -> Vec<Option<Tensor>> {
        let take = |(number, (input, (tensor, _))): (usize, (&Input, &mut (Option<Tensor>, usize)))| match input {
            Input::Given(given) => wanted.contains(&number).then(|| given.clone()),
            Input::Read(_) => tensor.take(),
        };
        inputs.iter().zip(&mut self.tensors).enumerate().map(take).collect()
    }

    /// Computes one node on the CPU, and keeps the inputs.
    pub(crate) fn evaluate(
        &mut self,
        graph: &Graph,
        inputs: &[Input],
        node: ValueId,
        access: Access,
    ) -> Result<Tensor> {
        self.load(inputs, &graph.inputs_used(&[node]), access)?;
        let (mut clock, lent) =
            (Instant::now(), (0..inputs.len()).map(|input| self.get(inputs, input).map(Cow::Borrowed)).collect());
        let value = graph.evaluate(Isa::best(), lent, &[node], access.buffers, |_| {}).values.remove(0);
        self.timings.lap("steps whose values a draw or a shape needs", &mut clock);
        Ok(value)
    }
}
