//! The tree of folders, files and groups in the Files tab: what has been listed, and what is unfolded.
//!
//! A node is known by its address, such as `scans/a.h5//group/image`, in which `//` separates a file from a path inside
//! it. The root's address is empty.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use patchlens_protocol::Node;

/// The part of a source's tree that the page knows.
#[derive(Default)]
pub struct Tree {
    /// The listings that have been asked for, by the address of their parent.
    listings: HashMap<String, Listing>,
    unfolded: HashSet<String>,
}

enum Listing {
    Loading,
    Loaded(Arc<[Node]>),
    Failed(String),
}

/// One row of the tree as it is drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeRow {
    pub depth: usize,
    pub entry: Entry,
}

/// What a row shows.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// The node at `index` among `siblings`. Rows share that list, so that a folder of many files is not copied.
    Node { siblings: Arc<[Node]>, index: usize, is_unfolded: bool },
    /// A stand-in for the children of this address, which have not arrived.
    Loading(String),
    /// The message of a listing that failed.
    Failed(String),
}

impl TreeRow {
    pub fn node(&self) -> Option<&Node> {
        match &self.entry {
            Entry::Node { siblings, index, .. } => Some(&siblings[*index]),
            Entry::Loading(_) | Entry::Failed(_) => None,
        }
    }
}

impl Tree {
    /// The rows to draw, from top to bottom.
    pub fn rows(&self) -> Vec<TreeRow> {
        let mut rows = Vec::new();
        self.add_rows("", 0, &mut rows);
        rows
    }

    fn add_rows(&self, address: &str, depth: usize, rows: &mut Vec<TreeRow>) {
        match self.listings.get(address) {
            None | Some(Listing::Loading) => rows.push(TreeRow { depth, entry: Entry::Loading(address.into()) }),
            Some(Listing::Failed(message)) => rows.push(TreeRow { depth, entry: Entry::Failed(message.clone()) }),
            Some(Listing::Loaded(nodes)) => {
                for (index, node) in nodes.iter().enumerate() {
                    let is_unfolded = node.kind.holds_nodes() && self.unfolded.contains(&node.address);
                    rows.push(TreeRow { depth, entry: Entry::Node { siblings: nodes.clone(), index, is_unfolded } });
                    if is_unfolded {
                        self.add_rows(&node.address, depth + 1, rows);
                    }
                }
            }
        }
    }

    /// Marks the children of `address` as loading. Returns true if the caller should request them, and false if they
    /// have been requested before.
    pub fn begin_listing(&mut self, address: &str) -> bool {
        let is_new = !self.listings.contains_key(address);
        if is_new {
            self.listings.insert(address.into(), Listing::Loading);
        }
        is_new
    }

    /// Records the children of `address`, or the message of the error in listing them.
    pub fn finish_listing(&mut self, address: String, children: Result<Vec<Node>, String>) {
        let listing = match children {
            Ok(nodes) => Listing::Loaded(nodes.into()),
            Err(message) => Listing::Failed(message),
        };
        self.listings.insert(address, listing);
    }

    /// Forgets the listings that failed, so that they are asked for again.
    pub fn retry(&mut self) {
        self.listings.retain(|_, listing| !matches!(listing, Listing::Failed(_)));
    }

    pub fn set_unfolded(&mut self, address: &str, is_unfolded: bool) {
        if is_unfolded {
            self.unfolded.insert(address.into());
        } else {
            self.unfolded.remove(address);
        }
    }

    /// Unfolds everything that `address` lies within.
    pub fn reveal(&mut self, address: &str) {
        for (slash, _) in address.trim_end_matches('/').match_indices('/') {
            // A folder's or a group's address ends with the slash, and a file's address ends just before it. Unfold
            // both, as either may be the ancestor.
            self.unfolded.insert(address[..slash].into());
            self.unfolded.insert(address[..=slash].into());
        }
    }
}

#[test]
fn a_revealed_node_is_listed_level_by_level() {
    use patchlens_protocol::NodeKind;
    let mut tree = Tree::default();
    let mut asked = Vec::new();
    tree.reveal("d/a.h5//g/x");
    while let Some(Entry::Loading(address)) =
        tree.rows().into_iter().map(|row| row.entry).find(|entry| matches!(entry, Entry::Loading(_)))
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
        assert!(tree.begin_listing(&address) && !tree.begin_listing(&address));
        tree.finish_listing(address.clone(), Ok(names.iter().map(node).collect()));
        asked.push(address);
    }
    assert_eq!(asked, ["", "d/", "d/a.h5", "d/a.h5//g/"]);
    assert_eq!(Vec::from_iter(tree.rows().iter().map(|line| line.depth)), [0, 1, 2, 3, 1, 0]);
}
