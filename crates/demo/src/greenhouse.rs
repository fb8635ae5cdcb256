//! The `stereo` demo: a row of tomato plants, ray-traced for a stereo camera, with depth maps and a segmentation.
//!
//! Lengths are in centimetres from the middle of the camera. It looks along z, with x to the right and y down.

use glam::{Vec3, vec3};
use patchlens_compute::Tensor;
use rayon::prelude::*;

use crate::files::{self, Hdf5Array, TarMember};
use crate::noise::{smooth_noise, white_noise_vector};
use crate::{FileSink, Result};

/// The size of a picture, in pixels.
const WIDTH: usize = 306;
const HEIGHT: usize = 256;

/// The distance between the camera's two lenses.
const BASELINE: f32 = 6.0;
const GROUND_Y: f32 = 45.0;
const WALL_Z: f32 = 320.0;
const TOWARDS_LIGHT: Vec3 = vec3(-0.4, -0.7, -0.6);

/// Instance ids are this far apart, so that some exceed 255 and exercise the second byte of the segmentation.
const INSTANCE_ID_STEP: u16 = 7;

/// The last scene of each shard is for validation, and the others are for training.
const SCENES_PER_SHARD: u32 = 4;

/// What a pixel shows. Its number is its id in the third channel of `seg_left`.
#[derive(Clone, Copy)]
enum Class {
    Wall = 0,
    Soil = 1,
    Stem = 2,
    Leaf = 3,
    Fruit = 4,
}

/// A stem, a leaf or a fruit, each of which is an ellipsoid.
struct PlantPart {
    centre: Vec3,
    radii: Vec3,
    colour: Vec3,
    class: Class,
}

/// What a pixel's ray meets first.
struct Hit {
    /// The distance along z.
    depth: f32,
    colour: Vec3,
    class: Class,
    /// The id of the part of a plant, or 0 for the soil and the wall.
    instance: u16,
}

/// The line of sight of one pixel.
struct Ray {
    origin: Vec3,
    /// Its z is 1, so a distance along the ray in multiples of this is a depth.
    direction: Vec3,
}

impl PlantPart {
    fn stem(centre: Vec3) -> Self {
        Self { centre, radii: vec3(1.1, 62.0, 1.1), colour: vec3(0.35, 0.5, 0.2), class: Class::Stem }
    }

    /// `maturity` runs from 0 to 1. A more mature fruit is larger and redder.
    fn fruit(centre: Vec3, maturity: f32) -> Self {
        let colour = vec3(0.7, 0.7, 0.2).lerp(vec3(0.9, 0.14, 0.08), maturity.sqrt());
        Self { centre, radii: Vec3::splat(3.0 + maturity), colour, class: Class::Fruit }
    }

    /// `maturity` runs from 0 to 1. A more mature leaf is larger and greener.
    fn leaf(centre: Vec3, maturity: f32) -> Self {
        let colour = vec3(0.14, 0.38 + 0.2 * maturity, 0.14);
        Self { centre, radii: vec3(6.5, 2.0 + 2.0 * maturity, 3.0), colour, class: Class::Leaf }
    }

    /// Where `ray` meets this part, if it does so before the depth `max_depth`.
    fn hit(&self, ray: &Ray, max_depth: f32, instance: u16) -> Option<Hit> {
        // Dividing by the radii makes the ellipsoid a unit sphere, which a ray meets at the roots of a quadratic.
        let origin = (ray.origin - self.centre) / self.radii;
        let direction = ray.direction / self.radii;
        let discriminant = origin.dot(direction).powi(2) - direction.length_squared() * (origin.length_squared() - 1.0);
        // A ray that misses has a negative discriminant, and so a depth of NaN, which fails the comparison.
        let depth = -(origin.dot(direction) + discriminant.sqrt()) / direction.length_squared();
        if depth < max_depth {
            let normal = ((origin + direction * depth) / self.radii).normalize();
            let light = normal.dot(TOWARDS_LIGHT).max(0.0);
            let highlight = 0.35 * light.powi(30);
            let colour = self.colour * (0.45 + 0.7 * light) + highlight;
            return Some(Hit { depth, colour, class: self.class, instance });
        }
        None
    }
}

impl Ray {
    /// The ray from `lens` through pixel number `pixel`, counted row by row.
    fn through_pixel(lens: Vec3, pixel: usize) -> Self {
        let width = WIDTH as f32;
        let from_centre_x = (pixel % WIDTH) as f32 - width / 2.0;
        let from_centre_y = (pixel / WIDTH) as f32 - HEIGHT as f32 / 2.0;
        Self { origin: lens, direction: vec3(from_centre_x / width, from_centre_y / width, 1.0) }
    }

