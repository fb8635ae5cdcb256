//! Keeping an outage from being mistaken for a fault of the data.
//!
//! An *outage* is a failure to read that says nothing about what the file holds: a disk or a server does not answer,
//! the process has no descriptors or memory left, or the file has changed since it was opened. Other libraries' parsers
//! turn such a failure into an error of their own, and code that tries several readings takes it for a "no". So each
//! outage is also recorded for its thread, where [`watching_for_outages`] finds it.

use std::cell::{Cell, RefCell};

use patchlens_hint::Message;

use crate::Error;

thread_local! {
    static OUTAGE_COUNT: Cell<u64> = const { Cell::new(0) };
    static LAST_OUTAGE: RefCell<Message> = RefCell::default();
}

/// Records an outage for this thread, and returns it.
pub(crate) fn recorded(outage: Error) -> Error {
    OUTAGE_COUNT.set(OUTAGE_COUNT.get() + 1);
    LAST_OUTAGE.set(outage.message());
    outage
}

/// Does `work`. If this thread meets an outage meanwhile, the result is that outage, whatever `work` made of it.
pub fn watching_for_outages<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let count_before = OUTAGE_COUNT.get();
    let result = work();
    if OUTAGE_COUNT.get() == count_before {
        return result;
    }
    Err(Error::Outage(LAST_OUTAGE.with_borrow(Message::clone)).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Result;

    fn fail_to_fetch() -> Result<()> {
        Err(Error::unreachable("a.h5", "the server is down"))
    }

    #[test]
    fn an_outage_is_found_although_it_was_reworded_or_ignored() {
        let reworded = watching_for_outages(|| fail_to_fetch().map_err(|cause| Error::damaged("a.h5", cause)));
        let ignored = watching_for_outages(|| Ok::<_, Error>(fail_to_fetch().is_ok()));
        for error in [reworded.unwrap_err(), ignored.unwrap_err()] {
            assert!(error.is_outage());
            assert_eq!(error.to_string(), "a.h5: the server is down");
        }
    }

    #[test]
    fn an_earlier_outage_does_not_count() {
        fail_to_fetch().unwrap_err();
        let damaged = watching_for_outages(|| Err::<(), _>(Error::damaged("b.h5", "it is cut short")));
        assert!(!damaged.unwrap_err().is_outage());
    }
}
