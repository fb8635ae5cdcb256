//! A source whose archives can be entered like folders, and whose Zarr folders are like files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::archive::Index;
use super::listing::walk;
use super::{Blob, Child, Source};
use crate::zarr::MARKERS;
use crate::{Result, extension};

/// A member's key is `data/000.tar/scene.h5`. Its clones share what they have found.
#[derive(Clone)]
pub struct Archives {
    source: Arc<dyn Source>,
    found: Arc<Mutex<Found>>,
}

#[derive(Default)]
struct Found {
    archives: HashMap<String, Arc<Index>>,
    /// For the key that stands for each Zarr folder, that of its metadata.
    markers: HashMap<String, String>,
}

impl Archives {
    pub const EXTENSIONS: [&str; 2] = ["tar", "zip"];

    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { source, found: Arc::default() }
    }

    fn found(&self) -> MutexGuard<'_, Found> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The keys within the archive at `key`, and what is wrong with it if they may not be all.
    pub fn enter(&self, key: &str) -> (Vec<String>, Option<String>) {
        let index = self.index(key);
        let names = walk(&|folder| Ok(index.children(folder))).unwrap_or_default();
        (names.into_iter().map(|name| self.as_file(&format!("{key}/"), name)).collect(), index.damage.clone())
    }

    /// Where the members of a tar file are, as [`Source::recall`] gives that.
    pub fn tar_index(&self, key: &str) -> Option<Vec<u8>> {
        (extension(key) == "tar").then(|| self.index(key).to_bytes()).flatten()
    }

    pub(crate) fn is_archive(key: &str) -> bool {
        Self::EXTENSIONS.contains(&&*extension(key))
    }

    /// As [`Self::enter`], without the keys.
    pub(crate) fn damage(&self, key: &str) -> Option<String> {
        self.index(key).damage.clone()
    }

    fn index(&self, key: &str) -> Arc<Index> {
        if let Some(index) = self.found().archives.get(key) {
            return index.clone();
        }
        let is_tar = extension(key) != "zip";
        let index = is_tar.then(|| Index::from_bytes(&self.source.recall(key)?)).flatten().unwrap_or_else(|| {
            let index = Index::of(self.open(key), is_tar);
            index.to_bytes().filter(|_| is_tar).inspect(|bytes| self.source.remember(key, bytes));
            index
        });
        self.found().archives.entry(key.into()).or_insert(Arc::new(index)).clone()
    }

    /// The archive that `key` lies within, if it has been entered, and the rest of the key.
    fn split<'a>(&self, key: &'a str) -> Option<(&'a str, Arc<Index>, &'a str)> {
        let found = self.found();
        key.rmatch_indices('/')
            .find_map(|(slash, _)| Some((&key[..slash], found.archives.get(&key[..slash])?.clone(), &key[slash + 1..])))
    }

    /// `name` lies within `top`. A Zarr folder is called `NAME.zarr`, so that patterns know it.
    fn as_file(&self, top: &str, name: String) -> String {
        let Some(folder) = MARKERS
            .iter()
            .find_map(|marker| name.strip_suffix(marker).filter(|folder| folder.is_empty() || folder.ends_with('/')))
        else {
            return name;
        };
        let own =
            if top.is_empty() { self.source.name() } else { top.trim_end_matches('/').trim_end_matches(".zip").into() };
        let own = std::path::absolute(&own).map_or(own, |path| path.to_string_lossy().into());
        let folder = Some(folder.trim_end_matches('/')).filter(|folder| !folder.is_empty());
        let folder = folder.or(own.trim_end_matches('/').rsplit('/').next()).unwrap_or("");
        let file = if extension(folder) == "zarr" { folder.into() } else { format!("{folder}.zarr") };
        self.found().markers.insert(format!("{top}{file}"), format!("{top}{name}"));
        file
    }

    /// The Zarr folder whose metadata is at `marker`, as a file.
    pub(crate) fn zarr(&self, marker: &str) -> Result<Arc<dyn Blob>> {
        let metadata = self.open(marker)?;
        let name = metadata.name().rsplit_once(['/', '\\']).map_or(".", |(folder, _)| folder).to_owned();
        Ok(Arc::new(ZarrFolder { name, metadata, marker: marker.into(), source: Arc::new(self.clone()) }))
    }
}

impl Source for Archives {
    fn name(&self) -> String {
        self.source.name()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        match self.split(folder) {
            Some((_, index, within)) => Ok(index.children(within)),
            None => self.source.children(folder),
        }
    }

    fn keys(&self) -> Result<Vec<String>> {
        Ok(self.source.keys()?.into_iter().map(|key| self.as_file("", key)).collect())
    }

    fn is_partial(&self) -> bool {
        self.source.is_partial()
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let marker = self.found().markers.get(key).cloned();
        match (marker, self.split(key)) {
            (Some(marker), _) => self.zarr(&marker),
            (_, Some((archive, index, member))) => index.open(self.open(archive)?, member),
            _ => self.source.open(key),
        }
    }
}

struct ZarrFolder {
    name: String,
    metadata: Arc<dyn Blob>,
    marker: String,
    source: Arc<dyn Source>,
}

impl Blob for ZarrFolder {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        self.metadata.size_bytes()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.metadata.read_at(offset, buffer)
    }

    fn stamp(&self) -> Result<[u64; 2]> {
        self.metadata.stamp()
    }

    fn zarr(&self) -> Option<(Arc<dyn Source>, &str)> {
        Some((self.source.clone(), &self.marker))
    }
}
