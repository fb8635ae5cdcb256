//! The files that the user has dropped on the page, and reading ranges of them from disk. A file is identified by its
//! key, which is its path within the drop.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use js_sys::{Array, Uint8Array};
use patchlens_formats::web::FileVersion;
use patchlens_formats::{Child, children_among};
use patchlens_scene::transfer::{FetchError, Fetched};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, File, FileReaderSync};

thread_local! {
    static FILES: RefCell<BTreeMap<String, File>> = RefCell::default();
}

/// Keeps `files`, which has a JavaScript `File` for each of `keys`.
pub(crate) fn register(keys: &[String], files: &Array) {
    let files = files.iter().map(JsCast::unchecked_into);
    FILES.set(keys.iter().cloned().zip(files).collect());
}

/// What lies directly in `folder`.
pub(crate) fn children(folder: &str) -> Vec<Child> {
    FILES.with_borrow(|files| children_among(files, folder, |file| file.size() as u64))
}

/// The size of a file, or `None` if no such file was dropped.
pub(crate) fn size_bytes(key: &str) -> Option<u64> {
    FILES.with_borrow(|files| files.get(key).map(|file| file.size() as u64))
}

/// Reads as much of a range as the file has.
pub(crate) async fn read(key: &str, range: &Range<u64>) -> Result<Fetched, FetchError> {
    let bytes = read_blob(&slice(key, range)?).await?;
    Ok(fetched(key, range, bytes))
}

/// Does what [`read`] does, and blocks the worker meanwhile.
pub(crate) fn read_blocking(key: &str, range: &Range<u64>) -> Result<Fetched, FetchError> {
    let blob = slice(key, range)?;
    let buffer = FileReaderSync::new().and_then(|reader| reader.read_as_array_buffer(&blob)).map_err(unreadable)?;
    Ok(fetched(key, range, Uint8Array::new(&buffer).to_vec()))
}

/// The browser itself refuses to read a file that has changed, so its version says nothing.
fn fetched(key: &str, range: &Range<u64>, bytes: Vec<u8>) -> Fetched {
    Fetched::Bytes { offset: range.start, bytes, file_size: size_bytes(key), version: FileVersion::default() }
}

/// Reads several ranges with a single read, and returns their bytes concatenated.
pub(crate) async fn read_joined(key: &str, ranges: &[Range<u64>]) -> Result<Vec<u8>, FetchError> {
    let slices = ranges.iter().map(|range| slice(key, range)).collect::<Result<Array, _>>()?;
    read_blob(&Blob::new_with_blob_sequence(&slices).map_err(unreadable)?).await
}

fn slice(key: &str, range: &Range<u64>) -> Result<Blob, FetchError> {
    let file = FILES.with_borrow(|files| files.get(key).cloned()).ok_or_else(|| unreadable(JsValue::NULL))?;
    file.slice_with_f64_and_f64(range.start as f64, file.size().min(range.end as f64)).map_err(unreadable)
}

async fn read_blob(blob: &Blob) -> Result<Vec<u8>, FetchError> {
    let buffer = JsFuture::from(blob.array_buffer()).await.map_err(unreadable)?;
    Ok(Uint8Array::new(&buffer).to_vec())
}

fn unreadable(_exception: JsValue) -> FetchError {
    FetchError::permanent("it cannot be read, as it has changed or gone since it was dropped; drop it again")
}
