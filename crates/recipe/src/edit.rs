//! Changing a recipe's text as a person would, keeping its comments and its order.

use patchlens_dataset::document::{Document, canonical};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value};

use crate::steps::{COLLATIONS, Declaration, Parameter, STEPS};
use crate::{Kind, Result, Setting};

const LISTS: [&str; 2] = ["step", "collate"];

/// Steps are numbered from 1, with the collation rules after them.
pub struct Editor(DocumentMut, Document);

/// The one that `name` stands for, however it is spelt.
fn key_in(table: &dyn toml_edit::TableLike, name: &str) -> String {
    let twin = |key: &str| [key, name].iter().all(|key| ["field", "fields"].contains(key));
    table.iter().map(|(key, _)| key).find(|key| canonical(key) == canonical(name) || twin(key)).unwrap_or(name).into()
}

fn put(table: &mut dyn toml_edit::TableLike, name: &str, mut value: Value) {
    let key = key_in(table, name);
    match table.get_mut(&key) {
        Some(Item::Value(Value::InlineTable(choice))) if choice.contains_key("choices") => {
            put(choice, "default", value)
        }
        Some(Item::Value(old)) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        _ => drop(table.insert(&key, Item::Value(value))),
    }
}

/// Numbers that were typed as `1,2` become a list.
fn written(value: &toml::Value) -> Value {
    let numbers = value.as_str().and_then(|text| format!("[{text}]").parse::<Value>().ok());
    let is_numbers = |list: &Value| {
        list.as_array()
            .is_some_and(|items| items.len() > 1 && items.iter().all(|item| item.is_integer() || item.is_float()))
    };
    let mut value =
        numbers.filter(is_numbers).unwrap_or_else(|| value.to_string().parse().expect("TOML reads what it wrote"));
    value.as_array_mut().map(toml_edit::Array::fmt);
    value
}

/// Something that a new step can run with.
fn first_value(parameter: &Parameter, field: &str, column: &str) -> Value {
    let within = |min: f64, max: f64| 1f64.clamp(min, max);
    match parameter.kind {
        Kind::Field => field.into(),
        Kind::Fields | Kind::Texts => Value::from_iter([field]),
        Kind::Name => format!("{field}_{}", parameter.name).into(),
        Kind::Column => column.into(),
        Kind::Bool => true.into(),
        Kind::Choice(choices) => (*choices.iter().find(|choice| **choice == "float32").unwrap_or(&choices[0])).into(),
        Kind::Shape => 16.into(),
        Kind::Integer { min, max } => if max < 1 << 20 { 2.clamp(min, max) } else { 16.clamp(min, max) }.into(),
        Kind::Integers { min, max } => Value::from_iter([if min < 0 { -1 } else { 0.clamp(min, max) }]),
        Kind::Number { min, max } | Kind::Numbers { min, max } | Kind::Range { min, max } => within(min, max).into(),
        Kind::Fill | Kind::Point | Kind::Statistic => 0.into(),
        Kind::Axis | Kind::Axes => "x".into(),
        Kind::Mapping => "1=1".into(),
    }
}

impl Editor {
    pub fn new(document: &Document) -> Result<Self> {
        let parsed = document
            .text
            .parse()
            .map_err(|error: toml_edit::TomlError| document.error(error.span().unwrap_or(0..0), error.message()))?;
        Ok(Self(parsed, document.clone()))
    }

    pub fn finish(self) -> Document {
        Document::new(&self.1.name, &self.0.to_string())
    }

    fn list(&mut self, name: &str) -> Option<&mut ArrayOfTables> {
        let key = key_in(self.0.as_table(), name);
        let item = self.0.get_mut(&key)?;
        *item = std::mem::take(item).into_array_of_tables().map_or_else(|other| other, Item::ArrayOfTables);
        item.as_array_of_tables_mut()
    }

    /// The list that has step `number`, and its place there.
    fn locate(&mut self, number: usize) -> Option<(&mut ArrayOfTables, usize)> {
        let (steps, place) = (self.list(LISTS[0]).map_or(0, |list| list.len()), number.checked_sub(1)?);
        let (list, place) = if place < steps { (LISTS[0], place) } else { (LISTS[1], place - steps) };
        self.list(list).filter(|list| place < list.len()).map(|list| (list, place))
    }

    /// Writes a setting into the text, unless it has no place there, as one for `fields` has not.
    pub fn set(&mut self, Setting { key, value }: &Setting) -> bool {
        let (table, name): (Option<&mut dyn toml_edit::TableLike>, _) = match key.split_once('.') {
            Some((number, name)) => (
                number
                    .parse()
                    .ok()
                    .and_then(|number| self.locate(number))
                    .and_then(|(list, place)| Some(list.get_mut(place)? as _)),
                name,
            ),
            None => {
                let params = key_in(self.0.as_table(), "params");
                (
                    self.0
                        .get_mut(&params)
                        .and_then(Item::as_table_like_mut)
                        .filter(|params| params.contains_key(&key_in(*params, key))),
                    &**key,
                )
            }
        };
        table.map(|table| put(table, name, written(value))).is_some()
    }

    /// Takes an argument out, so that it has its default.
    pub fn unset(&mut self, number: usize, name: &str) {
        self.locate(number)
            .and_then(|(list, place)| list.get_mut(place))
            .map(|table| table.remove(&key_in(table, name)));
    }

