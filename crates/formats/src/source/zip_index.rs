//! Listing the members of a zip file, from the directory at its end.

use std::collections::BTreeMap;
use std::io::BufReader;

use zip::{CompressionMethod, ZipArchive};

use super::archive_index::{ArchiveIndex, ArchiveMember, MemberStorage, normalised_path};
use super::inflated_cache::SharedStream;
use super::{Blob, Stream};
use crate::{Error, Result, unsupported};

impl ArchiveIndex {
    pub(crate) fn of_zip(blob: &dyn Blob) -> Result<Self> {
        unsupported::refuse_pointer(blob)?;
        let damaged =
            |cause| Error::damaged(blob.name(), format!("this is no whole zip file ({cause}); copy it again"));
        let zip = ZipArchive::new(BufReader::new(Stream::of_blob(blob)?)).map_err(damaged)?;
        let mut members = BTreeMap::new();
        for number in 0..zip.len() {
            let entry = zip.by_index_data(number).map_err(damaged)?;
            if entry.is_dir() {
                continue;
            }
            let storage = if entry.encrypted() {
                MemberStorage::Unreadable("encrypted".into())
            } else if entry.is_symlink() {
                MemberStorage::Unreadable("a symbolic link".into())
            } else {
                match entry.compression() {
                    CompressionMethod::Stored => MemberStorage::ZipUncompressed,
                    CompressionMethod::Deflated => MemberStorage::ZipDeflated {
                        compressed_bytes: entry.compressed_size(),
                        crc32: entry.crc32(),
                        inflated: SharedStream::default(),
                    },
                    _ => MemberStorage::Unreadable("compressed with something other than deflate".into()),
                }
            };
            let path = normalised_path(&entry.name().map_err(damaged)?);
            members.insert(path, ArchiveMember { offset: entry.header_start(), size_bytes: entry.size(), storage });
        }
        Ok(Self { members, damage: None })
    }
}
