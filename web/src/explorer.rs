//! The state of the Files tab: the chosen node, and how it is cut.

use std::rc::Rc;
use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{ArrayForm, Content, Cut, Details, Reply, Request};
use patchlens_view::cut::Mode;
use patchlens_view::link::View;

use crate::answers::answers;
use crate::workers::{FILES, Workers, ask};

/// A node's address, and what it is.
type Found = (String, Result<Arc<Details>, String>);

#[derive(Clone, Copy)]
pub(crate) struct Explorer {
    /// The chosen node, or else the one to show first.
    pub(crate) address: Memo<Option<String>>,
    /// It may still be that of the node before.
    pub(crate) details: Signal<Option<Found>>,
    pub(crate) shown: Memo<Option<Shown>>,
    /// The labels and whether they are stretched, or why they cannot be laid over what is shown.
    pub(crate) overlay: Memo<Option<Result<(Cut, bool), String>>>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Shown {
    pub(crate) form: ArrayForm,
    pub(crate) mode: Mode,
    pub(crate) cut: Cut,
}

fn form_of((_, details): &Found) -> Result<&ArrayForm, String> {
    match details.as_ref()?.content.as_ref()? {
        Content::Array(form) => Ok(form),
        _ => Err("it is no array".into()),
    }
}

impl Explorer {
    /// `retries` is `None` while the tab is not in use.
    pub(crate) fn new(
        view: RwSignal<View>,
        opening: RwSignal<u32>,
        workers: StoredValue<Rc<Workers>, LocalStorage>,
        retries: Memo<Option<u32>>,
    ) -> Self {
        let first = answers(
            opening,
            move || retries.get().filter(|_| view.read().file.is_none()),
            async move |_| {
                ask!(workers.get_value(), FILES, Request::FirstArray, (Reply::FirstArray(address), _) => address)
                    .ok()
                    .flatten()
            },
        );
        let address = Memo::new(move |_| view.read().file.clone().or_else(|| Some(first.get()?.unwrap_or_default())));
        let find = async move |(address, as_labels, _): (String, bool, u32)| {
            let request = Request::Details { address: address.clone(), as_labels };
            (address, ask!(workers.get_value(), FILES, request, (Reply::Details(details), _) => Arc::new(details)))
        };
        let details = answers(opening, move || Some((address.get()?, false, retries.get()?)), find);
        let labels = answers(opening, move || Some((view.read().overlay.clone()?, true, retries.get()?)), find);
        // While another node is opened the last stays as it was, though the view has been reset for the next.
        let shown = Memo::new(move |last: Option<&Option<Shown>>| {
            let (found, view) = (details.get()?, view.read());
            if Some(&found.0) != address.read().as_ref() {
                return last.cloned().flatten();
            }
            let form = form_of(&found).ok()?.clone();
            let mode = view.mode.filter(|mode| mode.fits(&form)).unwrap_or_else(|| Mode::best(&form));
            Some(Shown { cut: Cut::new(&found.0, &form, mode, view.axes.as_deref(), &view.index), form, mode })
        });
        let overlay = Memo::new(move |_| {
            let found = labels.get().filter(|(address, _)| Some(address) == view.read().overlay.as_ref())?;
            let Shown { form, cut, .. } = shown.get().filter(|shown| shown.mode.is_picture())?;
            Some(form_of(&found).and_then(|labels| {
                cut.overlay(&form.shape, &found.0, labels).ok_or("it has too few axes, or holds no numbers".into())
            }))
        });
        Self { address, details, shown, overlay }
    }

    pub(crate) fn is_loading(self) -> bool {
        self.details.get().is_none_or(|(address, _)| Some(address) != self.address.get())
    }
}
