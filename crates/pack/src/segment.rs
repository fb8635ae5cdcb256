//! Writing a segment: some samples, their index, and one file that describes them all.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use patchlens_dataset::Dataset;
use patchlens_dataset::store::format::{Segment, SegmentRecord};
use rayon::prelude::*;
use serde_json::json;

use crate::flat::{self, Lists};
use crate::folder::ZarrFolder;
use crate::index::Index;
use crate::{Job, Result, sample};

const MAX_NAME_LEN: usize = 80;

/// The samples whose flat fields are read and decoded side by side.
const WAVE_SAMPLES: usize = 16;

pub(crate) struct Written {
    pub(crate) record: SegmentRecord,
    /// Of its shards.
    pub(crate) size_bytes: u64,
    /// Each field that is an image that does not decode, with its sample's id.
    pub(crate) undecodable: Vec<(String, String)>,
}

/// Writes segment `number` under `store`.
pub(crate) fn write(job: &Job, store: &Path, number: usize, samples: Vec<usize>) -> Result<Written> {
    let record = SegmentRecord { path: format!("segments/{number}"), samples: samples.len() };
    let (mut folder, schema, files) = (ZarrFolder::new(store.join(&record.path)), &job.survey.schema, job.files);
    let (mut segment, mut index, mut lists) = (Segment::default(), Index::new(schema), Lists::default());
    let (mut names, mut undecodable, mut fields) = (HashSet::new(), Vec::new(), IndexMap::new());

    // A sample with the files of the one before it shares that one's arrays.
    let is_shared = |n: usize, name: &str| {
        n > 0 && files.origin(samples[n - 1]) == files.origin(samples[n]) && files.is_in_files(name)
    };
    let open = |n: usize| -> Result<_> {
        let (mut flat, mut own) = (Vec::new(), Vec::new());
        for name in schema.fields.keys().filter(|name| !is_shared(n, name)) {
            let Some(field) = files.field(samples[n], name)? else { continue };
            if let Some(size_bytes) = flat::size_bytes(&field) {
                flat.push((name, flat::prepare(&field)?));
                (job.progress)(size_bytes);
            } else {
                own.push((name.as_str(), field));
            }
        }
        Ok((n, flat, own))
    };
    for first in (0..samples.len()).step_by(WAVE_SAMPLES) {
        let wave: Vec<Result<_>> = (first..samples.len().min(first + WAVE_SAMPLES)).into_par_iter().map(open).collect();
        for opened in wave {
            let (n, flat, own) = opened?;
            let entry = files.entry(samples[n])?;
            fields.retain(|name: &String, _| is_shared(n, name));
            fields.extend(flat.into_iter().map(|(name, prepared)| (name.clone(), lists.append(name, prepared))));
            fields.extend(sample::write(
                job,
                &mut folder,
                &own,
                &format!("samples/{}", group_name(&entry.id, &mut names)),
            )?);
            for name in schema.fields.keys() {
                let placement = fields.get(name).map(|packed| packed.placement.clone());
                if placement.iter().flat_map(|placement| &placement.encoded).any(|header| header.problem.is_some()) {
                    undecodable.push((name.clone(), entry.id.clone()));
                }
                segment.fields.entry(name.clone()).or_default().push(placement);
            }
            index.push(entry, &fields);
        }
    }
    lists.write(&mut folder, job.codec)?;
    index.write(&mut folder)?;
    segment.shards = std::mem::take(&mut folder.shards);
    let size_bytes = segment.shards.values().flat_map(|manifest| manifest.values()).sum();
    folder.consolidate(json!({"patchlens": segment}))?;
    Ok(Written { record, size_bytes, undecodable })
}

/// A name like `id` that Zarr, a URL and any file system all take. The id itself is kept in the index.
fn group_name(id: &str, taken: &mut HashSet<String>) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    let name: String = id.chars().map(safe).take(MAX_NAME_LEN).collect();
    let name = Some(name.trim_start_matches('_')).filter(|name| !name.is_empty()).unwrap_or("sample");
    let mut candidates = std::iter::once(name.to_owned()).chain((2..).map(|n| format!("{name}-{n}")));
    candidates.find(|candidate| taken.insert(candidate.to_lowercase())).expect("there is always another number")
}
