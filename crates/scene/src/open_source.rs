//! The source that the page has opened, and what has been opened within it: samples, training runs, and the nodes of
//! the Files tab.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use lru::LruCache;
use patchlens_display::Layer;
use patchlens_formats::browse::{Browser, Details, NodeValue};
use patchlens_formats::{Archives, NumericArray, PixelValues, Source, Subtree, hdf5};
use patchlens_protocol::session::Session;
use patchlens_protocol::{SourceInfo, Subject};

use crate::failure::{Failure, Result};
use crate::fetcher::Fetcher;
use crate::runs::TrainingRuns;
use crate::samples::Samples;

/// The capacity of the cache of scenes, and also of the cache of nodes.
const MAX_CACHED: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

/// Something that is opened when it is first awaited, and only once.
pub(crate) type Lazy<T> = Shared<LocalBoxFuture<'static, Result<T>>>;

/// A source that has been connected to, and the options that came with it.
pub struct Connection {
    pub session: Session,
    pub source: Arc<dyn Source>,
}

/// What a node of the Files tab is opened for. As labels, an image with a palette gives its indices and not its
/// colours.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum NodeUse {
    Image,
    Labels,
}

#[derive(PartialEq, Eq, Hash)]
struct NodeKey {
    address: String,
    used_as: NodeUse,
}

pub(crate) struct OpenSource {
    pub(crate) session: Session,
    pub(crate) fetcher: Rc<dyn Fetcher>,
    /// All of the source as a tree, wherever in it the samples are.
    pub(crate) browser: Browser,
    /// The layers of the scenes that were last shown.
    pub(crate) scenes: RefCell<LruCache<Subject, Rc<[Layer]>>>,
    files: Arc<dyn Source>,
    /// This is lazy because finding the samples may be slow, and the Files tab does not need them.
    samples: Lazy<Rc<Samples>>,
    runs: Lazy<Rc<TrainingRuns>>,
    nodes: RefCell<LruCache<NodeKey, Rc<Details>>>,
}

impl OpenSource {
    /// `samples_key` names the folder or file that the samples are in. `None` means the whole source.
    pub(crate) fn new(connection: Connection, samples_key: Option<&str>, fetcher: Rc<dyn Fetcher>) -> Self {
        let Connection { session, source: files } = connection;
        let archives = Archives::new(files.clone());
        let finding_samples = match samples_key {
            None => Samples::open(archives.clone(), session.clone(), fetcher.clone()),
            Some(key) => {
                let part = Archives::new(Arc::new(Subtree::new(files.clone(), key)));
                let path = format!("{}/{}", session.source.trim_end_matches('/'), key.trim_end_matches('/'));
                Samples::open(part, Session { source: path, layout: None, ..session.clone() }, fetcher.clone())
            }
        };
        let finding_runs = TrainingRuns::open(files.clone(), session.source.clone(), fetcher.clone());
        Self {
            session,
            fetcher,
            browser: Browser::new(archives, hdf5::reader::open),
            scenes: LruCache::new(MAX_CACHED).into(),
            files,
            samples: finding_samples.map(|samples| samples.map(Rc::new)).boxed_local().shared(),
            runs: finding_runs.map(|runs| runs.map(Rc::new)).boxed_local().shared(),
            nodes: LruCache::new(MAX_CACHED).into(),
        }
    }

    pub(crate) fn describe(&self) -> SourceInfo {
        // A store is not searched for runs, as listing it would hold up its first picture.
        let may_have_runs = !self.session.is_file && !self.session.name.ends_with(".zarr");
        let has_runs = may_have_runs && patchlens_runs::holds_runs(&*self.files);
        SourceInfo { name: self.session.name.clone(), has_runs }
    }

    pub(crate) async fn samples(&self) -> Result<Rc<Samples>> {
        self.samples.clone().await
    }

    pub(crate) async fn runs(&self) -> Result<Rc<TrainingRuns>> {
        self.runs.clone().await
    }

    /// Opens a node of the Files tab.
    pub(crate) fn node(&self, address: &str, used_as: NodeUse) -> Result<Rc<Details>> {
        let key = NodeKey { address: address.into(), used_as };
        let pixel_values = match used_as {
            NodeUse::Image => PixelValues::Colours,
            NodeUse::Labels => PixelValues::Ids,
        };
        let open = || self.browser.details(address, pixel_values).map(Rc::new);
        Ok(self.nodes.borrow_mut().try_get_or_insert(key, open)?.clone())
    }

    /// The array of numbers, or the decoded image, that a node holds.
    pub(crate) fn numbers(&self, address: &str, used_as: NodeUse) -> Result<NumericArray> {
        match &self.node(address, used_as)?.content {
            Ok(NodeValue::Numbers(numbers)) => Ok(numbers.clone()),
            Ok(NodeValue::Picture(picture)) => Ok(picture.as_numbers()),
            Ok(_) => Err(Failure::new(format!("{address} holds no numbers"))),
            Err(error) => Err(Failure(error.message())),
        }
    }
}
