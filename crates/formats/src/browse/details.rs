//! Opening one node of the browser's tree, to show what it holds: text, numbers, a picture or a table of cells.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::node::is_text_file;
use super::{Browser, FileTarget, Target, images, is_folder_like};
use crate::element_text::{MAX_TEXT_BYTES, bytes_as_text};
use crate::member::{ArraySummary, HOLDS_NOTHING};
use crate::names::file_name_of;
use crate::source::is_zarr_marker;
use crate::{
    Array, Blob, Container, Encoding, Error, InMemory, Item, NumericArray, Picture, PixelValues, Result, Source,
    StringArray, TextCells,
};

/// All that can be shown of one node.
pub struct Details {
    /// What the node is, such as `folder` or `HDF5 array`.
    pub description: String,
    pub size_bytes: Option<u64>,
    pub attributes: Map<String, Value>,
    pub content: Result<NodeValue>,
    /// What is still known of an array whose content cannot be read.
    pub unreadable_array: Option<ArraySummary>,
}

impl Details {
    fn without_attributes(description: &str, size_bytes: Option<u64>, content: Result<NodeValue>) -> Self {
        Self { description: description.into(), size_bytes, attributes: Map::new(), content, unreadable_array: None }
    }

    /// The numbers that mark missing values, by the conventions of netCDF. Each attribute may have one or a list.
    pub fn missing_values(&self) -> Vec<f64> {
        let stated = ["_FillValue", "missing_value"].into_iter().filter_map(|name| self.attributes.get(name));
        let values = stated.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        values.filter_map(Value::as_f64).collect()
    }
}

/// What a node holds.
#[allow(clippy::large_enum_variant, reason = "most nodes that are opened are numbers")]
pub enum NodeValue {
    /// The node holds only other nodes.
    Nothing,
    Text(String),
    Numbers(NumericArray),
    /// An encoded image, as its pixels.
    Picture(Arc<Picture>),
    Cells(TextCells),
}

impl Browser {
    /// Opens the node at `address`. `values` chooses between colours and indices for an image that has a palette.
    pub fn details(&self, address: &str, values: PixelValues) -> Result<Details> {
        let folder = match self.resolve(address)? {
            Target::File(target) => return self.file_details(address, target, values),
            Target::Folder(folder) => folder,
        };
        if let Some(marker) = self.zarr_marker(&folder, &self.source.children(&folder))? {
            let root = FileTarget { key: folder + &marker, path: Some(""), image: None };
            return self.file_details(address, root, values);
        }
        if is_folder_like(address) {
            let content = self.source.children(&folder).map(|_| NodeValue::Nothing);
            return Ok(Details::without_attributes("folder", None, content));
        }
        self.archive_details(folder.trim_end_matches('/'))
    }

    fn archive_details(&self, key: &str) -> Result<Details> {
        let content = match self.source.damage(key) {
            Some(damage) => Err(Error::Other(damage)),
            None => Ok(NodeValue::Nothing),
        };
        Ok(Details::without_attributes("archive", self.source.open(key)?.size_bytes().ok(), content))
    }

    /// The details of a file, or of a group or an array within one.
    fn file_details(&self, address: &str, target: FileTarget, values: PixelValues) -> Result<Details> {
        let key = &target.key;
        let is_zarr = is_zarr_marker(file_name_of(key));
        let is_whole_file = target.path.is_none() && !is_zarr;
        let size_bytes = if is_whole_file { Some(self.source.open(key)?.size_bytes()?) } else { None };
        if is_text_file(key) && !is_zarr {
            return Ok(Details::without_attributes("text file", size_bytes, read_text(&*self.source.open(key)?)));
        }
        let container = match self.container(key) {
            Ok(container) => container,
            Err(error) => return Ok(Details::without_attributes("file", size_bytes, Err(error))),
        };
        let path = target.path.unwrap_or("");
        let is_group = !container.is_single_array() && (path.is_empty() || address.ends_with('/'));
        let noun = if is_whole_file {
            "file"
        } else if is_group {
            "group"
        } else {
            "array"
        };
        let content = if is_group {
            Ok(NodeValue::Nothing)
        } else if let Some(number) = target.image {
            image_of_list(&container, path, number, values)
        } else {
            array_content(&container, path, values)
        };
        let attributes = container
            .attributes(path)
            .unwrap_or_else(|error| Map::from_iter([("error".into(), error.to_string().into())]));
        // An image file's array is its bytes, whose shape and dtype are not the image's.
        let is_unreadable_array = content.is_err() && !container.file().is_encoded_image();
        let unreadable_array = if is_unreadable_array { container.describe(path).ok() } else { None };
        let description = format!("{} {noun}", container.format_name());
        Ok(Details { description, size_bytes, attributes, content, unreadable_array })
    }
}

