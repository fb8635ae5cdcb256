//! Undoing the Fletcher-32 filter, which appends a checksum to each chunk.

use hdf5_reader::checksum::fletcher32;

/// The chunk without its checksum, or `None` if that is wrong.
pub(super) fn undo(bytes: &[u8]) -> Option<Vec<u8>> {
    let (content, stored) = bytes.split_last_chunk()?;
    let checksum = fletcher32(content).to_le_bytes();
    // Before its release 1.6.3, HDF5 swapped the bytes of each half on little-endian computers.
    let old_checksum = [checksum[1], checksum[0], checksum[3], checksum[2]];
    if ![checksum, old_checksum].contains(stored) {
        return None;
    }
    let mut copy = patchlens_compute::reserved(content.len());
    copy.extend_from_slice(content);
    Some(copy)
}
