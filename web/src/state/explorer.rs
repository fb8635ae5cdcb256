//! The store of the Files tab: the node that is chosen in the tree, which slice of it is shown if it is an array, and
//! the array that is laid over it as labels.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::request::{DescribeNode, FindFirstArray};
use patchlens_protocol::{ArrayDescription, ArraySlice, NodeContent, NodeDetails, Subject};
use patchlens_view::array_view::{Mode, choose_slice};
use patchlens_view::link::View;
use patchlens_view::overlay::Overlay;

use super::source::Source;
use crate::workers::Lane;

/// What the workers have said about the Files tab's chosen nodes.
#[derive(Clone, Copy)]
pub(crate) struct Explorer {
    /// The address of the chosen node, or else of the one to show first.
    pub(crate) address: Memo<Option<String>>,
    /// The chosen node. While that is being opened, this is still the previously chosen node.
    pub(crate) node: Signal<Option<OpenedNode>>,
    /// `None` unless that node is an array.
    pub(crate) array: Memo<Option<ShownArray>>,
    /// The labels that the user has chosen for a picture, or why they cannot be laid over it.
    pub(crate) overlay: Memo<Option<Result<Overlay, String>>>,
}

/// What a worker has said about a node of the tree.
#[derive(Clone)]
pub(crate) struct OpenedNode {
    address: String,
    pub(crate) details: Result<Arc<NodeDetails>, String>,
}

/// An array, and how it is shown.
#[derive(Clone, PartialEq)]
pub(crate) struct ShownArray {
    pub(crate) description: ArrayDescription,
    pub(crate) mode: Mode,
    pub(crate) slice: ArraySlice,
}

/// What a node is opened for.
#[derive(Clone, PartialEq)]
struct NodeQuestion {
    address: String,
    as_labels: bool,
}

impl OpenedNode {
    /// The node's array description, or an error message if the node is not an array.
    fn array(&self) -> Result<&ArrayDescription, String> {
        match self.details.as_ref()?.content.as_ref()? {
            NodeContent::Array(description) => Ok(description),
            _ => Err("it is no array".into()),
        }
    }
}

impl ShownArray {
    /// Applies the view's mode and axes to a node, with defaults for any that do not fit. Returns `None` if the node is
    /// not an array.
    fn new(node: &OpenedNode, view: &View) -> Option<Self> {
        let description = node.array().ok()?.clone();
        let mode = Mode::in_view(&description, view);
        let slice = choose_slice(&node.address, &description, mode, view.axes.as_deref(), &view.index);
        Some(Self { description, mode, slice })
    }

    fn overlay(&self, labels: &OpenedNode) -> Result<Overlay, String> {
        Overlay::new(&self.slice, &self.description.shape, &labels.address, labels.array()?)
            .ok_or_else(|| "it has too few axes, or holds no numbers".into())
    }
}

impl Explorer {
    /// Nothing is asked of the workers unless the tab `is_active`.
    pub(super) fn new(view: RwSignal<View>, source: Source, is_active: Memo<bool>) -> Self {
        let first_array = source.retried_answer_to(
            move || if is_active.get() && view.read().file.is_none() { Some(()) } else { None },
            async move |()| source.ask(Lane::FILES, FindFirstArray).await.ok().flatten(),
        );
        let address = Memo::new(move |_| match &view.read().file {
            Some(address) => Some(address.clone()),
            // A source without arrays starts at the root of its tree, whose address is empty.
            None => Some(first_array.get()?.unwrap_or_default()),
        });
        let node =
            open_node(source, is_active, move || Some(NodeQuestion { address: address.get()?, as_labels: false }));
        let labels = open_node(source, is_active, move || {
            Some(NodeQuestion { address: view.read().overlay.clone()?, as_labels: true })
        });

        let array = Memo::new(move |last: Option<&Option<ShownArray>>| {
            let node = node.get()?;
            let view = view.read();
            if Some(&node.address) == address.read().as_ref() {
                ShownArray::new(&node, &view)
            } else {
                // While another node is being opened, keep showing the previous array unchanged. The view has already
                // been reset for the new node, so it must not be applied to the old one.
                last.cloned().flatten()
            }
        });
        let overlay = Memo::new(move |_| {
            let labels = labels.get().filter(|labels| Some(&labels.address) == view.read().overlay.as_ref())?;
            let image = array.get().filter(|array| array.mode.is_picture())?;
            Some(image.overlay(&labels))
        });
        Self { address, node, array, overlay }
    }

    /// What the panes are to show, if the chosen node is a picture.
    pub(super) fn subject(self) -> Option<Subject> {
        let labels = self.overlay.get().and_then(Result::ok).map(|overlay| overlay.slice);
        let image = self.array.get().filter(|array| array.mode.is_picture())?.slice;
        Some(Subject::Array { image, labels })
    }

    pub(crate) fn is_loading(self) -> bool {
        self.node.get().is_none_or(|node| Some(node.address) != self.address.get())
    }

    /// Whether the chosen node is an array that the panes draw.
    pub(crate) fn shows_picture(self) -> bool {
        self.array.read().as_ref().is_some_and(|array| array.mode.is_picture())
    }

    /// The slice on show, provided that it differs from `original` only in the indices along its fixed axes.
    pub(crate) fn slice_like(self, original: &ArraySlice) -> Option<ArraySlice> {
        let slice = self.array.get()?.slice;
        if slice.address == original.address && slice.axes == original.axes { Some(slice) } else { None }
    }
}

fn open_node(
    source: Source,
    is_active: Memo<bool>,
    question: impl Fn() -> Option<NodeQuestion> + Send + Sync + 'static,
) -> Signal<Option<OpenedNode>> {
    let question_while_active = move || {
        let question = question()?;
        if is_active.get() { Some(question) } else { None }
    };
    source.retried_answer_to(question_while_active, async move |NodeQuestion { address, as_labels }| {
        let details = source.ask(Lane::FILES, DescribeNode { address: address.clone(), as_labels }).await;
        OpenedNode { address, details: details.map(Arc::new) }
    })
}