/// The start of a text file, with an ellipsis if there is more.
fn read_text(blob: &dyn Blob) -> Result<NodeValue> {
    let size_bytes = blob.size_bytes()?;
    let mut bytes = vec![0; size_bytes.min(MAX_TEXT_BYTES as u64) as usize];
    blob.read_at(0, &mut bytes)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    let ellipsis = if size_bytes > bytes.len() as u64 { "…" } else { "" };
    Ok(NodeValue::Text(text.into_owned() + ellipsis))
}

fn picture_content(location: String, bytes: Arc<dyn Array>, values: PixelValues) -> Result<NodeValue> {
    let picture = Picture::open(location, bytes, values)?;
    picture.check()?;
    Ok(NodeValue::Picture(Arc::new(picture)))
}

/// One image of the list of encoded images at `path`.
fn image_of_list(container: &Container, path: &str, number: u64, values: PixelValues) -> Result<NodeValue> {
    let location = container.display_path(path);
    match images::image_list(container, path) {
        Some(list) if number < list.shape[0] => {
            picture_content(format!("{location}[{number}]"), InMemory::of_bytes(&(list.get)(number)?), values)
        }
        _ => Err(Error::unsupported(location, format!("it has no image {number}"))),
    }
}

fn array_content(container: &Container, path: &str, values: PixelValues) -> Result<NodeValue> {
    let location = container.display_path(path);
    match container.item(path)? {
        Item::Numbers(numbers) => {
            if container.file().is_encoded_image() || matches!(Encoding::of_array(&*numbers.array), Ok(Some(_))) {
                return picture_content(location, numbers.array, values);
            }
            Ok(NodeValue::Numbers(numbers))
        }
        Item::Strings(strings) => {
            if strings.shape.is_empty() {
                let bytes = (strings.get)(0)?;
                if Encoding::of(&bytes).is_some() {
                    return picture_content(location, InMemory::of_bytes(&bytes), values);
                }
            }
            Ok(NodeValue::Cells(strings_as_cells(container, path, strings)))
        }
        Item::Other(what) if what == HOLDS_NOTHING => Ok(NodeValue::Text(String::new())),
        Item::Other(what) => match container.file().text_cells(path) {
            Some(cells) => Ok(NodeValue::Cells(cells?)),
            None => Err(Error::unsupported(location, format!("it holds {what}"))),
        },
    }
}

/// The `strings` that lie at `path`, as a table.
fn strings_as_cells(container: &Container, path: &str, strings: StringArray) -> TextCells {
    let disk_layout = match container.file().text_cells(path) {
        Some(Ok(cells)) => cells.disk_layout,
        _ => None,
    };
    let shape = strings.shape.clone();
    let get = move |index: &[u64]| {
        // The element's number in row-major order.
        let number = index.iter().zip(&strings.shape).fold(0, |number, (coordinate, len)| number * len + coordinate);
        Ok(bytes_as_text(&(strings.get)(number)?))
    };
    TextCells { shape, fields: Vec::new(), type_name: "text or bytes".into(), disk_layout, get: Box::new(get) }
}
