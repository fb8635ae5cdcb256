//! Columns from other files: sidecars, lists of ids and tables.

use std::collections::{BTreeSet, HashMap};

use patchlens_formats::table::{self, Cell, Table};
use patchlens_formats::{Error as FormatError, Source, extension};

use super::discover::Group;
use super::listing::File;
use super::samples::{Sample, Samples};
use crate::lookup::{Lookup, REPEAT_MARK, stem};
use crate::{Layout, Result, abridged};

fn differs(old: &Cell, new: &Cell) -> bool {
    *old != Cell::Empty && !old.text().eq_ignore_ascii_case(&new.text())
}

impl Samples {
    /// A sidecar that cannot be read is the fault of its own sample alone.
    pub(super) fn join_sidecars(&mut self, layout: &Layout, source: &dyn Source) {
        for number in 0..self.list.len() {
            for (slot, name) in (layout.fields.len()..).zip(layout.sidecars.keys()) {
                let group = &mut self.groups[self.list[number].group];
                let Some(file) = &group.files[slot] else { continue };
                let cells = source.open(&file.key).and_then(|blob| {
                    let members = if extension(&file.key) == "json" { Table::record(&*blob)? } else { None };
                    members.map_or_else(|| Ok(vec![(name.clone(), Cell::parse(&table::text(&*blob)?))]), Ok)
                });
                for (name, cell) in cells.inspect_err(|error| group.fault = Some(error.message())).unwrap_or_default() {
                    let column = self.column(&name);
                    self.list[number].set(column, cell);
                }
            }
        }
    }

    fn paths(&self, sample: &Sample) -> impl Iterator<Item = &str> {
        self.groups[sample.group].files.iter().flatten().map(|file| file.path.as_str())
    }

    fn lookup(&self) -> Lookup {
        let mut lookup = Lookup::default();
        self.list.iter().enumerate().for_each(|(number, sample)| lookup.add(number, &sample.id, self.paths(sample)));
        lookup
    }

    /// Takes the lists out of `unused`, and gives the samples on each what its name captures.
    pub(super) fn join_lists(&mut self, layout: &Layout, source: &dyn Source, unused: &mut Vec<&File>) -> Result<()> {
        let lists: Vec<&File> = unused.extract_if(.., |file| file.fit(&layout.lists).is_some()).collect();
        if lists.is_empty() {
            return Ok(());
        }
        let (lookup, mut listed, mut repeated) = (self.lookup(), vec![None; self.list.len()], BTreeSet::new());
        for file in &lists {
            let captures = file.fit(&layout.lists).map(|(_, captures)| captures).unwrap_or_default();
            let cells: Vec<(usize, String)> =
                captures.into_iter().map(|(name, value)| (self.column(&name), value)).collect();
            // What `train.txt` lists may be within `train/`.
            let own = format!("{}{}/", file.folder(), cells.first().map_or("", |(_, value)| value));
            let crate::lookup::ListMatches { samples, unknown_lines: strays } =
                lookup.match_list(&[&own, file.folder(), ""], &table::text(&*source.open(&file.key)?)?, |_, _| true);
            for number in samples {
                if *listed[number].get_or_insert(cells.clone()) != cells {
                    repeated.insert(number);
                    continue;
                }
                cells.iter().for_each(|(column, value)| self.list[number].set(*column, Cell::Text(value.clone())));
            }
            if !strays.is_empty() {
                self.strays.push((file.key.clone(), strays));
            }
        }
        self.listed_twice = repeated.iter().map(|&number| self.list[number].id.clone()).collect();
        let ids = |numbers: &mut dyn Iterator<Item = usize>| abridged(numbers.map(|number| &self.list[number].id));
        let (unlisted, repeated) =
            (ids(&mut (0..listed.len()).filter(|&number| listed[number].is_none())), ids(&mut repeated.into_iter()));
        let names = abridged(lists.iter().map(|file| &file.key));
        if !unlisted.is_empty() {
            self.notes.push(format!("none of {names} lists {unlisted}").into());
        }
        if !repeated.is_empty() {
            self.notes.push(format!("more than one of {names} lists {repeated}; the first stands").into());
        }
        Ok(())
    }

    /// One note for them all, as a source of a few shards has few of the samples that are listed.
    pub(super) fn note_strays(&mut self, is_partial: bool) {
        let strays = std::mem::take(&mut self.strays);
        let (names, verb) =
            (abridged(strays.iter().map(|(file, _)| file)), if strays.len() == 1 { "lists" } else { "list" });
        let place = if is_partial { "in the chosen files" } else { "here" };
        let ids = abridged(strays.iter().flat_map(|(_, ids)| ids));
        self.notes.extend((!ids.is_empty()).then(|| format!("{names} {verb} what is no sample {place}: {ids}").into()));
    }

