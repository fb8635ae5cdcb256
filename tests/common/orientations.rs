//! One volume and its mask, each stored in any of the 48 orientations, give the same bytes after `orient`.

use std::sync::Arc;

use patchlens_compute::{Fresh, Tensor, ValueId};
use patchlens_dataset::document::Document;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::Memory;
use patchlens_formats::hdf5::reader;
use patchlens_recipe::{Address, Purpose, Recipe};
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use crate::steps::Device;

const LAYOUT: &str = r#"
    [fields.image]
    files = "images/{id}.nii"
    [fields.mask]
    files = "masks/{id}.nii"
    role = "labels"
"#;

/// The size of a voxel and the place of the first, when the volume is stored as RAS. Float32 holds all their sums.
const SPACING: [f64; 3] = [0.75, 1.0, 2.5];
const ORIGIN: [f64; 3] = [-12.0, 7.5, 30.25];

/// For each axis of the world, the letters of an array's axis that runs along it and of one that runs against it.
const LETTERS: [&str; 3] = ["RL", "AP", "SI"];

/// Steps to follow `orient`, whose draws and resampling must not depend on how the volume was stored either.
const LATER_STEPS: &str = r#"
    { op = "crop_foreground", source = "mask", margin = 1, pad = true, value = "min" },
    { op = "resample", spacing = [1.25, 0.5, 2], exact = true },
    { op = "sample_patch", shape = 3, position = "uniform", pad = true, rotate = 20 },
"#;

/// The names of all 48 orientations.
fn all_orientations() -> Vec<String> {
    let mut names = Vec::new();
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        for flips in 0..8 {
            names.push((0..3).map(|axis| char::from(LETTERS[order[axis]].as_bytes()[(flips >> axis) & 1])).collect());
        }
    }
    names
}

/// A volume of int16 in row-major order, with its affine.
pub struct Volume {
    shape: [usize; 3],
    values: Vec<i16>,
    affine: [[f64; 4]; 4],
}

impl Volume {
    /// The volume that has `value_at` each index of `ras_shape` when stored as RAS, but stored in `orientation`.
    pub fn new(ras_shape: [usize; 3], orientation: &str, value_at: impl Fn([usize; 3]) -> i16) -> Self {
        let letters: Vec<char> = orientation.chars().collect();
        let world_axes = [0, 1, 2].map(|axis| LETTERS.iter().position(|pair| pair.contains(letters[axis])).unwrap());
        let is_flipped = |axis: usize| LETTERS[world_axes[axis]].ends_with(letters[axis]);
        let shape = world_axes.map(|world_axis| ras_shape[world_axis]);
        let ras_index = |index: [usize; 3]| {
            let mut ras = [0; 3];
            for axis in 0..3 {
                ras[world_axes[axis]] = if is_flipped(axis) { shape[axis] - 1 - index[axis] } else { index[axis] };
            }
            ras
        };

        let mut affine = [[0.0; 4]; 4];
        affine[3][3] = 1.0;
        for (axis, row) in world_axes.into_iter().enumerate() {
            affine[row][axis] = if is_flipped(axis) { -SPACING[row] } else { SPACING[row] };
            affine[row][3] = ORIGIN[row] + SPACING[row] * ras_index([0; 3])[row] as f64;
        }
        let [_, rows, columns] = shape;
        let index_of = |flat: usize| [flat / (rows * columns), flat / columns % rows, flat % columns];
        let values = (0..shape.iter().product()).map(|flat| value_at(ras_index(index_of(flat)))).collect();
        Self { shape, values, affine }
    }

