//! Reads arrays, and bricks (the boxes of voxels that the viewer loads), in waves. A wave is a group of reads that are
//! planned together, fetched concurrently, and then decoded. Concurrency makes fetching quick, and the limit on a
//! wave's size bounds the memory that it takes.

use patchlens_compute::{Fresh, Tensor};
use patchlens_display::{Brick, ReadRequest};
use patchlens_formats::{ArrayRead, Result};

use crate::fetcher::{Fetcher, fetch};

/// The limits of a wave. A single read that is larger is a wave by itself.
const MAX_WAVE_BYTES: u64 = 24 << 20;
const MAX_WAVE_READS: usize = 2048;

/// Performs `reads` in order. Calls `receive` with each read's index, and its values or its decoding error. An error in
/// planning or fetching is returned instead, and abandons the remaining reads.
pub(crate) async fn read_each(
    fetcher: &dyn Fetcher,
    reads: &[ReadRequest<'_>],
    receive: &mut dyn FnMut(usize, Result<Tensor>),
) -> Result<()> {
    let mut done = 0;
    while done < reads.len() {
        let wave = &reads[done..][..wave_len(&reads[done..])];

        let mut indexes = Vec::new();
        for read in wave {
            indexes.extend(read.array.extents_before_plan(&read.selection.region(&read.array.info().shape))?);
        }
        let _pinned_indexes = fetch(fetcher, &indexes).await?;
        let plans = wave.iter().map(|read| ArrayRead::plan(read.array, &read.selection)).collect::<Result<Vec<_>>>()?;
        let _pinned_chunks = fetch(fetcher, plans.iter().flat_map(ArrayRead::extents)).await?;

        for (number, plan) in plans.iter().enumerate() {
            receive(done + number, plan.load(&Fresh));
        }
        done += wave.len();
        if done < reads.len() {
            fetcher.yield_now().await;
        }
    }
    Ok(())
}

/// How many of `reads`, from the first, make the next wave.
fn wave_len(reads: &[ReadRequest]) -> usize {
    let mut total_bytes = 0u64;
    let mut len = 0;
    for read in reads.iter().take(MAX_WAVE_READS) {
        total_bytes = total_bytes.saturating_add(read.size_bytes);
        if total_bytes > MAX_WAVE_BYTES {
            break;
        }
        len += 1;
    }
    len.max(1)
}

/// The values of each of `reads`, or the first error.
pub(crate) async fn read_all(fetcher: &dyn Fetcher, reads: &[ReadRequest<'_>]) -> Result<Vec<Tensor>> {
    let mut outcomes = Vec::new();
    read_each(fetcher, reads, &mut |_, outcome| outcomes.push(outcome)).await?;
    outcomes.into_iter().collect()
}

pub(crate) async fn read_one(fetcher: &dyn Fetcher, read: ReadRequest<'_>) -> Result<Tensor> {
    Ok(read_all(fetcher, &[read]).await?.remove(0))
}

/// Which part of which brick a read is for.
#[derive(Clone, Copy)]
struct ReadOwner {
    brick: usize,
    part: usize,
}

/// Reads every part of each brick. If a part cannot be decoded, its brick's entry is the first such error.
pub(crate) async fn read_bricks<'a>(fetcher: &dyn Fetcher, bricks: Vec<Brick<'a>>) -> Result<Vec<Result<Brick<'a>>>> {
    let mut reads = Vec::new();
    let mut owners = Vec::new();
    for (number, brick) in bricks.iter().enumerate() {
        for (part, read) in brick.reads().into_iter().enumerate() {
            reads.push(read);
            owners.push(ReadOwner { brick: number, part });
        }
    }
    let mut outcomes: Vec<Result<Brick>> = bricks.into_iter().map(Ok).collect();
    let mut receive = |number: usize, values: Result<Tensor>| {
        let owner = owners[number];
        let Ok(brick) = &mut outcomes[owner.brick] else { return };
        match values {
            Ok(values) => brick.insert_part(owner.part, values),
            Err(error) => outcomes[owner.brick] = Err(error),
        }
    };
    read_each(fetcher, &reads, &mut receive).await?;
    Ok(outcomes)
}

pub(crate) async fn read_brick<'a>(fetcher: &dyn Fetcher, brick: Brick<'a>) -> Result<Brick<'a>> {
    read_bricks(fetcher, vec![brick]).await?.remove(0)
}
