//! Reading a recipe's TOML text and a user's settings as a [`Recipe`], checked against the declarations of its steps.

mod binder;
mod draft;
mod flow;
mod groups;
mod params;

use binder::Binder;
pub(crate) use binder::other_spelling;
pub use draft::{Draft, DraftStep};
pub use flow::UnusedResult;
use indexmap::IndexSet;
use params::{Params, Repeat};
use patchlens_dataset::document::{Document, Table};

use crate::recipe::{FieldAlias, MAX_EXAMPLES_PER_SAMPLE, too_many_examples};
use crate::steps::{COLLATION_RULES, STEPS};
use crate::{Recipe, Result, Setting, Step};

/// The most steps and collation rules in a recipe, counting each repeat.
const MAX_STEPS: usize = 256;

/// The key of a recipe's list of steps.
pub(crate) const STEPS_KEY: &str = "step";

/// The key of a recipe's list of collation rules.
pub(crate) const RULES_KEY: &str = "collate";

/// The key of a recipe's table that says which of the dataset's fields its names stand for.
pub(crate) const FIELDS_KEY: &str = "fields";

/// The key of a recipe's list of outputs.
pub(crate) const OUTPUTS_KEY: &str = "outputs";

impl Recipe {
    /// Parses a recipe, with `settings` overriding the values in its text.
    pub fn parse(document: &Document, settings: &[Setting]) -> Result<Self> {
        let keys =
            ["params", STEPS_KEY, RULES_KEY, OUTPUTS_KEY, "columns", "optional", "roles", FIELDS_KEY, "one_resampling"];
        let root = document.root(&keys)?;
        let params = Params::parse(root.table("params")?)?;
        let mut binder = Binder::new(document, params, settings)?;
        let steps = parse_steps(&root, &mut binder)?;
        groups::check_names(document, &steps)?;
        let outputs = binder.field_names(&root, OUTPUTS_KEY)?;
        let used_names = Vec::from_iter(steps.iter().flat_map(Step::used_names).chain(&outputs).cloned());
        let aliases = binder.field_aliases(&root, used_names)?;
        binder.check_settings_were_used()?;

        let mut optional = IndexSet::from_iter(binder.field_names(&root, "optional")?);
        // Images may be joined under their own name, and a sample must have them all the same.
        let is_for_images = |name: &String| matches!(aliases.get(name), Some(FieldAlias::Images { .. }));
        optional.extend(steps.iter().flat_map(Step::introduced_names).filter(|name| !is_for_images(name)).cloned());
        optional.extend(steps.iter().flat_map(|step| step.operation.derived_names(step)));
        let outputs_columns = root.get("columns")?.unwrap_or(outputs.is_empty());
        let recipe = Self {
            document: document.clone(),
            steps,
            outputs,
            outputs_span: root.span_of(OUTPUTS_KEY),
            outputs_columns,
            one_resampling: root.get("one_resampling")?.unwrap_or(false),
            optional,
            aliases,
            params: binder.params().for_form(),
        };
        if recipe.draws_per_sample() > MAX_EXAMPLES_PER_SAMPLE {
            return Err(root.error(STEPS_KEY, too_many_examples()).into());
        }
        Ok(recipe)
    }
}

/// Parses the steps and then the collation rules. A table with a range such as `{1..levels}` yields one step for each
/// number of the range.
fn parse_steps(root: &Table, binder: &mut Binder) -> Result<Vec<Step>> {
    let mut steps: Vec<Step> = Vec::new();
    let mut number = 0;
    for (key, declarations) in [(STEPS_KEY, STEPS), (RULES_KEY, COLLATION_RULES)] {
        for table in root.tables(key)? {
            number += 1;
            for mut step in Repeat::each(|repeat| binder.step(&table, declarations, number, repeat))? {
                step.occurrence = steps.iter().filter(|earlier| earlier.declaration.op == step.declaration.op).count();
                steps.push(step);
            }
            if steps.len().max(number) > MAX_STEPS {
                let cause = format!("a recipe may have {MAX_STEPS} steps, and this has more");
                return Err(table.error("op", cause).into());
            }
        }
    }
    Ok(steps)
}
