//! Opening a source: the server's, a URL, dropped files or a demo. The view names the source, so that a link opens it
//! again, and the workers are started afresh for it.

use js_sys::{Array, Uint8Array};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::Origin;
use patchlens_protocol::request::MakeDemo;
use patchlens_view::export::view_command;
use patchlens_view::link::{DEMO_PREFIX, DROPPED_PREFIX, View, server_of};
use web_sys::{File, Url};

use super::app::App;
use super::source::StartScreen;
use crate::browser::dropped::{Dropped, DroppedFile};
use crate::workers::{Lane, SourceToOpen, WithBuffers};

/// The URL of the server's requests, under an id of this opening's own. The server then refuses any file that changes
/// while the workers remember something of it.
pub(super) fn new_api_url() -> String {
    absolute_url(&format!("api/loads/{:x}/", js_sys::Math::random().to_bits()))
}

/// Resolves a URL against the page's own.
fn absolute_url(url: &str) -> String {
    let base = document().base_uri().ok().flatten().unwrap_or_default();
    match Url::new_with_base(url, &base) {
        Ok(resolved) => resolved.href(),
        Err(_) => url.to_owned(),
    }
}

fn file_in_memory(key: String, bytes: Uint8Array) -> Option<DroppedFile> {
    let file = File::new_with_u8_array_sequence(&Array::of1(&bytes), "").ok()?;
    Some(DroppedFile { key, file })
}

impl App {
    /// Opens a source that the user has chosen: a URL, or a demo's name prefixed with [`DEMO_PREFIX`].
    pub(crate) fn open(self, source: String) {
        // A server that was started again has a new token in its URL, and this view moves over to it.
        if let Some(server) = server_of(&source)
            && server_of(&absolute_url("")).is_some()
        {
            location().assign(&format!("{server}/?{}", self.view.read_untracked().to_query())).ok();
            return;
        }
        self.name_source(source);
        self.open_linked_source();
    }

    pub(crate) fn open_dropped(self, dropped: Dropped) {
        self.name_source(format!("{DROPPED_PREFIX}{}", dropped.name));
        self.start_workers_on_files(dropped);
    }

    /// Opens the source that the view names, or the server's if it names none.
    pub(super) fn open_linked_source(self) {
        let Some(source) = self.view.read_untracked().source.clone() else {
            return self.start_workers(Origin::Server(new_api_url()), Array::new(), StartScreen::Closed);
        };
        if let Some(name) = source.strip_prefix(DEMO_PREFIX) {
            self.open_demo(name.into());
        } else if let Some(name) = source.strip_prefix(DROPPED_PREFIX) {
            let message =
                format!("This link is to {name}, on your computer. Drop it here again, and the view comes back.");
            self.close_source(StartScreen::with_error(message));
        } else if source.starts_with("hf://") {
            let message = format!("The hub is read through the command line: {}", view_command(&source));
            self.close_source(StartScreen::with_error(message));
        } else {
            self.start_workers(Origin::Url(absolute_url(&source)), Array::new(), StartScreen::Closed);
        }
    }

    /// Opens the source again whenever the view looks for the samples in another part of it.
    pub(super) fn follow_samples_key(self) {
        let samples_key = Memo::new(move |_| self.view.read().samples_key.clone());
        Effect::new(move || {
            if self.source.workers().move_to_samples(samples_key.get()) {
                *self.source.number.write() += 1;
            }
        });
    }

    /// Writes a source's name into the view. The rest of the view starts afresh, unless it was meant for this source.
    fn name_source(self, source: String) {
        let has_open_source = matches!(self.source.info.get_untracked(), Some(Ok(Some(_))));
        self.view.update(|view| {
            let is_same_name = view.source.as_ref() == Some(&source);
            let keeps_view = if has_open_source {
                // Two drops may share a name by chance.
                is_same_name && !source.starts_with(DROPPED_PREFIX)
            } else {
                is_same_name || view.source.is_none()
            };
            if !keeps_view {
                *view = View { tier: view.tier, ..View::default() };
            }
            view.source = Some(source);
        });
    }

    /// Has a worker generate a demo, and then opens its files as if they had been dropped.
    fn open_demo(self, name: String) {
        self.close_source(StartScreen::Working("Generating the demo in your browser…"));
        let source_number = self.source.number.get_untracked();
        spawn_local(async move {
            let answer = self.source.ask_with_buffers(Lane::SAMPLES, MakeDemo { name: name.clone() }).await;
            if source_number != self.source.number.get_untracked() {
                return;
            }
            match answer {
                Ok(WithBuffers { reply, buffers }) => {
                    let files =
                        reply.keys.into_iter().zip(buffers).filter_map(|(key, bytes)| file_in_memory(key, bytes));
                    self.start_workers_on_files(Dropped { name, is_file: false, files: files.collect() });
                }
                Err(message) => self.source.start_screen.set(StartScreen::with_error(message)),
            }
        });
    }

    /// Leaves the page with workers that have no source.
    fn close_source(self, start_screen: StartScreen) {
        self.start_workers(Origin::Nothing, Array::new(), start_screen);
    }

    fn start_workers_on_files(self, Dropped { name, is_file, files }: Dropped) {
        let handles = files.iter().map(|dropped| &dropped.file).collect();
        let keys = files.into_iter().map(|dropped| dropped.key).collect();
        self.start_workers(Origin::Dropped { name, keys, is_file }, handles, StartScreen::Closed);
    }

    fn start_workers(self, origin: Origin, files: Array, start_screen: StartScreen) {
        let samples_key = self.view.read_untracked().samples_key.clone();
        self.source.workers().open(SourceToOpen { origin, files, samples_key });
        *self.source.number.write() += 1;
        self.source.start_screen.set(start_screen);
    }
}
