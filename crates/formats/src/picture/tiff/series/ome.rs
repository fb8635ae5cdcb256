//! OME's description, which is XML. Each `Image` is a series, whose `TiffData` say which page each plane is.

use std::sync::Arc;

use roxmltree::{Document, Node};

use super::{Described, Series};
use crate::channel_settings::{ChannelSettings, without_placeholders};
use crate::picture::decoder::DecodeResult;
use crate::picture::tiff::axes::{self, Axis};
use crate::picture::tiff::page::Page;
use crate::picture::tiff::voxel_size::AxisScale;

const SEVERAL_FILES: &str = "it is one part of an OME image in several files, which is not read; convert the set to one \
                             file, as bfconvert does";

const DEFAULT_UNIT: &str = "micrometer";

pub(super) fn is_description(text: &str) -> bool {
    text.ends_with("OME>")
}

/// The number of images that `text` describes, if it is OME's XML.
pub(super) fn image_count(text: &str) -> Option<usize> {
    if !is_description(text) {
        return None;
    }
    Some(children(Document::parse(text).ok()?.root_element(), "Image").count())
}

/// The series of the file at `location`. `None` if the XML describes no image, as when it only points to another file's.
pub(super) fn read(xml: &str, pages: &[Arc<Page>], location: &str) -> DecodeResult<Option<Described>> {
    let document = match Document::parse(xml) {
        Ok(document) => document,
        Err(_) if pages.len() == 1 => return Ok(None),
        Err(cause) => return Err(format!("its OME-XML is damaged: {cause}").into()),
    };
    let root = document.root_element();
    let images: Vec<Node> = children(root, "Image").flat_map(|image| children(image, "Pixels")).collect();
    if images.is_empty() {
        return Ok(None);
    }
    let own_uuid = own_uuid(root, location);
    let is_in_this_file = |data: &Node| children(*data, "UUID").all(|uuid| Some(uuid_text(uuid)) == own_uuid);

    let mut unused: Vec<Option<Arc<Page>>> = pages.iter().cloned().map(Some).collect();
    let mut series = Vec::new();
    for pixels in images {
        let (here, elsewhere): (Vec<Node>, Vec<Node>) = children(pixels, "TiffData").partition(is_in_this_file);
        match (here.is_empty(), elsewhere.is_empty()) {
            (false, false) => return Err(SEVERAL_FILES.into()),
            // The image is a series of another file.
            (true, false) => {}
            // Only the first image can leave its pages unsaid. A later one is then only metadata.
            (true, true) if !series.is_empty() => {}
            (_, true) => series.push(read_image(pixels, &here, &mut unused)?),
        }
    }
    if series.is_empty() {
        return Err(SEVERAL_FILES.into());
    }
    Ok(Some(Described { series, other_pages: unused.into_iter().flatten().collect() }))
}

fn children<'a, 'input>(parent: Node<'a, 'input>, name: &'static str) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.children().filter(move |child| child.tag_name().name() == name)
}

fn uuid_text(uuid: Node) -> String {
    uuid.text().unwrap_or_default().trim().to_lowercase()
}

/// The UUID by which the `TiffData` refer to this file. If the XML does not state it, it is the one that goes with the
/// file's name, or else the only one, since the file may have been renamed.
fn own_uuid(root: Node, location: &str) -> Option<String> {
    let references: Vec<Node> = root.descendants().filter(|node| node.tag_name().name() == "UUID").collect();
    let stated = root.attribute("UUID").map(|uuid| uuid.trim().to_lowercase());
    if references.iter().any(|&uuid| Some(uuid_text(uuid)) == stated) {
        return stated;
    }
    let file_name = location.rsplit(['/', '\\']).next()?;
    let has_file_name =
        |uuid: &&Node| uuid.attribute("FileName").is_some_and(|name| name.eq_ignore_ascii_case(file_name));
    if let Some(&uuid) = references.iter().find(has_file_name) {
        return Some(uuid_text(uuid));
    }
    let first = uuid_text(*references.first()?);
    let is_the_only_one = references.iter().all(|&uuid| uuid_text(uuid) == first);
    if stated.is_none() && is_the_only_one { Some(first) } else { None }
}

fn number(node: Node, attribute: &str) -> DecodeResult<Option<u64>> {
    let Some(text) = node.attribute(attribute) else { return Ok(None) };
    Ok(Some(text.trim().parse().map_err(|_| format!("its OME-XML has {attribute}=\"{text}\""))?))
}

