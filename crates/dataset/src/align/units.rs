//! Finding the unit of a dataset, and converting a field's geometry to it.

use patchlens_world::unit_factor;

use crate::labels::unless_faulty;
use crate::{Dataset, Geometry, Result, Role};

/// No more than this many samples, from the first on, are asked for their unit.
const MAX_SAMPLES_ASKED: usize = 16;

impl Geometry {
    /// The same geometry in `unit`. `None` if it has that unit, has none, or has one that cannot be converted.
    pub(crate) fn converted_to(&self, unit: &str) -> Option<Self> {
        let factor = unit_factor(self.unit.as_deref()?, unit).filter(|&factor| factor != 1.0)?;
        let convert = |length: f64| converted(length, factor);
        let convert_each = |lengths: &Vec<f64>| lengths.iter().copied().map(convert).collect();
        Some(Self {
            axes: self.axes.clone(),
            spacing: self.spacing.as_ref().map(convert_each),
            unit: Some(unit.to_owned()),
            origin: self.origin.as_ref().map(convert_each),
            affine: self.affine.map(|rows| rows.map(|row| row.map(convert))),
        })
    }

    fn finest_spacing(&self) -> Option<f64> {
        self.spacing.as_ref()?.iter().copied().reduce(f64::min)
    }
}

/// Multiplies a length as a decimal number, so that 0.0007 m is 0.7 mm and no more, even if it was a float32.
fn converted(length: f64, factor: f64) -> f64 {
    let as_float32 = length as f32;
    let decimal = if f64::from(as_float32) == length { as_float32.to_string().parse().ok() } else { None };
    let product = decimal.unwrap_or(length) * factor;
    format!("{product:.14e}").parse().unwrap_or(product)
}

/// The unit of the first sample that can be read.
///
/// If that has a spacing and no unit, it is taken to be in the unit of the sample among the next few whose spacing is
/// nearest to its own. Otherwise converting those would set them apart from it.
pub(super) fn unit_of_first_sample(dataset: &dyn Dataset) -> Result<Option<String>> {
    let mut unitless_spacing = None;
    let mut nearest = None;
    let mut nearest_ratio = f64::INFINITY;
    for sample in 0..dataset.sample_count().min(MAX_SAMPLES_ASKED) {
        let Some(geometry) = first_geometry(dataset, sample)? else { continue };
        let Some(spacing) = geometry.finest_spacing() else { continue };
        match (geometry.unit, unitless_spacing) {
            (Some(unit), None) => return Ok(Some(unit)),
            (Some(unit), Some(first)) => {
                let ratio = f64::max(spacing / first, first / spacing);
                if ratio < nearest_ratio {
                    nearest_ratio = ratio;
                    nearest = Some(unit);
                }
            }
            (None, _) => unitless_spacing = unitless_spacing.or(Some(spacing)),
        }
    }
    Ok(nearest)
}

/// The geometry of a sample's first image, or else of its first spatial field.
fn first_geometry(dataset: &dyn Dataset, sample: usize) -> Result<Option<Geometry>> {
    let mut fields = Vec::from_iter(dataset.schema().fields.iter().filter(|(_, meaning)| meaning.role.is_spatial()));
    fields.sort_by_key(|(_, meaning)| meaning.role != Role::Image);
    for (name, _) in fields {
        match unless_faulty(dataset.own_field(sample, name))? {
            Some(Some(field)) => return Ok(Some(field.geometry.clone())),
            Some(None) => {}
            None => break,
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_converted_length_is_the_nearest_to_its_decimal_value() {
        assert_eq!(converted(0.0007, 1000.0), 0.7);
        assert_eq!(converted(0.002_f32.into(), 1000.0), 2.0);
        assert_eq!(converted(-700.0, 0.001), -0.7);
    }
}
