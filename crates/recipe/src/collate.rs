//! Examples to a batch.

use indexmap::IndexMap;
use patchlens_compute::{Buffers, Tensor};
use patchlens_formats::npz::NpzWriter;
use patchlens_formats::shape_text;

use crate::{Error, Example, Result};

/// Some examples, with each output stacked along a new first axis.
#[derive(Debug, PartialEq)]
pub struct Batch {
    pub ids: Vec<String>,
    pub tensors: IndexMap<String, Tensor>,
    /// Each flaw of an example, with its row.
    pub flaws: Vec<(usize, String)>,
}

impl Batch {
    pub fn collate(examples: Vec<Example>, buffers: &dyn Buffers) -> Result<Self> {
        if let Some((first, rest)) = examples.split_first() {
            rest.iter().try_for_each(|other| check_alike(first, other))?;
        }
        let count = examples.len();
        let mut batch = Self { ids: Vec::new(), tensors: IndexMap::new(), flaws: Vec::new() };
        for (row, example) in examples.into_iter().enumerate() {
            batch.ids.push(example.id);
            batch.flaws.extend(example.flaws.into_iter().map(|flaw| (row, flaw)));
            for (name, tensor) in example.tensors {
                let shape = [&[count], tensor.shape()].concat();
                if count == 1 {
                    batch.tensors.insert(name, tensor.reshaped(&shape));
                    continue;
                }
                let stack =
                    batch.tensors.entry(name).or_insert_with(|| Tensor::scratch(tensor.dtype(), &shape, buffers));
                stack.bytes_mut()[row * tensor.bytes().len()..][..tensor.bytes().len()].copy_from_slice(tensor.bytes());
                tensor.recycle(buffers);
            }
        }
        Ok(batch)
    }

    pub fn write_npz<W: std::io::Write + std::io::Seek>(&self, writer: W) -> std::io::Result<W> {
        let mut npz = NpzWriter::new(writer);
        npz.texts("id", &self.ids)?;
        self.tensors.iter().try_for_each(|(name, tensor)| npz.tensor(name, tensor))?;
        npz.finish()
    }
}

fn check_alike(first: &Example, other: &Example) -> Result<()> {
    for name in first.tensors.keys().chain(other.tensors.keys()) {
        let [ours, theirs] =
            [first, other].map(|example| example.tensors.get(name).map(|tensor| (tensor.shape(), tensor.dtype())));
        if ours != theirs {
            let [ours, theirs] = [ours, theirs]
                .map(|form| form.map_or("absent".into(), |(shape, dtype)| format!("{} {dtype}", shape_text(shape))));
            return Err(Error::Collate(format!(
                "`{name}` cannot be stacked: it is {ours} in {} but {theirs} in {}; give them one shape and dtype in the recipe, or use --batch-size 1",
                first.id, other.id,
            )));
        }
    }
    Ok(())
}
