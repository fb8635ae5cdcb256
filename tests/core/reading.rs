//! Reads: any selection, damaged stores, and forked processes.

use std::sync::{Arc, LazyLock};

use patchlens_compute::{Fresh, Tensor};
use patchlens_dataset::store::Store;
use patchlens_dataset::{Dataset, Field};
use patchlens_formats::{ArrayRead, Fold, Folder, Memory, Region, Selection, Source, read_region};
use proptest::prelude::*;

use crate::fixtures::{files_at, fixture, store_at};
use crate::{same_bytes, seeded};

fn whole(field: &Field) -> patchlens_formats::Result<Tensor> {
    read_region(field.array(), &Region::whole(&field.info().shape))
}

/// Images and masks that are sharded, contiguous and gzipped, each with all its values as float32.
static FIELDS: LazyLock<Vec<(Arc<Field>, Tensor)>> = LazyLock::new(|| {
    let datasets: [&dyn Dataset; 2] =
        [&store_at(&fixture("volumes.zarr")), &files_at(&fixture("volumes"), patchlens_formats::hdf5::reader::open)];
    let fields = datasets.into_iter().flat_map(|dataset| {
        [(0, "image"), (1, "image"), (1, "mask")].map(|(sample, name)| dataset.field(sample, name))
    });
    fields
        .map(|field| field.unwrap().unwrap())
        .map(|field| (field.clone(), whole(&field).unwrap().cast(patchlens_compute::DType::Float32)))
        .collect()
});

static STORE_FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let root = fixture("volumes.zarr");
    let paths = walkdir::WalkDir::new(&root)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    paths
        .map(|entry| {
            (entry.path().strip_prefix(&root).unwrap().display().to_string(), std::fs::read(entry.path()).unwrap())
        })
        .collect()
});

/// Everything that a run or the viewer would read at full resolution.
fn read_everything(source: Memory) -> Result<Vec<Tensor>, Box<dyn std::error::Error>> {
    let store = Store::open(Arc::new(source))?.ok_or("not a store")?;
    let mut tensors = Vec::new();
    for (sample, name) in (0..store.sample_count().min(2)).flat_map(|sample| [(sample, "image"), (sample, "mask")]) {
        store.entry(sample)?;
        store.statistics(sample, name)?;
        tensors.push(whole(&*store.field(sample, name)?.ok_or("no field")?)?);
    }
    Ok(tensors)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_selection_is_what_indexing_gives(
        which in 0..6usize,
        origin in [-9..72i64, -9..68i64, -3..10i64],
        shape in [1..40usize, 1..40usize, 1..12usize],
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
        fold in prop_oneof![Just(None), Just(Some(Fold::Any)), Just(Some(Fold::FirstSet))],
    ) {
        let (field, values) = &FIELDS[which];
        let rank = values.shape().len();
        let fold = fold.filter(|_| rank == 4);
        let selection = Selection {
            origin: [&origin[..], &[0]].concat()[..rank].to_vec(),
            shape: [&shape[..], &[6]].concat()[..rank].to_vec(),
            order: order.into_iter().filter(|&axis| axis < if fold.is_some() { 3 } else { rank }).collect(),
            fold: fold.map(|fold| (3, fold)),
        };
        let got = ArrayRead::plan(field.array(), &selection).unwrap().load(&Fresh).unwrap().cast(values.dtype());

        let got = got.view::<f32>();
        let values = values.view::<f32>();
        for (index, &value) in got.indexed_iter() {
            let mut at = selection.origin.clone();
            selection.order.iter().enumerate().for_each(|(n, &axis)| at[axis] += index[n] as i64);
            let get = |channel: i64| {
                let at: Vec<usize> = at.iter().zip([0, 0, 0, channel]).map(|(at, more)| (at + more) as usize).collect();
                values.get(at.as_slice()).copied().unwrap_or(0.0)
            };
            let first_set = || (0..6).find(|&channel| get(channel) != 0.0).map_or(0.0, |channel| channel as f32 + 1.0);
            prop_assert_eq!(value, fold.map_or_else(|| get(0), |fold| if fold == Fold::Any { first_set().min(1.0) } else { first_set() }));
        }
    }

    #[test]
    fn a_flipped_bit_anywhere_in_a_shard_is_an_error_that_names_it(file: prop::sample::Index, bit: prop::sample::Index) {
        let mut files = STORE_FILES.clone();
        let is_read = |key: &str| key.contains("/0/c.") && key.contains("samples/") || key.contains("ids/data/c.");
        let mut shards: Vec<_> = files.iter_mut().filter(|(key, _)| is_read(key)).collect();
        let (key, bytes) = shards.swap_remove(file.index(shards.len()));
        let key = key.clone();
        let bit = bit.index(8 * bytes.len());
        bytes[bit / 8] ^= 1 << (bit % 8);
        let message = read_everything(files.into_iter().collect()).unwrap_err().to_string();
        prop_assert!(message.starts_with(&key) && message.contains("checksum"), "{}", message);
    }

    #[test]
    fn damaged_metadata_is_never_a_panic(in_root: bool, position: prop::sample::Index, byte in prop::sample::select(&b"0123456789-e\"xc,"[..])) {
        let mut files = STORE_FILES.clone();
        let (_, bytes) = files.iter_mut().find(|(key, _)| key == if in_root { "zarr.json" } else { "segments/0/zarr.json" }).unwrap();
        let digits: Vec<usize> = (0..bytes.len()).filter(|&n| bytes[n].is_ascii_digit() || b"xyz".contains(&bytes[n])).collect();
        bytes[*position.get(&digits)] = byte;
        // The checksums are made to fit, so that the damage gets past them.
        let checksum = patchlens_formats::zarr::checksum(bytes);
        let (_, root) = files.iter_mut().find(|(key, _)| key == "zarr.json").unwrap();
        if let Ok(mut metadata) = serde_json::from_slice::<serde_json::Value>(root) {
            metadata.pointer_mut("/attributes/patchlens/checksum").map(serde_json::Value::take);
            if let Some(stated) = metadata.pointer_mut("/attributes/patchlens/segments/0/checksum").filter(|_| !in_root) {
                *stated = checksum.into();
            }
            *root = metadata.to_string().into_bytes();
        }
        let outcome = read_everything(files.into_iter().collect());
        prop_assert!(outcome.err().is_none_or(|error| !error.to_string().is_empty()));
    }
}

