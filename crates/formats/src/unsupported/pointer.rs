//! The few lines of text that Git LFS and git-annex leave in place of a file whose contents have not been fetched.

use crate::{Blob, Error, Result};

/// The specification of Git LFS keeps a pointer below this size, and those of git-annex are shorter still.
const MAX_POINTER_BYTES: u64 = 1024;

const LFS_START: &str = "version https://git-lfs.github.com/spec/";

/// How the pointer of an unlocked file starts.
const ANNEX_START: &str = "/annex/objects/";

/// Where the link of a locked file leads, after some `../`. Without symbolic links, Git writes that path as the file.
const ANNEX_OBJECTS: &str = ".git/annex/objects/";

/// Fails if the file is a pointer. A file of more than a pointer's size is not read.
pub fn refuse_pointer(blob: &dyn Blob) -> Result<()> {
    if blob.size_bytes()? >= MAX_POINTER_BYTES {
        return Ok(());
    }
    pointer_refusal(blob.name(), &blob.read_all()?).map_or(Ok(()), Err)
}

/// Whether a file has the size of a pointer with one SHA-256 hash, as nearly all are. Few other files have.
pub(crate) fn has_usual_pointer_size(size_bytes: u64) -> bool {
    (90..150).contains(&size_bytes)
}

/// Whether a file that starts with these few bytes could be a pointer.
pub(crate) fn may_be_pointer(start: &[u8]) -> bool {
    ["version ", "/annex/", ".git/", "../"].iter().any(|text| start.starts_with(text.as_bytes()))
}

/// The refusal for the file called `name`, if `contents` are a pointer. They may also be the target of a dangling link.
pub(crate) fn pointer_refusal(name: &str, contents: &[u8]) -> Option<Error> {
    if contents.len() as u64 >= MAX_POINTER_BYTES {
        return None;
    }
    let text = std::str::from_utf8(contents).ok()?;
    let cause = if text.starts_with(LFS_START) {
        "this is a Git LFS pointer, and not the file itself; in a clone of its repository, run \
         `git lfs install --local && git lfs pull`"
    } else if text.starts_with(ANNEX_START) || text.trim_start_matches("../").starts_with(ANNEX_OBJECTS) {
        "this is a git-annex pointer, and not the file itself; in a clone of its repository, run `git annex get .`"
    } else {
        return None;
    };
    Some(Error::damaged(name, cause))
}
