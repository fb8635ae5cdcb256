//! Waits for work on other threads without holding the GIL, and without going deaf to Ctrl-C.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use patchlens_engine::internal::{Note, Notes, WaitListener};
use pyo3::prelude::*;

use crate::errors::{Error, to_exception, warning_text};

/// How long to wait before giving Python a chance to handle a signal.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Calls `receive_within` with a timeout again and again, until it gives a value or Python is interrupted.
pub(crate) fn receive<T: Send>(
    py: Python,
    mut receive_within: impl FnMut(Duration) -> Result<T, RecvTimeoutError> + Send,
) -> PyResult<T> {
    loop {
        match py.detach(|| receive_within(SIGNAL_INTERVAL)) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new_err("a thread has crashed, as shown on stderr"));
            }
        }
    }
}

/// A result, with the lines that the command would have printed on the way to it.
#[derive(IntoPyObject)]
pub(crate) struct WithNotes<T> {
    pub(crate) value: T,
    pub(crate) notes: Vec<String>,
}

/// Runs a job on a thread of its own. If Python is interrupted, the thread is left to finish alone.
pub(crate) fn interruptibly<T: Send + 'static>(py: Python, job: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    let (sender, receiver) = channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(job())))?;
    receive(py, move |timeout| receiver.recv_timeout(timeout))
}

/// Runs a job that may take long, as [`interruptibly`] does, and gathers its notes.
pub(crate) fn in_background<T: Send + 'static>(
    py: Python,
    job: impl FnOnce(WaitListener, &mut Notes) -> patchlens_engine::Result<T> + Send + 'static,
) -> PyResult<WithNotes<T>> {
    let result = interruptibly(py, move || {
        let waits = WaitLog::new();
        let mut notes = Notes::default();
        let result = job(waits.listener(), &mut notes);
        let notes = waits.finish().into_iter().chain(notes).map(note_text).collect();
        result.map(|value| WithNotes { value, notes })
    })?;
    result.map_err(|error| to_exception(py, error))
}

fn note_text(note: Note) -> String {
    match note {
        Note::Remark(message) => format!("note: {}", warning_text(&message)),
        skipped @ Note::Skipped(_) => skipped.to_string(),
    }
}

/// Collects a note for each time that a server makes a job wait.
///
/// The source that the job opened may be made to wait later too. There is then no result for the note to go with, so it
/// is printed on stderr.
struct WaitLog {
    /// This is `None` once the job has finished.
    notes: Arc<Mutex<Option<Notes>>>,
}

impl WaitLog {
    fn new() -> Self {
        Self { notes: Arc::new(Mutex::new(Some(Notes::default()))) }
    }

    fn listener(&self) -> WaitListener {
        let notes = self.notes.clone();
        Arc::new(move |reason| {
            let note = Note::Remark(reason.into());
            match &mut *notes.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(notes) => notes.push(note),
                None => drop(writeln!(std::io::stderr(), "{note}")),
            }
        })
    }

    fn finish(self) -> Notes {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default()
    }
}
