//! Writing NumPy's `.npz` archives, which `numpy.load` opens without pickle.

use std::io::{self, Seek, Write};

use patchlens_compute::Tensor;
use zip::write::SimpleFileOptions;

use crate::npy;

pub struct NpzWriter<W: Write + Seek> {
    zip: zip::ZipWriter<W>,
}

impl<W: Write + Seek> NpzWriter<W> {
    pub fn new(writer: W) -> Self {
        Self { zip: zip::ZipWriter::new(writer) }
    }

    pub fn tensor(&mut self, name: &str, tensor: &Tensor) -> io::Result<()> {
        npy::write(self.entry(name, tensor.bytes().len())?, tensor)
    }

    /// Writes a unicode array as wide as the longest text.
    pub fn texts(&mut self, name: &str, texts: &[String]) -> io::Result<()> {
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0).max(1);
        let padded = texts.iter().flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
        let bytes: Vec<u8> = padded.flat_map(|character| u32::from(character).to_le_bytes()).collect();
        npy::write_bytes(self.entry(name, bytes.len())?, &format!("<U{width}"), &[texts.len()], &bytes)
    }

    pub fn finish(self) -> io::Result<W> {
        Ok(self.zip.finish()?)
    }

    fn entry(&mut self, name: &str, size_bytes: usize) -> io::Result<impl Write + use<'_, W>> {
        // The default options carry a fixed date, so equal arrays give equal files.
        let options = SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
        self.zip.start_file(format!("{name}.npy"), options.large_file(size_bytes >= i32::MAX as usize))?;
        Ok(&mut self.zip)
    }
}