    pub fn remove(&mut self, number: usize) {
        self.locate(number).into_iter().for_each(|(list, place)| drop(list.remove(place)));
    }

    /// Moves a step to where step `to` is, within its own list.
    pub fn shift(&mut self, number: usize, to: usize) {
        let Some((list, place)) = self.locate(number) else { return };
        let mut tables = Vec::from_iter(list.iter().cloned());
        let moved = tables.remove(place);
        tables.insert((place + to).saturating_sub(number).min(tables.len()), moved);
        Self::refill(list, tables);
    }

    /// Tables are written in the order of their positions, which therefore stay where they were.
    fn refill(list: &mut ArrayOfTables, mut tables: Vec<Table>) {
        let positions = Vec::from_iter(list.iter().map(Table::position));
        for (place, table) in tables.iter_mut().enumerate() {
            table.set_position(positions.get(place).or(positions.last()).copied().flatten());
            table
                .decor_mut()
                .prefix()
                .and_then(|prefix| prefix.as_str())
                .is_none_or(str::is_empty)
                .then(|| table.decor_mut().set_prefix("\n"));
        }
        *list = tables.into_iter().collect();
    }

    /// Adds a step after step `after`, or else at the end, that works on `field` or `column`. Returns its number.
    pub fn add(&mut self, declaration: &Declaration, after: Option<usize>, field: &str, column: &str) -> usize {
        let is_rule = COLLATIONS.iter().any(|rule| std::ptr::eq(*rule, declaration));
        let before = if is_rule { self.list(LISTS[0]).map_or(0, |list| list.len()) } else { 0 };
        let (name, mut table) = (LISTS[usize::from(is_rule)], Table::from_iter([("op", declaration.op)]));
        let needed = declaration
            .parameters
            .iter()
            .filter(|parameter| parameter.is_required || declaration.one_of.first() == Some(&parameter.name));
        needed.for_each(|parameter| put(&mut table, parameter.name, first_value(parameter, field, column)));
        if self.list(name).is_none() {
            let key = key_in(self.0.as_table(), name);
            self.0.insert(&key, Item::ArrayOfTables(ArrayOfTables::new()));
        }
        let list = self.list(name).expect("it was just made");
        let mut tables = Vec::from_iter(list.iter().cloned());
        let place = after.and_then(|after| after.checked_sub(before)).unwrap_or(usize::MAX).min(tables.len());
        tables.insert(place, table);
        Self::refill(list, tables);
        before + place + 1
    }
}

/// Whether a step is one for labels.
pub fn is_for_labels(declaration: &Declaration) -> bool {
    ["encode_labels", "remap", "one_hot", "any"].contains(&declaration.op)
}

/// Every step and then every collation rule, with whether it is a rule.
pub fn declarations() -> impl Iterator<Item = (&'static Declaration, bool)> {
    STEPS.iter().map(|step| (*step, false)).chain(COLLATIONS.iter().map(|rule| (*rule, true)))
}

/// The number of the step whose text holds the byte at `offset`.
pub fn step_at(document: &Document, offset: usize) -> Option<usize> {
    let parsed = toml_edit::Document::parse(&*document.text).ok()?;
    let mut tables =
        LISTS.iter().filter_map(|name| parsed.get(&key_in(parsed.as_table(), name))?.as_array_of_tables()).flatten();
    let holds = |table: &Table| {
        let ends = table.iter().filter_map(|(_, item)| item.span()).map(|span| span.end);
        table.span().is_some_and(|span| (span.start..=ends.max().unwrap_or(span.end)).contains(&offset))
    };
    tables.position(holds).map(|place| place + 1)
}

#[test]
fn edits_keep_comments_and_every_step_can_be_added() {
    let text = "[params]\nn = 1  # why\n\n[[step]]\nop = \"rgb\"\nfield = \"a\"\n\n# last\n[[step]]\nop = \"to_unit\"\nfield = \"a\"\n\n[[collate]]\nop = \"tokens\"\n";
    let document = Document::new("r", text);
    let mut editor = Editor::new(&document).unwrap();
    assert_eq!(
        ["N=4,5", "3.side=left", "fields.a=b"].map(|setting| editor.set(&setting.parse().unwrap())),
        [true, true, false]
    );
    editor.shift(2, 1);
    assert_eq!(editor.add(declarations().find(|(step, _)| step.op == "crop").unwrap().0, None, "a", ""), 3);
    editor.remove(2);
    assert_eq!(
        &*editor.finish().text,
        "[params]\nn = [4, 5]  # why\n\n# last\n[[step]]\nop = \"to_unit\"\nfield = \"a\"\n\n[[step]]\nop = \"crop\"\nshape = 16\n\n[[collate]]\nop = \"tokens\"\nside = \"left\"\n"
    );
    assert_eq!(
        [0, text.find("to_unit").unwrap(), text.len() - 2].map(|offset| step_at(&document, offset)),
        [None, Some(2), Some(3)]
    );
    for (declaration, _) in declarations() {
        let mut editor = Editor::new(&Document::new("r", "")).unwrap();
        editor.add(declaration, None, "image", "label");
        crate::Recipe::parse(&editor.finish(), &[]).unwrap();
    }
}
