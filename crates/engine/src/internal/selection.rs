//! Picks some of a dataset's samples, by conditions on their columns and by lists of their ids.

use std::path::{Path, PathBuf};

use patchlens_dataset::{Condition, Dataset, IdList, ListEffect};
use patchlens_hint::{Hint, Message};

use super::Notes;
use super::documents::read_at_most;
use crate::{Error, Result};

const MAX_LIST_BYTES: u64 = 512 << 20;

/// Which samples to take. The default takes them all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Every one of these must hold.
    pub conditions: Vec<Condition>,
    /// The only samples to take.
    pub ids: Option<Ids>,
    /// Samples to leave out.
    pub exclude: Vec<Ids>,
}

/// The ids of some samples.
#[derive(Clone, Debug)]
pub enum Ids {
    /// A file with an id on each line.
    File(PathBuf),
    Listed(Vec<String>),
}

impl Selection {
    /// The numbers of the samples that are selected, in order. It is an error if none is left.
    pub fn apply(&self, dataset: &dyn Dataset, notes: &mut Notes) -> Result<Vec<usize>> {
        let selected = patchlens_dataset::select(dataset, &self.conditions)?;
        notes.remark_each(selected.notes);

        let mut samples = selected.samples;
        if let Some(ids) = &self.ids {
            notes.remark_each(ids.read("ids")?.apply(dataset, &mut samples, ListEffect::Include)?);
        }
        for ids in &self.exclude {
            let list = ids.read("exclude")?;
            if let Ids::File(path) = ids
                && list.is_blank()
            {
                notes.remark(format!("{} is empty, so it leaves out no sample", path.display()));
            }
            notes.remark_each(list.apply(dataset, &mut samples, ListEffect::Exclude)?);
        }
        Ok(samples)
    }

    /// Refuses any selection at all, for a source that is taken as a tree of arrays and so has no samples.
    pub fn refuse_for_tree(&self) -> Result<()> {
        if self.conditions.is_empty() && self.ids.is_none() && self.exclude.is_empty() {
            return Ok(());
        }
        let message = Message::from("a tree has no samples to choose from; leave out ")
            .hint(Hint::Where)
            .then(", ")
            .hint(Hint::Ids)
            .then(" and ")
            .hint(Hint::Exclude);
        Err(Error::request(message))
    }
}

impl Ids {
    /// `argument` is what messages call a list that is not in a file.
    fn read(&self, argument: &str) -> Result<IdList> {
        match self {
            Self::File(path) => read_id_file(path),
            Self::Listed(ids) => Ok(IdList::new(argument, ids.join("\n").as_bytes())?),
        }
    }
}

fn read_id_file(path: &Path) -> Result<IdList> {
    let name = path.display().to_string();
    let bytes = read_at_most(path, MAX_LIST_BYTES + 1)
        .map_err(|cause| Error::other(format!("{name}: cannot read the list of ids: {cause}")))?;
    if bytes.len() as u64 > MAX_LIST_BYTES {
        let message = format!("{name}: this is past the limit of {MAX_LIST_BYTES} bytes for a list of ids");
        return Err(Error::other(message));
    }
    Ok(IdList::new(&name, &bytes)?)
}
