//! What the workers have last said to a question that changes.

use leptos::prelude::*;
use leptos::task::spawn_local;

/// `None` while it is loading.
pub(crate) type Loaded<T> = Option<Result<T, String>>;

/// The answer to the latest `question`. One is asked at a time, and those that came and went meanwhile are skipped.
/// The last answer stays until the next arrives, so nothing flickers, unless `opening` moves on to another source.
pub(crate) fn answers<Q, A>(
    opening: RwSignal<u32>,
    question: impl Fn() -> Option<Q> + Send + Sync + 'static,
    ask: impl AsyncFn(Q) -> A + Copy + 'static,
) -> Signal<Option<A>>
where
    Q: Clone + PartialEq + Send + Sync + 'static,
    A: Clone + Send + Sync + 'static,
{
    let question = Memo::new(move |_| Some((opening.get(), question()?)));
    let (answer, is_asking) = (RwSignal::new(None), StoredValue::new(false));
    Effect::new(move || {
        if question.read().is_none() || is_asking.get_value() {
            return;
        }
        is_asking.set_value(true);
        spawn_local(async move {
            let mut asked = None;
            while let Some(latest) =
                question.try_get_untracked().flatten().filter(|latest| Some(latest) != asked.as_ref())
            {
                asked = Some(latest.clone());
                answer.try_set(Some((latest.0, ask(latest.1).await)));
            }
            is_asking.try_set_value(false);
        });
    });
    Signal::derive(move || answer.try_get()?.filter(|(own, _)| *own == opening.get()).map(|(_, answer)| answer))
}

/// True from when `holds` first is, until `opening` moves on to another source.
pub(crate) fn latch(opening: RwSignal<u32>, holds: impl Fn() -> bool + Send + Sync + 'static) -> Memo<bool> {
    let since = Memo::new(move |last: Option<&Option<u32>>| {
        Some(opening.get()).filter(|now| last == Some(&Some(*now)) || holds())
    });
    Memo::new(move |_| since.read().is_some())
}
