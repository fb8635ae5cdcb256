//! Listing the members of a tar file. A tar file has no directory, so listing it takes one read for each member. The
//! resulting index can be saved as JSON for a source to cache.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;

use tar::EntryType;

use super::archive_index::{ArchiveIndex, ArchiveMember, MemberStorage, normalised_path};
use super::tar_end::{LastFile, TarEnd};
use super::{Blob, Stream};
use crate::{Error, Result, unsupported};

const LINK_OR_SPARSE_FILE: MemberStorage = MemberStorage::Unreadable(Cow::Borrowed("a link or a sparse file"));

impl ArchiveIndex {
    /// Lists a tar file. If it is damaged, the index has the members before the damage, and says what is wrong.
    pub(super) fn of_tar(blob: &dyn Blob) -> Self {
        let mut index = Self::default();
        if let Err(error) = index.add_tar_members(blob) {
            index.damage = Some(error.message());
        }
        index
    }

    /// The index as a JSON object of `"path": [offset, size]`. Returns `None` unless the archive is an intact tar file
    /// whose members are all readable.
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
        unsupported::refuse_pointer(blob)?;
        // `Stream` wraps a failed read of the blob in an `io::Error`, and `downcast` recovers that original error. Any
        // other error comes from the tar parser, and means that the file is damaged.
        let explain = |cause: io::Error| {
            cause.downcast().unwrap_or_else(|_| {
                Error::damaged(blob.name(), "this is no whole, uncompressed tar file; gunzip it or copy it again")
            })
        };
        let mut tar = tar::Archive::new(Stream::of_blob(blob)?);
        let file_bytes = blob.size_bytes()?;
        let mut end = 0;
        let mut last_file = None;
        for entry in tar.entries_with_seek().map_err(explain)? {
            let entry = entry.map_err(explain)?;
            let mut member = ArchiveMember {
                offset: entry.raw_file_position(),
                size_bytes: entry.size(),
                storage: MemberStorage::Tar,
            };
            end = member.offset.saturating_add(member.size_bytes);
            let path = path_from(&entry.path_bytes());
            last_file = None;
            match entry.header().entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => continue,
                EntryType::Regular if end > file_bytes => return Err(Error::truncated(blob.name(), end)),
                EntryType::Regular => last_file = Some(LastFile { path: path.clone(), offset: member.offset }),
                // A hard link shares the bytes of the earlier member that it names.
                EntryType::Link => {
                    let target = entry.link_name_bytes().and_then(|path| self.members.get(&path_from(&path)));
                    match target {
                        Some(target) => member = target.clone(),
                        None => member.storage = LINK_OR_SPARSE_FILE,
                    }
                }
                _ => member.storage = LINK_OR_SPARSE_FILE,
            }
            self.add_tar_member(path, member);
        }
        self.check_tar_end(blob, end, last_file.as_ref())
    }

    /// Fails unless the archive ends as it should. A last file that may have lost its end is dropped, as its zeros would
    /// otherwise pass for values.
    fn check_tar_end(&mut self, blob: &dyn Blob, members_end: u64, last_file: Option<&LastFile>) -> Result<()> {
        let cause = match TarEnd::of(blob, members_end, last_file)? {
            TarEnd::Sound => return Ok(()),
            // `-i` makes `tar` read past the end marker, as is needed for several archives joined end to end.
            TarEnd::FollowedByData => {
                "more follows its last member; it is an unfinished download, or several joined, which `tar -ix` extracts"
                    .to_owned()
            }
            TarEnd::FollowedByZeros => {
                "more follows its last member than the zeros that pad a tar file; it is an unfinished download".to_owned()
            }
            TarEnd::ZeroedWithin(LastFile { path, .. }) => {
                self.members.remove(path);
                format!("it is only zeros from within {path} on; it is an unfinished download")
            }
        };
        Err(Error::damaged(blob.name(), cause))
    }

    /// If several members have the same path, the last one gets that path, as when the archive is extracted. Each
    /// earlier one is renamed to `PATH.~OFFSET~`, in the style of GNU's numbered backups, so that the user notices it.
    fn add_tar_member(&mut self, path: String, member: ArchiveMember) {
        match self.members.entry(path) {
            Entry::Vacant(entry) => {
                entry.insert(member);
            }
            Entry::Occupied(mut entry) => {
                let earlier = entry.insert(member);
                let backup_path = format!("{}.~{}~", entry.key(), earlier.offset);
                self.members.insert(backup_path, earlier);
            }
        }
    }
}

fn path_from(bytes: &[u8]) -> String {
    normalised_path(&String::from_utf8_lossy(bytes))
}
