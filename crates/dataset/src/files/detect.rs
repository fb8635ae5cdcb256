//! Choosing the built-in layout that fits a source.

use std::collections::HashSet;
use std::sync::LazyLock;

use patchlens_formats::hdf5::MemberKind;
use patchlens_formats::table::Table;
use patchlens_formats::{Error as FormatError, Source, extension, foreign};

use super::discover::{Discovery, Group, discover};
use super::expand;
use super::listing::{File, Listing, any_fits};
use super::locate::Opener;
use crate::layout::Pattern;
use crate::{Error, Layout, Result, abridged};

/// With this many files in use for each archive, the archives are taken to be strays and are not looked into.
const FILES_PER_STRAY: usize = 20;

/// One file may be damaged, so this many are asked what they hold.
const FILES_ASKED: usize = 3;

const MAX_CHANNELS: u64 = 4;

static LAYOUTS: LazyLock<Vec<Layout>> =
    LazyLock::new(|| Layout::built_in_names().into_iter().filter_map(Layout::built_in).collect());

struct Fit {
    layout: Layout,
    /// The files of the samples that lack none.
    score: usize,
    /// Whether some sample has several files that the layout requires, which is no accident.
    has_partners: bool,
}

/// The first layout that finds files in pairs, or that makes use of at least half as many as the best does.
pub(super) fn detect(listing: &Listing, opener: &Opener) -> Result<Layout> {
    let archives = listing.archives().count();
    let mut fits = Vec::new();
    for layout in LAYOUTS.iter().filter(|layout| !listing.needs_archives(layout)) {
        fits.extend(fit(layout, &listing.loose, opener));
        if fits.last().is_some_and(|fit| fit.has_partners || 2 * fit.score >= listing.loose.len()) {
            break;
        }
    }
    if archives > 0 && fits.iter().all(|fit| fit.score < FILES_PER_STRAY * archives) {
        let ((all, damage), loose_fits) = (listing.all(), fits.len());
        fits.extend(
            LAYOUTS
                .iter()
                .filter(|layout| listing.needs_archives(layout))
                .filter_map(|layout| fit(layout, all, opener)),
        );
        // A zip file is often a download that was left there, but a tar file that gives nothing is a lost shard.
        let is_lost = fits.len() == loose_fits
            && (fits.is_empty() || listing.archives().any(|file| extension(&file.key) == "tar"));
        if let Some(damage) = damage.first().filter(|_| is_lost) {
            return Err(Error::Damaged(damage.clone()));
        }
    }
    let best = fits.iter().map(|fit| fit.score).max().unwrap_or(0);
    match fits.into_iter().find(|fit| fit.has_partners || 2 * fit.score >= best) {
        Some(fit) => Ok(fit.layout),
        None => Err(no_layout(listing)),
    }
}

fn fit(layout: &Layout, files: &[File], opener: &Opener) -> Option<Fit> {
    let table = layout.table.as_ref().filter(|table| !table.optional).map(|table| &table.files[..]);
    let marks = Some(&layout.detect.files[..]).filter(|files| !files.is_empty());
    if !table.into_iter().chain(marks).chain([&layout.fields[0].files[..]]).all(|patterns| any_fits(files, patterns)) {
        return None;
    }
    let expanded = expand::by_files(layout, files).ok()?;
    let Discovery { groups, unused, .. } = discover(&expanded, files);
    // A sidecar that belongs to no sample, such as a README, is no sign of the layout.
    let is_stray = |file: &&File| layout.sidecars.values().any(|files| file.fit(files).is_some());
    let strays: HashSet<&File> = unused.into_iter().filter(is_stray).collect();
    if marks.is_some_and(|marks| !files.iter().any(|file| file.fit(marks).is_some() && !strays.contains(file))) {
        return None;
    }
    let is_whole =
        |group: &&Group| expanded.fields.values().zip(&group.files).all(|(rule, file)| rule.optional || file.is_some());
    let used: HashSet<&File> = groups.iter().filter(is_whole).flat_map(|group| &group.files).flatten().collect();

    let partners = |group: &Group| {
        let required = expanded.fields.values().zip(&group.files).filter(|(rule, _)| !rule.optional);
        required.map(|(_, file)| file).collect::<HashSet<_>>().len()
    };
    let has_partners = groups.iter().filter(is_whole).any(|group| partners(group) > 1);
    // Many files have the name that a JSON table goes by.
    if let Some(rule) = layout.table.as_ref().filter(|rule| rule.member.is_some()) {
        let blob = opener.source.open(&files.iter().find(|file| file.fit(&rule.files).is_some())?.key).ok()?;
        Table::read(&*blob, &rule.expected()).ok()?;
    }

    let mut firsts = groups.iter().filter_map(|group| group.files[0].as_ref()).take(FILES_ASKED);
    let holds = |file: &File| {
        let leaves = opener.open(file, layout).and_then(|within| Ok(within.container.leaves()?));
        leaves.is_ok_and(|leaves| {
            layout.detect.holds.iter().all(|wanted| leaves.iter().any(|(path, _)| wanted.captures(path).is_some()))
        })
    };
    let suits = match layout.rows {
        true => {
            (groups.len() == 1
                || groups
                    .iter()
                    .all(|group| layout.from_id.iter().any(|pattern| pattern.captures(&group.id).is_some())))
                && firsts.any(|file| has_rows(layout, file, opener) == Some(true))
        }
        false => layout.detect.holds.is_empty() || firsts.any(holds),
    };
    suits.then(|| Fit { layout: layout.clone(), score: used.len(), has_partners })
}

