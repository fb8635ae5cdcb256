//! Tar and zip files, whose members are read where they lie.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::sync::Arc;

use super::inflated::{Inflated, Shared, Wrapping};
use super::listing::sorted;
use super::{Blob, Child, Stream, children_among, is_hidden};
use crate::{Error, Result};

const BLOCK_BYTES: u64 = 512;

/// A tar file is padded to whole records, which even for tapes are shorter than this.
const MAX_PADDING_BYTES: u64 = 4 << 20;

/// Where an archive's members are. It holds no file open.
#[derive(Default)]
pub(crate) struct Index {
    members: BTreeMap<String, Member>,
    /// What is wrong with the archive, if those are only the members before that.
    pub(super) damage: Option<String>,
}

#[derive(Clone)]
struct Member {
    /// Of the data in a tar file, and of the header before it in a zip file.
    offset: u64,
    size_bytes: u64,
    packing: Packing,
}

#[derive(Clone)]
enum Packing {
    Tar,
    Zip,
    Deflated {
        stored_bytes: u64,
        crc32: u32,
        shared: Shared,
    },
    /// What it is, that cannot be read.
    Other(&'static str),
}

impl Index {
    pub(super) fn of(blob: Result<Arc<dyn Blob>>, is_tar: bool) -> Self {
        let mut index = Self::default();
        let listed =
            blob.and_then(
                |blob| if is_tar { index.add_tar(&*blob) } else { Self::of_zip(&*blob).map(|whole| index = whole) },
            );
        Self { damage: listed.err().map(|error| error.to_string()), ..index }
    }

    /// `None` unless it is of a whole tar file of plain members.
    pub(super) fn to_bytes(&self) -> Option<Vec<u8>> {
        let place = |(name, member): (_, &Member)| {
            matches!(member.packing, Packing::Tar).then_some((name, [member.offset, member.size_bytes]))
        };
        let places: BTreeMap<&String, _> = self.members.iter().map(place).collect::<Option<_>>()?;
        serde_json::to_vec(&places).ok().filter(|_| self.damage.is_none())
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let places: BTreeMap<String, [u64; 2]> = serde_json::from_slice(bytes).ok()?;
        let member =
            |(name, [offset, size_bytes]): (_, [u64; 2])| (name, Member { offset, size_bytes, packing: Packing::Tar });
        Some(Self { members: places.into_iter().map(member).collect(), damage: None })
    }

    pub(super) fn children(&self, folder: &str) -> Vec<Child> {
        children_among(&self.members, folder, |member| member.size_bytes)
    }

    pub(crate) fn of_zip(blob: &dyn Blob) -> Result<Self> {
        let damaged =
            |cause| Error::damaged(blob.name(), format!("this is no whole zip file ({cause}); copy it again"));
        let zip = zip::ZipArchive::new(BufReader::new(Stream::of_blob(blob)?)).map_err(damaged)?;
        let mut members = BTreeMap::new();
        for number in 0..zip.len() {
            let entry = zip.by_index_data(number).map_err(damaged)?;
            let packing = match entry.compression() {
                _ if entry.is_dir() => continue,
                _ if entry.encrypted() => Packing::Other("encrypted"),
                _ if entry.is_symlink() => Packing::Other("a symbolic link"),
                zip::CompressionMethod::Stored => Packing::Zip,
                zip::CompressionMethod::Deflated => Packing::Deflated {
                    stored_bytes: entry.compressed_size(),
                    crc32: entry.crc32(),
                    shared: Shared::default(),
                },
                _ => Packing::Other("compressed with something other than deflate"),
            };
            let member = Member { offset: entry.header_start(), size_bytes: entry.size(), packing };
            members.insert(tidy(&entry.name().map_err(damaged)?), member);
        }
        Ok(Self { members, damage: None })
    }

