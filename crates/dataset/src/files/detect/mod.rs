//! Choosing the built-in layout that fits a source which has no layout of its own.
//!
//! Each layout is tried on the names of the files. A few files are opened only where a layout asks what they hold.
//!
//! A *loose* file is one that is not inside an archive. A *group* is the files of one sample, or of many if they have a
//! row for each.

pub(super) mod paired;
mod photograph;
pub(super) mod suspects;

use std::collections::HashSet;
use std::sync::LazyLock;

use patchlens_formats::table::Table;
use patchlens_formats::{Source, extension};

use self::paired::{has_enough_pairs, has_label_file};
use super::discover::{Discovery, discover};
use super::expand::{expand_file_templates, with_enclosing_folder};
use super::file::{FieldFiles, ListedFile, any_fits, first_fitting};
use super::group::FileGroup;
use super::listing::Listing;
use super::no_layout::no_layout_error;
use super::open_file::{OpenFile, Opener};
use crate::layout::{Pattern, TableRule};
use crate::{Error, Layout, Result};

/// Archives are not searched if a layout uses at least this many loose files for each archive. They are then assumed to
/// be unrelated to the dataset.
const FILES_PER_IGNORED_ARCHIVE: usize = 20;

/// How many files are opened to see what they hold. One would not do, as it may be damaged.
const FILES_OPENED: usize = 3;

/// A list that is no longer than this may have a value for each channel of one image, rather than for each sample.
const MAX_CHANNELS: u64 = 4;

static BUILT_IN_LAYOUTS: LazyLock<Vec<Layout>> =
    LazyLock::new(|| Layout::built_in_names().into_iter().filter_map(Layout::built_in).collect());

/// The layout that fits a source.
pub(super) struct Detected<'a> {
    pub(super) layout: &'static Layout,
    /// What the layout made of the files, if that is still at hand.
    pub(super) trial: Option<Trial<'a>>,
}

/// What trying a layout has worked out, and opening the source would work out again.
pub(super) struct Trial<'a> {
    /// The layout with the templates expanded whose values are in the names of files.
    pub(super) expanded: Layout,
    pub(super) discovery: Discovery<'a>,
}

/// A layout that finds samples in the source.
struct Candidate<'a> {
    layout: &'static Layout,
    /// How many files belong to samples that have all their required files.
    files_used: usize,
    /// Whether some sample has several of the required files, such as an image and a mask. Such a match is unlikely to
    /// be a coincidence.
    finds_pairs: bool,
    trial: Option<Trial<'a>>,
}

impl Candidate<'_> {
    /// Whether this layout wins over all later ones, given that no layout uses more than `most_files` files.
    fn is_good_enough(&self, most_files: usize) -> bool {
        self.finds_pairs || 2 * self.files_used >= most_files
    }
}

/// The layouts that have found samples, in the order in which they were tried.
#[derive(Default)]
struct Candidates<'a>(Vec<Candidate<'a>>);

impl<'a> Candidates<'a> {
    /// A trial is as large as the list of samples, so only the latest is kept. It is usually the winner's.
    fn push(&mut self, candidate: Candidate<'a>) {
        if let Some(previous) = self.0.last_mut() {
            previous.trial = None;
        }
        self.0.push(candidate);
    }

    /// The number of the candidate that would win if some other layout used `rival_files` files.
    fn winner_against(&self, rival_files: usize) -> Option<usize> {
        let most_files = self.0.iter().map(|candidate| candidate.files_used).fold(rival_files, usize::max);
        self.0.iter().position(|candidate| candidate.is_good_enough(most_files))
    }
}

/// The first built-in layout that finds files in pairs, or that uses at least half as many files as any other does.
pub(super) fn detect<'a>(listing: &'a Listing, opener: &Opener) -> Result<Detected<'a>> {
    let mut candidates = candidates_in_loose_files(listing, opener);
    let archive_count = listing.archives().count();
    let are_few = |files_used: usize| files_used < FILES_PER_IGNORED_ARCHIVE * archive_count;
    if archive_count > 0 && candidates.0.iter().all(|candidate| are_few(candidate.files_used)) {
        add_candidates_in_archives(&mut candidates, listing, opener)?;
    }
    let Some(winner) = candidates.winner_against(0) else { return Err(no_layout_error(listing)) };
    let Candidate { layout, trial, .. } = candidates.0.swap_remove(winner);
    Ok(Detected { layout, trial })
}

fn candidates_in_loose_files<'a>(listing: &'a Listing, opener: &Opener) -> Candidates<'a> {
    let files = listing.loose_files();
    let mut candidates = Candidates::default();
    for layout in BUILT_IN_LAYOUTS.iter().filter(|layout| !listing.needs_archives(layout)) {
        let Some(candidate) = try_layout(layout, files, opener) else { continue };
        let is_unbeatable = candidate.is_good_enough(files.len());
        candidates.push(candidate);
        if is_unbeatable {
            break;
        }
    }
    candidates
}

