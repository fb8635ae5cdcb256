//! The step `encode_column`, which turns a column of text, such as a class's name, into a number.

use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_dataset::document::unknown;
use patchlens_dataset::{Dataset, abridged};
use patchlens_hint::{Hint, Message};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::declare::{declare_step, takes};
use crate::plan::{Planner, Sample};
use crate::step::Operation;
use crate::{Result, SettingValue, Step};

/// A note spells out a numbering of up to this many values.
const MAX_LISTED_VALUES: usize = 100;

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
        planner.store_constant(&self.into, convert(&Tensor::from_values(&[], &[index as i64]), *self.dtype, &Fresh));
        Ok(())
    }

    fn note(&self, dataset: &dyn Dataset, step: &Step) -> Result<Option<Message>> {
        let name = self.column.as_str();
        let Some(column) = dataset.schema().column(name).filter(|_| self.values.is_none()) else { return Ok(None) };
        let values = dataset.categories(column)?;
        let numbered = values.iter().enumerate().map(|(number, value)| format!("{number} = `{value}`"));
        let key = step.setting_key(&self.values);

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
        Ok(Some(Message::from(note).then(advice)))
    }
}