    /// Where the ray meets the soil or the back wall.
    fn background(&self) -> Hit {
        let points_down = self.direction.y > 0.0;
        let depth = if points_down { WALL_Z.min(GROUND_Y / self.direction.y) } else { WALL_Z };
        let grain = 0.05 * smooth_noise((self.origin + self.direction * depth) / 4.0, 0);
        if depth < WALL_Z {
            Hit { depth, colour: vec3(0.4, 0.29, 0.2) + grain, class: Class::Soil, instance: 0 }
        } else {
            Hit { depth, colour: vec3(0.8, 0.86, 0.88) + grain, class: Class::Wall, instance: 0 }
        }
    }

    fn trace(&self, parts: &[PlantPart]) -> Hit {
        let mut nearest = self.background();
        for (number, part) in (1..).zip(parts) {
            if let Some(hit) = part.hit(self, nearest.depth, INSTANCE_ID_STEP * number) {
                nearest = hit;
            }
        }
        nearest
    }
}

/// The parts of five plants. Each plant is a stem with leaves and fruit scattered around it.
fn plants(seed: u32) -> Vec<PlantPart> {
    let mut parts = Vec::new();
    for plant in 0..5 {
        let random = |n: i32| white_noise_vector(plant, n, seed);
        let stem_centre = vec3(34.0 * (plant - 2) as f32, 0.0, 135.0) + random(0) * vec3(8.0, 0.0, 45.0);
        parts.push(PlantPart::stem(stem_centre));
        for n in 1..20 {
            let centre = stem_centre + random(n) * vec3(10.0, 42.0, 8.0);
            let maturity = 0.5 + 0.5 * random(-n).x;
            parts.push(if n % 3 == 0 { PlantPart::fruit(centre, maturity) } else { PlantPart::leaf(centre, maturity) });
        }
    }
    parts
}

/// What each pixel shows through the lens at `lens_x`, row by row.
fn render(parts: &[PlantPart], lens_x: f32) -> Vec<Hit> {
    let lens = vec3(lens_x, 0.0, 0.0);
    (0..WIDTH * HEIGHT).into_par_iter().map(|pixel| Ray::through_pixel(lens, pixel).trace(parts)).collect()
}

/// The picture, as a vector of the bytes of a JPEG file.
fn encoded_picture(hits: &[Hit]) -> Result<Tensor> {
    let size = [WIDTH as u32, HEIGHT as u32];
    let jpeg = files::jpeg(&files::paint_image(size, |x, y| hits[y as usize * WIDTH + x as usize].colour))?;
    Ok(Tensor::from_values(&[jpeg.len()], &jpeg))
}

fn depth_map(hits: &[Hit]) -> Tensor {
    let depths: Vec<f32> = hits.iter().map(|hit| hit.depth).collect();
    Tensor::from_values(&[HEIGHT, WIDTH], &depths)
}

/// Three bytes for each pixel: the low and the high byte of its instance id, and its class.
fn segmentation(hits: &[Hit]) -> Tensor {
    let mut ids = Vec::new();
    for hit in hits {
        let [low, high] = hit.instance.to_le_bytes();
        ids.extend([low, high, hit.class as u8]);
    }
    Tensor::from_values(&[HEIGHT, WIDTH, 3], &ids)
}

/// One scene as an HDF5 file. Only the left view has a segmentation.
fn scene_file(seed: u32) -> Result<Vec<u8>> {
    let parts = plants(seed);
    let left = render(&parts, -BASELINE / 2.0);
    let right = render(&parts, BASELINE / 2.0);
    files::hdf5(&[
        Hdf5Array::contiguous("rgb_left", encoded_picture(&left)?),
        Hdf5Array::compressed("depth_left", depth_map(&left)),
        Hdf5Array::compressed("seg_left", segmentation(&left)),
        Hdf5Array::contiguous("rgb_right", encoded_picture(&right)?),
        Hdf5Array::compressed("depth_right", depth_map(&right)),
    ])
}

/// Makes the demo: tar shards of scenes, and a list of the scenes in each split.
pub(crate) fn stereo_scenes(sink: FileSink) -> Result {
    let mut training_list = String::new();
    let mut validation_list = String::new();
    for shard in 0..2 {
        let mut members = Vec::new();
        for in_shard in 0..SCENES_PER_SHARD {
            let number = shard * SCENES_PER_SHARD + in_shard;
            members.push(TarMember { name: format!("scene_{number}.h5"), bytes: scene_file(number)? });
            let list = if in_shard == SCENES_PER_SHARD - 1 { &mut validation_list } else { &mut training_list };
            list.push_str(&format!("scene_{number}\n"));
        }
        sink(&format!("data/{shard:03}.tar"), files::tar(&members)?)?;
    }
    sink("train.txt", training_list.into())?;
    sink("val.txt", validation_list.into())
}
