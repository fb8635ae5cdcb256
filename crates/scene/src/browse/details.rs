//! Describes one node of the Files tab: its facts, its attributes, and what kind of content the page should show.

use patchlens_compute::DType;
use patchlens_display::likely_axes;
use patchlens_formats::browse::{Details, NodeValue};
use patchlens_formats::{Array, ArrayInfo, DiskLayout, NumericArray, Region, TextCells, read_region, shape_text};
use patchlens_protocol::request::DescribeNode;
use patchlens_protocol::{ArrayDescription, Fact, NodeContent, NodeDetails};
use patchlens_view::size_text;
use serde_json::Value;

use super::shortened;
use crate::failure::{Failure, Result};
use crate::open_source::{NodeUse, OpenSource};
use crate::wording::{PackTarget, with_pack_command};

/// An array with a side this short is more likely a table than a colour picture.
const MAX_TABLE_SIDE: u64 = 4;

pub(crate) fn describe_node(source: &OpenSource, request: &DescribeNode) -> Result<NodeDetails> {
    let used_as = if request.as_labels { NodeUse::Labels } else { NodeUse::Image };
    let node = source.node(&request.address, used_as)?;
    let target = PackTarget::FileAsTree(&request.address);
    Ok(NodeDetails {
        facts: facts(&node),
        attributes: node.attributes.iter().map(|(name, value)| Fact::new(name, attribute_text(value))).collect(),
        content: content(&node).map_err(|failure| with_pack_command(&failure.0, &source.session, target)),
    })
}

fn attribute_text(value: &Value) -> String {
    shortened(match value {
        Value::String(text) => text.clone(),
        Value::Null => "cannot be read".into(),
        other => other.to_string(),
    })
}

fn facts(node: &Details) -> Vec<Fact> {
    let mut facts = vec![Fact::new("kind", &node.description)];
    match &node.content {
        Ok(NodeValue::Numbers(numbers)) => {
            add_array_facts(&mut facts, &*numbers.array);
            add_geometry_facts(&mut facts, numbers);
        }
        Ok(NodeValue::Picture(picture)) => {
            add_array_facts(&mut facts, &**picture);
            if picture.series_count > 1 {
                facts.push(Fact::new("series", format!("the first of {}", picture.series_count)));
            }
        }
        Ok(NodeValue::Cells(cells)) => add_cells_facts(&mut facts, cells),
        Ok(NodeValue::Nothing | NodeValue::Text(_)) | Err(_) => {}
    }
    if let Some(outline) = &node.unreadable_array {
        let dtype = match &outline.dtype {
            Ok(dtype) => dtype.name(),
            Err(other_type) => other_type,
        };
        facts.push(Fact::new("shape", shape_text(&outline.shape)));
        facts.push(Fact::new("dtype", dtype));
    }
    if let Some(size_bytes) = node.size_bytes {
        facts.push(Fact::new("file", size_text(size_bytes)));
    }
    facts
}

fn add_array_facts(facts: &mut Vec<Fact>, array: &dyn Array) {
    let info = array.info();
    facts.push(Fact::new("shape", shape_text(&info.shape)));
    facts.push(Fact::new("dtype", info.dtype.name()));
    add_storage_facts(facts, &array.disk_layout(), Some(info.size_bytes()));
}

fn add_cells_facts(facts: &mut Vec<Fact>, cells: &TextCells) {
    // The fields of a compound type are shown as one more axis, which is not part of the stored shape.
    let stored_rank = cells.shape.len() - usize::from(!cells.fields.is_empty());
    facts.push(Fact::new("shape", shape_text(&cells.shape[..stored_rank])));
    facts.push(Fact::new("dtype", &cells.type_name));
    if let Some(stored) = &cells.disk_layout {
        add_storage_facts(facts, stored, None);
    }
}

