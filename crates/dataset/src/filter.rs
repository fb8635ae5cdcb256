//! Choosing samples by their columns, and by lists of their ids.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::str::FromStr;

use crate::document::unknown;
use crate::lookup::{Lookup, shared_id};
use crate::{Dataset, Entry, Error, Result, Schema, abridged};

const SPLITS: [&str; 7] = ["train", "training", "val", "valid", "validation", "test", "testing"];

/// `column=a,b`, `column!=a,b`, or a comparison with `<`, `<=`, `>` or `>=`. The id is a column too.
#[derive(Clone, Debug)]
pub struct Condition {
    text: String,
    column: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    OneOf { values: String, wanted: bool },
    Compare { bound: String, passes: fn(Ordering) -> bool },
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "expected COLUMN=VALUE, or one of != < <= > >= in place of =".to_owned();
        let (column, rest) = text.split_at(text.find(['=', '!', '<', '>']).ok_or_else(expected)?);
        let operator = ["==", "!=", "<=", ">=", "=", "<", ">"].into_iter().find(|operator| rest.starts_with(operator));
        let operator = operator.filter(|_| !column.trim().is_empty()).ok_or_else(expected)?;
        let value = rest[operator.len()..].trim().to_owned();
        let test = match operator {
            "<" => Test::Compare { bound: value, passes: Ordering::is_lt },
            "<=" => Test::Compare { bound: value, passes: Ordering::is_le },
            ">" => Test::Compare { bound: value, passes: Ordering::is_gt },
            ">=" => Test::Compare { bound: value, passes: Ordering::is_ge },
            _ => Test::OneOf { values: value, wanted: operator != "!=" },
        };
        Ok(Self { text: text.to_owned(), column: column.trim().to_owned(), test })
    }
}

impl Condition {
    pub(crate) fn column(&self) -> &str {
        &self.column
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn error(&self, cause: String) -> Error {
        Error::Filter { condition: self.text.clone(), cause }
    }

    fn is_on_id(&self) -> bool {
        self.column.eq_ignore_ascii_case("id")
    }

    fn value<'a>(&self, schema: &Schema, entry: &'a Entry) -> Result<&'a str> {
        match schema.column(&self.column) {
            Some(column) => Ok(&entry.columns[column]),
            None if self.is_on_id() => Ok(&entry.id),
            None => Err(self.error(unknown("column", &self.column, &[&["id".to_owned()], &*schema.columns].concat()))),
        }
    }

    /// Those of the listed `values` that `value` is. One that has commas itself is several of them.
    fn parts_met<'a>(&'a self, schema: &Schema, values: &'a str, value: &'a str) -> impl Iterator<Item = &'a str> {
        let is_numeric =
            schema.column(&self.column).is_some_and(|column| schema.numbers.contains_key(&schema.columns[column]));
        let number = move |text: &str| text.parse::<f64>().ok().filter(|_| is_numeric && text.len() <= 15);
        let is_run = value.contains(',') && format!(",{values},").contains(&format!(",{value},"));
        values.split(',').map(str::trim).filter(move |&one| {
            one == value
                || is_run && value.contains(one)
                || self.is_on_id() && one == shared_id(value)
                || number(one).is_some_and(|one| Some(one) == number(value))
        })
    }

    /// Equality is of text, so `007` is not `7`, except in a column of numbers. Order is of numbers where both sides are, and natural otherwise.
    pub fn holds(&self, schema: &Schema, entry: &Entry) -> Result<bool> {
        let value = self.value(schema, entry)?;
        Ok(match &self.test {
            Test::OneOf { values, wanted } => self.parts_met(schema, values, value).next().is_some() == *wanted,
            Test::Compare { .. } if value.is_empty() => false,
            Test::Compare { bound, passes } => match (value.parse::<f64>(), bound.parse::<f64>()) {
                (Ok(value), Ok(bound)) => value.partial_cmp(&bound).is_some_and(passes),
                (Err(_), Ok(_)) if !value.starts_with(|first: char| first.is_ascii_digit()) => false,
                _ => passes(natord::compare(value, bound)),
            },
        })
    }
}

