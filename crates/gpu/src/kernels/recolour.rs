//! Dispatching the kernel that changes colours. Its shaders are in `recolour.wgsl`.
//!
//! The channels of a pixel may lie in different pages. So a colour image is first gathered into pixels of four adjacent
//! elements, which no page divides, and in the end it is gathered back.

use patchlens_compute::{ColourChange, Coordinate, Gather, Groups, Recolour, Sampling};

use super::pipelines::Shader;
use super::recorder::{Binding, Dispatch, KernelContext, Recorder, word_count};
use super::reduce::MOMENTS_BYTES;
use crate::context::WORD_BYTES;
use crate::tensor::GpuTensor;

/// The elements of a colour pixel once it has been gathered: red, green, blue and one that is unused.
const PADDED_CHANNELS: usize = 4;

/// The most pixels, or partial means, that one invocation adds up. `recolour.wgsl` has the same constant.
const GREYS_FAN_IN: usize = 64;

/// The size of a partial mean, which is a quotient and a remainder.
const PARTIAL_MEAN_BYTES: usize = 2 * WORD_BYTES;

/// An image whose pixels each lie within one page.
struct Pixels {
    elements: GpuTensor,
    elements_per_pixel: usize,
    count: usize,
    white: f32,
}

impl Pixels {
    /// The words with which the parameters of every shader of this kernel start.
    fn parameters(&self) -> Vec<u32> {
        vec![self.elements_per_pixel as u32, self.count as u32, self.white.to_bits()]
    }
}

/// Submits the GPU version of [`patchlens_compute::Kernel::Recolour`].
///
/// The kernel reads none of the graph's slots. It binds one of its own, in which it works out the mean grey.
pub(crate) fn submit_recolour(context: &KernelContext, input: &GpuTensor, kernel: &Recolour) -> GpuTensor {
    if input.len == 0 {
        return input.clone();
    }
    let channels = kernel.channels;
    let count = input.len / channels.count;
    let mean_grey = context.gpu.storage_buffer(MOMENTS_BYTES);
    // Starting from half the divisor rounds the quotient.
    context.gpu.queue.write_buffer(&mean_grey, 0, bytemuck::cast_slice(&[0, count as u32 / 2]));
    let mut recorder = Recorder::new(context, &mean_grey);

    let is_colour = channels.count > 1;
    let mut pixels = Pixels { elements: input.clone(), elements_per_pixel: 1, count, white: kernel.white };
    if is_colour {
        let shape = shape_around(channels, input.len);
        pixels.elements = recorder.gather(input, &with_last_axes_swapped(shape, PADDED_CHANNELS, channels.stride));
        pixels.elements_per_pixel = PADDED_CHANNELS;
    }
    let (before_contrast, from_contrast) = kernel.split_at_contrast();
    if !before_contrast.is_empty() {
        pixels.elements = recorder.change_colours(&pixels, before_contrast);
    }
    if !from_contrast.is_empty() {
        recorder.measure_mean_grey(&pixels);
        pixels.elements = recorder.change_colours(&pixels, from_contrast);
    }
    if is_colour {
        let [outer, _, inner] = shape_around(channels, input.len);
        let back = with_last_axes_swapped([outer, inner, PADDED_CHANNELS], inner, channels.count);
        pixels.elements = recorder.gather(&pixels.elements, &back);
    }
    recorder.submit();
    pixels.elements
}

/// The shape of an array of `len` elements as three axes, with the channels in the middle.
fn shape_around(channels: Groups, len: usize) -> [usize; 3] {
    [len / (channels.count * channels.stride), channels.count, channels.stride]
}

/// A gather that swaps the last two of three axes, after cutting or padding them to these lengths.
fn with_last_axes_swapped(input_shape: [usize; 3], middle_len: usize, last_len: usize) -> Gather {
    let steps = [[1, 0, 0], [0, 0, 1], [0, 1, 0]];
    let coordinate =
        |(len, steps): (usize, [i32; 3])| Coordinate { len, fractional: false, origin: 0, steps: steps.into() };
    Gather {
        output_shape: vec![input_shape[0], last_len, middle_len],
        coordinates: input_shape.into_iter().zip(steps).map(coordinate).collect(),
        sampling: Sampling::Nearest,
        fill: [0; 8],
    }
}

/// The change's number among the `CHANGE_` constants of `recolour.wgsl`.
fn change_code(change: ColourChange) -> u32 {
    match change {
        ColourChange::Brightness(_) => 0,
        ColourChange::Contrast(_) => 1,
        ColourChange::Solarise(_) => 2,
        ColourChange::Saturation(_) => 3,
        ColourChange::Hue(_) => 4,
        ColourChange::Grey => 5,
    }
}

impl Recorder<'_> {
    fn change_colours(&mut self, pixels: &Pixels, changes: &[ColourChange]) -> GpuTensor {
        let input = &pixels.elements;
        let output = self.new_output(input.dtype, input.len);
        let mut parameters = pixels.parameters();
        parameters.push(changes.len() as u32);
        for &change in changes {
            parameters.extend([change_code(change), change.amount().to_bits(), change.fixed_amount() as u32]);
        }
        for (input_page, output_page) in input.pages.iter().zip(output.pages.iter()) {
            self.record(Dispatch {
                shader: Shader::Recolour,
                invocations: word_count(output_page.elements.len(), input.dtype),
                input_dtype: input.dtype,
                input: Binding::of(input_page),
                output: Binding::of(output_page),
                parameters: &parameters,
            });
        }
        output
    }

    /// Adds each page's share of the mean grey to the recorder's slot, by a tree of partial means.
    fn measure_mean_grey(&mut self, pixels: &Pixels) {
        let parameters = pixels.parameters();
        for page in pixels.elements.pages.iter() {
            let mut shader = Shader::SumGreys;
            let mut items = page.buffer.clone();
            let mut item_count = page.elements.len() / pixels.elements_per_pixel;
            while item_count > 0 {
                let sum_count = item_count.div_ceil(GREYS_FAN_IN);
                let is_last = sum_count == 1;
                let sums = if is_last {
                    self.slots.clone()
                } else {
                    self.context.gpu.storage_buffer(sum_count * PARTIAL_MEAN_BYTES)
                };
                self.record(Dispatch {
                    shader,
                    invocations: sum_count,
                    input_dtype: pixels.elements.dtype,
                    input: Binding { buffer: &items, elements: 0..item_count },
                    output: Binding { buffer: &sums, elements: 0..sum_count },
                    parameters: &parameters,
                });
                shader = Shader::MergeGreys;
                items = sums;
                item_count = if is_last { 0 } else { sum_count };
            }
        }
    }
}
