//! Measurements of a recipe's draws: how long a step takes, and which patch, classes and tiles each draw takes from its
//! sample. A draw is one run of the recipe on a sample, with its own random choices.

use patchlens_protocol::{ClippedShare, DrawSummary, DrawnLabels, PatchJob, TileCounts};
use patchlens_recipe::Observation;

use super::preview::patch_box;
use super::task::{ExampleTask, ReadCaching};
use crate::failure::Result;
use crate::samples::{Samples, classes};

/// Makes the job's example, and says in a sentence how long its inspected step took.
pub(crate) async fn time_step(samples: &Samples, job: &PatchJob) -> Result<String> {
    let example = ExampleTask::new(samples, job, ReadCaching::Keep).await?.example().await?;
    let step = job.inspected.map_or(0, |inspected| inspected.step);
    let Some(time) = example.timings.time_of_step(step) else {
        return Ok("No time of its own: it is part of the read, or changes nothing.".into());
    };
    let milliseconds = 1e3 * time.duration.as_secs_f64();
    Ok(if time.fused_with.is_empty() {
        format!("{milliseconds:.1} ms on one CPU thread.")
    } else {
        format!("{milliseconds:.1} ms on one CPU thread, fused with {}.", time.fused_with.join(", "))
    })
}

pub(crate) async fn observe_draws(samples: &Samples, jobs: &[PatchJob]) -> Result<Vec<DrawSummary>> {
    let mut summaries = Vec::new();
    for job in jobs {
        let observation = ExampleTask::new(samples, job, ReadCaching::Discard).await?.observe().await?;
        let labels = drawn_labels(samples, job, &observation)?;
        summaries.push(draw_summary(&observation, labels));
    }
    for labels in summaries.iter_mut().take(1).flat_map(|summary| &mut summary.labels) {
        let names = &samples.dataset().schema().fields[&labels.field].classes;
        labels.declared = names.iter().filter(|name| !name.is_empty()).cloned().collect();
    }
    Ok(summaries)
}

fn drawn_labels(samples: &Samples, job: &PatchJob, observation: &Observation) -> Result<Vec<DrawnLabels>> {
    let mut drawn = Vec::new();
    for (name, ids) in &observation.classes {
        let mut labels = DrawnLabels { field: name.clone(), ..DrawnLabels::default() };
        if let Some(ids) = ids
            && let Some(field) = samples.dataset().field(job.sample, name)?
        {
            // Instances are not listed. The sample's own classes say that it has those.
            labels.classes = Some(classes::names(&field, &Vec::from_iter(ids.iter().copied())).unwrap_or_default());
            if job.draw_number == 0 {
                labels.of_sample = Some(classes::of_sample(samples, job.sample, name, &field)?);
            }
        }
        drawn.push(labels);
    }
    Ok(drawn)
}

fn draw_summary(observation: &Observation, labels: Vec<DrawnLabels>) -> DrawSummary {
    let tiles = &observation.tiles;
    let repeated_tiles = tiles.iter().filter(|tile| tile.is_repeat).count();
    let padded_tiles = tiles.iter().filter(|tile| tile.is_padded).count();
    DrawSummary {
        patch: observation.patch.as_ref().map(patch_box),
        labels,
        has_empty_labels: observation.is_empty,
        clipped: observation
            .clipped_shares
            .iter()
            .map(|clipped| ClippedShare { step: clipped.step, share: clipped.share })
            .collect(),
        tiles: TileCounts { total: tiles.len(), repeated: repeated_tiles, padded: padded_tiles },
    }
}
