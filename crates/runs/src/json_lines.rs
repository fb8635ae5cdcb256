//! Reading the JSON and JSON Lines files that Python wrote, and that a run in progress may still be writing.
//!
//! A problem is returned as the text of a note that names the file.

use patchlens_formats::Source;
use patchlens_formats::table::{decode_text, parse_python_json};
use serde_json::{Map, Value};

const MAX_BYTES: u64 = 512 << 20;

/// The text of the file `name` in a run's `folder`. `size_bytes` is its size, if the folder's listing stated it.
pub(crate) fn read_text(
    source: &dyn Source,
    folder: &str,
    name: &str,
    size_bytes: Option<u64>,
) -> Result<String, String> {
    if size_bytes.is_some_and(|size| size > MAX_BYTES) {
        return Err(format!("{name} is past the limit of {} MiB", MAX_BYTES >> 20));
    }
    let text = read_without_padding(source, folder, name).map_err(|error| error.to_string())?;
    if text.trim().is_empty() {
        return Err(format!("{name} is empty"));
    }
    Ok(text)
}

/// Reads a text file. A machine that crashes can leave zero bytes in place of what it had not flushed, so if there are
/// four in a row, all zero bytes are dropped.
fn read_without_padding(source: &dyn Source, folder: &str, name: &str) -> patchlens_formats::Result<String> {
    let mut bytes = source.open(&format!("{folder}{name}"))?.read_all()?;
    if bytes.windows(4).any(|window| window == [0; 4]) {
        bytes.retain(|&byte| byte != 0);
    }
    decode_text(name, &bytes)
}

/// Calls `visit` with each line of the file `name` that is a JSON object, and returns a note if any other line is not
/// blank.
pub(crate) fn for_each_object(name: &str, text: &str, mut visit: impl FnMut(Map<String, Value>)) -> Option<String> {
    let mut bad_lines = Vec::new();
    let mut last_line = 0;
    for (line_number, line) in (1..).zip(text.lines()) {
        if line.trim().is_empty() {
            continue;
        }
        last_line = line_number;
        match parse_python_json(line, line_number) {
            Ok(Value::Object(members)) => visit(members),
            _ => bad_lines.push(line_number),
        }
    }
    let count = bad_lines.len();
    match bad_lines[..] {
        [] => None,
        [only] if only == last_line => Some(format!("the last line of {name} is unfinished, and is left out")),
        [only] => Some(format!("line {only} of {name} is no JSON object, and is left out")),
        [first, ..] => {
            Some(format!("{count} lines of {name}, from line {first}, are no JSON objects, and are left out"))
        }
    }
}

/// A JSON number, or a string that holds one. The parser returns a bare NaN or infinity as a string, and some forks of
/// StyleGAN quote every number.
pub(crate) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}