    /// The volume as a NIfTI-1 file. The offsets are those of the standard's header.
    fn nifti(&self) -> Vec<u8> {
        let mut file = vec![0; 352];
        let mut put = |offset: usize, bytes: &[u8]| file[offset..][..bytes.len()].copy_from_slice(bytes);
        let shorts = |numbers: &[usize]| Vec::from_iter(numbers.iter().flat_map(|&n| (n as i16).to_le_bytes()));
        let floats = |numbers: &[f64]| Vec::from_iter(numbers.iter().flat_map(|&n| (n as f32).to_le_bytes()));
        let [x_len, y_len, z_len] = self.shape;
        let sizes = [0, 1, 2].map(|axis| self.affine.iter().map(|row| row[axis].abs()).sum());
        put(0, &348i32.to_le_bytes());
        put(40, &shorts(&[3, x_len, y_len, z_len, 1, 1, 1, 1]));
        // These are int16's code and its number of bits.
        put(70, &shorts(&[4, 16]));
        put(80, &floats(&sizes));
        put(108, &floats(&[352.0]));
        // The sform leads to the scanner's coordinates.
        put(254, &shorts(&[1]));
        put(280, &floats(self.affine[..3].as_flattened()));
        put(344, b"n+1\0");
        for z in 0..z_len {
            for y in 0..y_len {
                file.extend((0..x_len).flat_map(|x| self.values[(x * y_len + y) * z_len + z].to_le_bytes()));
            }
        }
        file
    }
}

/// A dataset of one sample.
pub fn dataset_of(image: &Volume, mask: &Volume) -> Files {
    let files = [("dataset.toml", LAYOUT.into()), ("images/a.nii", image.nifti()), ("masks/a.nii", mask.nifti())];
    let source: Memory = files.into_iter().map(|(key, bytes)| (key.to_owned(), bytes)).collect();
    Files::open(Arc::new(source), LayoutChoice::Own, reader::open).unwrap()
}

/// The image, the mask and the affine that `steps` make.
async fn outputs(dataset: &Files, steps: &str, device: &impl Device) -> Vec<Tensor> {
    let text = format!("outputs = [\"image\", \"mask\", \"affine\"]\nstep = [{steps}]");
    let recipe = Recipe::parse(&Document::new("recipe", &text), &[]).unwrap();
    let mut draw = recipe.draw(dataset, 0, Address::default(), Purpose::Training, &(), &Fresh).unwrap();
    let wanted: Vec<ValueId> = draw.plan.outputs.iter().map(|output| output.node).collect();
    let inputs = draw.take_inputs(&draw.plan.inputs_of_outputs(), &(), &Fresh).unwrap();
    let values = device.evaluate(&draw.plan.graph, inputs, &wanted).await;
    values.into_iter().zip(&draw.plan.outputs).map(|(values, output)| values.reshaped(&output.shape)).collect()
}

/// Stores the image in each orientation in turn. Its shape, the mask's orientation and the target are random.
pub async fn give_the_same_bytes(device: &impl Device) {
    let orientations = all_orientations();
    let mut generator = ChaCha8Rng::seed_from_u64(48);
    let mut below = |count: usize| generator.next_u32() as usize % count;
    for stored in &orientations {
        let shape = [0; 3].map(|_| 2 + below(6));
        let image = |orientation| Volume::new(shape, orientation, |[x, y, z]| (100 * x + 10 * y + z) as i16 - 300);
        let mask = |orientation| Volume::new(shape, orientation, |[x, y, z]| ((x * (y + 1) + x * z) % 4) as i16);
        let mask_stored = &orientations[below(48)];
        let target = &orientations[below(48)];
        let case = format!("an image of {shape:?} as {stored} and its mask as {mask_stored}, to {target}");

        let dataset = dataset_of(&image(stored), &mask(mask_stored));
        let orient = format!("{{ op = \"orient\", to = \"{target}\" }},");
        let wanted_image = image(target);
        let wanted_mask = mask(target);
        let wanted = [
            Tensor::from_values(&wanted_image.shape, &wanted_image.values),
            Tensor::from_values(&wanted_mask.shape, &wanted_mask.values),
            Tensor::from_values(&[4, 4], wanted_image.affine.as_flattened()),
        ];
        assert!(outputs(&dataset, &orient, device).await == wanted, "{case}");

        let from_stored = outputs(&dataset, &format!("{orient}{LATER_STEPS}"), device).await;
        let from_target = outputs(&dataset_of(&wanted_image, &wanted_mask), LATER_STEPS, device).await;
        assert!(from_stored[..2] == from_target[..2], "later steps on {case}");
    }
}
