//! The HDF5 back end in pure Rust, over the `hdf5-reader` crate, which is called "the library" here. Unlike libhdf5, it
//! reads any blob, takes no global lock, and runs in a browser.

mod attributes;
mod datatype;
mod elements;
mod file;
mod formatting;
mod heap;
mod links;
mod locate;

use std::sync::Arc;

pub(super) use elements::{open_strings, open_text_cells};
use file::ReaderFile;
use hdf5_reader::error::{Error as LibraryError, Result as LibraryResult};
use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::dataspace::DataspaceType;
use hdf5_reader::messages::link::LinkTarget;
use links::Link;
use serde_json::{Map, Value};

use super::{ArraySummary, File, Member, MemberKind, ROOT};
use crate::member::HOLDS_NOTHING;
use crate::{Array, Blob, Result};

/// Opens a file with this back end. The function is a [`super::Backend`].
pub fn open(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    Ok(Box::new(ReaderFile::open(blob)?))
}

impl File for ReaderFile {
    fn members(&self, path: &str) -> Result<Vec<Member>> {
        self.with_error_context(path, || {
            let group = self.group(path)?;
            let root = MemberKind::Group(self.group("")?.address());
            let mut members = Vec::new();
            for link in links::of_group(&self.library, group.address())? {
                let kind = self.kind_of(&link, &group);
                members
                    .push(Member { name: link.name, kind: if kind == root { MemberKind::Group(ROOT) } else { kind } });
            }
            members.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(members)
        })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        let list = self.with_error_context(path, || match self.library.dataset(path) {
            Ok(dataset) => Ok(dataset.attributes()),
            Err(_) => self.group(path)?.attributes(),
        })?;
        Ok(list
            .iter()
            .map(|attribute| (attribute.name.clone(), attributes::to_json(&self.library, attribute)))
            .collect())
    }

    fn dataset(&self, path: &str) -> Result<ArraySummary> {
        self.with_error_context(path, || {
            let dataset = self.library.dataset(path).map_err(|cause| self.why_no_dataset(path).unwrap_or(cause))?;
            let header = self.library.get_or_parse_header(dataset.address())?;
            let dtype = if header.messages.iter().any(is_null_dataspace) {
                Err(HOLDS_NOTHING)
            } else {
                datatype::number_type(dataset.dtype()).map(|number| number.dtype)
            };
            Ok(ArraySummary { shape: dataset.shape().to_vec(), dtype: dtype.map_err(str::to_owned) })
        })
    }

    fn array(&self, path: &str) -> Result<Arc<dyn Array>> {
        let located = self.with_error_context(path, || locate::numbers(&self.library, &self.library.dataset(path)?))?;
        located.storage.into_array(self.display_path(path), self.blob.clone(), located.info)
    }
}

impl ReaderFile {
    fn group(&self, path: &str) -> LibraryResult<Group> {
        if path.is_empty() { self.library.root_group() } else { self.library.group(path) }
    }

    /// What a link of `group` leads to. A group's number is its address.
    fn kind_of(&self, link: &Link, group: &Group) -> MemberKind {
        match link.target {
            LinkTarget::Hard { address } => links::kind_at(&self.library, address),
            LinkTarget::Soft { .. } if group.dataset(&link.name).is_ok() => MemberKind::Dataset,
            _ => match group.group(&link.name) {
                Ok(target) => MemberKind::Group(target.address()),
                Err(_) => MemberKind::Other,
            },
        }
    }

    /// Why there is no dataset at `path`, for the cases in which the library's own error message would not help.
    fn why_no_dataset(&self, path: &str) -> Option<LibraryError> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let siblings = links::of_group(&self.library, self.group(parent).ok()?.address()).ok()?;
        let link = siblings.into_iter().find(|link| link.name == name)?;
        let reason = match link.target {
            LinkTarget::External { filename, path } => format!("it is a link to {path} in {filename}"),
            LinkTarget::Soft { path } => format!("it is a link to {path}"),
            LinkTarget::Hard { address } => match self.library.get_or_parse_header(address) {
                Ok(_) if links::kind_at(&self.library, address) == MemberKind::Other => "it is a named type".into(),
                Err(cause) if cause.to_string().ends_with("layout class 3") => "it is a virtual dataset".into(),
                _ => return None,
            },
        };
        Some(LibraryError::Other(reason))
    }
}

/// Whether a header message says that its dataset has no elements, and not even a shape.
fn is_null_dataspace(message: &HdfMessage) -> bool {
    matches!(message, HdfMessage::Dataspace(space) if space.dataspace_type == DataspaceType::Null)
}
