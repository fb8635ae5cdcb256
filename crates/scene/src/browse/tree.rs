//! Lists and searches the nodes of the Files tab's tree.

use std::ops::ControlFlow;
use std::time::Duration;

use patchlens_formats::browse;
use patchlens_protocol::{Node, NodeKind, SearchResults};
use patchlens_view::size_text;
use web_time::Instant;

use crate::failure::Result;
use crate::open_source::OpenSource;

/// A search ends when it has found this many nodes, or has taken this long.
const MAX_FOUND: usize = 200;
const MAX_SEARCH_TIME: Duration = Duration::from_secs(3);

pub(crate) fn children(source: &OpenSource, address: &str) -> Result<Vec<Node>> {
    Ok(source.browser.children(address)?.iter().map(node_for_page).collect())
}

/// Walks the tree for the nodes that match `text`, in any letter case.
pub(crate) fn search(source: &OpenSource, text: &str) -> SearchResults {
    let words: Vec<String> = text.split_whitespace().map(str::to_lowercase).collect();
    let started = Instant::now();
    let mut nodes = Vec::new();
    let walk = source.browser.walk("", |node| {
        if is_match(&node.name, &node.address, &words) {
            nodes.push(node_for_page(node));
        }
        let is_at_limit = nodes.len() >= MAX_FOUND || started.elapsed() >= MAX_SEARCH_TIME;
        if is_at_limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    SearchResults { nodes, is_complete: walk.is_continue() }
}

/// Whether a node's address contains every search word, and at least one word matches the node's own name. Without the
/// second condition, everything inside a matching folder would be found too.
fn is_match(name: &str, address: &str, words: &[String]) -> bool {
    let name = name.to_lowercase();
    let path = address.replace("//", "/").to_lowercase();
    let reaches_name = |word: &String| name.contains(word) || path.trim_end_matches('/').ends_with(word);
    words.iter().all(|word| path.contains(word)) && words.iter().any(reaches_name)
}

fn node_for_page(node: &browse::Node) -> Node {
    let kind = match node.kind {
        browse::NodeKind::Folder => NodeKind::Folder,
        browse::NodeKind::Archive => NodeKind::Archive,
        browse::NodeKind::File => NodeKind::File,
        browse::NodeKind::Group => NodeKind::Group,
        browse::NodeKind::Array => NodeKind::Array,
        browse::NodeKind::Images => NodeKind::Images,
        browse::NodeKind::Other => NodeKind::Other,
    };
    Node {
        name: node.name.clone(),
        address: node.address.clone(),
        kind,
        summary: node.summary.clone().or(node.size_bytes.map(size_text)).unwrap_or_default(),
        may_be_labels: kind == NodeKind::Array && node.rank.is_none_or(|rank| rank >= 2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_a_node_and_not_all_that_it_holds() {
        let finds =
            |text: &str| is_match("Mask", "train/knee.h5//Mask", &Vec::from_iter(text.split(' ').map(Into::into)));
        assert!(finds("mask"));
        assert!(finds("knee mas"));
        assert!(finds("h5/mask"));
        assert!(!finds("knee"));
        assert!(!finds("valid mask"));
    }
}
