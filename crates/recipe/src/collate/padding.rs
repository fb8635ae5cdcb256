//! Stacking arrays of different lengths by padding them to the longest.

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{Buffers, DType, Tensor, element_bytes};
use patchlens_formats::shape_text;
use patchlens_hint::{Hint, Message};

use super::array::ExampleArray;
use crate::declare::choices;

/// Padding can multiply the size of a batch, so it has a limit of its own.
const MAX_PADDED_BYTES: usize = if cfg!(target_pointer_width = "64") { (16u64 << 30) as usize } else { 1 << 30 };

choices! {
    /// Where the padding goes: after the data, or before it.
    pub(crate) enum Side {
        Right = "right",
        Left = "left",
    }
}

/// How the examples of one output are padded.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Padding {
    /// The axes of an example that are padded, in ascending order.
    pub(crate) axes: Vec<usize>,
    pub(crate) value: f64,
    pub(crate) side: Side,
    /// What each padded length must be a multiple of. Zero means the same as one.
    pub(crate) multiple: usize,
    /// The name of an extra output, which has the padded axes and is 1 where the data is.
    pub(crate) mask: Option<String>,
}

/// The padded arrays along a new first axis, and their mask if the rule asks for one.
pub(super) struct PaddedStack {
    pub(super) tensor: Tensor,
    pub(super) mask: Option<Tensor>,
}

impl Padding {
    /// Pads and stacks at least one array. An error is the rest of a sentence that starts with the output's name.
    pub(super) fn stack(
        &self,
        mut arrays: Vec<impl ExampleArray>,
        buffers: &dyn Buffers,
    ) -> Result<PaddedStack, Message> {
        let dtype = arrays[0].dtype();
        let row_shape = self.row_shape(&arrays);
        let shape = [&[arrays.len()], &row_shape[..]].concat();
        check_size(&shape, dtype)?;

        let mut mask = None;
        if self.mask.is_some() {
            let mask_shape = [vec![arrays.len()], self.along_padded_axes(&row_shape)].concat();
            mask = Some(Tensor::zeros(DType::Int64, &mask_shape));
        }

        // A single array that needs no padding is not copied.
        if arrays.len() == 1 && arrays[0].shape() == row_shape {
            if let Some(mask) = &mut mask {
                mask.values_mut().fill(1i64);
            }
            return Ok(PaddedStack { tensor: arrays.remove(0).into_tensor(buffers).reshaped(&shape), mask });
        }

        let mut tensor = Tensor::scratch(dtype, &shape, buffers);
        for (row, array) in arrays.into_iter().enumerate() {
            let data_shape = array.shape();
            let data_start = self.data_start(&row_shape, data_shape);
            self.write_padding(&mut tensor, row, &row_shape, data_shape);

            let source = Layout::row_major(data_shape);
            let target = layout_in_row(&row_shape, row, &data_start);
            strided::copy(dtype.size_bytes(), data_shape, (array.bytes(), &source), (tensor.bytes_mut(), &target));

            if let Some(mask) = &mut mask {
                let mask_row_shape = self.along_padded_axes(&row_shape);
                let target = layout_in_row(&mask_row_shape, row, &self.along_padded_axes(&data_start));
                fill_box(mask, &self.along_padded_axes(data_shape), &target, &1i64.to_le_bytes());
            }
            array.recycle(buffers);
        }
        Ok(PaddedStack { tensor, mask })
    }

    /// The shape to which every array is padded.
    fn row_shape(&self, arrays: &[impl ExampleArray]) -> Vec<usize> {
        let mut shape = arrays[0].shape().to_vec();
        for &axis in &self.axes {
            let longest = arrays.iter().map(|array| array.shape()[axis]).max().unwrap_or(0);
            shape[axis] = longest.next_multiple_of(self.multiple.max(1));
        }
        shape
    }

