//! Reading in waves: plan, fetch for the whole wave at once, and decode.

use patchlens_compute::{Fresh, Tensor};
use patchlens_display::Reading;
use patchlens_formats::{Read, Result};

use crate::bytes;

/// What is held at once, besides the results.
const WAVE_BYTES: u64 = 24 << 20;
const WAVE_READS: usize = 2048;

/// `take` gets each reading's number and values.
pub(crate) async fn each(readings: &[Reading<'_>], mut take: impl FnMut(usize, Result<Tensor>)) -> Result<()> {
    let mut first = 0;
    while first < readings.len() {
        let mut total = 0;
        let fits = |reading: &&Reading| {
            total = reading.size_bytes.saturating_add(total);
            total <= WAVE_BYTES
        };
        let wave = &readings[first..][..readings[first..].iter().take(WAVE_READS).take_while(fits).count().max(1)];
        let indexes =
            wave.iter().map(|Reading { array, selection, .. }| array.indexes(&selection.region(&array.info().shape)));
        let _indexes = bytes::fetch(&indexes.collect::<Result<Vec<_>>>()?.concat()).await?;
        let plans =
            wave.iter().map(|reading| Read::plan(reading.array, &reading.selection)).collect::<Result<Vec<_>>>()?;
        let _chunks = bytes::fetch(plans.iter().flat_map(Read::extents)).await?;
        plans.iter().enumerate().for_each(|(number, plan)| take(first + number, plan.load(&Fresh)));
        first += wave.len();
        if first < readings.len() {
            bytes::pause(0).await;
        }
    }
    Ok(())
}

pub(crate) async fn all(readings: &[Reading<'_>]) -> Result<Vec<Tensor>> {
    let mut values = Vec::new();
    each(readings, |_, read| values.push(read)).await?;
    values.into_iter().collect()
}
