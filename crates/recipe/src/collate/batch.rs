//! A batch, and making one from examples that carry their collation rules.

use std::io::{Seek, Write};

use indexmap::IndexMap;
use patchlens_compute::{Buffers, Tensor};
use patchlens_formats::npz::NpzWriter;
use patchlens_hint::{Hint, Message};

use super::array::ExampleArray;
use super::mixing::mix;
use super::rule::Collation;
use crate::{Error, Example, Result};

/// Several examples as one tensor for each output. Each example is a row.
#[derive(Debug, Default, PartialEq)]
pub struct Batch {
    /// The id of each row's sample.
    pub ids: Vec<String>,
    pub tensors: IndexMap<String, Tensor>,
    /// For each column of text, its value in each row.
    pub texts: IndexMap<String, Vec<String>>,
    pub warnings: Vec<RowWarning>,
    /// For each padded tensor, the fraction of each row that is data and not padding.
    pub data_shares: IndexMap<String, Vec<f64>>,
}

/// A warning about one example of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct RowWarning {
    pub row: usize,
    pub message: Message,
}

/// One output of every example, before it is collated.
struct OutputRows<T> {
    rule: Collation,
    arrays: Vec<T>,
}

impl Batch {
    /// Collates examples into tensors that are allocated from `buffers`. The examples' own memory is returned to
    /// `buffers`.
    pub fn collate<T: ExampleArray>(examples: Vec<Example<T>>, buffers: &dyn Buffers) -> Result<Self> {
        if let Some((first, rest)) = examples.split_first() {
            for other in rest {
                check_compatible(first, other)?;
            }
        }
        let mut batch = Self::default();
        let mut outputs: IndexMap<String, OutputRows<T>> = IndexMap::new();
        for (row, example) in examples.into_iter().enumerate() {
            batch.ids.push(example.id);
            batch.warnings.extend(example.warnings.into_iter().map(|message| RowWarning { row, message }));
            for (name, text) in example.texts {
                batch.texts.entry(name).or_default().push(text);
            }
            for ((name, array), rule) in example.tensors.into_iter().zip(example.collations) {
                outputs.entry(name).or_insert(OutputRows { rule, arrays: Vec::new() }).arrays.push(array);
            }
        }
        let mut mix_roles = IndexMap::new();
        for (name, rows) in outputs {
            if let Collation::Mix(role) = &rows.rule {
                mix_roles.insert(name.clone(), role.clone());
            }
            batch.add_output(name, rows, buffers)?;
        }
        mix(&mut batch, &mix_roles, buffers)?;
        Ok(batch)
    }

    /// Adds the tensor of one output, and after it the counts or the mask that its rule asks for.
    fn add_output(&mut self, name: String, rows: OutputRows<impl ExampleArray>, buffers: &dyn Buffers) -> Result<()> {
        let OutputRows { rule, arrays } = rows;
        let mut extra_tensor = None;
        let tensor = match &rule {
            Collation::Stack | Collation::Mix(_) => {
                let shape = [&[arrays.len()], arrays[0].shape()].concat();
                end_to_end(arrays, buffers).reshaped(&shape)
            }
            Collation::Concat { .. } => {
                let counts: Vec<i64> = arrays.iter().map(|array| array.shape()[0] as i64).collect();
                let total = counts.iter().sum::<i64>() as usize;
                let shape = [&[total], &arrays[0].shape()[1..]].concat();
                extra_tensor = Some(Tensor::from_values(&[counts.len()], &counts));
                end_to_end(arrays, buffers).reshaped(&shape)
            }
            Collation::Pad(padding) => {
                let data_lens: Vec<usize> = arrays.iter().map(ExampleArray::element_count).collect();
                let padded = padding
                    .stack(arrays, buffers)
                    .map_err(|cause| Error::Collate(Message::from(format!("`{name}` ")).then(cause)))?;
                let row_len = (padded.tensor.len() / data_lens.len()).max(1) as f64;
                self.data_shares.insert(name.clone(), data_lens.iter().map(|&len| len as f64 / row_len).collect());
                extra_tensor = padded.mask;
                padded.tensor
            }
        };
        self.tensors.insert(name, tensor);
        if let Some(extra_name) = rule.extra_output()
            && let Some(extra_tensor) = extra_tensor
        {
            self.tensors.insert(extra_name.clone(), extra_tensor);
        }
        Ok(())
    }

