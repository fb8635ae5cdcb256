//! Batches, on the CPU, so that their bytes are those of `patchlens run`.

use std::cell::RefCell;
use std::io::Cursor;
use std::num::NonZeroUsize;
use std::rc::Rc;

use js_sys::Date;
use patchlens_compute::{Fresh, Tensor};
use patchlens_dataset::statistics::Tally;
use patchlens_formats::shape_text;
use patchlens_protocol::{BatchInfo, BatchJob, Packing, PatchJob, Reply, TensorInfo};
use patchlens_recipe::{Batch, Epoch, Example, Order};
use patchlens_view::size_text;

use crate::fetcher::{Fetcher, fingerprint};
use crate::patches::Task;
use crate::samples::{MAX_SHOWN_VALUES, Samples};
use crate::{Failure, Parcel, Result};

/// A batch is held three times over on its way out, and a worker has 4 GB at most.
const MAX_BATCH_BYTES: usize = 768 << 20;

thread_local! {
    /// Where a recipe cuts a grid, the order takes a look at every sample.
    static ORDER: RefCell<Option<(u64, Rc<Order>)>> = const { RefCell::new(None) };
}

pub(crate) async fn example(samples: &Samples, job: &PatchJob) -> Result<Parcel> {
    let task = Task::new(samples, job, true).await?;
    let started = Date::now();
    parcel(vec![task.example().await?], vec![(job.sample, task.address.example)], [0, 1], Packing::Npz, started)
}

pub(crate) async fn batch(samples: &Samples, job: &BatchJob, packing: Packing) -> Result<Parcel> {
    let (dataset, recipe, &BatchJob { seed, epoch, shuffle, .. }) =
        (samples.dataset(), samples.recipe(&job.recipe)?, job);
    let (batch_size, threads) = (NonZeroUsize::MIN, NonZeroUsize::MIN);
    let epoch = Epoch {
        dataset,
        recipe: &recipe,
        samples: &job.samples,
        seed,
        epoch,
        shuffle,
        limit: None,
        skips: false,
        batch_size,
        threads,
        device: None,
    };
    let key = fingerprint((&job.recipe, &job.samples));
    let order = ORDER
        .take()
        .filter(|(own, _)| *own == key)
        .map_or_else(|| epoch.order().map(Rc::new), |(_, order)| Ok(order))?;
    ORDER.set(Some((key, order.clone())));

    let (count, size, turns) = (epoch.example_count(&order), job.size as u64, epoch.turns(&order));
    let (first, mut examples, mut rows, mut size_bytes) = (job.number.saturating_mul(size), Vec::new(), Vec::new(), 0);
    if first >= count {
        return Err(Failure(format!(
            "there is no batch {}: the epoch has {}, counted from 0",
            job.number,
            count.div_ceil(size)
        )));
    }
    let started = Date::now();
    for (sample, address) in (first..count.min(first + size)).map(turns) {
        let example = Fetcher::new(None).example(&recipe, dataset, sample, address).await?;
        size_bytes += example.tensors.values().map(|tensor| tensor.bytes().len()).sum::<usize>();
        if size_bytes > MAX_BATCH_BYTES {
            let limit = size_text(MAX_BATCH_BYTES as u64);
            return Err(Failure(format!(
                "a batch in the browser may have {limit}; use a smaller batch size, or the command line"
            )));
        }
        examples.push(example);
        rows.push((sample, address.example));
    }
    parcel(examples, rows, [job.number, count.div_ceil(size)], packing, started)
}

fn parcel(
    examples: Vec<Example>,
    rows: Vec<(usize, u64)>,
    [number, batches]: [u64; 2],
    packing: Packing,
    started: f64,
) -> Result<Parcel> {
    let milliseconds = Date::now() - started;
    let batch = Batch::collate(examples, &Fresh)?;
    let described = batch.tensors.iter().filter(|_| packing == Packing::Nothing);
    let info = BatchInfo {
        batches,
        rows,
        milliseconds,
        tensors: described.map(|(name, tensor)| describe(name, tensor, batch.fills.get(name))).collect(),
        texts: batch.texts.clone().into_iter().collect(),
        flaws: batch.flaws.iter().map(|(row, flaw)| format!("{}: {flaw}", batch.ids[*row])).collect(),
    };
    if packing == Packing::Nothing {
        return Ok((Reply::Batch(info), Vec::new()));
    }
    let npz = batch.write_npz(Cursor::new(Vec::new()))?.into_inner();
    drop(batch);
    let (mut header, padding) = (tar::Header::new_ustar(), vec![0; npz.len().next_multiple_of(512) - npz.len()]);
    header.set_path(format!("batch-{number:06}.npz"))?;
    header.set_size(npz.len() as u64);
    header.set_mode(0o644);
    header.set_mtime((Date::now() / 1e3) as u64);
    header.set_cksum();
    let parts: &[&[u8]] = if packing == Packing::Npz { &[&npz] } else { &[header.as_bytes(), &npz, &padding] };
    Ok((Reply::Batch(info), parts.iter().map(|&part| part.into()).collect()))
}

fn describe(name: &str, tensor: &Tensor, fills: Option<&Vec<f64>>) -> TensorInfo {
    let statistics = Tally::of_image(tensor, tensor.len() as u64, None).finish();
    let row_len = tensor.shape().last().copied().filter(|_| tensor.shape().len() > 1).unwrap_or(tensor.len()).max(1);
    let row = |start: usize| Vec::from_iter((start..start + row_len).map(|index| tensor.format(index))).join(" ");
    let is_few = tensor.len() <= MAX_SHOWN_VALUES
        && (tensor.shape().len() < 2 || !tensor.dtype().is_float() && tensor.shape().len() == 2);
    TensorInfo {
        name: name.into(),
        shape: shape_text(tensor.shape()),
        dtype: tensor.dtype(),
        size_bytes: tensor.bytes().len() as u64,
        figures: [statistics.min, statistics.max, statistics.mean, statistics.std],
        non_finite: statistics.non_finite,
        values: is_few.then(|| Vec::from_iter((0..tensor.len()).step_by(row_len).map(row)).join("\n")),
        fills: fills.cloned().unwrap_or_default(),
    }
}
