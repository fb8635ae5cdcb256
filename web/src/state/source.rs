//! The store of the open source, through which every other store and component asks the workers.

use std::rc::Rc;

use leptos::prelude::*;
use patchlens_protocol::request::DescribeSource;
use patchlens_protocol::{Answer, Origin, Request, SourceInfo};

use super::answers::{Attempt, Loaded, latest_answer};
use super::opening::new_api_url;
use crate::workers::{Lane, WithBuffers, Workers};

/// What the start screen, on which a source is chosen, is doing.
#[derive(Clone, PartialEq)]
pub(crate) enum StartScreen {
    /// Nobody has asked for the screen. It still shows if there is no source.
    Closed,
    Open {
        /// What went wrong with the last choice, if something did.
        error: Option<String>,
    },
    /// A choice is being prepared, as this text says.
    Working(&'static str),
}

impl StartScreen {
    pub(crate) fn with_error(message: String) -> Self {
        Self::Open { error: Some(message) }
    }
}

/// Why the workers were replaced, which ends whatever they were doing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    /// The user chose a source.
    Chosen,
    /// The page opened the same source again, to read the files as they are now.
    Again,
}

/// The files that the page has open: a server's, a URL's, dropped ones or a demo's.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    workers: StoredValue<Rc<Workers>, LocalStorage>,
    /// Counts the sources that have been opened. Any result that was obtained under an earlier number is out of date.
    pub(crate) number: RwSignal<u32>,
    /// How many of those openings were of the source that was already open.
    reopenings: StoredValue<u32>,
    /// Counts the presses of "Try again". Whatever may fail depends on this, and so runs again.
    pub(crate) retries: RwSignal<u32>,
    /// The reply is `None` on a page that has no source.
    pub(crate) info: Signal<Loaded<Option<SourceInfo>>>,
    pub(super) is_open: Memo<bool>,
    pub(crate) start_screen: RwSignal<StartScreen>,
}

impl Source {
    pub(super) fn new() -> Self {
        let workers = StoredValue::new_local(Rc::<Workers>::default());
        let number = RwSignal::new(0);
        let describe = async move |()| Ok(workers.get_value().ask(Lane::SAMPLES, DescribeSource).await?.reply);
        let info = latest_answer(number, || Some(()), describe);
        Self {
            workers,
            number,
            reopenings: StoredValue::new(0),
            retries: RwSignal::new(0),
            info,
            is_open: Memo::new(move |_| matches!(info.get(), Some(Ok(Some(_))))),
            start_screen: RwSignal::new(StartScreen::Closed),
        }
    }

    pub(crate) fn workers(self) -> Rc<Workers> {
        self.workers.get_value()
    }

    /// Asks a worker, for a reply that has no bulk buffers. Dropping the future cancels the request.
    pub(crate) async fn ask<R: Request>(self, lane: Lane, request: R) -> Answer<R::Reply> {
        Ok(self.workers().ask(lane, request).await?.reply)
    }

    /// As [`Self::ask`], for a reply that comes with buffers.
    pub(crate) async fn ask_with_buffers<R: Request>(self, lane: Lane, request: R) -> Answer<WithBuffers<R::Reply>> {
        self.workers().ask(lane, request).await
    }

    /// A signal of what `ask` last answered to a reactive `question` about this source. See [`latest_answer`].
    pub(crate) fn answer_to<Q, A>(
        self,
        question: impl Fn() -> Option<Q> + Send + Sync + 'static,
        ask: impl AsyncFn(Q) -> A + Copy + 'static,
    ) -> Signal<Option<A>>
    where
        Q: Clone + PartialEq + Send + Sync + 'static,
        A: Clone + Send + Sync + 'static,
    {
        latest_answer(self.number, question, ask)
    }

    /// As [`Self::answer_to`], but the question is also asked again at each press of "Try again".
    pub(crate) fn retried_answer_to<Q, A>(
        self,
        question: impl Fn() -> Option<Q> + Send + Sync + 'static,
        ask: impl AsyncFn(Q) -> A + Copy + 'static,
    ) -> Signal<Option<A>>
    where
        Q: Clone + PartialEq + Send + Sync + 'static,
        A: Clone + Send + Sync + 'static,
    {
        let attempt = move || Some(self.attempt(question()?));
        self.answer_to(attempt, async move |attempt: Attempt<Q>| ask(attempt.question).await)
    }

    /// Pairs a question with the count of retries. Reading the count subscribes the caller to "Try again".
    pub(crate) fn attempt<Q>(self, question: Q) -> Attempt<Q> {
        Attempt { question, retries: self.retries.get() }
    }

    /// A memo that is true from when `condition` first holds until another source is opened.
    pub(super) fn latch(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Memo<bool> {
        let latched_source = Memo::new(move |last: Option<&Option<u32>>| {
            let number = Some(self.number.get());
            if last == Some(&number) || condition() { number } else { None }
        });
        Memo::new(move |_| latched_source.read().is_some())
    }

    /// Calls `action` at each press of "Try again".
    pub(crate) fn on_retry(self, action: impl Fn() + 'static) {
        Effect::watch(move || self.retries.track(), move |(), _, _| action(), false);
    }

    /// Calls `action` whenever a source is opened.
    pub(crate) fn on_change(self, action: impl Fn(Opening) + 'static) {
        let on_count = move |count: &u32, before: Option<&u32>, _: Option<()>| {
            action(if before == Some(count) { Opening::Again } else { Opening::Chosen });
        };
        Effect::watch(move || self.chosen_count(), on_count, false);
    }

    /// Opens the source again with new workers, so that all of the page goes by the files as they are now.
    pub(super) fn reopen(self) {
        let Some(mut source) = self.workers().source() else { return };
        if let Origin::Server(api_url) = &mut source.origin {
            *api_url = new_api_url();
        }
        self.workers().open(source);
        *self.reopenings.write_value() += 1;
        *self.number.write() += 1;
    }

    /// Counts the sources that the user has chosen. Unlike [`Self::number`], it stays when the source is opened again,
    /// so the user's own work can be tied to it.
    pub(super) fn chosen_count(self) -> u32 {
        self.number.get() - self.reopenings.get_value()
    }

    /// What "Try again" does: the workers forget what they have read, and whatever may have failed runs again.
    /// The server is asked under a new id, so that it gives the files as they are now.
    pub(crate) fn retry(self) {
        self.workers().move_to_api_url(new_api_url());
        self.workers().clear_caches();
        *self.retries.write() += 1;
    }
}
