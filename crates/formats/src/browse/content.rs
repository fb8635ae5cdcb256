//! What one node holds.

use std::sync::Arc;

use patchlens_compute::{DType, Tensor};
use serde_json::{Map, Value};

use super::{Browser, Place, TEXTS};
use crate::hdf5::Dataset;
use crate::{
    Array, Blob, Cells, Container, Encoding, Error, InMemory, Item, Numbers, Picture, Region, Result, Rows, Source,
    Strings, extension, read_region,
};

/// Of a file, or of one element.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_HEXADECIMAL_BYTES: usize = 64;

/// A longer row is not taken for an encoded image.
const MAX_ROW_BYTES: u64 = 256 << 20;

pub struct Details {
    /// Such as `folder` or `HDF5 array`.
    pub what: String,
    pub size_bytes: Option<u64>,
    pub attributes: Map<String, Value>,
    pub content: Result<Content>,
    /// What is still known of an array that cannot be read.
    pub outline: Option<Dataset>,
}

impl Details {
    /// What stands for no value, by the conventions of netCDF.
    pub fn missing_value(&self) -> Option<f64> {
        let stated = ["_FillValue", "missing_value"].iter().find_map(|name| self.attributes.get(*name))?;
        stated.get(0).unwrap_or(stated).as_f64()
    }
}

pub enum Content {
    /// It holds other nodes.
    Nothing,
    Text(String),
    Numbers(Numbers),
    /// An encoded image, decoded.
    Picture(Arc<Picture>),
    Cells(Cells),
}

/// The start of some bytes.
pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    let digits: String = bytes.iter().take(MAX_HEXADECIMAL_BYTES).map(|byte| format!("{byte:02x}")).collect();
    format!(
        "0x{digits}{}",
        if bytes.len() > MAX_HEXADECIMAL_BYTES { format!("… {} bytes", bytes.len()) } else { String::new() }
    )
}

/// Bytes that may be text padded with zeros, or an image.
pub(crate) fn shown(bytes: &[u8]) -> String {
    let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    match (Encoding::of(bytes), str::from_utf8(&bytes[..len])) {
        (_, Ok(text)) if text.len() > MAX_TEXT_BYTES => {
            format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)])
        }
        (_, Ok(text)) => text.into(),
        (Some(encoding), _) => format!("{}, {len} bytes", encoding.name()),
        _ => hexadecimal(bytes),
    }
}

/// The array at `path`, if each index of its first axis is an encoded image.
pub(super) fn image_list(container: &Container, path: &str) -> Option<Strings> {
    let described = container.describe(path).ok()?;
    let list = match (&described.shape[..], described.dtype) {
        ([(1..), 64..=MAX_ROW_BYTES], Ok(DType::Uint8)) | ([(1..)], Err(_)) => container.item(path).ok()?,
        _ => return None,
    };
    let list = match list {
        Item::Strings(strings) => strings,
        Item::Numbers(numbers) => {
            let (rows, shape) = (Rows::new(numbers.array), described.shape);
            let start = Region::whole(&[Encoding::MAGIC_BYTES as u64]);
            Encoding::of(read_region(&*rows.row(0), &start).ok()?.bytes())?;
            let whole = Region::whole(&shape[1..]);
            Strings {
                shape: shape[..1].into(),
                get: Box::new(move |row| Ok(read_region(&*rows.row(row), &whole)?.bytes().to_vec())),
            }
        }
        Item::Other(_) => return None,
    };
    Encoding::of(&(list.get)(0).ok()?).map(|_| list)
}

/// How the array at `path` is encoded, if it is one image.
pub(super) fn encoding(container: &Container, path: &str, described: &Dataset) -> Option<Encoding> {
    let is_bytes = matches!((&described.shape[..], &described.dtype), ([64..=u64::MAX], Ok(DType::Uint8)));
    let Item::Numbers(numbers) = is_bytes.then(|| container.item(path).ok())?? else { return None };
    Encoding::of_array(&*numbers.array).ok()?
}

fn text_of(blob: &dyn Blob) -> Result<Content> {
    let mut bytes = vec![0; blob.size_bytes()?.min(MAX_TEXT_BYTES as u64) as usize];
    blob.read_at(0, &mut bytes)?;
    let more = if blob.size_bytes()? > bytes.len() as u64 { "…" } else { "" };
    Ok(Content::Text(encoding_rs::UTF_8.decode(&bytes).0.into_owned() + more))
}

