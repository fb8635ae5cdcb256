//! Seeded recipes against the checksums in the fixtures, which every build must match.

use std::num::NonZeroUsize;

use patchlens_dataset::Dataset;
use patchlens_recipe::{Epoch, Error, Recipe, Setting};

pub fn check(dataset: &dyn Dataset, threads: usize) {
    let lines: Vec<&str> = include_str!("../fixtures/checksums.txt").lines().collect();
    assert_eq!(lines.len(), 4);
    for (expected, settings) in lines.iter().map(|line| line.split_once(' ').unwrap()) {
        let parsed: Vec<Setting> = settings.split(' ').map(|setting| setting.parse().unwrap()).collect();
        let epoch = Epoch {
            dataset,
            recipe: &Recipe::parse(&Recipe::built_in("volume-patches").unwrap(), &parsed).unwrap(),
            samples: &[0, 1],
            seed: 7,
            epoch: 2,
            shuffle: true,
            limit: None,
            batch_size: NonZeroUsize::new(2).unwrap(),
            threads: NonZeroUsize::new(threads).unwrap(),
            device: None,
        };
        let mut checksum = crc32fast::Hasher::new();
        let timings = epoch.run(|batch| {
            batch.tensors.values().for_each(|tensor| checksum.update(tensor.bytes()));
            Ok::<_, Error>(())
        });
        timings.unwrap();
        assert_eq!(format!("{:08x}", checksum.finalize()), expected, "{settings}");
    }
}
