//! Which view suits an array, and which of its axes that view shows.

use patchlens_protocol::{ArrayForm, Cut};

/// The letter of an axis that has a slider.
pub const FIXED: char = '-';

/// An array with a side this short is a table of records, rather than a picture.
const MAX_RECORD_LEN: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Line,
    Table,
    Map,
    Colour,
    Volume,
}

impl Mode {
    /// Each with its name in a link, and its label.
    pub const ALL: [(Self, &str, &str); 5] = [
        (Self::Table, "table", "Table"),
        (Self::Line, "line", "Line"),
        (Self::Map, "map", "Heat map"),
        (Self::Colour, "rgb", "RGB"),
        (Self::Volume, "volume", "Volume"),
    ];

    /// In the order that they choose their axes.
    pub fn letters(self, rank: usize) -> &'static str {
        match self {
            Self::Line => "x",
            Self::Table if rank == 1 => "y",
            Self::Table | Self::Map => "xy",
            Self::Colour => "cxy",
            Self::Volume => "xyz",
        }
    }

    pub fn is_picture(self) -> bool {
        !matches!(self, Self::Line | Self::Table)
    }

    pub fn fits(self, form: &ArrayForm) -> bool {
        let has_colours = self != Self::Colour || form.shape.iter().any(|&len| may_take('c', len));
        self == Self::Table || form.is_numbers && has_colours && self.letters(0).len() <= form.shape.len()
    }

    pub fn best(form: &ArrayForm) -> Self {
        let long = Vec::from_iter(form.shape.iter().copied().filter(|&len| len > 1));
        let is_long = |letter: char| form.axes.find(letter).is_some_and(|axis| form.shape[axis] > 1);
        match long[..] {
            _ if !form.is_numbers => Self::Table,
            _ if form.is_colour && Self::Colour.fits(form) => Self::Colour,
            [] => Self::Table,
            [_] => Self::Line,
            [rows, columns] if rows.min(columns) <= MAX_RECORD_LEN && !form.is_picture => Self::Table,
            _ if "xyz".chars().all(is_long) => Self::Volume,
            _ => Self::Map,
        }
    }
}

pub fn may_take(letter: char, len: u64) -> bool {
    letter != 'c' || (3..=4).contains(&len)
}

/// What the Files tab does with the axes of a slice.
pub trait SliceAxes: Sized {
    fn new(address: &str, form: &ArrayForm, mode: Mode, axes: Option<&str>, index: &[u64]) -> Self;
    fn moved(&self, letter: char, axis: usize) -> String;
    fn len(&self, letter: char, shape: &[u64]) -> u64;
    fn overlay(&self, shape: &[u64], address: &str, form: &ArrayForm) -> Option<(Self, bool)>;
}

impl SliceAxes for Cut {
    fn new(address: &str, form: &ArrayForm, mode: Mode, axes: Option<&str>, index: &[u64]) -> Self {
        let (shape, letters) = (&form.shape, mode.letters(form.shape.len()));
        let fits = |axes: &&str| {
            let shown = || axes.chars().zip(shape).filter(|(letter, _)| *letter != FIXED);
            axes.len() == shape.len()
                && shown().count() == letters.len()
                && letters.chars().all(|letter| shown().any(|(other, &len)| other == letter && may_take(letter, len)))
        };
        let axes = axes.filter(fits).map_or_else(|| likely_axes(form, mode), Into::into);
        let at = |(axis, letter): (usize, char)| {
            let start = if form.axes.find('z') == Some(axis) && !form.is_colour { shape[axis] / 2 } else { 0 };
            if letter == FIXED { index.get(axis).map_or(start, |&at| at.min(shape[axis].saturating_sub(1))) } else { 0 }
        };
        Self { address: address.into(), index: axes.chars().enumerate().map(at).collect(), axes }
    }

    fn moved(&self, letter: char, axis: usize) -> String {
        let mut letters = Vec::from_iter(self.axes.chars());
        self.axes.find(letter).inspect(|&old| letters.swap(old, axis));
        letters.into_iter().collect()
    }

    fn len(&self, letter: char, shape: &[u64]) -> u64 {
        self.axes.find(letter).map_or(1, |axis| shape[axis])
    }

