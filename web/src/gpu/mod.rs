//! What the page keeps on the GPU: the device behind its one canvas, a texture for each slice on show, and the pictures
//! of the recipe's patches.

pub(crate) mod patches;
pub(crate) mod planes;
pub(crate) mod screen;
