//! The pages of a TIFF file: what each one's directory says of its size, its samples and its purpose.

use std::collections::HashSet;
use std::sync::Arc;

use patchlens_compute::DType;
use tiff::Directory;
use tiff::tags::Tag;

use super::directories::Directories;
use super::storage::Storage;
use crate::picture::decoder::DecodeResult;

/// The number of slices of a page that is a volume.
const IMAGE_DEPTH: Tag = Tag::Unknown(32997);

/// MetaMorph's STK files have one directory, and this tag has a value for each plane.
const STK_PLANES: Tag = Tag::Unknown(33629);

/// Bits of the tag `NewSubfileType`.
const REDUCED_BIT: u64 = 1;
const MASK_BIT: u64 = 4;

/// The value of the older tag `SubfileType` for a reduced page.
const OLD_REDUCED: u64 = 2;

/// The photometric interpretation of a transparency mask.
const MASK_PHOTOMETRIC: u64 = 4;

/// What the samples of a pixel stand for, as far as that affects how they are read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ColourModel {
    /// Grey, RGB, or any other bands. Which end of grey is white changes no value.
    Plain,
    Palette,
    Cmyk,
    YCbCr,
}

/// What pages must have in common to be stacked. They may still differ in their [`Storage`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PageFormat {
    pub(super) depth: u64,
    pub(super) rows: u64,
    pub(super) columns: u64,
    /// The number of samples in a pixel.
    pub(super) samples: u64,
    pub(super) bits_per_sample: u64,
    /// The value of the tag `SampleFormat`.
    sample_format: u64,
    pub(super) colour_model: ColourModel,
}

impl PageFormat {
    /// The type that holds a sample. Unsigned integers of an odd width take the next larger type.
    pub(super) fn dtype(&self) -> DecodeResult<DType> {
        let bits = self.bits_per_sample;
        let dtype = match (self.sample_format, bits) {
            (1 | 4, 1..=8) => Some(DType::Uint8),
            (1 | 4, 9..=16) => Some(DType::Uint16),
            (1 | 4, 17..=23 | 25..=32) => Some(DType::Uint32),
            (1 | 4, 64) => Some(DType::Uint64),
            (2, 8 | 16 | 32 | 64) => DType::from_kind('i', bits as usize / 8),
            (3, 16 | 32 | 64) => DType::from_kind('f', bits as usize / 8),
            _ => None,
        };
        let kind = match self.sample_format {
            1 | 4 => "unsigned",
            2 => "signed",
            3 => "float",
            5 | 6 => "complex",
            _ => "unknown",
        };
        dtype.ok_or_else(|| format!("it has {bits}-bit {kind} samples, which are not read").into())
    }

    /// Whether the two formats differ at most in their rows and columns.
    pub(super) fn has_pixels_of(&self, other: &Self) -> bool {
        Self { rows: other.rows, columns: other.columns, ..*self } == *other
    }
}

/// What a page is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Image,
    /// A thumbnail, or a level of a pyramid.
    Reduced,
    /// The transparency of another page.
    Mask,
}

pub(super) struct Page {
    /// Where the page's directory starts, so that tags which few readers need can be read later.
    pub(super) directory_offset: u64,
    pub(super) format: PageFormat,
    pub(super) purpose: Purpose,
    /// Where the pixels lie, or why they cannot be read. That is an error only if the page is wanted.
    pub(super) storage: Result<Storage, String>,
    /// The number of planes that a MetaMorph file keeps behind this one directory.
    pub(super) stk_planes: Option<u64>,
    /// The pages that the tag `SubIFDs` points to.
    pub(super) sub_pages: Vec<Arc<Page>>,
}

impl Page {
    pub(super) fn storage(&self) -> DecodeResult<&Storage> {
        self.storage.as_ref().map_err(|cause| cause.as_str().into())
    }
}

/// Reads the file's chain of pages, and the sub-pages of each. There is at least one page.
pub(super) fn read_all(file: &mut Directories) -> DecodeResult<Vec<Arc<Page>>> {
    let mut pages = Vec::new();
    let mut visited = HashSet::new();
    let mut offset = file.header.first_directory;
    while offset != 0 {
        if !visited.insert(offset) {
            return Err("its directories form a loop".into());
        }
        let directory = file.read(offset)?;
        let mut page = read_page(file, &directory, offset)?;
        for sub_offset in file.numbers(&directory, Tag::SubIfd)? {
            if sub_offset != 0 {
                let sub_directory = file.read(sub_offset)?;
                page.sub_pages.push(Arc::new(read_page(file, &sub_directory, sub_offset)?));
            }
        }
        pages.push(Arc::new(page));
        offset = directory.next().map_or(0, |next| next.0);
    }
    // Some writers leave a directory that is empty, or has only metadata.
    pages.retain(|page| page.format.rows > 0 && page.format.columns > 0);
    if pages.is_empty() {
        return Err("it has no pixels".into());
    }
    let has_wrapped_offsets = !file.header.is_big_tiff && file.header.file_bytes > 1 << 32 && pages.len() > 1;
    if has_wrapped_offsets {
        return Err("it is over 4 GiB but is no BigTIFF, so the positions of its pages are ambiguous".into());
    }
    Ok(pages)
}

fn read_page(file: &mut Directories, directory: &Directory, directory_offset: u64) -> DecodeResult<Page> {
    // Every length is cut to 32 bits, as in libtiff, so that the product of two cannot overflow.
    let mut number = |tag: Tag, default: u64| -> DecodeResult<u64> {
        Ok(file.number(directory, tag)?.unwrap_or(default).min(u32::MAX.into()))
    };
    let photometric = number(Tag::PhotometricInterpretation, 1)?;
    let format = PageFormat {
        depth: number(IMAGE_DEPTH, 1)?.max(1),
        rows: number(Tag::ImageLength, 0)?,
        columns: number(Tag::ImageWidth, 0)?,
        samples: number(Tag::SamplesPerPixel, 1)?,
        bits_per_sample: number(Tag::BitsPerSample, 1)?,
        sample_format: number(Tag::SampleFormat, 1)?,
        colour_model: match photometric {
            3 => ColourModel::Palette,
            5 => ColourModel::Cmyk,
            6 => ColourModel::YCbCr,
            _ => ColourModel::Plain,
        },
    };
    let subfile_type = number(Tag::NewSubfileType, 0)?;
    let purpose = if subfile_type & MASK_BIT != 0 || photometric == MASK_PHOTOMETRIC {
        Purpose::Mask
    } else if subfile_type & REDUCED_BIT != 0 || number(Tag::SubfileType, 1)? == OLD_REDUCED {
        Purpose::Reduced
    } else {
        Purpose::Image
    };
    let storage = Storage::read(file, directory, &format).map_err(|cause| cause.to_string());
    let stk_planes = directory.get(STK_PLANES).map(|entry| entry.count());
    Ok(Page { directory_offset, format, purpose, storage, stk_planes, sub_pages: Vec::new() })
}
