//! ImageJ's description of a stack, which has lines such as `slices=40`.

use std::sync::Arc;

use super::{Described, Series};
use crate::picture::decoder::DecodeResult;
use crate::picture::tiff::axes::{self, Axis};
use crate::picture::tiff::page::Page;

/// ImageJ's own order of pages, with the innermost axis first.
const DEFAULT_ORDER: &str = "czt";

pub(super) fn is_description(text: &str) -> bool {
    text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")
}

pub(super) fn read(text: &str, pages: &[Arc<Page>], file_bytes: u64) -> DecodeResult<Described> {
    let first = &pages[0];
    let (stack, other_pages): (Vec<_>, Vec<_>) = pages.iter().cloned().partition(|page| page.format == first.format);
    let axes = axes::of_stack(stack_axes(text, stack.len() as u64, first.format.samples)?, &first.format);
    // ImageJ writes only the first directory of a stack that is too large for 32-bit offsets.
    let series = if pages.len() == 1 && axes::page_count(&axes) > 1 {
        Series::behind_one_directory(axes, first, file_bytes)?
    } else {
        Series::new(axes, stack)?
    };
    Ok(Described { series: vec![series], other_pages })
}

/// The axes along which the pages are arranged, the outermost first.
fn stack_axes(text: &str, page_count: u64, samples: u64) -> DecodeResult<Vec<Axis>> {
    let count = |key: &str| value_of(text, key).and_then(|value| value.parse::<u64>().ok()).unwrap_or(1).max(1);
    let frames = count("frames");
    let slices = count("slices");
    let mut channels = count("channels");
    // Some writers count the samples of a pixel as channels.
    if channels == samples && count("images") <= frames.saturating_mul(slices) {
        channels = 1;
    }
    if [frames, slices, channels] == [1; 3] {
        let len = if page_count > 1 { page_count } else { count("images") };
        return Ok(vec![Axis::of_pages(None, len)]);
    }

    let order = value_of(text, "order").unwrap_or(DEFAULT_ORDER).to_ascii_lowercase();
    let order = if order == "default" { DEFAULT_ORDER } else { order.trim_start_matches("xy") };
    if order.len() != 3 || !DEFAULT_ORDER.chars().all(|letter| order.contains(letter)) {
        return Err(format!("its pages are in the unknown order `{order}`").into());
    }
    let len_of = |letter| match letter {
        't' => frames,
        'z' => slices,
        _ => channels,
    };
    Ok(order.chars().rev().map(|letter| Axis::of_pages(Some(letter), len_of(letter))).collect())
}

fn value_of<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut settings = text.split(['\n', '\r']).filter_map(|line| line.split_once('='));
    settings.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}
