//! Parsing the `hf://` locations that name a dataset on the Hugging Face hub.

use patchlens_formats::key_as_url_path;

const COMMIT_DIGITS: usize = 40;

const PIN_MARK: &str = "#commit=";

/// What `hf://datasets/OWNER/NAME[@REVISION][/PATH]` says.
#[derive(Debug, PartialEq)]
pub(crate) struct HubPath {
    /// `OWNER/NAME`.
    pub(crate) repository: String,
    pub(crate) revision: String,
    /// A file or a folder in the repository. It is empty for the whole repository.
    pub(crate) path: String,
}

impl HubPath {
    /// Parses what follows `hf://`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (owner, rest) = text.strip_prefix("datasets/")?.split_once('/')?;
        let (name, rest) = rest.split_at(rest.find(['@', '/']).unwrap_or(rest.len()));
        if !is_name(owner) || !is_name(name) {
            return None;
        }
        // The revisions of pull requests and conversions have slashes in them, as in `refs/pr/12`.
        let revision_part_count = match rest.strip_prefix('@') {
            Some(rest) if rest.starts_with("refs/pr/") || rest.starts_with("refs/convert/") => 3,
            Some(_) => 1,
            None => 0,
        };
        let parts = Vec::from_iter(rest.trim_start_matches('@').split('/').filter(|part| !part.is_empty()));
        let (revision_parts, path_parts) = parts.split_at(revision_part_count.min(parts.len()));
        let revision =
            if revision_parts.is_empty() { "main".into() } else { revision_parts.join("/").replace("%2F", "/") };
        Some(Self { repository: format!("{owner}/{name}"), revision, path: path_parts.join("/") })
    }
}

/// Whether a revision is the full hash of a commit, which no push can move.
pub(crate) fn is_commit(revision: &str) -> bool {
    revision.len() == COMMIT_DIGITS && revision.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// `location` with the commit to read it at. Unlike `@COMMIT`, this leaves the source's name as it is, and with it the
/// ids that are made of that name.
pub(crate) fn with_pin(location: &str, commit: &str) -> String {
    format!("{}{PIN_MARK}{commit}", split_pin(location).0)
}

/// The location and the commit that [`with_pin`] joined. Any other text is a location alone.
pub(crate) fn split_pin(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(PIN_MARK) {
        Some((location, commit)) if is_commit(commit) => (location, Some(commit)),
        _ => (text, None),
    }
}

/// Whether `text` can be used in a URL as an owner's or a repository's name, without changing what the URL means.
fn is_name(text: &str) -> bool {
    let is_only_dots = text.bytes().all(|byte| byte == b'.');
    !is_only_dots && key_as_url_path(text) == text
}

#[test]
fn a_location_gives_its_repository_revision_and_path() {
    for (text, revision, path) in [
        ("datasets/lab/knees", "main", ""),
        ("datasets/lab/knees/train//a.h5", "main", "train/a.h5"),
        ("datasets/lab/knees@v1%2Frc/train", "v1/rc", "train"),
        ("datasets/lab/knees@refs/pr/12/train", "refs/pr/12", "train"),
    ] {
        let expected = HubPath { repository: "lab/knees".into(), revision: revision.into(), path: path.into() };
        assert_eq!(HubPath::parse(text), Some(expected));
    }
    for text in ["models/lab/knees", "datasets/lab", "datasets/../knees", "datasets/lab/a?b"] {
        assert_eq!(HubPath::parse(text), None, "{text}");
    }
}
