//! Prints errors and notes, which go to stderr so that stdout has only results. It also formats counts, paths and
//! untrusted text for messages.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};
use patchlens_dataset::document::Diagnostic;
use patchlens_engine::internal::{Notes, WaitListener};
use patchlens_engine::{Error, Fault};
use patchlens_pack::Loss;
use patchlens_view::shell;

use crate::Exit;

const STATUS_BAD_DATA: u8 = 1;
const STATUS_BAD_USAGE: u8 = 2;

/// Prints the error that ended a command, with its hints worded as flags, and chooses the exit status.
pub(crate) fn failure(error: anyhow::Error) -> Exit {
    // A closed pipe means that the reader of the results, such as `head`, has stopped early. That is not a failure.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return Exit::SUCCESS;
    }
    let error = into_engine_error(error);
    let message = error.message();
    say(format_args!("error: {message}"));
    if let Some(mistake) = error.diagnostic() {
        show_excerpt(mistake);
    }
    let status = if error.fault() == Fault::Request { STATUS_BAD_USAGE } else { STATUS_BAD_DATA };
    Exit { status, error: Some(message) }
}

/// Converts any error to the engine's, which knows whether the request or the data is at fault. This is needed because
/// commands also call the libraries below the engine directly.
fn into_engine_error(error: anyhow::Error) -> Error {
    error
        .downcast::<Error>()
        .or_else(|error| error.downcast::<patchlens_formats::Error>().map(Error::from))
        .or_else(|error| error.downcast::<patchlens_dataset::Error>().map(Error::from))
        .or_else(|error| error.downcast::<patchlens_recipe::Error>().map(Error::from))
        .or_else(|error| error.downcast::<patchlens_pack::Error>().map(Error::from))
        .unwrap_or_else(|error| Error::other(format!("{error:#}")))
}

/// Shows a person the lines of a layout or a recipe around a mistake. A log gets only the message.
fn show_excerpt(mistake: &Diagnostic) {
    if !std::io::stderr().is_terminal() || mistake.span.end == 0 {
        return;
    }
    let document = NamedSource::new(&*mistake.document.name, mistake.document.text.to_string());
    let underline = LabeledSpan::underline(mistake.span.clone());
    let report = miette::Report::new(MietteDiagnostic::new("").with_label(underline)).with_source_code(document);
    let mut text = String::new();
    if GraphicalReportHandler::new_themed(GraphicalTheme::default()).render_report(&mut text, report.as_ref()).is_ok() {
        let excerpt = text.split_once('\n').map_or("", |(_empty_message, excerpt)| excerpt);
        say(excerpt.trim_end());
    }
}

/// Prints a line on stderr. If stderr is closed, the command goes on without it.
pub(crate) fn say(line: impl Display) {
    // Stderr is unbuffered, so the line is written in one call. Lines from parallel `pack --part` processes then do not
    // interleave.
    let line = format!("{line}\n");
    std::io::stderr().write_all(line.as_bytes()).ok();
}

pub(crate) fn note(note: impl Display) {
    say(format_args!("note: {note}"));
}

pub(crate) fn notes(notes: impl IntoIterator<Item = impl Display>) {
    notes.into_iter().for_each(note);
}

/// Runs a step of the engine and prints its notes, whether or not it succeeds.
pub(crate) fn printing_notes<T>(step: impl FnOnce(&mut Notes) -> T) -> T {
    let mut notes = Notes::default();
    let result = step(&mut notes);
    notes.into_iter().for_each(say);
    result
}

/// A listener that prints a note whenever a server makes a read wait.
pub(crate) fn printing_waits() -> WaitListener {
    Arc::new(|reason| note(reason))
}

/// Prints each thing that a store does not keep, after a `heading` such as "skipped".
pub(crate) fn losses(heading: &str, losses: &[Loss]) {
    for loss in losses {
        say(format_args!("{heading}: {loss}"));
    }
}

/// A count with its noun, such as `1 batch` or `1,200 batches`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    patchlens_view::counted(count as usize, noun)
}

/// A path as one word of a shell command.
pub(crate) fn quoted(path: &Path) -> String {
    shell::line(&[shell::operand(&path.to_string_lossy())])
}

/// Replaces each control character with `?`, so that text from a dataset cannot send escape sequences to the terminal.
pub(crate) fn printable(text: impl Display) -> String {
    text.to_string().replace(char::is_control, "?")
}
