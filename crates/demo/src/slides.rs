//! The kinds of dataset that are cut from slides.

use glam::{Vec2, vec2};
use image::{ImageFormat, RgbImage};
use patchlens_compute::{DType, Tensor};
use patchlens_formats::npy;
use serde_json::{Value, json};

use crate::noise::{hashed, smooth};
use crate::tissue::Tissue;
use crate::{Put, Result, files};

const QUESTION: &str = "Is there tumour in this section?";

/// `step` is the distance between pixels.
fn view(tissue: &Tissue, size: [u32; 2], step: f32) -> RgbImage {
    files::painted(size, |x, y| tissue.colour(vec2(x, y) * step))
}

/// A caption, and a question with its answer. The tokens are the text's bytes, with room below them for special ids.
fn words(tissue: &Tissue, middle: Vec2) -> Value {
    let has_tumour = tissue.crowding(middle) > 0.5;
    let text = if has_tumour { "Crowded nuclei between irregular glands." } else { "Glands in loose stroma." };
    let ids: Vec<u32> = [1].into_iter().chain(text.bytes().map(|byte| u32::from(byte) + 3)).chain([2]).collect();
    json!({"text": text, "question": QUESTION, "answer": if has_tumour { "yes" } else { "no" }, "input_ids": ids})
}

pub(crate) fn nuclei(put: Put) -> Result {
    const SIDE: usize = 192;
    for number in 0..8 {
        let tissue = Tissue(number);
        let ids: Vec<u8> =
            (0..SIDE * SIDE).map(|n| tissue.is_nucleus(vec2((n % SIDE) as f32, (n / SIDE) as f32)).into()).collect();
        let (image, mask) =
            (files::pixels(&view(&tissue, [SIDE as u32; 2], 1.0)), Tensor::from_values(&[SIDE; 2], &ids));
        let split = if number < 6 { "train" } else { "val" };
        put(&format!("{split}/field_{number}.npz"), files::npz(&[("image", &image), ("mask", &mask)])?)?;
    }
    Ok(())
}

pub(crate) fn zoom(put: Put) -> Result {
    const FEATURES: usize = 1024;
    for (level, side) in [("20x", 1), ("10x", 2), ("5x", 4), ("2_5x", 8), ("1_25x", 16)] {
        for number in 0..4 {
            let (tissue, stem) = (Tissue(20 + number), format!("data/{level}/{number}"));
            put(&format!("{stem}.jpg"), files::encoded(&view(&tissue, [256; 2], side as f32), ImageFormat::Jpeg)?)?;
            let cell = |n: usize| {
                tissue.features(256.0 * vec2((n % side) as f32, (n / side) as f32), 256.0, FEATURES).collect()
            };
            let cells: Vec<Vec<f32>> = (0..side * side).map(cell).collect();
            let values: Vec<f32> =
                (0..FEATURES).flat_map(|feature| cells.iter().map(move |cell| cell[feature])).collect();
            let (shape, mut bytes) = (if side == 1 { vec![FEATURES] } else { vec![FEATURES, side * side] }, Vec::new());
            npy::write(&mut bytes, &Tensor::from_values(&shape, &values).cast(DType::Float16))?;
            put(&format!("{stem}_ssl_feat.npy"), bytes)?;
        }
    }
    Ok(())
}

pub(crate) fn tiles(put: Put) -> Result {
    let mut rows = Vec::new();
    for (number, size) in (0..).zip([[448, 448], [672, 448], [300, 200], [1200, 900], [1100, 400], [500, 700]]) {
        let (tissue, name) = (Tissue(40 + number), format!("section_{number}.jpg"));
        put(&name, files::encoded(&view(&tissue, size, 1.0), ImageFormat::Jpeg)?)?;
        rows.push(words(&tissue, vec2(size[0] as f32, size[1] as f32) / 2.0));
        rows[number as usize]["file_name"] = name.into();
    }
    put("metadata.jsonl", files::json_lines(&rows))
}

pub(crate) fn bags(put: Put) -> Result {
    const FEATURES: usize = 512;
    let mut rows = Vec::new();
    for number in 0..5 {
        let (tissue, id, radius) =
            (Tissue(60 + number), format!("slide_{number}"), 2600.0 + 700.0 * hashed(0, 0, 0, number));
        for (level, side) in [(1, 256), (2, 512), (3, 1024)] {
            let corners = (0..8192i64).step_by(side).flat_map(|x| (0..8192).step_by(side).map(move |y| [x, y]));
            let point = |[x, y]: [i64; 2]| vec2(x as f32, y as f32);
            let edge = |corner: [i64; 2]| radius * (1.0 + 0.4 * smooth((point(corner) / 1500.0).extend(0.0), number));
            let corners: Vec<[i64; 2]> =
                corners.filter(|&corner| point(corner).distance(Vec2::splat(4096.0)) < edge(corner)).collect();
            let features: Vec<f32> =
                corners.iter().flat_map(|&corner| tissue.features(point(corner), side as f32, FEATURES)).collect();
            let features = Tensor::from_values(&[corners.len(), FEATURES], &features);
            let coords = Tensor::from_values(&[corners.len(), 2], corners.as_flattened());
            put(
                &format!("level{level}/{id}.h5"),
                files::hdf5(&[("features", &features, false), ("coords", &coords, false)])?,
            )?;
        }
        rows.push(words(&tissue, Vec2::splat(4096.0)));
        rows[number as usize]["id"] = id.into();
    }
    put("metadata.jsonl", files::json_lines(&rows))
}

pub(crate) fn rows(put: Put) -> Result {
    const COUNT: usize = 64;
    const SIDE: u32 = 48;
    let tissues = || (100..).take(COUNT).map(Tissue);
    let images: Vec<u8> = tissues().flat_map(|tissue| view(&tissue, [SIDE; 2], 2.0).into_raw()).collect();
    let labels: Vec<u8> = tissues().map(|tissue| (tissue.crowding(Vec2::splat(SIDE as f32)) > 0.5).into()).collect();
    let images = Tensor::from_values(&[COUNT, SIDE as usize, SIDE as usize, 3], &images);
    put(
        "patches.h5",
        files::hdf5(&[("images", &images, true), ("tumour", &Tensor::from_values(&[COUNT], &labels), false)])?,
    )
}
