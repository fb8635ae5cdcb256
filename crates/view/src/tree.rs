//! The tree of the Files tab: what has been listed, and what is unfolded.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use patchlens_protocol::Node;

type Listing = Result<Arc<[Node]>, String>;

#[derive(Default)]
pub struct Tree {
    /// By address. `None` has been asked for.
    listed: HashMap<String, Option<Listing>>,
    unfolded: HashSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub depth: usize,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// One of a list, and whether it is unfolded.
    Node(Arc<[Node]>, usize, bool),
    /// The children of this address.
    Loading(String),
    Failed(String),
}

impl Line {
    pub fn node(&self) -> Option<&Node> {
        if let Entry::Node(nodes, number, _) = &self.entry { Some(&nodes[*number]) } else { None }
    }
}

impl Tree {
    pub fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        self.add_lines("", 0, &mut lines);
        lines
    }

    fn add_lines(&self, address: &str, depth: usize, lines: &mut Vec<Line>) {
        match self.listed.get(address).and_then(Option::as_ref) {
            None => lines.push(Line { depth, entry: Entry::Loading(address.into()) }),
            Some(Err(message)) => lines.push(Line { depth, entry: Entry::Failed(message.clone()) }),
            Some(Ok(nodes)) => {
                for (number, node) in nodes.iter().enumerate() {
                    let is_unfolded = node.kind.holds_nodes() && self.unfolded.contains(&node.address);
                    lines.push(Line { depth, entry: Entry::Node(nodes.clone(), number, is_unfolded) });
                    if is_unfolded {
                        self.add_lines(&node.address, depth + 1, lines);
                    }
                }
            }
        }
    }

    /// Whether the children of `address` are still to be asked for, which they are taken to be from now on.
    pub fn begin(&mut self, address: &str) -> bool {
        !self.listed.contains_key(address) && self.listed.insert(address.into(), None).is_none()
    }

    pub fn finish(&mut self, address: String, nodes: Result<Vec<Node>, String>) {
        self.listed.insert(address, Some(nodes.map(Into::into)));
    }

    pub fn retry(&mut self) {
        self.listed.retain(|_, nodes| !matches!(nodes, Some(Err(_))));
    }

    pub fn fold(&mut self, address: &str, is_unfolded: bool) {
        _ = if is_unfolded { self.unfolded.insert(address.into()) } else { self.unfolded.remove(address) };
    }

    /// Unfolds all that `address` lies within.
    pub fn reveal(&mut self, address: &str) {
        let above = address
            .trim_end_matches('/')
            .match_indices('/')
            .flat_map(|(slash, _)| [&address[..slash], &address[..=slash]]);
        self.unfolded.extend(above.map(Into::into));
    }
}

#[test]
fn a_revealed_node_is_listed_level_by_level() {
    use patchlens_protocol::NodeKind;
    let (mut tree, mut asked) = (Tree::default(), Vec::new());
    tree.reveal("d/a.h5//g/x");
    while let Some(Entry::Loading(address)) =
        tree.lines().into_iter().map(|line| line.entry).find(|entry| matches!(entry, Entry::Loading(_)))
    {
        let names: &[&str] = match &*address {
            "" => &["d/", "e/"],
            "d/" => &["d/a.h5", "d/b.h5"],
            "d/a.h5" => &["d/a.h5//g/"],
            _ => &["d/a.h5//g/x"],
        };
        let node = |address: &&str| Node {
            name: String::new(),
            address: (*address).into(),
            kind: NodeKind::Group,
            summary: String::new(),
            may_be_labels: false,
        };
        assert!(tree.begin(&address) && !tree.begin(&address));
        tree.finish(address.clone(), Ok(names.iter().map(node).collect()));
        asked.push(address);
    }
    assert_eq!(asked, ["", "d/", "d/a.h5", "d/a.h5//g/"]);
    assert_eq!(Vec::from_iter(tree.lines().iter().map(|line| line.depth)), [0, 1, 2, 3, 1, 0]);
}