    /// The index within its row at which an array's data starts.
    fn data_start(&self, row_shape: &[usize], data_shape: &[usize]) -> Vec<usize> {
        match self.side {
            Side::Right => vec![0; row_shape.len()],
            Side::Left => row_shape.iter().zip(data_shape).map(|(padded, data)| padded - data).collect(),
        }
    }

    /// Writes the padding of one row as a slab along each axis. Where two slabs meet they overlap, which does no harm.
    fn write_padding(&self, tensor: &mut Tensor, row: usize, row_shape: &[usize], data_shape: &[usize]) {
        for &axis in &self.axes {
            let mut slab_shape = row_shape.to_vec();
            slab_shape[axis] -= data_shape[axis];
            let mut slab_start = vec![0; row_shape.len()];
            if self.side == Side::Right {
                slab_start[axis] = data_shape[axis];
            }
            let element = element_bytes(self.value, tensor.dtype());
            fill_box(tensor, &slab_shape, &layout_in_row(row_shape, row, &slab_start), &element);
        }
    }

    /// Takes a number for every axis, and keeps the numbers of the padded axes.
    fn along_padded_axes(&self, numbers: &[usize]) -> Vec<usize> {
        self.axes.iter().map(|&axis| numbers[axis]).collect()
    }
}

fn check_size(shape: &[usize], dtype: DType) -> Result<(), Message> {
    let size_bytes = shape.iter().try_fold(dtype.size_bytes(), |size, &len| size.checked_mul(len));
    if size_bytes.is_some_and(|size| size <= MAX_PADDED_BYTES) {
        return Ok(());
    }
    let shape = shape_text(shape);
    let cause = format!("would be padded to {shape}, past the limit of {MAX_PADDED_BYTES} bytes; use a smaller ");
    Err(Message::from(cause).hint(Hint::BatchSize))
}

/// The layout of a box that begins at the index `start` of one row of a stack.
fn layout_in_row(row_shape: &[usize], row: usize, start: &[usize]) -> Layout {
    let row_len: usize = row_shape.iter().product();
    Layout { offset: row * row_len, ..Layout::row_major(row_shape) }.at(start.iter().copied())
}

/// Sets every element in a box of a tensor to the bytes of `element`.
fn fill_box(tensor: &mut Tensor, shape: &[usize], target: &Layout, element: &[u8; 8]) {
    // Strides of zero read the same element for every index.
    let repeated = Layout { offset: 0, strides: vec![0; shape.len()] };
    strided::copy(tensor.dtype().size_bytes(), shape, (element, &repeated), (tensor.bytes_mut(), target));
}

#[cfg(test)]
mod tests {
    use patchlens_compute::Fresh;

    use super::*;

    fn stack(side: Side, multiple: usize) -> Result<PaddedStack, Message> {
        let arrays = vec![Tensor::from_values(&[1], &[1i16]), Tensor::from_values(&[2], &[2i16, 3])];
        Padding { axes: vec![0], value: -1.0, side, multiple, mask: Some("mask".into()) }.stack(arrays, &Fresh)
    }

    #[test]
    fn padding_goes_on_the_chosen_side_and_is_masked_out() {
        let right = stack(Side::Right, 0).unwrap();
        assert_eq!(right.tensor.values::<i16>(), [1, -1, 2, 3]);
        assert_eq!(right.mask.unwrap().values::<i64>(), [1, 0, 1, 1]);

        let left = stack(Side::Left, 3).unwrap();
        assert_eq!(left.tensor.values::<i16>(), [-1, -1, 1, -1, 2, 3]);
        assert_eq!(left.mask.unwrap().values::<i64>(), [0, 0, 1, 0, 1, 1]);
    }

    #[test]
    fn too_much_padding_points_to_the_batch_size() {
        let message = stack(Side::Right, MAX_PADDED_BYTES).err().unwrap();
        assert_eq!(Vec::from_iter(message.hints()), [&Hint::BatchSize]);
    }
}
