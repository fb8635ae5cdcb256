//! Following a path through the groups and soft links of an HDF5 file.

use super::fault::{Fault, Parsed};
use super::file::ReaderFile;
use super::links::Target;

/// A path that needs more soft links than this most likely runs in a circle.
const MAX_SOFT_LINKS: usize = 64;

/// The address of the header of the object at `path`.
pub(super) fn address_at(file: &ReaderFile, path: &str) -> Parsed<u64> {
    follow(file, file.root_address, path.as_bytes())
}

/// The address of the header that `path` leads to from the group at `start`.
pub(super) fn follow(file: &ReaderFile, start: u64, path: &[u8]) -> Parsed<u64> {
    let mut walk = Walk { file, soft_link_count: 0 };
    walk.follow(start, path)
}

struct Walk<'a> {
    file: &'a ReaderFile,
    soft_link_count: usize,
}

impl Walk<'_> {
    fn follow(&mut self, start: u64, path: &[u8]) -> Parsed<u64> {
        let mut address = if path.starts_with(b"/") { self.file.root_address } else { start };
        for name in path.split(|&byte| byte == b'/').filter(|name| !matches!(name, [] | [b'.'])) {
            address = match self.file.links(address)?.get(name) {
                Some(Target::Hard(target)) => *target,
                Some(Target::Soft(target)) => self.follow_soft_link(address, target)?,
                Some(Target::Outside(target)) => return Err(Fault::refused(format!("it is a link to {target}"))),
                None => return Err(Fault::Absent("there is no such group or dataset")),
            };
        }
        Ok(address)
    }

    fn follow_soft_link(&mut self, group: u64, target: &[u8]) -> Parsed<u64> {
        self.soft_link_count += 1;
        if self.soft_link_count > MAX_SOFT_LINKS {
            return Err(Fault::refused(format!("its links lead to one another past the limit of {MAX_SOFT_LINKS}")));
        }
        self.follow(group, target).map_err(|fault| match fault {
            Fault::Absent(_) => {
                Fault::refused(format!("it is a link to {}, which is missing", String::from_utf8_lossy(target)))
            }
            other => other,
        })
    }
}
