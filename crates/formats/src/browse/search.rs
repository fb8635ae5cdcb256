//! Walking the tree, nearest nodes first.

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;

use super::{Browser, Kind, Node};
use crate::hdf5::ROOT;

/// Symbolic links can make a folder endless.
const MAX_DEPTH: usize = 32;

/// The first array is looked for in this many lists.
const MAX_LISTS: usize = 64;

/// The HDF5 groups that a walk has been in.
#[derive(Default)]
struct Entered(HashSet<(String, u64)>);

impl Entered {
    /// Whether `node` holds others, and has not been entered by another name.
    fn admits(&mut self, node: &Node) -> bool {
        !matches!(node.kind, Kind::Array | Kind::Other)
            && node.identity.clone().is_none_or(|identity| identity.1 != ROOT && self.0.insert(identity))
    }
}

impl Browser {
    /// Visits what lies under `top` until `visit` breaks. What cannot be listed is passed over.
    pub fn walk(&self, top: &str, mut visit: impl FnMut(&Node) -> ControlFlow<()>) -> ControlFlow<()> {
        let (mut waiting, mut entered) = (VecDeque::from([(top.to_owned(), 0)]), Entered::default());
        while let Some((address, depth)) = waiting.pop_front() {
            for node in self.children(&address).unwrap_or_default() {
                visit(&node)?;
                if node.kind != Kind::Images && depth < MAX_DEPTH && entered.admits(&node) {
                    waiting.push_back((node.address, depth + 1));
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// What to show first: down the first of each list, to the array there with the most axes. Empty groups are
    /// passed over, but not what cannot be listed, so that its fault shows.
    pub fn first_array(&self) -> Option<String> {
        let (mut waiting, mut entered, mut fallback) = (vec![String::new()], Entered::default(), None);
        for _ in 0..MAX_LISTS {
            let Some(address) = waiting.pop() else { break };
            let Ok(nodes) = self.children(&address) else { return Some(address) };
            let rank = |node: &&Node| node.rank.unwrap_or(2).min(3);
            let array = nodes.iter().rev().filter(|node| node.kind == Kind::Array).max_by_key(rank);
            let holders = Vec::from_iter(nodes.iter().filter(|node| entered.admits(node)));
            if let Some(array) = array.filter(|array| holders.is_empty() || rank(array) >= 2) {
                return Some(array.address.clone());
            }
            let other = nodes.iter().find(|node| node.kind == Kind::Other);
            fallback = array.map(|array| array.address.clone()).or(fallback).or(other.map(|node| node.address.clone()));
            waiting.extend(holders.iter().rev().map(|node| node.address.clone()));
        }
        fallback
    }
}
