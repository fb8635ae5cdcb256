//! Tests that a plan names every byte that its read needs, also for arrays that are made from other arrays.

use std::io::Cursor;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use patchlens_compute::DType;
use tiff::encoder::colortype::Gray8;
use tiff::encoder::{Compression, DeflateLevel, TiffEncoder, TiffKind};

use super::*;
use crate::array::Contiguous;
use crate::bytes::ByteOrder;
use crate::{ArrayInfo, Blob, FlatSlice, Picture, PixelValues, Rows, Transposed};

const PAGE_SIDE: u32 = 256;
const PAGE_COUNT: u8 = 8;

/// A file that notes which of its ranges are read.
struct WatchedFile {
    bytes: Vec<u8>,
    reads: Mutex<Vec<Range<u64>>>,
}

impl WatchedFile {
    fn new(bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { bytes, reads: Mutex::default() })
    }

    /// The file as an array of uint8 that claims to have chunks of `chunk_shape`.
    fn as_array(self: &Arc<Self>, shape: &[u64], chunk_shape: &[u64]) -> Arc<dyn Array> {
        let info = ArrayInfo { chunk_shape: chunk_shape.into(), ..ArrayInfo::unchunked(shape.into(), DType::Uint8) };
        Contiguous::row_major(self.clone(), info, 0, ByteOrder::Little).unwrap()
    }

    fn as_flat_array(self: &Arc<Self>) -> Arc<dyn Array> {
        self.as_array(&[self.bytes.len() as u64], &[1])
    }

    /// The offset of each byte that has been read since this was last asked.
    fn take_offsets_read(&self) -> Vec<u64> {
        std::mem::take(&mut *self.reads.lock().unwrap()).into_iter().flatten().collect()
    }

    /// Reads `region`, and checks that loading it reads just the bytes that its plan named.
    fn read_as_planned(&self, array: &dyn Array, region: &Region) -> Vec<u8> {
        let selection = Selection::of(region);
        let read = ArrayRead::plan(array, &selection).unwrap();
        let planned: Vec<u64> = read.extents().flat_map(|extent| extent.range.clone()).collect();
        self.take_offsets_read();
        let values = read.load(&Fresh).unwrap();
        assert!(self.take_offsets_read() == planned, "the read differs from its plan");
        values.bytes().to_vec()
    }
}

impl Blob for WatchedFile {
    fn name(&self) -> &str {
        "watched"
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.reads.lock().unwrap().push(offset..offset + buffer.len() as u64);
        buffer.copy_from_slice(&self.bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// Pixels that differ for each page, and that compress badly.
fn page_pixels(page: u8) -> Vec<u8> {
    let noise = |number: u32| u64::from(number).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(2) >> 56;
    (0..PAGE_SIDE * PAGE_SIDE).map(|number| noise(number) as u8 ^ page).collect()
}

fn write_pages<Kind: TiffKind>(mut encoder: TiffEncoder<Cursor<&mut Vec<u8>>, Kind>) {
    for page in 0..PAGE_COUNT {
        encoder.write_image::<Gray8>(PAGE_SIDE, PAGE_SIDE, &page_pixels(page)).unwrap();
    }
}

fn open_picture(bytes: Arc<dyn Array>) -> Picture {
    Picture::open("picture".into(), bytes, PixelValues::Colours).unwrap()
}

#[test]
fn a_tiff_stack_reads_only_the_pages_that_are_wanted() {
    let mut classic = Vec::new();
    write_pages(TiffEncoder::new(Cursor::new(&mut classic)).unwrap());
    let mut big = Vec::new();
    let deflate = Compression::Deflate(DeflateLevel::Fast);
    write_pages(TiffEncoder::new_big(Cursor::new(&mut big)).unwrap().with_compression(deflate));

    for file in [classic, big].map(WatchedFile::new) {
        let stack = open_picture(file.as_flat_array());
        for first_page in [0, 5] {
            let pages =
                Region { start: vec![first_page.into(), 0, 0], shape: vec![2, PAGE_SIDE.into(), PAGE_SIDE.into()] };
            let expected = [page_pixels(first_page), page_pixels(first_page + 1)].concat();
            assert!(file.read_as_planned(&stack, &pages) == expected);

            let fetched_bytes: usize = extents_to_fetch(&stack, &pages).unwrap().iter().map(Extent::size_bytes).sum();
            assert!(fetched_bytes < 3 * file.bytes.len() / usize::from(PAGE_COUNT), "{fetched_bytes} bytes");
        }
    }
}

#[test]
fn an_image_within_a_flat_array_is_planned_as_its_own_bytes() {
    let pixels = page_pixels(0);
    let mut bytes = vec![7; 100];
    let mut encoder = png::Encoder::new(&mut bytes, PAGE_SIDE, PAGE_SIDE);
    encoder.set_color(png::ColorType::Grayscale);
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    let image_bytes = bytes.len() as u64 - 100;
    let file = WatchedFile::new(bytes);

    let picture = open_picture(Arc::new(FlatSlice::new(file.as_flat_array(), 100, &[image_bytes]).unwrap()));
    assert!(file.read_as_planned(&picture, &Region::whole(&picture.info().shape)) == pixels);
    let corner = Region { start: vec![1, 2], shape: vec![1, 3] };
    assert_eq!(file.read_as_planned(&picture, &corner), pixels[PAGE_SIDE as usize + 2..][..3]);
}

#[test]
fn rows_that_share_a_chunk_read_it_once_even_if_all_are_planned_first() {
    let file = WatchedFile::new((0..24).collect());
    let rows = Rows::new(file.as_array(&[6, 2, 2], &[3, 2, 2]));
    let arrays = [rows.row(4), Transposed::wrap(rows.row(5), &[1, 0])];
    let selection = Selection::of(&Region::whole(&[2, 2]));
    let reads = arrays.each_ref().map(|row| ArrayRead::plan(&**row, &selection).unwrap());

    assert_eq!(reads[0].load(&Fresh).unwrap().bytes(), [16, 17, 18, 19]);
    assert_eq!(reads[1].load(&Fresh).unwrap().bytes(), [20, 22, 21, 23]);
    assert_eq!(file.take_offsets_read(), Vec::from_iter(12..24));

    let column = Region { start: vec![0, 1], shape: vec![2, 1] };
    assert!(extents_to_fetch(&*rows.row(3), &column).unwrap().is_empty());
    assert_eq!(file.read_as_planned(&*rows.row(3), &column), [13, 15]);
    assert_eq!(file.read_as_planned(&*rows.row(1), &column), [5, 7]);
}
