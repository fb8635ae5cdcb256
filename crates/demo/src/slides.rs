//! The five pathology demos. Each cuts pictures or features from the simulated tissue of `section`, and lays them out
//! as one kind of real dataset does.

use glam::{Vec2, vec2};
use image::RgbImage;
use patchlens_compute::{DType, Tensor};
use patchlens_formats::npy;
use serde_json::{Value, json};

use crate::files::{self, Hdf5Array};
use crate::noise::{smooth_noise, white_noise};
use crate::section::Section;
use crate::{FileSink, Result};

const QUESTION: &str = "Is there tumour in this section?";

// A text's tokens are its bytes plus `FIRST_BYTE_TOKEN`, which leaves the lowest ids free for the special tokens.
const START_TOKEN: u32 = 1;
const END_TOKEN: u32 = 2;
const FIRST_BYTE_TOKEN: u32 = 3;

/// The side of the patch that one feature vector describes, at the highest magnification.
const PATCH_SIDE: usize = 256;

/// The side of a whole slide in the `bags` demo, and its centre.
const SLIDE_SIDE: i64 = 8192;
const SLIDE_CENTRE: Vec2 = Vec2::splat((SLIDE_SIDE / 2) as f32);

/// A picture of the section from its origin. `size` is the width and height, and `pixel_size` is the distance between
/// pixels, which is 1 at the highest magnification.
fn photograph(section: &Section, size: [u32; 2], pixel_size: f32) -> RgbImage {
    files::paint_image(size, |x, y| section.colour(vec2(x, y) * pixel_size))
}

/// A row of metadata on the section at `point`: a caption with its tokens, and a question with its answer.
fn annotation(section: &Section, point: Vec2) -> Value {
    let has_tumour = section.is_tumour(point);
    let text = if has_tumour { "Crowded nuclei between irregular glands." } else { "Glands in loose stroma." };
    let answer = if has_tumour { "yes" } else { "no" };
    let mut tokens = vec![START_TOKEN];
    tokens.extend(text.bytes().map(|byte| FIRST_BYTE_TOKEN + u32::from(byte)));
    tokens.push(END_TOKEN);
    json!({"text": text, "question": QUESTION, "answer": answer, "input_ids": tokens})
}

/// The column and row of cell number `n` in a grid that has `side` cells in each row.
fn grid_position(n: usize, side: usize) -> Vec2 {
    vec2((n % side) as f32, (n / side) as f32)
}

/// The `nuclei` demo: an npz file for each sample, with an image and a mask of its nuclei.
pub(crate) fn nuclei(sink: FileSink) -> Result {
    const SIDE: usize = 192;
    for number in 0..8 {
        let section = Section { seed: number };
        let image = files::image_tensor(&photograph(&section, [SIDE as u32; 2], 1.0));
        let ids: Vec<u8> = (0..SIDE * SIDE).map(|n| section.is_nucleus(grid_position(n, SIDE)).into()).collect();
        let mask = Tensor::from_values(&[SIDE, SIDE], &ids);
        let split = if number < 6 { "train" } else { "val" };
        sink(&format!("{split}/field_{number}.npz"), files::npz(&[("image", &image), ("mask", &mask)])?)?;
    }
    Ok(())
}

/// The `zoom` demo: pictures at five magnifications, each half the one before. Beside each picture is a map of the
/// features of the patches that it covers.
pub(crate) fn zoom_levels(sink: FileSink) -> Result {
    for (level, magnification) in ["20x", "10x", "5x", "2_5x", "1_25x"].into_iter().enumerate() {
        // A picture is the size of one patch, so this is also how many patches it covers along each side.
        let pixel_size: usize = 1 << level;
        for number in 0..4 {
            let section = Section { seed: 20 + number };
            let stem = format!("data/{magnification}/{number}");
            let picture = photograph(&section, [PATCH_SIDE as u32; 2], pixel_size as f32);
            sink(&format!("{stem}.jpg"), files::jpeg(&picture)?)?;

            let mut bytes = Vec::new();
            npy::write(&mut bytes, &feature_map(&section, pixel_size))?;
            sink(&format!("{stem}_ssl_feat.npy"), bytes)?;
        }
    }
    Ok(())
}

