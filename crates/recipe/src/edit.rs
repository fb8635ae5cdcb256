//! Changing a recipe's text as a person would, keeping its comments and its order. The viewer's form uses this to add,
//! move and remove steps, and to write settings into the text.
//!
//! Steps are numbered from 1, with the collation rules after them.

use patchlens_dataset::document::{Document, canonical};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, TomlError, Value};

pub use crate::parse::{Draft, DraftStep, UnusedResult};
use crate::parse::{FIELDS_KEY, OUTPUTS_KEY, RULES_KEY, STEPS_KEY, other_spelling};
use crate::{Control, Declaration, Parameter, ParameterKind, Result, Setting, SettingValue};

/// The length that a new step starts with where it needs one.
const STARTING_LENGTH: i64 = 16;

/// The number that a new step starts with where it needs a count.
const STARTING_COUNT: i64 = 2;

/// What the first group that is added to a recipe is called.
const STARTING_GROUP_NAME: &str = "group";

/// An integer parameter whose maximum is at least this is treated as a length, and any other as a count.
const LEAST_LENGTH_LIMIT: i64 = 1 << 20;

/// A recipe's text while it is being changed. The text must be TOML, but need not be a valid recipe.
pub struct Editor {
    name: String,
    toml: DocumentMut,
}

/// Where a step's table is.
struct StepLocation<'a> {
    /// The recipe's list of steps, or its list of collation rules.
    list: &'a mut ArrayOfTables,
    index: usize,
}

impl Editor {
    pub fn new(document: &Document) -> Result<Self> {
        let syntax_error = |error: TomlError| document.error(error.span().unwrap_or(0..0), error.message());
        Ok(Self { name: document.name.to_string(), toml: document.text.parse().map_err(syntax_error)? })
    }

    /// The changed recipe, under its old name.
    pub fn finish(self) -> Document {
        Document::new(&self.name, &self.toml.to_string())
    }

    /// Writes a setting into the text, and returns whether it could. It fails if the text lacks the step or the
    /// parameter.
    pub fn set(&mut self, setting: &Setting) -> bool {
        let value = as_written(&setting.value);
        if let Some((owner, name)) = setting.key.split_once('.') {
            let Some(table) = self.table_of_settings(owner) else { return false };
            set_value(table, name, value);
        } else {
            let Some(params) = self.params_table_with(&setting.key) else { return false };
            set_value(params, &setting.key, value);
        }
        true
    }

    /// Gives an argument its default. If a parameter supplies the argument, that gets the default. If there is none to
    /// give, the parameter goes with the argument, unless something else refers to it.
    pub fn unset(&mut self, number: usize, name: &str) {
        let tied = self.tied_argument(number, name);
        if let Some(Control { parameter, key, .. }) = &tied
            && let Some(default) = parameter.default
        {
            self.set(&Setting::from_text(key, default));
            return;
        }
        if let Some(step) = self.step_table(number) {
            step.remove(&key_as_written(step, name));
        }
        if let Some(Control { key, .. }) = &tied
            && !self.refers_to(key)
            && let Some(params) = self.params_table_with(key)
        {
            params.remove(&key_as_written(params, key));
        }
    }

    /// Replaces the list of outputs. Without any names, the recipe has no such list.
    pub fn set_outputs(&mut self, names: &[&str]) {
        if names.is_empty() {
            let key = key_as_written(self.toml.as_table(), OUTPUTS_KEY);
            self.toml.remove(&key);
        } else {
            set_value(self.toml.as_table_mut(), OUTPUTS_KEY, names.iter().copied().collect());
        }
    }

    /// Removes a step.
    pub fn remove(&mut self, number: usize) {
        if let Some(StepLocation { list, index }) = self.locate(number) {
            list.remove(index);
        }
    }

    /// Moves a step to where step `to` is, or as near to there as it can go within its own list.
    pub fn move_step(&mut self, number: usize, to: usize) {
        let Some(StepLocation { list, index }) = self.locate(number) else { return };
        let mut tables: Vec<Table> = list.iter().cloned().collect();
        let moved = tables.remove(index);
        let new_index = (index + to).saturating_sub(number).min(tables.len());
        tables.insert(new_index, moved);
        replace_tables(list, tables);
    }

