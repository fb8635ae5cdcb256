//! JSON Lines, and tables within a JSON file.

use patchlens_compute::Tensor;
use serde_json::Value;

use super::{Cell, Expected, Parsed, Row, Table};

/// A row has a cell for every name before its own.
const MAX_COLUMNS: usize = 4096;

/// Python writes these bare, though JSON has no such numbers.
const NON_FINITE: [&str; 3] = ["NaN", "-Infinity", "Infinity"];

/// JSON as Python writes it, in which a bare NaN or infinity becomes text. `line` is that of the text's start.
pub fn parse(text: &str, line: usize) -> Parsed<Value> {
    let mut quoted = String::new();
    let (mut rest, mut is_in_string) = (text, false);
    while let Some(at) = rest.find(['"', '\\', 'N', 'I', '-']) {
        quoted += &rest[..at];
        rest = &rest[at..];
        let bare = NON_FINITE.iter().find(|word| !is_in_string && rest.starts_with(**word));
        let escaped = rest.strip_prefix('\\').and_then(|rest| rest.chars().next()).map_or(0, char::len_utf8);
        let (token, quote) = bare.map_or((&rest[..1 + escaped], ""), |word| (word, "\""));
        quoted.extend([quote, token, quote]);
        is_in_string ^= token == "\"";
        rest = &rest[token.len()..];
    }
    serde_json::from_str(&(quoted + rest)).map_err(|cause| {
        let message = cause.to_string();
        (
            line + cause.line().max(1) - 1,
            format!("this is not JSON: {}", message.split(" at line").next().unwrap_or("")),
        )
    })
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Null => Cell::Empty,
        Value::String(text) if NON_FINITE.contains(&text.as_str()) => Cell::Number(text),
        Value::String(text) => Cell::Text(text),
        Value::Number(number) => Cell::Number(number.to_string()),
        other => list(&other).unwrap_or_else(|| Cell::Text(other.to_string())),
    }
}

pub(super) fn list(value: &Value) -> Option<Cell> {
    let (mut shape, mut items) = (Vec::new(), vec![value]);
    while let Some(len) = items.first().and_then(|first| Some(first.as_array()?.len())) {
        let lists = items.iter().map(|item| item.as_array().filter(|list| list.len() == len));
        items = lists.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
        shape.push(len);
    }
    let real =
        |item: &&Value| item.as_f64().or_else(|| item.as_str().filter(|text| NON_FINITE.contains(text))?.parse().ok());
    let tensor = match items.iter().map(|item| item.as_i64()).collect::<Option<Vec<_>>>() {
        _ if shape.is_empty() => return None,
        Some(wholes) => Tensor::from_values(&shape, &wholes),
        None => Tensor::from_values(&shape, &items.iter().map(real).collect::<Option<Vec<_>>>()?),
    };
    Some(Cell::List(Box::new(tensor)))
}

fn push(table: &mut Table, line: usize, members: impl IntoIterator<Item = (String, Value)>) -> Parsed<()> {
    let mut cells = Vec::new();
    for (name, value) in members {
        let (column, _) = table.names.insert_full(name);
        if column == MAX_COLUMNS {
            return Err((line, format!("the rows have more than {MAX_COLUMNS} names; write each as {{\"id\": …}}")));
        }
        cells.resize(cells.len().max(column + 1), Cell::Empty);
        cells[column] = cell(value);
    }
    table.rows.push(Row { line, cells });
    Ok(())
}

pub(super) fn lines(text: &str) -> Parsed<Table> {
    let (mut table, end) = (Table::default(), if text.contains('\n') { '\n' } else { '\r' });
    for (line, text) in (1..).zip(text.split(end)).filter(|(_, text)| !text.trim().is_empty()) {
        let Value::Object(members) = parse(text, line)? else {
            return Err((line, "each line must be one JSON object, in braces".into()));
        };
        push(&mut table, line, members)?;
    }
    Ok(table)
}

/// A member that is null is a table with no rows.
pub(super) fn document(text: &str, expected: &Expected) -> Parsed<Table> {
    let (mut table, mut root) = (Table::default(), parse(text, 1)?);
    let misfit = || (1, "the table must be a list of objects, or of lists as long as the layout's `header`".to_owned());
    let rows = match expected.member {
        Some(member) => root.get_mut(member).map(Value::take).ok_or_else(|| (1, format!("there is no `{member}`")))?,
        None => root,
    };
    let Value::Array(rows) = rows else { return if rows.is_null() { Ok(table) } else { Err(misfit()) } };
    for row in rows {
        match row {
            Value::Object(members) => push(&mut table, 1, members)?,
            Value::Array(cells) if cells.len() == expected.header.len() => {
                push(&mut table, 1, expected.header.iter().cloned().zip(cells))?;
            }
            _ => return Err(misfit()),
        }
    }
    Ok(table)
}

pub(super) fn record(text: &str) -> Parsed<Option<Vec<(String, Cell)>>> {
    let Value::Object(members) = parse(text, 1)? else { return Ok(None) };
    Ok(Some(members.into_iter().map(|(name, value)| (name, cell(value))).collect()))
}
