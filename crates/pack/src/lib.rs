//! Writes a store, in bounded memory and on every core, and proves it.
//!
//! A pack takes an [`Output`], plans what is left to do, and runs that plan. Finished work is kept beside the output,
//! so that a pack that stopped can go on and several can share the work. This is the only crate that links libhdf5.

pub mod check;
mod commit;
mod error;
pub mod libhdf5;
mod output;
mod parts;
pub mod samples;
mod shards;
mod tiling;
pub mod tree;

use std::path::PathBuf;

pub use error::{Error, Loss, Result};
pub use output::Output;
use patchlens_formats::zarr::Codec;

#[derive(Clone, Default)]
pub struct Options {
    pub output: PathBuf,
    /// For every array. Otherwise each gets the codec that a trial picks.
    pub codec: Option<Codec>,
    pub existing: Existing,
    pub share: Share,
    /// Whether what cannot be kept is recorded and passed over. Otherwise it is an error.
    pub skips: bool,
    /// Otherwise a default, which a source's own chunks may then overrule.
    pub memory_bytes: Option<u64>,
    /// Whether the output is only looked at.
    pub is_dry: bool,
}

const DEFAULT_MEMORY_BYTES: u64 = 512_000_000;

/// What becomes of a store, or an unfinished one, at the output.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Existing {
    #[default]
    Refuse,
    Resume,
    /// A store is replaced once the new one is whole.
    Overwrite,
}

/// How much of the work this pack does.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Share {
    #[default]
    Whole,
    /// `number` is from 1.
    Part { number: u64, count: u64 },
    /// Putting the parts together.
    Merge,
}

impl Share {
    /// Whether the work at `position`, of `total`, is this pack's.
    fn has(self, position: u64, total: u64) -> bool {
        self.meets(position..position, total)
    }

    /// Whether any work from the start to the end of `span` is.
    fn meets(self, span: std::ops::Range<u64>, total: u64) -> bool {
        let Self::Part { number, count } = self else { return true };
        let part = |position: u64| u128::from(position) * u128::from(count) / u128::from(total.max(1)) + 1;
        (part(span.start)..=part(span.end)).contains(&number.into())
    }
}

impl Options {
    /// The size of the blocks that are in work at one time. Each is in memory several times over.
    fn wave_bytes(&self) -> u64 {
        self.memory_bytes.unwrap_or(DEFAULT_MEMORY_BYTES) / 8
    }

    /// What to say if something that must be decoded whole does not fit. It is an error if the limit was asked for.
    fn overrun(&self, what: &str, size_bytes: u64) -> Result<Option<String>> {
        let needed_bytes = size_bytes.saturating_mul(4);
        let message =
            format!("{what} must be decoded whole, which may take {} MB of memory", needed_bytes.div_ceil(1_000_000));
        match self.memory_bytes {
            limit if needed_bytes <= limit.unwrap_or(DEFAULT_MEMORY_BYTES) => Ok(None),
            Some(_) => Err(Error::Refused(format!("{message}; raise --memory"))),
            None => Ok(Some(message)),
        }
    }
}

/// Told how far the work is.
pub trait Progress: Sync {
    fn begin(&self, _stage: Stage, _total: u64) {}

    fn advance(&self, _amount: u64) {}
}

impl Progress for () {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// In samples or files.
    Surveying,
    /// In bytes, as are the others.
    Packing,
    Verifying,
    Comparing,
}

/// A pack's samples, or the files of a tree, by what became of them.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub new: u64,
    pub changed: u64,
    /// Given other cells, and not read.
    pub relabelled: u64,
    /// Packed by an earlier run.
    pub unchanged: u64,
    /// In the store, and not among those asked for.
    pub kept: u64,
}

impl Counts {
    pub fn total(self) -> u64 {
        self.new + self.changed + self.relabelled + self.unchanged + self.kept
    }
}

#[derive(Default)]
pub struct Outcome {
    pub counts: Counts,
    /// The values that this run read.
    pub read_bytes: u64,
    /// Of the whole store's shards. A part leaves no store.
    pub stored_bytes: Option<u64>,
    pub skipped: Vec<Loss>,
    /// What was assumed, what is left out, and what looks odd.
    pub notes: Vec<String>,
}

/// What a pack would do.
pub struct Estimate {
    /// As it would be, with `stored_bytes` being what is added.
    pub outcome: Outcome,
    pub free_bytes: u64,
}

const GENERATOR: &str = concat!("patchlens ", env!("CARGO_PKG_VERSION"));

/// Stores are passed around, and should not tell where someone keeps their files.
fn last_part(path: &str) -> String {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    absolute.file_name().map_or_else(String::new, |name| name.to_string_lossy().into_owned())
}

/// Runs `job` on threads of its own, as rayon's global pool does not survive a fork.
fn on_threads<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    keep_freed_memory();
    rayon::ThreadPoolBuilder::new().build()?.install(job)
}

/// glibc would hand each wave's buffers back to the system, and new pages cost more than what is done in them.
#[allow(unsafe_code)]
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for limit in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: the call takes no pointer, and changes only where later allocations lie.
        unsafe { libc::mallopt(limit, 16 << 20) };
    }
}
