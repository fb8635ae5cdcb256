//! The last step of the pack of a tree: writing the store's root, and moving each finished file's group into the store.

use indexmap::IndexSet;
use patchlens_dataset::abridged;
use patchlens_dataset::store::format::{FORMAT_VERSION, Provenance};
use patchlens_dataset::store::with_checksum;
use patchlens_hint::Message;
use serde_json::{Value, json};

use super::plan::TreePlan;
use super::record::{FileRecord, TreeRecord, TreeRoot, tree_layout};
use crate::disk;
use crate::error::Result;
use crate::metadata::{group_metadata, plain_group_metadata, write_metadata};
use crate::moves::{Moves, OutputPath};
use crate::names::{self, NOTES_ATTRIBUTE};
use crate::outcome::Outcome;
use crate::provenance::{GENERATOR, base_name};

impl TreePlan<'_> {
    /// Makes the packed files the contents of the store, and puts the whole store's size, losses and notes in
    /// `outcome`.
    pub(super) fn publish(&self, outcome: &mut Outcome) -> Result<()> {
        let root = self.root();
        outcome.notes = root.provenance.notes.iter().map(Message::from).collect();
        outcome.skipped = root.tree.skipped();
        outcome.stored_bytes = Some(root.tree.stored_bytes());
        if self.source.is_single_file { self.publish_single_file(root) } else { self.publish_folder(&root) }
    }

    fn root(&self) -> TreeRoot {
        let files: Vec<FileRecord> = self.packed.values().map(|file| file.record.clone()).collect();
        let left_out = self.left_out_files(&files);
        let mut notes = Vec::new();
        if !left_out.is_empty() {
            notes.push(format!("left out what is not HDF5: {}", abridged(&left_out)));
        }
        let provenance = Provenance {
            generator: GENERATOR.into(),
            source: base_name(&self.source.name),
            codec: self.output.codec_name(),
            notes,
            listed_twice: Vec::new(),
        };
        let tree = TreeRecord { is_single_file: self.source.is_single_file, root_notes: None, files, left_out };
        TreeRoot { format_version: FORMAT_VERSION, layout: tree_layout(), provenance, tree }
    }

    /// The non-HDF5 files of this source and of earlier ones, except those that an HDF5 file uses as external storage.
    fn left_out_files(&self, files: &[FileRecord]) -> Vec<String> {
        let linked: IndexSet<&String> = files.iter().flat_map(|file| &file.linked_files).collect();
        let earlier = self.base.iter().flat_map(|base| &base.tree.left_out);
        let left_out: IndexSet<&String> =
            earlier.chain(&self.source.other_keys).filter(|key| !linked.contains(key)).collect();
        left_out.into_iter().cloned().collect()
    }

    /// The files that have a folder among the finished work.
    fn staged_files(&self) -> impl Iterator<Item = &FileRecord> {
        let unpublished = self.packed.values().filter(|file| !file.is_published);
        unpublished.map(|file| &file.record).filter(|record| !record.nodes.is_empty())
    }

    /// Makes the folder of a single file the store itself, with the root's record among its root group's attributes.
    fn publish_single_file(&self, mut root: TreeRoot) -> Result<()> {
        let output = self.output;
        let mut moves = Moves::default();
        let Some(file) = self.staged_files().next() else {
            // The store has the file already, and only the staging folder is left to clear.
            return output.commit(&moves);
        };
        let metadata_file = format!("{}/zarr.json", file.stamp);
        let mut metadata: Value = disk::read_json(&output.done_folder().join(&metadata_file))?.unwrap_or_default();
        root.tree.root_notes = metadata["attributes"].get(NOTES_ATTRIBUTE).cloned();
        metadata["attributes"][NOTES_ATTRIBUTE] = with_checksum(&root);
        write_metadata(&output.new_folder(), &metadata)?;
        moves.push(OutputPath::in_new_folder("zarr.json"), OutputPath::in_done_folder(&metadata_file));
        output.replace_store(moves, OutputPath::in_done_folder(&file.stamp))
    }

    /// Puts each file's folder under its own group, either in a new store or in the store that is added to.
    fn publish_folder(&self, root: &TreeRoot) -> Result<()> {
        let output = self.output;
        let is_new_store = self.base.is_none();
        write_metadata(&output.new_folder(), &group_metadata(json!({NOTES_ATTRIBUTE: with_checksum(root)})))?;

        let mut moves = Moves::default();
        let mut parent_groups = IndexSet::new();
        for file in self.staged_files() {
            let group = root.tree.group_of(file);
            parent_groups.extend(names::parent_groups(&group));
            if !is_new_store && output.store.join(&group).exists() {
                moves.discard(&group);
            }
            let destination = if is_new_store { OutputPath::in_new_folder(&group) } else { OutputPath::Store(group) };
            moves.push(OutputPath::in_done_folder(&file.stamp), destination);
        }
        for group in &parent_groups {
            write_metadata(&output.new_folder().join(group), &plain_group_metadata())?;
        }
        if is_new_store {
            return output.replace_store(moves, OutputPath::in_new_folder(""));
        }

        // The root goes last, so that it never lists a file that the store lacks.
        let group_files = parent_groups.iter().map(|group| format!("{group}/zarr.json"));
        for path in group_files.chain(["zarr.json".into()]) {
            moves.push(OutputPath::in_new_folder(&path), OutputPath::Store(path));
        }
        output.commit(&moves)
    }
}
