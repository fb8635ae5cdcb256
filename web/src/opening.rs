//! Opening a source: the server's, a URL, dropped files or a demo.

use js_sys::Array;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Origin, Reply, Request};
use patchlens_view::export::view_command;
use patchlens_view::link::{DEMO, DROPPED, View, server_of};
use web_sys::{File, Url};

use crate::dropped::Dropped;
use crate::state::App;
use crate::workers::{SAMPLES, ask};

/// What the start screen is doing.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Chooser {
    #[default]
    Closed,
    /// With what went wrong, if something did.
    Open(Option<String>),
    Working(&'static str),
}

fn absolute(url: &str) -> String {
    Url::new_with_base(url, &document().base_uri().ok().flatten().unwrap_or_default())
        .map_or_else(|_| url.to_owned(), |url| url.href())
}

impl App {
    /// Opens what the link names.
    pub(crate) fn open_linked(self) {
        match self.view.read_untracked().source.as_deref() {
            None => self.start(Origin::Server(absolute("api/")), Array::new(), Chooser::Closed),
            Some(source) if source.starts_with(DEMO) => self.make_demo(source[DEMO.len()..].into()),
            Some(source) if source.starts_with(DROPPED) => {
                let message = format!(
                    "This link is to {}, on your computer. Drop it here again, and the view comes back.",
                    &source[DROPPED.len()..]
                );
                self.start(Origin::Nothing, Array::new(), Chooser::Open(Some(message)));
            }
            Some(source) if source.starts_with("hf://") => {
                let message = format!("The hub is read through the command line: {}", view_command(source));
                self.start(Origin::Nothing, Array::new(), Chooser::Open(Some(message)));
            }
            Some(source) => self.start(Origin::Url(absolute(source)), Array::new(), Chooser::Closed),
        }
    }

    fn start(self, origin: Origin, files: Array, chooser: Chooser) {
        self.workers().open(origin, files, self.view.read_untracked().within.clone());
        self.opening.update(|count| *count += 1);
        self.chooser.set(chooser);
    }

    /// The view starts afresh, unless it is of this source already or of none. Two drops may share a name by chance.
    fn name_source(self, source: String) {
        let is_idle = !matches!(self.source.get_untracked(), Some(Ok(Some(_))));
        self.view.update(|view| {
            let is_same = view.source.as_ref() == Some(&source) && (is_idle || !source.starts_with(DROPPED));
            if !(is_same || is_idle && view.source.is_none()) {
                *view = View { tier: view.tier, ..View::default() };
            }
            view.source = Some(source);
        });
    }

    /// `source` is a URL, or a demo's name after [`DEMO`].
    pub(crate) fn open(self, source: String) {
        // A server that was started again has a new token, and this view moves over to it.
        if let Some(server) = server_of(&source).filter(|_| server_of(&absolute("")).is_some()) {
            return drop(location().assign(&format!("{server}/?{}", self.view.read_untracked().to_query())));
        }
        self.name_source(source);
        self.open_linked();
    }

    pub(crate) fn open_dropped(self, dropped: Dropped) {
        self.name_source(format!("{DROPPED}{}", dropped.name));
        self.start_dropped(dropped);
    }

    fn start_dropped(self, Dropped { name, is_file, files }: Dropped) {
        let (keys, files): (Vec<String>, Vec<File>) = files.into_iter().unzip();
        self.start(Origin::Dropped { name, keys, is_file }, files.into_iter().collect(), Chooser::Closed);
    }

    fn make_demo(self, name: String) {
        self.start(Origin::Nothing, Array::new(), Chooser::Working("Generating the demo in your browser…"));
        let opening = self.opening.get_untracked();
        spawn_local(async move {
            let made = ask!(self.workers(), SAMPLES, Request::Demo(name.clone()), (Reply::Demo(keys), buffers) => (keys, buffers));
            let file = |(key, bytes): (String, _)| {
                Some((
                    key,
                    File::new_with_u8_array_sequence(&Array::of1(&wasm_bindgen::JsValue::from(bytes)), "").ok()?,
                ))
            };
            match made {
                _ if opening != self.opening.get_untracked() => {}
                Ok((keys, buffers)) => self.start_dropped(Dropped {
                    name,
                    is_file: false,
                    files: keys.into_iter().zip(buffers).filter_map(file).collect(),
                }),
                Err(message) => self.chooser.set(Chooser::Open(Some(message))),
            }
        });
    }
}
