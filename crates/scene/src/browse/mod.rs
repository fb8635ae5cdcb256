//! Answers the Files tab: the tree of nodes, what is known of one node, and an array as a table or a line.

mod details;
mod tree;
mod values;

pub(crate) use details::describe_node;
pub(crate) use tree::{children, search};
pub(crate) use values::{read_cells, read_line};

/// The most characters of an attribute or a cell that the page is sent.
const MAX_TEXT_CHARS: usize = 2000;

/// Cuts a long text short, and marks the cut.
fn shortened(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MAX_TEXT_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}
