//! What the user's environment variables say about tokens, endpoints and the cache folder.

use std::path::PathBuf;

/// The value of an environment variable without surrounding spaces. An empty variable counts as not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    if value.is_empty() { None } else { Some(value) }
}

/// The folder in which the user's programs keep their caches, usually `~/.cache`.
pub(crate) fn cache_home() -> Option<PathBuf> {
    match variable("XDG_CACHE_HOME") {
        Some(folder) => Some(folder.into()),
        None => Some(std::env::home_dir()?.join(".cache")),
    }
}

/// The user's token for the Hugging Face hub, from the environment or else from the file that `hf auth login` writes.
pub(crate) fn hub_token() -> Option<String> {
    let token = variable("HF_TOKEN")
        .or_else(|| variable("HUGGING_FACE_HUB_TOKEN"))
        .or_else(|| std::fs::read_to_string(hub_token_path()?).ok())?;
    let token = token.trim();
    if token.is_empty() { None } else { Some(token.to_owned()) }
}

fn hub_token_path() -> Option<PathBuf> {
    if let Some(path) = variable("HF_TOKEN_PATH") {
        return Some(path.into());
    }
    let hub_home = match variable("HF_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => cache_home()?.join("huggingface"),
    };
    Some(hub_home.join("token"))
}
