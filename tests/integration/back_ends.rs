//! The browser's HDF5 reader against libhdf5's own decoding. `HDF5_FOLDER` names other files to try than the fixtures.

use std::sync::Arc;

use patchlens_formats::hdf5::{Dataset, File, MemberKind, leaves, reader};
use patchlens_formats::{Blob, Folder, Region, Result, Source, read_region};
use patchlens_pack::libhdf5;

/// Of a larger dataset, a box at its far corner is compared.
const MAX_LEN: u64 = 1 << 24;

fn values(file: &dyn File, path: &str) -> Result<(Vec<u64>, patchlens_compute::DType, Vec<u8>)> {
    let array = file.array(path)?;
    let (info, mut region) = (array.info(), Region::whole(&array.info().shape));
    while region.len() > MAX_LEN {
        let longest = (0..region.shape.len()).max_by_key(|&axis| region.shape[axis]).unwrap();
        region.start[longest] += region.shape[longest] / 2;
        region.shape[longest] -= region.shape[longest] / 2;
    }
    Ok((info.shape.clone(), info.dtype, read_region(&*array, &region)?.bytes().to_vec()))
}

#[test]
fn no_value_differs_and_nearly_every_dataset_opens() {
    let folder = Folder::open(&std::env::var_os("HDF5_FOLDER").map_or_else(|| crate::fixture(""), Into::into)).unwrap();
    let blobs = folder.keys().unwrap().into_iter().map(|key| folder.open(&key).unwrap());
    let (mut equal, mut refused, mut different) = (0, Vec::new(), Vec::new());
    for blob in blobs.filter(|blob: &Arc<dyn Blob>| patchlens_pack::tree::is_hdf5(&**blob)) {
        let (Ok(theirs), ours) = (libhdf5::open_plainly(blob.clone()), reader::open(blob.clone())) else { continue };
        for (path, _) in
            leaves(&*theirs).unwrap_or_default().into_iter().filter(|(_, kind)| *kind == MemberKind::Dataset)
        {
            let (Ok(Dataset { dtype: Ok(_), .. }), Ok(expected)) = (theirs.dataset(&path), values(&*theirs, &path))
            else {
                continue;
            };
            match ours
                .as_ref()
                .map_err(ToString::to_string)
                .and_then(|ours| values(&**ours, &path).map_err(|error| error.to_string()))
            {
                Ok(found) if found == expected => equal += 1,
                Ok(_) => different.push(format!("{}: /{path}", blob.name())),
                Err(message) => refused.push(message),
            }
        }
    }
    println!("{}\n{equal} equal, {} refused, {} different", refused.join("\n"), refused.len(), different.len());
    assert_eq!(different, [""; 0]);
    assert!(equal > 0 && equal >= 19 * refused.len());
}
