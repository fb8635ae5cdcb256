//! Converts a source to a store.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use patchlens_formats::zarr;
use patchlens_pack::{Existing, Options, Progress};

use super::{Source, ignore_waits, note_text};
use crate::internal::{MIN_MEMORY_BYTES, Note, Notes, PackObserver, PackResult, Packer};
use crate::{Error, Result};

/// Starts to describe a pack, which converts a source to a Zarr store that is fast to browse and to train from.
///
/// ```
/// use patchlens_engine::{Dataset, Source, pack};
///
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
/// # let folder = tempfile::tempdir()?;
/// let store = folder.path().join("volumes.zarr");
/// pack(Source::new("volumes").exclude(["valid_1"]), &store).run()?;
/// assert_eq!(Dataset::builder(&store).open()?.len(), 1);
///
/// // A store is changed only on request.
/// assert!(pack("volumes", &store).run().is_err());
/// pack("volumes", &store).resume().run()?;
/// assert_eq!(Dataset::builder(&store).open()?.len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn pack(source: impl Into<Source>, output: impl Into<PathBuf>) -> Pack {
    Pack { source: source.into(), options: Options { output: output.into(), ..Options::default() } }
}

/// A pack that has not run yet. It comes from [`pack`].
#[derive(Clone)]
#[must_use = "nothing is packed until `run` is called"]
pub struct Pack {
    source: Source,
    options: Options,
}

impl fmt::Debug for Pack {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let output = &self.options.output;
        formatter.debug_struct("Pack").field("source", &self.source).field("output", output).finish_non_exhaustive()
    }
}

/// How a store's chunks are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// Not at all.
    None,
    /// With LZ4, which is fast to read.
    Lz4,
    /// With Zstandard, which is smaller.
    Zstd,
}

impl Pack {
    /// Compresses every array this way. By default, each array's codec is chosen by a trial compression.
    pub fn codec(mut self, codec: Codec) -> Self {
        self.options.codec = Some(match codec {
            Codec::None => zarr::Codec::None,
            Codec::Lz4 => zarr::Codec::Lz4,
            Codec::Zstd => zarr::Codec::Zstd,
        });
        self
    }

    /// Continues an interrupted pack, or adds new and changed samples to a store. Nothing is dropped from the store. If
    /// [`Self::overwrite`] is called too, the later call wins.
    pub fn resume(mut self) -> Self {
        self.options.existing = Existing::Resume;
        self
    }

    /// Replaces a store that is at the output, once the new one is complete.
    pub fn overwrite(mut self) -> Self {
        self.options.existing = Existing::Overwrite;
        self
    }

    /// Whether to pack the rest when something cannot be kept, and list it in [`Packed::skipped`]. By default that is
    /// an error.
    pub fn skip_unsupported(mut self, skip: bool) -> Self {
        self.options.skips_unsupported = skip;
        self
    }

    /// Keeps within about this much memory, which must be at least 100 MB. The default is 512 MB.
    pub fn memory_bytes(mut self, memory_bytes: u64) -> Self {
        self.options.memory_bytes = Some(memory_bytes);
        self
    }

    /// Packs on every core, and returns when the store is complete. After an error or a crash, the finished work
    /// remains beside the output, for [`Self::resume`].
    ///
    /// This uses libhdf5, whose global lock does not survive a fork. With glibc, it also tells the process's allocator
    /// to keep freed blocks of up to 16 MiB.
    pub fn run(self) -> Result<Packed> {
        if self.options.memory_bytes.is_some_and(|limit| limit < MIN_MEMORY_BYTES) {
            return Err(Error::request(format!("memory_bytes must be at least {MIN_MEMORY_BYTES}")));
        }
        let collector = NoteCollector::default();
        let report = Packer::new(self.source.0, self.options)?.run(ignore_waits(), &collector)?;
        let outcome = match report.result {
            PackResult::Packed(outcome) => outcome,
            PackResult::Estimated(estimate) => estimate.outcome,
        };
        let mut notes = collector.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        notes.remark_each(outcome.notes);
        Ok(Packed {
            stored_bytes: outcome.stored_bytes.unwrap_or(0),
            skipped: outcome.skipped.iter().map(ToString::to_string).collect(),
            notes: notes.into_iter().map(note_text).collect(),
        })
    }
}

/// What a pack did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Packed {
    /// The size of all the store's chunks, including those that it had before.
    pub stored_bytes: u64,
    /// Each thing that could not be kept, with the reason. See [`Pack::skip_unsupported`].
    pub skipped: Vec<String>,
    /// What was assumed, what is left out, and what looks odd.
    pub notes: Vec<String>,
}

/// Keeps a pack's notes until its end, and ignores its progress.
#[derive(Default)]
struct NoteCollector(Mutex<Notes>);

impl Progress for NoteCollector {}

impl PackObserver for NoteCollector {
    fn note(&self, note: Note) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(note);
    }
}
