//! The reference of steps in `docs/recipes.md`, which is written from their declarations.

use crate::declare::{Declaration, Parameter};

/// The reference of all steps and collation rules, as Markdown.
pub fn reference() -> String {
    Declaration::all().map(section).collect()
}

/// The heading, the paragraph and the table of parameters for one step.
fn section(declaration: &Declaration) -> String {
    let suffix = if declaration.is_rule() { " (collation)" } else { "" };
    let mut text = format!("### `{}`{suffix}\n\n{}", declaration.op, declaration.doc);
    if !declaration.one_of.is_empty() {
        text += &format!(" Give `{}`.", declaration.one_of.join("` or `"));
    }
    let parameters = declaration.parameters.iter();
    let common: Vec<String> = parameters.clone().filter(|parameter| parameter.is_common).map(mention).collect();
    if !common.is_empty() {
        text += &format!(" Takes {}.", common.join(", "));
    }
    text.push('\n');
    let rows: String = parameters.filter(|parameter| !parameter.is_common).map(table_row).collect();
    if !rows.is_empty() {
        text += "\n| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n";
        text += &rows;
    }
    text + "\n"
}

/// How a parameter that means the same in every step is listed.
fn mention(parameter: &Parameter) -> String {
    format!("`{}`{}", parameter.name, if parameter.is_required { " (required)" } else { "" })
}

fn table_row(parameter: &Parameter) -> String {
    let default = match parameter.default {
        Some(default) => format!("`{default}`"),
        None if parameter.is_required => "required".to_owned(),
        None => String::new(),
    };
    format!("| `{}` | {} | {default} | {} |\n", parameter.name, parameter.kind.description(), parameter.doc)
}
