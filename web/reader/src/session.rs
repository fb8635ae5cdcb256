//! The open source, and what has been opened within it.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use lru::LruCache;
use patchlens_display::Layer;
use patchlens_formats::browse::{Browser, Content, Details};
use patchlens_formats::hdf5::reader::{self, PACK};
use patchlens_formats::{Archives, Numbers, Source, Within};
use patchlens_protocol::session::Session;
use patchlens_protocol::{Origin, SourceInfo, Subject};
use patchlens_view::export;

use crate::runs::Found;
use crate::samples::Samples;
use crate::{Failure, Result, bytes};

const KEPT: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

pub(crate) struct Opened {
    pub(crate) session: Session,
    pub(crate) browser: Browser,
    /// They are found only when they are first wanted, as that may take long and the Files tab needs none.
    samples: Shared<LocalBoxFuture<'static, Result<Rc<Samples>>>>,
    /// All of it, wherever the samples are.
    pub(crate) source: Arc<dyn Source>,
    runs: Shared<LocalBoxFuture<'static, Result<Rc<Found>>>>,
    pub(crate) layers: RefCell<LruCache<Subject, Rc<[Layer]>>>,
    nodes: RefCell<LruCache<(String, bool), Rc<Details>>>,
}

impl Opened {
    /// `None` if there is nothing to open.
    pub(crate) async fn open(origin: Origin, within: Option<String>) -> Result<Option<Rc<Self>>> {
        let Some((session, source)) = bytes::open(origin).await? else { return Ok(None) };
        let (archives, whole) = (Archives::new(source.clone()), source.clone());
        let samples = match within {
            Some(key) => {
                let path = format!("{}/{}", session.source.trim_end_matches('/'), key.trim_end_matches('/'));
                Samples::open(
                    Archives::new(Arc::new(Within::new(source.clone(), &key))),
                    Session { source: path, layout: None, ..session.clone() },
                )
            }
            None => Samples::open(archives.clone(), session.clone()),
        };
        let samples = samples.map(|samples| samples.map(Rc::new)).boxed_local().shared();
        let runs = async move { Found::new(&*whole).await.map(Rc::new) }.boxed_local().shared();
        let (layers, nodes) = (LruCache::new(KEPT).into(), LruCache::new(KEPT).into());
        Ok(Some(Rc::new(Self {
            session,
            browser: Browser::new(archives, reader::open),
            samples,
            source,
            runs,
            layers,
            nodes,
        })))
    }

    /// A store is not listed, which would hold up its first picture.
    pub(crate) fn describe(&self) -> SourceInfo {
        let may_have_runs = !self.session.is_file && !self.session.name.ends_with(".zarr");
        SourceInfo {
            name: self.session.name.clone(),
            has_runs: may_have_runs && patchlens_runs::holds_runs(&*self.source),
        }
    }

    pub(crate) async fn runs(&self) -> Result<Rc<Found>> {
        self.runs.clone().await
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
        let [input, output] = [input, output].map(|path| export::operand(&path));
        let words = export::shell(&[&["patchlens", "pack", &input, "-o", &output], layout].concat());
        message.replace(PACK, &format!("{before}`{words}`"))
    }
}
