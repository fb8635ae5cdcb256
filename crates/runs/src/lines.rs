//! JSON as Python writes it, from files that may still be growing.

use patchlens_formats::Source;
use patchlens_formats::table::{decode, parse_json};
use serde_json::{Map, Value};

const MAX_BYTES: u64 = 512 << 20;

/// The error names the file.
pub(crate) fn text(source: &dyn Source, folder: &str, name: &str, size_bytes: Option<u64>) -> Result<String, String> {
    if size_bytes.is_some_and(|size| size > MAX_BYTES) {
        return Err(format!("{name} is past the limit of {} MiB", MAX_BYTES >> 20));
    }
    let read = || {
        let mut bytes = source.open(&format!("{folder}{name}"))?.read_all()?;
        // A machine that goes down leaves zeros in place of what it had not flushed.
        if bytes.windows(4).any(|run| run == [0; 4]) {
            bytes.retain(|&byte| byte != 0);
        }
        decode(name, &bytes)
    };
    Some(read().map_err(|error| error.to_string())?)
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| format!("{name} is empty"))
}

/// Gives `take` each line that is an object. The note is on the others.
pub(crate) fn each(name: &str, text: &str, mut take: impl FnMut(Map<String, Value>)) -> Option<String> {
    let (mut wrong, mut last) = (Vec::new(), 0);
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        last = number;
        match parse_json(line, number) {
            Ok(Value::Object(members)) => take(members),
            _ => wrong.push(number),
        }
    }
    match wrong[..] {
        [] => None,
        [only] if only == last => Some(format!("the last line of {name} is unfinished, and is left out")),
        [only] => Some(format!("line {only} of {name} is no JSON object, and is left out")),
        [first, ..] => {
            Some(format!("{} lines of {name}, from line {first}, are no JSON objects, and are left out", wrong.len()))
        }
    }
}

/// A bare NaN or infinity has been read as text, and some forks quote any number.
pub(crate) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}
