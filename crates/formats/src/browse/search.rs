//! Walking the tree, nearest nodes first.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use super::{Browser, Kind, Node};

/// Links can make the tree endless.
const MAX_DEPTH: usize = 32;

impl Browser {
    /// Visits what lies under `top` until `visit` breaks. What cannot be listed is passed over.
    pub fn walk(&self, top: &str, mut visit: impl FnMut(&Node) -> ControlFlow<()>) -> ControlFlow<()> {
        let mut waiting = VecDeque::from([(top.to_owned(), 0)]);
        while let Some((address, depth)) = waiting.pop_front() {
            for node in self.children(&address).unwrap_or_default() {
                visit(&node)?;
                if matches!(node.kind, Kind::Folder | Kind::Archive | Kind::File | Kind::Group) && depth < MAX_DEPTH {
                    waiting.push_back((node.address, depth + 1));
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// What to show first: down the first of each list, to the array there with the most axes.
    pub fn first_array(&self) -> Option<String> {
        let mut address = None::<String>;
        for _ in 0..MAX_DEPTH {
            let Ok(nodes) = self.children(address.as_deref().unwrap_or("")) else { break };
            let rank = |node: &&Node| node.rank.unwrap_or(2).min(3);
            let array = nodes.iter().rev().filter(|node| node.kind == Kind::Array).max_by_key(rank);
            let holder = nodes.iter().find(|node| !matches!(node.kind, Kind::Array | Kind::Other));
            match (array, holder) {
                (Some(array), holder) if holder.is_none() || rank(&array) >= 2 => return Some(array.address.clone()),
                (_, Some(holder)) => address = Some(holder.address.clone()),
                _ => return address.or(nodes.first().map(|node| node.address.clone())),
            }
        }
        address
    }
}
