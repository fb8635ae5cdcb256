//! The bytes that have been fetched, within a budget.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use lru::LruCache;
use serde::{Deserialize, Serialize};

const BUDGET_BYTES: usize = 96 << 20;

/// What one worker passes on to the others: runs up to the first size, and so much in all.
const PASSED_BYTES: (usize, usize) = (2 << 20, 8 << 20);

/// A run stays in the cache for as long as it is held.
pub(crate) type Run = Rc<[u8]>;

pub(super) struct Cache {
    files: HashMap<Rc<str>, File>,
    runs: LruCache<(Rc<str>, u64), Run>,
    size_bytes: usize,
}

#[derive(Default)]
pub(super) struct File {
    pub(super) size_bytes: Option<u64>,
    pub(super) is_missing: bool,
    /// What the last read that nobody foresaw fetched.
    pub(super) last: Range<u64>,
    /// Where each run ends, by its start.
    ends: BTreeMap<u64, u64>,
    longest: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    files: Vec<(String, Option<u64>, bool)>,
    runs: Vec<(String, u64, Vec<u8>)>,
}

impl Default for Cache {
    fn default() -> Self {
        Self { files: HashMap::new(), runs: LruCache::unbounded(), size_bytes: 0 }
    }
}

impl Cache {
    pub(super) fn file(&mut self, url: &str) -> &mut File {
        self.files.entry(url.into()).or_default()
    }

    pub(super) fn insert(&mut self, url: &str, offset: u64, bytes: &[u8]) -> Run {
        let key = (Rc::<str>::from(url), offset);
        if let Some(run) = self.runs.get(&key).filter(|run| run.len() >= bytes.len()) {
            return run.clone();
        }
        let (file, run) = (self.file(url), Run::from(bytes));
        file.ends.insert(offset, offset + run.len() as u64);
        file.longest = file.longest.max(run.len() as u64);
        self.size_bytes += run.len();
        self.size_bytes -= self.runs.put(key, run.clone()).map_or(0, |old| old.len());
        // A few tries for each new run keep up, even when many are held.
        for _ in 0..64 {
            let Some((key, old)) = (self.size_bytes > BUDGET_BYTES).then(|| self.runs.pop_lru()).flatten() else {
                break;
            };
            if Rc::strong_count(&old) > 1 {
                self.runs.put(key, old);
            } else {
                self.size_bytes -= old.len();
                self.file(&key.0).ends.remove(&key.1);
            }
        }
        run
    }

    /// The runs that cover as much of `range` as the file has, each with its offset.
    pub(super) fn find(&mut self, url: &str, range: &Range<u64>) -> Option<Vec<(u64, Run)>> {
        let (url, file) = self.files.get_key_value(url)?;
        let (mut found, mut at) = (Vec::new(), range.start);
        while !file.is_missing && at < range.end.min(file.size_bytes.unwrap_or(u64::MAX)) {
            let (&offset, &end) = file.ends.range(at.saturating_sub(file.longest)..=at).rfind(|(_, end)| **end > at)?;
            found.push((offset, self.runs.get(&(url.clone(), offset))?.clone()));
            at = end;
        }
        Some(found)
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let mut total = 0;
        let runs = self.runs.iter().filter(|(_, run)| run.len() <= PASSED_BYTES.0).take_while(|(_, run)| {
            total += run.len();
            total <= PASSED_BYTES.1
        });
        Snapshot {
            files: self.files.iter().map(|(url, file)| (url.to_string(), file.size_bytes, file.is_missing)).collect(),
            runs: runs.map(|((url, offset), run)| (url.to_string(), *offset, run.to_vec())).collect(),
        }
    }

    pub(super) fn learn(&mut self, snapshot: Snapshot) {
        for (url, size_bytes, is_missing) in snapshot.files {
            let file = self.file(&url);
            (file.size_bytes, file.is_missing) = (file.size_bytes.or(size_bytes), is_missing);
        }
        snapshot.runs.into_iter().rev().for_each(|(url, offset, bytes)| drop(self.insert(&url, offset, &bytes)));
    }
}
