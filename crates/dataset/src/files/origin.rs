//! Which files a sample comes from, and whether they have changed.

use patchlens_formats::Source;
use xxhash_rust::xxh3::Xxh3;

use super::Files;
use crate::Result;
use crate::store::format::SampleSource;

impl Files {
    /// A table may name a sample that has none.
    pub fn has_files(&self, sample: usize) -> bool {
        self.samples.groups[self.samples.list[sample].group].files.iter().any(Option::is_some)
    }

    /// It reads no values. A member of an archive changes when the archive does.
    pub fn source_of(&self, number: usize) -> Result<SampleSource> {
        let (sample, mut source) = (&self.samples.list[number], SampleSource::default());
        let (mut stamp, mut lists) = (Xxh3::new(), Xxh3::new());
        for file in self.samples.groups[sample.group].files.iter().flatten() {
            if source.files.contains(&file.key) {
                continue;
            }
            let blob = self.opener.source.open(file.outermost())?;
            stamp.update(file.key.as_bytes());
            blob.stamp()?.iter().for_each(|number| stamp.update(&number.to_le_bytes()));
            if let Some(local) = blob.local().filter(|_| source.files.is_empty()) {
                let folder = std::path::absolute(local.folder.join(".")).unwrap_or_default();
                source.folder = folder.file_name().unwrap_or_default().to_string_lossy().into();
            }
            source.files.push(file.key.clone());
        }
        match self.layout.is_nested {
            true => stamp.update(sample.id.as_bytes()),
            false => stamp.update(&sample.row.to_le_bytes()),
        }
        for (name, &column) in &self.places.lists {
            if let Some(list) = self.samples.list_at(number, column) {
                lists.update(format!("{name} {} {:?}", list.dtype(), list.shape()).as_bytes());
                lists.update(list.bytes());
            }
        }
        source.stamp = format!("{:016x}", stamp.digest());
        if !self.places.lists.is_empty() {
            source.lists = format!("{:016x}", lists.digest());
        }
        Ok(source)
    }
}
