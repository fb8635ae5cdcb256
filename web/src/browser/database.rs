//! Bytes that outlast a reload, in the browser's IndexedDB. Unlike its simpler stores, that has room for megabytes.

use js_sys::{Promise, Uint8Array};
use leptos::prelude::window;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{IdbDatabase, IdbObjectStore, IdbRequest, IdbTransactionMode};

const DATABASE: &str = "patchlens";
const TABLE: &str = "records";

/// The bytes under `key`, if there are any and the browser gives them.
pub(crate) async fn read(key: &str) -> Option<Vec<u8>> {
    let value = transact(&|table| table.get(&key.into())).await.ok()?;
    Some(value.dyn_ref::<Uint8Array>()?.to_vec())
}

/// Puts bytes under `key`, and returns whether the browser has kept them.
pub(crate) async fn write(key: &str, bytes: &[u8]) -> bool {
    transact(&|table| table.put_with_key(&Uint8Array::from(bytes), &key.into())).await.is_ok()
}

pub(crate) async fn remove(key: &str) {
    transact(&|table| table.delete(&key.into())).await.ok();
}

/// Makes one request, and gives its result once that has been committed.
async fn transact(make_request: &dyn Fn(&IdbObjectStore) -> Result<IdbRequest, JsValue>) -> Result<JsValue, JsValue> {
    let database = open().await?;
    let transaction = database.transaction_with_str_and_mode(TABLE, IdbTransactionMode::Readwrite)?;
    // The connection stays open until the transaction ends.
    database.close();
    let request = make_request(&transaction.object_store(TABLE)?)?;
    JsFuture::from(Promise::new(&mut |resolve, reject| {
        transaction.set_oncomplete(Some(&resolve));
        transaction.set_onabort(Some(&reject));
    }))
    .await?;
    request.result()
}

async fn open() -> Result<IdbDatabase, JsValue> {
    let request = window().indexed_db()?.ok_or("this browser has no IndexedDB")?.open(DATABASE)?;
    let upgrading = request.clone();
    // An error that is thrown here makes the request fail.
    let create_table = move || upgrading.result()?.unchecked_into::<IdbDatabase>().create_object_store(TABLE);
    let on_upgrade = Closure::<dyn Fn() -> Result<IdbObjectStore, JsValue>>::new(create_table).into_js_value();
    request.set_onupgradeneeded(Some(on_upgrade.unchecked_ref()));
    JsFuture::from(Promise::new(&mut |resolve, reject| {
        request.set_onsuccess(Some(&resolve));
        request.set_onerror(Some(&reject));
    }))
    .await?;
    Ok(request.result()?.unchecked_into())
}
