//! Gives each load of the page a source of its own, which keeps to the versions of the files that this load first saw.
//!
//! A page remembers headers, indexes and labels, so it must not be sent the bytes of a file that has changed since. It
//! makes up an id when it loads, and puts that into its requests. Loading it again then shows the files as they are now,
//! whatever other tabs are open.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use patchlens_dataset::store::Store;
use patchlens_engine::internal::Location;
use patchlens_formats::{Error, Result, Source};

use crate::report::printing_waits;

/// Each load that is remembered costs memory for every file that it has seen.
const MAX_LOADS: usize = 32;

/// The source that is served.
pub(crate) struct ServedSource {
    /// It answers the requests that name no load, with each file as it is at that moment.
    live: Arc<dyn Source>,
    /// Where to open the source again. A remote one is shared instead, as listing it is slow.
    local_path: Option<PathBuf>,
    globs: Vec<String>,
    loads: Mutex<Loads>,
}

#[derive(Default)]
struct Loads {
    /// The one that was used last comes first.
    recent: VecDeque<PageLoad>,
    forgotten_ids: HashSet<String>,
}

struct PageLoad {
    id: String,
    source: Arc<dyn Source>,
}

impl ServedSource {
    /// `globs` are those that the location was opened with.
    pub(crate) fn new(location: Location, globs: Vec<String>) -> Self {
        let local_path = if location.is_remote { None } else { Some(location.path) };
        Self { live: location.source, local_path, globs, loads: Mutex::default() }
    }

    pub(super) fn is_local(&self) -> bool {
        self.local_path.is_some()
    }

    /// The source for a request that comes from the load with this id, if it names one.
    pub(super) fn for_load(&self, id: Option<&str>) -> Result<Arc<dyn Source>> {
        let (Some(id), Some(path)) = (id, &self.local_path) else { return Ok(self.live.clone()) };
        let mut loads = self.loads.lock().unwrap_or_else(PoisonError::into_inner);
        if loads.forgotten_ids.contains(id) {
            return Err(Error::Other("many other pages have been opened since this one; reload it".into()));
        }
        let position = loads.recent.iter().position(|load| load.id == id);
        let load = match position.and_then(|position| loads.recent.remove(position)) {
            Some(load) => load,
            None => {
                let location = Location::open(path, &self.globs, printing_waits());
                let source = location.map_err(|error| Error::Other(error.message()))?.source;
                // Opening a store pins its segments. The page opens it too, and reports whatever is wrong with it.
                Store::open(source.clone()).ok();
                PageLoad { id: id.into(), source }
            }
        };
        let source = load.source.clone();
        loads.recent.push_front(load);
        if loads.recent.len() > MAX_LOADS
            && let Some(oldest) = loads.recent.pop_back()
        {
            loads.forgotten_ids.insert(oldest.id);
        }
        Ok(source)
    }
}
