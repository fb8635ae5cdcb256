//! Opens an HDF5 dataset for reading, and presents a dataset of numbers as an [`Array`].

use std::sync::Arc;

use patchlens_formats::hdf5::Storage;
use patchlens_formats::{Array, ArrayInfo, Error, Folder, Region, Result, Source};

use super::dataset::Dataset;
use super::ffi::Hdf5Result;
use super::folder::Object;

/// Which implementation decodes a dataset of numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decoder {
    /// Our own code wherever it can, as it runs on every core.
    Fastest,
    /// libhdf5 wherever it can, so that a check is independent of the decoder that packed the data.
    Libhdf5,
}

impl Dataset {
    /// Opens a dataset. It fails unless every value can be read, as far as metadata can tell.
    pub(crate) fn open(object: Object) -> Hdf5Result<Self> {
        let dataset = Self::from_object(object, 0)?;
        dataset.verify_sources(0)?;
        // A filter that libhdf5 lacks does not matter if our own code can decode the dataset.
        if dataset.unavailable_filter().is_some() && dataset.direct_storage()?.is_none() {
            dataset.require_filters()?;
        }
        Ok(dataset)
    }

    /// The dataset as an array, which messages call `display_path`. It fails unless the elements are numbers.
    pub(crate) fn array(self: &Arc<Self>, display_path: String, decoder: Decoder) -> Result<Arc<dyn Array>> {
        let unsupported = |cause: String| Error::unsupported(&display_path, cause);
        let dtype = self.datatype.dtype().map_err(|what| unsupported(format!("it holds {what}, not numbers")))?;
        let prefers_direct = decoder == Decoder::Fastest || self.unavailable_filter().is_some();
        let direct = if prefers_direct { self.direct_storage().map_err(unsupported)? } else { None };
        let storage = direct.unwrap_or_else(|| self.storage_through_libhdf5(display_path.clone()));

        let file = &self.object.location.file;
        let blob = Folder::open(file)?.open(&file.file_name().unwrap_or_default().to_string_lossy())?;
        storage.into_array(display_path, blob, ArrayInfo::unchunked(self.shape.clone(), dtype))
    }

    fn storage_through_libhdf5(self: &Arc<Self>, display_path: String) -> Storage {
        let dataset = self.clone();
        let read = move |region: &Region| {
            let values = dataset.read(region).map_err(|cause| Error::damaged(&display_path, cause))?;
            Ok(values.bytes)
        };
        Storage::Indirect { chunk_shape: self.chunk_shape.clone(), read: Box::new(read) }
    }
}
