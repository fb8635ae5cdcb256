//! The samples in the making, and the columns that their cells settle into.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_formats::table::Cell;

use super::discover::Group;
use crate::document::unknown;
use crate::layout::as_name;
use crate::{Layout, Meaning, Result, Role, Schema, abridged};

#[derive(Clone)]
pub(super) struct Sample {
    pub(super) id: String,
    pub(super) group: usize,
    /// Along the first axis of the group's arrays, if the layout has rows.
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
    pub(super) notes: Vec<String>,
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
    pub(super) fn new(layout: &Layout, groups: Vec<Group>, notes: Vec<String>) -> Self {
        let mut samples = Self { groups: Vec::new(), list: Vec::new(), notes, columns: IndexMap::new() };
        let names = layout.columns();
        names.iter().for_each(|name| _ = samples.column(name));
        for (number, group) in groups.iter().enumerate() {
            let mut sample = Sample::new(group.id.clone(), number);
            let from_id = layout
                .from_id
                .iter()
                .find_map(|pattern| Some(pattern.names().zip(std::iter::repeat(pattern.captures(&group.id)?))));
            let from_id =
                from_id.into_iter().flatten().filter_map(|(name, mut captures)| Some((name, captures.remove(name)?)));
            let captured = names.iter().filter_map(|name| Some((name.as_str(), group.captures.get(name)?.clone())));
            for (name, value) in captured.chain(from_id) {
                sample.set(samples.column(name), Cell::Text(value));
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

    /// Puts the samples in order, and sorts the columns into text, numbers and lists.
    pub(super) fn finish(&mut self, layout: &Layout) -> Result<(Schema, Places)> {
        self.list.sort_by(|a, b| crate::natural_order(&a.id, &b.id));
        let fields = layout.fields.iter().map(|(name, rule)| (name.clone(), rule.meaning.clone())).collect();
        let (mut schema, mut places) = (Schema { fields, ..Schema::default() }, Places::default());
        for (column, name) in self.columns.values().enumerate() {
            let cells = || self.list.iter().map(|sample| sample.cell(column)).filter(|cell| **cell != Cell::Empty);
            if cells().next().is_none() {
                continue;
            }
            let is_taken = |name: &str| schema.fields.keys().any(|field| field.eq_ignore_ascii_case(name));
            let name = if is_taken(name) { format!("{name}_column") } else { name.clone() };
            if cells().all(|cell| matches!(cell, Cell::List(_))) {
                let has_floats = cells().any(|cell| matches!(cell, Cell::List(list) if list.dtype().is_float()));
                let lists =
                    self.list.iter_mut().filter_map(|sample| sample.cells.get_mut(column)).filter(|_| has_floats);
                lists.for_each(|cell| {
                    if let Cell::List(list) = cell {
                        **list = convert(list, DType::Float64, &Fresh)
                    }
                });
                schema.fields.insert(as_name(&name), Meaning { role: Role::Array, ..Meaning::default() });
                places.lists.insert(as_name(&name), column);
                continue;
            }
            if let Some(dtype) = number_type(cells(), self.list.len()) {
                schema.numbers.insert(name.clone(), dtype);
            }
            schema.columns.push(name);
            places.columns.push(column);
        }
        if let Some((group, span)) = &layout.group {
            let Some(column) = self.columns.get_index_of(&group.to_lowercase()) else {
                return Err(layout.document.error(span.clone(), unknown("column", group, &schema.columns)).into());
            };
            self.notes.extend(self.leaks(group, column));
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
