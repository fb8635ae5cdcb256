//! Generated datasets to try patchlens on. This is the only crate that knows what a knee or a tomato is.

mod anatomy;
mod facades;
mod files;
mod greenhouse;
mod knees;
mod noise;
mod runs;
mod scanner;
mod slides;
mod tissue;

use std::path::Path;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A hidden file that says that a folder is a demo's, and may be written over.
const MARK: &str = ".patchlens-demo";

/// Takes a file's path within its dataset, and its bytes.
pub type Put<'a> = &'a mut dyn FnMut(&str, Vec<u8>) -> Result;

pub struct Demo {
    pub name: &'static str,
    pub about: &'static str,
    /// The built-in recipe that suits it, with the settings that it needs. Training runs have none.
    pub recipe: &'static [&'static str],
    make: fn(Put) -> Result,
}

const SMALL_PATCHES: &[&str] = &["volume-patches", "shape=32", "position=uniform", "clip=inf"];

/// A dataset of each kind. The first is the one to look at first.
pub const DEMOS: [Demo; 11] = [
    Demo {
        name: "knee",
        about: "MRI volumes and masks",
        recipe: &["volume-patches", "shape=64", "position=uniform"],
        make: knees::pairs,
    },
    Demo { name: "knee-nifti", about: "NIfTI volumes and labels", recipe: SMALL_PATCHES, make: knees::nifti },
    Demo { name: "nuclei", about: "an npz file a sample", recipe: SMALL_PATCHES, make: slides::nuclei },
    Demo { name: "zoom", about: "images with feature maps", recipe: &["feature-maps"], make: slides::zoom },
    Demo { name: "tiles", about: "images with text and tokens", recipe: &["image-tiles"], make: slides::tiles },
    Demo { name: "bags", about: "slides as bags of features", recipe: &["feature-bags"], make: slides::bags },
    Demo {
        name: "patch-rows",
        about: "one HDF5 file, a row a sample",
        recipe: &["image-batches", "size=48"],
        make: slides::rows,
    },
    Demo { name: "stereo", about: "stereo scenes in tar shards", recipe: &["stereo-scenes"], make: greenhouse::scenes },
    Demo { name: "facades", about: "WebDataset shards", recipe: &["image-batches", "size=128"], make: facades::shards },
    Demo {
        name: "projections",
        about: "targets, projections and latents",
        recipe: &["image-batches", "fields.image=target"],
        make: facades::projections,
    },
    Demo { name: "gan", about: "StyleGAN runs and their images", recipe: &[], make: runs::resumed },
];

impl Demo {
    /// The condition that keeps the samples that a browser makes of the demo of this name, unless it makes them all.
    pub fn in_browser(name: &str) -> Option<&'static str> {
        (name == DEMOS[0].name).then_some(knees::IN_BROWSER)
    }

    /// Whether a demo was written, or begun, in this folder.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(MARK).exists()
    }

    pub fn make(&self, put: Put) -> Result {
        (self.make)(put)
    }

    pub fn write(&self, folder: &Path) -> Result {
        let mut put = |key: &str, bytes: Vec<u8>| {
            folder.join(key).parent().map(std::fs::create_dir_all).transpose()?;
            Ok(std::fs::write(folder.join(key), bytes)?)
        };
        put(MARK, self.name.into())?;
        self.make(&mut put)
    }
}
