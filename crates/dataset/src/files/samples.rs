//! The samples in the making, and the columns that their cells settle into.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_formats::table::Cell;
use patchlens_hint::Message;

use super::discover::Group;
use crate::document::unknown;
use crate::layout::{Captures, Pattern, as_name};
use crate::{Layout, Meaning, Result, Role, Schema, abridged};

#[derive(Clone)]
pub(super) struct Sample {
    pub(super) id: String,
    pub(super) group: usize,
    /// Along the first axis of the group's arrays if the layout has rows, or in `nested` if it is nested.
    pub(super) row: u64,
    /// There may be fewer than there are columns.
    pub(super) cells: Vec<Cell>,
}

impl Sample {
    pub(super) fn new(id: String, group: usize) -> Self {
        Self { id, group, row: 0, cells: Vec::new() }
    }

    pub(super) fn cell(&self, column: usize) -> &Cell {
        self.cells.get(column).unwrap_or(&Cell::Empty)
    }

    /// An empty cell leaves what was there.
    pub(super) fn set(&mut self, column: usize, cell: Cell) {
        if cell != Cell::Empty {
            self.cells.resize(self.cells.len().max(column + 1), Cell::Empty);
            self.cells[column] = cell;
        }
    }
}

pub(super) struct Samples {
    pub(super) groups: Vec<Group>,
    pub(super) list: Vec<Sample>,
    pub(super) notes: Vec<Message>,
    /// For each sample of a nested layout, the path of each field.
    pub(super) nested: Vec<Vec<Option<String>>>,
    pub(super) shares_chunks: bool,
    /// The files of the samples that no row of a table names.
    pub(super) unnamed: BTreeSet<String>,
    /// Each list or table that names what is no sample here, and those names.
    pub(super) strays: Vec<(String, Vec<String>)>,
    /// The ids that more than one list has.
    pub(super) listed_twice: Vec<String>,
    /// Each column's name, by that name in lower case.
    columns: IndexMap<String, String>,
}

/// Where the schema's columns, and the fields that are lists in a table, are among a sample's cells.
#[derive(Default)]
pub(super) struct Places {
    pub(super) columns: Vec<usize>,
    pub(super) lists: IndexMap<String, usize>,
}

impl Samples {
    /// A sample for each group, with what its patterns captured.
    pub(super) fn new(layout: &Layout, groups: Vec<Group>, notes: Vec<Message>) -> Self {
        let mut samples = Self {
            groups: Vec::new(),
            list: Vec::new(),
            notes,
            nested: Vec::new(),
            shares_chunks: false,
            unnamed: BTreeSet::new(),
            strays: Vec::new(),
            listed_twice: Vec::new(),
            columns: IndexMap::new(),
        };
        let names = layout.columns();
        names.iter().for_each(|name| _ = samples.column(name));
        for (number, group) in groups.iter().enumerate() {
            let mut sample = Sample::new(group.id.clone(), number);
            let in_order = |pattern: &Pattern, mut captures: Captures| {
                Vec::from_iter(pattern.names().filter_map(|name| captures.remove_entry(name)))
            };
            let from_id =
                layout.from_id.iter().find_map(|pattern| Some(in_order(pattern, pattern.captures(&group.id)?)));
            let from_path = group.files.iter().flatten().next().and_then(|file| file.fit(&layout.from_path));
            let from_path = from_path.map(|(rank, captures)| in_order(&layout.from_path[rank], captures));
            let captured = names.iter().filter_map(|name| Some((name.clone(), group.captures.get(name)?.clone())));
            for (name, value) in captured.chain(from_id.into_iter().chain(from_path).flatten()) {
                sample.set(samples.column(&name), Cell::Text(value));
            }
            samples.list.push(sample);
        }
        Self { groups, ..samples }
    }

    /// The number of a column, which is added if it is new. `id` is taken, so a column of that name is `source_id`.
    pub(super) fn column(&mut self, name: &str) -> usize {
        let name = if name.eq_ignore_ascii_case("id") { "source_id" } else { name };
        let entry = self.columns.entry(name.to_lowercase());
        let number = entry.index();
        entry.or_insert_with(|| name.to_owned());
        number
    }

    pub(super) fn existing_column(&self, name: &str) -> Option<usize> {
        self.columns.get_index_of(&name.to_lowercase())
    }

