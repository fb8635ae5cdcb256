//! Decides which requests to make for the byte ranges that readers want: few enough to be quick, and small enough to
//! run concurrently.

use std::ops::Range;

/// Ranges this near to each other are fetched as one.
const MAX_GAP_BYTES: u64 = 32 << 10;

/// The size limit for merging nearby ranges into one, and for joining separate ranges in one request. It keeps requests
/// small enough to run concurrently.
const MAX_REQUEST_BYTES: u64 = 4 << 20;

/// The most ranges in one request, for a file that takes several at once.
const MAX_JOINED_RANGES: usize = 256;

/// The least that is fetched for a read that was not planned.
pub const MIN_READ_AHEAD_BYTES: u64 = 32 << 10;

/// The fetch for such a read starts at a multiple of this.
const READ_AHEAD_ALIGNMENT: u64 = 4096;

/// A sentinel range that means the entire file, whatever its size.
pub const WHOLE_FILE: Range<u64> = 0..u64::MAX;

/// A file that is fetched by ranges.
pub trait RangedFile {
    /// The file's unique identifier.
    fn url(&self) -> &str;

    /// Whether one request can bring several ranges, as with a dropped file or `patchlens view`.
    fn joins_ranges(&self) -> bool;
}

/// Bytes that a reader wants.
pub struct FileRange<'a, File> {
    pub file: &'a File,
    pub range: Range<u64>,
}

/// One request to make. It has several ranges only if the file joins them.
pub struct RangeRequest<'a, File> {
    pub file: &'a File,
    pub ranges: Vec<Range<u64>>,
}

/// The requests that bring all of `wanted`.
pub fn plan_requests<File: RangedFile>(wanted: Vec<FileRange<'_, File>>) -> Vec<RangeRequest<'_, File>> {
    let mut requests: Vec<RangeRequest<File>> = Vec::new();
    let mut last_request_bytes = 0u64;
    for FileRange { file, range } in merge_neighbours(wanted) {
        let range_bytes = range.end - range.start;
        let joined_bytes = last_request_bytes.saturating_add(range_bytes);
        if let Some(last) = requests.last_mut()
            && last.file.joins_ranges()
            && last.file.url() == file.url()
            && joined_bytes <= MAX_REQUEST_BYTES
            && last.ranges.len() < MAX_JOINED_RANGES
        {
            last.ranges.push(range);
            last_request_bytes = joined_bytes;
        } else {
            requests.push(RangeRequest { file, ranges: vec![range] });
            last_request_bytes = range_bytes;
        }
    }
    requests
}

/// Sorts ranges by file and start, and makes one range of those that overlap or lie near each other.
fn merge_neighbours<File: RangedFile>(mut wanted: Vec<FileRange<'_, File>>) -> Vec<FileRange<'_, File>> {
    wanted.sort_by(|a, b| a.file.url().cmp(b.file.url()).then(a.range.start.cmp(&b.range.start)));
    let mut merged: Vec<FileRange<File>> = Vec::new();
    for next in wanted {
        if let Some(last) = merged.last_mut()
            && last.file.url() == next.file.url()
            && can_absorb(&last.range, &next.range)
        {
            last.range.end = last.range.end.max(next.range.end);
        } else {
            merged.push(next);
        }
    }
    merged
}

/// Whether `range` should grow to cover `next`, which starts no earlier.
fn can_absorb(range: &Range<u64>, next: &Range<u64>) -> bool {
    let is_covered = next.end <= range.end;
    let is_near = next.start <= range.end.saturating_add(MAX_GAP_BYTES);
    let stays_small = next.end.saturating_sub(range.start) <= MAX_REQUEST_BYTES;
    is_covered || (is_near && stays_small)
}

/// The range to fetch for a read that was not planned. It is also stored in `last`. While a file is read from start to
/// end, each fetch is twice as long as the last.
pub(super) fn read_ahead(last: &mut Range<u64>, wanted: &Range<u64>) -> Range<u64> {
    if *wanted == WHOLE_FILE {
        return WHOLE_FILE;
    }
    let is_sequential = !last.is_empty() && (last.start..last.end + MIN_READ_AHEAD_BYTES).contains(&wanted.start);
    let len = if is_sequential { (2 * (last.end - last.start)).min(MAX_REQUEST_BYTES) } else { MIN_READ_AHEAD_BYTES };
    let start = wanted.start / READ_AHEAD_ALIGNMENT * READ_AHEAD_ALIGNMENT;
    *last = start..wanted.end.max(start.saturating_add(len));
    last.clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1_000_000;

    impl RangedFile for &str {
        fn url(&self) -> &str {
            self
        }

        fn joins_ranges(&self) -> bool {
            self.starts_with("joining")
        }
    }

    fn planned(wanted: &[(&str, Range<u64>)]) -> Vec<String> {
        let wanted = wanted.iter().map(|(file, range)| FileRange { file, range: range.clone() }).collect();
        plan_requests(wanted).iter().map(|request| format!("{} {:?}", request.file, request.ranges)).collect()
    }

    #[test]
    fn near_ranges_of_one_file_become_one() {
        let wanted = [("b", 0..5), ("a", 900..1000), ("a", 0..10), ("a", MB..MB + 1)];
        assert_eq!(planned(&wanted), ["a [0..1000]", "a [1000000..1000001]", "b [0..5]"]);
    }

    #[test]
    fn a_request_grows_past_the_limit_only_for_a_single_range() {
        assert_eq!(planned(&[("a", 0..3 * MB), ("a", 3 * MB..6 * MB)]), ["a [0..3000000]", "a [3000000..6000000]"]);
        assert_eq!(planned(&[("a", 0..9 * MB), ("a", 7 * MB..8 * MB)]), ["a [0..9000000]"]);
    }

    #[test]
    fn far_ranges_share_a_request_where_the_file_allows_it() {
        let wanted = [("joining", 0..8), ("joining", MB..MB + 8), ("joining too", 0..8)];
        assert_eq!(planned(&wanted), ["joining [0..8, 1000000..1000008]", "joining too [0..8]"]);

        let many = Vec::from_iter((0..=MAX_JOINED_RANGES as u64).map(|n| ("joining", n * MB..n * MB + 1)));
        assert_eq!(planned(&many)[1], "joining [256000000..256000001]");
    }

    #[test]
    fn reading_on_doubles_the_fetch_and_a_jump_resets_it() {
        let mut last = 0..0;
        assert_eq!(read_ahead(&mut last, &(10..20)), 0..32_768);
        assert_eq!(read_ahead(&mut last, &(32_768..32_800)), 32_768..98_304);
        assert_eq!(read_ahead(&mut last, &(409_601..409_602)), 409_600..442_368);
    }
}
