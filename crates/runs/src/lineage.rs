//! All the runs of a source together: which resumed from which, and how much training each inherited from its
//! ancestors. Training is measured in seconds and in kimg, thousands of real images shown. A pickle is the file of one
//! saved snapshot.

use std::ops::ControlFlow;

use patchlens_formats::{Result, Source};

use crate::file_names::{path_parts, snapshot_iteration};
use crate::run::{Parent, Run};
use crate::search::{self, Effort};

/// The runs that were found in a source, linked to those that they resumed from.
pub struct Runs {
    /// The source's own runs in the order of their folders, and then their ancestors from outside the source.
    pub all: Vec<Run>,
    own_count: usize,
    /// A note for each folder that could not be searched.
    pub notes: Vec<String>,
}

/// How likely a run is to be the parent that a pickle's path names. Fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    is_another_run: bool,
    /// How many trailing components the candidate's path has in common with the pickle's folder.
    matching_last_parts: usize,
    /// How many leading components the candidate's path has in common with that of the run that resumed.
    shared_first_parts: usize,
}

impl Runs {
    /// Finds and reads the runs in `source`.
    ///
    /// A parent may lie outside the source. So `read_outside` is given the folder that a run says it resumed from, and
    /// the likeliest run of that name that is already known. It may return a better match that it has read from outside
    /// the source.
    pub fn open(source: &dyn Source, read_outside: impl Fn(&str, Option<&Run>) -> Option<Run>) -> Result<Self> {
        let mut all = Vec::new();
        let notes = search::for_each_run(source, Effort::Thorough, |folder, children| {
            all.push(Run::read(source, folder, children));
            ControlFlow::Continue(())
        })?;
        all.sort_by(|a, b| natord::compare(&a.folder, &b.folder));
        let mut runs = Self { own_count: all.len(), all, notes };

        // The list grows as parents are read from outside, and those may have parents too.
        let mut index = 0;
        while index < runs.all.len() {
            runs.link_to_parent(index, &read_outside);
            index += 1;
        }
        runs.add_offsets();
        Ok(runs)
    }

    /// The runs that lie in the source itself.
    pub fn own(&self) -> &[Run] {
        &self.all[..self.own_count]
    }

    /// The id of the snapshot that `run` resumed from.
    pub fn resumed_from(&self, run: &Run) -> Option<String> {
        let parent = run.parent?;
        Some(self.all[parent.run].snapshot_id(parent.iteration))
    }

    /// Sets the parent of the run at `index` if it resumed from another run. Adds a note to the run if its parent is
    /// missing or uncertain.
    fn link_to_parent(&mut self, index: usize, read_outside: impl Fn(&str, Option<&Run>) -> Option<Run>) {
        let Some(pickle) = self.all[index].resumed_pickle().map(str::to_owned) else { return };
        let Some(parent) = self.find_parent(index, &pickle, read_outside) else {
            let note = format!("it resumed from {pickle}, whose run is not here, so its kimg count from there");
            self.all[index].notes.push(note);
            return;
        };
        let Run { snapshots, path, .. } = &self.all[parent.run];
        if !snapshots.iter().any(|snapshot| snapshot.iteration == parent.iteration) {
            let note =
                format!("it resumed from {pickle}, and {path} is taken for that run, though it has no such snapshot");
            self.all[index].notes.push(note);
        }
        self.all[index].parent = Some(parent);
    }

    /// The snapshot that `pickle` names. Runs get moved, so the parent is recognised by its folder's name alone. A
    /// parent that `read_outside` returns is appended to `all`.
    fn find_parent(
        &mut self,
        index: usize,
        pickle: &str,
        read_outside: impl Fn(&str, Option<&Run>) -> Option<Run>,
    ) -> Option<Parent> {
        if pickle.contains("://") {
            return None;
        }
        let (folder, _file_name) = pickle.rsplit_once(['/', '\\'])?;
        let iteration = snapshot_iteration(pickle)?;
        let folder_parts = path_parts(folder);
        let known = self.likeliest_parent(index, &folder_parts);
        let run = match read_outside(folder, known.map(|known| &self.all[known])) {
            Some(outside) if folder_parts.last() == Some(&outside.name.as_str()) => {
                self.all.push(outside);
                self.all.len() - 1
            }
            _ => known?,
        };
        Some(Parent { run, iteration })
    }

    /// Picks the parent of the run at `index`, among the known runs whose name is the last of `folder_parts`. Prefers
    /// the run whose path shares the longest suffix with `folder_parts`, and then the one nearest to the resuming run.
    fn likeliest_parent(&self, index: usize, folder_parts: &[&str]) -> Option<usize> {
        let own_parts = path_parts(&self.all[index].path);
        let mut candidates = Vec::new();
        for (candidate, run) in self.all.iter().enumerate() {
            if folder_parts.last() != Some(&run.name.as_str()) {
                continue;
            }
            let parts = path_parts(&run.path);
            let likelihood = Likelihood {
                is_another_run: candidate != index,
                matching_last_parts: common_length(parts.iter().rev(), folder_parts.iter().rev()),
                shared_first_parts: common_length(parts.iter(), own_parts.iter()),
            };
            // A run counts as its own parent only if the name of the folder above it matches too.
            if likelihood.is_another_run || likelihood.matching_last_parts >= folder_parts.len().min(2) {
                candidates.push((likelihood, candidate));
            }
        }
        candidates.into_iter().max().map(|(_, candidate)| candidate)
    }

    /// Sets each run's `kimg_offset` and `seconds_offset`. They build on the parent's, so ancestors are handled first.
    fn add_offsets(&mut self) {
        let mut is_visited = vec![false; self.all.len()];
        for start in 0..self.all.len() {
            let chain = self.unvisited_ancestry(start, &mut is_visited);
            for index in chain.into_iter().rev() {
                self.inherit_offsets(index);
            }
        }
    }

    /// The run at `start`, its parent and so on, stopping before the first run that has been visited. Marks them as
    /// visited. A cycle of resumes is broken by removing one run's parent.
    fn unvisited_ancestry(&mut self, start: usize, is_visited: &mut [bool]) -> Vec<usize> {
        let mut chain = Vec::new();
        let mut next = Some(start);
        while let Some(index) = next
            && !is_visited[index]
        {
            is_visited[index] = true;
            chain.push(index);
            next = self.all[index].parent.map(|parent| parent.run);
        }
        if let Some(cycle_start) = chain.iter().position(|&index| Some(index) == next) {
            let run = &mut self.all[chain[cycle_start]];
            run.parent = None;
            run.notes.push("its resumes lead back to itself, so its kimg count from its own start".into());
            // The other runs of the cycle now descend from that run, so they are visited later.
            for index in chain.drain(cycle_start + 1..) {
                is_visited[index] = false;
            }
        }
        chain
    }

    fn inherit_offsets(&mut self, index: usize) {
        let Some(Parent { run: parent, iteration }) = self.all[index].parent else { return };
        let parent = &self.all[parent];
        let kimg = parent.kimg_offset + iteration;
        let seconds = parent.seconds_offset + parent.seconds_until(iteration).unwrap_or(0.0);
        let run = &mut self.all[index];
        run.kimg_offset = kimg.saturating_sub(run.starting_kimg());
        run.seconds_offset = seconds;
    }
}

/// How many items two sequences have in common before they first differ.
fn common_length<T: PartialEq>(first: impl Iterator<Item = T>, second: impl Iterator<Item = T>) -> usize {
    first.zip(second).take_while(|(a, b)| a == b).count()
}
