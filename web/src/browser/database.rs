//! Bytes that outlast a reload, in the browser's IndexedDB. Unlike its simpler stores, that has room for megabytes.

use js_sys::{Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

const DATABASE: &str = "patchlens";
const TABLE: &str = "records";

#[wasm_bindgen]
extern "C" {
    type Request;
    type Database;
    type Transaction;
    type Table;

    #[wasm_bindgen(catch, js_namespace = indexedDB, js_name = open)]
    fn open_database(name: &str) -> Result<Request, JsValue>;

    #[wasm_bindgen(method, getter)]
    fn result(this: &Request) -> JsValue;
    #[wasm_bindgen(method, setter)]
    fn set_onsuccess(this: &Request, handler: &Function);
    #[wasm_bindgen(method, setter)]
    fn set_onerror(this: &Request, handler: &Function);
    #[wasm_bindgen(method, setter)]
    fn set_onupgradeneeded(this: &Request, handler: &JsValue);

    #[wasm_bindgen(method, js_name = createObjectStore)]
    fn create_table(this: &Database, name: &str);
    #[wasm_bindgen(method, catch)]
    fn transaction(this: &Database, table: &str, mode: &str) -> Result<Transaction, JsValue>;
    #[wasm_bindgen(method)]
    fn close(this: &Database);

    #[wasm_bindgen(method, js_name = objectStore)]
    fn table(this: &Transaction, name: &str) -> Table;
    #[wasm_bindgen(method, setter)]
    fn set_oncomplete(this: &Transaction, handler: &Function);
    #[wasm_bindgen(method, setter)]
    fn set_onabort(this: &Transaction, handler: &Function);

    #[wasm_bindgen(method, catch)]
    fn get(this: &Table, key: &str) -> Result<Request, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn put(this: &Table, value: &Uint8Array, key: &str) -> Result<Request, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn delete(this: &Table, key: &str) -> Result<Request, JsValue>;
}

/// The bytes under `key`, if there are any and the browser gives them.
pub(crate) async fn read(key: &str) -> Option<Vec<u8>> {
    let value = transact(&|table| table.get(key)).await.ok()?;
    Some(value.dyn_ref::<Uint8Array>()?.to_vec())
}

/// Puts bytes under `key`, and returns whether the browser has kept them.
pub(crate) async fn write(key: &str, bytes: &[u8]) -> bool {
    transact(&|table| table.put(&bytes.into(), key)).await.is_ok()
}

pub(crate) async fn remove(key: &str) {
    transact(&|table| table.delete(key)).await.ok();
}

/// Makes one request, and gives its result once that has been committed.
async fn transact(make_request: &dyn Fn(&Table) -> Result<Request, JsValue>) -> Result<JsValue, JsValue> {
    let database = open().await?;
    let transaction = database.transaction(TABLE, "readwrite")?;
    // The connection stays open until the transaction ends.
    database.close();
    let request = make_request(&transaction.table(TABLE))?;
    JsFuture::from(Promise::new(&mut |resolve, reject| {
        transaction.set_oncomplete(&resolve);
        transaction.set_onabort(&reject);
    }))
    .await?;
    Ok(request.result())
}

async fn open() -> Result<Database, JsValue> {
    let request = open_database(DATABASE)?;
    let upgrading: Request = JsValue::clone(&request).unchecked_into();
    let create_table = move || upgrading.result().unchecked_into::<Database>().create_table(TABLE);
    let on_upgrade = Closure::<dyn Fn()>::new(create_table);
    request.set_onupgradeneeded(&on_upgrade.into_js_value());
    JsFuture::from(Promise::new(&mut |resolve, reject| {
        request.set_onsuccess(&resolve);
        request.set_onerror(&reject);
    }))
    .await?;
    Ok(request.result().unchecked_into())
}
