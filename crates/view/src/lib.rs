//! The page's logic, as plain structs and functions that need no browser, so that they are tested natively.
//!
//! This crate has the cameras, the brick cache, links, filters, charts and exported commands. It reads and decodes
//! nothing: the page asks workers for that, through [`patchlens_protocol`].

pub mod array_view;
pub mod axis;
pub mod bricks;
pub mod brush;
pub mod camera;
pub mod channels;
pub mod chart;
pub mod colours;
pub mod coverage;
pub mod ct_windows;
mod divergence;
pub mod export;
pub mod filter;
pub mod gallery;
pub mod given_spacing;
pub mod legend;
pub mod link;
pub mod names;
pub mod orbit;
pub mod overlay;
pub mod pixels;
pub mod plot;
pub mod pointer;
mod python_literal;
pub mod recipe_bases;
pub mod remarks;
pub mod runs;
pub mod scale_bar;
pub mod scene;
pub mod shell;
pub mod shortcuts;
pub mod slice;
pub mod slider;
pub mod snapshot_grid;
pub mod table;
mod text;
pub mod tiles;
pub mod tree;
pub mod undo;
pub mod units;
pub mod upright;
pub mod window;
pub mod world_position;

pub use text::{count_text, counted, duration_text, number_on_axis, per_cent, short_number, size_text};
