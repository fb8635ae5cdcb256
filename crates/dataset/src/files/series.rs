//! A sample for each series of a TIFF file that holds several separate images, such as the positions of an OME-TIFF.
//!
//! Only a file's contents tell how many series it has, and opening every file of a large source would be slow. So the
//! files that are named as OME-TIFF are opened, and a few of the others. If any of those has several series, all are
//! opened. A file that slips through is refused when its sample is opened, so that no series is lost silently.
//!
//! A *group* is the files that belong together. Before this step, each group counts as a single sample.

use patchlens_formats::table::Cell;
use patchlens_formats::{Error as FormatError, Item, Picture, extension};

use super::file::FieldFiles;
use super::group::FileGroup;
use super::open_file::Opener;
use super::sample_list::{Sample, SampleList};
use crate::{Error, Layout, Result, abridged};

/// The column with the number of each sample's series.
const SERIES_COLUMN: &str = "series";

/// Up to this many groups with plain TIFF files are all opened.
const MAX_GROUPS_OPENED: usize = 16;

/// Of more groups than that, this many are opened, evenly spread from the first to the last.
const GROUPS_PROBED: usize = 4;

impl SampleList {
    /// Replaces the sample of each group whose files have several series with one for each, such as `scan/0`.
    pub(super) fn split_series(&mut self, layout: &Layout, opener: &Opener) -> Result<()> {
        let counts = count_series(&self.groups, layout, opener)?;
        let mut split_ids = Vec::new();
        for whole in std::mem::take(&mut self.samples) {
            let count = counts[whole.group];
            if count == 1 {
                self.samples.push(whole);
                continue;
            }
            let column = self.columns.add(SERIES_COLUMN);
            for series in 0..count {
                let id = if whole.id.is_empty() { series.to_string() } else { format!("{}/{series}", whole.id) };
                let mut sample = Sample { id, row: series as u64, ..whole.clone() };
                // A column of this name that the layout captures is kept.
                if *sample.cell(column) == Cell::Empty {
                    sample.set(column, Cell::Text(series.to_string()));
                }
                self.samples.push(sample);
            }
            self.series_counts.insert(whole.group, count);
            split_ids.push(whole.id);
        }
        if let Some(first) = split_ids.first() {
            self.note(format!("each series of {} is a sample, such as {first}/0", abridged(&split_ids)));
        }
        Ok(())
    }

    /// The number of the sample's series within its files.
    pub(super) fn series_of(&self, sample: &Sample) -> usize {
        if self.series_counts.contains_key(&sample.group) { sample.row as usize } else { 0 }
    }

    /// Fails unless a spatial field's file, which has `count` series, has one for each sample of its group.
    pub(super) fn check_series_count(&self, sample: &Sample, location: &str, count: usize) -> Result<()> {
        match self.series_counts.get(&sample.group) {
            Some(&expected) if count != expected => {
                let cause = format!("{location} has {count} series, but another of its files has {expected}");
                Err(Error::Sample { id: sample.id.clone(), cause: cause.into() })
            }
            None if count > 1 => {
                let cause = format!(
                    "it has {count} series, but was listed as one sample; to get a sample for each, make it a file \
                     whose name ends in .ome.tif"
                );
                Err(FormatError::unsupported(location, cause).into())
            }
            _ => Ok(()),
        }
    }
}

/// The number of series of each group. It is 1 for a group that was not opened.
fn count_series(groups: &[FileGroup], layout: &Layout, opener: &Opener) -> Result<Vec<usize>> {
    let with_tiff = (0..groups.len()).filter(|&group| tiff_files(&groups[group]).next().is_some());
    let (named_ome, plain): (Vec<usize>, Vec<usize>) =
        with_tiff.partition(|&group| tiff_files(&groups[group]).any(is_named_as_ome));
    let mut counts = vec![1; groups.len()];
    for group in named_ome {
        counts[group] = count_in_group(&groups[group], layout, opener)?;
    }

    let mut opens_all = plain.len() <= MAX_GROUPS_OPENED;
    for probe in 0..GROUPS_PROBED {
        if !opens_all {
            let group = plain[probe * (plain.len() - 1) / (GROUPS_PROBED - 1)];
            opens_all = count_in_group(&groups[group], layout, opener)? > 1;
        }
    }
    if opens_all {
        for group in plain {
            counts[group] = count_in_group(&groups[group], layout, opener)?;
        }
    }
    Ok(counts)
}

fn tiff_files(group: &FileGroup) -> impl Iterator<Item = &FieldFiles> {
    let is_tiff = |files: &&FieldFiles| matches!(&*extension(&files.main.key), "tif" | "tiff" | "btf" | "tf2" | "tf8");
    group.fields.iter().flatten().filter(is_tiff)
}

fn is_named_as_ome(files: &FieldFiles) -> bool {
    files.main.name().to_ascii_lowercase().contains(".ome.")
}

/// The most series that any TIFF file of the group has. A damaged file counts as one, and fails when it is read.
fn count_in_group(group: &FileGroup, layout: &Layout, opener: &Opener) -> Result<usize> {
    let mut most = 1;
    for files in tiff_files(group) {
        match count_in_file(files, layout, opener) {
            Ok(count) => most = most.max(count),
            Err(error) if error.is_outage() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(most)
}

fn count_in_file(files: &FieldFiles, layout: &Layout, opener: &Opener) -> Result<usize> {
    let container = opener.open(files, layout)?.container;
    match container.item("")? {
        Item::Numbers(bytes) => Ok(Picture::count_series(&container.display_path(""), &*bytes.array)?),
        Item::Strings(_) | Item::Other(_) => Ok(1),
    }
}
