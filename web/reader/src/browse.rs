//! The Files tab: the tree, what is known of a node, and an array as a table or a line.

use std::ops::{ControlFlow, Range};

use js_sys::Date;
use patchlens_compute::{DType, Tensor};
use patchlens_display::{Reading, envelope, kept, likely_axes, select_window};
use patchlens_formats::browse::{self, Kind};
use patchlens_formats::{Array, ArrayInfo, Region, Stored, read_region, shape_text};
use patchlens_protocol::{ArrayForm, Content, Cut, Details, Node, NodeKind};
use patchlens_view::size_text;

use crate::session::Opened;
use crate::{Failure, Result, reads};

/// A search ends with this many nodes, or after so many milliseconds.
const MAX_FOUND: usize = 200;
const SEARCH_MILLISECONDS: f64 = 3000.0;

/// Of an attribute or a cell.
const MAX_LETTERS: usize = 2000;

/// For a page of a table, or for a line.
const MAX_READ_BYTES: u64 = 512 << 20;

/// A line has at most this many points.
const LINE_POINTS: usize = 1500;

fn shortened(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MAX_LETTERS) {
        text.replace_range(end.., "…");
    }
    text
}

fn node(node: &browse::Node) -> Node {
    let kind = match node.kind {
        Kind::Folder => NodeKind::Folder,
        Kind::Archive => NodeKind::Archive,
        Kind::File => NodeKind::File,
        Kind::Group => NodeKind::Group,
        Kind::Array => NodeKind::Array,
        Kind::Images => NodeKind::Images,
        Kind::Other => NodeKind::Other,
    };
    let summary = node.form.clone().or(node.size_bytes.map(size_text)).unwrap_or_default();
    let may_be_labels = kind == NodeKind::Array && node.rank.is_none_or(|rank| rank >= 2);
    Node { may_be_labels, name: node.name.clone(), address: node.address.clone(), kind, summary }
}

pub(crate) fn children(opened: &Opened, address: &str) -> Result<Vec<Node>> {
    Ok(opened.browser.children(address)?.iter().map(node).collect())
}