/// The float16 features of a square grid of patches, as features × patches. A single patch gives a plain vector.
fn feature_map(section: &Section, patches_per_side: usize) -> Tensor {
    const FEATURES: usize = 1024;
    let patch_count = patches_per_side * patches_per_side;
    let mut values = vec![0.0; FEATURES * patch_count];
    for patch in 0..patch_count {
        let corner = PATCH_SIDE as f32 * grid_position(patch, patches_per_side);
        for (feature, value) in section.features(corner, PATCH_SIDE as f32, FEATURES).enumerate() {
            values[feature * patch_count + patch] = value;
        }
    }
    let shape = if patch_count == 1 { vec![FEATURES] } else { vec![FEATURES, patch_count] };
    Tensor::from_values(&shape, &values).cast(DType::Float16)
}

/// The `tiles` demo: JPEG images of many sizes, with their text and tokens in `metadata.jsonl`.
pub(crate) fn captioned_images(sink: FileSink) -> Result {
    const SIZES: [[u32; 2]; 6] = [[448, 448], [672, 448], [300, 200], [1200, 900], [1100, 400], [500, 700]];
    let mut rows = Vec::new();
    for (number, size) in (0..).zip(SIZES) {
        let section = Section { seed: 40 + number };
        let name = format!("section_{number}.jpg");
        sink(&name, files::jpeg(&photograph(&section, size, 1.0))?)?;

        let centre = Vec2::from_array(size.map(|len| len as f32)) / 2.0;
        let mut row = annotation(&section, centre);
        row["file_name"] = name.into();
        rows.push(row);
    }
    sink("metadata.jsonl", files::json_lines(&rows))
}

/// The `bags` demo: whole slides, each as the features and coordinates of its patches. Each of three levels has patches
/// of twice the side of the one before.
pub(crate) fn feature_bags(sink: FileSink) -> Result {
    const FEATURES: usize = 512;
    let mut rows = Vec::new();
    for number in 0..5 {
        let section = Section { seed: 60 + number };
        let id = format!("slide_{number}");
        for level in 1..=3 {
            let patch_side = PATCH_SIDE << (level - 1);
            let corners = patches_on_tissue(patch_side, number);
            let mut features = Vec::new();
            for &corner in &corners {
                features.extend(section.features(to_point(corner), patch_side as f32, FEATURES));
            }
            let arrays = [
                Hdf5Array::contiguous("features", Tensor::from_values(&[corners.len(), FEATURES], &features)),
                Hdf5Array::contiguous("coords", Tensor::from_values(&[corners.len(), 2], corners.as_flattened())),
            ];
            sink(&format!("level{level}/{id}.h5"), files::hdf5(&arrays)?)?;
        }
        let mut row = annotation(&section, SLIDE_CENTRE);
        row["id"] = id.into();
        rows.push(row);
    }
    sink("metadata.jsonl", files::json_lines(&rows))
}

/// The corners of the patches that lie on a slide's tissue, which is a ragged disc whose shape follows from `seed`.
fn patches_on_tissue(patch_side: usize, seed: u32) -> Vec<[i64; 2]> {
    let mean_radius = 2600.0 + 700.0 * white_noise(0, 0, 0, seed);
    let mut corners = Vec::new();
    for x in (0..SLIDE_SIDE).step_by(patch_side) {
        for y in (0..SLIDE_SIDE).step_by(patch_side) {
            let point = to_point([x, y]);
            let radius = mean_radius * (1.0 + 0.4 * smooth_noise((point / 1500.0).extend(0.0), seed));
            if point.distance(SLIDE_CENTRE) < radius {
                corners.push([x, y]);
            }
        }
    }
    corners
}

fn to_point([x, y]: [i64; 2]) -> Vec2 {
    vec2(x as f32, y as f32)
}

/// The `patch-rows` demo: one HDF5 file, in which each row of `images` and of `tumour` is a sample.
pub(crate) fn patch_rows(sink: FileSink) -> Result {
    const COUNT: usize = 64;
    const SIDE: usize = 48;
    const PIXEL_SIZE: f32 = 2.0;
    let centre = Vec2::splat(SIDE as f32 * PIXEL_SIZE / 2.0);
    let mut pixels = Vec::new();
    let mut labels = Vec::new();
    for seed in (100..).take(COUNT) {
        let section = Section { seed };
        pixels.extend(photograph(&section, [SIDE as u32; 2], PIXEL_SIZE).into_raw());
        labels.push(u8::from(section.is_tumour(centre)));
    }
    let arrays = [
        Hdf5Array::compressed("images", Tensor::from_values(&[COUNT, SIDE, SIDE, 3], &pixels)),
        Hdf5Array::contiguous("tumour", Tensor::from_values(&[COUNT], &labels)),
    ];
    sink("patches.h5", files::hdf5(&arrays)?)
}
