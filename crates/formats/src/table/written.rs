//! Writing a table as CSV that a spreadsheet shows as it is.

/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_MARKS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Before such a cell, this makes a spreadsheet take it as text.
const FORMULA_GUARD: char = '\'';

/// The text of a CSV file with these rows, of which the first is the header.
pub fn csv_text(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let guarded = |cell: String| {
        let is_formula = cell.starts_with(FORMULA_MARKS) && cell.parse::<f64>().is_err();
        if is_formula { format!("{FORMULA_GUARD}{cell}") } else { cell }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(guarded)).expect("the rows have one length, and go to memory");
    }
    String::from_utf8(writer.into_inner().expect("memory takes any write")).expect("the cells are text")
}

/// A cell as it was before [`csv_text`] wrote it.
pub fn without_formula_guard(cell: &str) -> &str {
    cell.strip_prefix(FORMULA_GUARD).filter(|rest| rest.starts_with(FORMULA_MARKS)).unwrap_or(cell)
}