/// The nodes whose address has every word, and whose name has one.
pub(crate) fn search(opened: &Opened, text: &str) -> (Vec<Node>, bool) {
    let (words, end, mut found) =
        (Vec::from_iter(text.split_whitespace().map(str::to_lowercase)), Date::now() + SEARCH_MILLISECONDS, Vec::new());
    let walked = opened.browser.walk("", |candidate| {
        let [name, address] = [&candidate.name, &candidate.address.replace("//", "/")].map(|text| text.to_lowercase());
        if words.iter().all(|word| address.contains(word))
            && words.iter().any(|word| name.contains(word) || address.trim_end_matches('/').ends_with(word))
        {
            found.push(node(candidate));
        }
        if found.len() < MAX_FOUND && Date::now() < end { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    (found, walked.is_continue())
}

pub(crate) fn details(opened: &Opened, address: &str, as_labels: bool) -> Result<Details> {
    let found = opened.node(address, as_labels)?;
    let mut facts = vec![("kind", found.what.clone())];
    let mut describe = |shape: &[u64], dtype: &str, size_bytes: Option<u64>, stored: Option<&Stored>| {
        facts.extend([("shape", shape_text(shape)), ("dtype", dtype.into())]);
        if let Some(Stored { grain, is_chunked, filters, size_bytes: stored_bytes }) = stored {
            facts.push(("chunks", if *is_chunked { shape_text(grain) } else { "none".into() }));
            facts.push(("filters", if filters.is_empty() { "none".into() } else { filters.join(", ") }));
            facts.extend(size_bytes.map(|size| ("size", size_text(size))));
            facts.extend(stored_bytes.map(|size| ("stored", size_text(size))));
        }
    };
    let mut numbers = |array: &dyn Array, axes: Option<&String>, is_picture: bool| {
        let (info, axes) =
            (array.info(), axes.cloned().or_else(|| likely_axes(&array.info().shape)).unwrap_or_default());
        describe(&info.shape, info.dtype.name(), Some(info.size_bytes()), Some(&array.stored()));
        let len = |letter: char| axes.find(letter).map_or(1, |axis| info.shape[axis]);
        let is_colour = (len('c') == 3 || len('c') == 4 && (is_picture || info.dtype == DType::Uint8))
            && (len('z') == 1 || info.dtype == DType::Uint8)
            && (is_picture || len('x').min(len('y')) > 4);
        match info.shape.is_empty() {
            true => Ok(Content::Text(read_region(array, &Region::whole(&[]))?.format(0))),
            false => Ok::<_, Failure>(Content::Array(ArrayForm {
                shape: info.shape.clone(),
                axes,
                is_numbers: true,
                is_colour,
                is_picture,
                fields: Vec::new(),
            })),
        }
    };
    let content = match &found.content {
        Err(error) => Err(Failure(error.to_string())),
        Ok(browse::Content::Nothing) => Ok(Content::Nothing),
        Ok(browse::Content::Text(text)) => Ok(Content::Text(text.clone())),
        Ok(browse::Content::Numbers(found)) => numbers(&*found.array, found.axes.as_ref(), false),
        Ok(browse::Content::Picture(picture)) => numbers(&**picture, Some(&picture.axes), true),
        Ok(browse::Content::Cells(cells)) => {
            describe(
                &cells.shape[..cells.shape.len() - usize::from(!cells.fields.is_empty())],
                &cells.type_name,
                None,
                cells.stored.as_ref(),
            );
            match cells.shape.is_empty() {
                true => (cells.get)(&[]).map(Content::Text).map_err(Into::into),
                false => Ok(Content::Array(ArrayForm {
                    shape: cells.shape.clone(),
                    fields: cells.fields.clone(),
                    ..ArrayForm::default()
                })),
            }
        }
    };
    if let Ok(browse::Content::Numbers(numbers)) = &found.content {
        facts.extend(numbers.axes.clone().map(|axes| ("axes", axes)));
        facts.extend(
            numbers.spacing.as_ref().map(|(spacing, unit)| ("spacing", format!("{} {unit}", shape_text(spacing)))),
        );
        facts.extend((!numbers.levels.is_empty()).then(|| ("levels", (numbers.levels.len() + 1).to_string())));
    }
    if let Some(outline) = &found.outline {
        facts.extend([
            ("shape", shape_text(&outline.shape)),
            ("dtype", outline.dtype.clone().map_or_else(|what| what, |dtype| dtype.name().into())),
        ]);
    }
    facts.extend(found.size_bytes.map(|size| ("file", size_text(size))));
    let attribute =
        |(name, value): (&String, &serde_json::Value)| {
            (
                name.clone(),
                shortened(value.as_str().map_or_else(
                    || if value.is_null() { "cannot be read".into() } else { value.to_string() },
                    Into::into,
                )),
            )
        };
    Ok(Details {
        facts: facts.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        attributes: found.attributes.iter().map(attribute).collect(),
        content: match content {
            Ok(Content::Array(form)) if form.shape.contains(&0) => Ok(Content::Text(String::new())),
            content => content.map_err(|Failure(message)| opened.advise(&message, Some(address), true)),
        },
    })
}

async fn read(opened: &Opened, cut: &Cut, window: &[Range<u64>; 2]) -> Result<Tensor> {
    let array = kept(opened.numbers(&cut.address, false)?.array);
    let (selection, Stored { grain, is_chunked, .. }) = (select_window(&cut.axes, &cut.index, window), array.stored());
    let grains = selection.region(&array.info().shape).cells(&grain).len();
    let size_bytes = grains.saturating_mul(ArrayInfo::unchunked(grain.clone(), array.info().dtype).size_bytes());
    if grains > 1 && size_bytes > MAX_READ_BYTES {
        let how = if is_chunked { format!("in chunks of {}", shape_text(&grain)) } else { "in one run".into() };
        return Err(Failure(format!(
            "It is stored {how}, so these would read {}. Choose other axes or fewer values.",
            size_text(size_bytes)
        )));
    }
    let reading = Reading { array: &*array, selection, size_bytes };
    Ok(reads::all(&[reading]).await?.remove(0))
}

pub(crate) async fn cells(opened: &Opened, cut: &Cut, window: &[Range<u64>; 2]) -> Result<Vec<String>> {
    if let Ok(browse::Content::Cells(cells)) = &opened.node(&cut.address, false)?.content {
        let along = |row: u64, column: u64| {
            Vec::from_iter(cut.axes.chars().zip(&cut.index).map(|(letter, &at)| {
                if letter == 'y' {
                    row
                } else if letter == 'x' {
                    column
                } else {
                    at
                }
            }))
        };
        let indices = window[0].clone().flat_map(|row| window[1].clone().map(move |column| along(row, column)));
        return indices.map(|index| Ok(shortened((cells.get)(&index)?))).collect();
    }
    let values = read(opened, cut, window).await?;
    Ok((0..values.len()).map(|index| values.format(index)).collect())
}

pub(crate) async fn line(opened: &Opened, cut: &Cut, span: Range<u64>) -> Result<Vec<([f64; 2], u64)>> {
    Ok(envelope(&read(opened, cut, &[0..1, span]).await?, LINE_POINTS))
}
