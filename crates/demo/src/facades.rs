//! House fronts that are drawn from a few numbers, as a generator's images are from a latent.

use glam::{Vec3, vec2, vec3};
use image::{ImageFormat, RgbImage};
use patchlens_compute::Tensor;
use serde_json::json;

use crate::noise::{hashed, smooth};
use crate::{Put, Result, files};

pub(crate) const SIDE: u32 = 128;
const LATENT: usize = 512;

/// Each number is from −1 to 1. Only the first few are drawn.
pub(crate) struct Facade(Vec<f32>);

impl Facade {
    pub(crate) fn new(seed: u32) -> Self {
        Self((0..LATENT).map(|n| hashed(n as i32, 0, 0, seed)).collect())
    }

    pub(crate) fn floors(&self) -> u32 {
        (4.5 + 1.5 * self.0[0]) as u32
    }

    pub(crate) fn draw(&self) -> RgbImage {
        let (latent, grid) = (&self.0, vec2((4.5 + 1.5 * self.0[1]).floor(), self.floors() as f32));
        files::painted([SIDE; 2], |x, y| {
            let (place, roof) = (vec2(x, y) / SIDE as f32, 0.12);
            let within = (vec2(place.x, (place.y - roof) / (1.0 - roof)) * grid).fract() - 0.5;
            let stone = vec3(0.84, 0.78, 0.66)
                + 0.08 * Vec3::from_slice(&latent[2..])
                + 0.03 * smooth(vec3(x, 3.0 * y, 0.0) / 9.0, 0);
            let pane = within.abs() - vec2(0.2 + 0.04 * latent[5], 0.3 + 0.05 * latent[6]);
            match pane.max_element() {
                _ if place.y < roof => vec3(0.35, 0.39, 0.45) + place.y,
                ..0.0 if within.x.abs() > 0.015 => vec3(0.16, 0.22, 0.3) - 0.2 * within.y,
                ..0.04 => Vec3::splat(0.93),
                _ if within.y > 0.44 => stone * 0.75,
                _ => stone,
            }
        })
    }
}

pub(crate) fn shards(put: Put) -> Result {
    for shard in 0..2 {
        let mut members = Vec::new();
        for number in 12 * shard..12 * shard + 12 {
            let (facade, name) = (Facade::new(number), |extension: &str| format!("{number:05}.{extension}"));
            members.push((name("jpg"), files::encoded(&facade.draw(), ImageFormat::Jpeg)?));
            members.push((name("cls"), (facade.floors() - 3).to_string().into()));
            members.push((name("txt"), format!("A house of {} floors.", facade.floors()).into()));
            members.push((name("json"), json!({"floors": facade.floors()}).to_string().into()));
        }
        put(&format!("facades-{shard:03}.tar"), files::tar(&members)?)?;
    }
    Ok(())
}

pub(crate) fn projections(put: Put) -> Result {
    const LAYERS: usize = 12;
    for (seed, name) in
        (50..).zip(["1-Rue_du_Moulin", "8-Avenue_des_Tilleuls", "11-Boulevard_du_Port", "11-Rue_des_Vignes"])
    {
        let target = Facade::new(seed);
        let found = Facade(
            target.0.iter().zip(Facade::new(seed + 100).0).map(|(own, miss)| 0.75 * own + 0.25 * miss).collect(),
        );
        put(&format!("{name}/target.png"), files::encoded(&target.draw(), ImageFormat::Png)?)?;
        put(&format!("{name}/proj.png"), files::encoded(&found.draw(), ImageFormat::Png)?)?;
        put(
            &format!("{name}/projected_w.npz"),
            files::npz(&[("w", &Tensor::from_values(&[1, LAYERS, LATENT], &found.0.repeat(LAYERS)))])?,
        )?;
    }
    Ok(())
}