/// Makes a series of one `Pixels` element and its `TiffData`, and takes its pages out of `unused`.
fn read_image(pixels: Node, tiff_data: &[Node], unused: &mut [Option<Arc<Page>>]) -> DecodeResult<Series> {
    let lacks_planes = || "it lacks some of the planes that its OME-XML describes";
    let first_number = match tiff_data.first() {
        Some(&data) => number(data, "IFD")?.unwrap_or(0),
        None => 0,
    };
    let first_page = unused.get(usize::try_from(first_number)?).and_then(Option::as_ref);
    let format = first_page.ok_or_else(lacks_planes)?.format;
    let stack = stack_axes(pixels, format.samples)?;
    let plane_count = axes::page_count(&stack);
    if plane_count > unused.len() as u64 {
        return Err(super::wrong_page_count(unused.len(), plane_count).into());
    }

    let mut planes = vec![None; plane_count as usize];
    // An element without attributes stands for all the planes in their order, as does no element at all.
    for &data in if tiff_data.is_empty() { std::slice::from_ref(&pixels) } else { tiff_data } {
        let first_page = number(data, "IFD")?;
        let stated_count = number(data, "PlaneCount")?.or(number(data, "NumPlanes")?);
        let count = stated_count.or(first_page.map(|_| 1)).filter(|&count| count > 0).unwrap_or(plane_count);
        let mut pages = unused.iter_mut().skip(usize::try_from(first_page.unwrap_or(0))?);
        for plane in planes.iter_mut().skip(first_plane(data, &stack)?).take(count.min(plane_count) as usize) {
            *plane = Some(pages.next().and_then(Option::take).ok_or_else(lacks_planes)?);
        }
    }
    let pages = planes.into_iter().collect::<Option<Vec<_>>>().ok_or_else(lacks_planes)?;
    let scales = ['X', 'Y', 'Z'].map(|letter| scale(pixels, letter));
    let mut channel_settings = without_placeholders(children(pixels, "Channel").map(channel_settings).collect());
    // One element rightly stands for all the samples of an RGB pixel, and then says nothing of any one of them.
    if format.samples > 1 && number(pixels, "SizeC")? == Some(channel_settings.len() as u64 * format.samples) {
        channel_settings.clear();
    }
    Ok(Series { scales, channel_settings, ..Series::new(axes::of_stack(stack, &format), pages)? })
}

/// The name and the colour of a `Channel` element. Its colour is RGBA as a 32-bit integer, which is usually signed.
fn channel_settings(channel: Node) -> ChannelSettings {
    let name = channel.attribute("Name").filter(|name| !name.is_empty()).or(channel.attribute("Fluor"));
    let rgba = channel.attribute("Color").and_then(|text| text.trim().parse::<i64>().ok());
    let colour = rgba.map(i64::to_be_bytes).map(|[.., red, green, blue, _alpha]| [red, green, blue]);
    let unusable = if colour.is_none() && channel.has_attribute("Color") { vec!["Color"] } else { Vec::new() };
    ChannelSettings { name: name.map(str::to_owned), colour, unusable, ..ChannelSettings::default() }
}

/// The size of a voxel along one axis. Where the microscope's stage stood is not taken for an origin, since the masks
/// that are made from an image do not keep it.
fn scale(pixels: Node, letter: char) -> Option<AxisScale> {
    let size = pixels.attribute(format!("PhysicalSize{letter}").as_str())?.trim().parse().ok()?;
    let unit = pixels.attribute(format!("PhysicalSize{letter}Unit").as_str()).unwrap_or(DEFAULT_UNIT);
    Some(AxisScale { size, origin: 0.0, unit: unit.to_owned() })
}

/// The axes along which the planes are arranged, the outermost first. `DimensionOrder` has the innermost first.
fn stack_axes(pixels: Node, samples: u64) -> DecodeResult<Vec<Axis>> {
    let order = pixels.attribute("DimensionOrder").unwrap_or_default();
    let letters = order.strip_prefix("XY").unwrap_or_default();
    if letters.len() != 3 || !"ZCT".chars().all(|letter| letters.contains(letter)) {
        return Err(format!("its OME-XML has DimensionOrder=\"{order}\"").into());
    }
    let mut stack = Vec::new();
    for letter in letters.chars().rev() {
        let mut len = number(pixels, &format!("Size{letter}"))?.unwrap_or(1).max(1);
        // OME counts the samples within a pixel as channels too.
        if letter == 'C' && len.is_multiple_of(samples) {
            len /= samples;
        }
        stack.push(Axis::of_pages(Some(letter.to_ascii_lowercase()), len));
    }
    Ok(stack)
}

/// The number of the first plane that a `TiffData` covers.
fn first_plane(data: Node, stack: &[Axis]) -> DecodeResult<usize> {
    let mut plane = 0;
    for axis in stack {
        let attribute = format!("First{}", axis.letter.unwrap_or_default().to_ascii_uppercase());
        let index = number(data, &attribute)?.unwrap_or(0);
        if index >= axis.len {
            return Err(format!("its OME-XML has {attribute}=\"{index}\", which is outside the image").into());
        }
        plane = plane * axis.len + index;
    }
    Ok(plane as usize)
}
