//! Any file that holds arrays, known by its first bytes.

use std::sync::Arc;

use patchlens_compute::DType;
use serde_json::{Map, Value};

use crate::contiguous::Contiguous;
use crate::hdf5::{self, Backend, Dataset, MemberKind};
use crate::source::Index;
use crate::{Array, ArrayInfo, Blob, Encoding, Result, foreign, nifti, npy};

/// What lies at one path of a file.
pub enum Item {
    /// An image file is its bytes, just as an image within HDF5 is.
    Numbers(Numbers),
    Strings(Strings),
    /// What it holds instead.
    Other(String),
}

/// An array, and what its file says of how it lies in space.
pub struct Numbers {
    pub array: Arc<dyn Array>,
    pub axes: Option<&'static str>,
    /// With its unit, which may be empty.
    pub spacing: Option<(Vec<f64>, &'static str)>,
    /// From an index along x, y and z to a place in the world.
    pub affine: Option<[[f64; 4]; 3]>,
}

/// Runs of bytes, each a text or an encoded image: a single one, or a list.
pub struct Strings {
    pub shape: Vec<u64>,
    /// One of them, which may be padded with zeros.
    pub get: Box<dyn Fn(u64) -> Result<Vec<u8>> + Send + Sync>,
}

impl From<Arc<dyn Array>> for Item {
    fn from(array: Arc<dyn Array>) -> Self {
        Self::Numbers(Numbers { array, axes: None, spacing: None, affine: None })
    }
}

pub struct Container {
    blob: Arc<dyn Blob>,
    kind: Kind,
}

enum Kind {
    Hdf5(Box<dyn hdf5::File>),
    Npz(Index),
    Npy,
    Nifti { is_gzipped: bool },
    Picture,
}

impl Container {
    pub fn open(blob: Arc<dyn Blob>, backend: Backend) -> Result<Self> {
        if let Some(refusal) = foreign::refusal(blob.name()) {
            return Err(refusal);
        }
        let mut start = [0; Encoding::MAGIC_BYTES];
        let start = &mut start[..blob.size_bytes()?.min(Encoding::MAGIC_BYTES as u64) as usize];
        blob.read_at(0, start)?;
        // The extension speaks only for a file whose first bytes are no format's, so that its error is the right one.
        let kind = match (&*start, crate::extension(blob.name()).as_str()) {
            ([0x89, b'H', b'D', b'F', ..], _) => Kind::Hdf5(backend(blob.clone())?),
            _ if Encoding::of(start).is_some() => Kind::Picture,
            ([0x93, b'N', b'U', b'M', ..], _) => Kind::Npy,
            ([0x1f, 0x8b, ..], "gz" | "nii") => Kind::Nifti { is_gzipped: true },
            ([b'P', b'K', ..], _) | (_, "npz") => Kind::Npz(Index::of_zip(&*blob)?),
            ([0x80, 2..=5, ..], "npy") => return Err(foreign::pickled_array(blob.name())),
            (_, "npy") => Kind::Npy,
            (_, "nii" | "gz" | "hdr") => Kind::Nifti { is_gzipped: false },
            (_, "jpg" | "jpeg" | "png" | "tif" | "tiff" | "webp" | "bmp" | "gif") => Kind::Picture,
            _ => Kind::Hdf5(backend(blob.clone())?),
        };
        Ok(Self { blob, kind })
    }

    /// Whether the file is one array, whose path is empty.
    pub fn is_single(&self) -> bool {
        !matches!(self.kind, Kind::Hdf5(_) | Kind::Npz(_))
    }

    /// What messages call the array at `path`.
    pub fn place(&self, path: &str) -> String {
        if path.is_empty() { self.blob.name().into() } else { format!("{}: /{path}", self.blob.name()) }
    }

    /// The path of everything other than a group.
    pub fn leaves(&self) -> Result<Vec<(String, MemberKind)>> {
        let leaf = |name: String| match name.strip_suffix(".npy") {
            Some(path) => (path.to_owned(), MemberKind::Dataset),
            None => (name, MemberKind::Other),
        };
        match &self.kind {
            Kind::Hdf5(file) => hdf5::leaves(&**file),
            Kind::Npz(index) => Ok(index.names().into_iter().map(leaf).collect()),
            _ => Ok(vec![(String::new(), MemberKind::Dataset)]),
        }
    }

    /// The shape and dtype at `path`, which costs less than opening it.
    pub fn describe(&self, path: &str) -> Result<Dataset> {
        if let Kind::Hdf5(file) = &self.kind {
            return file.dataset(path);
        }
        Ok(match self.item(path)? {
            Item::Numbers(Numbers { array, .. }) => {
                Dataset { shape: array.info().shape.clone(), dtype: Ok(array.info().dtype) }
            }
            Item::Strings(Strings { shape, .. }) => Dataset { shape, dtype: Err("text".into()) },
            Item::Other(what) => Dataset { shape: Vec::new(), dtype: Err(what) },
        })
    }

    pub fn item(&self, path: &str) -> Result<Item> {
        let blob = self.blob.clone();
        match &self.kind {
            Kind::Hdf5(file) => match file.dataset(path)?.dtype {
                Ok(_) => Ok(file.array(path)?.into()),
                Err(what) => Ok(hdf5::reader::strings(blob, path)?.map_or(Item::Other(what), Item::Strings)),
            },
            Kind::Npz(index) => npy::open(index.open(blob, &format!("{path}.npy"))?),
            Kind::Npy => npy::open(blob),
            Kind::Nifti { is_gzipped } => nifti::open(blob, *is_gzipped).map(Item::Numbers),
            Kind::Picture => {
                let info = ArrayInfo::unchunked(vec![blob.size_bytes()?], DType::Uint8);
                Ok(Contiguous::row_major(blob, info, 0, false)?.into())
            }
        }
    }

    /// Only HDF5 has attributes.
    pub fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        if let Kind::Hdf5(file) = &self.kind { file.attributes(path) } else { Ok(Map::new()) }
    }
}
