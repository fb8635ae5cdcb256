//! Choosing how the Files tab shows an array: as a table, a line or a picture, and along which of its axes.
//!
//! A slice gives each axis of the array a letter. `x`, `y` and `z` are shown, `c` holds the channels, and every other
//! axis is [`FIXED`] at one index.

use patchlens_protocol::{ArrayDescription, ArraySlice};

use crate::link::View;

/// The letter of an axis that is not shown, and has a slider instead.
pub const FIXED: char = '-';

/// An array with a side this short is a table of records, rather than a picture.
const MAX_RECORD_LEN: u64 = 8;

/// A way to show an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Line,
    Table,
    HeatMap,
    Colour,
    Volume,
    /// An image or a volume with any number of channels, as a sample's is shown.
    Channels,
}

impl Mode {
    /// The modes in the order of their buttons.
    pub const ALL: [Self; 6] = [Self::Table, Self::Line, Self::HeatMap, Self::Colour, Self::Volume, Self::Channels];

    pub fn link_name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Line => "line",
            Self::HeatMap => "map",
            Self::Colour => "rgb",
            Self::Volume => "volume",
            Self::Channels => "channels",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Table => "Table",
            Self::Line => "Line",
            Self::HeatMap => "Heat map",
            Self::Colour => "RGB",
            Self::Volume => "Volume",
            Self::Channels => "Channels",
        }
    }

    /// The letters that this mode gives to the axes of `array`, in the order in which they are assigned.
    pub fn letters(self, array: &ArrayDescription) -> &'static str {
        match self {
            Self::Line => "x",
            Self::Table if array.shape.len() == 1 => "y",
            Self::Table | Self::HeatMap => "xy",
            Self::Colour => "cxy",
            Self::Volume => "xyz",
            Self::Channels if is_long(array, 'z') => "cxyz",
            Self::Channels => "cxy",
        }
    }

    /// Whether an axis of length `len` can have `letter`. Red, green and blue need three or four channels.
    pub fn may_take(self, letter: char, len: u64) -> bool {
        self != Self::Colour || letter != 'c' || (3..=4).contains(&len)
    }

    pub fn is_picture(self) -> bool {
        !matches!(self, Self::Line | Self::Table)
    }

    /// Whether the array can be shown in this mode. Anything can be a table.
    pub fn fits(self, array: &ArrayDescription) -> bool {
        let rank = array.shape.len();
        match self {
            Self::Table => true,
            Self::Colour if !array.shape.iter().any(|&len| self.may_take('c', len)) => false,
            Self::Channels if !is_long(array, 'c') => false,
            _ => array.is_numeric && self.letters(array).len() <= rank,
        }
    }

    /// The mode that `view` shows an array in. Channels that have colours open as a composite, unless the view has
    /// already chosen one of them or a way to draw it.
    pub fn in_view(array: &ArrayDescription, view: &View) -> Self {
        let is_untouched = view.index.is_empty() && view.axes.is_none() && !view.is_plain();
        match view.mode {
            Some(mode) if mode.fits(array) => mode,
            _ if is_untouched && array.has_channel_colours && Self::Channels.fits(array) => Self::Channels,
            _ => Self::best(array),
        }
    }

    /// The mode that suits an array's shape.
    pub fn best(array: &ArrayDescription) -> Self {
        if !array.is_numeric {
            return Self::Table;
        }
        if array.is_colour && Self::Colour.fits(array) {
            return Self::Colour;
        }
        let long_axes = Vec::from_iter(array.shape.iter().copied().filter(|&len| len > 1));
        match long_axes[..] {
            [] => Self::Table,
            [_] => Self::Line,
            [rows, columns] if rows.min(columns) <= MAX_RECORD_LEN && !array.is_picture => Self::Table,
            _ if "xyz".chars().all(|letter| is_long(array, letter)) => Self::Volume,
            _ => Self::HeatMap,
        }
    }
}

/// Whether the array has an axis with this letter that is longer than 1.
fn is_long(array: &ArrayDescription, letter: char) -> bool {
    array.axes.find(letter).is_some_and(|axis| array.shape[axis] > 1)
}

