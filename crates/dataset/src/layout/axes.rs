//! Axis letters: checking those that a layout gives, and guessing those that it leaves out.

use crate::{Geometry, Role};

/// An axis of an image that is no longer than this is taken for colour channels.
const MAX_COLOURS: u64 = 4;

/// How many of the letters of `axes` are spatial.
pub(super) fn spatial_rank(axes: &str) -> usize {
    axes.matches(Geometry::is_space).count()
}

/// Fails, with the reason, unless a field of this role may have these axes.
pub(super) fn check_axes(axes: &str, role: Role) -> Result<(), String> {
    let is_allowed =
        |letter: char| if role.is_spatial() { "xyzct".contains(letter) } else { letter.is_ascii_lowercase() };
    if let Some(letter) = axes.chars().find(|&letter| !is_allowed(letter)) {
        Err(format!("`{letter}` is not an axis; write one letter for each, from x, y, z, c (channels) and t (time)"))
    } else if let Some(letter) = axes.chars().find(|&letter| axes.matches(letter).count() > 1) {
        Err(format!("the axis `{letter}` is named twice"))
    } else if role.is_spatial() && spatial_rank(axes) < 2 {
        Err(format!("{} must have at least two of x, y and z; for other numbers use role = \"array\"", role.name()))
    } else {
        Ok(())
    }
}

/// The likeliest letters for the axes of an array of this shape. `None` if a field of this role cannot have that number
/// of axes.
pub fn guess_axes(shape: &[u64], role: Role) -> Option<String> {
    if !role.is_spatial() {
        return Geometry::plain_axes(shape.len());
    }
    let axes = match *shape {
        [_, _] => "yx",
        [_, _, ..=MAX_COLOURS] => "yxc",
        [..=MAX_COLOURS, _, _] => "cyx",
        [_, _, _] => "zyx",
        [first, _, _, last] if first <= last => "czyx",
        [_, _, _, _] => "zyxc",
        [_, _, _, _, _] => "tczyx",
        _ => return None,
    };
    Some(axes.to_owned())
}

/// Whether these numbers can be the size of a voxel.
pub(super) fn is_valid_spacing(spacing: &[f64]) -> bool {
    spacing.iter().all(|size| size.is_finite() && *size > 0.0)
}
