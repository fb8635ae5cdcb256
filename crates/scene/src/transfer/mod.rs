//! The logic of fetching files by byte ranges, without the fetching itself: which requests to make, what a server's
//! response means, and the cache that the bytes go to. The worker joins these to the browser's APIs.

mod byte_cache;
mod http;
mod requests;

pub use byte_cache::{ByteCache, CacheSnapshot, CachedBytes, CachedSpan, copy_spans};
pub use http::{FetchError, Fetched, RETRY_WAITS_MILLISECONDS, ResponseHead, ServerTraits, range_header};
pub use requests::{FileRange, MIN_READ_AHEAD_BYTES, RangeRequest, RangedFile, WHOLE_FILE, plan_requests};
