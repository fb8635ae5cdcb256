//! tifffile's description of the array that it was given, such as `{"shape": [6, 2, 32, 40], "axes": "ZCYX"}`. The first
//! page of each series has one.

use std::sync::Arc;

use serde_json::Value;

use super::{Described, Series};
use crate::picture::decoder::DecodeResult;
use crate::picture::tiff::axes::{self, Axis, Dimension};
use crate::picture::tiff::directories::Directories;
use crate::picture::tiff::page::Page;

struct Description {
    shape: Vec<u64>,
    /// A letter for each axis, if the writer gave them.
    letters: Option<Vec<char>>,
    /// Whether only the first page has a directory.
    is_truncated: bool,
}

pub(super) fn is_description(text: &str) -> bool {
    parse(text).is_some()
}

/// The file's series. `None` if the description does not fit the pages, as when another program has changed them.
pub(super) fn read(file: &mut Directories, pages: &[Arc<Page>]) -> DecodeResult<Option<Described>> {
    let mut series = Vec::new();
    let mut rest = pages;
    let mut are_bare_pages = true;
    while let Some(first) = rest.first() {
        let texts = file.descriptions(first.directory_offset)?;
        let Some(description) = texts.iter().find_map(|text| parse(text)) else { break };
        let Some(axes) = description.axes(first) else { return Ok(None) };
        let count = axes::page_count(&axes);
        are_bare_pages &= count == 1 && description.letters.is_none() && first.format == pages[0].format;

        if count > 1 && (description.is_truncated || rest.len() == 1) {
            match Series::behind_one_directory(axes, first, file.header.file_bytes) {
                Ok(stack) => series.push(stack),
                Err(cause) if description.is_truncated => return Err(cause),
                Err(_) => return Ok(None),
            }
            rest = &rest[1..];
        } else {
            let (own, after) = rest.split_at(count.min(rest.len() as u64) as usize);
            series.push(Series::new(axes, own.to_vec())?);
            rest = after;
        }
    }
    // A stack that was written a page at a time describes each page by itself, or only the first.
    let is_plain_stack = are_bare_pages && pages.len() > 1 && rest.iter().all(|page| page.format == pages[0].format);
    Ok(if is_plain_stack { None } else { Some(Described { series, other_pages: rest.to_vec() }) })
}

fn parse(text: &str) -> Option<Description> {
    // Early versions wrote `shape=(6, 32, 40)`.
    if let Some(tuple) = text.strip_prefix("shape=(") {
        let lengths = tuple.trim_end_matches([')', ',']).split(',');
        let shape = lengths.map(|len| len.trim().parse().ok()).collect::<Option<_>>()?;
        return Some(Description { shape, letters: None, is_truncated: false });
    }
    // Python writes NaN and Infinity, which are not JSON. Only other keys than ours can have them.
    let json: Value = serde_json::from_str(&text.replace("NaN", "0").replace("Infinity", "0")).ok()?;
    let shape: Vec<u64> = json["shape"].as_array()?.iter().map(Value::as_u64).collect::<Option<_>>()?;
    let letters = json["axes"].as_str().map(|axes| axes.to_ascii_lowercase().chars().collect::<Vec<_>>());
    let letters =
        letters.filter(|letters| letters.len() == shape.len() && letters.contains(&'x') && letters.contains(&'y'));
    Some(Description { shape, letters, is_truncated: json["truncated"] == true })
}

impl Description {
    /// The axes of the series that starts with `first`. `None` unless the shape ends with that page's.
    fn axes(&self, first: &Page) -> Option<Vec<Axis>> {
        if self.shape.contains(&0) {
            return None;
        }
        let mut page_axes = axes::of_stack([], &first.format);
        let is_planar = first.storage.as_ref().is_ok_and(|storage| storage.chunk_shape.samples < first.format.samples);
        if is_planar {
            page_axes.rotate_right(1);
        }
        let mut axes: Vec<Axis> = self.shape.iter().map(|&len| Axis::of_pages(None, len)).collect();
        let mut unmatched = axes.iter_mut().rev();
        for page_axis in page_axes.iter().rev() {
            let axis = unmatched.find(|axis| axis.len > 1 || page_axis.len == 1)?;
            if axis.len != page_axis.len {
                return None;
            }
            axis.dimension = page_axis.dimension;
        }

        let Some(letters) = &self.letters else {
            axes.retain(|axis| axis.dimension == Dimension::Pages);
            return Some(axes::of_stack(axes, &first.format));
        };
        for (axis, letter) in axes.iter_mut().zip(letters) {
            axis.letter = match letter {
                // These are tifffile's letters for a sequence and for an unknown axis.
                'i' | 'q' => None,
                's' => Some('c'),
                _ => Some(*letter),
            };
        }
        // An axis of length 1 is kept only if its letter is one of ours, and is its own.
        let all_letters: Vec<char> = axes.iter().filter_map(|axis| axis.letter).collect();
        let is_ours = |letter: char| {
            "tczyx".contains(letter) && all_letters.iter().filter(|&&other| other == letter).count() == 1
        };
        axes.retain(|axis| axis.len > 1 || axis.dimension != Dimension::Pages || axis.letter.is_some_and(is_ours));
        Some(axes)
    }
}