fn add_storage_facts(facts: &mut Vec<Fact>, stored: &DiskLayout, decoded_bytes: Option<u64>) {
    facts.push(Fact::new("chunks", if stored.is_chunked { shape_text(&stored.grain) } else { "none".into() }));
    // Values that simply follow one another may lie in a file that is compressed as a whole, as in `.nii.gz` or `.npz`.
    // Their layout does not know of that, so it has nothing to say of filters or of the size on disk.
    let is_plain = !stored.is_chunked && stored.filters.is_empty();
    if !is_plain {
        let filters = if stored.filters.is_empty() { "none".into() } else { stored.filters.join(", ") };
        facts.push(Fact::new("filters", filters));
    }
    if let Some(size_bytes) = decoded_bytes {
        facts.push(Fact::new("size", size_text(size_bytes)));
    }
    if let Some(size_bytes) = stored.size_bytes.filter(|_| stored.is_chunked) {
        facts.push(Fact::new("stored", size_text(size_bytes)));
    }
}

fn add_geometry_facts(facts: &mut Vec<Fact>, numbers: &NumericArray) {
    if let Some(axes) = &numbers.axes {
        facts.push(Fact::new("axes", axes));
    }
    if let Some((spacing, unit)) = &numbers.spacing {
        facts.push(Fact::new("spacing", format!("{} {unit}", shape_text(spacing))));
    }
    if !numbers.levels.is_empty() {
        facts.push(Fact::new("levels", (numbers.levels.len() + 1).to_string()));
    }
}

/// What the page should show of a node. A scalar is text, and so is an array without values.
fn content(node: &Details) -> Result<NodeContent> {
    let description = match &node.content {
        Err(error) => return Err(Failure(error.message())),
        Ok(NodeValue::Nothing) => return Ok(NodeContent::Nothing),
        Ok(NodeValue::Text(text)) => return Ok(NodeContent::Text(text.clone())),
        Ok(NodeValue::Cells(cells)) if cells.shape.is_empty() => return Ok(NodeContent::Text((cells.get)(&[])?)),
        Ok(NodeValue::Numbers(numbers)) if numbers.array.info().shape.is_empty() => {
            let scalar = read_region(&*numbers.array, &Region::whole(&[]))?;
            return Ok(NodeContent::Text(scalar.format(0)));
        }
        Ok(NodeValue::Cells(cells)) => {
            ArrayDescription { shape: cells.shape.clone(), fields: cells.fields.clone(), ..ArrayDescription::default() }
        }
        Ok(NodeValue::Numbers(numbers)) => describe_numbers(numbers),
        Ok(NodeValue::Picture(picture)) => ArrayDescription {
            has_channel_colours: has_channel_colours(&picture.as_numbers(), &picture.axes),
            ..describe_picture(picture.info(), &picture.axes)
        },
    };
    let is_empty = description.shape.contains(&0);
    Ok(if is_empty { NodeContent::Text(String::new()) } else { NodeContent::Array(description) })
}

fn describe_numbers(numbers: &NumericArray) -> ArrayDescription {
    let info = numbers.array.info();
    let axes = numbers.axes.clone().or_else(|| likely_axes(&info.shape)).unwrap_or_default();
    let len = |letter: char| axis_len(info, &axes, letter);
    let is_bytes = info.dtype == DType::Uint8;
    let has_colour_channels = len('c') == 3 || (len('c') == 4 && is_bytes);
    let is_colour = has_colour_channels && (len('z') == 1 || is_bytes) && len('x').min(len('y')) > MAX_TABLE_SIDE;
    ArrayDescription {
        shape: info.shape.clone(),
        has_channel_colours: has_channel_colours(numbers, &axes),
        axes,
        is_numeric: true,
        is_colour,
        ..ArrayDescription::default()
    }
}

fn has_channel_colours(numbers: &NumericArray, axes: &str) -> bool {
    numbers.settings_along(axes).iter().any(|channel| channel.colour.is_some())
}

fn describe_picture(info: &ArrayInfo, axes: &str) -> ArrayDescription {
    let has_colour_channels = matches!(axis_len(info, axes, 'c'), 3 | 4);
    let is_colour = has_colour_channels && (axis_len(info, axes, 'z') == 1 || info.dtype == DType::Uint8);
    ArrayDescription {
        shape: info.shape.clone(),
        axes: axes.into(),
        is_numeric: true,
        is_colour,
        is_picture: true,
        ..ArrayDescription::default()
    }
}

/// The length of the axis that has `letter`, or 1 if no axis has that letter.
fn axis_len(info: &ArrayInfo, axes: &str, letter: char) -> u64 {
    axes.find(letter).map_or(1, |axis| info.shape[axis])
}
