//! The `dataset.json` of nnU-Net and of the Medical Segmentation Decathlon.
//!
//! In the Decathlon and in nnU-Net v1, `labels` maps ids to names, and `modality` names the channels. In nnU-Net v2,
//! `labels` maps names to ids, or to lists of ids that are *regions*, and `channel_names` names the channels.

use std::collections::BTreeMap;

use patchlens_formats::table::parse_python_json;
use serde_json::{Map, Value};

use super::Declarations;

/// The name of the label whose voxels are not annotated.
const IGNORED_NAME: &str = "ignore";

/// Fails with the reason if `text` is no such file.
pub(super) fn parse(text: &str) -> Result<Declarations, String> {
    let root = parse_python_json(text, 1).map_err(|error| format!("line {}: {}", error.line, error.cause))?;
    let Value::Object(root) = root else { return Err("it holds no JSON object".into()) };
    let mut declarations = Declarations::default();
    if let Some(labels) = object(&root, "labels")? {
        add_labels(labels, &mut declarations)?;
    }
    if let Some(channels) = object(&root, "channel_names")?.or(object(&root, "modality")?) {
        declarations.channel_names = channel_names(channels);
    }
    declarations.file_ending = root.get("file_ending").and_then(Value::as_str).map(|ending| ending.trim().to_owned());
    Ok(declarations)
}

fn object<'a>(root: &'a Map<String, Value>, key: &str) -> Result<Option<&'a Map<String, Value>>, String> {
    match root.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Object(object)) => Ok(Some(object)),
        Some(_) => Err(format!("its `{key}` is no JSON object")),
    }
}

fn add_labels(labels: &Map<String, Value>, declarations: &mut Declarations) -> Result<(), String> {
    // nnU-Net v2 may write ids as text, but then has the key `background`, which is no number.
    let has_ids_as_keys = labels.iter().all(|(key, name)| key.trim().parse::<i64>().is_ok() && name.is_string());
    for (key, value) in labels {
        match value {
            Value::String(name) if has_ids_as_keys => add_class(name, id_of(&key.as_str().into())?, declarations)?,
            Value::Array(ids) => {
                let ids: Vec<i64> = ids.iter().map(id_of).collect::<Result<_, _>>()?;
                match ids[..] {
                    [id] => add_class(key, id, declarations)?,
                    _ => _ = declarations.regions.insert(key.clone(), ids),
                }
            }
            id => add_class(key, id_of(id)?, declarations)?,
        }
    }
    if !declarations.regions.is_empty() {
        complete_regions(labels, declarations)?;
    }
    Ok(())
}

fn add_class(name: &str, id: i64, declarations: &mut Declarations) -> Result<(), String> {
    if name.trim().eq_ignore_ascii_case(IGNORED_NAME) && id != 0 {
        declarations.ignored_id = Some(id);
    } else if id != 0 {
        let id = u16::try_from(id).map_err(|_| format!("the id {id} of `{name}` is not from 0 to {}", u16::MAX))?;
        let name = if name.is_empty() { id.to_string() } else { name.to_owned() };
        declarations.classes.entry(id).or_insert(name);
    }
    Ok(())
}

/// Where there are regions, a label with one id is a region too, and an id that only lists have is still a class.
fn complete_regions(labels: &Map<String, Value>, declarations: &mut Declarations) -> Result<(), String> {
    let mut lists = std::mem::take(&mut declarations.regions);
    for (name, value) in labels {
        let ids = match lists.swap_remove(name) {
            Some(ids) => ids,
            None => vec![id_of(value.get(0).unwrap_or(value))?],
        };
        if ids.iter().any(|&id| id != 0 && Some(id) != declarations.ignored_id) {
            declarations.regions.insert(name.clone(), ids);
        }
    }
    let ids: Vec<i64> = declarations.regions.values().flatten().copied().collect();
    ids.into_iter().try_for_each(|id| add_class(&id.to_string(), id, declarations))
}

/// An id that is written as a number or as text.
fn id_of(value: &Value) -> Result<i64, String> {
    let number = match value {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    let id = number.filter(|number| number.fract() == 0.0).map(|number| number as i64);
    id.ok_or_else(|| format!("its `labels` have {value} where an id should be"))
}

/// The names in the order of their numbers, which may be written as `0` or as `0000`. A key that is no number is taken
/// for a comment.
fn channel_names(channels: &Map<String, Value>) -> Vec<String> {
    let mut by_number = BTreeMap::new();
    for (key, name) in channels {
        if let Ok(number) = key.trim().parse::<usize>() {
            by_number.insert(number, name.as_str().map_or_else(|| name.to_string(), str::to_owned));
        }
    }
    by_number.into_values().collect()
}
