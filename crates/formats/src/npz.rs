//! NumPy's `.npz` archives, which are zip files of `.npy` files: reading them, and writing ones that `numpy.load` opens
//! without pickle.

use std::io::{self, Seek, Write};
use std::sync::Arc;

use patchlens_compute::Tensor;
use zip::write::SimpleFileOptions;

use crate::container::{ArrayFile, Format, OpenRequest, Signature};
use crate::member::MemberKind;
use crate::source::ArchiveIndex;
use crate::{Blob, Item, Leaf, Result, npy};

pub(crate) const FORMAT: Format = Format {
    name: "npz",
    signature: Signature::FirstBytes(|start| start.bytes.starts_with(b"PK")),
    extensions: &["npz"],
    refused_extensions: &[],
    // First bytes cannot tell npz from any other zip file, and either kind can be browsed as an archive.
    extension_from_first_bytes: |bytes| if bytes.starts_with(b"PK\x03\x04") { Some("zip") } else { None },
    is_always_single_array: false,
    joins_series: false,
    open: NpzFile::open,
};

struct NpzFile {
    blob: Arc<dyn Blob>,
    index: ArchiveIndex,
}

impl NpzFile {
    fn open(request: OpenRequest) -> Result<Box<dyn ArrayFile>> {
        let blob = request.files.first().clone();
        let index = ArchiveIndex::of_zip(&*blob)?;
        Ok(Box::new(Self { blob, index }))
    }
}

impl ArrayFile for NpzFile {
    fn item(&self, path: &str) -> Result<Item> {
        npy::open_item(self.index.open(self.blob.clone(), &format!("{path}.npy"))?)
    }

    fn is_single_array(&self) -> bool {
        false
    }

    fn leaves(&self) -> Result<Vec<Leaf>> {
        let leaf = |name: String| match name.strip_suffix(".npy") {
            Some(path) => Leaf { path: path.to_owned(), kind: MemberKind::Dataset },
            None => Leaf { path: name, kind: MemberKind::Other },
        };
        Ok(self.index.names().into_iter().map(leaf).collect())
    }
}

/// Writes an uncompressed `.npz` file, an array at a time.
pub struct NpzWriter<W: Write + Seek> {
    zip: zip::ZipWriter<W>,
}

impl<W: Write + Seek> NpzWriter<W> {
    pub fn new(writer: W) -> Self {
        Self { zip: zip::ZipWriter::new(writer) }
    }

    /// Writes an array of numbers.
    pub fn tensor(&mut self, name: &str, tensor: &Tensor) -> io::Result<()> {
        npy::write(self.start_member(name, tensor.bytes().len())?, tensor)
    }

    /// Writes a unicode array that is as wide as the longest text.
    pub fn texts(&mut self, name: &str, texts: &[String]) -> io::Result<()> {
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0).max(1);
        let padded = texts.iter().flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
        let bytes: Vec<u8> = padded.flat_map(|character| u32::from(character).to_le_bytes()).collect();
        npy::write_bytes(self.start_member(name, bytes.len())?, &format!("<U{width}"), &[texts.len()], &bytes)
    }

    /// Writes the archive's directory, and returns the writer.
    pub fn finish(self) -> io::Result<W> {
        Ok(self.zip.finish()?)
    }

    fn start_member(&mut self, name: &str, size_bytes: usize) -> io::Result<impl Write + use<'_, W>> {
        // The default options carry a fixed date, so equal arrays give equal files.
        let options = SimpleFileOptions::DEFAULT
            .compression_method(zip::CompressionMethod::Stored)
            .large_file(size_bytes >= i32::MAX as usize);
        self.zip.start_file(format!("{name}.npy"), options)?;
        Ok(&mut self.zip)
    }
}
