//! Which classes a whole sample has, against which the sampler judges its patches.

use std::cell::RefCell;
use std::num::NonZeroUsize;

use lru::LruCache;
use patchlens_dataset::Field;
use patchlens_dataset::statistics::Statistics;
use patchlens_protocol::SampleClasses;

use super::open::Samples;
use crate::failure::Result;

/// Labels that are not in a store are read whole if they are no larger than this.
const MAX_SEARCHED_BYTES: u64 = 256 << 20;

/// Labels with more ids than this, and no names for them, are taken to mark instances.
const MAX_UNNAMED_CLASSES: usize = 256;

const MAX_CACHED: NonZeroUsize = NonZeroUsize::new(4096).expect("it is not zero");

#[derive(PartialEq, Eq, Hash)]
struct FieldKey {
    sample: usize,
    name: String,
}

/// The classes of the fields that were searched last, as each edit of the recipe asks for them again.
pub(crate) struct ClassCache(RefCell<LruCache<FieldKey, SampleClasses>>);

impl Default for ClassCache {
    fn default() -> Self {
        Self(LruCache::new(MAX_CACHED).into())
    }
}

/// The classes of `field`, which is the labels called `name` of a sample.
pub(crate) fn of_sample(samples: &Samples, sample: usize, name: &str, field: &Field) -> Result<SampleClasses> {
    let key = FieldKey { sample, name: name.into() };
    let mut cache = samples.class_cache.0.borrow_mut();
    Ok(cache.try_get_or_insert(key, || search(samples, sample, name, field))?.clone())
}

fn search(samples: &Samples, sample: usize, name: &str, field: &Field) -> Result<SampleClasses> {
    let statistics = match samples.store() {
        Some(store) if store.has_current_index(sample, name)? => store.statistics(sample, name)?,
        _ if field.info().size_bytes() > MAX_SEARCHED_BYTES => return Ok(SampleClasses::TooLargeToSearch),
        _ => Statistics::of_labels(field)?,
    };
    let ids: Vec<i64> = statistics.classes.into_iter().map(|(id, _)| id).collect();
    Ok(names(field, &ids).map_or(SampleClasses::Instances, SampleClasses::Known))
}

/// The names of some ids of a field, without its background and its invalid id. It is `None` if they mark instances.
pub(crate) fn names(field: &Field, ids: &[i64]) -> Option<Vec<String>> {
    if field.meaning.classes.is_empty() && ids.len() > MAX_UNNAMED_CLASSES {
        return None;
    }
    let is_class = |id: i64| {
        if field.is_one_hot() { id != 1 || !field.meaning.background } else { Some(id as f64) != field.invalid() }
    };
    Some(ids.iter().filter(|&&id| is_class(id)).map(|&id| field.class_name(id)).collect())
}
