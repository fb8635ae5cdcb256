//! The `gan` demo: the folders that a few StyleGAN training runs on pictures of house fronts might have left, some of
//! them resumed from another's snapshot.
//!
//! Nothing is trained. A formula gives each run's *distortion* over time, from 1 for nothing but blots down towards 0
//! for perfect houses. The run's pictures, losses and metrics all follow from that. As in StyleGAN, progress is counted
//! in *kimg*: thousands of images seen.

use glam::{Vec3, vec3};
use image::RgbImage;
use serde_json::{Value, json};

use crate::facades::{Facade, SIDE};
use crate::noise::{smooth_noise, white_noise};
use crate::{FileSink, Result, files};

const DATASET_FOLDER: &str = "datasets/facades";
const DATASET_IMAGES: u32 = 36;

/// The houses across and down in a picture of samples.
const GRID_COLUMNS: u32 = 6;
const GRID_ROWS: u32 = 3;

const KIMG_PER_SNAPSHOT: u32 = 200;
/// A tick is one line of a run's statistics.
const KIMG_PER_TICK: usize = 8;

// The runs' timestamps, in seconds since 1970. Each run starts a day after the one before.
const FIRST_START_TIME: f64 = 1.7e9;
const SECONDS_PER_DAY: f64 = 86_400.0;
const SECONDS_PER_KIMG: f64 = 21.0;

/// One simulated training run.
struct DemoRun {
    /// The run's index in [`RUNS`], with which its folder's name begins.
    number: usize,
    /// The weight of the R1 regularisation, which is what the runs compare.
    gamma: f32,
    batch_size: u32,
    snapshot_count: u32,
    resumed_from: Option<ParentSnapshot>,
}

/// The snapshot of an earlier run from which a run resumes.
struct ParentSnapshot {
    run: usize,
    kimg: u32,
}

const RUNS: [DemoRun; 4] = [
    DemoRun { number: 0, gamma: 10.0, batch_size: 32, snapshot_count: 5, resumed_from: None },
    DemoRun { number: 1, gamma: 2.0, batch_size: 32, snapshot_count: 5, resumed_from: fourth_snapshot_of(0) },
    DemoRun { number: 2, gamma: 0.5, batch_size: 64, snapshot_count: 4, resumed_from: fourth_snapshot_of(1) },
    DemoRun { number: 3, gamma: 50.0, batch_size: 32, snapshot_count: 4, resumed_from: fourth_snapshot_of(0) },
];

const fn fourth_snapshot_of(run: usize) -> Option<ParentSnapshot> {
    Some(ParentSnapshot { run, kimg: 3 * KIMG_PER_SNAPSHOT })
}

/// Makes the training set, and then each run's folder.
pub(crate) fn training_runs(sink: FileSink) -> Result {
    let house_count = DATASET_IMAGES + GRID_COLUMNS * GRID_ROWS;
    let houses: Vec<RgbImage> = (0..house_count).map(|seed| Facade::new(seed).draw()).collect();
    let (real_houses, generated_houses) = houses.split_at(DATASET_IMAGES as usize);
    write_dataset(sink, real_houses)?;
    for run in &RUNS {
        run.write(sink, real_houses, generated_houses)?;
    }
    Ok(())
}

/// Writes the training set as StyleGAN's dataset tool does. The index of each of `houses` is its seed.
fn write_dataset(sink: FileSink, houses: &[RgbImage]) -> Result {
    let mut labels = Vec::new();
    for (seed, house) in (0..).zip(houses) {
        let name = format!("00000/img{seed:08}.png");
        sink(&format!("{DATASET_FOLDER}/{name}"), files::png(house)?)?;
        labels.push(json!([name, Facade::new(seed).class()]));
    }
    sink(&format!("{DATASET_FOLDER}/dataset.json"), json!({ "labels": labels }).to_string().into())
}

impl DemoRun {
    fn folder(&self) -> String {
        format!("runs/{:05}-facades-gamma{}", self.number, self.gamma)
    }

    /// The distortion after `kimg` of this run's own training. It decays from where the parent left off towards a
    /// limit, which is lowest for a gamma of 1.5.
    fn distortion(&self, kimg: u32) -> f32 {
        let start = match &self.resumed_from {
            Some(parent) => RUNS[parent.run].distortion(parent.kimg),
            None => 1.0,
        };
        let limit = 0.1 + 0.2 * (self.gamma / 1.5).log10().abs();
        limit + (start - limit) * (-(kimg as f32) / 350.0).exp()
    }