    /// Puts the samples in order, and sorts the columns into text, numbers and lists.
    pub(super) fn finish(&mut self, layout: &Layout) -> Result<(Schema, Places)> {
        self.list.sort_by(|a, b| crate::natural_order(&a.id, &b.id));
        let has_files = |field: usize| self.groups.iter().any(|group| group.files[field].is_some());
        let fields = layout.fields.iter().enumerate().filter(|(field, (_, rule))| !rule.optional || has_files(*field));
        let fields = fields.map(|(_, (name, rule))| (name.clone(), rule.meaning.clone())).collect();
        let (mut schema, mut places) = (Schema { fields, ..Schema::default() }, Places::default());
        for (column, name) in self.columns.values().enumerate() {
            make_uniform(self.list.iter_mut().filter_map(|sample| sample.cells.get_mut(column)).collect());
            let cells = || self.list.iter().map(|sample| sample.cell(column)).filter(|cell| **cell != Cell::Empty);
            if cells().next().is_none() {
                continue;
            }
            let is_taken = |name: &str| schema.fields.keys().any(|field| field.eq_ignore_ascii_case(name));
            let name = if is_taken(name) { format!("{name}_column") } else { name.clone() };
            if cells().all(|cell| matches!(cell, Cell::List(_))) {
                schema.fields.insert(as_name(&name), Meaning { role: Role::Array, ..Meaning::default() });
                places.lists.insert(as_name(&name), column);
                continue;
            }
            if let Some(dtype) = number_type(cells(), self.list.len()) {
                schema.numbers.insert(name.clone(), dtype);
            }
            // Ids that have leading zeros are meant as text.
            let is_word =
                |cell: &&Cell| matches!(cell, Cell::Text(text) if !text.bytes().all(|byte| byte.is_ascii_digit()));
            let numbers = cells().filter(|cell| matches!(cell, Cell::Number(_)) || cell.with_point().is_some()).count();
            let oddest = cells().filter(is_word).min_by_key(|cell| cell.is_gap() || cell.with_point().is_some());
            if let Some(word) = oddest.filter(|_| 2 * numbers >= cells().count()) {
                self.notes.push(
                    format!("the column `{name}` is taken as text, as {:?} is no plain number", word.text()).into(),
                );
            }
            schema.columns.push(name);
            places.columns.push(column);
        }
        if let Some((group, span)) = &layout.group {
            let Some(column) = self.existing_column(group) else {
                return Err(layout.document.error(span.clone(), unknown("column", group, &schema.columns)).into());
            };
            self.notes.extend(self.leaks(group, column).map(Message::from));
        }
        Ok((schema, places))
    }

    pub(super) fn list_at(&self, sample: usize, column: usize) -> Option<&Tensor> {
        if let Cell::List(list) = self.list[sample].cell(column) { Some(list) } else { None }
    }

    /// Names the groups, such as patients, that have samples in more than one split.
    fn leaks(&self, group: &str, column: usize) -> Option<String> {
        let (split, mut first_split) = (self.columns.get_index_of("split")?, HashMap::new());
        let pairs = self.list.iter().map(|sample| [column, split].map(|column| sample.cell(column).text()));
        let leaking: BTreeSet<String> = pairs
            .filter(|[value, split]| !value.is_empty() && !split.is_empty())
            .filter(|[value, split]| first_split.entry(value.clone()).or_insert(split.clone()) != split)
            .map(|[value, _]| value)
            .collect();
        (!leaking.is_empty()).then(|| format!("more than one split holds {group} {}", abridged(leaking)))
    }
}

/// Whole numbers with gaps are floats, so that a gap can be NaN. Those that a float would change are text.
fn number_type<'a>(cells: impl Iterator<Item = &'a Cell>, samples: usize) -> Option<DType> {
    let texts =
        cells.map(|cell| if let Cell::Number(text) = cell { Some(text) } else { None }).collect::<Option<Vec<_>>>()?;
    let is_long = |text: &&String| text.len() > 15 && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
    if texts.len() == samples && texts.iter().all(|text| text.parse::<i64>().is_ok()) {
        Some(DType::Int64)
    } else {
        (!texts.iter().any(is_long)).then_some(DType::Float64)
    }
}

/// Among numbers, the usual words for a gap become one. Lists get one dtype, and an empty one the others' axes.
fn make_uniform(mut cells: Vec<&mut Cell>) {
    let is_number = |cell: &Cell| matches!(cell, Cell::Number(_));
    if cells.iter().any(|cell| is_number(cell))
        && cells.iter().all(|cell| is_number(cell) || cell.is_gap() || **cell == Cell::Empty)
    {
        cells.iter_mut().filter(|cell| cell.is_gap()).for_each(|cell| **cell = Cell::Empty);
    }
    let mut lists: Vec<&mut Tensor> = cells
        .into_iter()
        .filter_map(|cell| if let Cell::List(list) = cell { Some(&mut **list) } else { None })
        .collect();
    let dtype = if lists.iter().any(|list| list.dtype().is_float()) { DType::Float64 } else { DType::Int64 };
    let empty = lists.iter().find(|list| !list.is_empty()).map_or(vec![0], |list| [&[0], &list.shape()[1..]].concat());
    for list in &mut lists {
        if list.shape() == [0] {
            **list = Tensor::zeros(dtype, &empty);
        } else if list.dtype() != dtype {
            **list = convert(list, dtype, &Fresh);
        }
    }
}