fn content(container: &Container, path: &str, row: Option<u64>, keeps_ids: bool) -> Result<Content> {
    let place = container.place(path);
    let picture = |place: String, bytes: Arc<dyn Array>| {
        let picture = Picture::open(place, bytes, keeps_ids)?;
        picture.check().map(|()| Content::Picture(Arc::new(picture)))
    };
    let held = |bytes: Vec<u8>| Arc::new(InMemory::from(Tensor::from_values(&[bytes.len()], &bytes)));
    if let Some(row) = row {
        let list = image_list(container, path).filter(|list| row < list.shape[0]);
        let bytes = (list.ok_or_else(|| Error::unsupported(&place, format!("it has no image {row}")))?.get)(row)?;
        return picture(format!("{place}[{row}]"), held(bytes));
    }
    match container.item(path)? {
        Item::Numbers(Numbers { array, .. })
            if container.format_name() == "image" || matches!(Encoding::of_array(&*array), Ok(Some(_))) =>
        {
            picture(place, array)
        }
        Item::Numbers(numbers) => Ok(Content::Numbers(numbers)),
        Item::Strings(strings) if strings.shape.is_empty() && Encoding::of(&(strings.get)(0)?).is_some() => {
            picture(place, held((strings.get)(0)?))
        }
        Item::Strings(Strings { shape, get }) => {
            let (lens, stored) = (shape.clone(), container.cells(path).and_then(|cells| cells.ok()?.stored));
            let get = move |index: &[u64]| {
                Ok(shown(&get(index.iter().zip(&lens).fold(0, |number, (along, len)| number * len + along))?))
            };
            Ok(Content::Cells(Cells {
                shape,
                fields: Vec::new(),
                type_name: "text or bytes".into(),
                stored,
                get: Box::new(get),
            }))
        }
        Item::Other(what) if what == "nothing" => Ok(Content::Text(String::new())),
        Item::Other(what) => container
            .cells(path)
            .unwrap_or_else(|| Err(Error::unsupported(place, format!("it holds {what}"))))
            .map(Content::Cells),
    }
}

impl Browser {
    /// With `keeps_ids`, an image that has a palette gives its indices.
    pub fn open(&self, address: &str, keeps_ids: bool) -> Result<Details> {
        let plain = |what: &str, size_bytes, content| Details {
            what: what.into(),
            size_bytes,
            attributes: Map::new(),
            content,
            outline: None,
        };
        let (key, path, row) = match self.place(address)? {
            Place::Within(key, path, row) => (key, path, row),
            Place::Folder(folder) => match self.marker(&folder, &self.source.children(&folder))? {
                Some(marker) => (folder + &marker, Some(""), None),
                None if address.is_empty() || address.ends_with('/') => {
                    return Ok(plain("folder", None, self.source.children(&folder).map(|_| Content::Nothing)));
                }
                None => {
                    let key = folder.trim_end_matches('/');
                    let content =
                        self.source.damage(key).map_or(Ok(Content::Nothing), |damage| Err(Error::Told(damage.into())));
                    return Ok(plain("archive", self.source.open(key)?.size_bytes().ok(), content));
                }
            },
        };
        let is_zarr = crate::zarr::MARKERS.contains(&key.rsplit('/').next().unwrap_or(""));
        let size_bytes = (path.is_none() && !is_zarr).then(|| self.source.open(&key)?.size_bytes()).transpose()?;
        if TEXTS.contains(&&*extension(&key)) && !is_zarr {
            return Ok(plain("text file", size_bytes, text_of(&*self.source.open(&key)?)));
        }
        let (container, path) = match self.container(&key) {
            Ok(container) => (container, path.unwrap_or("")),
            Err(error) => return Ok(plain("file", size_bytes, Err(error))),
        };
        let is_group = !container.is_single() && (path.is_empty() || address.ends_with('/'));
        let noun = if size_bytes.is_some() {
            "file"
        } else if is_group {
            "group"
        } else {
            "array"
        };
        let content = if is_group { Ok(Content::Nothing) } else { content(&container, path, row, keeps_ids) };
        Ok(Details {
            what: format!("{} {noun}", container.format_name()),
            size_bytes,
            attributes: container
                .attributes(path)
                .unwrap_or_else(|error| Map::from_iter([("error".into(), error.to_string().into())])),
            outline: content.is_err().then(|| container.describe(path).ok()).flatten(),
            content,
        })
    }
}
