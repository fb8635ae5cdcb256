//! The axes of a series: what each runs through in the file, and the letter that it gets.

use super::page::PageFormat;
use crate::picture::decoder::DecodeResult;

/// What an axis runs through. Several axes may run through the pages, the first being the outermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dimension {
    Pages,
    Depth,
    Rows,
    Columns,
    Samples,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) dimension: Dimension,
    pub(super) len: u64,
    /// The letter that the file gives, in lower case. It need not be one of ours.
    pub(super) letter: Option<char>,
}

impl Axis {
    pub(super) fn of_pages(letter: Option<char>, len: u64) -> Self {
        Self { dimension: Dimension::Pages, len, letter }
    }
}

/// The axes of a stack of pages of `format`, with the samples last. Only rows and columns may have a length of 1.
pub(super) fn of_stack(stack: impl IntoIterator<Item = Axis>, format: &PageFormat) -> Vec<Axis> {
    let axis = |dimension, len, letter| Axis { dimension, len, letter: Some(letter) };
    let mut axes: Vec<Axis> = stack.into_iter().collect();
    axes.extend([
        axis(Dimension::Depth, format.depth, 'z'),
        axis(Dimension::Rows, format.rows, 'y'),
        axis(Dimension::Columns, format.columns, 'x'),
        axis(Dimension::Samples, format.samples, 'c'),
    ]);
    axes.retain(|axis| axis.len > 1 || matches!(axis.dimension, Dimension::Rows | Dimension::Columns));
    axes
}

/// The number of pages that `axes` run through. It saturates, as a damaged description may state any length.
pub(super) fn page_count(axes: &[Axis]) -> u64 {
    let of_pages = axes.iter().filter(|axis| axis.dimension == Dimension::Pages);
    of_pages.fold(1, |count: u64, axis| count.saturating_mul(axis.len))
}

/// A different letter for each axis of a series.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Letters {
    pub(super) text: String,
    /// Whether any was guessed. Taking a plain stack's pages as `z` does not count.
    pub(super) are_guessed: bool,
}

/// Keeps the file's letters that are ours, and gives the other axes those of `t`, `c` and `z` that are left. Of two
/// axes with one letter, the inner keeps it.
pub(super) fn letters(axes: &[Axis]) -> DecodeResult<Letters> {
    let mut kept = vec![None; axes.len()];
    for (number, axis) in axes.iter().enumerate().rev() {
        if axis.letter.is_some_and(|letter| "tczyx".contains(letter)) && !kept.contains(&axis.letter) {
            kept[number] = axis.letter;
        }
    }
    let mut spare = "zct".chars().filter(|&letter| !kept.contains(&Some(letter)));
    let mut letters = Vec::new();
    let mut are_guessed = false;
    for (axis, letter) in axes.iter().zip(&kept).rev() {
        let Some(chosen) = letter.or_else(|| spare.next()) else {
            return Err("it has more axes than x, y, z, channels and time; save each part as a series".into());
        };
        are_guessed |= letter.is_none() && (axis.letter.is_some() || chosen != 'z');
        letters.push(chosen);
    }
    Ok(Letters { text: letters.iter().rev().collect(), are_guessed })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `?` stands for an axis without a letter, and a `*` at the end of the result for a guess.
    fn lettered(stated: &str) -> Option<String> {
        let axis = |letter| Axis::of_pages(Some(letter).filter(|&letter| letter != '?'), 2);
        let Letters { text, are_guessed } = letters(&Vec::from_iter(stated.chars().map(axis))).ok()?;
        Some(if are_guessed { text + "*" } else { text })
    }

    #[test]
    fn axes_without_one_of_our_letters_take_those_that_are_left() {
        assert_eq!(lettered("?yx").unwrap(), "zyx");
        assert_eq!(lettered("??yx").unwrap(), "czyx*");
        assert_eq!(lettered("??yxc").unwrap(), "tzyxc*");
        assert_eq!(lettered("cyxc").unwrap(), "zyxc*");
        assert_eq!(lettered("ezyx").unwrap(), "czyx*");
        assert_eq!(lettered("tzcyxc"), None);
    }
}
