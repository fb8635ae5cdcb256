//! One module for each command. Each has the command's `Arguments`, whose doc comments are its `--help`, and a `run`.

pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod info;
pub(crate) mod init;
mod output_file;
pub(crate) mod pack;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod score;
mod source;
pub(crate) mod split;
pub(crate) mod stats;
pub(crate) mod view;
