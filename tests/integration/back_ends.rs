//! Our own HDF5 reader, which the browser uses, against libhdf5: every dataset must have the same values in both.
//!
//! `HDF5_FOLDER` names a folder of other files to try than the fixtures. Our reader may refuse a dataset only if that
//! folder's list expects it to: `EXPECTED_REFUSALS` names a file with a line `FILE: /PATH` for each such dataset.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_formats::hdf5::{File, MemberKind, leaves, reader};
use patchlens_formats::{Blob, Leaf, Region, Result, Source, read_region};
use patchlens_pack::libhdf5;

use crate::fixtures::{fixture, folder_at};

/// Of a dataset with more elements than this, only a box at its far corner is compared.
const MAX_ELEMENTS: u64 = 1 << 24;

/// The datasets among the fixtures that libhdf5 reads and our reader refuses, each as `FILE: /PATH`.
const REFUSED_FIXTURES: [&str; 0] = [];

#[derive(PartialEq)]
struct Values {
    shape: Vec<u64>,
    dtype: DType,
    bytes: Vec<u8>,
}

fn read_values(file: &dyn File, path: &str) -> Result<Values> {
    let array = file.array(path)?;
    let info = array.info();
    let mut region = Region::whole(&info.shape);
    while region.len() > MAX_ELEMENTS {
        let longest = (0..region.shape.len()).max_by_key(|&axis| region.shape[axis]).unwrap();
        let half = region.shape[longest] / 2;
        region.start[longest] += half;
        region.shape[longest] -= half;
    }
    let bytes = read_region(&*array, &region)?.bytes().to_vec();
    Ok(Values { shape: info.shape.clone(), dtype: info.dtype, bytes })
}

/// How our reader fared on the numeric datasets that libhdf5 reads.
#[derive(Default)]
struct Comparison {
    equal_count: usize,
    different: BTreeSet<String>,
    refused: BTreeSet<String>,
}

impl Comparison {
    fn add_file(&mut self, key: &str, blob: Arc<dyn Blob>) {
        let Ok(theirs) = libhdf5::open_with_libhdf5_decoding(blob.clone()) else { return };
        let ours = reader::open(blob);
        for Leaf { path, kind } in leaves(&*theirs).unwrap_or_default() {
            let is_numeric = || theirs.dataset(&path).is_ok_and(|dataset| dataset.dtype.is_ok());
            if kind != MemberKind::Dataset || !is_numeric() {
                continue;
            }
            let Ok(expected) = read_values(&*theirs, &path) else { continue };
            let found = match &ours {
                Ok(file) => read_values(&**file, &path).map_err(|error| error.to_string()),
                Err(error) => Err(error.to_string()),
            };
            let name = format!("{key}: /{path}");
            match found {
                Ok(values) if values == expected => self.equal_count += 1,
                Ok(_) => {
                    self.different.insert(name);
                }
                Err(message) => {
                    println!("refused: {message}");
                    self.refused.insert(name);
                }
            }
        }
    }
}

fn expected_refusals() -> BTreeSet<String> {
    match std::env::var_os("EXPECTED_REFUSALS") {
        Some(path) => std::fs::read_to_string(path).unwrap().lines().map(String::from).collect(),
        None => REFUSED_FIXTURES.map(String::from).into(),
    }
}

#[test]
fn no_value_differs_and_only_the_listed_datasets_are_refused() {
    let folder = folder_at(&std::env::var_os("HDF5_FOLDER").map_or_else(|| fixture(""), PathBuf::from));
    let mut comparison = Comparison::default();
    for key in folder.keys().unwrap() {
        let blob = folder.open(&key).unwrap();
        if patchlens_pack::tree::is_hdf5(&*blob) {
            comparison.add_file(&key, blob);
        }
    }
    let Comparison { equal_count, different, refused } = comparison;
    println!("{equal_count} equal, {} refused, {} different", refused.len(), different.len());
    assert!(equal_count > 0);
    assert_eq!(different, BTreeSet::new());
    assert_eq!(refused, expected_refusals());
}