/// Tries the layouts that need the members of archives. Fails if none fits, and a damaged archive is probably why.
fn add_candidates_in_archives<'a>(
    candidates: &mut Candidates<'a>,
    listing: &'a Listing,
    opener: &Opener,
) -> Result<()> {
    let list = listing.with_members();
    let loose_count = candidates.0.len();
    for layout in BUILT_IN_LAYOUTS.iter().filter(|layout| listing.needs_archives(layout)) {
        let Some(candidate) = try_layout(layout, &list.files, opener) else { continue };
        candidates.push(candidate);
        // The other layouts need not be tried if even one that used every file would change nothing.
        if candidates.winner_against(list.files.len()) == candidates.winner_against(0) {
            break;
        }
    }
    if candidates.0.len() == loose_count
        && let Some(damage) = list.damage.first()
    {
        // A zip file is often a leftover download, but a tar file that yields no samples is probably a damaged shard.
        let has_tar = listing.archives().any(|file| extension(&file.key) == "tar");
        if loose_count == 0 || has_tar {
            return Err(Error::DamagedArchive(damage.clone()));
        }
    }
    Ok(())
}

/// How well `layout` fits `files`, or `None` if it does not.
fn try_layout<'a>(layout: &'static Layout, files: &'a [ListedFile], opener: &Opener) -> Option<Candidate<'a>> {
    if has_too_many_files(layout, files) {
        return None;
    }
    if layout.detect.paired.is_some() && !has_label_file(layout, files) {
        return None;
    }
    if !has_required_files(&with_enclosing_folder(layout, files), files) {
        return None;
    }
    let expanded = expand_file_templates(layout, files).ok()?;
    if fits_without_using_files(&expanded, files) {
        return Some(Candidate { layout, files_used: 0, finds_pairs: false, trial: None });
    }
    let discovery = discover(&expanded, files);
    let Discovery { groups, unused, conflict, .. } = &discovery;
    if !has_marker_file(&expanded, files, unused) || !most_fit(&expanded.detect.most, groups) {
        return None;
    }
    // If an image has two files that could be its mask, it is not known how to pair them.
    if let Some(share) = layout.detect.paired
        && (conflict.is_some() || !has_enough_pairs(&expanded, groups, share, opener))
    {
        return None;
    }
    // The name of a JSON table is one that unrelated files often have too, so the table must also parse.
    if let Some(table) = &layout.table
        && table.member.is_some()
        && !can_read_table(table, files, opener)
    {
        return None;
    }
    if !contents_fit(layout, groups, opener) {
        return None;
    }

    let mut used = HashSet::with_capacity(files.len());
    let mut finds_pairs = false;
    for group in groups {
        if let Some(required) = required_files(&expanded, group) {
            used.extend(group.files());
            // A layout with `paired` has loose patterns, which a preview and its mask beside other data would fit.
            finds_pairs |= required.iter().any(|files| *files != required[0]) && layout.detect.paired.is_none();
        }
    }
    // A file that the layout knows of and passes over speaks for it as much as one that it uses.
    let exceptions = || layout.fields.values().map(|rule| rule.files[0].exceptions());
    used.extend(unused.iter().copied().filter(|file| exceptions().any(|patterns| file.fits(patterns))));
    let files_used = used.len();
    Some(Candidate { layout, files_used, finds_pairs, trial: Some(Trial { expanded, discovery }) })
}

/// A cheap first test: whether any files match the layout's table, its `[detect]` patterns and its first field.
fn has_required_files(layout: &Layout, files: &[ListedFile]) -> bool {
    if let Some(table) = &layout.table
        && !table.optional
        && !any_fits(files, &table.files)
    {
        return false;
    }
    if !layout.detect.files.is_empty() && !any_fits(files, &layout.detect.files) {
        return false;
    }
    any_fits(files, &layout.first_field().files) && !any_fits(files, &layout.detect.without)
}

/// Whether it is plain without grouping the files that the layout fits, but that no sample has all that it requires.
/// That is so for `image-features` and any folder of images.
fn fits_without_using_files(layout: &Layout, files: &[ListedFile]) -> bool {
    let detect = &layout.detect;
    let has_further_tests = !detect.files.is_empty()
        || !detect.most.is_empty()
        || !detect.holds.is_empty()
        || detect.paired.is_some()
        || layout.table.is_some()
        || layout.has_rows;
    let rules = || layout.fields.values();
    !has_further_tests
        && rules().all(|rule| rule.files[0].exceptions().is_empty())
        && rules().any(|rule| !rule.optional && !any_fits(files, &rule.files))
}

