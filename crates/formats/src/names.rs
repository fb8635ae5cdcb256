//! Small helpers for the names of files and arrays, and for the way that messages write them.

use std::cmp::Ordering;

/// A shape as people write it: `384×384×160`.
pub fn shape_text<T: ToString>(shape: &[T]) -> String {
    if shape.is_empty() {
        return "scalar".into();
    }
    let lengths: Vec<String> = shape.iter().map(T::to_string).collect();
    lengths.join("×")
}

/// What follows the last dot of a file's name, in lower case. It is empty if the name has no dot.
pub fn extension(name: &str) -> String {
    match name.rsplit_once('.') {
        Some((_, extension)) if !extension.contains('/') => extension.to_lowercase(),
        _ => String::new(),
    }
}

/// The order of files and of samples' ids: `a2` comes before `a10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    // Keys often share long folders. The start that both have decides nothing, except for a number that it ends in.
    let shared_len = a.bytes().zip(b.bytes()).take_while(|(left, right)| left == right).count();
    let is_boundary = |byte: &u8| byte.is_ascii() && !byte.is_ascii_digit();
    let start = a.as_bytes()[..shared_len].iter().rposition(is_boundary).map_or(0, |position| position + 1);
    natord::compare(&a[start..], &b[start..]).then_with(|| a.cmp(b))
}

/// The folder that a key lies in. It ends with `/`, or is empty for the top of the source.
pub(crate) fn folder_of(key: &str) -> &str {
    match key.rfind('/') {
        Some(slash) => &key[..=slash],
        None => "",
    }
}

/// The last part of a key, after its folder.
pub(crate) fn file_name_of(key: &str) -> &str {
    &key[folder_of(key).len()..]
}

/// The path of the member `name` of a group within a file. The root group's path is empty.
pub(crate) fn member_path(group: &str, name: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{group}/{name}") }
}

/// What messages call the array or group at `path` within a file: `scene.h5: /left/rgb`.
pub(crate) fn display_path(file_name: &str, path: &str) -> String {
    if path.is_empty() { file_name.into() } else { format!("{file_name}: /{path}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_in_a_folder_makes_no_extension() {
        assert_eq!(extension("scans/knee.NII.GZ"), "gz");
        assert_eq!(extension("v1.2/README"), "");
    }

    #[test]
    fn a_shared_start_changes_no_order() {
        let parts = ["", "0", "1", "09", "10", " ", "a", "/", "é", "è"];
        let pairs = parts.iter().flat_map(|first| parts.map(|second| format!("{first}{second}")));
        let names: Vec<String> = pairs.flat_map(|pair| ["", "2", "b"].map(|last| format!("{pair}{last}"))).collect();
        for a in &names {
            for b in &names {
                assert_eq!(natural_order(a, b), natord::compare(a, b).then_with(|| a.cmp(b)), "{a} and {b}");
            }
        }
    }

    #[test]
    fn a_key_is_its_folder_and_its_file_name() {
        assert_eq!([folder_of("a/b/c.h5"), file_name_of("a/b/c.h5")], ["a/b/", "c.h5"]);
        assert_eq!([folder_of("c.h5"), file_name_of("c.h5")], ["", "c.h5"]);
    }
}
