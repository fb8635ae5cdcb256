//! Working out a fact by computing a value a block at a time, and keeping it in the dataset's cache.
//!
//! The cache also holds a survey that was interrupted. A browser's worker is interrupted at each block, to await its
//! bytes, and when it plans again the survey goes on from there.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::parts::{
    ClassCells, ClassCoding, ClassCounts, ExactMoments, PercentileSearch, SetCounts, mark_above, mark_non_zero,
};
use patchlens_compute::{Groups, Isa, Moments, Tensor};
use patchlens_dataset::facts::{CachedFact, LabelCounts};
use web_time::Instant;

use super::blocks::{Block, Blocks};
use super::bounding_box;
use super::class_voxel::classifier_of;
use super::masked::with_nan_outside;
use super::subject::Subject;
use crate::plan::emit::Emitter;
use crate::plan::inputs::Input;
use crate::plan::value::Value;
use crate::plan::value_error::ValueResult;

/// What is asked of a [`Subject`]. Floats are given by their bits.
#[derive(Clone, Copy, Hash)]
pub(super) enum Question {
    Moments {
        group_axis: Option<usize>,
        skips_nan: bool,
    },
    Percentiles([u64; 2]),
    /// The box of the elements that exceed a float32.
    BoxAbove(u32),
    /// Where the labels lie, by segments along an axis.
    LabelCounts {
        axis: usize,
        segment_len: u8,
    },
    /// Where each class lies. Any channels of classes are the subject's last axis.
    Classes(ClassCoding),
}

/// The answer to a [`Question`].
#[derive(Clone)]
pub(super) enum Fact {
    Moments(Vec<Moments>),
    Percentiles(Option<[f32; 2]>),
    Box(Option<Vec<Range<usize>>>),
    LabelCounts(Arc<LabelCounts>),
    /// `None` if the classes are too many to count.
    Classes(Option<Arc<[ClassCells]>>),
    /// The value comes from labels that hold probabilities. A block of them without any would be rounded to ids, so
    /// they must be read whole.
    NeedsWholeValue,
}

/// What a survey has found in the blocks so far.
enum Tally {
    Moments { sums: ExactMoments, group_axis: Option<usize>, skips_nan: bool },
    Percentiles(PercentileSearch),
    BoxAbove { counts: SetCounts, threshold: f32 },
    LabelCounts(SetCounts),
    Classes { counts: ClassCounts, channel_axis: Option<usize> },
}

enum Survey {
    Unfinished { tally: Tally, next_block: u64 },
    Finished(Fact),
}

impl Emitter<'_> {
    /// The answer to a question, from the cache or else from a survey.
    pub(super) fn fact(&mut self, subject: &Subject, question: Question) -> ValueResult<Fact> {
        let mut clock = Instant::now();
        let key = self.key_of(subject, question);
        let fact = self.holding_inflated_files(|emitter| {
            emitter.sample.dataset.facts().update(key, |survey| {
                let start = || Survey::Unfinished { tally: Tally::new(question, &subject.value), next_block: 0 };
                emitter.finish_survey(survey.get_or_insert_with(|| Box::new(start())), subject)
            })
        });
        self.loaded.timings.lap("facts of the sample", &mut clock);
        fact
    }

    /// Does reads for a fact. The patch is read from the same files next, so gzipped ones stay inflated with the plan.
    pub(super) fn holding_inflated_files<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut files = std::mem::take(&mut self.loaded.inflated_files);
        let result = files.hold_during(|| work(self));
        self.loaded.inflated_files = files;
        result
    }

    /// Takes a survey to its end. After an error it is still valid, and can be taken further.
    fn finish_survey(&self, survey: &mut Survey, subject: &Subject) -> ValueResult<Fact> {
        let (tally, next_block) = match survey {
            Survey::Finished(fact) => return Ok(fact.clone()),
            Survey::Unfinished { tally, next_block } => (tally, next_block),
        };
        let whole_axis = if let Tally::Classes { channel_axis, .. } = tally { *channel_axis } else { None };
        let blocks = Blocks::of(&subject.value, whole_axis);
        let fact = loop {
            let Some(block) = blocks.get(*next_block) else {
                match tally.end_pass().map_err(|error| self.fault_of_sample(error))? {
                    Some(fact) => break fact,
                    None => *next_block = 0,
                }
                continue;
            };
            let Some(elements) = self.elements_in(subject, &block, tally)? else { break Fact::NeedsWholeValue };
            tally.add(&block, &elements);
            elements.recycle(self.context.buffers);
            *next_block += 1;
        };
        *survey = Survey::Finished(fact.clone());
        Ok(fact)
    }

    /// As [`Self::compute_block`] for a subject, with NaN outside its mask.
    fn elements_in(&self, subject: &Subject, block: &Block, tally: &Tally) -> ValueResult<Option<Tensor>> {
        let Some(elements) = self.compute_block(&subject.value, block, tally)? else { return Ok(None) };
        let Some(mask) = &subject.mask else { return Ok(Some(elements)) };
        let Some(mask) = self.compute_block(mask, block, tally)? else { return Ok(None) };
        let masked = with_nan_outside(&elements, &mark_non_zero(&mask), self.context.buffers);
        elements.recycle(self.context.buffers);
        mask.recycle(self.context.buffers);
        Ok(Some(masked))
    }

    /// Computes one block of a value, in a graph of its own. It is `None` if a read of labels holds fractions.
    fn compute_block(&self, value: &Value, block: &Block, tally: &Tally) -> ValueResult<Option<Tensor>> {
        let mut emitter = Emitter::new(self.sample, self.context);
        emitter.demands.clone_from(&self.demands);
        emitter.is_surveying = true;
        let mut value = value.clone();
        for (axis, (&start, &len)) in block.start.iter().zip(&block.shape).enumerate() {
            value.geometry.narrow(axis, start as i64, len);
        }
        let node = match tally {
            Tally::LabelCounts(_) => emitter.foreground(&mut value)?,
            _ => emitter.emit(&mut value)?,
        };

        let Emitter { graph, inputs, mut loaded, context, .. } = emitter;
        let needed = graph.inputs_used(&[node]);
        loaded.load(&inputs, &needed, context)?;
        let tensors = loaded.take(&inputs, &needed);
        for (input, tensor) in inputs.iter().zip(&tensors) {
            if let (Input::Read(read), Some(tensor)) = (input, tensor)
                && read.field.encoding().is_some()
                && read.field.check_whole_numbers(tensor).is_err()
            {
                return Ok(None);
            }
        }
        let tensors = tensors.into_iter().map(|tensor| tensor.map(Cow::Owned)).collect();
        Ok(graph.evaluate(Isa::best(), tensors, &[node], context.buffers, |_| {}).values.pop())
    }
}

