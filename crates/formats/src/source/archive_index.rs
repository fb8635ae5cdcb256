//! The index of a tar or zip file: where each member lies, so that it can be read there without being extracted.
//! The modules `tar_index` and `zip_index` fill it in.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use patchlens_hint::Message;
use serde::{Deserialize, Serialize};

use super::inflated::{Inflated, Wrapping};
use super::inflated_cache::SharedStream;
use super::listing::in_natural_order;
use super::{Blob, Child, children_among, is_hidden};
use crate::{Error, Result};

/// The fixed part of the header before each member of a zip file. It ends with the lengths of the two fields that
/// follow it, which are the member's name and an extra field.
const ZIP_HEADER_BYTES: usize = 30;

/// Where an archive's members are. It holds no file open.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ArchiveIndex {
    /// By their paths within the archive.
    pub(super) members: BTreeMap<String, ArchiveMember>,
    /// What is wrong with the archive, if anything. `members` then has only those that lie before the damage.
    pub(super) damage: Option<Message>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ArchiveMember {
    /// Where the member's data starts in a tar file, or the header before its data in a zip file.
    pub(super) offset: u64,
    /// The size of the member once it is extracted.
    pub(super) size_bytes: u64,
    pub(super) storage: MemberStorage,
}

/// How a member's bytes are stored.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum MemberStorage {
    Tar,
    ZipUncompressed,
    ZipDeflated {
        compressed_bytes: u64,
        crc32: u32,
        #[serde(skip)]
        inflated: SharedStream,
    },
    /// The member cannot be read. The text finishes the sentence "the member is …".
    Unreadable(Cow<'static, str>),
}

impl ArchiveIndex {
    pub(super) fn children(&self, folder: &str) -> Vec<Child> {
        children_among(&self.members, folder, |member| member.size_bytes)
    }

    /// The paths of the members that are not hidden, in natural order.
    pub(crate) fn names(&self) -> Vec<String> {
        let visible = self.members.keys().filter(|name| !name.split('/').any(is_hidden));
        in_natural_order(visible.cloned().collect())
    }

    /// Opens the member at `path` of `archive`, which is the file that this index was made of.
    pub(crate) fn open(&self, archive: Arc<dyn Blob>, path: &str) -> Result<Arc<dyn Blob>> {
        let name = [archive.name(), path].join("/");
        let Some(member) = self.members.get(path) else { return Err(Error::missing(name)) };
        match &member.storage {
            MemberStorage::Tar => Slice::open(name, archive, member.offset, member.size_bytes),
            MemberStorage::ZipUncompressed => {
                let offset = zip_data_offset(&*archive, member.offset)?;
                Slice::open(name, archive, offset, member.size_bytes)
            }
            MemberStorage::ZipDeflated { compressed_bytes, crc32, inflated } => {
                let offset = zip_data_offset(&*archive, member.offset)?;
                let compressed = Slice::open(name, archive, offset, *compressed_bytes)?;
                let wrapping = Wrapping::Zip { crc32: *crc32 };
                Ok(Arc::new(Inflated::new(compressed, wrapping, member.size_bytes, inflated.clone())?))
            }
            MemberStorage::Unreadable(what) => {
                Err(Error::unsupported(name, format!("the member is {what}; extract the archive first")))
            }
        }
    }
}

/// Where the data of a zip file's member starts. Finding that takes a read of the member's local header.
fn zip_data_offset(archive: &dyn Blob, header_offset: u64) -> Result<u64> {
    let mut header = [0; ZIP_HEADER_BYTES];
    archive.read_at(header_offset, &mut header)?;
    let [.., name_low, name_high, extra_low, extra_high] = header;
    let name_bytes = u64::from(u16::from_le_bytes([name_low, name_high]));
    let extra_bytes = u64::from(u16::from_le_bytes([extra_low, extra_high]));
    Ok(header_offset + ZIP_HEADER_BYTES as u64 + name_bytes + extra_bytes)
}

/// A member's path as a key: with `/` between its parts, none of which is empty or `.`.
pub(super) fn normalised_path(path: &str) -> String {
    let parts: Vec<&str> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    parts.join("/")
}

/// A range of an archive, as a file of its own.
struct Slice {
    name: String,
    archive: Arc<dyn Blob>,
    offset: u64,
    size_bytes: u64,
}

impl Slice {
    fn open(name: String, archive: Arc<dyn Blob>, offset: u64, size_bytes: u64) -> Result<Arc<dyn Blob>> {
        let end = offset.saturating_add(size_bytes);
        if end > archive.size_bytes()? {
            return Err(Error::truncated(archive.name(), end));
        }
        Ok(Arc::new(Self { name, archive, offset, size_bytes }))
    }
}

impl Blob for Slice {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.size_bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        if end > self.size_bytes {
            return Err(Error::truncated(&self.name, end));
        }
        self.archive.read_at(self.offset + offset, buffer)
    }

    fn enclosing_file(&self) -> Option<(&Arc<dyn Blob>, u64)> {
        Some((&self.archive, self.offset))
    }
}
