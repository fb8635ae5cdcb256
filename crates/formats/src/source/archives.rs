//! A view of a source in which tar and zip files can be browsed like folders, and Zarr folders are opened like files.
//! The file patterns of a dataset's layout then work however the samples are bundled.
//!
//! To enter an archive is to index its members. They can be listed and opened only after that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use patchlens_hint::Message;
use serde::{Deserialize, Serialize};

use super::listing::walk;
use super::{Adoption, ArchiveIndex, Blob, Child, PinnedFiles, Scan, Source, ZarrRoot, is_zarr_marker};
use crate::lock::lock;
use crate::names::{file_name_of, folder_of};
use crate::{Error, Result, extension, watching_for_outages};

/// A source whose archives can be entered. A member then has a key such as `data/000.tar/scene.h5`.
///
/// Clones share the indexes of the archives that have been entered.
#[derive(Clone)]
pub struct Archives {
    source: Arc<dyn Source>,
    discovered: Arc<Mutex<Discovered>>,
}

/// The archives that have been entered, and the Zarr folders that have been listed.
#[derive(Default)]
struct Discovered {
    /// By the archive's key.
    indexes: HashMap<String, Arc<ArchiveIndex>>,
    /// The key of each Zarr folder's metadata, by the `NAME.zarr` key under which the folder is listed.
    zarr_markers: HashMap<String, String>,
    /// The pass over the files that is under way, if one is.
    scan: Weak<Scan>,
}

/// What [`Archives`] has found out about a local source, with which another process can open the same members.
#[derive(Serialize, Deserialize)]
pub struct SavedArchives {
    pinned_files: PinnedFiles,
    indexes: Vec<(String, ArchiveIndex)>,
    zarr_markers: Vec<(String, String)>,
}

/// What an archive holds.
pub struct ArchiveListing {
    /// The keys within the archive, without the archive's own key in front.
    pub keys: Vec<String>,
    /// What is wrong with the archive, if anything. There may then be more members than were listed.
    pub damage: Option<Message>,
}

/// The key of an archive's member, split into the archive's key and the path within it.
struct MemberKey<'a> {
    archive_key: &'a str,
    index: Arc<ArchiveIndex>,
    /// The rest of the key, which is a path within the archive.
    path: &'a str,
}

