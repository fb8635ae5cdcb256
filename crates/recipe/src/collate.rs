//! Examples to a batch.

use std::borrow::Cow;

use indexmap::IndexMap;
use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{Buffers, DType, Tensor, element_bytes};
use patchlens_formats::npz::NpzWriter;
use patchlens_formats::shape_text;

use crate::{Error, Example, Result, Step};

/// Padding can multiply the size of a batch, so it has a limit of its own.
const MAX_PADDED_BYTES: usize = if cfg!(target_pointer_width = "64") { (16u64 << 30) as usize } else { 1 << 30 };

/// One output of one example.
pub trait Part: Sized {
    fn dtype(&self) -> DType;

    fn shape(&self) -> &[usize];

    fn bytes(&self) -> &[u8];

    fn into_tensor(self, buffers: &dyn Buffers) -> Tensor {
        let mut tensor = Tensor::scratch(self.dtype(), self.shape(), buffers);
        tensor.bytes_mut().copy_from_slice(self.bytes());
        tensor
    }

    fn recycle(self, _: &dyn Buffers) {}

    fn describe(&self) -> String {
        format!("{} {}", shape_text(self.shape()), self.dtype())
    }
}

impl Part for Tensor {
    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn bytes(&self) -> &[u8] {
        self.bytes()
    }

    fn into_tensor(self, _: &dyn Buffers) -> Tensor {
        self
    }

    fn recycle(self, buffers: &dyn Buffers) {
        self.recycle(buffers);
    }
}

/// A row-major array that something else owns.
#[derive(Clone)]
pub struct Lent<'a> {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Cow<'a, [u8]>,
}

impl Part for Lent<'_> {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// How one output of several examples becomes one tensor.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Collation {
    /// Along a new first axis.
    #[default]
    Stack,
    /// Along the first axis, with each example's length under the name `counts`.
    Concat { counts: Option<String> },
    /// Stacked, with `axes` padded to the longest. The output `mask` has those axes, and is 1 where the data is.
    Pad { axes: Vec<usize>, value: f64, is_left: bool, multiple: usize, mask: Option<String> },
}

impl Collation {
    /// On the side and to the multiple that a rule gives.
    pub(crate) fn padding(rule: Option<&Step>, axes: Vec<usize>, value: f64, mask: Option<String>) -> Self {
        let multiple = rule.and_then(|rule| rule.integer("multiple")).unwrap_or(1).max(1) as usize;
        Self::Pad { axes, value, is_left: rule.is_some_and(|rule| rule.word("side") == "left"), multiple, mask }
    }

    /// Whether an array with so many axes has those that it works on.
    pub(crate) fn fits(&self, rank: usize) -> bool {
        match self {
            Self::Stack => true,
            Self::Concat { .. } => rank > 0,
            Self::Pad { axes, .. } => axes.iter().all(|&axis| axis < rank),
        }
    }

    /// The name of the output that it adds.
    pub(crate) fn addition(&self) -> Option<&String> {
        match self {
            Self::Stack => None,
            Self::Concat { counts: name } | Self::Pad { mask: name, .. } => name.as_ref(),
        }
    }

