//! Layouts: the TOML files that say how a source's files become samples. `docs/layouts.md` describes them for users.
//!
//! This module only parses and checks a layout. [`crate::Files`] applies it to a source.

mod axes;
mod built_in;
mod captures;
mod definition;
mod field_rule;
mod given_space;
mod header_space;
mod matcher;
mod name;
mod parse;
mod pattern;
mod prefilter;
mod space_rule;
mod words;

pub use axes::guess_axes;
pub(crate) use captures::Captures;
pub use definition::{LAYOUT_FILE, Layout};
pub(crate) use definition::{PATH_CAPTURE, TableRule, UnlabelledRule};
pub(crate) use field_rule::{ArrayMetadata, FieldRule};
pub(crate) use given_space::{GivenSpace, factor_between, set_spacing, set_world};
pub(crate) use name::{as_name, is_name};
pub(crate) use pattern::Pattern;
pub(crate) use prefilter::Sketch;
pub(crate) use space_rule::list_of_numbers;
