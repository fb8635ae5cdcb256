//! Writing a segment: some samples, their index, and one file that describes them all.

use std::collections::HashSet;
use std::path::Path;

use patchlens_dataset::Dataset;
use patchlens_dataset::store::format::{Segment, SegmentRecord};
use serde_json::json;

use crate::folder::ZarrFolder;
use crate::index::Index;
use crate::{Job, Result, sample};

const MAX_NAME_LEN: usize = 80;

/// Writes segment `number` under `store`, and returns its record and the size of its shards.
pub(crate) fn write(job: &Job, store: &Path, number: usize, samples: Vec<usize>) -> Result<(SegmentRecord, u64)> {
    let record = SegmentRecord { path: format!("segments/{number}"), samples: samples.len() };
    let mut folder = ZarrFolder::new(store.join(&record.path));
    let schema = &job.survey.schema;
    let (mut segment, mut index, mut names) = (Segment::default(), Index::new(schema), HashSet::new());
    for sample in samples {
        let entry = job.files.entry(sample)?;
        let fields =
            sample::write(job, &mut folder, sample, &format!("samples/{}", group_name(&entry.id, &mut names)))?;
        for name in schema.fields.keys() {
            segment
                .fields
                .entry(name.clone())
                .or_default()
                .push(fields.get(name).map(|packed| packed.placement.clone()));
        }
        index.push(entry, &fields)?;
    }
    index.write(&mut folder)?;
    segment.shards = std::mem::take(&mut folder.shards);
    let size_bytes = segment.shards.values().flat_map(|manifest| manifest.values()).sum();
    folder.consolidate(json!({"patchlens": segment}))?;
    Ok((record, size_bytes))
}

/// A name like `id` that Zarr, a URL and any file system all take. The id itself is kept in the index.
fn group_name(id: &str, taken: &mut HashSet<String>) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    let name: String = id.chars().map(safe).take(MAX_NAME_LEN).collect();
    let name = Some(name.trim_start_matches('_')).filter(|name| !name.is_empty()).unwrap_or("sample");
    let mut candidates = std::iter::once(name.to_owned()).chain((2..).map(|n| format!("{name}-{n}")));
    candidates.find(|candidate| taken.insert(candidate.to_lowercase())).expect("there is always another number")
}
