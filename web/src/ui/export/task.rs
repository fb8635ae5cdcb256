//! The export that is under way, of which there is one at a time, and the line of the Export menu that reports on it.

use futures::future::{AbortHandle, LocalBoxFuture, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::count_text;

use crate::state::source::{Opening, Source};
use crate::ui::widgets::error_alert;

const SOURCE_OPENED_AGAIN: &str = "The export was stopped, because the files were opened again, for a scan or after the \
                                   samples had changed. Export again.";

/// The message that is shown when an export ends, on success or on failure. It is empty if there is nothing to say.
pub(super) type ExportOutcome = Result<String, String>;

/// How many batches have been written, of how many. Both are zero until the first batch has been written.
#[derive(Clone, Copy, Default)]
struct BatchProgress {
    done: u64,
    total: u64,
}

/// Runs exports in the background, so that one goes on while the menu is closed.
#[derive(Clone, Copy)]
pub(super) struct ExportTask {
    /// Stops the export that is under way.
    abort: RwSignal<Option<AbortHandle>>,
    progress: RwSignal<BatchProgress>,
    last_outcome: RwSignal<ExportOutcome>,
}

impl ExportTask {
    /// Opening a source cancels the export. Unless the user chose another source, that counts as a failure.
    pub(super) fn new(source: Source) -> Self {
        let task = Self {
            abort: RwSignal::new(None),
            progress: RwSignal::default(),
            last_outcome: RwSignal::new(Ok(String::new())),
        };
        source.on_change(move |opening| {
            let is_cut_short = opening == Opening::Again && untrack(|| task.is_running());
            task.cancel();
            if is_cut_short {
                task.last_outcome.set(Err(SOURCE_OPENED_AGAIN.into()));
            } else if opening == Opening::Chosen || !untrack(|| task.has_failed()) {
                task.forget_outcome();
            }
        });
        task
    }

    pub(super) fn is_running(self) -> bool {
        self.abort.read().is_some()
    }

    pub(super) fn has_failed(self) -> bool {
        self.last_outcome.read().is_err()
    }

    pub(super) fn start(self, export: LocalBoxFuture<'static, ExportOutcome>) {
        let (export, abort) = abortable(export);
        self.restart_progress();
        self.forget_outcome();
        self.abort.set(Some(abort));
        spawn_local(async move {
            if let Ok(outcome) = export.await {
                self.last_outcome.set(outcome);
                self.abort.set(None);
            }
        });
    }

    /// Takes away the message of how the last export ended, which may no longer be true.
    pub(super) fn forget_outcome(self) {
        self.last_outcome.set(Ok(String::new()));
    }

    /// As [`Self::forget_outcome`], but only if the last export ended with this `message`.
    pub(super) fn retract(self, message: &str) {
        if self.last_outcome.read_untracked().as_deref() == Ok(message) {
            self.forget_outcome();
        }
    }

    pub(super) fn restart_progress(self) {
        self.progress.set(BatchProgress::default());
    }

    /// Records that one more of `total` batches has been written, or checked.
    pub(super) fn count_batch(self, total: u64) {
        self.progress.update(|progress| *progress = BatchProgress { done: progress.done + 1, total });
    }

    fn cancel(self) {
        if let Some(abort) = self.abort.write().take() {
            abort.abort();
        }
    }

    /// The progress of the export that is under way, or else how the last one ended.
    pub(super) fn status_line(self) -> impl IntoView {
        move || {
            let is_running = self.is_running();
            match self.last_outcome.get() {
                _ if is_running => self.progress_bar().into_any(),
                Ok(text) => view! { <p id="exported" aria-live="polite">{text}</p> }.into_any(),
                Err(message) => error_alert(&message).into_any(),
            }
        }
    }

    fn progress_bar(self) -> impl IntoView {
        // Until there is progress to show, the bar has no value, which makes it indeterminate.
        let progress = move || Some(self.progress.get()).filter(|progress| progress.done > 0);
        let text = move || {
            let BatchProgress { done, total } = progress()?;
            Some(format!("{} of {}", count_text(done), count_text(total)))
        };
        view! {
            <div class="actions">
                <progress
                    class="spacer"
                    aria-label="Exported"
                    max=move || self.progress.get().total.max(1)
                    value=move || progress().map(|progress| progress.done)
                ></progress>
                <span class="figure">{text}</span>
                <button class="button" on:click=move |_| self.cancel()>"Cancel"</button>
            </div>
        }
    }
}