    /// Writes the batch as NumPy's `.npz`, with the ids under the name `id`.
    pub fn write_npz<W: Write + Seek>(&self, writer: W) -> std::io::Result<W> {
        let mut npz = NpzWriter::new(writer);
        npz.texts("id", &self.ids)?;
        for (name, tensor) in &self.tensors {
            npz.tensor(name, tensor)?;
        }
        for (name, texts) in &self.texts {
            npz.texts(name, texts)?;
        }
        npz.finish()
    }
}

/// Concatenates the elements of one or more arrays of the same dtype. The caller gives the result its shape.
fn end_to_end(mut arrays: Vec<impl ExampleArray>, buffers: &dyn Buffers) -> Tensor {
    if arrays.len() == 1 {
        return arrays.remove(0).into_tensor(buffers);
    }
    let len = arrays.iter().map(ExampleArray::element_count).sum();
    let mut joined = Tensor::scratch(arrays[0].dtype(), &[len], buffers);
    let mut offset = 0;
    for array in arrays {
        let bytes = array.bytes();
        joined.bytes_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
        offset += bytes.len();
        array.recycle(buffers);
    }
    joined
}

/// Checks that two examples have the same outputs, with dtypes and shapes that their rules can collate.
fn check_compatible<T: ExampleArray>(first: &Example<T>, other: &Example<T>) -> Result<()> {
    for name in first.tensors.keys().chain(other.tensors.keys()) {
        let Some(advice) = advice_on_mismatch(name, first, other) else { continue };
        let describe = |example: &Example<T>| match example.tensors.get(name) {
            Some(array) => format!("{} in {}", array.describe(), example.id),
            None => format!("absent in {}", example.id),
        };
        let cause = format!("`{name}` cannot be stacked: it is {} but {}; ", describe(first), describe(other));
        return Err(Error::Collate(Message::from(cause).then(advice).then(", or use ").hint(Hint::BatchesOfOne)));
    }
    Ok(())
}

/// What a user can do if the output `name` of two examples cannot be collated. Returns `None` if nothing is wrong.
fn advice_on_mismatch<T: ExampleArray>(name: &str, first: &Example<T>, other: &Example<T>) -> Option<Message> {
    let (Some(index), Some(other_array)) = (first.tensors.get_index_of(name), other.tensors.get(name)) else {
        let advice = Message::from("choose samples that all have it with ").hint(Hint::Where);
        return Some(advice.then(", or leave it out of `outputs`"));
    };
    let array = &first.tensors[index];
    let rule = &first.collations[index];
    if array.dtype() != other_array.dtype() {
        return Some("add a `cast` step".into());
    }
    let rank = array.shape().len();
    if rank != other_array.shape().len() {
        return Some("add an `rgb`, `channels_first` or `reshape` step".into());
    }
    let fits = |axis: usize| array.shape()[axis] == other_array.shape()[axis] || rule.allows_lengths_to_differ(axis);
    if (0..rank).all(fits) {
        None
    } else if *rule == Collation::Stack {
        Some("give them one shape with a `crop`, `pad` or `resize` step, add a [[collate]] rule that pads them".into())
    } else if matches!(rule, Collation::Mix(_)) {
        Some("give them one shape with a `crop`, `pad` or `resize` step".into())
    } else {
        Some("give them one length along the axes that their [[collate]] rule leaves alone".into())
    }
}
