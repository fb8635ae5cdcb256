//! The step `encode_column`, which turns a column of text, such as a class's name, into a number.

use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_dataset::abridged;
use patchlens_dataset::document::unknown;

use crate::declare::{declare_step, takes};
use crate::plan::{Planner, Sample};
use crate::step::Operation;
use crate::{Result, Step};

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
}
