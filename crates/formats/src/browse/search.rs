//! Searching the browser's tree: visiting every node breadth first, and choosing the array to show when a source is
//! opened.

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;

use super::node::GroupIdentity;
use super::{Browser, Node, NodeKind};
use crate::member::ROOT;
use crate::unsupported::UnreadFormat;

/// Symbolic links can make a folder endless.
const MAX_DEPTH: usize = 32;

/// The search for the first array gives up after listing this many nodes' children.
const MAX_LISTINGS: usize = 64;

/// The groups that a search has visited, so that a link does not lead it into the same group twice.
#[derive(Default)]
struct EnteredGroups(HashSet<GroupIdentity>);

impl EnteredGroups {
    /// Records that the search descends into `node`. Returns false if the node has no children, or was entered before.
    fn try_enter(&mut self, node: &Node) -> bool {
        if matches!(node.kind, NodeKind::Array | NodeKind::Other) {
            return false;
        }
        match &node.linked_group {
            // A file's root is entered along with the file.
            Some(group) => group.number != ROOT && self.0.insert(group.clone()),
            None => true,
        }
    }
}

/// A node whose children have yet to be visited.
struct QueuedNode {
    address: String,
    depth: usize,
}

impl Browser {
    /// Visits the nodes under `top`, breadth first, until `visit` breaks. The children of a node that cannot be listed
    /// are skipped, and so are the individual images of a list.
    pub fn walk(&self, top: &str, mut visit: impl FnMut(&Node) -> ControlFlow<()>) -> ControlFlow<()> {
        let mut waiting = VecDeque::from([QueuedNode { address: top.to_owned(), depth: 0 }]);
        let mut entered = EnteredGroups::default();
        while let Some(QueuedNode { address, depth }) = waiting.pop_front() {
            for node in self.children(&address).unwrap_or_default() {
                visit(&node)?;
                if node.kind == NodeKind::Images || depth >= MAX_DEPTH {
                    continue;
                }
                if entered.try_enter(&node) {
                    waiting.push_back(QueuedNode { address: node.address, depth: depth + 1 });
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// The address of what to show first.
    ///
    /// The search goes depth first until it finds an array of rank 2 or more, or a node that has arrays and no children
    /// to descend into. Empty groups are skipped. A node that cannot be listed is returned, so that the user sees its
    /// error.
    pub fn first_array(&self) -> Option<String> {
        let mut waiting = vec![String::new()];
        let mut entered = EnteredGroups::default();
        let mut fallback = None;
        for _ in 0..MAX_LISTINGS {
            let Some(address) = waiting.pop() else { break };
            let Ok(nodes) = self.children(&address) else { return Some(address) };
            let mut to_enter = Vec::new();
            for node in &nodes {
                if entered.try_enter(node) {
                    to_enter.push(node.address.clone());
                }
            }
            // `max_by_key` breaks ties in favour of the last item, so reversing makes the first listed array win.
            let arrays = nodes.iter().rev().filter(|node| node.kind == NodeKind::Array);
            if let Some(array) = arrays.max_by_key(|array| rank_to_show(array)) {
                if to_enter.is_empty() || rank_to_show(array) >= 2 {
                    return Some(array.address.clone());
                }
                fallback = Some(array.address.clone());
            } else if fallback.is_none() {
                fallback = nodes.iter().find(|node| may_have_content(node)).map(|node| node.address.clone());
            }
            waiting.extend(to_enter.into_iter().rev());
        }
        fallback
    }
}

/// Whether a node that lists no array still has something to show: a text, a slide's picture, or why it is not read.
fn may_have_content(node: &Node) -> bool {
    node.kind == NodeKind::Other || (node.kind == NodeKind::File && UnreadFormat::of_name(&node.name).is_some())
}

/// An array's priority for being shown first: its rank, capped at 3 (a volume). An unknown rank counts as 2 (an image).
fn rank_to_show(array: &Node) -> usize {
    array.rank.unwrap_or(2).min(3)
}
