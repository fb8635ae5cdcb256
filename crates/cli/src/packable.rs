//! Whether a source is taken as samples, and with which layout, or as a tree.

use anyhow::Result;
use patchlens_dataset::document::Document;
use patchlens_dataset::store::format::{LayoutRecord, TREE};
use patchlens_dataset::{Error as DatasetError, LAYOUT_FILE, Layout, LayoutChoice};

use crate::open::{self, Hdf5, Opened};
use crate::place::Place;
use crate::report::{self, Usage};

pub(crate) enum Packable {
    Samples(Opened),
    Tree,
    /// Neither fits, for this reason.
    Neither(anyhow::Error),
}

/// `earlier` is the layout of the store that the source is added to.
pub(crate) fn open(place: &Place, name: Option<&str>, earlier: Option<&LayoutRecord>) -> Result<Packable> {
    let is_tree = name.map(|name| name.eq_ignore_ascii_case(TREE));
    let mismatch = |earlier: &LayoutRecord| {
        let cure = "`patchlens init STORE` prints it; use that, or choose another output";
        Err(Usage(format!("the output was packed with another layout, {}; {cure}", earlier.name)).into())
    };
    match (is_tree, earlier.map(|earlier| (earlier, earlier.toml.is_empty()))) {
        (Some(asked), Some((earlier, was_tree))) if asked != was_tree => return mismatch(earlier),
        (Some(true), _) | (_, Some((_, true))) => return Ok(Packable::Tree),
        _ => {}
    }
    let opened = open::source(place, name.map_or(Ok(LayoutChoice::Own), open::layout)?, Hdf5::Library);
    let is_chosen = name.map_or_else(
        || {
            place
                .source
                .children("")
                .unwrap_or_default()
                .iter()
                .any(|child| child.name.eq_ignore_ascii_case(LAYOUT_FILE))
        },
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
                open::source(place, LayoutChoice::Given(Box::new(layout)), Hdf5::Library).map(Packable::Samples)
            }
        };
    }
    let misfit = match &opened {
        _ if is_chosen => None,
        Ok(Opened::Store(_)) => None,
        Ok(Opened::Files(files)) => files.misfit(),
        Err(error) => error.downcast_ref().filter(|error| DatasetError::is_misfit(error)).map(ToString::to_string),
    };
    match misfit {
        Some(misfit) if place.has_hdf5() => {
            report::say(&format!(
                "note: taking it as a tree of groups and datasets, as no layout of samples fits ({misfit})"
            ));
            Ok(Packable::Tree)
        }
        Some(misfit) if place.has_zarr() => {
            Ok(Packable::Neither(opened.err().unwrap_or_else(|| anyhow::anyhow!(misfit))))
        }
        _ => opened.map(Packable::Samples),
    }
}
