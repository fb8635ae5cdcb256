//! Laying an array of labels over the image that the Files tab shows, by working out which of their axes correspond.

use patchlens_protocol::{ArrayDescription, ArraySlice};

use crate::array_view::{FIXED, Mode, choose_slice};

/// Limits on the backtracking search that matches axes: the most axes that labels may have, and the most candidates to
/// try for each axis.
const MAX_RANK: usize = 12;
const MAX_CANDIDATES: usize = 3;

/// The slice of the labels that lies over the image's slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Overlay {
    pub slice: ArraySlice,
    /// Whether the labels have another size than the image, and are stretched to fit.
    pub is_stretched: bool,
}

/// One axis of the image's slice.
#[derive(Clone, Copy)]
struct ImageAxis {
    letter: char,
    len: u64,
    index: u64,
}

/// What one axis of the labels is taken to be.
#[derive(Clone, Copy)]
struct AxisMatch {
    letter: char,
    index: u64,
    /// How many of the image's remaining axes the match uses up, including those that it skips.
    used_axes: usize,
}

impl Overlay {
    /// Lays the `labels` at `address` over a slice of an image. It is `None` if they cannot be shown as a picture.
    ///
    /// Axes are matched in order, by their lengths. An unmatched axis of the labels that is longer than 1 is taken to
    /// hold one channel for each class.
    pub fn new(image: &ArraySlice, image_shape: &[u64], address: &str, labels: &ArrayDescription) -> Option<Self> {
        let letters_and_lens = image.axes.chars().zip(image_shape).zip(&image.index);
        let image_axes =
            Vec::from_iter(letters_and_lens.map(|((letter, &len), &index)| ImageAxis { letter, len, index }));
        let mut matches = Vec::new();
        if labels.is_numeric && labels.shape.len() <= MAX_RANK && match_axes(&image_axes, &labels.shape, &mut matches) {
            let axes = matches.iter().map(|axis| axis.letter).collect();
            let index = matches.iter().map(|axis| axis.index).collect();
            return Some(Self { slice: ArraySlice { address: address.into(), axes, index }, is_stretched: false });
        }

        let mode = if image.axes.contains('z') { Mode::Volume } else { Mode::HeatMap };
        if !mode.fits(labels) {
            return None;
        }
        let mut slice = choose_slice(address, labels, mode, None, &[]);
        // Labels with as many axes as the image shows are taken to have them in the same order.
        let shown_axes: String = image.axes.matches(is_spatial).collect();
        if shown_axes.len() == labels.shape.len() {
            slice.axes = shown_axes;
        }
        Some(Self { slice, is_stretched: true })
    }
}

fn is_spatial(letter: char) -> bool {
    "xyz".contains(letter)
}

/// Appends a match for each of `label_lens`, and returns whether every spatial axis of the image was matched.
fn match_axes(image_axes: &[ImageAxis], label_lens: &[u64], matches: &mut Vec<AxisMatch>) -> bool {
    let Some((&len, later_lens)) = label_lens.split_first() else {
        return !image_axes.iter().any(|axis| is_spatial(axis.letter));
    };
    for candidate in candidates(image_axes, len, matches) {
        matches.push(candidate);
        if match_axes(&image_axes[candidate.used_axes..], later_lens, matches) {
            return true;
        }
        matches.pop();
    }
    false
}

/// What the next axis of the labels, of length `len`, could be, likeliest first.
fn candidates(image_axes: &[ImageAxis], len: u64, earlier: &[AxisMatch]) -> Vec<AxisMatch> {
    let mut candidates = Vec::new();
    for (position, axis) in image_axes.iter().enumerate() {
        if axis.len == len && axis.letter != 'c' {
            candidates.push(AxisMatch { letter: axis.letter, index: axis.index, used_axes: position + 1 });
        }
        // The labels may lack any axis of the image but a spatial one.
        if is_spatial(axis.letter) {
            break;
        }
    }
    if len == 1 {
        candidates.push(AxisMatch { letter: FIXED, index: 0, used_axes: 0 });
    } else if !earlier.iter().any(|axis| axis.letter == 'c') {
        candidates.push(AxisMatch { letter: 'c', index: 0, used_axes: 0 });
    }
    candidates.truncate(MAX_CANDIDATES);
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array_view::tests::form;

    #[test]
    fn labels_find_the_axes_of_their_image() {
        let shape = [50, 90, 70, 3];
        let image = choose_slice("", &form(&shape, "zyxc"), Mode::Colour, None, &[7]);
        for (lens, axes, first, is_stretched) in [
            (&[50, 90, 70][..], "-yx", 7, false),
            (&[90, 70], "yx", 0, false),
            (&[50, 6, 90, 70, 1], "-cyx-", 7, false),
            (&[45, 35], "yx", 0, true),
        ] {
            let overlay = Overlay::new(&image, &shape, "", &form(lens, "")).unwrap();
            assert_eq!(
                (&*overlay.slice.axes, overlay.slice.index[0], overlay.is_stretched),
                (axes, first, is_stretched)
            );
        }
        assert_eq!(Overlay::new(&image, &shape, "", &form(&[90], "")), None);
    }
}
