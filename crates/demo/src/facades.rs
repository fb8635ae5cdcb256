//! Pictures of house fronts, and the two demos that are made of them. A house is drawn from a vector of numbers, as a
//! generative model's image is from its latent.

use glam::{Vec2, Vec3, vec2, vec3};
use image::RgbImage;
use patchlens_compute::Tensor;
use serde_json::json;

use crate::files::{self, TarMember};
use crate::noise::{smooth_noise, white_noise};
use crate::{FileSink, Result};

/// The side of a picture, in pixels.
pub(crate) const SIDE: u32 = 128;

/// The length of a latent vector, as in StyleGAN. Only its first few numbers affect the picture.
const LATENT_LEN: usize = 512;

// Where in the latent each trait of a house is.
const FLOORS: usize = 0;
const WINDOWS_PER_FLOOR: usize = 1;
/// The first of three, for red, green and blue.
const STONE_TINT: usize = 2;
const WINDOW_WIDTH: usize = 5;
const WINDOW_HEIGHT: usize = 6;

const MIN_FLOORS: u32 = 3;

/// The fraction of the picture's height that the roof takes.
const ROOF_HEIGHT: f32 = 0.12;

/// The front of one house.
pub(crate) struct Facade {
    /// Numbers from −1 to 1.
    latent: Vec<f32>,
}

impl Facade {
    pub(crate) fn new(seed: u32) -> Self {
        Self { latent: (0..LATENT_LEN).map(|n| white_noise(n as i32, 0, 0, seed)).collect() }
    }

    /// A count from 3 to 5, which follows from the latent's number at `index`.
    fn count(&self, index: usize) -> u32 {
        (4.5 + 1.5 * self.latent[index]) as u32
    }

    fn floors(&self) -> u32 {
        self.count(FLOORS)
    }

    /// The house's label in a classification dataset: its number of floors, with the fewest as class 0.
    pub(crate) fn class(&self) -> u32 {
        self.floors() - MIN_FLOORS
    }

    pub(crate) fn draw(&self) -> RgbImage {
        files::paint_image([SIDE, SIDE], |x, y| self.colour_at(vec2(x, y)))
    }

    fn colour_at(&self, pixel: Vec2) -> Vec3 {
        let position = pixel / SIDE as f32;
        if position.y < ROOF_HEIGHT {
            return vec3(0.35, 0.39, 0.45) + position.y;
        }

        // The wall is a grid of bays, each with a window in its middle. Within a bay, coordinates run from −0.5 to 0.5.
        let bays = vec2(self.count(WINDOWS_PER_FLOOR) as f32, self.floors() as f32);
        let on_wall = vec2(position.x, (position.y - ROOF_HEIGHT) / (1.0 - ROOF_HEIGHT));
        let in_bay = (on_wall * bays).fract() - 0.5;
        let half_window = vec2(0.2 + 0.04 * self.latent[WINDOW_WIDTH], 0.3 + 0.05 * self.latent[WINDOW_HEIGHT]);
        let beyond_window = (in_bay.abs() - half_window).max_element();

        let is_glass = beyond_window < 0.0 && in_bay.x.abs() > 0.015;
        if is_glass {
            return vec3(0.16, 0.22, 0.3) - 0.2 * in_bay.y;
        }
        let is_frame = beyond_window < 0.04;
        if is_frame {
            return Vec3::splat(0.93);
        }
        let tint = Vec3::from_slice(&self.latent[STONE_TINT..]);
        let grain = smooth_noise(vec3(pixel.x, 3.0 * pixel.y, 0.0) / 9.0, 0);
        let stone = vec3(0.84, 0.78, 0.66) + 0.08 * tint + 0.03 * grain;
        let is_ledge = in_bay.y > 0.44;
        if is_ledge { stone * 0.75 } else { stone }
    }

    /// Imitates an imperfect projection of this house into a generator's latent space, by mixing three parts of its
    /// latent with one part of `error`'s.
    fn projected(&self, error: &Self) -> Self {
        let latent = self.latent.iter().zip(&error.latent).map(|(exact, error)| 0.75 * exact + 0.25 * error).collect();
        Self { latent }
    }
}

/// The `facades` demo: WebDataset shards, in which each sample is a picture, a class, a caption and some JSON.
pub(crate) fn webdataset_shards(sink: FileSink) -> Result {
    const SAMPLES_PER_SHARD: u32 = 12;
    for shard in 0..2 {
        let mut members = Vec::new();
        for number in shard * SAMPLES_PER_SHARD..(shard + 1) * SAMPLES_PER_SHARD {
            let facade = Facade::new(number);
            let member = |extension: &str, bytes| TarMember { name: format!("{number:05}.{extension}"), bytes };
            members.push(member("jpg", files::jpeg(&facade.draw())?));
            members.push(member("cls", facade.class().to_string().into()));
            members.push(member("txt", format!("A house of {} floors.", facade.floors()).into()));
            members.push(member("json", json!({"floors": facade.floors()}).to_string().into()));
        }
        sink(&format!("facades-{shard:03}.tar"), files::tar(&members)?)?;
    }
    Ok(())
}

/// The `projections` demo, as StyleGAN's projector leaves its results: a folder for each target picture, with the
/// latent that was found for it and the picture of that latent.
pub(crate) fn projections(sink: FileSink) -> Result {
    const ADDRESSES: [&str; 4] =
        ["1-Rue_du_Moulin", "8-Avenue_des_Tilleuls", "11-Boulevard_du_Port", "11-Rue_des_Vignes"];
    /// The projector writes the same latent once for each layer of the generator.
    const LAYERS: usize = 12;
    for (seed, address) in (50..).zip(ADDRESSES) {
        let target = Facade::new(seed);
        let projection = target.projected(&Facade::new(seed + 100));
        let latents = Tensor::from_values(&[1, LAYERS, LATENT_LEN], &projection.latent.repeat(LAYERS));
        sink(&format!("{address}/target.png"), files::png(&target.draw())?)?;
        sink(&format!("{address}/proj.png"), files::png(&projection.draw())?)?;
        sink(&format!("{address}/projected_w.npz"), files::npz(&[("w", &latents)])?)?;
    }
    Ok(())
}