/// Whether the arrays that share the first axis look like a list of samples, and not like the parts of one.
fn has_rows(layout: &Layout, file: &File, opener: &Opener) -> Option<bool> {
    let within = opener.open(file, layout).ok()?;
    let paths = within.container.leaves().ok()?.into_iter().filter(|(_, kind)| *kind == MemberKind::Dataset);
    let mut arrays: Vec<_> =
        paths.filter_map(|(path, _)| Some((within.container.describe(&path).ok()?, path))).collect();
    let is_one_image = |path: &str| {
        within.container.describe(path).is_ok_and(|array| array.dtype.is_ok() && array.shape.len() == 1)
            && within.is_encoded(path)
    };
    arrays.retain(|(array, _)| !array.shape.is_empty());
    if within.container.is_single() || arrays.iter().any(|(_, path)| is_one_image(path)) {
        return Some(false);
    }
    // A short list, such as the classes' names, may stand beside the rows.
    let len = arrays.iter().max_by_key(|(array, _)| (array.shape.len(), array.shape[0]))?.0.shape[0];
    arrays.retain(|(array, _)| array.shape.len() > 1 || array.shape[0] == len);
    let any_is = |patterns: &[Pattern]| {
        arrays.iter().any(|(_, path)| patterns.iter().any(|pattern| pattern.captures(path).is_some()))
    };
    // A few values beside one image are those of its channels.
    let is_column = |shape: &[u64]| {
        shape[1..].iter().all(|&len| len == 1) && (len > MAX_CHANNELS || !any_is(&layout.detect.unless))
    };
    let has_column = arrays.iter().any(|(array, _)| is_column(&array.shape));
    let is_named = !any_is(&layout.detect.unless) && (arrays.len() > 1 || any_is(&layout.detect.holds));
    Some(arrays.iter().all(|(array, _)| array.shape[0] == len) && (has_column || is_named))
}

fn no_layout(listing: &Listing) -> Error {
    let (place, files) = (listing.source.name(), listing.all().0);
    let name = |file: &File| listing.source.open(&file.key).map_or(file.key.clone(), |blob| blob.name().to_owned());
    let is_compressed = |file: &&File| {
        [".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst"].iter().any(|end| file.key.to_lowercase().ends_with(end))
    };
    if let Some(refusal) =
        files.iter().find(|file| foreign::refusal(&file.key).is_some()).and_then(|file| foreign::refusal(&name(file)))
    {
        refusal.into()
    } else if let Some(file) = files.iter().find(is_compressed) {
        FormatError::unsupported(name(file), "a compressed tar file cannot be read in place; decompress it to .tar")
            .into()
    } else {
        let children = listing.source.children("").unwrap_or_default();
        let is_store = |name: &&String| listing.source.open(&format!("{name}/zarr.json")).is_ok();
        let stores = abridged(children.iter().map(|child| &child.name).filter(is_store));
        let contents = match files {
            [] if stores.is_empty() => "an empty folder".into(),
            [] => format!("a folder of stores (name one of them: {stores})"),
            _ => abridged(files.iter().map(|file| &file.key)),
        };
        Error::NoLayout { place, contents }
    }
}