impl Tally {
    fn new(question: Question, value: &Value) -> Self {
        let shape = &value.shape()[..];
        match question {
            Question::Moments { group_axis, skips_nan } => {
                Self::Moments { sums: ExactMoments::default(), group_axis, skips_nan }
            }
            Question::Percentiles(percents) => Self::Percentiles(PercentileSearch::new(percents.map(f64::from_bits))),
            Question::BoxAbove(threshold) => {
                Self::BoxAbove { counts: SetCounts::new(shape, &[], 1), threshold: f32::from_bits(threshold) }
            }
            Question::LabelCounts { axis, segment_len } => {
                Self::LabelCounts(SetCounts::new(shape, &[axis], segment_len))
            }
            Question::Classes(coding) => {
                // A subject has no axis for a single channel.
                let has_channel_axis = matches!(coding, ClassCoding::Channels { count: 2.., .. });
                let voxel_rank = shape.len() - usize::from(has_channel_axis);
                let counts = ClassCounts::new(&shape[..voxel_rank], classifier_of(value, coding));
                Self::Classes { counts, channel_axis: has_channel_axis.then_some(voxel_rank) }
            }
        }
    }

    fn add(&mut self, block: &Block, elements: &Tensor) {
        let Block { start, shape } = block;
        match self {
            Self::Moments { sums, group_axis: None, .. } => sums.add(elements, Groups::ONE, 0),
            Self::Moments { sums, group_axis: Some(axis), .. } => {
                sums.add(elements, Groups::along(shape, *axis), start[*axis]);
            }
            Self::Percentiles(search) => search.add(elements),
            Self::BoxAbove { counts, threshold } => counts.add(start, shape, &mark_above(elements, *threshold)),
            Self::LabelCounts(counts) => counts.add(start, shape, &mark_non_zero(elements)),
            Self::Classes { counts, .. } => counts.add(start, shape, elements),
        }
    }

    /// The fact, once every block has been added. It is `None` if they must all be added again.
    fn end_pass(&mut self) -> patchlens_formats::Result<Option<Fact>> {
        Ok(Some(match self {
            Self::Moments { sums, skips_nan, .. } => Fact::Moments(sums.of_each_group(*skips_nan)),
            Self::Percentiles(search) => {
                if search.needs_another_pass() {
                    return Ok(None);
                }
                Fact::Percentiles(search.result())
            }
            Self::BoxAbove { counts, .. } => Fact::Box(bounding_box(counts)),
            Self::LabelCounts(counts) => Fact::LabelCounts(Arc::new(LabelCounts::in_memory(std::mem::take(counts))?)),
            Self::Classes { counts, .. } => Fact::Classes(counts.classes().map(Arc::from)),
        }))
    }
}

impl CachedFact for Survey {
    fn size_bytes(&self) -> usize {
        match self {
            Self::Unfinished { tally: Tally::Moments { sums, .. }, .. } => sums.size_bytes(),
            Self::Unfinished { tally: Tally::Percentiles(search), .. } => search.size_bytes(),
            Self::Unfinished { tally: Tally::BoxAbove { counts, .. } | Tally::LabelCounts(counts), .. } => {
                counts.size_bytes()
            }
            Self::Unfinished { tally: Tally::Classes { counts, .. }, .. } => counts.size_bytes(),
            Self::Finished(Fact::Classes(Some(classes))) => classes.iter().map(ClassCells::size_bytes).sum(),
            Self::Finished(Fact::Moments(moments)) => size_of_val(&moments[..]),
            Self::Finished(Fact::LabelCounts(counts)) => counts.size_bytes(),
            Self::Finished(Fact::Percentiles(_) | Fact::Box(_) | Fact::Classes(None) | Fact::NeedsWholeValue) => 0,
        }
    }
}
