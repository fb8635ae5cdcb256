//! The inputs from which a plan's graph starts, and loading them.
//!
//! Most inputs are loaded after planning. Some are needed during it, by a step whose draw or shape depends on values,
//! and those are kept so that nothing is read twice.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::{Buffers, Graph, Isa, Tensor, ValueId};
use patchlens_dataset::Field;
use patchlens_formats::{ArrayRead, InflatedFiles, Selection};
use patchlens_hint::Message;
use web_time::Instant;

use super::generated::GeneratedArray;
use super::guard::{LabelDemand, ReadGuard};
use crate::{Error, Result, Timings};

/// One input of a plan's graph.
pub enum Input {
    Read(FieldRead),
    /// Numbers that the planner worked out itself.
    Given(Tensor),
    /// Numbers that are made when they are loaded.
    Generated(GeneratedArray),
}

impl Input {
    pub(super) fn as_read(&self) -> Option<&FieldRead> {
        if let Self::Read(read) = self { Some(read) } else { None }
    }
}

/// A box to read from one of the sample's fields.
pub struct FieldRead {
    /// The dataset's name for the field.
    pub name: String,
    pub field: Arc<Field>,
    pub selection: Selection,
    /// Whether this is a block of a pass over a whole field. It is read once, and a reader should keep nothing of it.
    pub is_streamed: bool,
    /// The checks that what is read must pass.
    pub(crate) guards: Vec<ReadGuard>,
    pub(crate) demand: LabelDemand,
}

impl FieldRead {
    /// Whether the field has a channel for each class, and some step relies on that.
    pub(crate) fn takes_channels_for_classes(&self) -> bool {
        self.field.is_one_hot() && (self.demand == LabelDemand::Encoding || self.selection.fold.is_some())
    }

    /// The position of the field's channels among the axes of what is read.
    pub(super) fn channel_axis(&self) -> Option<usize> {
        let channel_axis = self.field.geometry.axis('c')?;
        self.selection.order.iter().position(|&axis| axis == channel_axis)
    }
}

/// Does a plan's reads. `()` is the reader that simply reads on the calling thread.
pub trait Reader {
    /// Announces reads that are all about to happen, so that their bytes can be fetched concurrently. A reader that
    /// must await the bytes returns [`Error::Pending`].
    fn prepare(&self, _reads: &[&FieldRead]) -> Result<()> {
        Ok(())
    }

    fn read(&self, read: &FieldRead, buffers: &dyn Buffers) -> patchlens_formats::Result<Tensor> {
        if read.field.encoding().is_some() {
            return read.field.read_labels(&read.name, &read.selection, buffers);
        }
        ArrayRead::plan(read.field.array(), &read.selection)?.load(buffers)
    }
}

impl Reader for () {}

/// What is needed to load an input, besides the input itself.
#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'a> {
    /// The id of the sample, for errors.
    pub(crate) sample_id: &'a str,
    pub(crate) reader: &'a dyn Reader,
    pub(crate) buffers: &'a dyn Buffers,
}

/// The inputs of one plan that have been read so far.
#[derive(Default)]
pub(crate) struct LoadedInputs {
    /// One for each of the plan's inputs.
    states: Vec<ReadState>,
    pub(crate) timings: Timings,
    /// The gzipped files that were read for facts of the sample, and from which the patch will be read too.
    pub(super) inflated_files: InflatedFiles,
}

#[derive(Default)]
struct ReadState {
    /// `None` before the read, after it has been handed over, and for an input that is given.
    tensor: Option<Tensor>,
    /// How many of the read's guards have been checked. Later steps may add more.
    checked_guards: usize,
    /// The demand on the read that has been checked. Later steps may raise it.
    checked_demand: LabelDemand,
}

impl ReadState {
    /// Does the read unless it has been done, and checks the guards that are new.
    fn load(&mut self, read: &FieldRead, context: ReadContext) -> Result<()> {
        let tensor = match &mut self.tensor {
            Some(tensor) => tensor,
            unread => {
                let values = context.reader.read(read, context.buffers);
                unread.insert(values.map_err(|error| Error::of_sample(context.sample_id, error.into()))?)
            }
        };
        let about_sample = |cause: Message| Error::Sample {
            id: context.sample_id.to_owned(),
            cause: Message::from(format!("`{}` ", read.name)).then(cause),
        };
        if read.demand > self.checked_demand {
            read.demand.check(read, tensor).map_err(Message::from).map_err(about_sample)?;
            self.checked_demand = read.demand;
        }
        let new_guards = &read.guards[self.checked_guards..];
        self.checked_guards = read.guards.len();
        for ReadGuard { guard, channels } in new_guards {
            guard.check(tensor, channels.as_ref()).map_err(about_sample)?;
        }
        Ok(())
    }
}

impl LoadedInputs {
    /// Loads the inputs at the indices `wanted`.
    pub(crate) fn load(&mut self, inputs: &[Input], wanted: &[usize], context: ReadContext) -> Result<()> {
        self.states.resize_with(inputs.len(), ReadState::default);
        let missing = wanted.iter().filter(|&&input| self.states[input].tensor.is_none());
        let missing_reads: Vec<&FieldRead> = missing.filter_map(|&input| inputs[input].as_read()).collect();
        context.reader.prepare(&missing_reads)?;
        for &input in wanted {
            let state = &mut self.states[input];
            let mut clock = Instant::now();
            match &inputs[input] {
                Input::Read(read) => {
                    state.load(read, context)?;
                    self.timings.lap(format!("read {}", read.name), &mut clock);
                }
                Input::Generated(array) => {
                    state.tensor.get_or_insert_with(|| array.make(context.buffers));
                    self.timings.lap(format!("generate: {}", array.step_name), &mut clock);
                }
                Input::Given(_) => {}
            }
        }
        Ok(())
    }

    /// The tensor of one input, if it is given or has been loaded.
    pub(crate) fn get<'a>(&'a self, inputs: &'a [Input], input: usize) -> Option<&'a Tensor> {
        match &inputs[input] {
            Input::Given(tensor) => Some(tensor),
            Input::Read(_) | Input::Generated(_) => self.states.get(input)?.tensor.as_ref(),
        }
    }

    /// Moves out every loaded input, and copies the [`Input::Given`] tensors at the indices `wanted`. The result is
    /// indexed like `inputs`.
    pub(crate) fn take(&mut self, inputs: &[Input], wanted: &[usize]) -> Vec<Option<Tensor>> {
        let mut tensors = Vec::with_capacity(inputs.len());
        for (number, (input, state)) in inputs.iter().zip(&mut self.states).enumerate() {
            tensors.push(match input {
                Input::Read(_) | Input::Generated(_) => state.tensor.take(),
                Input::Given(given) if wanted.contains(&number) => Some(given.clone()),
                Input::Given(_) => None,
            });
        }
        tensors
    }

    /// Computes one node on the CPU. The inputs that it needs stay loaded.
    pub(crate) fn evaluate(
        &mut self,
        graph: &Graph,
        inputs: &[Input],
        node: ValueId,
        context: ReadContext,
    ) -> Result<Tensor> {
        self.load(inputs, &graph.inputs_used(&[node]), context)?;
        let mut clock = Instant::now();
        let borrowed = (0..inputs.len()).map(|input| self.get(inputs, input).map(Cow::Borrowed)).collect();
        let tensor = graph.evaluate(Isa::best(), borrowed, &[node], context.buffers, |_| {}).values.remove(0);
        self.timings.lap("steps whose values a draw or a shape needs", &mut clock);
        Ok(tensor)
    }
}
