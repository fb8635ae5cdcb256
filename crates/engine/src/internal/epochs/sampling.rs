//! Epochs that are drawn from the examples: by weights, balanced by a column, or of a fixed length.
//!
//! What is drawn at a position depends only on the seed, the epoch and that position. So ranks share an epoch, and a run
//! resumes within one, without any state.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::ops::Range;

use patchlens_dataset::{Dataset, abridged};
use patchlens_recipe::{Address, Shuffle};

use super::{ExampleIndex, Shuffling};
use crate::{Error, Result};

/// An example that is taken again within an epoch gets the random draws of an epoch this much later. Those are fresh,
/// and the example can still be named by a plain epoch.
const EPOCHS_PER_REPEAT: u64 = 1_000_000_000;

/// How an epoch is to be drawn. The default takes every example once.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    /// A column, each of whose values is drawn equally often.
    pub balance: Option<String>,
    /// How often each sample is drawn. With `balance`, that is beside the others with its value.
    pub weights: Option<Weights>,
    /// How many examples an epoch has. Without one, it has as many as the dataset.
    pub length: Option<NonZeroU64>,
}

#[derive(Clone, Debug)]
pub enum Weights {
    Column(String),
    /// One for each selected sample.
    Listed(Vec<f64>),
}

/// What to make at one position of an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub index: u64,
    /// The epoch whose random draws the example gets.
    pub epoch: u64,
}

/// A [`Sampling`] that has been checked against a dataset.
#[derive(Debug)]
pub struct Sampler {
    seed: u64,
    example_count: u64,
    length: u64,
    /// The samples that can be drawn. This is empty if there are no weights.
    candidates: Vec<Candidate>,
}

#[derive(Debug)]
struct Candidate {
    /// The sum of this sample's weight and of those before it.
    weight_so_far: f64,
    indices: Range<u64>,
}

impl Sampler {
    pub(super) fn new(sampling: &Sampling, dataset: &dyn Dataset, examples: &ExampleIndex, seed: u64) -> Result<Self> {
        let example_count = examples.example_count();
        let length = sampling.length.map_or(example_count, NonZeroU64::get);
        if example_count == 0 && length > 0 {
            return Err(Error::request("the recipe makes no example to draw"));
        }
        let is_weighted = sampling.balance.is_some() || sampling.weights.is_some();
        let candidates = if is_weighted { candidates(sampling, dataset, examples)? } else { Vec::new() };
        Ok(Self { seed, example_count, length, candidates })
    }

    /// How many examples an epoch has, on all ranks together.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// What an epoch has at `position`. Weighted draws are independent of each other, and so always in a random order.
    /// Without weights, every example is taken once before any is taken again.
    pub fn key_at(&self, epoch: u64, position: u64, shuffling: Shuffling) -> Key {
        let repeated = |repeat: u64| epoch.wrapping_add(repeat.wrapping_mul(EPOCHS_PER_REPEAT));
        let Some(last) = self.candidates.last() else {
            let epoch = repeated(position / self.example_count);
            let position = position % self.example_count;
            let index = match shuffling {
                Shuffling::InOrder => position,
                Shuffling::Shuffled => Shuffle::new(self.seed, epoch, self.example_count).at(position),
            };
            return Key { index, epoch };
        };
        let [for_sample, for_example] = Address { seed: self.seed, epoch, example: position }.sampling_fractions();
        let drawn_weight = for_sample * last.weight_so_far;
        let number = self.candidates.partition_point(|candidate| candidate.weight_so_far <= drawn_weight);
        let indices = &self.candidates.get(number).unwrap_or(last).indices;
        let offset = (for_example * (indices.end - indices.start) as f64) as u64;
        Key { index: indices.start + offset, epoch: repeated(position) }
    }
}

fn candidates(sampling: &Sampling, dataset: &dyn Dataset, examples: &ExampleIndex) -> Result<Vec<Candidate>> {
    let samples = examples.samples();
    let mut weights = given_weights(sampling.weights.as_ref(), dataset, samples)?;
    for (row, weight) in weights.iter_mut().enumerate() {
        if !weight.is_finite() || *weight < 0.0 {
            let id = dataset.entry(samples[row])?.id;
            return Err(Error::request(format!("{id} has the weight {weight}; a weight is a number from 0")));
        }
        if examples.indices_of(row).is_empty() {
            *weight = 0.0;
        }
    }
    // After this no sum can overflow.
    let largest = weights.iter().copied().fold(0.0, f64::max);
    if largest == 0.0 {
        return Err(Error::request("every sample has the weight 0, so none can be drawn"));
    }
    for weight in &mut weights {
        *weight /= largest;
    }
    if let Some(column) = &sampling.balance {
        balance(&mut weights, &filled_cells(dataset, samples, column)?);
    }

    let mut candidates = Vec::new();
    let mut weight_so_far = 0.0;
    for (row, weight) in weights.into_iter().enumerate().filter(|&(_, weight)| weight > 0.0) {
        weight_so_far += weight;
        candidates.push(Candidate { weight_so_far, indices: examples.indices_of(row) });
    }
    Ok(candidates)
}

fn given_weights(weights: Option<&Weights>, dataset: &dyn Dataset, samples: &[usize]) -> Result<Vec<f64>> {
    match weights {
        None => Ok(vec![1.0; samples.len()]),
        Some(Weights::Listed(listed)) if listed.len() == samples.len() => Ok(listed.clone()),
        Some(Weights::Listed(listed)) => {
            let counts = format!("there are {} weights for {} samples", listed.len(), samples.len());
            Err(Error::request(format!("{counts}; give one for each id")))
        }
        Some(Weights::Column(column)) => {
            let refusal = |cell: &str| Error::request(format!("`{column}` has {cell}, which is no weight"));
            let cells = filled_cells(dataset, samples, column)?;
            cells.iter().map(|cell| cell.parse().map_err(|_| refusal(cell))).collect()
        }
    }
}

/// Scales the weights so that those of each value sum to 1.
fn balance(weights: &mut [f64], values: &[String]) {
    let mut sums: HashMap<&str, f64> = HashMap::new();
    for (value, weight) in values.iter().zip(&*weights) {
        *sums.entry(value).or_default() += weight;
    }
    for (value, weight) in values.iter().zip(weights).filter(|(_, weight)| **weight > 0.0) {
        *weight /= sums[value.as_str()];
    }
}

/// The cells of a column in which every sample must have a value.
fn filled_cells(dataset: &dyn Dataset, samples: &[usize], column: &str) -> Result<Vec<String>> {
    let cells = patchlens_dataset::column_cells(dataset, samples, column)?;
    let without_value = samples.iter().zip(&cells).filter(|(_, cell)| cell.is_empty());
    let ids: Vec<String> = without_value.map(|(&sample, _)| Ok(dataset.entry(sample)?.id)).collect::<Result<_>>()?;
    if !ids.is_empty() {
        return Err(Error::request(format!("there is no `{column}` to draw by for {}", abridged(ids))));
    }
    Ok(cells)
}
