//! Generated datasets to try patchlens on. This is the only crate that knows what a knee or a tomato is.

mod anatomy;
mod facades;
mod files;
mod greenhouse;
mod knees;
mod noise;
mod scanner;
mod slides;
mod tissue;

use std::path::Path;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A hidden file that says that a folder is a demo's, and may be written over.
const MARK: &str = ".patchlens-demo";

pub struct Demo {
    pub name: &'static str,
    pub about: &'static str,
    /// The built-in recipe that suits it, with the settings that it needs.
    pub recipe: &'static [&'static str],
    write: fn(&Path) -> Result,
}

const SMALL_PATCHES: &[&str] = &["volume-patches", "shape=32", "position=uniform", "clip=inf"];

/// A dataset of each kind. The first is the one to look at first.
pub const DEMOS: [Demo; 10] = [
    Demo {
        name: "knee",
        about: "MRI volumes and masks",
        recipe: &["volume-patches", "shape=64", "position=uniform"],
        write: knees::pairs,
    },
    Demo { name: "knee-nifti", about: "NIfTI volumes and labels", recipe: SMALL_PATCHES, write: knees::nifti },
    Demo { name: "nuclei", about: "an npz file a sample", recipe: SMALL_PATCHES, write: slides::nuclei },
    Demo { name: "zoom", about: "images with feature maps", recipe: &["feature-maps"], write: slides::zoom },
    Demo { name: "tiles", about: "images with text and tokens", recipe: &["image-tiles"], write: slides::tiles },
    Demo { name: "bags", about: "slides as bags of features", recipe: &["feature-bags"], write: slides::bags },
    Demo {
        name: "patch-rows",
        about: "one HDF5 file, a row a sample",
        recipe: &["image-batches", "size=48"],
        write: slides::rows,
    },
    Demo {
        name: "stereo",
        about: "stereo scenes in tar shards",
        recipe: &["stereo-scenes"],
        write: greenhouse::scenes,
    },
    Demo {
        name: "facades",
        about: "WebDataset shards",
        recipe: &["image-batches", "size=128"],
        write: facades::shards,
    },
    Demo {
        name: "projections",
        about: "targets, projections and latents",
        recipe: &["image-batches", "fields.image=target"],
        write: facades::projections,
    },
];

impl Demo {
    /// Whether a demo was written, or begun, in this folder.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(MARK).exists()
    }

    pub fn write(&self, folder: &Path) -> Result {
        files::write(&folder.join(MARK), self.name)?;
        (self.write)(folder)
    }
}
