//! An HDF5 file that is open in place, and the turning of its faults into errors that say what to do.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use patchlens_hint::{Hint, Message};

use super::address_space::AddressSpace;
use super::fault::{Fault, Parsed, none_if_faulty};
use super::header::{Header, HeaderMessage, MessageType};
use super::links::{self, Links};
use super::shared::SharedHeaps;
use super::superblock::{Driver, Superblock};
use crate::hdf5::{NOT_HDF5, truncation_message};
use crate::lock::lock;
use crate::{Blob, Error, Result};

pub(super) struct ReaderFile {
    pub(super) blob: Arc<dyn Blob>,
    pub(super) space: AddressSpace,
    pub(super) root_address: u64,
    pub(super) shared_heaps: SharedHeaps,
    /// The groups that have been listed, by their addresses.
    groups: Mutex<HashMap<u64, Arc<Links>>>,
}

impl ReaderFile {
    pub(super) fn open(blob: Arc<dyn Blob>) -> Result<Self> {
        let name = blob.name();
        let size_bytes = blob.size_bytes()?;
        if size_bytes == 0 {
            return Err(Error::damaged(name, "the file is empty; copy it again"));
        }
        let to_error = |fault| match fault {
            Fault::Malformed(cause) => {
                Error::damaged_with_hints(name, suggesting_pack(format!("it cannot be opened as HDF5: {cause}")))
            }
            other => error_about(name, other),
        };
        let mut space = AddressSpace::of_blob(blob.clone(), size_bytes);
        let Some(superblock) = Superblock::find(&mut space).map_err(to_error)? else {
            return Err(Error::damaged(name, NOT_HDF5));
        };

        let is_short = superblock.claimed_bytes > size_bytes;
        match none_if_faulty(superblock.driver(&space)).map_err(to_error)?.flatten() {
            Some(driver) if is_short || driver == Driver::Multi => {
                return Err(Error::unsupported(name, driver.refusal()));
            }
            _ if is_short => {
                return Err(Error::damaged(name, truncation_message(size_bytes, superblock.claimed_bytes)));
            }
            _ => {}
        }
        superblock.require_no_cache_image(&space).map_err(to_error)?;
        let shared_heaps = superblock.shared_heaps(&space).map_err(to_error)?;
        Ok(Self { blob, space, root_address: superblock.root_address, shared_heaps, groups: Mutex::default() })
    }

    /// The links of the group whose header is at `address`.
    pub(super) fn links(&self, address: u64) -> Parsed<Arc<Links>> {
        if let Some(links) = lock(&self.groups).get(&address) {
            return Ok(links.clone());
        }
        let links = Arc::new(links::of_group(&self.space, &Header::read(&self.space, address)?)?);
        lock(&self.groups).insert(address, links.clone());
        Ok(links)
    }

    /// The body of a message, from wherever it is stored.
    pub(super) fn body<'a>(&self, message: &'a HeaderMessage) -> Parsed<Cow<'a, [u8]>> {
        if !message.is_shared {
            return Ok(Cow::Borrowed(&message.body));
        }
        Ok(self.shared_heaps.follow(&self.space, message.message_type, &message.body)?.into())
    }

    /// The body of the first message of `header` that has a type, if there is one.
    pub(super) fn message<'a>(&self, header: &'a Header, message_type: MessageType) -> Parsed<Option<Cow<'a, [u8]>>> {
        header.first(message_type).map(|message| self.body(message)).transpose()
    }

    /// What messages call the group or dataset at `path`.
    pub(super) fn display_path(&self, path: &str) -> String {
        format!("{}: /{path}", self.blob.name())
    }

    /// Runs `job`, and turns its fault into an error about the group or dataset at `path`.
    pub(super) fn with_error_context<T>(&self, path: &str, job: impl FnOnce() -> Parsed<T>) -> Result<T> {
        job().map_err(|fault| error_about(&self.display_path(path), fault))
    }
}

fn error_about(location: &str, fault: Fault) -> Error {
    let not_in_place = |cause: String| suggesting_pack(format!("it cannot be read in place ({cause})"));
    match fault {
        Fault::Unread(error) => error,
        Fault::Malformed(cause) => Error::damaged_with_hints(location, not_in_place(cause)),
        Fault::Refused(cause) => Error::unsupported_with_hints(location, not_in_place(cause)),
        Fault::UnknownFilter(filter) => {
            let cause = format!("it needs filter {filter}, which patchlens lacks; rewrite it with gzip");
            Error::unsupported(location, cause)
        }
        Fault::Absent(cause) => Error::unsupported(location, cause),
    }
}

/// Appends to `problem` a hint to pack the file. Packing uses libhdf5, which supports more than this back end does.
fn suggesting_pack(problem: String) -> Message {
    Message::from(problem).then("; if the file is sound, ").hint(Hint::Pack).then(" may read it")
}
