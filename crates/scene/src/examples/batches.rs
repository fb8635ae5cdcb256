//! Makes batches for the Batch tab and for export. They are always computed on the CPU, so that their bytes are those
//! of `patchlens run`.

use std::cell::RefCell;
use std::io::Cursor;
use std::rc::Rc;

use patchlens_compute::{DType, Fresh, Tensor};
use patchlens_dataset::statistics::Tally;
use patchlens_engine::internal::{ExampleIndex, ScheduledExample, SkipPolicy};
use patchlens_formats::shape_text;
use patchlens_protocol::request::MakeBatch;
use patchlens_protocol::{
    BadSample, BatchCheck, BatchInfo, BatchJob, BatchPackaging, BatchRow, PatchJob, TensorInfo, TextOutput,
};
use patchlens_recipe::{Batch, Example, Recipe, RowWarning};
use patchlens_view::size_text;
use web_time::{Instant, SystemTime};

use super::fetching_reader::{FetchingReader, fingerprint, without_location};
use super::task::{ExampleTask, ReadCaching, milliseconds_since};
use crate::failure::{Failure, Result};
use crate::recipes;
use crate::response::{Buffer, WithBuffers};
use crate::samples::Samples;
use crate::samples::listing::MAX_SHOWN_VALUES;
use crate::wording::for_page;

/// Up to three copies of a batch are in memory while it is sent to the page, and a worker has 4 GB at most.
const MAX_BATCH_BYTES: usize = 768 << 20;

/// Each member of a tar file is padded to a multiple of this.
const TAR_BLOCK_BYTES: usize = 512;

/// Caches the last batch's index of examples. If a recipe cuts a grid of patches, building the index has to open every
/// sample.
#[derive(Default)]
pub(crate) struct ExampleIndexCache(RefCell<Option<CachedIndex>>);

struct CachedIndex {
    /// A hash of the recipe and the samples.
    key: u64,
    index: Rc<ExampleIndex>,
}

impl ExampleIndexCache {
    fn get_or_make(&self, samples: &Samples, recipe: &Recipe, job: &BatchJob) -> Result<Rc<ExampleIndex>> {
        let key = fingerprint((&job.recipe, &job.samples));
        if let Some(cached) = &*self.0.borrow()
            && cached.key == key
        {
            return Ok(cached.index.clone());
        }
        // A bad sample counts as one example, so that only its own batch fails.
        let index = Rc::new(ExampleIndex::new(samples.dataset(), recipe, job.samples.clone(), SkipPolicy::LeaveOut)?);
        self.0.replace(Some(CachedIndex { key, index: index.clone() }));
        Ok(index)
    }
}

/// The examples that one batch is to have.
struct Schedule {
    /// It is empty if the epoch has no such batch.
    examples: Vec<ScheduledExample>,
    batch_count: u64,
}

impl Schedule {
    fn new(index: &ExampleIndex, job: &BatchJob) -> Self {
        let order = index.epoch_order(job.seed, job.epoch, job.shuffle.into());
        let batch_size = job.size as u64;
        let first_position = job.number.saturating_mul(batch_size);
        let positions = first_position..index.example_count().min(first_position.saturating_add(batch_size));
        Self {
            examples: positions.map(|position| order.at(position)).collect(),
            batch_count: index.example_count().div_ceil(batch_size),
        }
    }
}

/// The examples of one batch, before they are collated.
struct Uncollated {
    examples: Vec<Example>,
    rows: Vec<BatchRow>,
    /// Which batch of its epoch this is.
    number: u64,
    batch_count: u64,
    /// How long the examples took, with any fetching.
    milliseconds: f64,
}

/// One example as an npz file, in the form of a batch of one.
pub(crate) async fn export_example(samples: &Samples, job: &PatchJob) -> Result<WithBuffers<BatchInfo>> {
    let task = ExampleTask::new(samples, job, ReadCaching::Keep).await?;
    let started = Instant::now();
    let uncollated = Uncollated {
        examples: vec![task.example().await?],
        rows: vec![BatchRow { sample: job.sample, example: task.address.example }],
        number: 0,
        batch_count: 1,
        milliseconds: milliseconds_since(started),
    };
    collate_and_package(uncollated, BatchPackaging::Npz)
}

/// Finds the samples of a batch that are at fault. An error that is no sample's own, such as an outage, is returned.
pub(crate) async fn check_batch(
    samples: &Samples,
    index_cache: &ExampleIndexCache,
    job: &BatchJob,
) -> Result<BatchCheck> {
    let recipe = recipes::parse(samples, &job.recipe)?;
    let index = index_cache.get_or_make(samples, &recipe, job)?;
    let schedule = Schedule::new(&index, job);
    let mut bad_samples: Vec<BadSample> = Vec::new();
    for ScheduledExample { sample, address } in schedule.examples {
        if bad_samples.iter().any(|bad| bad.sample == sample) {
            continue;
        }
        let reader = FetchingReader::uncached(samples);
        let Err(error) = reader.example(&recipe, samples.dataset(), sample, address).await else { continue };
        if error.sample_at_fault().is_none() {
            return Err(without_location(error));
        }
        let id = samples.dataset().entry(sample)?.id;
        bad_samples.push(BadSample { sample, id, message: for_page(&without_location(error).0) });
    }
    Ok(BatchCheck { batch_count: schedule.batch_count, bad_samples })
}

