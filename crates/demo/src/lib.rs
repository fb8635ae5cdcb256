//! Generated datasets to try patchlens on. This is the only crate that knows what a knee is.

mod anatomy;
mod noise;
mod scanner;

use std::fs;
use std::io;
use std::path::Path;

use patchlens_pack::libhdf5;

const LAYOUT: &str = include_str!("knee.toml");

/// The split, subject and visit of each sample.
const KNEES: [(&str, u32, u32); 6] =
    [("train", 1, 0), ("train", 1, 1), ("train", 2, 0), ("train", 2, 1), ("valid", 3, 0), ("valid", 3, 1)];
pub const KNEE_SAMPLES: usize = KNEES.len();

/// Whether [`knees`] wrote, or began to write, this folder.
pub fn is_generated(folder: &Path) -> bool {
    fs::read_to_string(folder.join("dataset.toml")).is_ok_and(|layout| layout == LAYOUT)
}

/// Writes phantoms of knee MRI as `.im` and `.seg` pairs, calling `progress` after each.
pub fn knees(folder: &Path, mut progress: impl FnMut()) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("dataset.toml"), LAYOUT)?;
    for (split, subject, visit) in KNEES {
        fs::create_dir_all(folder.join(split))?;
        let stem = folder.join(format!("{split}/{split}_{subject:03}_V{visit:02}"));
        let (image, mask) = scanner::scan(subject, visit);
        libhdf5::write::<f32>(&stem.with_extension("im"), "data", &image, false).map_err(io::Error::other)?;
        libhdf5::write::<u8>(&stem.with_extension("seg"), "data", &mask, true).map_err(io::Error::other)?;
        progress();
    }
    Ok(())
}
