//! Turning a question that changes, such as the chosen sample, into a signal of the workers' latest answer. Most of the
//! page's state is made this way, through the methods of `Source`.

use leptos::prelude::*;
use leptos::task::spawn_local;

/// A worker's reply or its error message, or `None` while it is loading.
pub(crate) type Loaded<T> = Option<Result<T, String>>;

/// A value that holds only for one of the sources that the page has opened.
#[derive(Clone, PartialEq)]
pub(crate) struct OfSource<T> {
    pub(crate) source_number: u32,
    pub(crate) value: T,
}

/// A question with the number of times that the user has pressed "Try again", so that each press makes a new question.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Attempt<Q> {
    pub(crate) question: Q,
    pub(crate) retries: u32,
}

/// An answer with its question, so that a caller can tell whether the answer is out of date.
#[derive(Clone)]
pub(crate) struct Answered<Q, A> {
    pub(crate) question: Q,
    pub(crate) answer: A,
}

/// The latest answer that `ask` has given to `question`, which is reactive and is `None` while there is nothing to ask.
///
/// One question is asked at a time, and if the question changes several times meanwhile, only its latest value is
/// asked. An answer stays until the next arrives, so that nothing flickers, unless `source_number` moves on to another
/// source.
pub(super) fn latest_answer<Q, A>(
    source_number: RwSignal<u32>,
    question: impl Fn() -> Option<Q> + Send + Sync + 'static,
    ask: impl AsyncFn(Q) -> A + Copy + 'static,
) -> Signal<Option<A>>
where
    Q: Clone + PartialEq + Send + Sync + 'static,
    A: Clone + Send + Sync + 'static,
{
    let question = Memo::new(move |_| Some(OfSource { source_number: source_number.get(), value: question()? }));
    let answer = RwSignal::new(None::<OfSource<A>>);
    let is_asking = StoredValue::new(false);
    Effect::new(move || {
        if question.read().is_none() || is_asking.get_value() {
            return;
        }
        is_asking.set_value(true);
        // The task may outlive the component that made these signals, so it uses the `try_` accessors, which do not
        // panic on a disposed signal.
        spawn_local(async move {
            let mut last_asked = None;
            while let Some(latest) = question.try_get_untracked().flatten() {
                if last_asked.as_ref() == Some(&latest) {
                    break;
                }
                last_asked = Some(latest.clone());
                let value = ask(latest.value).await;
                answer.try_set(Some(OfSource { source_number: latest.source_number, value }));
            }
            is_asking.try_set_value(false);
        });
    });
    Signal::derive(move || {
        let answer = answer.try_get()??;
        if answer.source_number == source_number.get() { Some(answer.value) } else { None }
    })
}
