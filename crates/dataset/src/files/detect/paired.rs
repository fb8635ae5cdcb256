//! Deciding whether a layout whose labels are optional fits a source. Such a layout finds samples in any folder of
//! images, so it is the pairs of an image and its labels that must speak for it.

use std::collections::HashSet;

use patchlens_formats::extension;

use super::photograph::is_photograph;
use super::{FILES_OPENED, required_files};
use crate::files::file::{FieldFiles, ListedFile, any_fits};
use crate::files::group::FileGroup;
use crate::files::open_file::Opener;
use crate::schema::SPLIT_COLUMN;
use crate::{Layout, Result, Role};

/// The files of a sample's first field, and of its first field of labels.
pub(in crate::files) struct LabelledImage<'a> {
    pub(in crate::files) image: &'a FieldFiles,
    pub(in crate::files) labels: &'a FieldFiles,
}

/// A cheap first test: whether any file fits a field of labels.
pub(super) fn has_label_file(layout: &Layout, files: &[ListedFile]) -> bool {
    layout.fields.values().any(|rule| rule.meaning.role == Role::Labels && any_fits(files, &rule.files))
}

/// Whether at least half of the labels have their images, and at least `least_share` of the samples have labels, in the
/// splits that have any.
pub(super) fn has_enough_pairs(layout: &Layout, groups: &[FileGroup], least_share: f64, opener: &Opener) -> bool {
    let labelled: Vec<&FileGroup> = groups.iter().filter(|group| labels_of(layout, group).is_some()).collect();
    let labelled_splits: HashSet<_> = labelled.iter().map(|group| group.captures.get(SPLIT_COLUMN)).collect();
    let is_in_labelled_split = |group: &&FileGroup| labelled_splits.contains(&group.captures.get(SPLIT_COLUMN));
    let sample_count = groups.iter().filter(is_in_labelled_split).count();
    let pair_count = labelled_images(layout, groups).count();
    if 2 * pair_count < labelled.len() || (pair_count as f64) < least_share * sample_count as f64 {
        return false;
    }
    labelled_images(layout, groups).take(FILES_OPENED).any(|pair| may_be_mask(pair.labels, layout, opener))
}

/// Whether `files` could hold a mask. An image file may instead be a photograph. An npy file may hold a class's number,
/// or a pickle as Cellpose's `_seg.npy` does, and must then not make the images unusable. A damaged file counts as a
/// mask, and is reported when it is read.
fn may_be_mask(files: &FieldFiles, layout: &Layout, opener: &Opener) -> bool {
    if extension(&files.main.key) != "npy" {
        return !is_photograph(&files.main, layout, opener);
    }
    let check = || -> Result<bool> {
        let file = opener.open(files, layout)?;
        file.field_array("")?;
        Ok(file.sample_shape("").is_none_or(|shape| shape.len() >= 2))
    };
    check().unwrap_or_else(|error| !error.is_layout_mismatch())
}

/// The groups that have labels and all their required files.
pub(in crate::files) fn labelled_images<'a>(
    layout: &'a Layout,
    groups: &'a [FileGroup],
) -> impl Iterator<Item = LabelledImage<'a>> {
    groups.iter().filter_map(|group| {
        let pair = LabelledImage { image: group.first_field()?, labels: labels_of(layout, group)? };
        required_files(layout, group)?;
        if pair.image == pair.labels { None } else { Some(pair) }
    })
}

fn labels_of<'a>(layout: &Layout, group: &'a FileGroup) -> Option<&'a FieldFiles> {
    let fields = layout.fields.values().zip(&group.fields);
    fields.filter(|(rule, _)| rule.meaning.role == Role::Labels).find_map(|(_, files)| files.as_ref())
}
