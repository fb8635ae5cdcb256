//! Files from a drop or a picker. Nothing is read here, and nothing is uploaded.

use js_sys::{Array, Function, Promise, Reflect};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DataTransfer, File, FileList, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry};

pub(crate) struct Dropped {
    pub(crate) name: String,
    pub(crate) is_file: bool,
    /// Each with its key.
    pub(crate) files: Vec<(String, File)>,
}

impl Dropped {
    /// One folder is the source itself, and several things are its contents.
    fn new(mut files: Vec<(String, File)>) -> Option<Self> {
        let top = files.first()?.0.split_inclusive('/').next()?.to_owned();
        if top.ends_with('/') && files.iter().all(|(key, _)| key.starts_with(&top)) {
            files.iter_mut().for_each(|(key, _)| drop(key.drain(..top.len())));
            return Some(Self { name: top.trim_end_matches('/').into(), is_file: false, files });
        }
        Some(Self { name: if files.len() == 1 { top } else { "files".into() }, is_file: files.len() == 1, files })
    }

    pub(crate) fn picked(list: &FileList) -> Option<Self> {
        let keyed = |file: File| {
            let path = Reflect::get(&file, &"webkitRelativePath".into()).ok().and_then(|path| path.as_string());
            (path.filter(|path| !path.is_empty()).unwrap_or_else(|| file.name()), file)
        };
        Self::new((0..list.length()).filter_map(|number| list.get(number)).map(keyed).collect())
    }

    /// The entries are taken at once, as they are gone when the event ends.
    pub(crate) fn from_drop(transfer: &DataTransfer) -> impl Future<Output = Result<Self, String>> + use<> {
        let (items, plain) = (transfer.items(), transfer.files().and_then(|list| Self::picked(&list)));
        let mut entries =
            Vec::from_iter((0..items.length()).filter_map(|number| items.get(number)?.webkit_get_as_entry().ok()?));
        async move {
            let mut files = Vec::new();
            let is_plain = !entries.iter().any(FileSystemEntry::is_directory);
            while !is_plain && !entries.is_empty() {
                let found = futures::future::try_join_all(
                    entries.split_off(entries.len().saturating_sub(256)).into_iter().map(open),
                )
                .await?;
                for (file, children) in found {
                    files.extend(file);
                    entries.extend(children);
                }
            }
            if is_plain { plain } else { Self::new(files) }
                .ok_or_else(|| "There are no files in what was dropped.".into())
        }
    }
}

async fn called(start: impl Fn(&Function, &Function)) -> Result<JsValue, JsValue> {
    JsFuture::from(Promise::new(&mut |done, fail| start(&done, &fail))).await
}

/// A file, or what a folder holds.
async fn open(entry: FileSystemEntry) -> Result<(Option<(String, File)>, Vec<FileSystemEntry>), String> {
    let key = entry.full_path().trim_start_matches('/').to_owned();
    let failed = |_| format!("{key}: the browser may not read it");
    if !entry.is_directory() {
        let file = called(|done, fail| {
            entry.unchecked_ref::<FileSystemFileEntry>().file_with_callback_and_callback(done, fail)
        })
        .await;
        return Ok((Some((key.clone(), file.map_err(failed)?.unchecked_into())), Vec::new()));
    }
    // A reader gives a hundred entries at a time, and then none.
    let (reader, mut children) = (entry.unchecked_ref::<FileSystemDirectoryEntry>().create_reader(), Vec::new());
    loop {
        let some = called(|done, fail| drop(reader.read_entries_with_callback_and_callback(done, fail)))
            .await
            .map_err(failed)?;
        if Array::from(&some).length() == 0 {
            return Ok((None, children));
        }
        children.extend(Array::from(&some).into_iter().map(JsCast::unchecked_into));
    }
}
