//! How serde writes and reads a cell's list of numbers: as its dtype, its shape and its bytes.

use patchlens_compute::{DType, Tensor};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(super) fn serialize<S: Serializer>(list: &Tensor, serializer: S) -> Result<S::Ok, S::Error> {
    (list.dtype(), list.shape(), list.bytes()).serialize(serializer)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Tensor>, D::Error> {
    let (dtype, shape, bytes): (DType, Vec<usize>, Vec<u8>) = Deserialize::deserialize(deserializer)?;
    let size_bytes = shape.iter().try_fold(dtype.size_bytes(), |size, &len| size.checked_mul(len));
    if size_bytes != Some(bytes.len()) {
        return Err(D::Error::custom("the list does not fill its shape"));
    }
    Ok(Box::new(Tensor::from_bytes(dtype, &shape, &bytes)))
}
