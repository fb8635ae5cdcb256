//! Counting the values of one column, for the bars and histograms beside the list of samples.

use indexmap::IndexMap;

use crate::{Entry, natural_order};

/// A column of text with more values than this is not counted.
const MAX_TEXT_VALUES: usize = 200;

/// A column of numbers with more values than this has a histogram instead.
const MAX_NUMBER_VALUES: usize = 12;

/// A column with a longer value, such as a caption, is not counted.
const MAX_VALUE_LEN: usize = 60;

/// A column whose values are all distinct is not counted, unless it has fewer values than this.
const FEW_VALUES: usize = 4;

const BINS: usize = 40;

/// How the samples are distributed over a column.
pub enum ColumnCounts {
    /// Each value, in natural order.
    Values(Vec<ValueCount>),
    /// The number of samples in each of the equal bins between the column's least and greatest values.
    Histogram { range: [f64; 2], bins: Vec<u64> },
}

/// How many samples have one value of a column.
#[derive(Debug, PartialEq, Eq)]
pub struct ValueCount {
    pub value: String,
    pub samples: u64,
}

/// What a column holds, which decides how it is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnKind {
    Text,
    /// Numbers from the dataset itself, which may be class ids.
    Numbers,
    /// Numbers computed from a field, such as its width, which are never class ids.
    Measure,
}

/// Whether a column's name says that it holds ids, as `patient_id` and `PatientID` do. A range of those means nothing.
pub(super) fn is_id_column(name: &str) -> bool {
    let last_word = name.rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or(name);
    let before_capital_id = name.strip_suffix("ID").or(name.strip_suffix("Id"));
    last_word.eq_ignore_ascii_case("id") || before_capital_id.is_some_and(|rest| rest.ends_with(char::is_lowercase))
}

/// Counts the samples for which `is_counted` holds. `None` if the column is not worth showing.
///
/// The values or bins come from all the samples, counted or not, so that they do not move when the filter changes.
pub(super) fn count_column(
    entries: &[Entry],
    column: usize,
    kind: ColumnKind,
    is_counted: impl Fn(usize) -> bool,
) -> Option<ColumnCounts> {
    let max_values = match kind {
        ColumnKind::Text => MAX_TEXT_VALUES,
        ColumnKind::Numbers => MAX_NUMBER_VALUES,
        ColumnKind::Measure => 1,
    };
    let mut values = IndexMap::<&str, u64>::new();
    for (sample, entry) in entries.iter().enumerate() {
        let cell = &entry.columns[column];
        if cell.is_empty() {
            continue;
        }
        // A sample that is not counted adds 0, so that its value is still listed.
        *values.entry(cell).or_default() += u64::from(is_counted(sample));
        if values.len() > max_values {
            return match kind {
                ColumnKind::Text => None,
                _ => Some(histogram(&column_numbers(entries, column), is_counted)),
            };
        }
    }

    let groups_samples = values.len() > 1 && values.len() < entries.len().max(FEW_VALUES);
    if !groups_samples || values.keys().any(|value| value.len() > MAX_VALUE_LEN) {
        return None;
    }
    values.sort_by(|a, _, b, _| natural_order(a, b));
    let counts = values.into_iter().map(|(value, samples)| ValueCount { value: value.into(), samples });
    Some(ColumnCounts::Values(counts.collect()))
}

/// The cells of a column of numbers. An empty cell is NaN.
pub(super) fn column_numbers(entries: &[Entry], column: usize) -> Vec<f64> {
    entries.iter().map(|entry| entry.columns[column].parse().unwrap_or(f64::NAN)).collect()
}

fn histogram(numbers: &[f64], is_counted: impl Fn(usize) -> bool) -> ColumnCounts {
    let finite = || numbers.iter().copied().filter(|value| value.is_finite());
    let low = finite().fold(f64::MAX, f64::min);
    let high = finite().fold(f64::MIN, f64::max);
    let mut bins = vec![0; BINS];
    for (sample, value) in numbers.iter().enumerate() {
        if value.is_finite() && is_counted(sample) {
            let bin = ((value - low) / (high - low) * BINS as f64) as usize;
            bins[bin.min(BINS - 1)] += 1;
        }
    }
    ColumnCounts::Histogram { range: [low, high], bins }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts every sample but the first.
    fn count(cells: &[&str], kind: ColumnKind) -> Option<ColumnCounts> {
        let entry = |cell: &&str| Entry { id: String::new(), columns: vec![cell.to_string()] };
        count_column(&Vec::from_iter(cells.iter().map(entry)), 0, kind, |sample| sample > 0)
    }

    #[test]
    fn a_value_stays_listed_when_its_samples_are_filtered_out() {
        let Some(ColumnCounts::Values(values)) = count(&["10", "9", "", "9"], ColumnKind::Numbers) else { panic!() };
        assert_eq!(
            values,
            [ValueCount { value: "9".into(), samples: 2 }, ValueCount { value: "10".into(), samples: 0 }]
        );
    }

    #[test]
    fn measures_have_a_histogram_over_all_samples() {
        let Some(ColumnCounts::Histogram { range, bins }) = count(&["0", "5", "", "10"], ColumnKind::Measure) else {
            panic!()
        };
        assert_eq!(range, [0.0, 10.0]);
        assert_eq!([bins[0], bins[BINS / 2], bins[BINS - 1], bins.iter().sum()], [0, 1, 1, 2]);
    }

    #[test]
    fn ids_are_known_by_the_last_word_of_their_name() {
        assert_eq!(["patient_id", "PatientID", "studyId", "Case ID"].map(is_id_column), [true; 4]);
        assert_eq!(["grid", "COVID", "id_count"].map(is_id_column), [false; 3]);
    }

    #[test]
    fn a_column_that_does_not_group_the_samples_is_not_counted() {
        assert!(count(&["a", "a", "a"], ColumnKind::Text).is_none());
        assert!(count(&["a", "b", "c", "d"], ColumnKind::Text).is_none());
    }
}
