// A trap within a promise, as when memory runs out, would otherwise leave the page waiting.
onunhandledrejection = (event) => reportError(event.reason);

// The first message is the compiled module. A failure is rethrown outside the promise, where the page can see it.
importScripts("./patchlens-worker.js");
onmessage = (event) => wasm_bindgen({ module_or_path: event.data }).catch(reportError);
