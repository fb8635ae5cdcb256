//! One module for each command. Each has the command's `Arguments`, whose doc comments are its `--help`, and a `run`.

pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod info;
pub(crate) mod init;
pub(crate) mod pack;
pub(crate) mod run;
pub(crate) mod runs;
mod source;
pub(crate) mod view;
