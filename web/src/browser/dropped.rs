//! Listing the files that the user drops on the page or chooses in a picker. No file is read here, and none is
//! uploaded: the workers are handed the browser's `File` objects.

use futures::future::try_join_all;
use js_sys::{Array, Function, Promise, Reflect};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DataTransfer, File, FileList, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry};

/// How many files and folders of a drop are opened concurrently.
const ENTRIES_AT_ONCE: usize = 256;

/// Files on the user's computer that make up one source.
pub(crate) struct Dropped {
    pub(crate) name: String,
    /// Whether the source is a single file, rather than a folder or several files.
    pub(crate) is_file: bool,
    pub(crate) files: Vec<DroppedFile>,
}

pub(crate) struct DroppedFile {
    /// The file's path within the source.
    pub(crate) key: String,
    pub(crate) file: File,
}

/// What one entry of a drop turns out to be.
enum Opened {
    File(DroppedFile),
    Folder(Vec<FileSystemEntry>),
}

impl Dropped {
    /// If all the files are in one folder, that folder is the source. Otherwise the source holds the dropped items
    /// directly. Returns `None` if there are no files.
    fn new(mut files: Vec<DroppedFile>) -> Option<Self> {
        let top = files.first()?.key.split_inclusive('/').next()?.to_owned();
        let is_one_folder = top.ends_with('/') && files.iter().all(|file| file.key.starts_with(&top));
        if is_one_folder {
            for file in &mut files {
                file.key.drain(..top.len());
            }
            return Some(Self { name: top.trim_end_matches('/').into(), is_file: false, files });
        }
        let is_file = files.len() == 1;
        let name = if is_file { top } else { "files".into() };
        Some(Self { name, is_file, files })
    }

    /// The files that were chosen in a picker of files or of a folder.
    pub(crate) fn from_picker(list: &FileList) -> Option<Self> {
        let files = (0..list.length()).filter_map(|index| list.get(index));
        Self::new(files.map(|file| DroppedFile { key: picked_key(&file), file }).collect())
    }

    /// The files of a `drop` event, with all that its folders hold. This is not an `async fn`, because the entries must
    /// be taken from `transfer` before the event handler returns.
    pub(crate) fn from_drop(transfer: &DataTransfer) -> impl Future<Output = Result<Self, String>> + use<> {
        let items = transfer.items();
        let loose_files = transfer.files().and_then(|list| Self::from_picker(&list));
        let entries: Vec<FileSystemEntry> =
            (0..items.length()).filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?).collect();
        async move {
            let has_folders = entries.iter().any(FileSystemEntry::is_directory);
            let dropped = if has_folders { Self::new(list_recursively(entries).await?) } else { loose_files };
            dropped.ok_or_else(|| "There are no files in what was dropped.".into())
        }
    }
}

/// A file's path from the folder that was picked, or its name if the file itself was picked.
fn picked_key(file: &File) -> String {
    let path = Reflect::get(file, &"webkitRelativePath".into()).ok().and_then(|path| path.as_string());
    match path {
        Some(path) if !path.is_empty() => path,
        _ => file.name(),
    }
}

async fn list_recursively(mut entries: Vec<FileSystemEntry>) -> Result<Vec<DroppedFile>, String> {
    let mut files = Vec::new();
    while !entries.is_empty() {
        let next = entries.split_off(entries.len().saturating_sub(ENTRIES_AT_ONCE));
        for opened in try_join_all(next.into_iter().map(open)).await? {
            match opened {
                Opened::File(file) => files.push(file),
                Opened::Folder(children) => entries.extend(children),
            }
        }
    }
    Ok(files)
}

async fn open(entry: FileSystemEntry) -> Result<Opened, String> {
    let key = entry.full_path().trim_start_matches('/').to_owned();
    let refused = |_| format!("{key}: the browser may not read it");
    if entry.is_directory() {
        let children = list_folder(entry.unchecked_ref()).await.map_err(refused)?;
        return Ok(Opened::Folder(children));
    }
    let entry: FileSystemFileEntry = entry.unchecked_into();
    let file = await_callback(|done, fail| entry.file_with_callback_and_callback(done, fail)).await.map_err(refused)?;
    Ok(Opened::File(DroppedFile { key, file: file.unchecked_into() }))
}

async fn list_folder(folder: &FileSystemDirectoryEntry) -> Result<Vec<FileSystemEntry>, JsValue> {
    let reader = folder.create_reader();
    let mut children = Vec::new();
    // Each call returns up to a hundred entries, and an empty list at the end.
    loop {
        let page =
            await_callback(|done, fail| drop(reader.read_entries_with_callback_and_callback(done, fail))).await?;
        let page = Array::from(&page);
        if page.length() == 0 {
            return Ok(children);
        }
        children.extend(page.into_iter().map(JsCast::unchecked_into));
    }
}

/// Awaits an API that takes one callback for success and another for failure.
async fn await_callback(start: impl Fn(&Function, &Function)) -> Result<JsValue, JsValue> {
    JsFuture::from(Promise::new(&mut |done, fail| start(&done, &fail))).await
}
