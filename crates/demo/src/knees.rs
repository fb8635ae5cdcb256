//! The knee phantoms as files.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{DType, Tensor};

use crate::{Put, Result, files, scanner};

/// The split, subject and visit of each sample.
const KNEES: [(&str, u32, u32); 6] =
    [("train", 1, 0), ("train", 1, 1), ("train", 2, 0), ("train", 2, 1), ("valid", 3, 0), ("valid", 3, 1)];

/// A browser makes them on one thread while someone waits, so it makes only these.
pub(crate) const IN_BROWSER: &str = "id=train_001_V00,valid_003_V00";

pub(crate) fn pairs(put: Put) -> Result {
    put("dataset.toml", include_str!("knee.toml").into())?;
    for (split, subject, visit) in KNEES.into_iter().step_by(if cfg!(target_arch = "wasm32") { 4 } else { 1 }) {
        let (stem, (image, mask)) =
            (format!("{split}/{split}_{subject:03}_V{visit:02}"), scanner::scan(subject, visit, 1));
        put(&format!("{stem}.im"), files::hdf5(&[("data", &image, false)])?)?;
        put(&format!("{stem}.seg"), files::hdf5(&[("data", &mask, true)])?)?;
    }
    Ok(())
}

pub(crate) fn nifti(put: Put) -> Result {
    const COARSENESS: usize = 2;
    for subject in 4..7 {
        let (image, mask) = scanner::scan(subject, 0, COARSENESS);
        let first_set = |classes: &[u8]| classes.iter().position(|&set| set != 0).map_or(0, |class| class as u8 + 1);
        let ids: Vec<u8> = mask.bytes().chunks(mask.shape()[3]).map(first_set).collect();
        for (kind, volume) in [("images", &image), ("labels", &Tensor::from_values(image.shape(), &ids))] {
            let bytes = nifti_bytes(volume, (scanner::SPACING_MM * COARSENESS as f32).to_array())?;
            put(&format!("{kind}Tr/knee_{subject:03}.nii.gz"), bytes)?;
        }
    }
    Ok(())
}

/// A float32 or uint8 volume as gzipped NIfTI-1. The numbers are the offsets of the header's members.
fn nifti_bytes(volume: &Tensor, spacing_mm: [f32; 3]) -> Result<Vec<u8>> {
    let (size, &[width, height, depth]) = (volume.dtype().size_bytes(), volume.shape()) else {
        unreachable!("it is a volume")
    };
    let mut header = [0; 352];
    let mut put = |offset: usize, bytes: &[u8]| header[offset..][..bytes.len()].copy_from_slice(bytes);
    let shorts = |numbers: &[usize]| Vec::from_iter(numbers.iter().flat_map(|&number| (number as u16).to_le_bytes()));
    put(0, &348u32.to_le_bytes());
    put(40, &shorts(&[3, width, height, depth, 1, 1, 1, 1]));
    put(70, &shorts(&[if volume.dtype() == DType::Float32 { 16 } else { 2 }, 8 * size]));
    put(80, spacing_mm.map(f32::to_le_bytes).as_flattened());
    put(108, &352f32.to_le_bytes());
    put(123, &[2]);
    put(344, b"n+1\0");

    let (mut values, from) = (vec![0; volume.bytes().len()], Layout::row_major(volume.shape()).permuted(&[2, 1, 0]));
    strided::copy(
        size,
        &[depth, height, width],
        (volume.bytes(), &from),
        (&mut values, &Layout::row_major(&[depth, height, width])),
    );
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&[&header[..], &values].concat())?;
    Ok(gzip.finish()?)
}
