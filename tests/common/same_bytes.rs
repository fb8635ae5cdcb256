//! Seeded recipes against the checksums in the fixtures, which every build must match.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use patchlens_dataset::Dataset;
use patchlens_dataset::document::Document;
use patchlens_recipe::{Epoch, Error, Recipe, Setting};

/// Each is a checksum, a dataset, a recipe and its settings.
fn lines() -> impl Iterator<Item = Vec<&'static str>> {
    include_str!("../fixtures/checksums.txt").lines().map(|line| line.split(' ').collect())
}

pub fn datasets() -> BTreeSet<&'static str> {
    assert!(Recipe::built_in_names().into_iter().all(|name| lines().any(|words| words[2] == name)));
    lines().map(|words| words[1]).collect()
}

pub fn check(name: &str, dataset: &dyn Dataset, threads: usize) {
    assert!(datasets().contains(name));
    for words in lines().filter(|words| words[1] == name) {
        let settings: Vec<Setting> = words[3..].iter().map(|setting| setting.parse().unwrap()).collect();
        let document = Recipe::built_in(words[2])
            .unwrap_or_else(|| Document::new(words[2], include_str!("../fixtures/augment.toml")));
        let epoch = Epoch {
            dataset,
            recipe: &Recipe::parse(&document, &settings).unwrap(),
            samples: &Vec::from_iter(0..dataset.sample_count()),
            seed: 7,
            epoch: 2,
            shuffle: true,
            limit: None,
            skips: false,
            batch_size: NonZeroUsize::new(2).unwrap(),
            threads: NonZeroUsize::new(threads).unwrap(),
            device: None,
        };
        let mut checksum = crc32fast::Hasher::new();
        let timings = epoch.run(&epoch.order().unwrap(), drop, |batch| {
            batch.tensors.values().for_each(|tensor| checksum.update(tensor.bytes()));
            batch.texts.values().flatten().for_each(|text| checksum.update(text.as_bytes()));
            Ok::<_, Error>(())
        });
        timings.unwrap();
        assert_eq!(format!("{:08x}", checksum.finalize()), words[0], "{}", words.join(" "));
    }
}
