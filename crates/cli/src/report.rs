//! What goes to stderr: errors, notes and progress.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};
use patchlens_dataset::Error as DatasetError;
use patchlens_dataset::document::Diagnostic;
use patchlens_pack::{Error as PackError, Loss};
use patchlens_recipe::Error as RecipeError;

/// A mistake in the command line that only shows once it runs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// Prints an error, and returns the exit status for it.
pub(crate) fn failure(error: anyhow::Error) -> u8 {
    // Whatever reads the results, such as `head`, has had enough.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return 0;
    }
    say(&format!("error: {error:#}"));
    if let (Some(DatasetError::Document(mistake)), _)
    | (_, Some(RecipeError::Document(mistake) | RecipeError::Misfit { mistake, .. })) =
        (dataset_error(&error), error.downcast_ref())
    {
        show_place(mistake);
    }
    if is_usage(&error) { 2 } else { 1 }
}

fn dataset_error(error: &anyhow::Error) -> Option<&DatasetError> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(RecipeError::Dataset(error)), _) | (_, Some(PackError::Dataset(error))) => Some(error),
        _ => error.downcast_ref(),
    }
}

/// Whether the request is at fault, and not the data.
pub fn is_usage(error: &anyhow::Error) -> bool {
    error.is::<Usage>()
        || matches!(dataset_error(error), Some(DatasetError::Filter { .. }))
        || matches!(error.downcast_ref(), Some(RecipeError::Setting { .. }))
        || matches!(error.downcast_ref(), Some(PackError::Refused(_)))
}

/// Shows the lines around a mistake to a person. A log gets only the message.
fn show_place(mistake: &Diagnostic) {
    if !std::io::stderr().is_terminal() || mistake.span.end == 0 {
        return;
    }
    let source = NamedSource::new(&*mistake.document.name, mistake.document.text.to_string());
    let report =
        miette::Report::new(MietteDiagnostic::new("").with_label(LabeledSpan::underline(mistake.span.clone())))
            .with_source_code(source);
    let mut text = String::new();
    if GraphicalReportHandler::new_themed(GraphicalTheme::default()).render_report(&mut text, report.as_ref()).is_ok() {
        say(text.split_once('\n').map_or("", |(_empty_message, place)| place).trim_end());
    }
}

thread_local! {
    static GATHERED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Returns what `job` says on this thread, instead of printing it.
pub fn gathering<T>(job: impl FnOnce() -> T) -> (T, Vec<String>) {
    GATHERED.set(Some(Vec::new()));
    (job(), GATHERED.take().unwrap_or_default())
}

pub(crate) fn say(message: &str) {
    GATHERED.with_borrow_mut(|gathered| match gathered {
        Some(gathered) => gathered.push(message.into()),
        None => drop(writeln!(std::io::stderr(), "{message}")),
    });
}

pub(crate) fn notes(notes: &[String]) {
    notes.iter().for_each(|note| say(&format!("note: {note}")));
}

pub(crate) fn losses(what: &str, losses: &[Loss]) {
    losses.iter().for_each(|loss| say(&format!("{what}: {loss}")));
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    patchlens_view::counted(count as usize, noun)
}

/// A path as one word of a shell command.
pub(crate) fn quoted(path: &std::path::Path) -> String {
    patchlens_view::export::shell(&[patchlens_view::export::operand(&path.to_string_lossy())])
}
