//! Small pictures that a worker paints itself and sends as RGBA pixels.

pub(crate) mod feature_maps;
pub(crate) mod thumbnails;
