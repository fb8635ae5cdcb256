//! Which files a sample comes from, and a fingerprint of them.
//!
//! A store records both for each sample, so that a pack which is resumed can tell what has changed. They are part of
//! the store's format: the same files must always give the same hashes.

use patchlens_formats::{Blob, Source};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::dataset::Files;
use super::file::ListedFile;
use super::sample_list::Sample;
use crate::Result;
use crate::store::format::SampleSource;

/// A hash of the path of the folder that holds `file`, as twelve hexadecimal digits.
///
/// It distinguishes files with the same name without revealing their path. It does not depend on which parent folder
/// was opened as the source.
pub fn folder_hash(file: &dyn Blob) -> String {
    let folder = folder_of(file);
    let real_path = match std::fs::canonicalize(folder) {
        Ok(path) => path.display().to_string(),
        Err(_) => folder.to_owned(),
    };
    let top_48_bits = xxh3_64(real_path.as_bytes()) >> 16;
    format!("{top_48_bits:012x}")
}

fn folder_of(file: &dyn Blob) -> &str {
    file.name().rsplit_once(['/', '\\']).map_or(".", |(folder, _)| folder)
}

impl Files {
    /// Names and fingerprints every file of a sample, reading no values. A member of an archive changes when the
    /// archive does. The fingerprint covers each file's name, its size and, where that is known, its modification time.
    pub fn source_of(&self, sample: usize) -> Result<SampleSource> {
        let mut names = Vec::new();
        let mut stamp = Xxh3::new();
        for file in self.list.group_of(sample).files() {
            let blob = self.opener.source.open(file.outermost_key())?;
            let name = self.recorded_name(file, &*blob)?;
            if names.contains(&name) {
                continue;
            }
            stamp.update(name.as_bytes());
            for number in blob.stamp()? {
                stamp.update(&number.to_le_bytes());
            }
            names.push(name);
        }

        // Samples that share their files differ in where they lie within them.
        let sample = &self.list.samples[sample];
        if self.layout.is_nested {
            stamp.update(sample.id.as_bytes());
        } else {
            stamp.update(&sample.row.to_le_bytes());
        }
        Ok(SampleSource { files: names, stamp: hexadecimal(&stamp), lists: self.hash_of_list_fields(sample) })
    }

    /// A file's entry in [`SampleSource::files`]. `outermost` is the file itself, or its archive.
    fn recorded_name(&self, file: &ListedFile, outermost: &dyn Blob) -> Result<String> {
        let hash = self.caches.folder_hashes.get_or_open(folder_of(outermost).into(), || Ok(folder_hash(outermost)))?;
        let folder_len = file.outermost_key().rfind('/').map_or(0, |slash| slash + 1);
        Ok([hash.as_str(), &file.key[folder_len..]].join("/"))
    }

    /// The hash of the sample's fields that are lists in a table. It is empty if the dataset has no such fields.
    fn hash_of_list_fields(&self, sample: &Sample) -> String {
        if self.cells.list_fields.is_empty() {
            return String::new();
        }
        let mut hash = Xxh3::new();
        for (name, &column) in &self.cells.list_fields {
            if let Some(list) = sample.list(column) {
                hash.update(format!("{name} {} {:?}", list.dtype(), list.shape()).as_bytes());
                hash.update(list.bytes());
            }
        }
        hexadecimal(&hash)
    }
}

fn hexadecimal(hash: &Xxh3) -> String {
    format!("{:016x}", hash.digest())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use patchlens_formats::Memory;
    use patchlens_formats::hdf5::reader;

    use super::*;
    use crate::document::Document;
    use crate::{Layout, LayoutChoice};

    /// The source of a sample whose one field is in `a.head` and in `a.data`, which has this size.
    fn source_with_data(size_bytes: usize) -> SampleSource {
        let contents = [("a.head".to_owned(), vec![0]), ("a.data".to_owned(), vec![0; size_bytes])];
        let source: Memory = contents.into_iter().collect();
        let toml = "fields.image = { files = '{id}.head', role = 'image' }";
        let layout = LayoutChoice::Given(Box::new(Layout::parse(Document::new("test", toml)).unwrap()));
        let mut files = Files::open(Arc::new(source), layout, reader::open).unwrap();
        let field_files = files.list.groups[0].fields[0].as_mut().unwrap();
        field_files.others.push(ListedFile::loose("a.data".to_owned()));
        files.source_of(0).unwrap()
    }

    #[test]
    fn every_file_of_a_field_counts_in_the_fingerprint() {
        let source = source_with_data(4);
        let names: Vec<&str> = source.files.iter().map(|file| file.split_once('/').unwrap().1).collect();
        assert_eq!(names, ["a.head", "a.data"]);
        assert_eq!(source.stamp, source_with_data(4).stamp);
        assert_ne!(source.stamp, source_with_data(5).stamp);
    }
}
