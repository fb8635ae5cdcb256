//! The keys of a layout's field that say how labels are encoded: `encoding`, `packed` and `colours`.

use std::collections::HashSet;

use super::colours::Colour;
use super::encoding::LabelEncoding;
use crate::document::{Parsed, Table, unknown};
use crate::{Meaning, Role};

/// Completes `meaning`, which has its role, its classes and its invalid value already.
pub(crate) fn parse_encoding(table: &Table, meaning: &mut Meaning) -> Parsed<()> {
    let stated = table.choice("encoding", &LabelEncoding::ALL)?;
    let colours: toml::Table = table.get("colours")?.unwrap_or_default();
    let claims = [
        ("encoding", stated),
        ("packed", meaning.packed.then_some(LabelEncoding::Packed)),
        ("colours", (!colours.is_empty()).then_some(LabelEncoding::Colours)),
    ];
    for (key, claimed) in claims {
        let Some(claimed) = claimed else { continue };
        if meaning.role != Role::Labels {
            return Err(table.error(key, format!("only labels have `{key}`; add role = \"labels\"")));
        }
        let encoding = *meaning.encoding.get_or_insert(claimed);
        if encoding != claimed {
            let cause = format!("`{key}` does not go with labels that hold {}", encoding.description());
            return Err(table.error(key, cause));
        }
    }
    meaning.packed = meaning.encoding == Some(LabelEncoding::Packed);
    add_colours(&colours, meaning).map_err(|cause| table.error("colours", cause))
}

/// Gives each colour the id of its class. Without `classes`, the classes are numbered in the table's order.
fn add_colours(colours: &toml::Table, meaning: &mut Meaning) -> Result<(), String> {
    let has_classes = !meaning.classes.is_empty();
    let mut seen = HashSet::new();
    for (name, value) in colours {
        let id = if name.eq_ignore_ascii_case("background") {
            0
        } else if let Some(invalid) = meaning.invalid.filter(|_| name.eq_ignore_ascii_case("ignore")) {
            if f64::from(invalid as i32) != invalid {
                return Err(format!("the colour of `{name}` becomes `invalid`, which must then be a whole number"));
            }
            invalid as i64
        } else if has_classes {
            let index = meaning.classes.iter().position(|class| class == name);
            index.ok_or_else(|| unknown("class", name, &meaning.classes))? as i64 + 1
        } else {
            meaning.classes.push(name.clone());
            meaning.classes.len() as i64
        };
        for written in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let colour = Colour::try_from(written.as_str().map_or_else(|| written.to_string(), str::to_owned))?;
            if !seen.insert(colour) {
                return Err(format!("{colour} is given twice"));
            }
            meaning.colours.insert(colour, id);
        }
    }
    Ok(())
}
