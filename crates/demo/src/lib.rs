//! Generated datasets to try patchlens on, one of each kind that it reads. The command writes them to a folder, and the
//! viewer's worker makes them in memory. Nothing is downloaded: every file is computed from a few seeds.
//!
//! This is the only crate that knows what a knee or a tomato is.

mod anatomy;
mod distance;
mod facades;
mod files;
mod greenhouse;
mod knees;
mod nifti;
mod noise;
mod runs;
mod scanner;
mod section;
mod slides;

use std::path::Path;

/// The result of making a demo. An error comes from an encoder, or from the [`FileSink`].
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Receives each file of a demo as it is made: its path within the dataset, and its bytes.
pub type FileSink<'a> = &'a mut dyn FnMut(&str, Vec<u8>) -> Result;

/// A hidden file that says that a folder holds a demo, and so may be written over.
const MARKER_FILE: &str = ".patchlens-demo";

/// A dataset that can be generated.
pub struct Demo {
    /// The name of the demo's folder, and of the demo in the viewer's links.
    pub name: &'static str,
    /// A few words on what the dataset holds.
    pub description: &'static str,
    /// The name of the built-in recipe that suits the dataset, and then the settings that it needs. This is empty for
    /// training runs, which are not samples.
    pub recipe: &'static [&'static str],
    generate: fn(FileSink) -> Result,
}

const SMALL_PATCHES: &[&str] = &["volume-patches", "shape=32", "position=uniform", "clip=inf"];

/// Every demo. The first is the one to show when none is named.
pub const DEMOS: [Demo; 11] = [
    Demo {
        name: "knee",
        description: "MRI volumes and masks",
        recipe: &["volume-patches", "shape=64", "position=uniform"],
        generate: knees::hdf5_pairs,
    },
    Demo {
        name: "knee-nifti",
        description: "NIfTI volumes and labels",
        recipe: SMALL_PATCHES,
        generate: knees::nifti_pairs,
    },
    Demo { name: "nuclei", description: "an npz file a sample", recipe: SMALL_PATCHES, generate: slides::nuclei },
    Demo {
        name: "zoom",
        description: "images with feature maps",
        recipe: &["feature-maps"],
        generate: slides::zoom_levels,
    },
    Demo {
        name: "tiles",
        description: "images with text and tokens",
        recipe: &["image-tiles"],
        generate: slides::captioned_images,
    },
    Demo {
        name: "bags",
        description: "slides as bags of features",
        recipe: &["feature-bags"],
        generate: slides::feature_bags,
    },
    Demo {
        name: "patch-rows",
        description: "one HDF5 file, a row a sample",
        recipe: &["image-batches", "size=48"],
        generate: slides::patch_rows,
    },
    Demo {
        name: "stereo",
        description: "stereo scenes in tar shards",
        recipe: &["stereo-scenes"],
        generate: greenhouse::stereo_scenes,
    },
    Demo {
        name: "facades",
        description: "WebDataset shards",
        recipe: &["image-batches", "size=128"],
        generate: facades::webdataset_shards,
    },
    Demo {
        name: "projections",
        description: "targets, projections and latents",
        recipe: &["image-batches", "fields.image=target"],
        generate: facades::projections,
    },
    Demo { name: "gan", description: "StyleGAN runs and their images", recipe: &[], generate: runs::training_runs },
];

impl Demo {
    /// If a browser makes only some samples of the demo called `name`, the condition that selects those same samples
    /// from the whole demo.
    pub fn browser_subset_condition(name: &str) -> Option<&'static str> {
        let knee_demo = &DEMOS[0];
        if name == knee_demo.name { Some(knees::BROWSER_SUBSET_CONDITION) } else { None }
    }

    /// Whether a demo was written, or begun, in `folder`.
    pub fn is_demo_folder(folder: &Path) -> bool {
        folder.join(MARKER_FILE).exists()
    }

    /// Generates the dataset, and hands each of its files to `sink`.
    pub fn make(&self, sink: FileSink) -> Result {
        (self.generate)(sink)
    }

    /// Generates the dataset as files in `folder`, which is created if need be.
    pub fn write(&self, folder: &Path) -> Result {
        let mut write_file = |relative_path: &str, bytes: Vec<u8>| {
            let path = folder.join(relative_path);
            if let Some(parent) = path.parent() {
                std::fs::create_dir_all(parent)?;
            }
            std::fs::write(path, bytes)?;
            Ok(())
        };
        write_file(MARKER_FILE, self.name.into())?;
        self.make(&mut write_file)
    }
}
