//! Stands in for the page and the browser: it encodes requests, decodes responses, and has files that must be fetched.

use std::any::Any;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, poll_fn, ready};
use patchlens_formats::{Blob, Child, Error, Extent, Folder, Result, Source};
use patchlens_protocol::session::{Session, TomlFile};
use patchlens_protocol::{Answer, Fact, PatchJob, RecipeChoice, Request, Subject};
use patchlens_scene::transfer::CachedBytes;
use patchlens_scene::{CacheLookup, Connection, Fetcher, Responder};

pub const FIRST_SAMPLE: Subject = Subject::Sample { number: 0, time: 0 };

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(path)
}

/// The first example of the first sample.
pub fn first_example() -> PatchJob {
    PatchJob {
        source_number: 0,
        sample: 0,
        recipe: RecipeChoice::default(),
        seed: 0,
        epoch: 0,
        draw_number: 0,
        pinned_origin: None,
        inspected: None,
    }
}

pub fn recipe_with(key: &str, value: &str) -> RecipeChoice {
    RecipeChoice { settings: vec![(key.into(), value.into())], ..RecipeChoice::default() }
}

/// Each fact as `name: value`.
pub fn lines(facts: &[Fact]) -> Vec<String> {
    facts.iter().map(|fact| format!("{}: {}", fact.name, fact.value)).collect()
}

pub fn floats(buffer: &[u8]) -> Vec<f32> {
    buffer.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}

/// A reply, and the buffers that came with it.
pub struct Received<Reply> {
    pub reply: Reply,
    pub buffers: Vec<Vec<u8>>,
}

pub struct Viewer {
    responder: Responder,
    pub network: Arc<Mutex<Network>>,
}

impl Viewer {
    /// The files of `version-1`, with its recipe.
    pub fn of_files() -> Self {
        Self::of_version_1("files")
    }

    /// The files of `version-1`, and then the store of the same samples.
    pub fn of_files_and_store() -> [Self; 2] {
        ["files", "store.zarr"].map(Self::of_version_1)
    }

    fn of_version_1(folder: &str) -> Self {
        let text = std::fs::read_to_string(fixture("version-1/recipe.toml")).unwrap();
        let files = Folder::open(&fixture("version-1").join(folder)).unwrap();
        Self::new(folder, Arc::new(files), Some(TomlFile { name: "recipe.toml".into(), text }))
    }

    pub fn of_fixture(name: &str) -> Self {
        Self::new(name, Arc::new(Folder::open(&fixture(name)).unwrap()), None)
    }

    pub fn new(name: &str, files: Arc<dyn Source>, recipe: Option<TomlFile>) -> Self {
        let network = Arc::<Mutex<Network>>::default();
        let session = Session { name: name.into(), source: name.into(), recipe, ..Session::default() };
        let connection = Connection { session, source: Arc::new(RemoteFiles { files, network: network.clone() }) };
        let fetcher = Rc::new(SlowFetcher { network: network.clone() });
        Self { responder: Responder::new(ready(Ok(Some(connection))).boxed_local(), None, fetcher), network }
    }

    pub fn try_ask<R: Request>(&self, request: R) -> Answer<Received<R::Reply>> {
        let response = pollster::block_on(self.responder.answer(request.into()));
        let answer: Answer<R::Reply> = postcard::from_bytes(&response.answer).unwrap();
        let buffers = response.buffers.iter().map(|buffer| buffer.bytes().to_vec()).collect();
        Ok(Received { reply: answer?, buffers })
    }

    pub fn ask<R: Request>(&self, request: R) -> R::Reply {
        self.try_ask(request).unwrap().reply
    }

    /// The message with which a request fails.
    pub fn error_of<R: Request>(&self, request: R) -> String {
        self.try_ask(request).err().expect("the request should fail")
    }
}

/// What has crossed between the files and the responder.
#[derive(Default)]
pub struct Network {
    pub state: NetworkState,
    pub fetched: Vec<FetchedRange>,
    /// The bytes that were read without being fetched first, for which a worker would have blocked.
    pub unplanned_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub enum NetworkState {
    #[default]
    Working,
    Down,
    /// Fetches seem to work, and bring nothing.
    LosingBytes,
}

pub struct FetchedRange {
    file: String,
    range: Range<u64>,
}

impl Network {
    fn has(&self, file: &str, range: &Range<u64>) -> bool {
        let covers = |fetched: &FetchedRange| fetched.range.start <= range.start && range.end <= fetched.range.end;
        self.fetched.iter().any(|fetched| fetched.file == file && covers(fetched))
    }
}

struct RemoteFiles {
    files: Arc<dyn Source>,
    network: Arc<Mutex<Network>>,
}

impl Source for RemoteFiles {
    fn name(&self) -> String {
        self.files.name()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        self.files.children(folder)
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        Ok(Arc::new(RemoteFile { key: key.into(), file: self.files.open(key)?, network: self.network.clone() }))
    }
}

struct RemoteFile {
    key: String,
    file: Arc<dyn Blob>,
    network: Arc<Mutex<Network>>,
}

impl Blob for RemoteFile {
    fn name(&self) -> &str {
        &self.key
    }

    fn size_bytes(&self) -> Result<u64> {
        self.file.size_bytes()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut network = self.network.lock().unwrap();
        if !network.has(&self.key, &(offset..offset + buffer.len() as u64)) {
            network.unplanned_bytes += buffer.len();
        }
        self.file.read_at(offset, buffer)
    }
}

struct SlowFetcher {
    network: Arc<Mutex<Network>>,
}

impl SlowFetcher {
    fn finish_fetching(&self, extents: Vec<Extent>) -> Result<Vec<CachedBytes>> {
        let mut network = self.network.lock().unwrap();
        for Extent { blob, range } in extents {
            match network.state {
                NetworkState::Working => network.fetched.push(FetchedRange { file: blob.name().into(), range }),
                NetworkState::Down => return Err(Error::unreachable(blob.name(), "the server is down")),
                NetworkState::LosingBytes => {}
            }
        }
        Ok(Vec::new())
    }
}

impl Fetcher for SlowFetcher {
    fn look_up(&self, extents: &mut dyn Iterator<Item = &Extent>) -> CacheLookup {
        let is_missing = |extent: &Extent| {
            let is_remote = (&*extent.blob as &dyn Any).is::<RemoteFile>();
            is_remote && !self.network.lock().unwrap().has(extent.blob.name(), &extent.range)
        };
        CacheLookup { pinned: Vec::new(), missing: extents.map(Extent::outermost).filter(is_missing).collect() }
    }

    fn fetch_missing(&self, missing: Vec<Extent>) -> LocalBoxFuture<'_, Result<Vec<CachedBytes>>> {
        self.yield_now().map(|()| self.finish_fetching(missing)).boxed_local()
    }

    /// Is pending when it is first polled.
    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        let mut has_waited = false;
        let waiting = poll_fn(move |context| {
            if has_waited {
                return Poll::Ready(());
            }
            has_waited = true;
            context.waker().wake_by_ref();
            Poll::Pending
        });
        waiting.boxed_local()
    }

    fn export_cache(&self) -> Vec<u8> {
        b"the cache".into()
    }
}
