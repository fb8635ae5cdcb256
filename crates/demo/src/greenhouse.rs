//! Rows of tomato plants, ray-traced for a stereo camera. Lengths are in centimetres.

use glam::{Vec3, vec3};
use image::ImageFormat;
use patchlens_compute::Tensor;
use rayon::prelude::*;

use crate::noise::{hashed, smooth};
use crate::{Put, Result, files};

const SIZE: [u32; 2] = [306, 256];
const BASELINE: f32 = 6.0;
const GROUND: f32 = 45.0;
const WALL: f32 = 320.0;

/// The ids in the third channel of `seg_left`. The wall is 0.
const SOIL: u8 = 1;
const STEM: u8 = 2;
const LEAF: u8 = 3;
const FRUIT: u8 = 4;

/// An ellipsoid. The camera looks along z, and y points down.
struct Part {
    centre: Vec3,
    radii: Vec3,
    colour: Vec3,
    class: u8,
}

struct Hit {
    depth: f32,
    colour: Vec3,
    class: u8,
    instance: u16,
}

fn plants(seed: u32) -> Vec<Part> {
    let mut parts = Vec::new();
    for plant in 0..5 {
        let random = |n: i32| Vec3::from_array([0, 1, 2].map(|axis| hashed(plant, n, axis, seed)));
        let middle = vec3(34.0 * (plant - 2) as f32, 0.0, 135.0) + random(0) * vec3(8.0, 0.0, 45.0);
        parts.push(Part { centre: middle, radii: vec3(1.1, 62.0, 1.1), colour: vec3(0.35, 0.5, 0.2), class: STEM });
        for n in 1..20 {
            let (centre, shade) = (middle + random(n) * vec3(10.0, 42.0, 8.0), 0.5 + 0.5 * random(-n).x);
            parts.push(match n % 3 {
                0 => Part {
                    centre,
                    radii: Vec3::splat(3.0 + shade),
                    colour: vec3(0.7, 0.7, 0.2).lerp(vec3(0.9, 0.14, 0.08), shade.sqrt()),
                    class: FRUIT,
                },
                _ => Part {
                    centre,
                    radii: vec3(6.5, 2.0 + 2.0 * shade, 3.0),
                    colour: vec3(0.14, 0.38 + 0.2 * shade, 0.14),
                    class: LEAF,
                },
            });
        }
    }
    parts
}

fn trace(parts: &[Part], eye: Vec3, pixel: usize) -> Hit {
    let [width, height] = SIZE.map(|len| len as f32);
    let ray = vec3(
        (pixel as f32 % width - width / 2.0) / width,
        ((pixel as f32 / width).floor() - height / 2.0) / width,
        1.0,
    );
    let depth = if ray.y > 0.0 { WALL.min(GROUND / ray.y) } else { WALL };
    let (colour, class) = if depth < WALL { (vec3(0.4, 0.29, 0.2), SOIL) } else { (vec3(0.8, 0.86, 0.88), 0) };
    let mut hit = Hit { depth, colour: colour + 0.05 * smooth((eye + ray * depth) / 4.0, 0), class, instance: 0 };
    for (instance, part) in (1..).zip(parts) {
        let (from, along) = ((eye - part.centre) / part.radii, ray / part.radii);
        let room = from.dot(along).powi(2) - along.length_squared() * (from.length_squared() - 1.0);
        let depth = -(from.dot(along) + room.sqrt()) / along.length_squared();
        if depth < hit.depth {
            let light = ((from + along * depth) / part.radii).normalize().dot(vec3(-0.4, -0.7, -0.6)).max(0.0);
            // Spreading the ids brings the second byte into use.
            hit = Hit {
                depth,
                colour: part.colour * (0.45 + 0.7 * light) + 0.35 * light.powi(30),
                class: part.class,
                instance: 7 * instance,
            };
        }
    }
    hit
}

pub(crate) fn scenes(put: Put) -> Result {
    let (shape, mut lists) = (SIZE.map(|len| len as usize), [String::new(), String::new()]);
    for shard in 0..2 {
        let mut members = Vec::new();
        for number in 4 * shard..4 * shard + 4 {
            let (parts, mut arrays) = (plants(number), Vec::new());
            for (side, x) in [("left", -BASELINE / 2.0), ("right", BASELINE / 2.0)] {
                let hits: Vec<Hit> = (0..shape[0] * shape[1])
                    .into_par_iter()
                    .map(|pixel| trace(&parts, vec3(x, 0.0, 0.0), pixel))
                    .collect();
                let jpeg = files::encoded(
                    &files::painted(SIZE, |x, y| hits[y as usize * shape[0] + x as usize].colour),
                    ImageFormat::Jpeg,
                )?;
                let depth =
                    Tensor::from_values(&[shape[1], shape[0]], &Vec::from_iter(hits.iter().map(|hit| hit.depth)));
                arrays.push((format!("rgb_{side}"), Tensor::from_values(&[jpeg.len()], &jpeg), false));
                arrays.push((format!("depth_{side}"), depth, true));
                let ids = hits.iter().flat_map(|hit| [hit.instance as u8, (hit.instance >> 8) as u8, hit.class]);
                arrays.extend((side == "left").then(|| {
                    ("seg_left".into(), Tensor::from_values(&[shape[1], shape[0], 3], &Vec::from_iter(ids)), true)
                }));
            }
            let datasets = Vec::from_iter(arrays.iter().map(|(name, tensor, gzip)| (name.as_str(), tensor, *gzip)));
            members.push((format!("scene_{number}.h5"), files::hdf5(&datasets)?));
            lists[usize::from(number % 4 == 3)] += &format!("scene_{number}\n");
        }
        put(&format!("data/{shard:03}.tar"), files::tar(&members)?)?;
    }
    ["train.txt", "val.txt"].iter().zip(lists).try_for_each(|(name, list)| put(name, list.into()))
}
