//! ImageJ's description of a stack, which has lines such as `slices=40`.

use std::sync::Arc;

use patchlens_world::unit_name;
use tiff::tags::Tag;

use super::{Described, Series};
use crate::picture::decoder::DecodeResult;
use crate::picture::tiff::axes::{self, Axis};
use crate::picture::tiff::directories::Directories;
use crate::picture::tiff::page::Page;
use crate::picture::tiff::voxel_size::{AxisScale, StatedScales};

/// ImageJ's own order of pages, with the innermost axis first.
const DEFAULT_ORDER: &str = "czt";

/// The value of the tag `ResolutionUnit` for centimeters.
const CENTIMETERS: u64 = 3;

pub(super) fn is_description(text: &str) -> bool {
    text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")
}

pub(super) fn read(file: &mut Directories, text: &str, pages: &[Arc<Page>]) -> DecodeResult<Described> {
    let first = &pages[0];
    let (stack, other_pages): (Vec<_>, Vec<_>) = pages.iter().cloned().partition(|page| page.format == first.format);
    let axes = axes::of_stack(stack_axes(text, stack.len() as u64, first.format.samples)?, &first.format);
    // ImageJ writes only the first directory of a stack that is too large for 32-bit offsets.
    let mut series = if pages.len() == 1 && axes::page_count(&axes) > 1 {
        Series::behind_one_directory(axes, first, file.header.file_bytes)?
    } else {
        Series::new(axes, stack)?
    };
    // The pixels can be read even if the tags of their size cannot.
    series.scales = scales(file, text, first).unwrap_or_default();
    Ok(Described { series: vec![series], other_pages })
}

/// The size of a voxel. The resolution tags have it along x and y, and the description has the rest. ImageJ leaves out
/// a size of 1, and the unit of an axis that has that of x.
fn scales(file: &mut Directories, text: &str, page: &Page) -> DecodeResult<StatedScales> {
    let directory = file.read(page.directory_offset)?;
    let mut pixel_size = |tag| -> DecodeResult<f64> {
        Ok(file.fraction(&directory, tag)?.map_or(1.0, |[pixels, length]| length as f64 / pixels as f64))
    };
    let number = |key: &str| value_of(text, key).map(|value| value.parse().unwrap_or(f64::NAN));
    let slice_spacing = number("spacing").map(f64::abs);
    let sizes = [pixel_size(Tag::XResolution)?, pixel_size(Tag::YResolution)?, slice_spacing.unwrap_or(1.0)];

    let unit_of = |key: &str| value_of(text, key).map(|unit| unit_name(&unescaped(unit)));
    let unit = match unit_of("unit") {
        Some(unit) if unit == "pixel" => String::new(),
        Some(unit) => unit,
        None if file.number(&directory, Tag::ResolutionUnit)? == Some(CENTIMETERS) => "centimeter".into(),
        None => String::new(),
    };
    // ImageJ keeps the DPI of a photograph that it saves, with the inch as its unit or with none.
    let may_be_dpi = matches!(unit.as_str(), "" | "inch") && slice_spacing.is_none() && sizes[0] == sizes[1];
    if may_be_dpi || (unit.is_empty() && sizes == [1.0; 3]) {
        return Ok(StatedScales::default());
    }
    Ok(std::array::from_fn(|axis| {
        let letter = ['x', 'y', 'z'][axis];
        // ImageJ's origin is the index of the voxel that lies at zero.
        let origin = (0.0 - number(&format!("{letter}origin")).unwrap_or(0.0)) * sizes[axis];
        let unit = unit_of(&format!("{letter}unit")).unwrap_or_else(|| unit.clone());
        Some(AxisScale { size: sizes[axis], origin, unit })
    }))
}

/// A unit with Java's escapes, such as `\u00B5` for the micro sign, as plain text. Old versions wrote that sign as one
/// byte of Latin-1, which has become the replacement character.
fn unescaped(unit: &str) -> String {
    let mut parts = unit.split("\\u");
    let mut plain = parts.next().unwrap_or_default().replace("\u{fffd}m", "um");
    for part in parts {
        let code = part.get(..4).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        match code.and_then(char::from_u32) {
            Some(character) => plain.extend([character].into_iter().chain(part[4..].chars())),
            None => plain.push_str(part),
        }
    }
    plain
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