#[test]
fn a_missing_or_truncated_shard_is_not_zeros() {
    let shard = "segments/0/samples/train_1/image/labels/mask/0/c.0.0.0.0";
    assert!(read_everything(STORE_FILES.iter().cloned().collect()).is_ok());
    let without = STORE_FILES.iter().filter(|(key, _)| key != shard).cloned().collect();
    assert_eq!(
        read_everything(without).unwrap_err().to_string(),
        format!("{shard}: the shard is missing; restore it, or pack again with --overwrite")
    );
    let cut =
        |(key, bytes): &(String, Vec<u8>)| (key.clone(), bytes[..bytes.len() - usize::from(key == shard)].to_vec());
    let message = read_everything(STORE_FILES.iter().map(cut).collect()).unwrap_err().to_string();
    assert!(message.starts_with(shard) && message.contains("truncated"), "{message}");
}

#[test]
fn a_key_cannot_leave_its_folder() {
    let folder = Folder::open(&fixture("volumes")).unwrap();
    assert!(folder.open("train/train_1.im").is_ok());
    for key in ["../checksums.txt", "train/../../checksums.txt", fixture("checksums.txt").to_str().unwrap()] {
        assert!(folder.open(key).is_err(), "{key}");
    }
}

#[cfg(unix)]
#[test]
#[expect(unsafe_code, reason = "FFI")]
fn patches_are_read_in_a_process_forked_after_a_read() {
    // Only the forking thread lives on in a child, so this runs where no other test can be holding a lock.
    const ALONE: &str = "PATCHLENS_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output =
            command.args(["--exact", std::thread::current().name().unwrap()]).env(ALONE, "1").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    }
    let store = store_at(&fixture("volumes.zarr"));
    same_bytes::check("volumes", &store, 3);
    // SAFETY: the child runs only the check and then exits, and the alarm ends it if it hangs.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let check =
                std::panic::AssertUnwindSafe(|| [1, 3].map(|threads| same_bytes::check("volumes", &store, threads)));
            libc::_exit(std::panic::catch_unwind(check).is_err().into());
        }
        let mut status = -1;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status
    };
    assert_eq!(status, 0);
}