    /// Takes the tables out of `unused`, and makes a sample of each of their rows.
    pub(super) fn join_table(&mut self, layout: &Layout, source: &dyn Source, unused: &mut Vec<&File>) -> Result<()> {
        let Some(rule) = &layout.table else { return Ok(()) };
        let mut tables: Vec<&File> = unused.iter().copied().filter(|file| file.fit(&rule.files).is_some()).collect();
        // One table saved in two formats is read once, and a conversion is read in place of its original.
        tables.sort_by_key(|file| (stem(&file.path), extension(&file.key) != "jsonl"));
        tables.dedup_by_key(|file| stem(&file.path));
        unused.retain(|file| !tables.contains(file));
        if tables.is_empty() && !rule.optional {
            return Err(layout
                .document
                .error(rule.span.clone(), format!("{} has no such table", source.name()))
                .into());
        }
        if tables.is_empty() {
            return Ok(());
        }

        let (lookup, originals) = (self.lookup(), self.list.len());
        let paths = BTreeSet::from_iter(self.list.iter().flat_map(|sample| self.paths(sample)).map(str::to_owned));
        let (split, mut moved) = (self.existing_column("split"), Vec::new());
        let (mut rows, mut is_named): (Vec<Sample>, _) = (Vec::new(), vec![false; originals]);
        for file in &tables {
            let blob = source.open(&file.key)?;
            let table = Table::read(&*blob, &rule.expected())?;
            let mistake = |line: usize, cause: String| FormatError::damaged(format!("{}:{line}", blob.name()), cause);
            let Some(first) = table.rows.first() else {
                self.notes.push(format!("{} has no rows", file.key).into());
                continue;
            };
            let key = table
                .column(&rule.keys)
                .ok_or_else(|| mistake(first.line, format!("there is no `{}` column", rule.keys.join("` or `"))))?;
            let mut by_column: HashMap<String, Vec<usize>> = HashMap::new();
            if let Some(column) = self.existing_column(&table.names[key]) {
                self.list
                    .iter()
                    .enumerate()
                    .for_each(|(number, sample)| by_column.entry(sample.cell(column).text()).or_default().push(number));
            }
            // A table among the samples names those of its own folder.
            let is_among =
                paths.range(file.folder().to_owned()..).next().is_some_and(|path| path.starts_with(file.folder()));
            let columns: Vec<Option<usize>> =
                table.names.iter().enumerate().map(|(n, name)| (n != key).then(|| self.column(name))).collect();
            let mut strays = Vec::new();
            for row in table.rows {
                let name = row.cells.get(key).map(Cell::text).filter(|name| !name.is_empty());
                let name = name.ok_or_else(|| mistake(row.line, format!("the row has no `{}`", table.names[key])))?;
                let found =
                    by_column.get(&name).map_or_else(|| lookup.find(&[file.folder(), ""], &name), Vec::as_slice);
                let is_own = |&number: &usize| {
                    !is_among || self.paths(&self.list[number]).any(|path| path.starts_with(file.folder()))
                };
                let found: Vec<usize> = found.iter().copied().filter(is_own).collect();
                found.iter().for_each(|&number| is_named[number] = true);
                let mut named: Vec<Sample> = found.iter().map(|&number| self.list[number].clone()).collect();
                if named.is_empty() && source.is_partial() {
                    strays.push(name);
                } else if named.is_empty() {
                    let (id, absence) = (
                        stem(&format!("{}{name}", file.folder())).to_owned(),
                        format!("{}:{} names {name}, which", file.key, row.line),
                    );
                    named.push(Sample::new(id.clone(), self.groups.len()));
                    let files = vec![None; layout.fields.len() + layout.sidecars.len()];
                    self.groups.push(Group {
                        id,
                        captures: Default::default(),
                        files,
                        absence: Some(absence),
                        fault: None,
                    });
                }
                for mut sample in named {
                    for (column, cell) in
                        columns.iter().zip(&row.cells).filter_map(|(column, cell)| column.zip(Some(cell)))
                    {
                        moved.extend(
                            (Some(column) == split && differs(sample.cell(column), cell)).then(|| sample.id.clone()),
                        );
                        sample.set(column, cell.clone());
                    }
                    rows.push(sample);
                }
            }
            self.strays.extend((!strays.is_empty()).then(|| (file.key.clone(), strays)));
        }
        if !moved.is_empty() {
            self.notes.push(
                format!("the table moves {} to another split than a folder or a list gives", abridged(moved)).into(),
            );
        }
        if rows.is_empty() {
            return Ok(());
        }
        let unnamed = self.list.iter().zip(is_named).filter(|(_, is_named)| !is_named).map(|(sample, _)| sample);
        let groups: BTreeSet<usize> = rows.iter().map(|sample| sample.group).collect();
        let files = unnamed
            .clone()
            .filter(|sample| !groups.contains(&sample.group))
            .flat_map(|sample| self.groups[sample.group].files.iter().flatten());
        self.unnamed = files.map(|file| file.key.clone()).collect::<BTreeSet<_>>();
        let unnamed = abridged(unnamed.map(|sample| &sample.id));
        if !unnamed.is_empty() {
            self.notes.push(
                format!("left out what no row of {} names: {unnamed}", abridged(tables.iter().map(|file| &file.key)))
                    .into(),
            );
        }
        rows.sort_by(|a, b| a.id.cmp(&b.id));
        for repeats in rows.chunk_by_mut(|a, b| a.id == b.id).filter(|repeats| repeats.len() > 1) {
            repeats.iter_mut().enumerate().for_each(|(number, sample)| sample.id += &format!("{REPEAT_MARK}{number}"));
        }
        self.list = rows;
        Ok(())
    }
}