    /// Adds a step after step `after`, or else at the end of its list, and returns its number. It works on `field` or
    /// on `column`, and has starting values for whatever else it requires.
    pub fn add(&mut self, declaration: &Declaration, after: Option<usize>, field: &str, column: &str) -> usize {
        let mut table = Table::from_iter([("op", declaration.op)]);
        for parameter in declaration.parameters {
            if parameter.is_required || declaration.one_of.first() == Some(&parameter.name) {
                let value = match parameter.kind {
                    ParameterKind::Group => self.unused_group_name().into(),
                    _ => starting_value(parameter, field, column),
                };
                set_value(&mut table, parameter.name, value);
            }
        }

        let list_key = if declaration.is_rule() { RULES_KEY } else { STEPS_KEY };
        let steps_before_list = if declaration.is_rule() { self.step_count() } else { 0 };
        if self.list(list_key).is_none() {
            let key = key_as_written(self.toml.as_table(), list_key);
            self.toml.insert(&key, Item::ArrayOfTables(ArrayOfTables::new()));
        }
        let list = self.list(list_key).expect("the list exists or has just been made");
        let mut tables: Vec<Table> = list.iter().cloned().collect();
        let index = match after.and_then(|after| after.checked_sub(steps_before_list)) {
            Some(index) => index.min(tables.len()),
            None => tables.len(),
        };
        tables.insert(index, table);
        replace_tables(list, tables);
        steps_before_list + index + 1
    }

    /// A name for a new group: `group`, or else the first of `group2`, `group3` and so on that no step has opened.
    fn unused_group_name(&self) -> String {
        let draft = Draft::read(&Document::new(&self.name, &self.toml.to_string()));
        let steps = draft.map(|draft| draft.steps).unwrap_or_default();
        let mut name = STARTING_GROUP_NAME.to_owned();
        let mut number = 1;
        while steps.iter().any(|step| step.opened_group() == Some(name.as_str())) {
            number += 1;
            name = format!("{STARTING_GROUP_NAME}{number}");
        }
        name
    }

    /// The control of a step's argument, if a parameter supplies that. Its key is the parameter's name.
    fn tied_argument(&self, number: usize, name: &str) -> Option<Control> {
        let draft = Draft::read(&Document::new(&self.name, &self.toml.to_string()))?;
        let step = draft.steps.into_iter().find(|step| step.number == number)?;
        step.controls.into_iter().find(|control| control.parameter.name == name && !control.key.contains('.'))
    }

    /// Whether the text has any of the forms that refer to the parameter `name`.
    fn refers_to(&self, name: &str) -> bool {
        let text = self.toml.to_string();
        let is_in_name = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
        let mut references = ["$", "{", ".."].into_iter().flat_map(|mark| text.split(mark).skip(1));
        references.any(|rest| rest.split(|letter| !is_in_name(letter)).next().map(canonical).as_deref() == Some(name))
    }

    /// The table for the settings whose keys start with `owner` and a dot: a step's, or `fields`, which is made if the
    /// recipe has none.
    fn table_of_settings(&mut self, owner: &str) -> Option<&mut dyn TableLike> {
        if canonical(owner) != FIELDS_KEY {
            return Some(self.step_table(owner.parse().ok()?)?);
        }
        let key = key_as_written(self.toml.as_table(), FIELDS_KEY);
        self.toml.entry(&key).or_insert(Item::Value(InlineTable::new().into())).as_table_like_mut()
    }

    /// The list of steps or of collation rules. If it is written inline, it is first turned into `[[key]]` tables.
    fn list(&mut self, key: &str) -> Option<&mut ArrayOfTables> {
        let key = key_as_written(self.toml.as_table(), key);
        let item = self.toml.get_mut(&key)?;
        *item = match std::mem::take(item).into_array_of_tables() {
            Ok(tables) => Item::ArrayOfTables(tables),
            Err(unchanged) => unchanged,
        };
        item.as_array_of_tables_mut()
    }

    /// The number of steps, without the collation rules.
    fn step_count(&mut self) -> usize {
        self.list(STEPS_KEY).map_or(0, |list| list.len())
    }

