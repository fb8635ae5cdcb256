//! Any file that holds arrays, known by its first bytes.

use std::sync::Arc;

use patchlens_compute::DType;
use serde_json::{Map, Value};

use crate::contiguous::Contiguous;
use crate::hdf5::{self, Backend, Dataset, Member, MemberKind};
use crate::source::Index;
use crate::zarr::Hierarchy;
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
#[derive(Clone)]
pub struct Numbers {
    pub array: Arc<dyn Array>,
    pub axes: Option<String>,
    /// With its unit, which may be empty.
    pub spacing: Option<(Vec<f64>, String)>,
    /// From an index along x, y and z to a place in the world.
    pub affine: Option<[[f64; 4]; 3]>,
    /// Coarser copies, each with how many elements one of its own spans along each axis.
    pub levels: Vec<(Arc<dyn Array>, Vec<f64>)>,
}

/// Runs of bytes, each a text or an encoded image.
pub struct Strings {
    pub shape: Vec<u64>,
    /// One of them by its number in row-major order. It may be padded with zeros.
    pub get: Box<dyn Fn(u64) -> Result<Vec<u8>> + Send + Sync>,
}

/// Elements of any type, as text to show.
pub struct Cells {
    /// If the elements are records, the last axis is their `fields`.
    pub shape: Vec<u64>,
    pub fields: Vec<String>,
    pub type_name: String,
    pub stored: Option<crate::Stored>,
    pub get: CellAt,
}

type CellAt = Box<dyn Fn(&[u64]) -> Result<String> + Send + Sync>;

impl From<Arc<dyn Array>> for Item {
    fn from(array: Arc<dyn Array>) -> Self {
        Self::Numbers(Numbers::plain(array))
    }
}

impl Numbers {
    pub fn plain(array: Arc<dyn Array>) -> Self {
        Self { array, axes: None, spacing: None, affine: None, levels: Vec::new() }
    }
}

pub struct Container {
    blob: Arc<dyn Blob>,
    kind: Kind,
}

enum Kind {
    Hdf5(Box<dyn hdf5::File>),
    Npz(Index),
    Zarr(Hierarchy),
    Npy,
    Nifti { is_gzipped: bool },
    Picture,
}

impl Container {
    pub fn open(blob: Arc<dyn Blob>, backend: Backend) -> Result<Self> {
        if let Some((source, marker)) = blob.zarr() {
            return Ok(Self { kind: Kind::Zarr(Hierarchy::new(blob.name().into(), source, marker)), blob });
        }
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
        match &self.kind {
            Kind::Zarr(hierarchy) => hierarchy.is_array(),
            kind => !matches!(kind, Kind::Hdf5(_) | Kind::Npz(_)),
        }
    }

    pub(crate) fn format_name(&self) -> &'static str {
        match self.kind {
            Kind::Hdf5(_) => "HDF5",
            Kind::Npz(_) => "npz",
            Kind::Zarr(_) => "Zarr",
            Kind::Npy => "npy",
            Kind::Nifti { .. } => "NIfTI",
            Kind::Picture => "image",
        }
    }

    pub(crate) fn members(&self, group: &str) -> Result<Vec<Member>> {
        match &self.kind {
            _ if self.is_single() => Ok(Vec::new()),
            Kind::Hdf5(file) => file.members(group),
            Kind::Zarr(hierarchy) => hierarchy.members(group),
            _ => Ok(self.leaves()?.into_iter().map(|(name, kind)| Member { name, kind }).collect()),
        }
    }

    /// What lies at `path`, if it is in HDF5.
    pub(crate) fn cells(&self, path: &str) -> Option<Result<Cells>> {
        matches!(self.kind, Kind::Hdf5(_)).then(|| hdf5::cells::open(self.blob.clone(), path))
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
            Kind::Zarr(hierarchy) => hierarchy.leaves(),
            Kind::Npz(index) => Ok(index.names().into_iter().map(leaf).collect()),
            _ => Ok(vec![(String::new(), MemberKind::Dataset)]),
        }
    }

    /// The shape and dtype at `path`, which costs less than opening it.
    pub fn describe(&self, path: &str) -> Result<Dataset> {
        match &self.kind {
            Kind::Hdf5(file) => return file.dataset(path),
            Kind::Zarr(hierarchy) => return hierarchy.describe(path),
            _ => {}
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
                Err(what) => Ok(hdf5::cells::strings(blob, path)?.map_or(Item::Other(what), Item::Strings)),
            },
            Kind::Npz(index) => npy::open(index.open(blob, &format!("{path}.npy"))?),
            Kind::Zarr(hierarchy) => hierarchy.item(path),
            Kind::Npy => npy::open(blob),
            Kind::Nifti { is_gzipped } => nifti::open(blob, *is_gzipped).map(Item::Numbers),
            Kind::Picture => {
                let info = ArrayInfo::unchunked(vec![blob.size_bytes()?], DType::Uint8);
                Ok(Contiguous::row_major(blob, info, 0, false)?.into())
            }
        }
    }

    /// Only HDF5 and Zarr have attributes.
    pub fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        match &self.kind {
            Kind::Hdf5(file) => file.attributes(path),
            Kind::Zarr(hierarchy) => hierarchy.attributes(path),
            _ => Ok(Map::new()),
        }
    }
}
