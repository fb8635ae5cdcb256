//! Measurements of a recipe's draws: how long a step takes, and which patch, classes and tiles each draw takes from its
//! sample. A draw is one run of the recipe on a sample, with its own random choices.

use patchlens_dataset::Role;
use patchlens_protocol::{ClippedShare, DrawSummary, PatchJob, TileCounts};
use patchlens_recipe::Observation;

use super::preview::patch_box;
use super::task::{ExampleTask, ReadCaching};
use crate::failure::Result;
use crate::samples::Samples;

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
    let class_names = match samples.first_field_name(Role::Labels) {
        Some(labels) => samples.dataset().schema().fields[labels].classes.as_slice(),
        None => &[],
    };
    let mut summaries = Vec::new();
    for job in jobs {
        let observation = ExampleTask::new(samples, job, ReadCaching::Discard).await?.observe().await?;
        summaries.push(draw_summary(observation, class_names));
    }
    Ok(summaries)
}

fn draw_summary(observation: Observation, class_names: &[String]) -> DrawSummary {
    let tiles = &observation.tiles;
    let repeated_tiles = tiles.iter().filter(|tile| tile.is_repeat).count();
    let padded_tiles = tiles.iter().filter(|tile| tile.is_padded).count();
    DrawSummary {
        patch: observation.patch.as_ref().map(patch_box),
        classes: observation.classes.map(|ids| ids.into_iter().map(|id| class_name(id, class_names)).collect()),
        has_empty_labels: observation.is_empty,
        clipped: observation
            .clipped_shares
            .iter()
            .map(|clipped| ClippedShare { step: clipped.step, share: clipped.share })
            .collect(),
        tiles: TileCounts { total: tiles.len(), repeated: repeated_tiles, padded: padded_tiles },
    }
}

/// The name of a class, or its id if it has none. `names[0]` is the name of id 1.
fn class_name(id: i64, names: &[String]) -> String {
    let index = usize::try_from(id.wrapping_sub(1)).ok();
    index.and_then(|index| names.get(index)).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| id.to_string())
}
