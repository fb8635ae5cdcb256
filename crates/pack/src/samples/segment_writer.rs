//! Writes one segment: the fields of some samples, their index, and one file that describes them all.
//!
//! A segment is a folder of the store. A small field is *flat*, and is appended to a list that all the samples share. A
//! large field gets Zarr arrays of its own.

use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::IndexMap;
use patchlens_dataset::store::format::Segment;
use rayon::prelude::*;

use super::arrays;
use super::context::PackContext;
use super::flat::{self, FlatField};
use super::index::IndexWriter;
use super::moved::NamedField;
use super::packed_field::PackedField;
use super::packed_segment::{PackedSample, PackedSegment};
use super::planned_sample::{Origin, PlannedSample};
use super::ragged::FlatLists;
use super::segment_folder::SegmentFolder;
use super::survey::sample_loss;
use crate::error::{Error, Result};
use crate::loss::Loss;

const MAX_GROUP_NAME_LEN: usize = 80;

/// Samples are opened in parallel, in waves of at most this many. That reads and decodes their flat fields.
const MAX_WAVE_SAMPLES: usize = 256;

/// A sample with arrays holds their files open until it is written, so a wave has at most this many such samples.
const MAX_WAVE_SAMPLES_WITH_ARRAYS: u64 = 16;

/// Writes `samples` as a segment in `folder`, and returns those that had to be skipped.
pub(super) fn write_segment(context: &PackContext, folder: PathBuf, samples: &[PlannedSample]) -> Result<Vec<Loss>> {
    let mut writer = SegmentWriter::new(context, folder);
    let mut skipped = Vec::<Loss>::new();
    let previous = |position: usize| samples[..position].last();
    let mut start = 0;
    while start < samples.len() {
        let wave = start..start + wave_len(&samples[start..], context.options.wave_bytes());
        let open = |position: usize| OpenedSample::open(context, &samples[position], previous(position));
        let opened_wave: Vec<Result<OpenedSample>> = wave.clone().into_par_iter().map(open).collect();

        for (position, mut opened) in wave.clone().zip(opened_wave) {
            let sample = &samples[position];
            if let Some(previous) = previous(position)
                && let Some(last_skipped) = skipped.last()
                && previous.entry.id == last_skipped.path
            {
                // The fields that this sample was to share with the one before it are not in the segment.
                opened = OpenedSample::open(context, sample, None);
            }
            match opened.and_then(|opened| writer.push(sample, opened)) {
                Err(error) if error.is_read_error() && sample.may_be_skipped => {
                    skipped.push(sample_loss(&sample.entry.id, &error));
                }
                pushed => pushed?,
            }
            if !skipped.is_empty() && !context.options.skips_unsupported {
                return Err(Error::Unsupported(skipped));
            }
        }
        start = wave.end;
    }
    writer.finish()?;
    Ok(skipped)
}

/// How many samples from the start of `samples` may be opened together. It is at least one.
fn wave_len(samples: &[PlannedSample], max_bytes: u64) -> usize {
    let mut len = 0;
    let mut samples_with_arrays = 0;
    let mut size_bytes = 0u64;
    for sample in samples.iter().take(MAX_WAVE_SAMPLES) {
        samples_with_arrays += u64::from(sample.size.has_arrays);
        size_bytes = size_bytes.saturating_add(sample.size.decoded_flat_bytes).saturating_add(sample.size.flat_bytes);
        if samples_with_arrays > MAX_WAVE_SAMPLES_WITH_ARRAYS || size_bytes > max_bytes {
            break;
        }
        len += 1;
    }
    len.max(1)
}

/// A sample's fields by their names, grouped by how each gets into the segment.
#[derive(Default)]
struct OpenedSample<'a> {
    /// The fields that the sample before this one has too, and that are stored only once.
    shared: Vec<&'a str>,
    /// The flat fields, which have been read.
    flat: IndexMap<&'a str, FlatField>,
    /// The arrays that are to be copied from the source.
    to_copy: Vec<NamedField<'a>>,
    /// The arrays that another segment has, and that are to be linked.
    to_link: IndexMap<&'a str, PackedField>,
}

impl<'a> OpenedSample<'a> {
    fn open(context: &PackContext<'a>, sample: &PlannedSample, previous: Option<&PlannedSample>) -> Result<Self> {
        match &sample.origin {
            Origin::Source(number) => Self::from_source(context, sample, *number, previous),
            Origin::Packed(packed) => Self::from_segment(context, packed, previous),
        }
    }

    fn from_source(
        context: &PackContext<'a>,
        sample: &PlannedSample,
        number: usize,
        previous: Option<&PlannedSample>,
    ) -> Result<Self> {
        let dataset = context.dataset.expect("a merge plans only samples that are packed");
        let has_files_of_previous = previous.is_some_and(|previous| previous.has_same_files(sample));
        let mut opened = Self::default();
        for name in context.schema.fields.keys() {
            if has_files_of_previous && dataset.is_in_files(name) {
                opened.shared.push(name);
                continue;
            }
            let Some(field) = NamedField::open(dataset, number, name)? else { continue };
            if flat::is_flat(&field.own, dataset) {
                opened.flat.insert(name, field.read_flat()?);
                context.progress.advance(flat::stored_array(&field.own).info().size_bytes());
            } else {
                opened.to_copy.push(field);
            }
        }
        Ok(opened)
    }

