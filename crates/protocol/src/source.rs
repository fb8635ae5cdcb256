//! What the viewer can open: a server's source, a URL, dropped files or a demo.

use serde::{Deserialize, Serialize};

/// Where a source's files come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Origin {
    Nothing,
    /// The URL at which `patchlens view` would serve its `api/`. The page may turn out to be on a static host that has
    /// none.
    Server(String),
    /// A file or a store on any web server.
    Url(String),
    /// Files on the user's disk. A JavaScript `File` for each key follows the message.
    Dropped {
        name: String,
        keys: Vec<String>,
        is_file: bool,
    },
}

/// What is known of a source before its samples have been found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceInfo {
    pub name: String,
    /// Whether it holds training runs, for the Runs tab.
    pub has_runs: bool,
}

/// A dataset that a worker can generate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DemoInfo {
    pub name: String,
    pub description: String,
}

/// A demo that has been generated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DemoFiles {
    /// The key of the file in each of the reply's buffers.
    pub keys: Vec<String>,
}
