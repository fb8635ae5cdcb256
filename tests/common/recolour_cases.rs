//! Inputs on which every instruction set and the GPU must agree about the kernel that changes colours.

use patchlens_compute::{ColourChange, DType, Groups, Kernel, Recolour, Tensor};

/// An image, and a kernel for it.
pub struct RecolourCase {
    pub name: String,
    pub image: Tensor,
    pub kernel: Kernel,
}

/// Every change, with the channels last, first, in the middle and absent. The first image has enough pixels for several
/// tiles on the CPU, and for three rounds of sums on the GPU.
pub fn cases() -> Vec<RecolourCase> {
    use ColourChange::{Brightness, Contrast, Grey, Hue, Saturation, Solarise};
    let mut cases = Vec::new();
    for (shape, channel_axis) in [([67, 63, 3], 2), ([3, 23, 29], 0), ([7, 3, 31], 1), ([1, 29, 23], 0)] {
        for (dtype, white) in [(DType::Uint8, 255.0), (DType::Float32, 1.0)] {
            let programs = [
                vec![Hue(-0.31), Brightness(1.23), Contrast(0.71), Saturation(1.4)],
                vec![Contrast(1.7), Hue(0.07)],
                vec![Solarise(0.45 * white), Grey],
            ];
            for changes in programs {
                let name = format!("{changes:?} on {shape:?}");
                let kernel =
                    Kernel::Recolour(Recolour { channels: Groups::along(&shape, channel_axis), white, changes });
                cases.push(RecolourCase { name, image: image(dtype, &shape), kernel });
            }
        }
    }
    cases
}

/// Scattered levels. Floats have a NaN and an infinity among them.
fn image(dtype: DType, shape: &[usize]) -> Tensor {
    let len: usize = shape.iter().product();
    let bytes = (0..len as u32).map(|index| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 24) as u8);
    if dtype == DType::Uint8 {
        return Tensor::from_values(shape, &Vec::from_iter(bytes));
    }
    let mut floats: Vec<f32> = bytes.map(|byte| f32::from(byte) / 255.0).collect();
    floats[100] = f32::NAN;
    floats[600] = f32::INFINITY;
    Tensor::from_values(shape, &floats)
}