    fn locate(&mut self, number: usize) -> Option<StepLocation<'_>> {
        let step_count = self.step_count();
        let index = number.checked_sub(1)?;
        let location = match index.checked_sub(step_count) {
            None => StepLocation { list: self.list(STEPS_KEY)?, index },
            Some(index) => StepLocation { list: self.list(RULES_KEY)?, index },
        };
        if location.index < location.list.len() { Some(location) } else { None }
    }

    fn step_table(&mut self, number: usize) -> Option<&mut Table> {
        let StepLocation { list, index } = self.locate(number)?;
        list.get_mut(index)
    }

    /// The `[params]` table, if it has the parameter `name`.
    fn params_table_with(&mut self, name: &str) -> Option<&mut dyn TableLike> {
        let key = key_as_written(self.toml.as_table(), "params");
        let params = self.toml.get_mut(&key)?.as_table_like_mut()?;
        if params.contains_key(&key_as_written(params, name)) { Some(params) } else { None }
    }
}

/// The table's own spelling of the key `name`, or `name` itself if the table lacks that key.
fn key_as_written(table: &dyn TableLike, name: &str) -> String {
    let matches_name = |key: &&str| canonical(key) == canonical(name) || other_spelling(name) == Some(key);
    table.iter().map(|(key, _)| key).find(matches_name).unwrap_or(name).to_owned()
}

/// Sets a key of a table, keeping the comment after its old value. For a parameter with choices, it sets the default.
fn set_value(table: &mut dyn TableLike, name: &str, mut value: Value) {
    let key = key_as_written(table, name);
    match table.get_mut(&key) {
        Some(Item::Value(Value::InlineTable(parameter))) if parameter.contains_key("choices") => {
            set_value(parameter, "default", value);
        }
        Some(Item::Value(old)) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        _ => {
            table.insert(&key, Item::Value(value));
        }
    }
}

/// A setting's value as it should be written in a recipe. Numbers that were typed as `1,2` become a list.
fn as_written(value: &SettingValue) -> Value {
    let list = value.as_str().and_then(list_of_numbers);
    let mut written = list.unwrap_or_else(|| value.to_string().parse().expect("TOML reads what it wrote"));
    if let Some(list) = written.as_array_mut() {
        list.fmt();
    }
    written
}

/// A text of two or more numbers with commas between them, as a list.
fn list_of_numbers(text: &str) -> Option<Value> {
    let list: Value = format!("[{text}]").parse().ok()?;
    let items = list.as_array()?;
    let are_numbers = items.len() > 1 && items.iter().all(|item| item.is_integer() || item.is_float());
    if are_numbers { Some(list) } else { None }
}

/// A value with which a new step can run.
fn starting_value(parameter: &Parameter, field: &str, column: &str) -> Value {
    match parameter.kind {
        ParameterKind::Field => field.into(),
        ParameterKind::Fields | ParameterKind::Texts => Value::from_iter([field]),
        ParameterKind::Name => format!("{field}_{}", parameter.name).into(),
        ParameterKind::Group => STARTING_GROUP_NAME.into(),
        ParameterKind::Column => column.into(),
        ParameterKind::Bool => true.into(),
        ParameterKind::Choice(choices) => choices[0].into(),
        ParameterKind::Shape => STARTING_LENGTH.into(),
        ParameterKind::Integer { min, max } if max < LEAST_LENGTH_LIMIT => STARTING_COUNT.clamp(min, max).into(),
        ParameterKind::Integer { min, max } => STARTING_LENGTH.clamp(min, max).into(),
        ParameterKind::Integers { min, max } => Value::from_iter([if min < 0 { -1 } else { 0.clamp(min, max) }]),
        ParameterKind::Number { min, max }
        | ParameterKind::Numbers { min, max }
        | ParameterKind::Range { min, max } => 1f64.clamp(min, max).into(),
        ParameterKind::Fill | ParameterKind::OutsideValue | ParameterKind::Point | ParameterKind::Statistic => 0.into(),
        ParameterKind::Orientation => "RAS".into(),
        ParameterKind::Axis | ParameterKind::Axes => "x".into(),
        ParameterKind::Mapping => "1=1".into(),
        ParameterKind::IdLists => Value::from_iter([Value::from_iter([1])]),
    }
}

