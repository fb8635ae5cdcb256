//! Writing NumPy's `.npz` archives, which `numpy.load` opens without pickle.

use std::io::{self, Seek, Write};

use npyz::WriterBuilder;
use patchlens_compute::Tensor;
use zip::write::SimpleFileOptions;

pub struct NpzWriter<W: Write + Seek> {
    zip: zip::ZipWriter<W>,
}

impl<W: Write + Seek> NpzWriter<W> {
    pub fn new(writer: W) -> Self {
        Self { zip: zip::ZipWriter::new(writer) }
    }

    pub fn tensor(&mut self, name: &str, tensor: &Tensor) -> io::Result<()> {
        let size_bytes = tensor.dtype().size_bytes();
        let descr = format!("{}{}{size_bytes}", if size_bytes == 1 { '|' } else { '<' }, tensor.dtype().kind());
        self.entry(name, &descr, tensor.shape(), tensor.bytes())
    }

    /// Writes a unicode array as wide as the longest text.
    pub fn texts(&mut self, name: &str, texts: &[String]) -> io::Result<()> {
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0).max(1);
        let padded = texts.iter().flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
        let bytes: Vec<u8> = padded.flat_map(|character| u32::from(character).to_le_bytes()).collect();
        self.entry(name, &format!("<U{width}"), &[texts.len()], &bytes)
    }

    pub fn finish(self) -> io::Result<W> {
        Ok(self.zip.finish()?)
    }

    fn entry(&mut self, name: &str, descr: &str, shape: &[usize], bytes: &[u8]) -> io::Result<()> {
        // The default options carry a fixed date, so equal arrays give equal files.
        let options = SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
        self.zip.start_file(format!("{name}.npy"), options.large_file(bytes.len() >= i32::MAX as usize))?;
        let dtype = npyz::DType::new_scalar(descr.parse().map_err(io::Error::other)?);
        let shape: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
        let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(&mut self.zip);
        header.write_header_only()?.write_all(bytes)
    }
}
