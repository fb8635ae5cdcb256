//! Whether a source is taken as samples, and with which layout, or as a tree.

use std::path::Path;

use anyhow::Result;
use patchlens_dataset::document::Document;
use patchlens_dataset::store::format::{LayoutRecord, TREE};
use patchlens_dataset::{Dataset, Error as DatasetError, Files, LAYOUT_FILE, Layout, LayoutChoice};
use patchlens_formats::Error as FormatError;
use patchlens_pack::tree;

use crate::open::{self, Hdf5, Opened};
use crate::report::{self, Usage};

/// A layout that was only detected is given up if it fits none of this many samples.
const SAMPLES_TRIED: usize = 3;

pub(crate) enum Packable {
    Samples(Opened),
    Tree(tree::Source),
}

/// `earlier` is the layout of the store that the source is added to.
pub(crate) fn open(path: &Path, name: Option<&str>, earlier: Option<&LayoutRecord>) -> Result<Packable> {
    let is_tree = name.map(|name| name.eq_ignore_ascii_case(TREE));
    let mismatch = |earlier: &LayoutRecord| {
        let cure = "`patchlens init STORE` prints it; use that, or choose another output";
        Err(Usage(format!("the output was packed with another layout, {}; {cure}", earlier.name)).into())
    };
    match (is_tree, earlier.map(|earlier| (earlier, earlier.toml.is_empty()))) {
        (Some(asked), Some((earlier, was_tree))) if asked != was_tree => return mismatch(earlier),
        (Some(true), _) | (_, Some((_, true))) => {
            open::require_finished(path)?;
            return Ok(Packable::Tree(tree::Source::open(path)?));
        }
        _ => {}
    }
    let opened = open::source(path, name.map_or(Ok(LayoutChoice::Own), open::layout)?, Hdf5::Library);
    let is_chosen = name.map_or_else(
        || has_own_layout(path),
        |name| earlier.is_none_or(|earlier| earlier.name != name || Layout::built_in(name).is_none()),
    );
    if let Some(earlier) = earlier {
        return match opened {
            Ok(Opened::Files(files)) if files.layout().document.means(&earlier.toml) => {
                Ok(Packable::Samples(Opened::Files(files)))
            }
            Ok(Opened::Files(_)) if is_chosen => mismatch(earlier),
            opened if is_chosen => opened.map(Packable::Samples),
            _ => {
                let layout = Layout::parse(Document::new(&earlier.name, &earlier.toml)).map_err(DatasetError::from)?;
                open::source(path, LayoutChoice::Given(Box::new(layout)), Hdf5::Library).map(Packable::Samples)
            }
        };
    }
    let misfit = match &opened {
        _ if is_chosen => None,
        Ok(Opened::Store(_)) => None,
        Ok(Opened::Files(files)) => misfit(files),
        Err(error) => error.downcast_ref().filter(|error| is_misfit(error)).map(ToString::to_string),
    };
    match misfit.and_then(|misfit| Some((misfit, tree::Source::open(path).ok().filter(tree::Source::has_hdf5)?))) {
        Some((misfit, source)) => {
            report::say(&format!(
                "note: taking it as a tree of groups and datasets, as no layout of samples fits ({misfit})"
            ));
            Ok(Packable::Tree(source))
        }
        None => opened.map(Packable::Samples),
    }
}

fn has_own_layout(path: &Path) -> bool {
    let folder = if path.is_dir() { path.to_owned() } else { Path::new(".").join(path).with_file_name("") };
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.file_name().eq_ignore_ascii_case(LAYOUT_FILE))
}

/// Whether the files are sound, and only not what the layout expects.
fn is_misfit(error: &DatasetError) -> bool {
    use DatasetError::{Document, Format, NoArray, NoLayout};
    matches!(error, NoLayout { .. } | NoArray { .. } | Document(_) | Format(FormatError::Unsupported { .. }))
}

fn misfit(files: &Files) -> Option<String> {
    let first = files.schema().fields.keys().next()?;
    let errors =
        (0..files.sample_count().min(SAMPLES_TRIED)).map(|sample| files.field(sample, first).err().filter(is_misfit));
    errors.collect::<Option<Vec<_>>>()?.first().map(ToString::to_string)
}