/// Whether more files fit the layout's fields than its `[detect]` allows.
fn has_too_many_files(layout: &Layout, files: &[ListedFile]) -> bool {
    let Some(max_files) = layout.detect.max_files else { return false };
    let fits_a_field = |file: &&ListedFile| layout.fields.values().any(|rule| file.fits(&rule.files));
    files.iter().filter(fits_a_field).nth(max_files).is_some()
}

/// Whether the first files of more than half of the groups fit `patterns`. It is true if there are no patterns.
fn most_fit(patterns: &[Pattern], groups: &[FileGroup]) -> bool {
    let first_files = groups.iter().filter_map(FileGroup::first_field);
    patterns.is_empty() || 2 * first_files.filter(|files| files.main.fits(patterns)).count() > groups.len()
}

/// Whether some file matches the layout's `[detect]` patterns. It is true if the layout has no such patterns.
fn has_marker_file(layout: &Layout, files: &[ListedFile], unused: &[&ListedFile]) -> bool {
    if layout.detect.files.is_empty() {
        return true;
    }
    // What looks like a sidecar but belongs to no sample, such as a README, is no sign of the layout.
    let looks_like_sidecar = |file: &&ListedFile| layout.sidecars.values().any(|patterns| file.fits(patterns));
    let lone_sidecars: HashSet<&ListedFile> = unused.iter().copied().filter(looks_like_sidecar).collect();
    files.iter().any(|file| file.fits(&layout.detect.files) && !lone_sidecars.contains(file))
}

/// The files of the group's fields that are not optional, or `None` if it lacks any.
fn required_files<'a>(layout: &Layout, group: &'a FileGroup) -> Option<Vec<&'a FieldFiles>> {
    let required = layout.fields.values().zip(&group.fields).filter(|(rule, _)| !rule.optional);
    required.map(|(_, files)| files.as_ref()).collect()
}

fn can_read_table(rule: &TableRule, files: &[ListedFile], opener: &Opener) -> bool {
    let Some(file) = first_fitting(files, &rule.files) else { return false };
    opener.source.open(&file.key).is_ok_and(|blob| Table::read(&*blob, &rule.expected()).is_ok())
}

/// Whether one of the first few files holds what the layout expects, if it expects anything.
fn contents_fit(layout: &Layout, groups: &[FileGroup], opener: &Opener) -> bool {
    let first_files = groups.iter().filter_map(FileGroup::first_field).take(FILES_OPENED);
    let mut opened = first_files.filter_map(|files| opener.open(files, layout).ok());
    if layout.has_rows {
        // Several files count as files of rows only if each is named after a split.
        let are_splits = groups.len() == 1 || groups.iter().all(|group| layout.takes_columns_from(&group.id));
        are_splits && opened.any(|file| looks_like_rows(layout, &file))
    } else {
        let fits =
            |file: OpenFile| (layout.is_ome && file.needs_ome_metadata()) || holds_all(&file, &layout.detect.holds);
        layout.detect.holds.is_empty() || opened.any(fits)
    }
}

fn holds_all(file: &OpenFile, wanted: &[Pattern]) -> bool {
    let Ok(paths) = file.leaf_paths() else { return false };
    wanted.iter().all(|pattern| paths.iter().any(|path| pattern.matches(path)))
}

/// An array of a file that has at least one axis.
struct ArrayShape {
    path: String,
    shape: Vec<u64>,
}

/// Whether the file's arrays look like many samples, one in each row, rather than like the parts of one sample.
fn looks_like_rows(layout: &Layout, file: &OpenFile) -> bool {
    if file.container.is_single_array() {
        return false;
    }
    let Ok(paths) = file.array_paths() else { return false };
    let mut arrays = Vec::new();
    for path in paths {
        let Ok(array) = file.container.describe(&path) else { continue };
        if array.dtype.is_ok() && array.shape.len() == 1 && file.is_one_picture(&path) {
            return false;
        }
        if !array.shape.is_empty() {
            arrays.push(ArrayShape { path, shape: array.shape });
        }
    }

    let Some(largest) = arrays.iter().max_by_key(|array| (array.shape.len(), array.shape[0])) else { return false };
    let row_count = largest.shape[0];
    // Ignore one-dimensional arrays of another length, such as a list of the classes' names.
    arrays.retain(|array| array.shape.len() > 1 || array.shape[0] == row_count);
    if arrays.iter().any(|array| array.shape[0] != row_count) {
        return false;
    }

    let any_is_named = |patterns: &[Pattern]| arrays.iter().any(|array| Pattern::any_matches(patterns, &array.path));
    let has_column = arrays.iter().any(|array| array.shape[1..].iter().all(|&len| len == 1));
    if any_is_named(&layout.detect.unless) {
        // An array is named like a part of a single sample. A column then indicates rows only if it is too long to have
        // one value for each channel of an image.
        has_column && row_count > MAX_CHANNELS
    } else {
        has_column || arrays.len() > 1 || any_is_named(&layout.detect.holds)
    }
}
