//! A simulated MRI scanner, which samples the knee of `anatomy` on a grid of voxels. It adds a real scanner's faults:
//! an imperfect pose, uneven shading and noise.

use glam::{EulerRot, Mat3, Vec3, vec2, vec3};
use patchlens_compute::{DType, Tensor};
use rayon::prelude::*;

use crate::anatomy::{Class, Knee};
use crate::noise::white_noise;

/// The shape of a scan at full resolution.
const SHAPE: [usize; 3] = [256, 256, 96];
/// The size of a voxel at full resolution, which `knee.toml` also states.
const SPACING_MM: Vec3 = vec3(0.5, 0.5, 1.2);

/// The voxel value for a tissue whose signal is 1. Joint fluid, the brightest tissue, is then a little over the 0.01 at
/// which the recipe `volume-patches` clips.
const FULL_SIGNAL: f32 = 0.0125;
/// The standard deviation of the noise, as a fraction of the full signal.
const NOISE_LEVEL: f32 = 0.022;

/// A scan of one knee, with its labels.
pub(crate) struct Scan {
    /// A float32 volume.
    pub(crate) image: Tensor,
    /// A one-hot uint8 mask, which has a last axis with a channel for each [`Class`].
    pub(crate) mask: Tensor,
    /// The size of a voxel along each axis.
    pub(crate) spacing_mm: Vec3,
}

/// How a knee lies in the scanner.
struct Pose {
    /// A slight rotation, and a scale for the subject's size.
    knee_from_scanner: Mat3,
    /// The point of the knee that is at the centre of the scan.
    centre: Vec3,
}

impl Pose {
    fn new(subject: u32, seed: u32) -> Self {
        let jitter = |n: i32| Vec3::from_array([0, 1, 2].map(|axis| white_noise(n, axis, 0, seed)));
        let angles = jitter(0) * 0.07;
        let shift = jitter(1) * vec3(4.0, 5.0, 1.5);
        let scale = 1.04 + 0.05 * white_noise(0, 0, 9, subject);
        Self {
            knee_from_scanner: Mat3::from_euler(EulerRot::XYZ, angles.x, angles.y, angles.z) * scale,
            // The middle slice passes through a condyle rather than the notch, so the first picture shows cartilage.
            centre: vec3(0.0, -8.0, 19.0) + shift,
        }
    }

    /// The point of the knee that lies at `position`, which is in millimetres from the centre of the scan.
    fn point_in_knee(&self, position: Vec3) -> Vec3 {
        // The sideways shift applies in full to the middle slice and fades to zero at the outer ones, so that the
        // entire knee stays in view.
        let fade = (1.0 - (position.z / 58.0).powi(2)).max(0.0);
        self.knee_from_scanner * position + self.centre * vec3(1.0, 1.0, fade)
    }
}

/// Scans a subject's knee at one visit, with voxels that are `coarseness` times the usual size along each axis.
pub(crate) fn scan(subject: u32, visit: u32, coarseness: usize) -> Scan {
    let seed = 100 * subject + visit;
    let knee = Knee::new(subject, visit);
    let pose = Pose::new(subject, seed);
    let spacing_mm = SPACING_MM * coarseness as f32;
    let [width, height, depth] = SHAPE.map(|len| len / coarseness);
    let centre_voxel = vec3(width as f32, height as f32, depth as f32) / 2.0;

    let mut image = Tensor::zeros(DType::Float32, &[width, height, depth]);
    let mut mask = Tensor::zeros(DType::Uint8, &[width, height, depth, Class::COUNT]);
    let image_rows = image.values_mut::<f32>().par_chunks_mut(depth);
    let mask_rows = mask.values_mut::<u8>().par_chunks_mut(depth * Class::COUNT);
    image_rows.zip(mask_rows).enumerate().for_each(|(row, (image_row, mask_row))| {
        let x = row / height;
        let y = row % height;
        for (z, value) in image_row.iter_mut().enumerate() {
            let position = (vec3(x as f32, y as f32, z as f32) - centre_voxel) * spacing_mm;
            let tissue = knee.tissue_at(pose.point_in_knee(position));
            if let Some(class) = tissue.class {
                mask_row[z * Class::COUNT + class as usize] = 1;
            }
            *value = with_noise(tissue.signal * shading(position), [x, y, z], seed) * FULL_SIGNAL;
        }
    });
    Scan { image, mask, spacing_mm }
}

/// The coil's sensitivity at `position`, which falls towards both ends of the leg and a little towards the back.
fn shading(position: Vec3) -> f32 {
    1.0 - 0.3 * (position.y / 64.0).powi(4) - 0.0012 * position.x
}

/// Adds Rician noise, which is what a magnitude image has: normal noise on both parts of a complex signal.
fn with_noise(signal: f32, voxel: [usize; 3], seed: u32) -> f32 {
    let [x, y, z] = voxel.map(|index| index as i32);
    // The sum of three uniform draws is near enough to a normal one.
    let normal = |part: u32| (0..3).map(|draw| white_noise(x, y, z, 8 * seed + 3 * part + draw)).sum::<f32>();
    let real = signal + normal(0) * NOISE_LEVEL;
    let imaginary = normal(1) * NOISE_LEVEL;
    vec2(real, imaginary).length()
}