    fn may_differ(&self, axis: usize) -> bool {
        match self {
            Self::Stack => false,
            Self::Concat { .. } => axis == 0,
            Self::Pad { axes, .. } => axes.contains(&axis),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Batch {
    pub ids: Vec<String>,
    pub tensors: IndexMap<String, Tensor>,
    pub texts: IndexMap<String, Vec<String>>,
    /// Each flaw of an example, with its row.
    pub flaws: Vec<(usize, String)>,
    /// For each padded tensor, the share of each row that is data.
    pub fills: IndexMap<String, Vec<f64>>,
}

impl Batch {
    pub fn collate<T: Part>(examples: Vec<Example<T>>, buffers: &dyn Buffers) -> Result<Self> {
        if let Some((first, rest)) = examples.split_first() {
            rest.iter().try_for_each(|other| check_alike(first, other))?;
        }
        let mut batch = Self {
            ids: Vec::new(),
            tensors: IndexMap::new(),
            texts: IndexMap::new(),
            flaws: Vec::new(),
            fills: IndexMap::new(),
        };
        let mut outputs: IndexMap<String, (Collation, Vec<T>)> = IndexMap::new();
        for (row, example) in examples.into_iter().enumerate() {
            batch.ids.push(example.id);
            batch.flaws.extend(example.flaws.into_iter().map(|flaw| (row, flaw)));
            example.texts.into_iter().for_each(|(name, text)| batch.texts.entry(name).or_default().push(text));
            for ((name, tensor), collation) in example.tensors.into_iter().zip(example.collations) {
                outputs.entry(name).or_insert((collation, Vec::new())).1.push(tensor);
            }
        }
        for (name, (collation, parts)) in outputs {
            let (tensor, addition) = match &collation {
                Collation::Stack => {
                    let shape = [&[parts.len()], parts[0].shape()].concat();
                    (joined(parts, buffers).reshaped(&shape), None)
                }
                Collation::Concat { .. } => {
                    let counts: Vec<i64> = parts.iter().map(|part| part.shape()[0] as i64).collect();
                    let shape = [&[counts.iter().sum::<i64>() as usize], &parts[0].shape()[1..]].concat();
                    (joined(parts, buffers).reshaped(&shape), Some(Tensor::from_values(&[counts.len()], &counts)))
                }
                Collation::Pad { .. } => {
                    let lens = Vec::from_iter(parts.iter().map(|part| part.shape().iter().product::<usize>()));
                    let made = padded(parts, &collation, buffers)
                        .map_err(|cause| Error::Collate(format!("`{name}` {cause}").into()))?;
                    let row_len = (made.0.len() / lens.len()).max(1) as f64;
                    batch.fills.insert(name.clone(), lens.iter().map(|&len| len as f64 / row_len).collect());
                    made
                }
            };
            batch.tensors.insert(name, tensor);
            batch.tensors.extend(collation.addition().cloned().zip(addition));
        }
        Ok(batch)
    }

    pub fn write_npz<W: std::io::Write + std::io::Seek>(&self, writer: W) -> std::io::Result<W> {
        let mut npz = NpzWriter::new(writer);
        npz.texts("id", &self.ids)?;
        self.tensors.iter().try_for_each(|(name, tensor)| npz.tensor(name, tensor))?;
        self.texts.iter().try_for_each(|(name, texts)| npz.texts(name, texts))?;
        npz.finish()
    }
}

fn joined(mut parts: Vec<impl Part>, buffers: &dyn Buffers) -> Tensor {
    if parts.len() == 1 {
        return parts.remove(0).into_tensor(buffers);
    }
    let len = parts.iter().map(|part| part.shape().iter().product::<usize>()).sum();
    let (mut whole, mut at) = (Tensor::scratch(parts[0].dtype(), &[len], buffers), 0);
    for part in parts {
        whole.bytes_mut()[at..][..part.bytes().len()].copy_from_slice(part.bytes());
        at += part.bytes().len();
        part.recycle(buffers);
    }
    whole
}

/// The padded stack, and its mask if it has one.
fn padded(
    mut parts: Vec<impl Part>,
    collation: &Collation,
    buffers: &dyn Buffers,
) -> Result<(Tensor, Option<Tensor>), String> {
    let Collation::Pad { axes, value, is_left, multiple, mask } = collation else { unreachable!("it is padded") };
    let (dtype, mut longest) = (parts[0].dtype(), parts[0].shape().to_vec());
    for &axis in axes {
        longest[axis] = parts.iter().map(|part| part.shape()[axis]).max().unwrap_or(0).next_multiple_of(*multiple);
    }
    let shape = [&[parts.len()], &longest[..]].concat();
    if shape
        .iter()
        .try_fold(dtype.size_bytes(), |size, &len| size.checked_mul(len))
        .is_none_or(|size| size > MAX_PADDED_BYTES)
    {
        return Err(format!(
            "would be padded to {}, past the limit of {MAX_PADDED_BYTES} bytes; use a smaller --batch-size",
            shape_text(&shape)
        ));
    }
    let masked = |lens: &[usize]| axes.iter().map(|&axis| lens[axis]).collect::<Vec<_>>();
    let mut mask = mask.as_ref().map(|_| Tensor::zeros(DType::Int64, &[vec![parts.len()], masked(&longest)].concat()));
    if parts.len() == 1 && parts[0].shape() == longest {
        mask.iter_mut().for_each(|mask| mask.values_mut().fill(1i64));
        return Ok((parts.remove(0).into_tensor(buffers).reshaped(&shape), mask));
    }
    let (mut out, size) = (Tensor::scratch(dtype, &shape, buffers), dtype.size_bytes());
    let everywhere = |rank: usize| Layout { offset: 0, strides: vec![0; rank] };
    let within = |whole: &[usize], row: usize, start: &[usize]| {
        Layout { offset: row * whole.iter().product::<usize>(), ..Layout::row_major(whole) }.at(start.iter().copied())
    };
    for (row, part) in parts.into_iter().enumerate() {
        let lens = part.shape();
        let start: Vec<usize> =
            longest.iter().zip(lens).map(|(whole, own)| if *is_left { whole - own } else { 0 }).collect();
        // The padding is a slab along each axis. Where two meet they overlap, which does no harm.
        for &axis in axes {
            let (mut slab, mut corner) = (longest.clone(), vec![0; longest.len()]);
            (slab[axis], corner[axis]) = (longest[axis] - lens[axis], if *is_left { 0 } else { lens[axis] });
            strided::copy(
                size,
                &slab,
                (&element_bytes(*value, dtype), &everywhere(slab.len())),
                (out.bytes_mut(), &within(&longest, row, &corner)),
            );
        }
        strided::copy(
            size,
            lens,
            (part.bytes(), &Layout::row_major(lens)),
            (out.bytes_mut(), &within(&longest, row, &start)),
        );
        if let Some(mask) = &mut mask {
            let place = within(&masked(&longest), row, &masked(&start));
            strided::copy(8, &masked(lens), (&1i64.to_le_bytes(), &everywhere(axes.len())), (mask.bytes_mut(), &place));
        }
        part.recycle(buffers);
    }
    Ok((out, mask))
}

fn check_alike<T: Part>(first: &Example<T>, other: &Example<T>) -> Result<()> {
    for name in first.tensors.keys().chain(other.tensors.keys()) {
        let [ours, theirs] = [first, other].map(|example| {
            example.tensors.get_full(name).map(|(index, _, tensor)| (tensor, &example.collations[index]))
        });
        let cure = match ours.zip(theirs) {
            None => "choose samples that all have it with --where, or leave it out of `outputs`",
            Some(((ours, _), (theirs, _))) if ours.dtype() != theirs.dtype() => "add a `cast` step",
            Some(((ours, _), (theirs, _))) if ours.shape().len() != theirs.shape().len() => {
                "add an `rgb`, `channels_first` or `reshape` step"
            }
            Some(((ours, collation), (theirs, _))) => match (0..ours.shape().len())
                .any(|axis| ours.shape()[axis] != theirs.shape()[axis] && !collation.may_differ(axis))
            {
                true if *collation != Collation::Stack => {
                    "give them one length along the axes that their [[collate]] rule leaves alone"
                }
                true => {
                    "give them one shape with a `crop`, `pad` or `resize` step, add a [[collate]] rule that pads them"
                }
                false => continue,
            },
        };
        let [ours, theirs] = [ours, theirs].map(|found| found.map_or("absent".into(), |(tensor, _)| tensor.describe()));
        return Err(Error::Collate(
            format!(
                "`{name}` cannot be stacked: it is {ours} in {} but {theirs} in {}; {cure}, or use --batch-size 1",
                first.id, other.id,
            )
            .into(),
        ));
    }
    Ok(())
}
