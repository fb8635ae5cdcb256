//! The last step: the store's root, and the moves that put each file's folder in its place.

use indexmap::IndexSet;
use patchlens_dataset::abridged;
use patchlens_dataset::store::format::{FORMAT_VERSION, Provenance};
use patchlens_dataset::store::sealed;
use serde_json::{Value, json};

use super::names::NOTES;
use super::plan::layout;
use super::{FileRecord, Plan, Root, Source, Tree};
use crate::commit::{self, Moves, Place};
use crate::output::NEW;
use crate::shards::{group_metadata, write_metadata};
use crate::{GENERATOR, Outcome, Result, last_part};

impl Plan<'_> {
    pub(super) fn publish(&self, outcome: &mut Outcome) -> Result<()> {
        let (output, is_file) = (self.output, self.source.is_file);
        let files = Vec::from_iter(self.held.values().map(|(file, _)| file.clone()));
        let earlier = self.base.iter().flat_map(|base| &base.tree.left_out);
        let used: IndexSet<&String> = files.iter().flat_map(|file| &file.uses).collect();
        let left_out =
            earlier.chain(&self.source.others).filter(|key| !used.contains(key)).cloned().collect::<IndexSet<_>>();
        let notes = Vec::from_iter(
            (!left_out.is_empty()).then(|| format!("left out what is not HDF5: {}", abridged(&left_out))),
        );
        outcome.notes.clone_from(&notes);
        outcome.skipped = files.iter().flat_map(|file| file.skipped.clone()).collect();
        outcome.stored_bytes = Some(files.iter().map(FileRecord::stored_bytes).sum());
        let provenance = Provenance {
            listed_twice: Vec::new(),
            generator: GENERATOR.into(),
            source: last_part(&self.source.name),
            codec: output.codec_name(),
            notes,
        };
        let tree = Tree { is_file, root: None, files, left_out: left_out.into_iter().collect() };
        let mut root = Root { format_version: FORMAT_VERSION, layout: layout(), provenance, tree };

        let (new, mut moves) = (output.staging.join(NEW), Moves::default());
        let in_new = |path: &str| Place::Staging(format!("{NEW}/{path}"));
        let mut staged = self.held.values().filter(|(file, is_published)| !is_published && !file.nodes.is_empty());
        if is_file {
            let Some((file, _)) = staged.next() else { return output.commit(&moves) };
            let mut metadata: Value =
                commit::read_json(&output.done().join(&file.stamp).join("zarr.json"))?.unwrap_or_default();
            root.tree.root = metadata["attributes"].get(NOTES).cloned();
            metadata["attributes"][NOTES] = sealed(&root);
            write_metadata(&new, &metadata)?;
            moves.push(in_new("zarr.json"), output.done_place(&format!("{}/zarr.json", file.stamp)));
            return output.replace(moves, output.done_place(&file.stamp));
        }

        write_metadata(&new, &group_metadata(json!({NOTES: sealed(&root)})))?;
        let place = |path: &str| if self.base.is_some() { Place::Store(path.into()) } else { in_new(path) };
        let mut folders = IndexSet::new();
        for (file, _) in staged {
            let group = Source::group(false, &file.key);
            folders.extend(group.match_indices('/').map(|(end, _)| group[..end].to_owned()));
            if self.base.is_some() && output.store.join(&group).exists() {
                moves.discard(&group);
            }
            moves.push(output.done_place(&file.stamp), place(&group));
        }
        folders
            .iter()
            .try_for_each(|folder| write_metadata(&new.join(folder), &group_metadata(json!({}))).map(drop))?;
        if self.base.is_none() {
            return output.replace(moves, in_new(""));
        }
        for path in folders.iter().map(|folder| format!("{folder}/zarr.json")).chain(["zarr.json".into()]) {
            moves.push(in_new(&path), place(&path));
        }
        output.commit(&moves)
    }
}
