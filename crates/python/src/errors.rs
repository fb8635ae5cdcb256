//! Turns the engine's errors into Python's exceptions.
//!
//! An exception's text is the command's message, flags and all, so that the manual and a web search serve both. What
//! each flag is in Python follows in the exception's `__notes__`, which a traceback shows.

use patchlens_engine::Fault;
use patchlens_hint::{Hint, Message};
use pyo3::prelude::*;

pyo3::import_exception!(patchlens._errors, Error);
pyo3::import_exception!(patchlens._errors, UsageError);

pub(crate) fn to_exception(py: Python, error: patchlens_engine::Error) -> PyErr {
    let message = error.message();
    let exception = match error.fault() {
        Fault::Request => UsageError::new_err(message.to_string()),
        _ => Error::new_err(message.to_string()),
    };
    let hints = hints_in_python(&message);
    if !hints.is_empty() {
        // Python 3.10 has no `add_note`. If the notes cannot be set, the error itself still matters more.
        exception.value(py).setattr("__notes__", hints).ok();
    }
    exception
}

/// A sentence for each different hint in a message, which says what that flag or command is in Python.
pub(crate) fn hints_in_python(message: &Message) -> Vec<String> {
    let mut sentences = Vec::new();
    for hint in message.hints() {
        let Some(python) = in_python(hint) else { continue };
        let sentence = format!("In Python, {} is {python}.", hint.command_line());
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences
}

/// A warning as the command prints it, and then how to make in Python any setting that it advises.
pub(crate) fn warning_text(message: &Message) -> String {
    let mut text = message.to_string();
    for hint in message.hints().filter(|hint| matches!(hint, Hint::Set { .. })) {
        text.extend(in_python(hint).map(|python| format!(" (in Python, {python})")));
    }
    text
}

/// The argument or the call that does what a hint says, unless only the command can.
fn in_python(hint: &Hint) -> Option<String> {
    Some(match hint {
        Hint::Set { key, value } => format!("params={{{key:?}: {}}}", literal(value)),
        Hint::Setting { key } => format!("params[{key:?}]"),
        Hint::Where => "the argument `where`".into(),
        Hint::Condition { text } => format!("where=[{text:?}]"),
        Hint::WithoutSample { id } => format!("exclude=[{id:?}]"),
        Hint::Ids => "the argument `ids`".into(),
        Hint::Exclude => "the argument `exclude`".into(),
        Hint::Files => "the argument `files`".into(),
        Hint::Layout => "the argument `layout`".into(),
        Hint::TreeLayout => "layout=\"tree\"".into(),
        Hint::SkipFaultySamples => "on_error=\"skip\"".into(),
        Hint::BatchSize => "the argument `batch_size`".into(),
        Hint::BatchesOfOne => "batch_size=1".into(),
        Hint::Pack => "patchlens.pack(...)".into(),
        Hint::PackResuming => "patchlens.pack(..., resume=True)".into(),
        Hint::Resume => "resume=True".into(),
        Hint::Overwrite => "overwrite=True".into(),
        Hint::SkipUnsupported => "skip_unsupported=True".into(),
        Hint::Memory => "the argument `memory`".into(),
        _ => return None,
    })
}

/// A parameter's value as a Python literal. A string always does, because `params` reads one as `--set` would.
fn literal(value: &str) -> String {
    match value {
        "true" => "True".into(),
        "false" => "False".into(),
        _ if value.parse::<f64>().is_ok_and(f64::is_finite) => value.into(),
        _ => format!("{value:?}"),
    }
}
