//! The ways of reading HDF5 against libhdf5's own. The in-place reader, which the browser uses, must find the same
//! members, shapes, attributes and values. So must `pack`'s fast path, where libhdf5 only says where the bytes are.
//!
//! What libhdf5 reads is sound, so calling it damaged or truncated always fails the test. The in-place reader may
//! refuse something by name only if a list expects it to. `HDF5_FOLDER` names a folder of other files to try than the
//! fixtures, and `EXPECTED_REFUSALS` names its list: a file with a line `FILE: /PATH` for each refusal.
//!
//! The attributes of such a folder are compared only if `WITH_ATTRIBUTES` is set. The tests' libhdf5 has its assertions
//! on, and one of them aborts on the small heaps in which some other writers keep texts.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_formats::browse::{Browser, NodeValue};
use patchlens_formats::hdf5::{File, MemberKind, ROOT, reader};
use patchlens_formats::{Archives, Blob, Error, PixelValues, Region, Result, Source, read_region};
use patchlens_pack::libhdf5;
use serde_json::Value;

use crate::fixtures::{fixture, folder_at};

/// Of a dataset with more elements than this, only a box at its far corner is compared.
const MAX_ELEMENTS: u64 = 1 << 24;

/// Of a dataset that does not hold numbers, this many cells are read.
const MAX_CELLS: u64 = 100;

/// What libhdf5 reads among the fixtures and the in-place reader refuses, each as `FILE: /PATH`.
const REFUSED_FIXTURES: [&str; 9] = [
    "hdf5/refused/bfloat16.h5: /values",
    "hdf5/refused/cache_image.h5: /",
    "hdf5/refused/other_bias.h5: /values",
    "hdf5/refused/padded_bit_field.h5: /values",
    "hdf5/refused/padded_enum.h5: /values",
    "hdf5/refused/padded_integers.h5: /values",
    "hdf5/refused/sign_first.h5: /values",
    "hdf5/refused/vax_order.h5: /values",
    "hdf5/refused/virtual.h5: /values",
];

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

/// Reads a diagonal of the cells of a dataset that does not hold numbers, as the Files tab shows them.
fn read_cells(browser: &Browser, address: &str) -> Result<()> {
    let NodeValue::Cells(cells) = browser.details(address, PixelValues::Colours)?.content? else { return Ok(()) };
    if cells.shape.contains(&0) {
        return Ok(());
    }
    for step in 0..MAX_CELLS {
        let index: Vec<u64> = cells.shape.iter().map(|len| step % len).collect();
        (cells.get)(&index)?;
    }
    Ok(())
}

fn member_names(file: &dyn File, group: &str) -> Result<BTreeSet<String>> {
    Ok(file.members(group)?.into_iter().map(|member| member.name).collect())
}

/// The numbers and texts in a value, however its lists are nested.
fn flattened(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(flattened).collect(),
        scalar => vec![scalar],
    }
}

/// Whether the in-place reader's attribute `found` agrees with libhdf5's. It describes the values of other types than
/// numbers and texts in one text of its own, which cannot be compared.
fn agrees(found: &Value, expected: &Value) -> bool {
    let is_description = |text: &str| text.starts_with(['[', '{']) || text.starts_with("0x");
    if expected.is_null() || found.as_str().is_some_and(is_description) {
        return true;
    }
    let is_same = |(found, expected): (&Value, &Value)| match expected {
        // This is text that is not UTF-8.
        Value::Object(_) => found.is_string(),
        Value::String(text) if text.ends_with("Infinity") => *found == text.replace("Infinity", "inf"),
        _ => found == expected,
    };
    let found = flattened(found);
    let expected = flattened(expected);
    found.len() == expected.len() && found.into_iter().zip(expected).all(is_same)
}

/// One file, opened in each way.
struct Readers<'a> {
    key: String,
    /// It reads the file's folder in place.
    browser: &'a Browser,
    libhdf5: Box<dyn File>,
    fast_path: Box<dyn File>,
    in_place: Box<dyn File>,
}

/// How the other readers fared on what libhdf5 reads.
#[derive(Default)]
struct Comparison {
    compares_attributes: bool,
    /// The number of arrays whose values are the same in place.
    equal_count: usize,
    different: BTreeSet<String>,
    called_damaged: BTreeSet<String>,
    refused: BTreeSet<String>,
}

impl Comparison {
    fn add_file(&mut self, browser: &Browser, key: String, blob: Arc<dyn Blob>) {
        let Ok(libhdf5) = libhdf5::open_with_libhdf5_decoding(blob.clone()) else { return };
        let fast_path = libhdf5::open(blob.clone()).unwrap();
        match reader::open(blob) {
            Ok(in_place) => {
                let readers = Readers { key, browser, libhdf5, fast_path, in_place };
                self.add_group(&readers, "", &mut BTreeSet::from([ROOT]));
            }
            Err(error) => self.add_error(&format!("{key}: /"), &error),
        }
    }

