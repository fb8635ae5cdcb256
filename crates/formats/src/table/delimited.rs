//! CSV as spreadsheets and people write it: with any of four separators, with notes above the header, and with decimal
//! commas. The header is the first row that names a key column: the column, such as `id`, that says which sample a row
//! belongs to.

use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use indexmap::IndexSet;

use super::{Cell, LineError, Row, Table, is_same_name};

/// The separator that gives the widest header is taken. A tie goes to the separator that comes later in this list.
const SEPARATORS: [u8; 4] = *b"|\t;,";

/// A title and notes may take this many rows above the header.
const MAX_ROWS_ABOVE: usize = 20;

/// The row that names the columns.
struct HeaderRow {
    rows_above: usize,
    record: StringRecord,
}

impl HeaderRow {
    /// The first row that has one of `keys` as a cell.
    fn find(text: &str, separator: u8, keys: &[String]) -> Option<Self> {
        let is_key = |cell: &str| keys.iter().any(|key| is_same_name(cell.trim_matches('"'), key));
        let records = csv_reader(text, separator).into_records().map_while(Result::ok);
        for (rows_above, record) in records.take(MAX_ROWS_ABOVE).enumerate() {
            if record.iter().any(is_key) {
                return Some(Self { rows_above, record });
            }
        }
        None
    }

    /// The name of each column. A column with no name is called `column_N`, counting from 1. The error says what is
    /// wrong.
    fn column_names(&self) -> Result<IndexSet<String>, String> {
        let mut names = IndexSet::new();
        for (number, name) in (1..).zip(&self.record) {
            let name = if name.is_empty() { format!("column_{number}") } else { name.to_owned() };
            if names.contains(&name) {
                return Err(format!("two columns are called `{name}`; rename one"));
            }
            names.insert(name);
        }
        Ok(names)
    }

    /// The number of columns up to the last that has a name. Every row must have that many cells.
    fn named_columns(&self) -> usize {
        let trailing_unnamed = self.record.iter().rev().take_while(|name| name.is_empty()).count();
        self.record.len() - trailing_unnamed
    }
}

/// Parses a table whose header has one of `keys`.
pub(super) fn parse(text: &str, keys: &[String]) -> Result<Table, LineError> {
    let no_header = || LineError::new(1, format!("no header row names a `{}` column", keys.join("` or `")));
    let header_width = |separator: &u8| HeaderRow::find(text, *separator, keys).map(|header| header.record.len());
    let separator = SEPARATORS.into_iter().max_by_key(header_width).ok_or_else(no_header)?;
    let text = without_spaces_before_quotes(text, separator);
    let header = HeaderRow::find(&text, separator, keys).ok_or_else(no_header)?;

    let names = header.column_names().map_err(|cause| LineError::new(line_of(&text, &header.record), cause))?;
    let mut rows = parse_rows(&text, separator, &header)?;
    if separator == b';' {
        convert_decimal_commas(&mut rows, header.named_columns())?;
    }
    Ok(Table { names, rows })
}

/// Parses the rows below the header, leaving out empty ones.
fn parse_rows(text: &str, separator: u8, header: &HeaderRow) -> Result<Vec<Row>, LineError> {
    let all_columns = header.record.len();
    let named_columns = header.named_columns();
    let mut reader = csv_reader(text, separator);
    let mut record = StringRecord::new();
    let mut rows = Vec::new();
    for number in 0.. {
        let read = reader.read_record(&mut record);
        if !read.map_err(|cause| LineError::new(line_of(text, &record), cause.to_string()))? {
            break;
        }
        if number <= header.rows_above || record.iter().all(str::is_empty) {
            continue;
        }
        let line = line_of(text, &record);
        let start = record.position().map_or(0, csv::Position::byte) as usize;
        let end = reader.position().byte() as usize;
        // A quote that is never closed swallows the lines after it.
        let spans_lines = record.iter().any(|cell| cell.contains('\n'));
        if spans_lines && !is_well_quoted(&text[start..end], separator) {
            return Err(LineError::new(line, "a quote is not closed"));
        }
        let has_extra_cells = record.iter().skip(all_columns).any(|cell| !cell.is_empty());
        if record.len() < named_columns || has_extra_cells {
            let cause = format!(
                "the row has {} cells and the header has {named_columns}; put quotes around a cell that holds {:?}",
                record.len(),
                char::from(separator),
            );
            return Err(LineError::new(line, cause));
        }
        rows.push(Row { line, cells: record.iter().take(all_columns).map(Cell::parse).collect() });
    }
    Ok(rows)
}

fn csv_reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

/// The line of `text` that a record starts on. The position that the CSV reader reports lies before any line ends that
/// precede the record, so those are added.
fn line_of(text: &str, record: &StringRecord) -> usize {
    let Some(position) = record.position() else { return 1 };
    let rest = &text.as_bytes()[position.byte() as usize..];
    let line_ends = rest.iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
    position.line() as usize + line_ends.filter(|&&byte| byte == b'\n').count()
}

/// Turns `a, "b"` into `a,"b"`, since the reader recognises a quote only at the very start of a cell.
fn without_spaces_before_quotes(text: &str, separator: u8) -> String {
    let mut parts = Vec::new();
    for (number, part) in text.split('"').enumerate() {
        let is_outside_quotes = number % 2 == 0;
        let trimmed = part.trim_end_matches(' ');
        parts.push(if is_outside_quotes && trimmed.ends_with(char::from(separator)) { trimmed } else { part });
    }
    parts.join("\"")
}

/// Whether every quote of a row is closed, and closed at the end of a cell.
fn is_well_quoted(row: &str, separator: u8) -> bool {
    let ends_cell = |after_quote: &str| match after_quote.trim_start_matches(' ').bytes().next() {
        Some(byte) => [separator, b'\r', b'\n'].contains(&byte),
        None => true,
    };
    let mut after_closing_quotes = row.split('"').step_by(2).skip(1);
    row.matches('"').count().is_multiple_of(2) && after_closing_quotes.all(ends_cell)
}

/// Reads `1,5` as a number, in the first `columns` columns. A column is converted only if all its texts are such
/// numbers or mark missing values.
///
/// A spreadsheet separates with semicolons because its decimal mark is a comma. A point may then be a thousands
/// separator, so a number such as `1.250` in the same table is refused as ambiguous.
fn convert_decimal_commas(rows: &mut [Row], columns: usize) -> Result<(), LineError> {
    if !rows.iter().flat_map(|row| &row.cells).any(|cell| cell.as_decimal_comma_number().is_some()) {
        return Ok(());
    }
    for row in rows.iter() {
        if let Some(cell) = row.cells.iter().find(|cell| may_group_thousands(cell)) {
            let cause = format!(
                "{} may be a fraction or thousands, as other numbers have a decimal comma; save them ungrouped",
                cell.text()
            );
            return Err(LineError::new(row.line, cause));
        }
    }
    for column in 0..columns {
        let converted = |row: &Row| match &row.cells[column] {
            cell @ Cell::Text(_) if !cell.is_missing_value() => cell.as_decimal_comma_number(),
            other => Some(other.clone()),
        };
        let Some(cells) = rows.iter().map(converted).collect::<Option<Vec<Cell>>>() else { continue };
        for (row, cell) in rows.iter_mut().zip(cells) {
            row.cells[column] = cell;
        }
    }
    Ok(())
}

/// Whether a cell is a number with exactly three characters after its point.
fn may_group_thousands(cell: &Cell) -> bool {
    let Cell::Number(text) = cell else { return false };
    text.split_once('.').is_some_and(|(_, after_point)| after_point.len() == 3)
}
