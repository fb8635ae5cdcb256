//! Getting bytes out of the page: downloads, a file that is written as it grows, and the recipe file that
//! `patchlens view --recipe` was started with. Errors are messages for the user.

use std::time::Duration;

use js_sys::{Array, Function, JSON, Object, Promise, Reflect, Uint8Array};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::size_text;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, HtmlAnchorElement, RequestInit, Response, Url};

/// How much may be buffered for one download, in a browser that cannot write a file as it grows.
pub(crate) const MAX_BUFFERED_BYTES: u64 = 2_000_000_000;

/// The method of `window` that asks the user where to save a file. Not every browser has it.
const SAVE_PICKER: &str = "showSaveFilePicker";

/// How long the browser has to start a download before its URL is revoked, which frees its bytes.
const DOWNLOAD_URL_LIFETIME: Duration = Duration::from_secs(60);

fn error_message(error: JsValue) -> String {
    match error.dyn_ref::<js_sys::Error>() {
        Some(error) => error.message().into(),
        None => "the browser refused".into(),
    }
}

/// Downloads `parts`, which are texts, bytes or blobs, as one file.
pub(crate) fn download(name: &str, parts: impl IntoIterator<Item = impl Into<JsValue>>) -> Result<(), String> {
    let parts = Array::from_iter(parts.into_iter().map(Into::into));
    start_download(name, &parts).map_err(error_message)
}

fn start_download(name: &str, parts: &Array) -> Result<(), JsValue> {
    let url = Url::create_object_url_with_blob(&Blob::new_with_blob_sequence(parts)?)?;
    let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
    link.set_href(&url);
    link.set_download(name);
    link.click();
    set_timeout(move || drop(Url::revoke_object_url(&url)), DOWNLOAD_URL_LIFETIME);
    Ok(())
}

/// Awaits a method of the File System Access API by its name, because the API's bindings are not stable yet.
async fn call_method(target: &JsValue, name: &str, argument: &JsValue) -> Result<JsValue, JsValue> {
    let method: Function = Reflect::get(target, &name.into())?.dyn_into()?;
    JsFuture::from(Promise::from(method.call1(target, argument)?)).await
}

/// A list of one key and its value, as `Object.fromEntries` and a request's headers take it.
fn single_entry(key: &str, value: &str) -> Array {
    Array::of1(&Array::of2(&key.into(), &value.into()))
}

/// Whether this browser can write a file as it grows.
pub(crate) fn can_stream() -> bool {
    Reflect::has(&window(), &SAVE_PICKER.into()).unwrap_or(false)
}

/// A large file that is being saved. It goes straight to disk where the browser allows that, and is otherwise buffered
/// and downloaded at the end. Dropping the writer before it is finished discards what was written.
pub(crate) struct FileWriter {
    name: String,
    /// The `FileSystemWritableFileStream`, if the file goes straight to disk.
    stream: Option<JsValue>,
    buffered: Vec<Blob>,
    pub(crate) size_bytes: u64,
}

impl FileWriter {
    /// Returns `None` if the user was asked where to save the file, and cancelled.
    pub(crate) async fn open(name: &str) -> Result<Option<Self>, String> {
        let mut writer = Self { name: name.into(), stream: None, buffered: Vec::new(), size_bytes: 0 };
        if can_stream() {
            let options = Object::from_entries(&single_entry("suggestedName", name)).map_err(error_message)?;
            let file = match call_method(&window(), SAVE_PICKER, &options).await {
                Ok(file) => file,
                Err(error) if is_cancellation(&error) => return Ok(None),
                Err(error) => return Err(error_message(error)),
            };
            let stream = call_method(&file, "createWritable", &JsValue::UNDEFINED).await.map_err(error_message)?;
            writer.stream = Some(stream);
        }
        Ok(Some(writer))
    }

    pub(crate) async fn write(&mut self, parts: Vec<Uint8Array>) -> Result<(), String> {
        self.size_bytes += parts.iter().map(|part| u64::from(part.length())).sum::<u64>();
        if let Some(stream) = &self.stream {
            for part in parts {
                call_method(stream, "write", &part).await.map_err(error_message)?;
            }
            return Ok(());
        }
        if self.size_bytes > MAX_BUFFERED_BYTES {
            let limit = size_text(MAX_BUFFERED_BYTES);
            return Err(format!("this browser can save {limit} at once; filter the samples, or use the command line"));
        }
        let blob = Blob::new_with_u8_array_sequence(&Array::from_iter(parts)).map_err(error_message)?;
        self.buffered.push(blob);
        Ok(())
    }

    pub(crate) async fn finish(mut self) -> Result<(), String> {
        match self.stream.take() {
            Some(stream) => call_method(&stream, "close", &JsValue::UNDEFINED).await.map(drop).map_err(error_message),
            None => download(&self.name, &self.buffered),
        }
    }
}

impl Drop for FileWriter {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take() {
            spawn_local(async move {
                call_method(&stream, "abort", &JsValue::UNDEFINED).await.ok();
            });
        }
    }
}

fn is_cancellation(error: &JsValue) -> bool {
    Reflect::get(error, &"name".into()).is_ok_and(|name| name == "AbortError")
}

/// Asks `patchlens view` for the text of its `--recipe` file.
pub(crate) async fn read_recipe_file() -> Result<String, String> {
    request_recipe_file(&RequestInit::new()).await
}

/// Has `patchlens view` write `new_text` to its `--recipe` file, provided that the file still holds `old_text`.
pub(crate) async fn replace_recipe_file(old_text: &str, new_text: &str) -> Result<(), String> {
    let body = JSON::stringify(&Array::of2(&old_text.into(), &new_text.into())).map_err(error_message)?;
    let options = RequestInit::new();
    options.set_method("PUT");
    options.set_headers(&single_entry("Content-Type", "application/json"));
    options.set_body(&body.into());
    request_recipe_file(&options).await.map(drop)
}

async fn request_recipe_file(options: &RequestInit) -> Result<String, String> {
    let Ok(response) = JsFuture::from(window().fetch_with_str_and_init("api/recipe", options)).await else {
        return Err("the server cannot be reached; download the recipe instead".into());
    };
    let response: Response = response.unchecked_into();
    let body = JsFuture::from(response.text().map_err(error_message)?).await.map_err(error_message)?;
    let text = body.as_string().unwrap_or_default();
    if response.ok() { Ok(text) } else { Err(text) }
}
