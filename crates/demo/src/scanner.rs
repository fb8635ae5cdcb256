//! Turning the anatomy into voxels, with a scanner's faults: an imperfect pose, shading and noise.

use glam::{EulerRot, Mat3, Vec3, vec3};
use patchlens_compute::{DType, Tensor};
use rayon::prelude::*;

use crate::anatomy::{CLASSES, Knee};
use crate::noise::hashed;

/// As `knee.toml` has them.
const SHAPE: [usize; 3] = [256, 256, 96];
pub(crate) const SPACING_MM: Vec3 = vec3(0.5, 0.5, 1.2);

/// Joint fluid, the brightest tissue, is a little over the 0.01 at which `volume-patches` clips.
const FULL_SIGNAL: f32 = 0.0125;
const NOISE: f32 = 0.022;

/// A float32 image and its one-hot uint8 mask, with voxels `coarseness` times the usual size.
pub(crate) fn scan(subject: u32, visit: u32, coarseness: usize) -> (Tensor, Tensor) {
    let seed = 100 * subject + visit;
    let jitter = |n: i32| vec3(hashed(n, 0, 0, seed), hashed(n, 1, 0, seed), hashed(n, 2, 0, seed));
    let (turn, shift) = (jitter(0) * 0.07, jitter(1) * vec3(4.0, 5.0, 1.5));
    let knee_from_scanner =
        Mat3::from_euler(EulerRot::XYZ, turn.x, turn.y, turn.z) * (1.04 + 0.05 * hashed(0, 0, 9, subject));
    // The middle slice passes through a condyle rather than the notch, so the first picture shows cartilage.
    let middle = vec3(0.0, -8.0, 19.0) + shift;
    let knee = Knee::new(subject, visit);

    let shape @ [width, height, depth] = SHAPE.map(|len| len / coarseness);
    let (mut image, mut mask) =
        (Tensor::zeros(DType::Float32, &shape), Tensor::zeros(DType::Uint8, &[width, height, depth, CLASSES]));
    let rows =
        image.values_mut::<f32>().par_chunks_mut(depth).zip(mask.values_mut::<u8>().par_chunks_mut(depth * CLASSES));
    rows.enumerate().for_each(|(row, (values, classes))| {
        let (x, y) = (row / height, row % height);
        for (z, value) in values.iter_mut().enumerate() {
            let from_centre = (vec3(x as f32, y as f32, z as f32)
                - vec3(width as f32, height as f32, depth as f32) / 2.0)
                * (SPACING_MM * coarseness as f32);
            let tissue = knee.at(knee_from_scanner * from_centre + middle * vec3(1.0, 1.0, fade(from_centre.z)));
            if let Some(class) = tissue.class {
                classes[z * CLASSES + class] = 1;
            }
            let shading = 1.0 - 0.3 * (from_centre.y / 64.0).powi(4) - 0.0012 * from_centre.x;
            // A magnitude image has Rician noise. Three uniform draws are near enough to a normal one.
            let normal = |part: u32| {
                (0..3).map(|n| hashed(x as i32, y as i32, z as i32, 8 * seed + 3 * part + n)).sum::<f32>() * NOISE
            };
            *value = glam::vec2(tissue.signal * shading + normal(0), normal(1)).length() * FULL_SIGNAL;
        }
    });
    (image, mask)
}

/// 1 in the middle slice and 0 at the outer ones, so that shifting the middle leaves the whole knee in view.
fn fade(z_mm: f32) -> f32 {
    (1.0 - (z_mm / 58.0).powi(2)).max(0.0)
}