    fn add_group(&mut self, readers: &Readers, group: &str, entered: &mut BTreeSet<u64>) {
        let Ok(members) = readers.libhdf5.members(group) else { return };
        let name = format!("{}: /{group}", readers.key);
        let expected_names = members.iter().map(|member| member.name.clone()).collect();
        if !self.check(&name, "members", member_names(&*readers.in_place, group).map(|names| names == expected_names)) {
            return;
        }
        self.add_attributes(readers, group, &name);
        for member in members {
            let path = if group.is_empty() { member.name } else { format!("{group}/{}", member.name) };
            match member.kind {
                MemberKind::Dataset => self.add_dataset(readers, &path),
                MemberKind::Group(number) if !entered.contains(&number) => {
                    entered.insert(number);
                    self.add_group(readers, &path, entered);
                }
                _ => {}
            }
        }
    }

    fn add_attributes(&mut self, readers: &Readers, path: &str, name: &str) {
        if !self.compares_attributes {
            return;
        }
        let Ok(expected) = readers.libhdf5.attributes(path) else { return };
        let is_same = readers.in_place.attributes(path).and_then(|found| {
            let is_unread = |key: &&String| found.get(*key).is_some_and(Value::is_null) && !expected[*key].is_null();
            if let Some(key) = expected.keys().find(is_unread) {
                return Err(Error::unsupported(name, format!("its attribute {key} is null")));
            }
            let is_found = |(key, value): (&String, &Value)| found.get(key).is_some_and(|found| agrees(found, value));
            Ok(found.len() == expected.len() && expected.iter().all(is_found))
        });
        self.check(name, "attributes", is_same);
    }

    fn add_dataset(&mut self, readers: &Readers, path: &str) {
        let Ok(summary) = readers.libhdf5.dataset(path) else { return };
        let name = format!("{}: /{path}", readers.key);
        if !self.check(&name, "shape", readers.in_place.dataset(path).map(|found| found.shape == summary.shape)) {
            return;
        }
        self.add_attributes(readers, path, &name);
        if summary.dtype.is_err() {
            // libhdf5 gives no texts to compare these with, but none may be called damaged.
            if let Err(error @ Error::Damaged { .. }) = read_cells(readers.browser, &format!("{}//{path}", readers.key))
            {
                self.add_error(&name, &error);
            }
            return;
        }
        let Ok(expected) = read_values(&*readers.libhdf5, path) else { return };
        let is_same = |file: &dyn File| read_values(file, path).map(|values| values == expected);
        self.check(&format!("{name} on the fast path"), "values", is_same(&*readers.fast_path));
        if self.check(&name, "values", is_same(&*readers.in_place)) {
            self.equal_count += 1;
        }
    }

    /// Records how one `aspect` of the object called `name` compared, and returns whether it was the same.
    fn check(&mut self, name: &str, aspect: &str, is_same: Result<bool>) -> bool {
        match is_same {
            Ok(true) => return true,
            Ok(false) => {
                self.different.insert(format!("{name}: {aspect}"));
            }
            Err(error) => self.add_error(name, &error),
        }
        false
    }

    fn add_error(&mut self, name: &str, error: &Error) {
        if let Error::Unsupported { .. } = error {
            println!("refused: {error}");
            self.refused.insert(name.into());
        } else {
            self.called_damaged.insert(format!("{name}: {error}"));
        }
    }
}

fn expected_refusals() -> BTreeSet<String> {
    match std::env::var_os("EXPECTED_REFUSALS") {
        Some(path) => std::fs::read_to_string(path).unwrap().lines().map(String::from).collect(),
        None if std::env::var_os("HDF5_FOLDER").is_some() => BTreeSet::new(),
        None => REFUSED_FIXTURES.map(String::from).into(),
    }
}

#[test]
fn nothing_differs_nothing_sound_is_called_damaged_and_only_what_is_listed_is_refused() {
    let other_folder = std::env::var_os("HDF5_FOLDER");
    let compares_attributes = other_folder.is_none() || std::env::var_os("WITH_ATTRIBUTES").is_some();
    let folder = folder_at(&other_folder.map_or_else(|| fixture(""), PathBuf::from));
    let browser = Browser::new(Archives::new(folder.clone()), reader::open);
    let mut comparison = Comparison { compares_attributes, ..Comparison::default() };
    for key in folder.keys().unwrap() {
        let blob = folder.open(&key).unwrap();
        if patchlens_pack::tree::is_hdf5(&*blob) {
            comparison.add_file(&browser, key, blob);
        }
    }
    let Comparison { equal_count, different, called_damaged, refused, .. } = comparison;
    println!("{equal_count} arrays are equal, and {} things are refused", refused.len());
    assert!(
        different.is_empty() && called_damaged.is_empty(),
        "different: {different:#?}\ncalled damaged: {called_damaged:#?}"
    );
    assert!(equal_count > 0);
    assert_eq!(refused, expected_refusals());
}
