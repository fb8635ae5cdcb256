//! Runs together: which resumed from which, and what that adds to their counts.

use patchlens_formats::{Result, Source};

use crate::run::iteration_of;
use crate::{Run, find, parts};

/// The search for runs ends after this many folders.
const MAX_LISTS: usize = 20_000;

pub struct Runs {
    /// Those of the source in the order of their folders, and then their forebears from elsewhere.
    pub all: Vec<Run>,
    own: usize,
    pub notes: Vec<String>,
}

impl Runs {
    /// `elsewhere` is given the folder of a parent, and any run of that name here. It may read a likelier one.
    pub fn open(source: &dyn Source, elsewhere: impl Fn(&str, Option<&Run>) -> Option<Run>) -> Result<Self> {
        let mut all = Vec::new();
        let read = |folder: &str, children: &[_]| {
            all.push(Run::read(source, folder, children));
            true
        };
        let notes = find::walk(source, MAX_LISTS, read)?;
        all.sort_by(|a, b| natord::compare(&a.folder, &b.folder));
        let (mut runs, mut number) = (Self { own: all.len(), all, notes }, 0);
        while number < runs.all.len() {
            match runs.parent_of(number, &elsewhere) {
                Ok(parent) => runs.all[number].parent = parent,
                Err(note) => runs.all[number].notes.push(note),
            }
            number += 1;
        }
        runs.add_offsets();
        Ok(runs)
    }

    pub fn own(&self) -> &[Run] {
        &self.all[..self.own]
    }

    /// The id of the snapshot that `run` resumed from.
    pub fn resumed_from(&self, run: &Run) -> Option<String> {
        run.parent.map(|(parent, iteration)| self.all[parent].id_of(iteration))
    }

    /// Runs move, so a parent is known by its folder's name. Of several, it is the one whose path ends most alike,
    /// and then the nearest.
    fn parent_of(
        &mut self,
        number: usize,
        elsewhere: impl Fn(&str, Option<&Run>) -> Option<Run>,
    ) -> Result<Option<(usize, u64)>, String> {
        let Some(pickle) = self.all[number].resume_pkl().map(str::to_owned) else { return Ok(None) };
        let absent = || format!("it resumed from {pickle}, whose run is not here, so its kimg count from there");
        let (folder, _) = pickle.rsplit_once(['/', '\\']).filter(|_| !pickle.contains("://")).ok_or_else(absent)?;
        let (wanted, own, iteration) =
            (parts(folder), parts(&self.all[number].path), iteration_of(&pickle).ok_or_else(absent)?);
        let likeness = |other: &usize| {
            let path = parts(&self.all[*other].path);
            let ends = path.iter().rev().zip(wanted.iter().rev()).take_while(|(a, b)| a == b).count();
            (*other != number, ends, path.iter().zip(&own).take_while(|(a, b)| a == b).count())
        };
        let is_named = |run: &Run| Some(&&*run.name) == wanted.last();
        let could_be = |&other: &usize| {
            is_named(&self.all[other]) && (other != number || likeness(&other).1 >= wanted.len().min(2))
        };
        let known = (0..self.all.len()).filter(could_be).max_by_key(likeness);
        let parent = match elsewhere(folder, known.map(|known| &self.all[known])).filter(is_named) {
            Some(run) => {
                self.all.push(run);
                self.all.len() - 1
            }
            None => known.ok_or_else(absent)?,
        };
        if self.all[parent].snapshots.iter().all(|snapshot| snapshot.iteration != iteration) {
            let note = format!(
                "it resumed from {pickle}, and {} is taken for that run, though it has no such snapshot",
                self.all[parent].path
            );
            self.all[number].notes.push(note);
        }
        Ok(Some((parent, iteration)))
    }

    fn add_offsets(&mut self) {
        let mut is_reached = vec![false; self.all.len()];
        for start in 0..self.all.len() {
            let (mut chain, mut next) = (Vec::new(), Some(start));
            while let Some(number) = next.filter(|&number| !std::mem::replace(&mut is_reached[number], true)) {
                chain.push(number);
                next = self.all[number].parent.map(|(parent, _)| parent);
            }
            // A circle is cut at its first run, and what hung from it is counted from there.
            if let Some(place) = chain.iter().position(|&number| Some(number) == next) {
                self.all[chain[place]].parent = None;
                self.all[chain[place]]
                    .notes
                    .push("its resumes lead back to itself, so its kimg count from its own start".into());
                chain.drain(place + 1..).for_each(|number| is_reached[number] = false);
            }
            for number in chain.into_iter().rev() {
                let Some((parent, iteration)) =
                    self.all[number].parent.map(|(parent, iteration)| (&self.all[parent], iteration))
                else {
                    continue;
                };
                let (kimg, seconds) = (
                    parent.kimg_offset + iteration,
                    parent.seconds_offset + parent.seconds_until(iteration).unwrap_or(0.0),
                );
                // Some forks go on counting from `resume_kimg`.
                let run = &mut self.all[number];
                (run.kimg_offset, run.seconds_offset) =
                    (kimg.saturating_sub(run.options["resume_kimg"].as_u64().unwrap_or(0)), seconds);
            }
        }
    }
}
