//! Waiting for other threads without the GIL, and without going deaf to Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use patchlens::embed;
use pyo3::prelude::*;

use crate::{Error, raised};

const PATIENCE: Duration = Duration::from_millis(50);

pub(crate) fn receive<T: Send>(
    py: Python,
    mut wait: impl FnMut(Duration) -> Result<T, RecvTimeoutError> + Send,
) -> PyResult<T> {
    loop {
        match py.detach(|| wait(PATIENCE)) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new_err("a thread has crashed, as shown on stderr"));
            }
        }
    }
}

/// The result of a job that may take long, and the notes that the command would print for it.
pub(crate) fn noted<T: Send + 'static>(
    py: Python,
    job: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> PyResult<(T, Vec<String>)> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(embed::gathering(job)).ok());
    let (result, notes) = receive(py, move |patience| receiver.recv_timeout(patience))?;
    Ok((result.map_err(raised)?, notes))
}
