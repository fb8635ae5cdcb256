//! [`Table::choose`] and its types, which go once nothing calls it.

use super::{ColumnCounts, CountedColumn, Table};
use crate::Result;

pub enum Counts {
    Values(Vec<(String, u64)>),
    Bins([f64; 2], Vec<u64>),
}

pub struct Chosen {
    pub samples: Vec<usize>,
    pub counts: Vec<(String, Counts)>,
    pub is_conditions: bool,
}

impl Table {
    #[deprecated(note = "use search: SearchResult { samples, columns: Vec<CountedColumn>, is_only_conditions }")]
    pub fn choose(&self, words: &[String], sort: &str) -> Result<Chosen> {
        let result = self.search(words, sort)?;
        let as_pair = |CountedColumn { name, counts }| match counts {
            ColumnCounts::Values(values) => {
                (name, Counts::Values(values.into_iter().map(|count| (count.value, count.samples)).collect()))
            }
            ColumnCounts::Histogram { range, bins } => (name, Counts::Bins(range, bins)),
        };
        let counts = result.columns.into_iter().map(as_pair).collect();
        Ok(Chosen { samples: result.samples, counts, is_conditions: result.is_only_conditions })
    }
}
