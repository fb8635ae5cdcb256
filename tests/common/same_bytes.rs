//! Seeded recipes against the checksums in `tests/fixtures/checksums.txt`, which every build must match.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use patchlens_dataset::Dataset;
use patchlens_dataset::document::Document;
use patchlens_engine::internal::{Driver, Pass, Shuffling, SkipPolicy};
use patchlens_recipe::{Recipe, Setting};

const SEED: u64 = 7;

/// One line of the file.
struct Case {
    line: &'static str,
    checksum: &'static str,
    dataset: &'static str,
    recipe: &'static str,
    settings: Vec<Setting>,
}

fn cases() -> impl Iterator<Item = Case> {
    include_str!("../fixtures/checksums.txt").lines().map(|line| {
        let words = Vec::from_iter(line.split(' '));
        let settings = words[3..].iter().map(|setting| setting.parse().unwrap()).collect();
        Case { line, checksum: words[0], dataset: words[1], recipe: words[2], settings }
    })
}

/// The names of the fixtures that have checksums. Between them they use every built-in recipe.
pub fn datasets() -> BTreeSet<&'static str> {
    assert!(Recipe::built_in_names().into_iter().all(|name| cases().any(|case| case.recipe == name)));
    cases().map(|case| case.dataset).collect()
}

/// Runs an epoch of each recipe that has a checksum for the fixture `name`, which `dataset` holds in some form.
pub fn check(name: &str, dataset: &dyn Dataset, threads: usize) {
    assert!(datasets().contains(name));
    for case in cases().filter(|case| case.dataset == name) {
        let document = Recipe::built_in(case.recipe)
            .unwrap_or_else(|| Document::new(case.recipe, include_str!("../fixtures/augment.toml")));
        let recipe = Recipe::parse(&document, &case.settings).unwrap();
        let samples = Vec::from_iter(0..dataset.sample_count());
        let driver = Driver::new(dataset, recipe, samples, SEED, SkipPolicy::Fail).unwrap();
        let pass = Pass {
            epoch: 2,
            shuffling: Shuffling::Shuffled,
            batch_size: NonZeroUsize::new(2).unwrap(),
            threads: NonZeroUsize::new(threads).unwrap(),
            ..Pass::default()
        };
        let mut checksum = crc32fast::Hasher::new();
        let timings = driver.run(&pass, None, drop, |batch| {
            for tensor in batch.tensors.values() {
                checksum.update(tensor.bytes());
            }
            for text in batch.texts.values().flatten() {
                checksum.update(text.as_bytes());
            }
            Ok::<_, patchlens_engine::Error>(())
        });
        timings.unwrap();
        assert_eq!(format!("{:08x}", checksum.finalize()), case.checksum, "{}", case.line);
    }
}
