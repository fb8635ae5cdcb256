//! [`Files`]: a dataset that is read in place, from a source's own files.
//!
//! Opening one works from the names of files as far as it can. The module `open` takes these steps:
//!
//! 1. `listing` lists the source, and enters its archives if the layout needs that.
//! 2. `detect` chooses a built-in layout, unless one was given.
//! 3. `expand` makes a field for each value of a template, and guesses the roles that the layout leaves out.
//! 4. `discover` groups the files that belong together, and `companions` adds those that no pattern names.
//! 5. `sample_list` makes a sample of each group, which `rows`, `nested`, `ome` or `series` may split into many.
//! 6. `join` adds columns from sidecars, lists and tables.
//! 7. `columns` gives each column its type, which completes the schema.
//!
//! A field's array is only looked for when the field is wanted, by `open_field`. `space` then says where it lies.
//! `saved` hands the result of all these steps to another process.

mod colour_table;
mod columns;
mod companions;
mod dataset;
mod detect;
mod discover;
mod expand;
mod field_array;
mod file;
mod group;
mod join;
mod left_out;
mod listing;
mod missing;
mod nested;
mod no_layout;
mod ome;
mod open;
mod open_field;
mod open_file;
mod provenance;
mod rows;
mod sample_list;
mod saved;
mod series;
mod shipped;
mod single_axes;
mod space;
mod unread;

pub(crate) use columns::column_dtype;
pub use dataset::{ArrayOrigin, Files};
pub use detect::suspects::SuspectedMasks;
pub use left_out::LeftOut;
pub use open::LayoutChoice;
pub use provenance::folder_hash;
