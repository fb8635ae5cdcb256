//! The colours of colour-coded labels, and the ids that they stand for.

use std::fmt;

use indexmap::IndexMap;
use patchlens_compute::DType;
use serde::{Deserialize, Serialize};

use crate::Field;

/// In statistics and in the viewer, a colour that no class has gets this id plus its own 24 bits.
const FIRST_UNNAMED_ID: i64 = 1 << 24;

/// The id of any pixel that is no colour of 8 bits a channel.
const NO_COLOUR_ID: i64 = 2 * FIRST_UNNAMED_ID;

/// A 16-bit image holds the 8-bit value `v` as `v` times this.
const WIDENING_FACTOR: f64 = 257.0;

/// Red, green and blue with 8 bits each, written as `#804080`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Colour(u32);

impl Colour {
    const BLACK: Self = Self(0);

    /// Whether `id` of colour-coded labels is that of pixels which no class has.
    pub(crate) fn is_unnamed_id(id: i64) -> bool {
        (FIRST_UNNAMED_ID..=NO_COLOUR_ID).contains(&id)
    }

    /// The colour that has `id` because no class has it, if `id` is such an id.
    pub(crate) fn of_unnamed_id(id: i64) -> Option<Self> {
        if (FIRST_UNNAMED_ID..NO_COLOUR_ID).contains(&id) { Some(Self((id - FIRST_UNNAMED_ID) as u32)) } else { None }
    }

    /// What to call `id` of colour-coded labels, if it is that of no class.
    pub(crate) fn name_of_unnamed_id(id: i64) -> Option<String> {
        if id == NO_COLOUR_ID {
            return Some("a value that is no 8-bit colour".into());
        }
        Self::of_unnamed_id(id).map(String::from)
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{:06x}", self.0)
    }
}

impl From<Colour> for String {
    fn from(colour: Colour) -> Self {
        colour.to_string()
    }
}

impl TryFrom<String> for Colour {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.trim().trim_start_matches('#');
        match u32::from_str_radix(digits, 16) {
            Ok(bits) if digits.len() == 6 && !digits.starts_with('+') => Ok(Self(bits)),
            _ => Err(format!("{text:?} is no colour; write red, green and blue in hexadecimal, as in \"#804080\"")),
        }
    }
}

/// Finds the id of each pixel of one field of colours.
pub(crate) struct ColourIds<'a> {
    table: &'a IndexMap<Colour, i64>,
    is_16_bit: bool,
}

impl<'a> ColourIds<'a> {
    pub(crate) fn of(field: &'a Field) -> Self {
        Self { table: &field.meaning.colours, is_16_bit: field.info().dtype == DType::Uint16 }
    }

    /// The id of a pixel without its alpha. Black is the background unless the table has it.
    pub(crate) fn id(&self, pixel: &[f64]) -> i64 {
        let Some(colour) = self.colour(pixel) else { return NO_COLOUR_ID };
        match self.table.get(&colour) {
            Some(&id) => id,
            None if colour == Colour::BLACK => 0,
            None => FIRST_UNNAMED_ID + i64::from(colour.0),
        }
    }

    fn colour(&self, pixel: &[f64]) -> Option<Colour> {
        let components = match *pixel {
            [grey] => [grey; 3],
            [red, green, blue] => [red, green, blue],
            _ => return None,
        };
        let mut bits = 0;
        for component in components {
            let value = if self.is_16_bit && component > 255.0 { component / WIDENING_FACTOR } else { component };
            let byte = value as u8;
            if f64::from(byte) != value {
                return None;
            }
            bits = bits << 8 | u32::from(byte);
        }
        Some(Colour(bits))
    }
}