/// Replaces the tables of a list, each with a blank line or its comment before it.
///
/// A document is written in the order of its tables' positions, so the positions stay where they were while the tables
/// move.
fn replace_tables(list: &mut ArrayOfTables, mut tables: Vec<Table>) {
    let positions: Vec<_> = list.iter().map(Table::position).collect();
    for (index, table) in tables.iter_mut().enumerate() {
        table.set_position(positions.get(index).or(positions.last()).copied().flatten());
        let text_before = table.decor().prefix().and_then(|prefix| prefix.as_str());
        if text_before.is_none_or(str::is_empty) {
            table.decor_mut().set_prefix("\n");
        }
    }
    *list = tables.into_iter().collect();
}

/// The number of the step whose text holds the byte at `offset`.
pub fn step_at(document: &Document, offset: usize) -> Option<usize> {
    let parsed = toml_edit::Document::parse(&*document.text).ok()?;
    let list = |key: &str| parsed.get(&key_as_written(parsed.as_table(), key))?.as_array_of_tables();
    let mut tables = [STEPS_KEY, RULES_KEY].into_iter().filter_map(list).flatten();
    tables.position(|table| holds_offset(table, offset)).map(|index| index + 1)
}

/// Whether `offset` lies between the start of a table's header and the end of its last value.
fn holds_offset(table: &Table, offset: usize) -> bool {
    let Some(header) = table.span() else { return false };
    let end = table.iter().filter_map(|(_, item)| item.span()).map(|span| span.end).max();
    (header.start..=end.unwrap_or(header.end)).contains(&offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Recipe;

    const TEXT: &str = r#"[params]
n = 1  # why

[[step]]
op = "rgb"
field = "a"

# last
[[step]]
op = "to_unit"
field = "a"

[[collate]]
op = "tokens"
"#;

    const EDITED_TEXT: &str = r#"[params]
n = [4, 5]  # why

# last
[[step]]
op = "to_unit"
field = "a"

[[step]]
op = "crop"
shape = 16

[[collate]]
op = "tokens"
side = "left"
"#;

    #[test]
    fn edits_keep_comments() {
        let mut editor = Editor::new(&Document::new("recipe", TEXT)).unwrap();
        assert!(editor.set(&Setting::from_text("N", "4,5")));
        assert!(editor.set(&Setting::from_text("3.side", "left")));
        assert!(!editor.set(&Setting::from_text("9.side", "left")));
        editor.move_step(2, 1);
        let crop = Declaration::all().find(|declaration| declaration.op == "crop").unwrap();
        assert_eq!(editor.add(crop, None, "a", ""), 3);
        editor.remove(2);
        assert_eq!(&*editor.finish().text, EDITED_TEXT);
    }

    #[test]
    fn an_offset_leads_to_its_step() {
        let document = Document::new("recipe", TEXT);
        assert_eq!(step_at(&document, 0), None);
        assert_eq!(step_at(&document, TEXT.find("to_unit").unwrap()), Some(2));
        assert_eq!(step_at(&document, TEXT.len() - 2), Some(3));
    }

    #[test]
    fn every_step_can_be_added() {
        for declaration in Declaration::all() {
            let mut editor = Editor::new(&Document::new("recipe", "")).unwrap();
            editor.add(declaration, None, "image", "label");
            Recipe::parse(&editor.finish(), &[]).unwrap();
        }
    }

    /// A step's typed arguments are made as it is parsed, which would panic if a type did not suit its parameter's
    /// kind.
    #[test]
    fn every_parameter_can_be_given() {
        for declaration in Declaration::all() {
            for parameter in declaration.parameters {
                let mut editor = Editor::new(&Document::new("recipe", "")).unwrap();
                let number = editor.add(declaration, None, "image", "label");
                if declaration.one_of.contains(&parameter.name) {
                    editor.unset(number, declaration.one_of[0]);
                }
                set_value(
                    editor.step_table(number).unwrap(),
                    parameter.name,
                    starting_value(parameter, "image", "label"),
                );
                Recipe::parse(&editor.finish(), &[]).unwrap();
            }
        }
    }
}
