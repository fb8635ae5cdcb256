//! The Files tab, which shows any source as a tree of folders, files, groups and arrays. The tree is on the left, the
//! chosen node is on the stage under a toolbar, and its details are on the right.

mod address;
mod details;
mod line;
mod node_view;
mod table;
mod toolbar;
mod tree;
mod tree_row;

pub(super) use details::DetailsPanel;
pub(super) use node_view::NodeView;
pub(super) use toolbar::Toolbar;
pub(super) use tree::TreePanel;