/// The samples for which every condition holds, which is an error if there are none, and notes on the values that
/// none of them has.
pub fn select(dataset: &dyn Dataset, conditions: &[Condition]) -> Result<(Vec<usize>, Vec<String>)> {
    let (mut samples, mut notes, schema) = (Vec::from_iter(0..dataset.sample_count()), Vec::new(), dataset.schema());
    for condition in conditions {
        let listed = if let Test::OneOf { values, .. } = &condition.test { Some(values) } else { None };
        let mut unmet = BTreeSet::from_iter(listed.iter().flat_map(|values| values.split(',').map(str::trim)));
        let (mut kept, mut seen) = (Vec::new(), BTreeSet::new());
        for &sample in &samples {
            let entry = dataset.entry(sample)?;
            let value = condition.value(schema, &entry)?;
            if let Some(values) = listed.filter(|_| !unmet.is_empty()) {
                condition.parts_met(schema, values, value).for_each(|part| unmet.retain(|other| *other != part));
            }
            if condition.holds(schema, &entry)? {
                kept.push(sample);
            } else if kept.is_empty() {
                seen.insert(format!("`{value}`"));
            }
        }
        let column = &condition.column;
        if kept.is_empty() {
            return Err(condition.error(format!("no sample matches; the values of `{column}` are {}", abridged(seen))));
        }
        let unmet = abridged(unmet.iter().filter(|part| !part.is_empty()).map(|part| format!("`{part}`")));
        notes.extend(
            (!unmet.is_empty()).then(|| format!("--where {}: no sample's `{column}` is {unmet}", condition.text)),
        );
        samples = kept;
    }
    Ok((samples, notes))
}

/// A file with an id on each line.
pub struct IdList {
    name: String,
    text: String,
}

impl IdList {
    pub fn new(name: &str, bytes: &[u8]) -> Result<Self> {
        Ok(Self { name: name.to_owned(), text: patchlens_formats::table::decode(name, bytes)? })
    }

    /// Keeps the `samples` that are listed, or with `excludes` those that are not. The note names the lines that
    /// are no sample of the dataset.
    pub fn apply(&self, dataset: &dyn Dataset, samples: &mut Vec<usize>, excludes: bool) -> Result<Option<String>> {
        let (mut lookup, mut splits, split) = (Lookup::default(), Vec::new(), dataset.schema().column("split"));
        for sample in 0..dataset.sample_count() {
            let mut entry = dataset.entry(sample)?;
            lookup.add(sample, &entry.id, std::iter::empty());
            splits.extend(split.map(|column| entry.columns.swap_remove(column)));
        }
        // `val/1.h5` is not the sample `1` of another split.
        let is_split = |folder: &&str| SPLITS.iter().any(|split| split.eq_ignore_ascii_case(folder));
        let fits = |line: &str, sample: usize| {
            let named = line.rsplit('/').skip(1).find(is_split);
            named.zip(splits.get(sample)).is_none_or(|(named, own)| own.is_empty() || own.eq_ignore_ascii_case(named))
        };
        let (listed, strays) = lookup.list(&[""], &self.text, fits);
        let listed: BTreeSet<usize> = listed.into_iter().collect();
        let first =
            samples.first().map(|&sample| dataset.entry(sample)).transpose()?.map(|entry| entry.id).unwrap_or_default();
        samples.retain(|sample| listed.contains(sample) != excludes);
        if samples.is_empty() {
            let cause = format!("this leaves no sample; it should have an id such as `{first}` on each line");
            return Err(Error::Filter { condition: self.name.clone(), cause });
        }
        Ok((!strays.is_empty()).then(|| format!("{} lists what is no sample here: {}", self.name, abridged(strays))))
    }
}
