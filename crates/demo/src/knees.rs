//! The two knee demos, which lay simulated MRI scans and their labels out as files: one as HDF5 and one as NIfTI.

use patchlens_compute::Tensor;

use crate::anatomy::Class;
use crate::files::{self, Hdf5Array};
use crate::{FileSink, Result, nifti, scanner};

/// One sample of the HDF5 demo.
struct KneeSample {
    split: &'static str,
    subject: u32,
    visit: u32,
}

const SAMPLES: [KneeSample; 6] = [
    KneeSample { split: "train", subject: 1, visit: 0 },
    KneeSample { split: "train", subject: 1, visit: 1 },
    KneeSample { split: "train", subject: 2, visit: 0 },
    KneeSample { split: "train", subject: 2, visit: 1 },
    KneeSample { split: "valid", subject: 3, visit: 0 },
    KneeSample { split: "valid", subject: 3, visit: 1 },
];

/// A browser makes samples on one thread while someone waits, so it makes only every fourth.
const SAMPLE_STEP: usize = if cfg!(target_arch = "wasm32") { 4 } else { 1 };

/// The condition that selects the samples that a browser makes.
pub(crate) const BROWSER_SUBSET_CONDITION: &str = "id=train_001_V00,valid_003_V00";

/// The `knee` demo: an HDF5 image and an HDF5 one-hot mask for each sample, with a layout that describes them.
pub(crate) fn hdf5_pairs(sink: FileSink) -> Result {
    sink("dataset.toml", include_str!("knee.toml").into())?;
    for KneeSample { split, subject, visit } in SAMPLES.into_iter().step_by(SAMPLE_STEP) {
        let stem = format!("{split}/{split}_{subject:03}_V{visit:02}");
        let scan = scanner::scan(subject, visit, 1);
        sink(&format!("{stem}.im"), files::hdf5(&[Hdf5Array::contiguous("data", scan.image)])?)?;
        sink(&format!("{stem}.seg"), files::hdf5(&[Hdf5Array::compressed("data", scan.mask)])?)?;
    }
    Ok(())
}

/// The `knee-nifti` demo: three more subjects at half the resolution, in the folders `imagesTr` and `labelsTr`.
pub(crate) fn nifti_pairs(sink: FileSink) -> Result {
    const COARSENESS: usize = 2;
    for subject in 4..7 {
        let scan = scanner::scan(subject, 0, COARSENESS);
        let ids: Vec<u8> = scan.mask.bytes().chunks(Class::COUNT).map(label_id).collect();
        let labels = Tensor::from_values(scan.image.shape(), &ids);
        let name = format!("knee_{subject:03}.nii.gz");
        sink(&format!("imagesTr/{name}"), nifti::encode(&scan.image, scan.spacing_mm)?)?;
        sink(&format!("labelsTr/{name}"), nifti::encode(&labels, scan.spacing_mm)?)?;
    }
    Ok(())
}

/// The id of a one-hot voxel: the number, from 1, of its first channel that is set, or 0 for background.
fn label_id(channels: &[u8]) -> u8 {
    match channels.iter().position(|&value| value != 0) {
        Some(channel) => channel as u8 + 1,
        None => 0,
    }
}
