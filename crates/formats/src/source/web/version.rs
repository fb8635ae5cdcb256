//! What the headers of a response say about the file: which version of it this is, and whether the body is its bytes.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{is_folder_url, without_query};
use crate::extension;

/// The values of `Content-Encoding` that change the bytes. Servers also send others by mistake, such as `utf-8`.
const COMPRESSIONS: [&str; 6] = ["gzip", "x-gzip", "deflate", "br", "zstd", "compress"];

/// The extensions of logs, which grow while a training run is watched.
const LOG_EXTENSIONS: [&str; 2] = ["jsonl", "txt"];

/// What tells one version of a file on a server from another. Each response may show only some of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    size_bytes: Option<u64>,
    etag_hash: Option<u64>,
    last_modified_hash: Option<u64>,
}

impl FileVersion {
    /// `header` looks up a header's value by its lower-case name.
    pub fn new(size_bytes: Option<u64>, header: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            size_bytes,
            etag_hash: header("etag").map(|etag| hash_of(without_marks_of_compression(&etag))),
            last_modified_hash: header("last-modified").map(hash_of),
        }
    }

    #[must_use]
    pub fn with_size(self, size_bytes: Option<u64>) -> Self {
        Self { size_bytes, ..self }
    }

    /// Whether the server would show a change that leaves the size as it is.
    pub fn has_validator(&self) -> bool {
        self.etag_hash.is_some() || self.last_modified_hash.is_some()
    }

    /// Adds what a later response shows. Returns false, and adds nothing, if that is of another version.
    #[must_use]
    pub fn merge(&mut self, later: Self) -> bool {
        let differ = |own: Option<u64>, other: Option<u64>| own.zip(other).is_some_and(|(own, other)| own != other);
        // Copies of one file on several servers often differ in their times, so an ETag has the last word.
        let have_etags = self.etag_hash.is_some() && later.etag_hash.is_some();
        let has_changed = differ(self.size_bytes, later.size_bytes)
            || differ(self.etag_hash, later.etag_hash)
            || (!have_etags && differ(self.last_modified_hash, later.last_modified_hash));
        if has_changed {
            return false;
        }
        self.size_bytes = self.size_bytes.or(later.size_bytes);
        self.etag_hash = self.etag_hash.or(later.etag_hash);
        self.last_modified_hash = self.last_modified_hash.or(later.last_modified_hash);
        true
    }
}

/// nginx makes the ETag of a body that it compresses weak, and Apache adds to it.
fn without_marks_of_compression(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"').trim_end_matches("-gzip")
}

pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Whether what is at `url` may differ each time that it is read whole, as a folder's listing and a log do.
pub fn is_expected_to_change(url: &str) -> bool {
    is_folder_url(url) || LOG_EXTENSIONS.contains(&extension(without_query(url)).as_str())
}

/// The compressions that a `Content-Encoding` header names, in lower case and in the order in which they were applied.
pub fn compressions_in(header: &str) -> Vec<&'static str> {
    let known = |name: &str| COMPRESSIONS.into_iter().find(|known| known.eq_ignore_ascii_case(name.trim()));
    header.split(',').filter_map(known).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(size_bytes: u64, headers: &[(&str, &str)]) -> FileVersion {
        let header = |name: &str| headers.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        FileVersion::new(Some(size_bytes), header)
    }

    #[test]
    fn only_what_both_responses_show_is_compared() {
        let mut known = version(9, &[("last-modified", "Monday")]);
        assert!(known.merge(version(9, &[("etag", "\"a\"")])));
        assert!(known.merge(version(9, &[("etag", "W/\"a-gzip\""), ("last-modified", "Tuesday")])));
        assert!(!known.merge(version(9, &[("last-modified", "Tuesday")])));
        assert!(!known.merge(version(9, &[("etag", "\"b\""), ("last-modified", "Monday")])));
        assert!(!known.merge(version(8, &[])));
    }

    #[test]
    fn an_encoding_that_changes_no_byte_is_no_compression() {
        assert_eq!(compressions_in("aws-chunked, GZIP"), ["gzip"]);
        assert!(compressions_in("identity").is_empty());
    }
}
