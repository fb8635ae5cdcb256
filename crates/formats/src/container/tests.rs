//! Tests of how files are recognised, and of opening several files as one, with formats made up for the purpose.

use super::*;
use crate::{InMemory, Memory, Region, Source, hdf5, read_region};

/// A header whose text after `DATA ` is the path of a file of bytes.
const DETACHED: Format = Format {
    name: "detached",
    signature: Signature::FirstBytes(|start| start.bytes.starts_with(b"DATA ")),
    extensions: &[],
    refused_extensions: &[],
    extension_from_first_bytes: |_| None,
    is_always_single_array: true,
    joins_series: false,
    open: |request| {
        let header = String::from_utf8(request.files.first().read_all()?).unwrap();
        let data = request.files.companion(&header["DATA ".len()..])?;
        Ok(Box::new(Bytes(data.read_all()?)))
    },
};

/// Files of bytes that are joined end to end.
const SLICES: Format = Format {
    name: "slices",
    signature: Signature::FirstBytes(|_| false),
    extensions: &["slice"],
    joins_series: true,
    open: |request| {
        let slices: Result<Vec<Vec<u8>>> = request.files.series().map(|file| file?.read_all()).collect();
        Ok(Box::new(Bytes(slices?.concat())))
    },
    ..DETACHED
};

struct Bytes(Vec<u8>);

impl ArrayFile for Bytes {
    fn item(&self, _: &str) -> Result<Item> {
        Ok(InMemory::of_bytes(&self.0).into())
    }
}

fn source_of(files: &[(&str, &[u8])]) -> Arc<dyn Source> {
    Arc::new(files.iter().map(|(key, bytes)| (key.to_string(), bytes.to_vec())).collect::<Memory>())
}

/// The values of the array that `keys` make together, or the text of the error.
fn read(files: &[(&str, &[u8])], keys: &[&str]) -> Result<Vec<u8>, String> {
    let keys: Vec<String> = keys.iter().map(|key| key.to_string()).collect();
    let files = FileSet::open(source_of(files), &keys).unwrap();
    let container =
        Container::open_among(&[&DETACHED, &SLICES], files, hdf5::reader::open).map_err(|error| error.to_string())?;
    let Item::Numbers(numbers) = container.item("").unwrap() else { panic!("the array holds no numbers") };
    Ok(read_region(&*numbers.array, &Region::whole(&numbers.array.info().shape)).unwrap().bytes().to_vec())
}

#[test]
fn a_header_finds_its_data_from_its_own_folder() {
    let files: &[(&str, &[u8])] =
        &[("a/x.head", b"DATA x.raw"), ("a/y.head", b"DATA ..\\x.raw"), ("a/x.raw", &[1, 2]), ("x.raw", &[3])];
    assert_eq!(read(files, &["a/x.head"]).unwrap(), [1, 2]);
    assert_eq!(read(files, &["a/y.head"]).unwrap(), [3]);
}

#[test]
fn a_companion_outside_the_source_is_refused() {
    for path in ["../../x.raw", "b/../../../x.raw", "/x.raw", "\\x.raw", "C:\\x.raw"] {
        let header = format!("DATA {path}");
        let error = read(&[("a/x.head", header.as_bytes()), ("x.raw", &[3]), ("a/x.raw", &[4])], &["a/x.head"]);
        assert_eq!(error.unwrap_err(), format!("a/x.head: the path {path} leads out of the source"));
    }
}

#[test]
fn a_series_is_read_in_the_order_of_its_keys() {
    assert_eq!(read(&[("1.slice", &[1, 2]), ("2.slice", &[3])], &["2.slice", "1.slice"]).unwrap(), [3, 1, 2]);
}

#[test]
fn a_format_of_one_file_does_not_drop_the_others() {
    let error = read(&[("x.head", b"DATA x.raw"), ("x.raw", &[1])], &["x.head", "x.raw"]).unwrap_err();
    assert_eq!(error, "x.head: detached files cannot be joined into one array");
}

#[test]
fn first_bytes_count_for_more_than_the_extension() {
    let cases: &[(&str, &[u8], &str)] = &[
        ("a.png", b"\x89HDF", "HDF5"),
        ("a.npz", b"\x89PNG", "image"),
        ("a.npz", b"\x93NUMPY", "npy"),
        ("a.npy", b"PK", "npz"),
        ("a.gz", b"PK", "npz"),
        ("a.nii", b"\x1f\x8b", "NIfTI"),
        ("a.png", b"\x1f\x8b", "image"),
        ("a.h5", b"\x1f\x8b", "HDF5"),
        ("a.hdr", b"", "NIfTI"),
        ("a.BMP", b"BM", "image"),
        ("a.npy", b"junk", "npy"),
        ("a.npz", b"junk", "npz"),
        ("a.mat", b"MATLAB 7.3", "HDF5"),
    ];
    for &(name, bytes, expected) in cases {
        let blob = source_of(&[(name, bytes)]).open(name).unwrap();
        assert_eq!(table::recognise(table::FORMATS, &*blob).unwrap().format.name, expected, "{name} {bytes:?}");
    }
}

#[test]
fn the_table_knows_extensions_without_opening_files() {
    assert!(["npy", "nii", "gz", "hdr", "img", "jpeg", "tif", "webp"].into_iter().all(is_extension_of_single_array));
    assert!(!["npz", "h5", "bmp", "gif", ""].into_iter().any(is_extension_of_single_array));
    assert_eq!(extension_from_first_bytes(b"PK\x03\x04"), Some("zip"));
    assert_eq!(extension_from_first_bytes(b"\xff\xd8\xff"), Some("jpeg"));
    assert_eq!(extension_from_first_bytes(b"PKG-INFO"), None);
}
