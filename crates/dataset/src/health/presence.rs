//! The health check for samples in which a field cannot be read, or is not there.

use indexmap::IndexMap;

use super::checker::{Checker, Flagged};
use super::profile::Profile;

/// Which samples of one split lack an optional field.
#[derive(Default)]
struct SplitPresence {
    sample_count: usize,
    absent: Vec<usize>,
}

/// Checks the field `name`, of which `profiles` has one for each sample.
///
/// A whole split may lack an optional field, as a test set does its labels. If most of a split has the field, lacking
/// it is an error, and otherwise it is a warning.
pub(super) fn check<'a>(checker: &mut Checker, name: &str, profiles: impl Iterator<Item = &'a Profile>) {
    let mut broken = Vec::new();
    let mut missing = Vec::new();
    let mut splits = IndexMap::<&str, SplitPresence>::new();
    for (sample, profile) in profiles.enumerate() {
        let split = splits.entry(checker.split(sample)).or_default();
        split.sample_count += 1;
        match profile {
            Profile::Broken(cause) => broken.push(Flagged::with_detail(sample, cause.clone())),
            Profile::Missing(cause) => missing.push(Flagged::with_detail(sample, cause.clone())),
            Profile::Absent => split.absent.push(sample),
            Profile::Found(_) => {}
        }
    }

    let mut often_absent = Vec::new();
    for SplitPresence { sample_count, absent } in splits.into_values() {
        if 2 * absent.len() < sample_count {
            missing.extend(absent.into_iter().map(Flagged::new));
        } else if absent.len() < sample_count {
            often_absent.extend(absent.into_iter().map(Flagged::new));
        }
    }
    checker.error("undecodable", &format!("`{name}` cannot be read"), broken);
    checker.error("missing", &format!("`{name}` is missing"), missing);
    checker.warning("absent", &format!("there is no `{name}`, which others of their split have"), often_absent);
}
