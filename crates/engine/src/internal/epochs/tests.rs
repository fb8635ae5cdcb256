//! The driver under each skip policy, on a dataset in which some samples are made to fail.

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_dataset::facts::FactCache;
use patchlens_dataset::{Dataset, Entry, Error as DatasetError, Field, LayoutChoice, Schema};
use patchlens_formats::Folder;
use patchlens_recipe::Recipe;

use super::{Driver, Pass, Shuffling, SkipPolicy};
use crate::internal::{Hdf5Backend, open_source};
use crate::{Error, Fault, Result};

const SAMPLE_COUNT: usize = 6;

/// The samples `0` to `5`, which all have the fields of one volume of the fixtures.
struct Flaky {
    volumes: Box<dyn Dataset>,
    /// These samples' fields cannot be read, which is their own fault.
    unreadable: Vec<usize>,
    /// This sample's id cannot be read, which is the dataset's fault.
    unlisted: Option<usize>,
}

impl Dataset for Flaky {
    fn name(&self) -> String {
        "flaky".into()
    }

    fn schema(&self) -> &Schema {
        self.volumes.schema()
    }

    fn sample_count(&self) -> usize {
        SAMPLE_COUNT
    }

    fn entry(&self, sample: usize) -> Result<Entry, DatasetError> {
        if self.unlisted == Some(sample) {
            return Err(DatasetError::Unfinished(self.name()));
        }
        Ok(Entry { id: sample.to_string(), ..self.volumes.entry(0)? })
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>, DatasetError> {
        if self.unreadable.contains(&sample) {
            return Err(DatasetError::Sample { id: sample.to_string(), cause: "the file is cut short".into() });
        }
        self.volumes.field(0, name)
    }

    fn categories(&self, column: usize) -> Result<Arc<[String]>, DatasetError> {
        self.volumes.categories(column)
    }

    fn facts(&self) -> &FactCache {
        self.volumes.facts()
    }
}

fn driver(skip_policy: SkipPolicy, unreadable: &[usize], unlisted: Option<usize>) -> Driver<'static> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/volumes.zarr");
    let source = Arc::new(Folder::open(path.as_ref()).unwrap());
    let volumes = open_source(source, LayoutChoice::Own, Hdf5Backend::InPlace).unwrap().into_dataset();
    let dataset: Box<dyn Dataset> = Box::new(Flaky { volumes, unreadable: unreadable.to_vec(), unlisted });
    let recipe = Recipe::parse(&Document::new("recipe", "outputs = [\"image\"]"), &[]).unwrap();
    Driver::new(dataset, recipe, Vec::from_iter(0..SAMPLE_COUNT), 7, skip_policy).unwrap()
}

fn in_pairs() -> Pass {
    let two = NonZeroUsize::new(2).unwrap();
    Pass { batch_size: two, threads: two, ..Pass::default() }
}

/// What a pass gave. Each batch is the ids of its samples, joined.
struct Outcome {
    batches: Vec<String>,
    left_out: Vec<String>,
    error: Option<Error>,
}

fn run(driver: &Driver, pass: Pass) -> Outcome {
    let mut batches = Vec::new();
    let mut left_out = Vec::new();
    let on_left_out = |error: Error| left_out.push(error.sample_id().unwrap().to_owned());
    let result = driver.run(&pass, None, on_left_out, |batch| {
        batches.push(batch.ids.concat());
        Ok::<_, Error>(())
    });
    Outcome { batches, left_out, error: result.err() }
}

#[test]
fn failing_stops_at_the_faulty_sample_without_a_short_batch() {
    let outcome = run(&driver(SkipPolicy::Fail, &[3], None), in_pairs());
    assert_eq!(outcome.batches, ["01"]);
    assert_eq!(outcome.error.unwrap().sample_id(), Some("3"));
}

#[test]
fn leaving_out_closes_the_gaps() {
    let outcome = run(&driver(SkipPolicy::LeaveOut, &[1], None), in_pairs());
    assert_eq!(outcome.batches, ["02", "34", "5"]);
    assert_eq!(outcome.left_out, ["1"]);
    assert!(outcome.error.is_none());
}

#[test]
fn what_is_left_out_does_not_count_towards_the_limit() {
    let outcome = run(&driver(SkipPolicy::LeaveOut, &[1, 4], None), Pass { limit: Some(3), ..in_pairs() });
    assert_eq!(outcome.batches, ["02", "3"]);
    assert_eq!(outcome.left_out, ["1"]);
}

#[test]
fn replacing_keeps_every_batch_whole_and_says_so() {
    let driver = driver(SkipPolicy::Replace, &[1, 4], None);
    let [first, second] = [1, 4].map(|index| driver.example(0, index).unwrap());
    for replacement in [&first, &second] {
        assert!(["0", "2", "3", "5"].contains(&replacement.id.as_str()));
    }
    assert_eq!(first.warnings.last().unwrap().to_string(), "skipped: 1: the file is cut short");

    let outcome = run(&driver, in_pairs());
    assert_eq!(outcome.batches, [format!("0{}", first.id), "23".into(), format!("{}5", second.id)]);
    assert!(outcome.left_out.is_empty());
}

#[test]
fn replacing_fails_if_no_sample_is_sound() {
    let error = driver(SkipPolicy::Replace, &[0, 1, 2, 3, 4, 5], None).example(0, 2).unwrap_err();
    assert_eq!(error.to_string(), "flaky: every sample was skipped; 2: the file is cut short");
    assert_eq!(error.fault(), Fault::Other);
}

#[test]
fn no_policy_skips_a_fault_that_is_not_the_samples_own() {
    for skip_policy in [SkipPolicy::Fail, SkipPolicy::LeaveOut, SkipPolicy::Replace] {
        let outcome = run(&driver(skip_policy, &[], Some(2)), in_pairs());
        assert_eq!(outcome.batches, ["01"]);
        assert_eq!(outcome.error.unwrap().fault(), Fault::Other);
    }
}

#[test]
fn a_rank_takes_its_turns_and_wraps_round() {
    let driver = driver(SkipPolicy::Fail, &[], None);
    let pass = |rank| Pass { rank, world_size: NonZeroU64::new(4).unwrap(), ..in_pairs() };
    let shares = [0, 1, 2, 3].map(|rank| run(&driver, pass(rank)).batches.concat());
    assert_eq!(shares, ["04", "15", "20", "31"]);
}

#[test]
fn a_stream_resumes_within_the_batches_of_a_run() {
    let driver = Arc::new(driver(SkipPolicy::Fail, &[], None));
    let pass = Pass { epoch: 3, shuffling: Shuffling::Shuffled, ..in_pairs() };
    let whole = run(&driver, pass.clone()).batches;
    assert_ne!(whole, ["01", "23", "45"]);

    let stream = driver.stream(Pass { start: 2, ..pass }, NonZeroUsize::MIN, |examples, _| {
        Ok(String::from_iter(examples.into_iter().map(|example| example.id)))
    });
    assert_eq!(Vec::from_iter(stream.batches.iter().map(Result::unwrap)), whole[1..]);
}
