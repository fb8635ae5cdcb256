//! Packing changes no byte that a recipe gives, whatever the codec and however many threads read the store.

use std::sync::Arc;

use patchlens_dataset::{Base, Dataset, Opened};
use patchlens_formats::zarr::Codec;
use patchlens_pack::{Existing, Options, Output, libhdf5, samples};

use crate::fixtures::{files_at, fixture, store_at};
use crate::same_bytes;

#[test]
fn bytes_are_the_same_with_any_codec_and_on_any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store");
    for name in same_bytes::datasets() {
        let files = Opened::from(Base::Files(Arc::new(files_at(&fixture(name), libhdf5::open))));
        let all_samples = Vec::from_iter(0..files.sample_count());
        for (threads, codec) in [1, 3, 4].into_iter().zip(Codec::ALL) {
            let options = Options {
                output: store.clone(),
                codec: Some(codec),
                existing: Existing::Overwrite,
                ..Options::default()
            };
            let output = Output::open(&fixture(name), options).unwrap();
            samples::SamplesPlan::new(&output, &files, &all_samples, &()).unwrap().run(&()).unwrap();
            same_bytes::check(name, &store_at(&store), threads);
        }
    }
}
