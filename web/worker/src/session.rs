//! The open source, and what has been opened within it.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use lru::LruCache;
use patchlens_dataset::display::Layer;
use patchlens_formats::browse::{Browser, Content, Details};
use patchlens_formats::hdf5::reader::{self, PACK};
use patchlens_formats::{Archives, Numbers};
use patchlens_view::protocol::{Origin, Subject};
use patchlens_view::session::Session;

use crate::samples::Samples;
use crate::{Failure, Result, bytes};

const KEPT: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

pub(crate) struct Opened {
    pub(crate) session: Session,
    pub(crate) browser: Browser,
    /// They are found only when they are first wanted, as that may take long and the Files tab needs none.
    samples: Shared<LocalBoxFuture<'static, Result<Rc<Samples>>>>,
    pub(crate) layers: RefCell<LruCache<Subject, Rc<[Layer]>>>,
    nodes: RefCell<LruCache<(String, bool), Rc<Details>>>,
}

impl Opened {
    /// `None` if there is nothing to open.
    pub(crate) async fn open(origin: Origin) -> Result<Option<Rc<Self>>> {
        let Some((session, source)) = bytes::open(origin).await? else { return Ok(None) };
        let archives = Archives::new(source);
        let samples =
            Samples::open(archives.clone(), session.clone()).map(|samples| samples.map(Rc::new)).boxed_local().shared();
        let (layers, nodes) = (LruCache::new(KEPT).into(), LruCache::new(KEPT).into());
        Ok(Some(Rc::new(Self { session, browser: Browser::new(archives, reader::open), samples, layers, nodes })))
    }

    pub(crate) async fn samples(&self) -> Result<Rc<Samples>> {
        self.samples.clone().await
    }

    pub(crate) fn node(&self, address: &str, as_labels: bool) -> Result<Rc<Details>> {
        let open = || self.browser.open(address, as_labels).map(Rc::new);
        Ok(self.nodes.borrow_mut().try_get_or_insert((address.into(), as_labels), open)?.clone())
    }

    pub(crate) fn numbers(&self, address: &str, as_labels: bool) -> Result<Numbers> {
        match &self.node(address, as_labels)?.content {
            Ok(Content::Numbers(numbers)) => Ok(numbers.clone()),
            Ok(Content::Picture(picture)) => Ok(Numbers::plain(picture.clone())),
            Ok(_) => Err(Failure(format!("{address} holds no numbers"))),
            Err(error) => Err(Failure(error.to_string())),
        }
    }

    /// Gives `patchlens pack` its arguments where a message names it: for the whole source, or for the file that an
    /// address lies in, which `mirrors` takes as a tree.
    pub(crate) fn advise(&self, message: &str, address: Option<&str>, mirrors: bool) -> String {
        let Session { name, source, is_file, .. } = &self.session;
        let file = address.map(|address| address.rsplit_once("//").map_or(address, |(file, _)| file));
        let file = file.map(|file| {
            file.rsplit_once('/').filter(|(_, name)| Browser::is_marker(name)).map_or(file, |(folder, _)| folder)
        });
        let file = file.filter(|file| !Browser::is_marker(file));
        let (input, before) = match file.map(|file| (file, file.rsplit_once("//"))) {
            Some((_, Some((_, member)))) => (member.to_owned(), "extracting it and running "),
            Some((file, None)) if !is_file => (format!("{}/{file}", source.trim_end_matches('/')), ""),
            _ => (source.clone(), ""),
        };
        let stem = file.unwrap_or(name).rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or("");
        let output = if input.ends_with(".zarr") { format!("{stem}-packed.zarr") } else { format!("{stem}.zarr") };
        let layout = if file.is_some() && mirrors { &["--layout", "tree"][..] } else { &[] };
        let words =
            shlex::try_join([&["patchlens", "pack", &input, "-o", &output], layout].concat()).unwrap_or_default();
        message.replace(PACK, &format!("{before}`{words}`"))
    }
}
