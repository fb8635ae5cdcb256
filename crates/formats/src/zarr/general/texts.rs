//! Reading the texts of a Zarr array one at a time. The chunk that was decoded last is cached, so that reading them in
//! order decodes each chunk once.

use std::sync::Mutex;

use super::array::ZarrArray;
use super::element::{Element, LENGTH_BYTES};
use crate::bytes::utf8_from_utf32;
use crate::lock::lock;
use crate::{Array, Error, Piece, PieceSource, Region, Result, StringArray};

/// A decoded chunk.
struct TextChunk {
    /// What the chunk covers, and where each of its elements is in `texts`.
    piece: Piece,
    texts: Vec<Vec<u8>>,
}

impl TextChunk {
    fn contains(&self, element: &Region) -> bool {
        !self.piece.region.intersection(element).is_empty()
    }

    fn text_at(&self, element: &Region) -> &[u8] {
        &self.texts[self.piece.layout.at(element.offset_in(&self.piece.region)).offset]
    }
}

/// Gives access to the elements of an array of texts or bytes. Where no chunk was written, they are the fill value.
pub(super) fn into_strings(array: ZarrArray) -> StringArray {
    let shape = array.info().shape.clone();
    let last_chunk: Mutex<Option<TextChunk>> = Mutex::default();
    let get = move |number: u64| {
        let element = Region::element(Region::whole(&array.info().shape).nth_index(number));
        let mut last_chunk = lock(&last_chunk);
        if !last_chunk.as_ref().is_some_and(|chunk| chunk.contains(&element)) {
            *last_chunk = read_chunk(&array, &element)?;
        }
        Ok(match &*last_chunk {
            Some(chunk) => chunk.text_at(&element).to_vec(),
            None => array.metadata.fill_text().map_err(|cause| Error::damaged(&array.location, cause))?,
        })
    };
    StringArray { shape, get: Box::new(get) }
}

/// Reads the chunk that holds `element`, if it was written.
fn read_chunk(array: &ZarrArray, element: &Region) -> Result<Option<TextChunk>> {
    let Some(piece) = array.plan(element)?.pop() else { return Ok(None) };
    let encoded = match &piece.source {
        PieceSource::Range(extent, _) => {
            let mut bytes = Vec::new();
            extent.read(&mut bytes)?;
            Some(bytes)
        }
        PieceSource::File(file) => file.read()?,
        _ => None,
    };
    let Some(encoded) = encoded else { return Ok(None) };
    let decoded = array.decode(&piece, &encoded)?;
    match split_texts(&decoded, array.metadata.element, piece.region.len()) {
        Some(texts) => Ok(Some(TextChunk { piece, texts })),
        None => Err(Error::damaged(&array.location, "a chunk has too few texts")),
    }
}

/// Splits a decoded chunk into `count` texts, with UTF-32 turned into UTF-8. It is `None` if the chunk is too short.
fn split_texts(mut rest: &[u8], element: Element, count: u64) -> Option<Vec<Vec<u8>>> {
    if element == Element::VariableText {
        // The chunk starts with its own count, which is not needed.
        rest.split_off(..LENGTH_BYTES)?;
    }
    let mut texts = Vec::new();
    for _ in 0..count {
        let size_bytes = match element {
            Element::VariableText => u32::from_le_bytes(*rest.split_off(..LENGTH_BYTES)?.as_array()?) as usize,
            fixed => fixed.size_bytes(),
        };
        let text = rest.split_off(..size_bytes)?;
        texts.push(if let Element::FixedUtf32(_) = element { utf8_from_utf32(text) } else { text.to_vec() });
    }
    Some(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_text_follows_its_length() {
        let chunk = b"\x02\0\0\0\x02\0\0\0ab\0\0\0\0";
        assert_eq!(split_texts(chunk, Element::VariableText, 2), Some(vec![b"ab".to_vec(), Vec::new()]));
        assert_eq!(split_texts(chunk, Element::VariableText, 3), None);
    }
}
