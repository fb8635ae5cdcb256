//! Writing the line of Python that converts files to a format that patchlens reads.

use std::path::Path;

use crate::Archives;

/// How to convert one file.
pub(super) struct Conversion {
    /// What the conversion makes, as in `a NIfTI file`.
    pub(super) result: &'static str,
    /// Simple statements, which find the file's `pathlib.Path` in `p`. The parts are joined with semicolons.
    pub(super) python: &'static [&'static str],
}

/// The files that a line of Python converts.
pub(super) enum Targets<'a> {
    /// The file with this name.
    File(&'a str),
    /// All that a pattern matches within a folder on this computer, at any depth.
    Matches { folder: &'a Path, pattern: String },
}

impl Conversion {
    /// The end of a message, which is the line itself so that it is easy to copy. `caution` is a clause to put
    /// before the advice, or is empty.
    pub(super) fn advice(&self, targets: &Targets, caution: &str) -> String {
        let statements = self.python.join("; ");
        let mut first_step = "";
        let line = match targets {
            Targets::File(name) => {
                let mut path = Path::new(name);
                if let Some(step) = step_before_converting(name) {
                    first_step = step;
                    path = path.file_name().map_or(path, Path::new);
                }
                format!("import pathlib; p = pathlib.Path({}); {statements}", python_string(&path.to_string_lossy()))
            }
            Targets::Matches { folder, pattern } => {
                let folder = python_string(&folder.to_string_lossy());
                let pattern = python_string(pattern);
                format!("for p in sorted(__import__('pathlib').Path({folder}).rglob({pattern})): {statements}")
            }
        };
        format!("to replace it with {}, {caution}{first_step}convert it in Python: {line}", self.result)
    }
}

/// What must be done first to a file that Python cannot open by its name.
fn step_before_converting(name: &str) -> Option<&'static str> {
    let is_in_archive = name.rsplit('/').skip(1).any(Archives::is_archive);
    if is_in_archive {
        Some("extract it, and in its folder ")
    } else if name.contains("://") {
        Some("download it, and in its folder ")
    } else {
        None
    }
}

/// A text in quotes. A JSON string is also a Python one.
fn python_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
