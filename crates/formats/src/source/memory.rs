//! A source whose files are held in memory, for generated datasets and for tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Blob, Child, Source, children_among};
use crate::{Error, Result};

/// A [`Source`] that is collected from pairs of a key and a file's bytes.
#[derive(Default)]
pub struct Memory {
    files: BTreeMap<String, Arc<MemoryFile>>,
}

struct MemoryFile {
    name: String,
    bytes: Vec<u8>,
}

impl FromIterator<(String, Vec<u8>)> for Memory {
    fn from_iter<I: IntoIterator<Item = (String, Vec<u8>)>>(files: I) -> Self {
        let mut memory = Self::default();
        for (key, bytes) in files {
            memory.files.insert(key.clone(), Arc::new(MemoryFile { name: key, bytes }));
        }
        memory
    }
}

impl Source for Memory {
    fn name(&self) -> String {
        "memory".into()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        Ok(children_among(&self.files, folder, |file| file.bytes.len() as u64))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        match self.files.get(key) {
            Some(file) => Ok(file.clone()),
            None => Err(Error::missing(key)),
        }
    }
}

impl Blob for MemoryFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        if end > self.bytes.len() as u64 {
            return Err(Error::truncated(&self.name, end));
        }
        buffer.copy_from_slice(&self.bytes[offset as usize..end as usize]);
        Ok(())
    }
}
