//! A way into each of our parsers, for the mutation test and for `tests/.fuzz`. Any bytes must give a result or an error.

use std::ops::ControlFlow;
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_dataset::{Condition, Dataset, Files, IdList, LayoutChoice, ListEffect, select};
use patchlens_formats::browse::{Browser, NodeValue};
use patchlens_formats::hdf5::{Filter, reader};
use patchlens_formats::zarr::ArraySpec;
use patchlens_formats::{Archives, Array, Encoding, InMemory, Memory, PixelValues, Region, Source, Web, read_region};
use patchlens_recipe::{Recipe, Setting};
use patchlens_runs::Runs;
use patchlens_view::link::View;

type Parser = fn(&[u8]);

/// Each parser's name, and the way into it. Each has a folder of that name in `tests/fixtures/seeds`.
pub const ALL: [(&str, Parser); 7] = [
    ("files", files),
    ("jpeg", jpeg),
    ("filters", filters),
    ("zarr", zarr),
    ("texts", texts),
    ("layouts", layouts),
    ("recipes", recipes),
];

const IMAGE: &[u8] = include_bytes!("../fixtures/seeds/files/colour.png");
const VOLUME: &[u8] = include_bytes!("../fixtures/seeds/files/volume.npz");

/// Larger chunks may be sound, and only take time.
const MAX_CHUNK_ELEMENTS: u64 = 1 << 20;

fn source(files: &[(&str, &[u8])]) -> Arc<Memory> {
    Arc::new(files.iter().map(|(name, bytes)| ((*name).to_owned(), bytes.to_vec())).collect())
}

fn dataset(files: &[(&str, &[u8])]) -> Option<Files> {
    Files::open(source(files), LayoutChoice::Own, reader::open).ok()
}

fn read_corner(array: &dyn Array) {
    if array.info().chunk_shape.iter().fold(1, |len: u64, &side| len.saturating_mul(side)) <= MAX_CHUNK_ELEMENTS {
        let shape = array.info().shape.iter().enumerate().map(|(axis, &len)| len.min(if axis < 4 { 9 } else { 1 }));
        read_region(array, &Region::whole(&Vec::from_iter(shape))).ok();
    }
}

