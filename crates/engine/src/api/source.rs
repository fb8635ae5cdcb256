//! Says where a dataset is, and which of its samples to take.

use std::path::{Path, PathBuf};

use patchlens_dataset::Comparison;

use crate::internal::{Ids, SourceRequest};

/// Where a dataset is, and which of its samples to take. Any path or URL converts to a source of all its samples.
///
/// ```
/// use patchlens_engine::{Condition, Dataset, Source};
///
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
/// let training = Source::new("volumes").filter(Condition::one_of("split", ["train"]));
/// let data = Dataset::builder(training).open()?;
/// assert_eq!(data.len(), 1);
/// assert_eq!(data.example(0, 0)?.id(), "train_1");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Source(pub(super) SourceRequest);

impl Source {
    /// A store, a folder, an archive or one file: a path, an HTTP URL or `hf://datasets/OWNER/NAME`.
    pub fn new(location: impl Into<PathBuf>) -> Self {
        Self(SourceRequest { location: location.into(), ..SourceRequest::default() })
    }

    /// Says how the files become samples, by the name of a built-in layout or the path of a TOML file.
    ///
    /// The default is the source's own `dataset.toml`, or else the built-in layout that fits. A store takes no layout.
    pub fn layout(mut self, name_or_path: impl Into<String>) -> Self {
        self.0.layout = Some(name_or_path.into());
        self
    }

    /// Uses only the files that a glob such as `data/00?.tar` matches. Files with other extensions are not affected.
    /// Each call adds the matches of another glob.
    pub fn files(mut self, glob: impl Into<String>) -> Self {
        self.0.files.push(glob.into());
        self
    }

    /// Takes only the samples for which the condition holds. Each call adds a condition that must also hold.
    pub fn filter(mut self, condition: Condition) -> Self {
        self.0.selection.conditions.push(condition.0);
        self
    }

    /// Takes only the samples with these ids, in the dataset's own order. A later call replaces the list.
    pub fn ids(mut self, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.selection.ids = Some(Ids::Listed(texts(ids)));
        self
    }

    /// Leaves out the samples with these ids. Each call leaves out more.
    pub fn exclude(mut self, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.selection.exclude.push(Ids::Listed(texts(ids)));
        self
    }
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(location: P) -> Self {
        Self::new(location.as_ref())
    }
}

/// A test of one column of a sample, for [`Source::filter`]. The `id` is a column too.
///
/// Values are compared for equality as text, so `007` is not `7`, except in a column of numbers. They are ordered
/// numerically if both sides are numbers, and otherwise naturally, with `scan_9` before `scan_10`. An empty value fails
/// every test of order.
#[derive(Clone, Debug)]
pub struct Condition(patchlens_dataset::Condition);

impl Condition {
    /// The column has one of these values. A value with commas, such as `a,b`, is that one value if a sample has it,
    /// and otherwise stands for `a` and `b`.
    pub fn one_of(column: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(column, Comparison::OneOf(texts(values)))
    }

    /// The opposite of [`Self::one_of`].
    pub fn none_of(column: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(column, Comparison::NoneOf(texts(values)))
    }

    /// `column < bound`
    pub fn less_than(column: &str, bound: impl ToString) -> Self {
        Self::new(column, Comparison::LessThan(bound.to_string()))
    }

    /// `column <= bound`
    pub fn at_most(column: &str, bound: impl ToString) -> Self {
        Self::new(column, Comparison::AtMost(bound.to_string()))
    }

    /// `column > bound`
    pub fn greater_than(column: &str, bound: impl ToString) -> Self {
        Self::new(column, Comparison::GreaterThan(bound.to_string()))
    }

    /// `column >= bound`
    pub fn at_least(column: &str, bound: impl ToString) -> Self {
        Self::new(column, Comparison::AtLeast(bound.to_string()))
    }

    fn new(column: &str, comparison: Comparison) -> Self {
        Self(patchlens_dataset::Condition::new(column, comparison))
    }
}

fn texts(values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}
