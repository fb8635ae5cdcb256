//! What a sample's files hold that no field uses. A store will lack it, so `pack` and `run` name it to the user.

use indexmap::IndexSet;
use patchlens_formats::Leaf;
use patchlens_formats::hdf5::MemberKind;

use super::dataset::Files;
use super::file::FieldFiles;
use super::open_file::OpenFile;
use crate::layout::Pattern;
use crate::{Dataset, Result, abridged};

/// The parts of one sample's files that none of its fields uses.
#[derive(Default)]
pub struct LeftOut {
    /// The paths of the arrays that no field uses.
    pub arrays: Vec<String>,
    /// The attributes of the fields' arrays and of all groups, as `/path@name`, other than those that give its place.
    pub attributes: Vec<String>,
    /// A sentence for each spacing in an attribute or a JSON file that does not fit its field.
    pub spacings: Vec<String>,
}

impl LeftOut {
    /// Notes on the ignored spacings and the unused arrays, which the user may have meant to use. Attributes are
    /// omitted.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.spacings.clone();
        if !self.arrays.is_empty() {
            notes.push(format!("no field uses {}", abridged(&self.arrays)));
        }
        notes
    }
}

impl Files {
    /// Looks through the files of each of a sample's fields for what is left out.
    pub fn left_out(&self, sample: usize) -> Result<LeftOut> {
        let mut left_out = LeftOut::default();
        let distinct_files: IndexSet<&FieldFiles> = self.list.group_of(sample).fields.iter().flatten().collect();
        for files in distinct_files {
            let whole_file = self.opener.open(files, &self.layout)?;
            left_out.arrays.extend(self.list.arrays_beside_ome_images(&self.list.samples[sample], &whole_file));
            let file = self.list.narrow_to_ome_image(&self.list.samples[sample], whole_file);
            let leaves = file.container.leaves()?;
            let used_paths = if self.layout.has_rows || self.layout.is_nested {
                self.paths_used_by_any_sample(&leaves)
            } else {
                self.paths_used_by(sample, files, &file, &mut left_out)?
            };
            let leaf_paths: Vec<String> = leaves.into_iter().map(|leaf| leaf.path).collect();
            let unused_paths = leaf_paths.iter().filter(|path| !used_paths.contains(*path));
            left_out.arrays.extend(unused_paths.map(|path| format!("/{}", file.container.stored_path(path))));

            // An unused array is reported as a whole, so its attributes are not listed separately.
            let mut owners = group_paths(&leaf_paths);
            owners.extend(used_paths.iter().map(String::as_str));
            for owner in owners {
                for name in file.container.attributes(owner)?.keys() {
                    if !self.is_attribute_of_space(name) {
                        left_out.attributes.push(format!("/{}@{name}", file.container.stored_path(owner)));
                    }
                }
            }
        }
        Ok(left_out)
    }

    /// The arrays that count as used in a file which holds many samples.
    fn paths_used_by_any_sample(&self, leaves: &[Leaf]) -> IndexSet<String> {
        // With rows, every array counts as used. Any that is neither a field nor a column was already reported when the
        // file was split into samples.
        let is_field = |path: &str| self.layout.fields.values().any(|rule| Pattern::any_matches(&rule.path, path));
        let array_paths = leaves.iter().filter(|leaf| leaf.kind == MemberKind::Dataset).map(|leaf| &leaf.path);
        array_paths.filter(|path| self.layout.has_rows || is_field(path)).cloned().collect()
    }

    /// The arrays of `file`, which was opened from `files`, that are fields of `sample`.
    ///
    /// If such an array has a spacing attribute that had to be ignored, a sentence about it is added to `left_out`.
    fn paths_used_by(
        &self,
        sample: usize,
        files: &FieldFiles,
        file: &OpenFile,
        left_out: &mut LeftOut,
    ) -> Result<IndexSet<String>> {
        let mut paths = IndexSet::new();
        for (field, (name, rule)) in self.layout.fields.iter().enumerate() {
            if self.list.group_of(sample).fields[field].as_ref() != Some(files) {
                continue;
            }
            let path = file.find_field(field)?;
            let Some(opened) = self.own_field(sample, name)? else { continue };
            let Some(path) = path else { continue };
            if let Some(sizes) = self.space_named_by(rule, files, file, &path)?.spacing
                && opened.geometry.spacing.is_none()
            {
                left_out.spacings.push(format!("the spacing {sizes:?} does not fit `{name}` and is ignored"));
            }
            paths.insert(path);
        }
        Ok(paths)
    }

    fn is_attribute_of_space(&self, name: &str) -> bool {
        self.layout.fields.values().any(|rule| rule.space.attribute_names().any(|own| own == name))
    }
}

/// The root, whose path is empty, and every group on the way to one of `leaf_paths`.
fn group_paths(leaf_paths: &[String]) -> IndexSet<&str> {
    let mut groups = IndexSet::from([""]);
    for path in leaf_paths {
        for (slash, _) in path.match_indices('/') {
            groups.insert(&path[..slash]);
        }
    }
    groups
}