/// Walks and opens what lies under `top`, as the Files tab does.
fn browse(files: &[(&str, &[u8])], top: &str) {
    let browser = Browser::new(Archives::new(source(files)), reader::open);
    let mut addresses = vec![top.to_owned()];
    _ = browser.walk(top, |node| {
        addresses.push(node.address.clone());
        if addresses.len() < 16 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    for (address, values) in
        addresses.iter().flat_map(|address| [(address, PixelValues::Colours), (address, PixelValues::Ids)])
    {
        match browser.details(address, values).and_then(|details| details.content) {
            Ok(NodeValue::Numbers(numbers)) => read_corner(&*numbers.array),
            Ok(NodeValue::Picture(picture)) => read_corner(&*picture),
            Ok(NodeValue::Cells(cells)) if !cells.shape.contains(&0) => drop((cells.get)(&vec![0; cells.shape.len()])),
            _ => {}
        }
    }
}

/// npy, npz, NIfTI, images and archives. All but the last are known by their first bytes.
fn files(bytes: &[u8]) {
    for name in ["a.nii", "a.tar", "a.zip"] {
        browse(&[(name, bytes)], name);
    }
}

/// A box of an image that is large enough to be cropped before it is decoded. It must have the whole image's pixels.
fn jpeg(bytes: &[u8]) {
    let browser = Browser::new(Archives::new(source(&[("a.jpg", bytes)])), reader::open);
    let content = browser.details("a.jpg", PixelValues::Colours).and_then(|details| details.content);
    let Ok(NodeValue::Picture(picture)) = content else { return };
    let whole = Region::whole(&picture.info().shape);
    if picture.header.encoding != Encoding::Jpeg || whole.is_empty() || picture.info().size_bytes() > MAX_CHUNK_ELEMENTS
    {
        return;
    }
    let mut middle = whole.clone();
    for axis in 0..2 {
        middle.start[axis] = whole.shape[axis] / 2;
        middle.shape[axis] = whole.shape[axis].div_ceil(4);
    }
    let cropped = read_region(&*picture, &middle).ok();
    if let Ok(pixels) = read_region(&*picture, &whole) {
        assert!(cropped == read_region(&InMemory::from(pixels), &middle).ok());
    }
}

/// A filter's number, its five parameters, and a chunk.
fn filters(bytes: &[u8]) {
    let Some((head, chunk)) = bytes.split_first_chunk::<12>() else { return };
    let numbers = Vec::from_iter(head.as_chunks().0.iter().map(|pair| u32::from(u16::from_le_bytes(*pair))));
    Filter::new(numbers[0], &numbers[1..], 2).map(|filter| filter.undo(chunk, 4096));
}

/// An array's metadata, a zero, and its first file.
fn zarr(bytes: &[u8]) {
    let (metadata, chunk) =
        bytes.iter().position(|&byte| byte == 0).map_or((bytes, bytes), |at| (&bytes[..at], &bytes[at + 1..]));
    browse(&[("a.zarr/zarr.json", metadata), ("a.zarr/c/0/0", chunk), ("a.zarr/0.0", chunk)], "");
    serde_json::from_slice(metadata).ok().map(|metadata| ArraySpec::from_json(&metadata));
}

/// Tables, lists, a run's files, a server's index page, and what is typed into a link or a flag.
fn texts(bytes: &[u8]) {
    for name in ["metadata.csv", "metadata.jsonl", "dataset.json", "train.txt"] {
        let Some(files) = dataset(&[("a.png", IMAGE), ("b.png", IMAGE), (name, bytes)]) else { continue };
        (0..files.sample_count()).for_each(|sample| drop(files.entry(sample)));
        IdList::new(name, bytes).and_then(|list| list.apply(&files, &mut vec![0], ListEffect::Include)).ok();
        String::from_utf8_lossy(bytes).parse().ok().map(|condition: Condition| select(&files, &[condition]));
    }
    let names = ["0/training_options.json", "0/metric-fid50k_full.jsonl", "0/stats.jsonl"];
    Runs::open(&*source(&names.map(|name| (name, bytes))), |_, _| None).ok();
    let page = source(&[("page", bytes)]).open("page").unwrap();
    Web::new("http://localhost/", Arc::new(move |_| page.clone())).children("").ok();
    let text = String::from_utf8_lossy(bytes);
    View::from_query(&text).link().ok();
    patchlens_view::filter::toggled(&text, "split", "train");
    text.parse::<Setting>().ok();
}

fn layouts(bytes: &[u8]) {
    let table = b"id,age\n007,3\n8,4\n";
    let found = dataset(&[
        ("dataset.toml", bytes),
        ("train/007.npz", VOLUME),
        ("train/007.png", IMAGE),
        ("val/8.npz", VOLUME),
        ("ages.csv", table),
        ("val.txt", b"8"),
    ]);
    let Some(files) = found else { return };
    files.notes();
    for (sample, name) in
        (0..files.sample_count()).flat_map(|n| files.schema().fields.keys().map(move |name| (n, name)))
    {
        files.field(sample, name).ok().flatten().inspect(|field| read_corner(field.array()));
    }
}

/// Parsing and planning, on a volume and on an image.
fn recipes(bytes: &[u8]) {
    let Ok(document) = Document::from_bytes("recipe.toml", bytes) else { return };
    let Ok(recipe) = Recipe::parse(&document, &[]) else { return };
    for file in [("a.npz", VOLUME), ("a.png", IMAGE)] {
        recipe.check(&dataset(&[file]).unwrap(), 0, &()).ok();
    }
}