    fn overlay(&self, shape: &[u64], address: &str, form: &ArrayForm) -> Option<(Self, bool)> {
        let own = Vec::from_iter(self.axes.chars().zip(shape.iter().copied()).zip(self.index.iter().copied()));
        let is_space = |letter: char| "xyz".contains(letter);
        let mut paired = Vec::new();
        if form.is_numbers && pair(&own, &form.shape, &mut paired) {
            let (axes, index) = paired.into_iter().unzip();
            return Some((Self { address: address.into(), axes, index }, false));
        }
        let mode = if self.axes.contains('z') { Mode::Volume } else { Mode::Map };
        let mut cut = mode.fits(form).then(|| Self::new(address, form, mode, None, &[]))?;
        // With as many axes as the image shows, they are in the same order.
        let shown: String = self.axes.matches(is_space).collect();
        if shown.len() == form.shape.len() {
            cut.axes = shown;
        }
        Some((cut, true))
    }
}

/// Adds a letter and an index to `paired` for each of `lens`, if every spatial axis of the image finds its like.
fn pair(image: &[((char, u64), u64)], lens: &[u64], paired: &mut Vec<(char, u64)>) -> bool {
    let is_optional = |((letter, _), _): &((char, u64), u64)| !"xyz".contains(*letter);
    let Some((&len, rest)) = lens.split_first() else { return image.iter().all(is_optional) };
    let reach = image.iter().take_while(|axis| is_optional(axis)).count() + 1;
    let alike =
        image.iter().take(reach).enumerate().filter(|(_, ((letter, other), _))| *other == len && *letter != 'c');
    let alone = (len == 1 || paired.iter().all(|(letter, _)| *letter != 'c')).then_some((
        if len == 1 { FIXED } else { 'c' },
        0,
        0,
    ));
    for (letter, at, used) in alike.map(|(axis, &((letter, _), at))| (letter, at, axis + 1)).chain(alone).take(3) {
        paired.push((letter, at));
        if lens.len() <= 12 && pair(&image[used..], rest, paired) {
            return true;
        }
        paired.pop();
    }
    false
}

fn likely_axes(form: &ArrayForm, mode: Mode) -> String {
    let (shape, mut axes) = (&form.shape, vec![FIXED; form.shape.len()]);
    for letter in mode.letters(shape.len()).chars() {
        let free = || (0..shape.len()).rev().filter(|&axis| axes[axis] == FIXED && may_take(letter, shape[axis]));
        let stated = form.axes.find(letter).filter(|&axis| shape[axis] > 1 && free().any(|other| other == axis));
        let chosen = match mode {
            Mode::Line => free().rev().max_by_key(|&axis| shape[axis]),
            Mode::Table if shape.len() == 2 || !form.is_numbers => free().next(),
            _ => stated.or(free().find(|&axis| shape[axis] > 1)).or(free().next()),
        };
        chosen.inspect(|&axis| axes[axis] = letter);
    }
    axes.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(shape: &[u64], axes: &str) -> ArrayForm {
        let is_colour = axes.find('c').is_some_and(|axis| shape[axis] == 3);
        ArrayForm { shape: shape.into(), axes: axes.into(), is_numbers: true, is_colour, ..ArrayForm::default() }
    }

    #[test]
    fn an_array_opens_in_the_view_that_suits_it() {
        for (shape, stated, mode, axes) in [
            (&[900][..], "", Mode::Line, "x"),
            (&[1, 900, 1], "yxc", Mode::Line, "-x-"),
            (&[900, 2], "yx", Mode::Table, "yx"),
            (&[90, 70], "yx", Mode::Map, "yx"),
            (&[50, 90, 70, 3], "zyxc", Mode::Colour, "-yxc"),
            (&[50, 90, 70], "xyz", Mode::Volume, "xyz"),
            (&[1, 2, 1, 90, 70], "tczyx", Mode::Map, "---yx"),
        ] {
            let form = form(shape, stated);
            assert_eq!((Mode::best(&form), &*Cut::new("", &form, mode, Some("xxé"), &[]).axes), (mode, axes));
        }
    }

    #[test]
    fn labels_find_the_axes_of_their_image() {
        let shape = [50, 90, 70, 3];
        let image = Cut::new("", &form(&shape, "zyxc"), Mode::Colour, None, &[7]);
        for (lens, axes, first, is_stretched) in [
            (&[50, 90, 70][..], "-yx", 7, false),
            (&[90, 70], "yx", 0, false),
            (&[50, 6, 90, 70, 1], "-cyx-", 7, false),
            (&[45, 35], "yx", 0, true),
        ] {
            let (cut, stretched) = image.overlay(&shape, "", &form(lens, "")).unwrap();
            assert_eq!((&*cut.axes, cut.index[0], stretched), (axes, first, is_stretched));
        }
        assert_eq!(image.overlay(&shape, "", &form(&[90], "")), None);
    }
}
