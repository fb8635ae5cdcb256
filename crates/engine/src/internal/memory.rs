//! Turns a lack of memory into an error, which is no sample's fault: the same sample may fit at another time.

use patchlens_compute::catch_out_of_memory;

use crate::Error;

/// Does `work`, which fails instead of ending the process if the system refuses it memory for an array.
pub fn within_memory<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_out_of_memory(work).unwrap_or_else(|refusal| {
        let advice = "use smaller arrays or batches, or fewer threads, or allow the process more memory";
        Err(Error::other(format!("{refusal}; {advice}")).into())
    })
}