/// The slice that shows the array at `address` in `mode`. `chosen_axes` and `chosen_index` are the user's choices.
/// Where they do not fit the array, defaults replace them.
pub fn choose_slice(
    address: &str,
    array: &ArrayDescription,
    mode: Mode,
    chosen_axes: Option<&str>,
    chosen_index: &[u64],
) -> ArraySlice {
    let axes = match chosen_axes {
        Some(axes) if axes_fit(axes, array, mode) => axes.to_owned(),
        _ => likely_axes(array, mode),
    };
    let fixed_index = |axis: usize| match chosen_index.get(axis) {
        Some(&index) => index.min(array.shape[axis].saturating_sub(1)),
        // A volume opens on its middle slice.
        None if array.axes.find('z') == Some(axis) && !array.is_colour => array.shape[axis] / 2,
        None => 0,
    };
    let index = axes.chars().enumerate().map(|(axis, letter)| if letter == FIXED { fixed_index(axis) } else { 0 });
    ArraySlice { address: address.into(), index: index.collect(), axes }
}

/// The letters of `axes` after `letter` has moved to `axis`, changing places with the letter that was there.
pub fn with_letter_moved(axes: &str, letter: char, axis: usize) -> String {
    let mut letters = Vec::from_iter(axes.chars());
    if let Some(old_axis) = axes.find(letter) {
        letters.swap(old_axis, axis);
    }
    letters.into_iter().collect()
}

/// The length of the axis that has `letter` in `axes`, or 1 if none has it.
pub fn axis_len(axes: &str, letter: char, shape: &[u64]) -> u64 {
    axes.find(letter).map_or(1, |axis| shape[axis])
}

/// Whether `axes` gives each of the mode's letters to one axis that may take it, and fixes the others.
fn axes_fit(axes: &str, array: &ArrayDescription, mode: Mode) -> bool {
    let shape = &array.shape;
    let letters = mode.letters(array);
    let shown = Vec::from_iter(axes.chars().zip(shape).filter(|(letter, _)| *letter != FIXED));
    let is_given = |letter: char| shown.iter().any(|&(other, &len)| other == letter && mode.may_take(letter, len));
    axes.len() == shape.len() && shown.len() == letters.len() && letters.chars().all(is_given)
}

/// Assigns each of the mode's letters to an axis. Prefers the axis that the array's metadata gives that letter, and
/// then the last unassigned axis that is longer than 1. A line takes the longest axis.
fn likely_axes(array: &ArrayDescription, mode: Mode) -> String {
    let shape = &array.shape;
    let mut axes = vec![FIXED; shape.len()];
    for letter in mode.letters(array).chars() {
        let free =
            Vec::from_iter((0..shape.len()).filter(|&axis| axes[axis] == FIXED && mode.may_take(letter, shape[axis])));
        let last_free = free.last().copied();
        let chosen = match mode {
            Mode::Line => free.iter().copied().max_by_key(|&axis| shape[axis]),
            Mode::Table if shape.len() == 2 || !array.is_numeric => last_free,
            _ => {
                let stated = array.axes.find(letter).filter(|axis| shape[*axis] > 1 && free.contains(axis));
                let last_long = free.iter().copied().rfind(|&axis| shape[axis] > 1);
                stated.or(last_long).or(last_free)
            }
        };
        if let Some(axis) = chosen {
            axes[axis] = letter;
        }
    }
    axes.into_iter().collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn form(shape: &[u64], axes: &str) -> ArrayDescription {
        let is_colour = axes.find('c').is_some_and(|axis| shape[axis] == 3);
        ArrayDescription {
            shape: shape.into(),
            axes: axes.into(),
            is_numeric: true,
            is_colour,
            ..ArrayDescription::default()
        }
    }

    #[test]
    fn an_array_opens_in_the_view_that_suits_it() {
        for (shape, stated, mode, axes) in [
            (&[900][..], "", Mode::Line, "x"),
            (&[1, 900, 1], "yxc", Mode::Line, "-x-"),
            (&[900, 2], "yx", Mode::Table, "yx"),
            (&[90, 70], "yx", Mode::HeatMap, "yx"),
            (&[50, 90, 70, 3], "zyxc", Mode::Colour, "-yxc"),
            (&[50, 90, 70], "xyz", Mode::Volume, "xyz"),
            (&[1, 2, 1, 90, 70], "tczyx", Mode::HeatMap, "---yx"),
        ] {
            let form = form(shape, stated);
            assert_eq!((Mode::best(&form), &*choose_slice("", &form, mode, Some("xxé"), &[]).axes), (mode, axes));
        }
    }
}
