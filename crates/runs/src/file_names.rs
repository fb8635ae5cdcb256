//! What the files and folders of a StyleGAN run are called, and what their names say. The number in a file's name is
//! its *iteration*: the thousands of real images (kimg) that the run had trained on.

use patchlens_formats::extension;

pub(crate) const OPTIONS_FILE: &str = "training_options.json";
pub(crate) const STATISTICS_FILE: &str = "stats.jsonl";
pub(crate) const LOG_FILE: &str = "log.txt";

/// A run's folder starts with a number of this many digits, as in `00012-stylegan3-r-faces`.
pub(crate) const RUN_NUMBER_DIGITS: usize = 5;

/// The parts of a path that was written on any system, with `/` or `\`.
pub(crate) fn path_parts(path: &str) -> Vec<&str> {
    path.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect()
}

/// The name of the file or folder that a path ends in.
pub(crate) fn last_part(path: &str) -> Option<&str> {
    path_parts(path).pop()
}

/// Whether a folder's name starts with a run's number and a hyphen.
pub(crate) fn is_numbered_folder(name: &str) -> bool {
    let has_hyphen = name.as_bytes().get(RUN_NUMBER_DIGITS) == Some(&b'-');
    has_hyphen && name.bytes().take(RUN_NUMBER_DIGITS).all(|byte| byte.is_ascii_digit())
}

/// The iteration in the path of a snapshot's pickle, such as `runs/network-snapshot-000200.pkl`.
pub(crate) fn snapshot_iteration(path: &str) -> Option<u64> {
    number_in_name(last_part(path)?, "network-snapshot-", &["pkl"])
}

/// The iteration in the name of a grid of generated images, such as `fakes000200.png`.
pub(crate) fn fakes_iteration(name: &str) -> Option<u64> {
    number_in_name(name, "fakes", &["png", "jpg", "jpeg"])
}

/// Whether a file is the grid of real images.
pub(crate) fn is_reals(name: &str) -> bool {
    ["reals.png", "reals.jpg", "reals.jpeg"].contains(&name.to_lowercase().as_str())
}

/// Whether a file holds a metric's results, as `metric-fid50k_full.jsonl` does.
pub(crate) fn is_metrics(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with("metric-") && name.ends_with(".jsonl")
}

pub(crate) fn is_options(name: &str) -> bool {
    name.eq_ignore_ascii_case(OPTIONS_FILE)
}

/// The number between `prefix` and one of `extensions`, in any letter case.
fn number_in_name(name: &str, prefix: &str, extensions: &[&str]) -> Option<u64> {
    let extension = extension(name);
    if !extensions.contains(&extension.as_str()) {
        return None;
    }
    let name = name.to_lowercase();
    let digits = name.strip_prefix(prefix)?.strip_suffix(&extension)?.strip_suffix('.')?;
    digits.parse::<u32>().ok().map(u64::from)
}
