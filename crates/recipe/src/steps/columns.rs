//! The steps `encode_column` and `class_number`, which turn a column, such as a class's name, into a number.

use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_dataset::document::unknown;
use patchlens_dataset::{Dataset, Schema, abridged};
use patchlens_hint::{Hint, Message};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::declare::{declare_step, takes};
use crate::plan::{Planner, Sample};
use crate::step::Operation;
use crate::{Result, SettingValue, Step};

/// A note spells out a numbering of up to this many values.
const MAX_LISTED_VALUES: usize = 100;

/// The usual names of a column of classes, the most likely first.
const CLASS_COLUMNS: [&str; 10] =
    ["label", "labels", "class", "cls", "class_id", "class_name", "category", "target", "targets", "y"];

/// The number of a sample that has no class.
const NO_CLASS: i64 = -1;

declare_step! {
    /// Turns a column's text into its place in a list, counted from 0.
    #[step(op = "encode_column")]
    struct EncodeColumn {
        /// The column.
        column: String = takes::column(),
        /// If absent, the dataset's own, sorted as torchvision's `ImageFolder` sorts them.
        values: Option<Vec<String>> = takes::texts().optional(),
        /// The result's dtype.
        dtype: DType = takes::dtype(&["int64", "int32", "float32"]).or("\"int64\""),
        into: String = takes::result_name(),
    }
}

impl Operation for EncodeColumn {
    fn lower(&self, planner: &mut Planner, _step: &Step) -> Result<()> {
        let Sample { dataset, entry, .. } = planner.sample;
        let schema = dataset.schema();
        let name = self.column.as_str();
        let Some(column) = schema.column(name) else {
            return Err(planner.mistake(&self.column.span, unknown("column", name, &schema.columns)));
        };
        let categories: &[String] = match self.values.as_ref() {
            Some(values) => values,
            None => &dataset.categories(column)?,
        };
        let text = &entry.columns[column];
        let Some(index) = categories.iter().position(|category| category == text) else {
            let cause = format!("its `{name}` is `{text}`, which is none of {}", abridged(categories));
            return Err(planner.misfit(&self.values.span, cause));
        };
        let number = convert(&Tensor::from_values(&[], &[index as i64]), *self.dtype, &Fresh);
        planner.store_class_number(&self.into, number, categories.len());
        Ok(())
    }

    fn note(&self, dataset: &dyn Dataset, step: &Step) -> Result<Option<Message>> {
        let name = self.column.as_str();
        let Some(column) = dataset.schema().column(name).filter(|_| self.values.is_none()) else { return Ok(None) };
        Ok(Some(note_on_numbering(step, name, &dataset.categories(column)?, step.setting_key(&self.values))))
    }
}

/// Says how a step numbers the `values` of the column `name`, and how to pin that with the setting `key`.
fn note_on_numbering(step: &Step, name: &str, values: &[String], key: String) -> Message {
    let numbered = values.iter().enumerate().map(|(number, value)| format!("{number} = `{value}`"));
    let (numbering, advice) = if values.len() <= MAX_LISTED_VALUES {
        let value = SettingValue::from(values.to_vec()).to_string();
        (Vec::from_iter(numbered).join(", "), Message::from(Hint::Set { key, value }))
    } else {
        // The checksum lets a user compare two numberings that are too long to print.
        let checksum = values.iter().fold(0, |hash, value| xxh3_64_with_seed(value.as_bytes(), hash));
        let advice = Message::from("the list of all the values in sorted order, as ").hint(Hint::Setting { key });
        (format!("{}, with the checksum {:08x}", abridged(numbered), checksum as u32), advice)
    };
    let note = format!(
        "step {} numbers the values of `{name}` as {numbering}; a dataset with other values gets other numbers, \
             so pin these with ",
        step.number
    );
    Message::from(note).then(advice)
}

declare_step! {
    /// Gives the number of a sample's class, as int64. A column of numbers keeps them. Text is numbered from 0, in the
    /// order of torchvision's `ImageFolder`. An empty cell is −1.
    #[step(op = "class_number")]
    struct ClassNumber {
        /// If absent, the first that there is of `label`, `labels`, `class`, `cls`, `class_id`, `class_name`,
        /// `category`, `target`, `targets` and `y`. If there is none, the step makes nothing.
        column: Option<String> = takes::column().optional(),
        /// The classes in their order, as the column has them. If absent, the dataset's own.
        values: Option<Vec<String>> = takes::texts().optional(),
        into: String = takes::result_name(),
    }
}

