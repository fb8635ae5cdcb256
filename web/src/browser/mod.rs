//! Thin wrappers over the browser's APIs: elements, 2-D canvases, storage, and files that come into the page or
//! leave it. Nothing here knows the page's state.

pub(crate) mod canvas;
pub(crate) mod database;
pub(crate) mod dom;
pub(crate) mod dropped;
pub(crate) mod save;
pub(crate) mod session;
pub(crate) mod snapshot;
