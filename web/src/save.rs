//! Getting bytes out of the page: downloads, a file that is written as it grows, and the recipe's own file.

use js_sys::{Array, Function, Object, Promise, Reflect, Uint8Array};
use leptos::prelude::*;
use patchlens_view::size_text;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, HtmlAnchorElement, RequestInit, Response, Url};

/// What may be gathered for one download, in a browser that cannot write a file as it grows.
pub(crate) const MAX_GATHERED_BYTES: u64 = 2_000_000_000;

const PICKER: &str = "showSaveFilePicker";

fn said(error: JsValue) -> String {
    error.dyn_ref::<js_sys::Error>().map_or_else(|| "the browser refused".into(), |error| error.message().into())
}

/// `parts` are texts, bytes or blobs.
pub(crate) fn download(name: &str, parts: impl IntoIterator<Item = impl Into<JsValue>>) -> Result<(), String> {
    let start = || {
        let url = Url::create_object_url_with_blob(&Blob::new_with_blob_sequence(&Array::from_iter(
            parts.into_iter().map(Into::into),
        ))?)?;
        let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
        link.set_href(&url);
        link.set_download(name);
        link.click();
        set_timeout(move || drop(Url::revoke_object_url(&url)), std::time::Duration::from_secs(60));
        Ok(())
    };
    start().map_err(said)
}

/// Awaits a method of the File System Access API, whose bindings are not stable yet.
async fn call(target: &JsValue, method: &str, argument: &JsValue) -> Result<JsValue, JsValue> {
    JsFuture::from(Promise::from(
        Reflect::get(target, &method.into())?.dyn_into::<Function>()?.call1(target, argument)?,
    ))
    .await
}

pub(crate) fn can_stream() -> bool {
    Reflect::has(&window(), &PICKER.into()).unwrap_or(false)
}

/// Dropping it before it is finished leaves nothing of what was written.
pub(crate) struct Sink {
    name: String,
    stream: Option<JsValue>,
    gathered: Vec<Blob>,
    pub(crate) size_bytes: u64,
}

impl Sink {
    /// `None` if the user chose no file.
    pub(crate) async fn open(name: &str) -> Result<Option<Self>, String> {
        let mut sink = Self { name: name.into(), stream: None, gathered: Vec::new(), size_bytes: 0 };
        if can_stream() {
            let options =
                Object::from_entries(&Array::of1(&Array::of2(&"suggestedName".into(), &name.into()))).map_err(said)?;
            let file = match call(&window(), PICKER, &options).await {
                Err(error) if Reflect::get(&error, &"name".into()).is_ok_and(|name| name == "AbortError") => {
                    return Ok(None);
                }
                file => file.map_err(said)?,
            };
            sink.stream = Some(call(&file, "createWritable", &JsValue::UNDEFINED).await.map_err(said)?);
        }
        Ok(Some(sink))
    }

    pub(crate) async fn write(&mut self, parts: Vec<Uint8Array>) -> Result<(), String> {
        self.size_bytes += parts.iter().map(|part| u64::from(part.length())).sum::<u64>();
        match &self.stream {
            Some(stream) => {
                for part in parts {
                    call(stream, "write", &part).await.map_err(said)?;
                }
            }
            None if self.size_bytes > MAX_GATHERED_BYTES => {
                return Err(format!(
                    "this browser can save {} at once; filter the samples, or use the command line",
                    size_text(MAX_GATHERED_BYTES)
                ));
            }
            None => self.gathered.push(Blob::new_with_u8_array_sequence(&Array::from_iter(parts)).map_err(said)?),
        }
        Ok(())
    }

    pub(crate) async fn finish(mut self) -> Result<(), String> {
        match self.stream.take() {
            Some(stream) => call(&stream, "close", &JsValue::UNDEFINED).await.map(drop).map_err(said),
            None => download(&self.name, &self.gathered),
        }
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take() {
            leptos::task::spawn_local(async move { drop(call(&stream, "abort", &JsValue::UNDEFINED).await) });
        }
    }
}

/// Asks `patchlens view` for the text of its `--recipe` file, or has it replace the first text with the second.
pub(crate) async fn recipe_file(change: Option<[&str; 2]>) -> Result<String, String> {
    let options = RequestInit::new();
    if let Some([old, new]) = change {
        options.set_method("PUT");
        options.set_headers(&Array::of1(&Array::of2(&"Content-Type".into(), &"application/json".into())));
        options.set_body(&js_sys::JSON::stringify(&Array::of2(&old.into(), &new.into())).map_err(said)?.into());
    }
    let sent = JsFuture::from(window().fetch_with_str_and_init("api/recipe", &options)).await;
    let response: Response =
        sent.map_err(|_| "the server cannot be reached; download the recipe instead")?.unchecked_into();
    let text = JsFuture::from(response.text().map_err(said)?).await.map_err(said)?.as_string().unwrap_or_default();
    if response.ok() { Ok(text) } else { Err(text) }
}
