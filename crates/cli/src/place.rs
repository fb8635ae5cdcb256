//! A source as the command line names it: a path or a URL, and perhaps only some of its files.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use patchlens_dataset::abridged;
use patchlens_formats::{Archives, Blob, Folder, Picked, Source, extension};
use patchlens_pack::tree;

use crate::report::{self, Usage};

const DOWNLOAD_STEP_BYTES: u64 = 16 << 20;

pub(crate) struct Place {
    /// A URL is without its query, which may be a signature.
    pub(crate) path: PathBuf,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) is_remote: bool,
    downloads: OnceCell<tempfile::TempDir>,
}

/// A store that is being added to is whole all the while, and passes.
pub(crate) fn require_finished(path: &Path) -> Result<()> {
    let path: PathBuf = path.components().collect();
    let is_vacant = !path.exists() || std::fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
    if path.extension().is_some_and(|extension| extension == "unfinished")
        || is_vacant && path.with_added_extension("unfinished").exists()
    {
        return Err(patchlens_dataset::Error::Unfinished(path.display().to_string()).into());
    }
    Ok(())
}

/// A folder that only this user can enter, and that goes when it is dropped.
pub(crate) fn temporary_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("patchlens-").tempdir().context("cannot make a temporary folder; set TMPDIR to somewhere with room")
}

impl Place {
    pub(crate) fn open(named: &Path, globs: &[String]) -> Result<Self> {
        let url = named.to_str().filter(|text| patchlens_remote::is_remote(text));
        let mut source: Arc<dyn Source> = match url {
            Some(url) => patchlens_remote::open(url, |wait| report::say(&format!("note: {wait}")))?,
            None => require_finished(named).and_then(|()| Ok(Arc::new(Folder::open(named)?)))?,
        };
        if !globs.is_empty() {
            source = Arc::new(Picked::new(source, globs).map_err(|error| match error {
                patchlens_formats::Error::Told(message) => anyhow::Error::from(Usage(format!("--files {message}"))),
                other => other.into(),
            })?);
        }
        let path = if url.is_some() { source.name().into() } else { named.to_owned() };
        let place = Self { path, source, is_remote: url.is_some(), downloads: OnceCell::new() };
        // Finding a layout passes over files that cannot be read, which would hide what is wrong with the server.
        if place.is_remote {
            place.only_file().map(|blob| blob.size_bytes()).transpose()?;
        }
        Ok(place)
    }

    pub(crate) fn has_hdf5(&self) -> bool {
        self.source.keys().unwrap_or_default().iter().any(|key| self.is_hdf5(key))
    }

    pub(crate) fn has_zarr(&self) -> bool {
        Archives::new(self.source.clone()).keys().unwrap_or_default().iter().any(|key| extension(key) == "zarr")
    }

    fn is_hdf5(&self, key: &str) -> bool {
        self.source.open(key).is_ok_and(|blob| tree::is_hdf5(&*blob))
    }

    /// Its HDF5 files. libhdf5 needs them on a disk, so remote ones are downloaded for as long as this lives.
    pub(crate) fn tree(&self) -> Result<tree::Source> {
        let keys = self.source.keys()?;
        if !self.is_remote {
            return Ok(tree::Source::open(&self.path)?.narrowed(self.source.name(), &keys));
        }
        let (wanted, others): (Vec<String>, Vec<String>) = keys.into_iter().partition(|key| self.is_hdf5(key));
        anyhow::ensure!(!wanted.is_empty(), "{}: there is no HDF5 file to mirror", self.path.display());
        report::notes(
            Vec::from_iter((!others.is_empty()).then(|| format!("left out what is not HDF5: {}", abridged(others))))
                .as_slice(),
        );
        let (folder, blobs) =
            (temporary_folder()?, wanted.iter().map(|key| self.source.open(key)).collect::<Result<Vec<_>, _>>()?);
        let size_bytes = blobs.iter().map(|blob| blob.size_bytes()).sum::<Result<_, _>>()?;
        let bar = crate::progress::bar("downloading", size_bytes, "{decimal_bytes}/{decimal_total_bytes}");
        for (key, blob) in wanted.iter().zip(blobs) {
            let (path, size_bytes) = (folder.path().join(key), blob.size_bytes()?);
            let no_room = || format!("{}: cannot download it; set TMPDIR to somewhere with room", blob.name());
            path.parent().map(std::fs::create_dir_all).transpose().with_context(no_room)?;
            let mut file = File::create_new(path).with_context(no_room)?;
            for start in (0..size_bytes).step_by(DOWNLOAD_STEP_BYTES as usize) {
                let mut bytes = vec![0; DOWNLOAD_STEP_BYTES.min(size_bytes - start) as usize];
                blob.read_at(start, &mut bytes)?;
                file.write_all(&bytes).with_context(no_room)?;
                bar.inc(bytes.len() as u64);
            }
        }
        let folder = self.downloads.get_or_init(|| folder).path();
        let top = if self.is_file() { folder.join(&wanted[0]) } else { folder.to_owned() };
        Ok(tree::Source::open(&top)?.narrowed(self.source.name(), &wanted))
    }

    fn only_file(&self) -> Option<Arc<dyn Blob>> {
        let files = self.source.children("").ok()?.into_iter().filter(|child| !child.is_folder);
        files.filter_map(|child| self.source.open(&child.name).ok()).find(|blob| blob.name() == self.source.name())
    }

    /// Whether it is one file, with its companions.
    pub(crate) fn is_file(&self) -> bool {
        if self.is_remote { self.only_file().is_some() } else { !self.path.is_dir() }
    }
}
