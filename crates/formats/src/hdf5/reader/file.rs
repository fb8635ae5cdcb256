//! Opening a blob with the `hdf5-reader` library, and turning that library's errors into ones that say what to do.

use std::sync::Arc;

use hdf5_reader::error::{Error as LibraryError, Result as LibraryResult};
use hdf5_reader::{BlockCacheStorage, Hdf5File, OpenOptions, RangeRequestStorage};
use patchlens_hint::{Hint, Message};

use crate::hdf5::{NOT_HDF5, truncation_message};
use crate::{Blob, Error, Result};

/// Metadata is many small reads, most of them close together, so it is read through a cache of blocks.
const BLOCK_BYTES: usize = 4 << 10;
const CACHED_BLOCKS: usize = 64;

/// The most that the library may read at once, which is one attribute or one heap.
const MAX_READ_BYTES: usize = 1 << 30;

/// A blob, and the library's view of it as HDF5.
pub(super) struct ReaderFile {
    pub(super) blob: Arc<dyn Blob>,
    pub(super) library: Hdf5File,
}

impl ReaderFile {
    pub(super) fn open(blob: Arc<dyn Blob>) -> Result<Self> {
        let size_bytes = blob.size_bytes()?;
        let library = match open_library(blob.clone(), size_bytes) {
            Ok(library) => library,
            Err(_) if size_bytes == 0 => return Err(Error::damaged(blob.name(), "the file is empty; copy it again")),
            Err(LibraryError::InvalidMagic) => return Err(Error::damaged(blob.name(), NOT_HDF5)),
            Err(cause) => {
                let message = suggesting_pack(format!("it cannot be opened as HDF5: {cause}"));
                return Err(server_failure(&cause).unwrap_or_else(|| Error::damaged_with_hints(blob.name(), message)));
            }
        };
        let claimed_bytes = library.superblock().eof_address;
        if claimed_bytes > size_bytes {
            return Err(Error::damaged(blob.name(), truncation_message(size_bytes, claimed_bytes)));
        }
        Ok(Self { blob, library })
    }

    /// What messages call the group or dataset at `path`.
    pub(super) fn display_path(&self, path: &str) -> String {
        format!("{}: /{path}", self.blob.name())
    }

    /// Runs some `calls` to the library, and turns their error into one about the group or dataset at `path`.
    pub(super) fn with_error_context<T>(&self, path: &str, calls: impl FnOnce() -> LibraryResult<T>) -> Result<T> {
        calls().map_err(|cause| {
            if let Some(error) = server_failure(&cause) {
                return error;
            }
            let message = match cause {
                LibraryError::UnsupportedFilter(filter) => {
                    format!("it needs filter {filter}, which patchlens lacks; rewrite it with gzip").into()
                }
                other => suggesting_pack(format!("it cannot be read in place ({other})")),
            };
            Error::unsupported_with_hints(self.display_path(path), message)
        })
    }
}

fn open_library(blob: Arc<dyn Blob>, size_bytes: u64) -> LibraryResult<Hdf5File> {
    let read_range = move |offset, len| {
        let mut bytes = vec![0; len];
        blob.read_at(offset, &mut bytes).map_err(std::io::Error::other)?;
        Ok(bytes)
    };
    let ranges = Arc::new(RangeRequestStorage::new(size_bytes, read_range));
    let blocks = Arc::new(BlockCacheStorage::new(ranges, BLOCK_BYTES, CACHED_BLOCKS));
    // The library reads only metadata, so it needs no cache of chunks.
    let options = OpenOptions::default().with_chunk_cache_bytes(0).with_max_read_bytes(MAX_READ_BYTES);
    Hdf5File::from_storage_with_options(blocks, options)
}

/// Appends to `problem` a hint to pack the file. Packing uses libhdf5, which supports more than this back end does.
fn suggesting_pack(problem: String) -> Message {
    Message::from(problem).then("; if the file is sound, ").hint(Hint::Pack).then(" may read it")
}

/// If a library error was caused by a failed request to a server, returns that failure, so that the file is not
/// reported as damaged.
fn server_failure(error: &LibraryError) -> Option<Error> {
    let LibraryError::Io(io_error) = error else { return None };
    match io_error.get_ref()?.downcast_ref()? {
        Error::Unreachable { location: name, cause } => Some(Error::unreachable(name, cause)),
        _ => None,
    }
}
