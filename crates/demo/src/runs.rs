//! What a few runs of StyleGAN on the house fronts might have left. Nothing is trained: the figures follow a formula.

use glam::{Vec3, vec3};
use image::ImageFormat;
use serde_json::json;

use crate::facades::{Facade, SIDE};
use crate::noise::{hashed, smooth};
use crate::{Put, Result, files};

const GRID: [u32; 2] = [6, 3];
const IMAGES: u32 = 36;
const KIMG_PER_SNAPSHOT: u32 = 200;
const KIMG_PER_TICK: u32 = 8;

/// A run, and the number of one of its snapshots.
type Parent = Option<(usize, u32)>;

/// Each run's gamma, its snapshots, and what it resumes from.
const RUNS: [(f32, u32, Parent); 4] =
    [(10.0, 5, None), (2.0, 5, Some((0, 3))), (0.5, 4, Some((1, 3))), (50.0, 4, Some((0, 3)))];

/// `flaw` runs from 0, for the houses themselves, to 1 for nothing but blots.
fn grid(houses: &[image::RgbImage], flaw: f32) -> Result<Vec<u8>> {
    let picture = files::painted(GRID.map(|count| count * SIDE), |x, y| {
        let blots = |seed: u32, size: f32| smooth(vec3(x, y, 0.0) / size, seed);
        let within = |along: f32, seed: u32| {
            (along % SIDE as f32 + 14.0 * flaw * blots(seed, 17.0)).clamp(0.0, SIDE as f32 - 1.0) as u32
        };
        let house = &houses[(y as u32 / SIDE * GRID[0] + x as u32 / SIDE) as usize];
        let colour = Vec3::from_array(house.get_pixel(within(x, 1), within(y, 2)).0.map(f32::from)) / 255.0;
        colour.lerp(0.5 + 0.4 * vec3(blots(3, 40.0), blots(4, 40.0), blots(5, 40.0)), flaw.powi(2))
    });
    files::encoded(&picture, ImageFormat::Png)
}

pub(crate) fn resumed(put: Put) -> Result {
    let houses = Vec::from_iter((0..IMAGES + GRID[0] * GRID[1]).map(|seed| Facade::new(seed).draw()));
    let image_name = |number: u32| format!("00000/img{number:08}.png");
    for number in 0..IMAGES {
        put(
            &format!("datasets/facades/{}", image_name(number)),
            files::encoded(&houses[number as usize], ImageFormat::Png)?,
        )?;
    }
    let labels =
        Vec::from_iter((0..IMAGES).map(|number| json!([image_name(number), Facade::new(number).floors() - 3])));
    put("datasets/facades/dataset.json", json!({ "labels": labels }).to_string().into())?;

    let (folder, pickle) = (
        |run: usize| format!("runs/{run:05}-facades-gamma{}", RUNS[run].0),
        |kimg: u32| format!("network-snapshot-{kimg:06}.pkl"),
    );
    // How far each run has got at each of its own kimg, from 1 down towards 0.
    let mut starts: Vec<f32> = Vec::new();
    let flaw_at = |start: f32, run: usize, kimg: u32| {
        let floor = 0.1 + 0.2 * (RUNS[run].0 / 1.5).log10().abs();
        floor + (start - floor) * (-(kimg as f32) / 350.0).exp()
    };
    for (run, (gamma, snapshots, parent)) in RUNS.into_iter().enumerate() {
        starts.push(
            parent.map_or(1.0, |(parent, snapshot)| flaw_at(starts[parent], parent, snapshot * KIMG_PER_SNAPSHOT)),
        );
        let (flaw, mut put) = (
            |kimg: u32| flaw_at(starts[run], run, kimg),
            |name: &str, bytes: Vec<u8>| put(&format!("{}/{name}", folder(run)), bytes),
        );
        let time = |kimg: u32| 1.7e9 + 86_400.0 * run as f64 + 21.0 * f64::from(kimg);
        let options = json!({
            "training_set_kwargs": {"path": "datasets/facades", "use_labels": true, "resolution": SIDE},
            "loss_kwargs": {"r1_gamma": gamma},
            "batch_size": if run == 2 { 64 } else { 32 },
            "resume_pkl": parent.map(|(parent, snapshot)| format!("{}/{}", folder(parent), pickle(snapshot * KIMG_PER_SNAPSHOT))),
        });
        put("training_options.json", format!("{options:#}").into())?;
        put("reals.png", grid(&houses, 0.0)?)?;
        let kimgs = (0..snapshots).map(|snapshot| snapshot * KIMG_PER_SNAPSHOT);
        kimgs
            .clone()
            .try_for_each(|kimg| put(&format!("fakes{kimg:06}.png"), grid(&houses[IMAGES as usize..], flaw(kimg))?))?;
        let metric = |kimg: u32| json!({"results": {"fid50k_full": 4.0 + 320.0 * flaw(kimg).powi(2)}, "snapshot_pkl": pickle(kimg), "timestamp": time(kimg)});
        put("metric-fid50k_full.jsonl", files::json_lines(&Vec::from_iter(kimgs.map(metric))))?;
        let tick = |kimg: u32| {
            let noisy = |mean: f32, seed: u32| json!({"num": 512, "mean": mean + 0.05 * hashed(kimg as i32, run as i32, 0, seed), "std": 0.1 + 0.3 * flaw(kimg)});
            json!({
                "Loss/G/loss": noisy(1.0 + 2.0 * flaw(kimg), 0),
                "Loss/D/loss": noisy(1.3 - flaw(kimg), 1),
                "Progress/kimg": {"num": 1, "mean": kimg, "std": 0.0},
                "timestamp": time(kimg),
            })
        };
        put(
            "stats.jsonl",
            files::json_lines(&Vec::from_iter(
                (0..=(snapshots - 1) * KIMG_PER_SNAPSHOT).step_by(KIMG_PER_TICK as usize).map(tick),
            )),
        )?;
    }
    Ok(())
}
