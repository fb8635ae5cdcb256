//! Tables in JSON: JSON Lines, a list of rows within a JSON file, and a file that is one object.

use serde_json::Value;

use super::{Cell, ExpectedTable, LineError, Row, Table, parse_python_json};

/// A row stores a cell for every column up to the last that it uses. Without a limit, rows that each add a new column
/// would take quadratic memory.
const MAX_COLUMNS: usize = 4096;

/// Parses JSON Lines, in which each line is an object and makes a row.
pub(super) fn parse_lines(text: &str) -> Result<Table, LineError> {
    let mut table = Table::default();
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for (line, line_text) in (1..).zip(text.split(line_end)) {
        if line_text.trim().is_empty() {
            continue;
        }
        let Value::Object(members) = parse_python_json(line_text, line)? else {
            return Err(LineError::new(line, "each line must be one JSON object, in braces"));
        };
        add_row(&mut table, line, members)?;
    }
    Ok(table)
}

/// Parses a JSON file that is a list of rows, or an object with such a list under the name `expected.member`. Null is a
/// table with no rows.
pub(super) fn parse_document(text: &str, expected: &ExpectedTable) -> Result<Table, LineError> {
    let mut root = parse_python_json(text, 1)?;
    let rows = match expected.member {
        Some(member) => {
            root.get_mut(member).ok_or_else(|| LineError::new(1, format!("there is no `{member}`")))?.take()
        }
        None => root,
    };
    let not_a_table =
        || LineError::new(1, "the table must be a list of objects, or of lists as long as the layout's `header`");
    let rows = match rows {
        Value::Array(rows) => rows,
        Value::Null => Vec::new(),
        _ => return Err(not_a_table()),
    };
    let mut table = Table::default();
    for row in rows {
        match row {
            Value::Object(members) => add_row(&mut table, 1, members)?,
            Value::Array(values) if values.len() == expected.header.len() => {
                add_row(&mut table, 1, expected.header.iter().cloned().zip(values))?;
            }
            _ => return Err(not_a_table()),
        }
    }
    Ok(table)
}

/// The members of a text that is one JSON object, each by its name. It is `None` if the text is valid JSON but not an
/// object.
pub(super) fn parse_object(text: &str) -> Result<Option<Vec<(String, Cell)>>, LineError> {
    let Value::Object(members) = parse_python_json(text, 1)? else { return Ok(None) };
    Ok(Some(members.into_iter().map(|(name, value)| (name, Cell::from_json(value))).collect()))
}

/// Appends a row of named values. A name that the table has not seen yet becomes a new column.
fn add_row(
    table: &mut Table,
    line: usize,
    members: impl IntoIterator<Item = (String, Value)>,
) -> Result<(), LineError> {
    let mut cells = Vec::new();
    for (name, value) in members {
        let (column, _) = table.names.insert_full(name);
        if column == MAX_COLUMNS {
            let cause = format!("the rows have more than {MAX_COLUMNS} names; write each as {{\"id\": …}}");
            return Err(LineError::new(line, cause));
        }
        if column >= cells.len() {
            cells.resize(column + 1, Cell::Empty);
        }
        cells[column] = Cell::from_json(value);
    }
    table.rows.push(Row { line, cells });
    Ok(())
}
