//! CSV, with whichever separator makes its header.

use csv::{Reader, ReaderBuilder, StringRecord, Trim};

use super::{Cell, Parsed, Row, Table, is_named};

/// A title and notes may take this many rows above the header.
const MAX_ROWS_ABOVE: usize = 20;

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

/// The reader's own position is before any line ends that it has yet to pass.
fn line(text: &str, record: &StringRecord) -> usize {
    record.position().map_or(1, |position| {
        let ends = text.as_bytes()[position.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
        position.line() as usize + ends.filter(|&&byte| byte == b'\n').count()
    })
}

/// `a, "b"` as `a,"b"`, since a quote counts only at the very start of a cell.
fn without_gaps(text: &str, separator: u8) -> String {
    let parts = text.split('"').enumerate().map(|(number, part)| match part.trim_end_matches(' ') {
        trimmed if number % 2 == 0 && trimmed.ends_with(char::from(separator)) => trimmed,
        _ => part,
    });
    Vec::from_iter(parts).join("\"")
}

/// Whether every quote of a row is closed, at the end of a cell.
fn is_well_quoted(row: &str, separator: u8) -> bool {
    let ends_cell = |after: &str| {
        after.bytes().find(|&byte| byte != b' ').is_none_or(|byte| [separator, b'\r', b'\n'].contains(&byte))
    };
    row.matches('"').count().is_multiple_of(2) && row.split('"').step_by(2).skip(1).all(ends_cell)
}

pub(super) fn read(text: &str, keys: &[String]) -> Parsed<Table> {
    let header = |text: &str, separator: u8| {
        let mut rows = reader(text, separator).into_records().map_while(Result::ok).take(MAX_ROWS_ABOVE).enumerate();
        let is_key = |cell: &str| keys.iter().any(|key| is_named(cell.trim_matches('"'), key));
        rows.find(|(_, row)| row.iter().any(is_key))
    };
    let headless = || (1, format!("no header row names a `{}` column", keys.join("` or `")));
    let width = |separator: &u8| header(text, *separator).map(|(_, header)| header.len());
    let separator = (*b"|\t;,").into_iter().max_by_key(width).ok_or_else(headless)?;
    let text = &without_gaps(text, separator);
    let (above, header) = header(text, separator).ok_or_else(headless)?;
    let line = |record: &StringRecord| line(text, record);

    let mut table = Table::default();
    for (number, name) in header.iter().enumerate() {
        let name = if name.is_empty() { format!("column_{}", number + 1) } else { name.to_owned() };
        if !table.names.insert(name.clone()) {
            return Err((line(&header), format!("two columns are called `{name}`; rename one")));
        }
    }
    let named = header.iter().collect::<Vec<_>>().iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let (mut records, mut record) = (reader(text, separator), StringRecord::new());
    for number in 0.. {
        if !records.read_record(&mut record).map_err(|cause| (line(&record), cause.to_string()))? {
            break;
        }
        if number <= above || record.iter().all(str::is_empty) {
            continue;
        }
        let [start, end] =
            [record.position().map_or(0, csv::Position::byte), records.position().byte()].map(|at| at as usize);
        if record.iter().any(|cell| cell.contains('\n')) && !is_well_quoted(&text[start..end], separator) {
            return Err((line(&record), "a quote is not closed".into()));
        }
        if record.len() < named || record.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            let (separator, len) = (char::from(separator), record.len());
            let cause = format!(
                "the row has {len} cells and the header has {named}; put quotes around a cell that holds {separator:?}"
            );
            return Err((line(&record), cause));
        }
        table
            .rows
            .push(Row { line: line(&record), cells: record.iter().take(header.len()).map(Cell::parse).collect() });
    }
    if separator == b';' {
        take_decimal_commas(&mut table, named)?;
    }
    Ok(table)
}

/// A spreadsheet separates with semicolons because its decimal mark is a comma. Its point then groups thousands.
fn take_decimal_commas(table: &mut Table, columns: usize) -> Parsed<()> {
    let cells = || table.rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row.line, cell)));
    if !cells().any(|(_, cell)| cell.with_point().is_some()) {
        return Ok(());
    }
    let is_grouped = |cell: &Cell| matches!(cell, Cell::Number(text) if text.split_once('.').is_some_and(|(_, rest)| rest.len() == 3));
    if let Some((line, cell)) = cells().find(|(_, cell)| is_grouped(cell)) {
        return Err((
            line,
            format!(
                "{} may be a fraction or thousands, as other numbers have a decimal comma; save them ungrouped",
                cell.text()
            ),
        ));
    }
    for column in 0..columns {
        let number = |row: &Row| match &row.cells[column] {
            cell @ Cell::Text(_) if !cell.is_gap() => cell.with_point(),
            other => Some(other.clone()),
        };
        let numbers = table.rows.iter().map(number).collect::<Option<Vec<_>>>().unwrap_or_default();
        table.rows.iter_mut().zip(numbers).for_each(|(row, number)| row.cells[column] = number);
    }
    Ok(())
}