    fn timestamp(&self, kimg: u32) -> f64 {
        FIRST_START_TIME + SECONDS_PER_DAY * self.number as f64 + SECONDS_PER_KIMG * f64::from(kimg)
    }

    /// Writes the run's folder. The snapshots' pickles are named in its files, but are not made.
    fn write(&self, sink: FileSink, real_houses: &[RgbImage], generated_houses: &[RgbImage]) -> Result {
        let folder = self.folder();
        sink(&format!("{folder}/training_options.json"), format!("{:#}", self.training_options()).into())?;
        sink(&format!("{folder}/reals.png"), files::png(&sample_grid(real_houses, 0.0))?)?;

        let mut metrics = Vec::new();
        for snapshot in 0..self.snapshot_count {
            let kimg = snapshot * KIMG_PER_SNAPSHOT;
            let fakes = sample_grid(generated_houses, self.distortion(kimg));
            sink(&format!("{folder}/fakes{kimg:06}.png"), files::png(&fakes)?)?;
            metrics.push(self.metric_row(kimg));
        }
        sink(&format!("{folder}/metric-fid50k_full.jsonl"), files::json_lines(&metrics))?;

        let last_kimg = (self.snapshot_count - 1) * KIMG_PER_SNAPSHOT;
        let ticks: Vec<Value> = (0..=last_kimg).step_by(KIMG_PER_TICK).map(|kimg| self.statistics_row(kimg)).collect();
        sink(&format!("{folder}/stats.jsonl"), files::json_lines(&ticks))
    }

    fn training_options(&self) -> Value {
        let path_of = |parent: &ParentSnapshot| format!("{}/{}", RUNS[parent.run].folder(), pickle_name(parent.kimg));
        json!({
            "training_set_kwargs": {"path": DATASET_FOLDER, "use_labels": true, "resolution": SIDE},
            "loss_kwargs": {"r1_gamma": self.gamma},
            "batch_size": self.batch_size,
            "resume_pkl": self.resumed_from.as_ref().map(path_of),
        })
    }

    /// The line that gives the FID, a measure of image quality, of the snapshot at `kimg`.
    fn metric_row(&self, kimg: u32) -> Value {
        let fid = 4.0 + 320.0 * self.distortion(kimg).powi(2);
        json!({"results": {"fid50k_full": fid}, "snapshot_pkl": pickle_name(kimg), "timestamp": self.timestamp(kimg)})
    }

    /// The line that gives the losses of the generator and the discriminator at `kimg`.
    fn statistics_row(&self, kimg: u32) -> Value {
        let distortion = self.distortion(kimg);
        let noisy_loss = |mean: f32, seed: u32| {
            let noise = white_noise(kimg as i32, self.number as i32, 0, seed);
            json!({"num": 512, "mean": mean + 0.05 * noise, "std": 0.1 + 0.3 * distortion})
        };
        json!({
            "Loss/G/loss": noisy_loss(1.0 + 2.0 * distortion, 0),
            "Loss/D/loss": noisy_loss(1.3 - distortion, 1),
            "Progress/kimg": {"num": 1, "mean": kimg, "std": 0.0},
            "timestamp": self.timestamp(kimg),
        })
    }
}

fn pickle_name(kimg: u32) -> String {
    format!("network-snapshot-{kimg:06}.pkl")
}

/// A picture of as many of `houses` as fill the grid. The higher `distortion` is, the more they are warped and covered
/// with blots of colour.
fn sample_grid(houses: &[RgbImage], distortion: f32) -> RgbImage {
    files::paint_image([GRID_COLUMNS * SIDE, GRID_ROWS * SIDE], |x, y| {
        let noise = |seed: u32, size: f32| smooth_noise(vec3(x, y, 0.0) / size, seed);
        let warped_within_house = |coordinate: f32, seed: u32| {
            let warped = coordinate % SIDE as f32 + 14.0 * distortion * noise(seed, 17.0);
            warped.clamp(0.0, SIDE as f32 - 1.0) as u32
        };
        let column = x as u32 / SIDE;
        let row = y as u32 / SIDE;
        let house = &houses[(row * GRID_COLUMNS + column) as usize];
        let pixel = house.get_pixel(warped_within_house(x, 1), warped_within_house(y, 2));
        let house_colour = Vec3::from_array(pixel.0.map(f32::from)) / 255.0;
        let blot_colour = 0.5 + 0.4 * vec3(noise(3, 40.0), noise(4, 40.0), noise(5, 40.0));
        house_colour.lerp(blot_colour, distortion.powi(2))
    })
}