impl Archives {
    pub const EXTENSIONS: [&str; 2] = ["tar", "zip"];

    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { source, discovered: Arc::default() }
    }

    /// The indexes that have been made, and the versions of the files. `None` unless the source has a snapshot, since
    /// nothing else would tell whether an index still holds.
    pub fn save(&self) -> Option<SavedArchives> {
        let pinned_files = self.source.pinned_files()?;
        let discovered = lock(&self.discovered);
        Some(SavedArchives {
            pinned_files,
            indexes: discovered.indexes.iter().map(|(key, index)| (key.clone(), ArchiveIndex::clone(index))).collect(),
            zarr_markers: discovered.zarr_markers.clone().into_iter().collect(),
        })
    }

    /// A view of `source` that has entered the archives which another had. `None` if the source does not adopt the
    /// versions that they had.
    pub fn restore(source: Arc<dyn Source>, saved: SavedArchives, adoption: Adoption) -> Option<Self> {
        if !source.adopt_pins(saved.pinned_files, adoption) {
            return None;
        }
        let discovered = Discovered {
            indexes: saved.indexes.into_iter().map(|(key, index)| (key, Arc::new(index))).collect(),
            zarr_markers: saved.zarr_markers.into_iter().collect(),
            scan: Weak::new(),
        };
        Some(Self { source, discovered: Arc::new(Mutex::new(discovered)) })
    }

    /// Makes it cheap to read a little of each of many files, for as long as the result is kept.
    #[must_use]
    pub fn begin_scan(&self) -> Arc<Scan> {
        let scan = Arc::new(Scan::default());
        lock(&self.discovered).scan = Arc::downgrade(&scan);
        scan
    }

    /// Lists the archive at `key`. From then on its members can be opened.
    pub fn enter(&self, key: &str) -> ArchiveListing {
        let index = self.index(key);
        let paths = walk(&|folder| Ok(index.children(folder))).unwrap_or_default();
        let prefix = format!("{key}/");
        let keys = paths.into_iter().map(|path| self.zarr_folder_as_file(&prefix, path)).collect();
        ArchiveListing { keys, damage: index.damage.clone() }
    }

    /// The index of the tar file at `key`, in the form that [`Source::cached_tar_index`] returns.
    pub fn tar_index(&self, key: &str) -> Option<Vec<u8>> {
        if extension(key) == "tar" { self.index(key).to_tar_json() } else { None }
    }

    /// Whether a file's name is that of an archive.
    pub fn is_archive(key: &str) -> bool {
        Self::EXTENSIONS.contains(&extension(key).as_str())
    }

    /// Enters the archive at `key`, and returns what is wrong with it, if anything.
    pub(crate) fn damage(&self, key: &str) -> Option<Message> {
        self.index(key).damage.clone()
    }

    /// The index of the archive at `key`, which is made only once. An archive that cannot be read gets an empty index
    /// that records the error, and after an outage that is not kept.
    fn index(&self, key: &str) -> Arc<ArchiveIndex> {
        if let Some(index) = lock(&self.discovered).indexes.get(key) {
            return index.clone();
        }
        let make = || if extension(key) == "zip" { self.make_zip_index(key) } else { self.make_tar_index(key) };
        let unreadable = |error: Error| ArchiveIndex { damage: Some(error.message()), ..Default::default() };
        let index = match watching_for_outages(make) {
            Err(error) if error.is_outage() => return Arc::new(unreadable(error)),
            made => made.unwrap_or_else(unreadable),
        };
        lock(&self.discovered).indexes.entry(key.into()).or_insert(Arc::new(index)).clone()
    }

    fn make_zip_index(&self, key: &str) -> Result<ArchiveIndex> {
        ArchiveIndex::of_zip(&*self.open(key)?)
    }

    /// Takes the index from the source's cache if it is there, and otherwise offers the new one to that cache. No
    /// source caches the index of a local file.
    fn make_tar_index(&self, key: &str) -> Result<ArchiveIndex> {
        if let Some(json) = self.source.cached_tar_index(key)
            && let Some(index) = ArchiveIndex::from_tar_json(&json)
        {
            return Ok(index);
        }
        let scan = Arc::new(Scan::default());
        let tar = scan.reading_ahead(self.open(key)?);
        let index = ArchiveIndex::of_tar(&*tar);
        if tar.local_path().is_none()
            && let Some(json) = index.to_tar_json()
        {
            self.source.cache_tar_index(key, &json);
        }
        Ok(index)
    }

    /// Opens a file that lies in no archive. During a scan, it may be open already.
    fn open_outermost(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let open = || self.source.open(key);
        let discovered = lock(&self.discovered);
        let scan = discovered.scan.upgrade();
        let is_archive = scan.is_some() && discovered.indexes.contains_key(key);
        drop(discovered);
        match scan {
            Some(scan) if is_archive => scan.archive(key, open),
            Some(scan) => scan.file(key, open),
            None => open(),
        }
    }

    /// Splits `key` at the innermost archive that it leads into, among those that have been entered.
    fn member_key<'a>(&self, key: &'a str) -> Option<MemberKey<'a>> {
        let discovered = lock(&self.discovered);
        for (slash, _) in key.rmatch_indices('/') {
            let archive_key = &key[..slash];
            if let Some(index) = discovered.indexes.get(archive_key) {
                return Some(MemberKey { archive_key, index: index.clone(), path: &key[slash + 1..] });
            }
        }
        None
    }

    /// Turns the path of a Zarr folder's metadata into `NAME.zarr`, so that patterns can match the folder by its
    /// extension, and records that name for `open`. Any other path is unchanged. `prefix` is the key of the enclosing
    /// archive with a `/`, or is empty.
    fn zarr_folder_as_file(&self, prefix: &str, path: String) -> String {
        if !is_zarr_marker(file_name_of(&path)) {
            return path;
        }
        let folder = match folder_of(&path).trim_end_matches('/') {
            "" => self.name_of_top(prefix),
            folder => folder.to_owned(),
        };
        let file = if extension(&folder) == "zarr" { folder } else { format!("{folder}.zarr") };
        lock(&self.discovered).zarr_markers.insert(format!("{prefix}{file}"), format!("{prefix}{path}"));
        file
    }

    /// The name for a Zarr folder that is the whole source, or the whole archive at `prefix`.
    fn name_of_top(&self, prefix: &str) -> String {
        let mut path = match prefix {
            "" => self.source.name(),
            archive => archive.trim_end_matches('/').trim_end_matches(".zip").to_owned(),
        };
        // A path such as `.` has a name only once it is absolute.
        if let Ok(absolute) = std::path::absolute(&path) {
            path = absolute.to_string_lossy().into_owned();
        }
        file_name_of(path.trim_end_matches('/')).to_owned()
    }

    /// Opens the Zarr folder whose metadata is at `marker_key` as if it were a file.
    fn open_zarr_folder(&self, marker_key: &str) -> Result<Arc<dyn Blob>> {
        let metadata = self.open(marker_key)?;
        let name = metadata.name().rsplit_once(['/', '\\']).map_or(".", |(folder, _)| folder).to_owned();
        let root = ZarrRoot { source: Arc::new(self.clone()), marker_key: marker_key.into() };
        Ok(Arc::new(ZarrFolder { name, metadata, root }))
    }

    /// Opens the files of the array or the tree of arrays at `key`. The key of a Zarr metadata file opens that file's
    /// whole folder.
    pub(crate) fn open_file_set(&self, key: &str) -> Result<crate::FileSet> {
        if is_zarr_marker(file_name_of(key)) {
            return Ok(self.open_zarr_folder(key)?.into());
        }
        crate::FileSet::open(Arc::new(self.clone()), &[key.to_owned()])
    }
}

impl Source for Archives {
    fn name(&self) -> String {
        self.source.name()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        match self.member_key(folder) {
            Some(member) => Ok(member.index.children(member.path)),
            None => self.source.children(folder),
        }
    }

    fn keys(&self) -> Result<Vec<String>> {
        Ok(self.source.keys()?.into_iter().map(|key| self.zarr_folder_as_file("", key)).collect())
    }

    fn pin(&self, keys: &[String]) -> Result<()> {
        self.source.pin(keys)
    }

    fn require_unchanged(&self, folder: &str) -> Result<()> {
        self.source.require_unchanged(folder)
    }

    fn is_partial(&self) -> bool {
        self.source.is_partial()
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let marker_key = lock(&self.discovered).zarr_markers.get(key).cloned();
        if let Some(marker_key) = marker_key {
            return self.open_zarr_folder(&marker_key);
        }
        match self.member_key(key) {
            Some(member) => member.index.open(self.open(member.archive_key)?, member.path),
            None => self.open_outermost(key),
        }
    }
}

/// A Zarr folder presented as a file. Its bytes are those of the folder's metadata.
struct ZarrFolder {
    name: String,
    metadata: Arc<dyn Blob>,
    root: ZarrRoot,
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

    fn zarr_root(&self) -> Option<&ZarrRoot> {
        Some(&self.root)
    }
}
