//! Judging the end of a tar file.
//!
//! A download that sets the file's size first, and is then cut, leaves zeros, which read as the archive's end marker.
//! A tar file has no checksum of its data, so that shows only where no writer would have left those zeros.

use super::Blob;
use crate::{Error, Result, extension};

const BLOCK_BYTES: u64 = 512;

/// The end marker is two blocks of zeros, after which the file is padded to a whole number of records.
const END_MARKER_BLOCKS: u64 = 2;
const DEFAULT_RECORD_BLOCKS: u64 = 20;

/// The larger records that people ask for, besides powers of two.
const ROUND_RECORD_BLOCKS: [u64; 9] = [40, 50, 100, 126, 200, 400, 500, 1000, 2000];

/// Even the large records that are written for tape drives are no longer than this.
const MAX_RECORD_BLOCKS: u64 = 8192;

/// How many bytes at an end of the last file are looked at.
const PROBED_BYTES: u64 = 32;

/// Files with these extensions never end with that many zeros, and never start with them.
const NEVER_END_WITH_ZEROS: [&str; 7] = ["png", "gz", "npz", "json", "txt", "cls", "csv"];
const NEVER_START_WITH_ZEROS: [&str; 7] = ["jpg", "jpeg", "webp", "tif", "tiff", "npy", "nii"];

/// The archive's last member, if that is a regular file.
pub(super) struct LastFile {
    pub(super) path: String,
    pub(super) offset: u64,
}

/// What comes after the last member.
pub(super) enum TarEnd<'a> {
    /// An end marker and padding.
    Sound,
    FollowedByData,
    /// More zeros than any padding, after a member that is whole.
    FollowedByZeros,
    /// Zeros that should not be there, which may begin within this file.
    ZeroedWithin(&'a LastFile),
}

impl<'a> TarEnd<'a> {
    /// The last member stops at `members_end`. Fails if there is no room for an end marker after it.
    pub(super) fn of(tar: &dyn Blob, members_end: u64, last_file: Option<&'a LastFile>) -> Result<Self> {
        let file_bytes = tar.size_bytes()?;
        let member_blocks = members_end.div_ceil(BLOCK_BYTES);
        let needed_bytes = member_blocks.saturating_add(1).saturating_mul(BLOCK_BYTES);
        if file_bytes < needed_bytes {
            return Err(Error::truncated(tar.name(), needed_bytes));
        }
        let is_padding = could_be_padded(member_blocks, file_bytes / BLOCK_BYTES);

        // One read has the end of the last file and the padding. Of what cannot be padding, the start is enough.
        let probed_bytes = last_file.map_or(0, |file| PROBED_BYTES.min(members_end - file.offset));
        let start = members_end - probed_bytes;
        let end =
            if is_padding { file_bytes } else { file_bytes.min(needed_bytes + DEFAULT_RECORD_BLOCKS * BLOCK_BYTES) };
        let mut tail = vec![0; (end - start) as usize];
        tar.read_at(start, &mut tail)?;
        if !are_zeros(&tail[(needed_bytes - start) as usize..]) {
            return Ok(Self::FollowedByData);
        }

        let ends_with_zeros = probed_bytes > 0 && are_zeros(&tail[..probed_bytes as usize]);
        match last_file {
            Some(file) if ends_with_zeros && (!is_padding || file.cannot_be_whole(tar, probed_bytes)?) => {
                Ok(Self::ZeroedWithin(file))
            }
            _ if is_padding => Ok(Self::Sound),
            _ => Ok(Self::FollowedByZeros),
        }
    }
}

impl LastFile {
    /// Whether the file's format shows it to be damaged, given that its last `probed_bytes` are zeros.
    fn cannot_be_whole(&self, tar: &dyn Blob, probed_bytes: u64) -> Result<bool> {
        let extension = extension(&self.path);
        if !NEVER_START_WITH_ZEROS.contains(&extension.as_str()) {
            return Ok(NEVER_END_WITH_ZEROS.contains(&extension.as_str()));
        }
        let mut start = vec![0; probed_bytes as usize];
        tar.read_at(self.offset, &mut start)?;
        Ok(are_zeros(&start))
    }
}

/// Whether a writer could have made a file of `file_blocks` from members that take `member_blocks`.
fn could_be_padded(member_blocks: u64, file_blocks: u64) -> bool {
    let padding_blocks = file_blocks.saturating_sub(member_blocks + END_MARKER_BLOCKS);
    let powers_of_two = (0..=MAX_RECORD_BLOCKS.ilog2()).map(|power| 1_u64 << power);
    let explains_padding =
        |record_blocks: u64| padding_blocks < record_blocks && file_blocks.is_multiple_of(record_blocks);
    padding_blocks <= DEFAULT_RECORD_BLOCKS || powers_of_two.chain(ROUND_RECORD_BLOCKS).any(explains_padding)
}

fn are_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}
