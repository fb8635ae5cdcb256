//! What `patchlens info` prints for a source that has no samples: the path, type and shape of each of its arrays.

use std::io::{self, Write};
use std::ops::ControlFlow;

use anyhow::Result;
use patchlens_engine::internal::Location;
use patchlens_formats::browse::{Browser, NodeKind, NodeValue};
use patchlens_formats::{Archives, PixelValues, shape_text};
use patchlens_pack::tree::{ArraySummary, TreeSummary};

use super::{Format, source_kind, stored_size_text};
use crate::report::{self, counted};

/// The text lists no more arrays than this. The JSON has them all.
const MAX_SHOWN_ARRAYS: usize = 100;

/// Finds the arrays as the viewer's file browser does. This is for sources that libhdf5 cannot open: other tools' Zarr,
/// and remote files.
pub(super) fn list_arrays(location: &Location) -> Result<TreeSummary> {
    let browser = Browser::new(Archives::new(location.source.clone()), patchlens_formats::hdf5::reader::open);
    let mut summary = TreeSummary { files: location.source.keys()?.len(), ..TreeSummary::default() };
    // The addresses within a single file start with that file's name, which is no part of an array's path.
    let skipped_parts = usize::from(location.is_file());
    // The callback never breaks, so the walk's result says nothing.
    let _ = browser.walk("", |node| {
        if !matches!(node.kind, NodeKind::Array | NodeKind::Images) {
            return ControlFlow::Continue(());
        }
        match browser.details(&node.address, PixelValues::Colours).and_then(|details| details.content) {
            Ok(content) => {
                if let Some(array) = summarise_array(array_path(&node.address, skipped_parts), content) {
                    summary.arrays.push(array);
                }
            }
            Err(error) => summary.notes.push(error.to_string()),
        }
        ControlFlow::Continue(())
    });
    Ok(summary)
}

/// Turns a node's address, such as `a.h5//group/image`, into an ordinary path. It drops the names of Zarr's metadata
/// files, and then the first `skipped_parts` components.
fn array_path(address: &str, skipped_parts: usize) -> String {
    let address = address.replace("//", "/");
    let parts = address.split('/').filter(|part| !Browser::is_zarr_marker(part)).skip(skipped_parts);
    Vec::from_iter(parts).join("/")
}

fn summarise_array(path: String, content: NodeValue) -> Option<ArraySummary> {
    let summary = |dtype, shape| Some(ArraySummary { path, dtype, shape: Some(shape) });
    match content {
        NodeValue::Numbers(numbers) => summary(numbers.array.info().dtype.name(), numbers.array.info().shape.clone()),
        NodeValue::Picture(picture) => summary(picture.header.dtype.name(), picture.header.shape.clone()),
        NodeValue::Cells(cells) => summary("text or records", cells.shape),
        _ => None,
    }
}

pub(super) fn describe(location: &Location, summary: &TreeSummary, format: Format) -> io::Result<()> {
    match format {
        Format::Json => print_json(location, summary),
        Format::Text => print_text(location, summary),
    }
}

fn print_json(location: &Location, summary: &TreeSummary) -> io::Result<()> {
    let mut json = serde_json::json!(summary);
    json["source"] = location.path.display().to_string().into();
    json["layout"] = "tree".into();
    json["kind"] = source_kind(summary.stored_bytes).into();
    writeln!(io::stdout().lock(), "{json:#}")
}

fn print_text(location: &Location, summary: &TreeSummary) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let arrays = counted(summary.arrays.len() as u64, "array");
    let files = counted(summary.files as u64, "file");
    writeln!(out, "{}: {arrays} from {files}, {}", location.path.display(), stored_size_text(summary.stored_bytes))?;
    writeln!(out, "layout: tree")?;
    for array in summary.arrays.iter().take(MAX_SHOWN_ARRAYS) {
        let shape = match &array.shape {
            Some(shape) => shape_text(shape),
            None => "list".into(),
        };
        writeln!(out, "/{}: {} {shape}", array.path, array.dtype)?;
    }
    if summary.arrays.len() > MAX_SHOWN_ARRAYS {
        writeln!(out, "and {} more, which --json lists", summary.arrays.len() - MAX_SHOWN_ARRAYS)?;
    }
    report::notes(&summary.notes);
    let heading = if summary.stored_bytes.is_some() { "not in the store" } else { "cannot be kept" };
    report::losses(heading, &summary.skipped);
    Ok(())
}
