//! The page's components. [`Page`] lays them out, and [`tabs`] says which of them each tab has.
//!
//! A part of a component is a plain function that returns a view. Its body runs in its caller's reactive scope, so it
//! reads signals inside closures unless its comment says otherwise. The body of a `#[component]` tracks nothing.

mod batch;
mod edge_letters;
mod example_letters;
mod export;
mod files;
mod gallery;
mod header;
mod health;
mod histogram;
mod keys;
mod layers;
mod page;
mod recipe;
mod runs;
mod sample;
mod stage;
mod start;
mod status_bar;
mod tabs;
mod thumbnail;
mod widgets;

pub(crate) use page::Page;
