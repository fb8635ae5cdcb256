//! Sound files with a few bytes changed, through every parser of ours.

use std::panic::catch_unwind;

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use crate::fixtures::fixture;
use crate::parsers;

const MUTATIONS_OF_EACH: usize = 120;

fn mutated(seed: &[u8], rng: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    let mut below = |len: usize| rng.next_u32() as usize % len;
    for _ in 0..=below(3) {
        let at = below(bytes.len());
        match below(8) {
            0 => bytes.truncate(at + 1),
            1 => drop(bytes.splice(at..at, *b"99999999999")),
            2 | 3 => bytes[at] = b"\0\xff-0[{\"\n"[below(8)],
            _ => bytes[at] ^= 1 << below(8),
        }
    }
    bytes
}

#[test]
fn no_parser_panics() {
    for (name, parser) in parsers::ALL {
        let seeds = Vec::from_iter(fixture("seeds").join(name).read_dir().unwrap().map(|entry| entry.unwrap().path()));
        assert!(!seeds.is_empty());
        for path in seeds {
            let seed = std::fs::read(&path).unwrap();
            let mut rng = ChaCha8Rng::seed_from_u64(1);
            parser(&seed);
            for _ in 0..MUTATIONS_OF_EACH {
                let bytes = mutated(&seed, &mut rng);
                assert!(catch_unwind(|| parser(&bytes)).is_ok(), "{}: {}", path.display(), bytes.escape_ascii());
            }
        }
    }
}
