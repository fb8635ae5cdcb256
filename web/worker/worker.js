// A trap within a promise, as when memory runs out, would otherwise leave the page waiting.
onunhandledrejection = (event) => reportError(event.reason);

// Starts the worker's wasm. A failure is rethrown outside the promise, where the page can see it.
importScripts("./patchlens-worker.js");
wasm_bindgen({ module_or_path: "./patchlens-worker_bg.wasm" }).catch(reportError);
