//! The viewer's list of samples: a dataset's ids and columns in memory, to search, sort and count.
//!
//! Once the samples have been profiled, the list also has columns of measures, such as `image.width`, and can be
//! filtered by the findings of the health report.

mod counts;
mod measures;
mod sample_table;

pub use counts::{ColumnCounts, ValueCount};
pub use sample_table::{CountedColumn, SampleTable, SearchResult, SortOrder};
