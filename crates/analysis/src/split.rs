//! Divides samples into folds or shares, keeping each group together and spreading each stratum evenly.
//!
//! The groups are dealt out from the largest, each to the part that is furthest short of its share of the group's
//! strata. The result depends on the ids, the columns and the seed, and not on the order of the samples.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use patchlens_dataset::{Dataset, Result, abridged, column_cells};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::refusal;

/// How to divide the samples.
pub struct Split {
    /// The size of each part, beside those of the others. All are positive.
    pub shares: Vec<f64>,
    /// A column. Samples with the same value in it stay in one part.
    pub group: Option<String>,
    /// Columns. Each combination of their values is a stratum.
    pub stratify: Vec<String>,
    pub seed: u64,
}

#[derive(Default)]
struct Group {
    /// The places of its samples in the list that is being split.
    rows: Vec<usize>,
    /// How many of them each stratum has, by the stratum's number.
    counts: BTreeMap<usize, f64>,
}

struct Part {
    share: f64,
    /// How many samples of each stratum it has so far.
    counts: Vec<f64>,
    size: f64,
}

impl Split {
    /// The number of the part of each of `samples`.
    pub fn assign(&self, dataset: &dyn Dataset, samples: &[usize]) -> Result<Vec<usize>> {
        let strata = self.strata(dataset, samples)?;
        let mut stratum_sizes = vec![0.0; strata.iter().max().map_or(0, |last| last + 1)];
        for &stratum in &strata {
            stratum_sizes[stratum] += 1.0;
        }
        let groups = self.groups_from_largest(dataset, samples, &strata)?;
        let new_part = |&share: &f64| Part { share, counts: vec![0.0; stratum_sizes.len()], size: 0.0 };
        let mut parts: Vec<Part> = self.shares.iter().map(new_part).collect();
        if groups.len() < parts.len() {
            let units = if self.group.is_some() { "groups" } else { "samples" };
            return Err(refusal(
                dataset.name(),
                format!("{} parts need more than its {} {units}", parts.len(), groups.len()),
            ));
        }

        let mut assigned = vec![0; samples.len()];
        for (dealt, group) in groups.iter().enumerate() {
            // The last groups go to the parts that have none, however small the shares of those are.
            let must_fill = groups.len() - dealt == parts.iter().filter(|part| part.size == 0.0).count();
            let open_parts = parts.iter_mut().enumerate().filter(|(_, part)| !must_fill || part.size == 0.0);
            let (number, part) = open_parts
                .min_by(|(_, part), (_, other)| {
                    let by_strata = part
                        .fullness_in_strata(group, &stratum_sizes)
                        .total_cmp(&other.fullness_in_strata(group, &stratum_sizes));
                    by_strata.then(part.fullness(group).total_cmp(&other.fullness(group)))
                })
                .expect("there is a part");
            part.add(group);
            for &row in &group.rows {
                assigned[row] = number;
            }
        }
        Ok(assigned)
    }

    /// The number of each sample's stratum.
    fn strata(&self, dataset: &dyn Dataset, samples: &[usize]) -> Result<Vec<usize>> {
        let mut values = vec![Vec::new(); samples.len()];
        for column in &self.stratify {
            for (values, cell) in values.iter_mut().zip(column_cells(dataset, samples, column)?) {
                values.push(cell);
            }
        }
        let mut distinct = Vec::from_iter(&values);
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.len() > 1 && distinct.len() > samples.len() / 2 {
            let counts = format!("{} values among {} samples", distinct.len(), samples.len());
            return Err(refusal(self.stratify.join(", "), format!("{counts} are too many to stratify by")));
        }
        Ok(values.iter().map(|value| distinct.partition_point(|&other| other < value)).collect())
    }

    /// Groups of one size are in an order that the seed decides.
    fn groups_from_largest(&self, dataset: &dyn Dataset, samples: &[usize], strata: &[usize]) -> Result<Vec<Group>> {
        let ids: Vec<String> = samples.iter().map(|&sample| Ok(dataset.entry(sample)?.id)).collect::<Result<_>>()?;
        let names = match &self.group {
            Some(column) => column_cells(dataset, samples, column)?,
            None => ids.clone(),
        };
        let without_group = abridged(ids.iter().zip(&names).filter(|(_, name)| name.is_empty()).map(|(id, _)| id));
        if let Some(column) = self.group.as_ref().filter(|_| !without_group.is_empty()) {
            return Err(refusal(column, format!("there is no value to group by for {without_group}")));
        }

        let mut by_name: BTreeMap<String, Group> = BTreeMap::new();
        for (row, name) in names.into_iter().enumerate() {
            let group = by_name.entry(name).or_default();
            group.rows.push(row);
            *group.counts.entry(strata[row]).or_default() += 1.0;
        }
        let mut groups = Vec::from_iter(by_name);
        groups.sort_by_cached_key(|(name, group)| {
            (Reverse(group.rows.len()), xxh3_64_with_seed(name.as_bytes(), self.seed))
        });
        Ok(groups.into_iter().map(|(_, group)| group).collect())
    }
}

impl Part {
    /// How full the part would be of the group's strata, with half of the group in it. Counting half rounds each share to
    /// the nearest, as the Sainte-Laguë method does for seats.
    fn fullness_in_strata(&self, group: &Group, stratum_sizes: &[f64]) -> f64 {
        let fullness =
            |(&stratum, &count): (&usize, &f64)| count * (self.counts[stratum] + count / 2.0) / stratum_sizes[stratum];
        group.counts.iter().map(fullness).sum::<f64>() / self.share
    }

    /// As [`Self::fullness_in_strata`], over all samples.
    fn fullness(&self, group: &Group) -> f64 {
        (self.size + group.rows.len() as f64 / 2.0) / self.share
    }

    fn add(&mut self, group: &Group) {
        self.size += group.rows.len() as f64;
        for (&stratum, count) in &group.counts {
            self.counts[stratum] += count;
        }
    }
}