impl Operation for ClassNumber {
    fn lower(&self, planner: &mut Planner, _step: &Step) -> Result<()> {
        let schema = planner.sample.dataset.schema();
        match (self.column_in(schema), self.column.as_deref()) {
            (Some(column), _) => {
                let number = Tensor::from_values(&[], &[self.number_in(planner, column)?]);
                match self.class_count(planner.sample.dataset, column)? {
                    Some(count) if count > 0 => planner.store_class_number(&self.into, number, count),
                    _ => planner.store_constant(&self.into, number),
                }
                Ok(())
            }
            (None, Some(name)) => Err(planner.mistake(&self.column.span, unknown("column", name, &schema.columns))),
            (None, None) => Ok(()),
        }
    }

    fn note(&self, dataset: &dyn Dataset, step: &Step) -> Result<Option<Message>> {
        let schema = dataset.schema();
        let Some(column) = self.column_in(schema) else {
            let note = format!("no column is named as classes usually are, so there is no `{}`", self.into.as_str());
            if schema.columns.is_empty() {
                return Ok(Some(note.into()));
            }
            let advice = format!("; choose among {} with ", abridged(&schema.columns));
            return Ok(Some(Message::from(note + &advice).hint(Hint::Setting { key: step.setting_key(&self.column) })));
        };
        let name = &schema.columns[column];
        if self.values.is_some() || schema.numbers.contains_key(name) {
            return Ok(None);
        }
        let categories = dataset.categories(column)?;
        Ok(Some(note_on_numbering(step, name, without_empty(&categories), step.setting_key(&self.values))))
    }
}

impl ClassNumber {
    fn column_in(&self, schema: &Schema) -> Option<usize> {
        self.column.as_deref().map_or_else(|| class_column(schema), |name| schema.column(name))
    }

    /// How many classes there are. A column of numbers does not say, as this dataset may lack the highest.
    fn class_count(&self, dataset: &dyn Dataset, column: usize) -> Result<Option<usize>> {
        let schema = dataset.schema();
        Ok(match self.values.as_deref() {
            Some(classes) => Some(classes.len()),
            None if schema.numbers.contains_key(&schema.columns[column]) => None,
            None => Some(without_empty(&dataset.categories(column)?).len()),
        })
    }

    /// The number of the sample's class, which is in `column`.
    fn number_in(&self, planner: &Planner, column: usize) -> Result<i64> {
        let Sample { dataset, entry, .. } = planner.sample;
        let name = &dataset.schema().columns[column];
        let text = &entry.columns[column];
        if text.is_empty() {
            return Ok(NO_CLASS);
        }
        let position_in = |classes: &[String]| match classes.iter().position(|class| class == text) {
            Some(index) => Ok(index as i64),
            None => {
                let cause = format!("its `{name}` is `{text}`, which is none of {}", abridged(classes));
                Err(planner.misfit(&self.values.span, cause))
            }
        };
        if let Some(classes) = self.values.as_deref() {
            position_in(classes)
        } else if dataset.schema().numbers.contains_key(name) {
            let cause = || format!("its `{name}` is {text}, and a class needs a whole number");
            whole_number(text).ok_or_else(|| planner.misfit(&self.column.span, cause()))
        } else {
            position_in(without_empty(&dataset.categories(column)?))
        }
    }
}

/// The column that holds the samples' classes, if one has a usual name for that.
pub(crate) fn class_column(schema: &Schema) -> Option<usize> {
    CLASS_COLUMNS.iter().find_map(|name| schema.column(name))
}

/// A column's sorted values without the empty one, which would be the first.
fn without_empty(categories: &[String]) -> &[String] {
    &categories[categories.partition_point(String::is_empty)..]
}

/// Reads a whole number, even if it is written as `3.0`.
fn whole_number(text: &str) -> Option<i64> {
    let is_exact = |number: &f64| number.fract() == 0.0 && number.abs() <= f64::from(u32::MAX);
    text.parse().ok().or_else(|| text.parse().ok().filter(is_exact).map(|number: f64| number as i64))
}
