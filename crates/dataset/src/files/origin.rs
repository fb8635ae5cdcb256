//! Which files a sample comes from, and whether they have changed.

use patchlens_formats::{Blob, Source};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::Files;
use crate::Result;
use crate::store::format::SampleSource;

/// It tells apart files of one name without telling where someone keeps them, and is the same whichever folder above
/// them is taken as the source.
pub fn folder_hash(file: &dyn Blob) -> String {
    let folder = file.name().rsplit_once(['/', '\\']).map_or(".", |(folder, _)| folder);
    let real = std::fs::canonicalize(folder).map_or_else(|_| folder.into(), |real| real.display().to_string());
    format!("{:012x}", xxh3_64(real.as_bytes()) >> 16)
}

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
            let (outermost, blob) = (file.outermost(), self.opener.source.open(file.outermost())?);
            let name =
                format!("{}/{}", folder_hash(&*blob), &file.key[outermost.rfind('/').map_or(0, |slash| slash + 1)..]);
            if !source.files.contains(&name) {
                stamp.update(name.as_bytes());
                blob.stamp()?.iter().for_each(|number| stamp.update(&number.to_le_bytes()));
                source.files.push(name);
            }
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