pub(crate) async fn make_batch(
    samples: &Samples,
    index_cache: &ExampleIndexCache,
    request: &MakeBatch,
) -> Result<WithBuffers<BatchInfo>> {
    let job = &request.job;
    let recipe = recipes::parse(samples, &job.recipe)?;
    let index = index_cache.get_or_make(samples, &recipe, job)?;
    let schedule = Schedule::new(&index, job);
    let batch_count = schedule.batch_count;
    let Some(first_sample) = schedule.examples.first().map(|first| first.sample) else {
        let number = job.number;
        return Err(Failure::new(format!("there is no batch {number}: the epoch has {batch_count}, counted from 0")));
    };

    let started = Instant::now();
    let mut examples = Vec::new();
    let mut rows = Vec::new();
    let mut size_bytes = 0;
    for ScheduledExample { sample, address } in schedule.examples {
        let reader = FetchingReader::uncached(samples);
        let example = reader.example(&recipe, samples.dataset(), sample, address).await.map_err(without_location)?;
        size_bytes += example.tensors.values().map(|tensor| tensor.bytes().len()).sum::<usize>();
        if size_bytes > MAX_BATCH_BYTES {
            let limit = size_text(MAX_BATCH_BYTES as u64);
            return Err(Failure::new(format!(
                "a batch in the browser may have {limit}; use a smaller batch size, or the command line"
            )));
        }
        examples.push(example);
        rows.push(BatchRow { sample, example: address.example });
    }
    let milliseconds = milliseconds_since(started);
    let uncollated = Uncollated { examples, rows, number: job.number, batch_count, milliseconds };
    let mut batch = collate_and_package(uncollated, request.packaging)?;
    if matches!(request.packaging, BatchPackaging::DescriptionOnly) {
        let reader = FetchingReader::uncached(samples);
        let plan = reader.complete(|| recipe.check(samples.dataset(), first_sample, &reader)).await?;
        let notes = recipe.notes(samples.dataset(), &job.samples, &plan)?;
        batch.reply.warnings.splice(0..0, notes.iter().map(for_page));
    }
    Ok(batch)
}

fn collate_and_package(uncollated: Uncollated, packaging: BatchPackaging) -> Result<WithBuffers<BatchInfo>> {
    let batch = Batch::collate(uncollated.examples, &Fresh)?;
    let text_output =
        |(name, values): (&String, &Vec<String>)| TextOutput { name: name.clone(), values: values.clone() };
    let warning_text = |warning: &RowWarning| format!("{}: {}", batch.ids[warning.row], for_page(&warning.message));
    let mut info = BatchInfo {
        batch_count: uncollated.batch_count,
        rows: uncollated.rows,
        tensors: Vec::new(),
        texts: batch.texts.iter().map(text_output).collect(),
        warnings: batch.warnings.iter().map(warning_text).collect(),
        milliseconds: uncollated.milliseconds,
    };
    let buffers = match packaging {
        BatchPackaging::DescriptionOnly => {
            info.tensors = tensor_infos(&batch);
            Vec::new()
        }
        BatchPackaging::Npz => vec![Buffer::Bytes(into_npz(batch)?)],
        BatchPackaging::TarMember => tar_member(&format!("batch-{:06}.npz", uncollated.number), into_npz(batch)?)?,
    };
    Ok(WithBuffers { reply: info, buffers })
}

/// Consumes the batch, so that its memory is free again before the file is copied out of the worker.
fn into_npz(batch: Batch) -> Result<Vec<u8>> {
    Ok(batch.write_npz(Cursor::new(Vec::new()))?.into_inner())
}

/// The header, the contents and the padding of one member of a tar file.
fn tar_member(name: &str, contents: Vec<u8>) -> Result<Vec<Buffer>> {
    let since_1970 = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let mut header = tar::Header::new_ustar();
    header.set_path(name)?;
    header.set_size(contents.len() as u64);
    header.set_mode(0o644);
    header.set_mtime(since_1970.as_secs());
    header.set_cksum();
    let padding = vec![0; contents.len().next_multiple_of(TAR_BLOCK_BYTES) - contents.len()];
    Ok(vec![Buffer::Bytes(header.as_bytes().to_vec()), Buffer::Bytes(contents), Buffer::Bytes(padding)])
}

fn tensor_infos(batch: &Batch) -> Vec<TensorInfo> {
    let mut infos = Vec::new();
    for (name, tensor) in &batch.tensors {
        let statistics = Tally::of_image(tensor, tensor.len() as u64, None).finish();
        infos.push(TensorInfo {
            name: name.clone(),
            shape: shape_text(tensor.shape()),
            dtype: tensor.dtype(),
            size_bytes: tensor.bytes().len() as u64,
            min: statistics.min,
            max: statistics.max,
            mean: statistics.mean,
            std: statistics.std,
            non_finite: statistics.non_finite,
            values: values_text(tensor),
            data_shares: batch.data_shares.get(name).cloned().unwrap_or_default(),
        });
    }
    infos
}

/// The values as text, if the tensor is a short list or a small table of integers, such as tokens. A table gets one
/// line for each row. So does a batch of affines, in which semicolons part the rows of each matrix.
fn values_text(tensor: &Tensor) -> Option<String> {
    if tensor.len() > MAX_SHOWN_VALUES {
        return None;
    }
    let texts: Vec<String> = (0..tensor.len()).map(|index| tensor.format(index)).collect();
    let joined = |texts: &[String], len: usize, separator: &str| -> Vec<String> {
        texts.chunks(len.max(1)).map(|group| group.join(separator)).collect()
    };
    let lines = match *tensor.shape() {
        [] | [_] => joined(&texts, tensor.len(), " "),
        [_, columns] if !tensor.dtype().is_float() => joined(&texts, columns, " "),
        [_, rows @ 4, columns @ 4] if tensor.dtype() == DType::Float64 => {
            joined(&joined(&texts, columns, " "), rows, "; ")
        }
        _ => return None,
    };
    Some(lines.join("\n"))
}
