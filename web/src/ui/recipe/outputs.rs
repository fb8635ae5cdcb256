//! The recipe's `outputs` in the form, and the warning of a result or of labels that are not among them.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{Edit, RecipeForm};

use super::control::text_field;
use crate::state::recipe::RecipeEditor;

const HELP: &str = "What a batch holds: fields, results and columns, with commas between them.";

pub(super) fn outputs_field(recipe: RecipeEditor, form: Memo<Arc<RecipeForm>>) -> impl IntoView {
    let names = Memo::new(move |_| form.read().outputs.clone().unwrap_or_default());
    let set = move |names: String| recipe.edit(Edit::SetOutputs { names });
    let unused_labels = Memo::new(move |_| form.read().unused_labels.clone());
    let warnings =
        move || unused_labels.get().into_iter().map(|name| unused_warning(recipe, form, name)).collect_view();
    view! {
        <div class="control outputs" title=HELP>
            <span>"outputs"</span>
            {text_field("outputs".into(), "outputs".into(), "all that the steps touch", names, set)}
        </div>
        {warnings}
    }
}

/// Says that nothing uses the result or the field called `name`, with a link that makes it an output.
pub(super) fn unused_warning(recipe: RecipeEditor, form: Memo<Arc<RecipeForm>>, name: String) -> impl IntoView {
    let text = format!("▲ Nothing uses {name}. ");
    let add = move |_| {
        let outputs = form.read_untracked().outputs.clone().unwrap_or_default();
        recipe.edit(Edit::SetOutputs { names: format!("{outputs}, {name}") });
    };
    // Without `outputs`, a batch holds all that the steps touch, and a list of one name would drop those.
    let has_no_list = move || form.read().outputs.as_ref().is_none_or(String::is_empty);
    view! {
        <p class="warning">
            {text} <button class="link" hidden=has_no_list on:click=add>"Add it to the outputs"</button>
        </p>
    }
}