    fn from_segment(
        context: &PackContext<'a>,
        packed: &PackedSample,
        previous: Option<&PlannedSample>,
    ) -> Result<Self> {
        let mut opened = Self::default();
        for name in context.schema.fields.keys() {
            if let Some(PlannedSample { origin: Origin::Packed(previous), .. }) = previous
                && packed.shares_field(previous, name)?
            {
                opened.shared.push(name);
                continue;
            }
            let Some(record) = packed.packed_field(name)? else { continue };
            let Some(field) = packed.field(name)? else { continue };
            if record.placement.run.is_some() {
                opened.flat.insert(name, FlatField::from_segment(&field, record)?);
            } else {
                opened.to_link.insert(name, record);
            }
        }
        Ok(opened)
    }
}

/// A segment to which samples are being appended.
struct SegmentWriter<'a> {
    context: &'a PackContext<'a>,
    folder: SegmentFolder,
    /// What the segment will say about itself.
    record: Segment,
    index: IndexWriter<'a>,
    flat_lists: FlatLists,
    /// The names of the samples' groups, in lower case because some file systems ignore case.
    group_names: HashSet<String>,
    /// The fields of the sample that was appended last.
    last_fields: IndexMap<String, PackedField>,
}

impl<'a> SegmentWriter<'a> {
    fn new(context: &'a PackContext<'a>, folder: PathBuf) -> Self {
        Self {
            context,
            folder: SegmentFolder::new(folder),
            record: Segment { schema: context.schema.clone(), ..Segment::default() },
            index: IndexWriter::new(context.schema),
            flat_lists: FlatLists::new(context.options.codec),
            group_names: HashSet::new(),
            last_fields: IndexMap::new(),
        }
    }

    /// Appends a sample. If its arrays cannot be read, the segment stays as it was.
    fn push(&mut self, sample: &PlannedSample, opened: OpenedSample) -> Result<()> {
        let group_name = group_name(&sample.entry.id, &self.group_names);
        let group = format!("samples/{group_name}");
        let written = match &sample.origin {
            Origin::Packed(packed) => self.link_arrays(&packed.segment, opened.to_link, &group),
            Origin::Source(_) => arrays::write_fields(self.context, &mut self.folder, &opened.to_copy, &group),
        };
        if written.is_err() {
            self.folder.remove_group(&group)?;
        }
        let arrays = written?;
        self.group_names.insert(group_name.to_lowercase());

        self.last_fields.retain(|name, _| opened.shared.contains(&name.as_str()));
        self.last_fields.extend(arrays);
        for (name, field) in opened.flat {
            self.last_fields.insert(name.into(), self.flat_lists.append(&self.folder, name, field)?);
        }
        for name in self.context.schema.fields.keys() {
            let placement = self.last_fields.get(name).map(|packed| packed.placement.clone());
            self.record.fields.entry(name.clone()).or_default().push(placement);
        }
        self.record.samples += 1;
        self.index.push(&self.folder, sample, &self.last_fields)
    }

    /// Hard-links a sample's arrays from the segment `other` into `group` in this segment.
    fn link_arrays(
        &mut self,
        other: &PackedSegment,
        fields: IndexMap<&str, PackedField>,
        group: &str,
    ) -> Result<IndexMap<String, PackedField>> {
        let mut linked_fields = IndexMap::new();
        let mut linked_groups = HashSet::new();
        for (name, mut packed) in fields {
            // The path is like `samples/NAME/image`, and its first two parts are the group of the sample that owns it.
            let path = &packed.placement.path;
            let second_slash = path.match_indices('/').nth(1).map_or(0, |(position, _)| position);
            let (old_group, within) = path.split_at(second_slash);
            if linked_groups.insert(old_group.to_owned()) {
                self.folder.link_group(other, old_group, group)?;
            }
            packed.placement.path = format!("{group}{within}");
            linked_fields.insert(name.into(), packed);
        }
        Ok(linked_fields)
    }

    fn finish(mut self) -> Result<()> {
        self.flat_lists.finish(&mut self.folder)?;
        self.index.finish(&mut self.folder)?;
        self.folder.finish(self.record)
    }
}

/// A name like `id` that Zarr, a URL and any file system all allow, and whose lower-case form is not in `taken`. The
/// index has the id itself.
fn group_name(id: &str, taken: &HashSet<String>) -> String {
    let safe_letter = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    let safe_id: String = id.chars().map(safe_letter).take(MAX_GROUP_NAME_LEN).collect();
    let stem = match safe_id.trim_start_matches('_') {
        "" => "sample",
        stem => stem,
    };
    let mut name = stem.to_owned();
    let mut number = taken.len();
    while taken.contains(&name.to_lowercase()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_groups_name_is_safe_and_differs_from_the_others_in_more_than_case() {
        let taken = HashSet::from(["knee".to_owned(), "knee-3".to_owned()]);
        assert_eq!(group_name("../a b/c", &taken), "a_b_c");
        assert_eq!(group_name("膝", &taken), "sample");
        assert_eq!(group_name("Knee", &taken), "Knee-4");
    }
}
