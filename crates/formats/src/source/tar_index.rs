//! Listing the members of a tar file. A tar file has no directory, so that takes a read for each member, and the index
//! can be saved as JSON for a source to cache.

use std::collections::BTreeMap;
use std::io;

use tar::EntryType;

use super::archive_index::{ArchiveIndex, ArchiveMember, MemberStorage, normalised_path};
use super::{Blob, Stream};
use crate::{Error, Result};

const BLOCK_BYTES: u64 = 512;

/// A tar file is padded to whole records, which even for tapes are shorter than this.
const MAX_PADDING_BYTES: u64 = 4 << 20;

/// Only this much of the padding is read, to check that it is zeros.
const CHECKED_PADDING_BYTES: u64 = 16 << 10;

impl ArchiveIndex {
    /// Lists a tar file. If it is damaged, the index has the members before the damage, and says what is wrong.
    pub(super) fn of_tar(blob: &dyn Blob) -> Self {
        let mut index = Self::default();
        if let Err(error) = index.add_tar_members(blob) {
            index.damage = Some(error.message());
        }
        index
    }

    /// The index as a JSON object of `"path": [offset, size]`. There is none unless the archive is a whole tar file of
    /// plain members.
    pub(super) fn to_tar_json(&self) -> Option<Vec<u8>> {
        if self.damage.is_some() {
            return None;
        }
        let mut entries = BTreeMap::new();
        for (path, member) in &self.members {
            if !matches!(member.storage, MemberStorage::Tar) {
                return None;
            }
            entries.insert(path, [member.offset, member.size_bytes]);
        }
        serde_json::to_vec(&entries).ok()
    }

    /// Reads what [`Self::to_tar_json`] wrote.
    pub(super) fn from_tar_json(json: &[u8]) -> Option<Self> {
        let entries: BTreeMap<String, [u64; 2]> = serde_json::from_slice(json).ok()?;
        let members = entries
            .into_iter()
            .map(|(path, [offset, size_bytes])| {
                (path, ArchiveMember { offset, size_bytes, storage: MemberStorage::Tar })
            })
            .collect();
        Some(Self { members, damage: None })
    }

    fn add_tar_members(&mut self, blob: &dyn Blob) -> Result<()> {
        // An error of the blob's own is passed on. Any other comes from the parser.
        let damaged = |cause: io::Error| {
            cause.downcast().unwrap_or_else(|_| {
                Error::damaged(blob.name(), "this is no whole, uncompressed tar file; gunzip it or copy it again")
            })
        };
        let mut tar = tar::Archive::new(Stream::of_blob(blob)?);
        let file_bytes = blob.size_bytes()?;
        let mut end = 0;
        for entry in tar.entries_with_seek().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let mut member = ArchiveMember {
                offset: entry.raw_file_position(),
                size_bytes: entry.size(),
                storage: MemberStorage::Tar,
            };
            end = member.offset.saturating_add(member.size_bytes);
            match entry.header().entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => continue,
                EntryType::Regular if end > file_bytes => return Err(Error::truncated(blob.name(), end)),
                EntryType::Regular => {}
                other => match entry.link_name_bytes().and_then(|target| self.members.get(&path_from(&target))) {
                    Some(target) if other.is_hard_link() => member = target.clone(),
                    _ => member.storage = MemberStorage::Unreadable("a link or a sparse file"),
                },
            }
            self.add_tar_member(path_from(&entry.path_bytes()), member);
        }
        check_end(blob, end)
    }

    /// Of several members with one path, extracting leaves the last. An earlier one is listed under the name that a
    /// backup would have, so that it is noticed.
    fn add_tar_member(&mut self, path: String, member: ArchiveMember) {
        if let Some(earlier) = self.members.remove(&path) {
            self.members.insert(format!("{path}.~{}~", earlier.offset), earlier);
        }
        self.members.insert(path, member);
    }
}

fn path_from(bytes: &[u8]) -> String {
    normalised_path(&String::from_utf8_lossy(bytes))
}

/// Checks that the last member, which stops at `members_end`, is followed by a block of zeros and then only padding.
fn check_end(tar: &dyn Blob, members_end: u64) -> Result<()> {
    let needed_bytes = members_end.div_ceil(BLOCK_BYTES).saturating_add(1).saturating_mul(BLOCK_BYTES);
    let Some(padding_bytes) = tar.size_bytes()?.checked_sub(needed_bytes) else {
        return Err(Error::truncated(tar.name(), needed_bytes));
    };
    let mut padding = vec![0; padding_bytes.min(CHECKED_PADDING_BYTES) as usize];
    tar.read_at(needed_bytes, &mut padding)?;
    if padding_bytes > MAX_PADDING_BYTES || padding.iter().any(|&byte| byte != 0) {
        let cause =
            "more follows its last member; it is an unfinished download, or several joined, which `tar -ix` extracts";
        return Err(Error::damaged(tar.name(), cause));
    }
    Ok(())
}
