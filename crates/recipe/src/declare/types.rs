//! The types of steps' arguments that are more than a number, a string or a list of them.

use std::fmt;

use patchlens_compute::unit_uniform;
use rand_chacha::ChaCha8Rng;

/// An enum whose variants a recipe names by words. [`choices!`](super::choices) implements this.
pub(crate) trait Choice: Sized {
    const WORDS: &'static [&'static str];

    fn from_word(word: &str) -> Option<Self>;
}

/// How a recipe refers to an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AxisName {
    Letter(char),
    /// The axis's position, which counts from the end if it is negative.
    Number(i64),
}

impl AxisName {
    pub(crate) fn letter(self) -> Option<char> {
        if let Self::Letter(letter) = self { Some(letter) } else { None }
    }

    /// The position of the named axis among axes that have these letters, if it is there.
    pub(crate) fn position_in(self, mut letters: impl ExactSizeIterator<Item = char>) -> Option<usize> {
        let rank = letters.len() as i64;
        match self {
            Self::Letter(wanted) => letters.position(|letter| letter == wanted),
            Self::Number(number) if (-rank..rank).contains(&number) => Some(number.rem_euclid(rank) as usize),
            Self::Number(_) => None,
        }
    }
}

impl fmt::Display for AxisName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Letter(letter) => letter.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
        }
    }
}

/// The range from which a number is drawn. If a recipe gives a single number, both ends are that number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RandomRange {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl RandomRange {
    /// Whether every draw gives the same number.
    pub(crate) fn is_fixed(self) -> bool {
        self.low == self.high
    }

    /// Draws uniformly. It uses the generator even if the ends are equal, so that later draws do not depend on the
    /// range.
    pub(crate) fn draw(self, generator: &mut ChaCha8Rng) -> f64 {
        self.low + unit_uniform(generator) * (self.high - self.low)
    }
}

/// A mean or a standard deviation that a recipe gives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Statistic {
    /// One number for the whole field, or one for each index of an axis.
    Numbers(Vec<f64>),
    /// The name that an earlier `measure` step gave to its measurement.
    Measurement(String),
}

/// What a recipe says lies outside a field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OutsideValue {
    Number(f64),
    /// The field's least value.
    Minimum,
}

/// A label id, and the id that it becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct IdChange {
    pub(crate) from: i64,
    pub(crate) to: i64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_is_found_by_its_letter_or_from_either_end() {
        let position = |name: AxisName| name.position_in(['y', 'x', 'c'].into_iter());
        assert_eq!([AxisName::Letter('x'), AxisName::Letter('z')].map(position), [Some(1), None]);
        assert_eq!([0, -1, 3, -4].map(AxisName::Number).map(position), [Some(0), Some(2), None, None]);
    }
}