    fn add_tar(&mut self, blob: &dyn Blob) -> Result<()> {
        let damaged = |cause: std::io::Error| {
            cause.downcast().unwrap_or_else(|_| {
                Error::damaged(blob.name(), "this is no whole, uncompressed tar file; gunzip it or copy it again")
            })
        };
        let (mut tar, file_bytes) = (tar::Archive::new(Stream::of_blob(blob)?), blob.size_bytes()?);
        let (members, mut end) = (&mut self.members, 0);
        let name = |bytes: &[u8]| tidy(&String::from_utf8_lossy(bytes));
        for entry in tar.entries_with_seek().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let mut member =
                Member { offset: entry.raw_file_position(), size_bytes: entry.size(), packing: Packing::Tar };
            end = member.offset.saturating_add(member.size_bytes);
            match (entry.header().entry_type(), end) {
                (tar::EntryType::Directory | tar::EntryType::XGlobalHeader, _) => continue,
                (tar::EntryType::Regular, end) if end > file_bytes => return Err(Error::truncated(blob.name(), end)),
                (tar::EntryType::Regular, _) => {}
                (kind, _) => match entry.link_name_bytes().and_then(|target| members.get(&name(&target))) {
                    Some(target) if kind.is_hard_link() => member = target.clone(),
                    _ => member.packing = Packing::Other("a link or a sparse file"),
                },
            }
            // Extracting leaves the last of a name. An earlier one is listed as a backup would be, so that it is noticed.
            if let Some(earlier) = members.insert(name(&entry.path_bytes()), member) {
                members.insert(format!("{}.~{}~", name(&entry.path_bytes()), earlier.offset), earlier);
            }
        }
        check_end(blob, end)
    }

    /// In natural order.
    pub(crate) fn names(&self) -> Vec<String> {
        sorted(self.members.keys().filter(|name| !name.split('/').any(is_hidden)).cloned().collect())
    }

    pub(crate) fn open(&self, archive: Arc<dyn Blob>, member: &str) -> Result<Arc<dyn Blob>> {
        let name = format!("{}/{member}", archive.name());
        let Some(Member { mut offset, size_bytes, packing }) = self.members.get(member).cloned() else {
            return Err(Error::Missing { place: name });
        };
        if let Packing::Zip | Packing::Deflated { .. } = packing {
            // The header ends with the lengths of the two things that follow it.
            let mut header = [[0; 2]; 15];
            archive.read_at(offset, header.as_flattened_mut())?;
            offset += 30 + header[13..].iter().map(|len| u64::from(u16::from_le_bytes(*len))).sum::<u64>();
        }
        let slice = |size_bytes: u64| match offset.saturating_add(size_bytes) {
            end if end > archive.size_bytes()? => Err(Error::truncated(archive.name(), end)),
            _ => Ok(Arc::new(Slice { name: name.clone(), archive: archive.clone(), offset, size_bytes })),
        };
        match packing {
            Packing::Tar | Packing::Zip => Ok(slice(size_bytes)?),
            Packing::Deflated { stored_bytes, crc32, shared } => {
                Ok(Arc::new(Inflated::new(slice(stored_bytes)?, Wrapping::Zip { crc32 }, size_bytes, shared)?))
            }
            Packing::Other(what) => {
                Err(Error::unsupported(name, format!("the member is {what}; extract the archive first")))
            }
        }
    }
}

/// A whole tar file has a block of zeros after its last member, and then only padding.
fn check_end(tar: &dyn Blob, end: u64) -> Result<()> {
    let least_bytes = end.div_ceil(BLOCK_BYTES).saturating_add(1).saturating_mul(BLOCK_BYTES);
    let rest = tar.size_bytes()?.checked_sub(least_bytes).ok_or_else(|| Error::truncated(tar.name(), least_bytes))?;
    let mut padding = vec![0; rest.min(16 << 10) as usize];
    tar.read_at(least_bytes, &mut padding)?;
    if rest > MAX_PADDING_BYTES || padding.iter().any(|&byte| byte != 0) {
        let cause =
            "more follows its last member; it is an unfinished download, or several joined, which `tar -ix` extracts";
        return Err(Error::damaged(tar.name(), cause));
    }
    Ok(())
}

fn tidy(name: &str) -> String {
    name.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
}

struct Slice {
    name: String,
    archive: Arc<dyn Blob>,
    offset: u64,
    size_bytes: u64,
}

impl Blob for Slice {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.size_bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match offset.saturating_add(buffer.len() as u64) {
            end if end > self.size_bytes => Err(Error::truncated(&self.name, end)),
            _ => self.archive.read_at(self.offset + offset, buffer),
        }
    }

    fn within(&self) -> Option<(&Arc<dyn Blob>, u64)> {
        Some((&self.archive, self.offset))
    }
}
