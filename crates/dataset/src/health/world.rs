//! The health checks for where fields lie in the world: grids that differ within a sample, and orientations, units and
//! spacings that differ between samples.

use indexmap::IndexMap;
use patchlens_formats::shape_text;

use super::checker::{Checker, Flagged, MeasuredField};
use super::placing::Placing;
use crate::layout::factor_between;
use crate::{Fit, Role};

/// A voxel's side is odd if it is more than this factor from the median, and also [`ODD_DEVIATIONS`] from it.
const ODD_FACTOR: f64 = 2.5;

/// This counts median absolute deviations of the side's logarithm.
const ODD_DEVIATIONS: f64 = 8.0;

/// If several samples are odd, and over this fraction of all, they are assumed to differ on purpose.
const MAX_ODD_FRACTION: f64 = 0.25;

/// A side that is this factor from the median is odd however many samples have it, as a wrong unit makes it.
const ABSURD_FACTOR: f64 = 100.0;

/// One field of one sample that says where it lies.
#[derive(Clone, Copy)]
struct Placed<'a> {
    sample: usize,
    placing: &'a Placing,
}

/// Checks one of `fields`, which are all the dataset's.
pub(super) fn check(checker: &mut Checker, field: &MeasuredField, fields: &[MeasuredField]) {
    let mut placed = Vec::new();
    for array in &field.arrays {
        if let Some(placing) = &array.measurements.placing {
            placed.push(Placed { sample: array.sample, placing });
        }
    }
    if placed.is_empty() || !field.meaning.role.is_spatial() {
        return;
    }
    check_fits(checker, field.name, &placed, fields);

    // Any other field takes its geometry from the first image, or has a finding already.
    placed.retain(|placed| placed.placing.fit == Fit::Reference);
    check_orientations(checker, field.name, &placed);
    check_units(checker, field.name, &placed);
    check_spacings(checker, field.name, &placed);
}

fn check_fits(checker: &mut Checker, name: &str, placed: &[Placed], fields: &[MeasuredField]) {
    let mut groups = IndexMap::<(&str, String), Vec<Flagged>>::new();
    for &Placed { sample, placing } in placed {
        let mut images = fields.iter().filter(|field| field.meaning.role == Role::Image);
        let Some((image, measured)) = images.find_map(|image| Some((image.name, image.of_sample(sample)?))) else {
            continue;
        };
        let Some(finding) = finding_of_fit(placing.fit, name, image) else { continue };
        let of_image = measured.placing.as_ref().map_or(shape_text(&measured.shape), |placing| placing.describe());
        let detail = format!("`{name}` is {}, and `{image}` is {of_image}", placing.describe());
        groups.entry(finding).or_default().push(Flagged::with_detail(sample, detail));
    }
    for ((kind, problem), flagged) in groups {
        checker.warning(kind, &problem, flagged);
    }
}

/// The kind of finding and its problem, if the fit deserves one.
fn finding_of_fit(fit: Fit, name: &str, image: &str) -> Option<(&'static str, String)> {
    if let Some(movement) = fit.movement() {
        return Some((
            "grid",
            format!("`{name}` lies on another grid than `{image}`, and is {movement} onto that one"),
        ));
    }
    match fit {
        Fit::WithoutAffine => Some((
            "affine",
            format!("`{name}` or `{image}` has no affine, or only a default one, so they are matched by index"),
        )),
        Fit::WithoutOverlap => {
            Some(("overlap", format!("`{name}` does not overlap `{image}` in the world, so they are matched by index")))
        }
        Fit::Elsewhere => {
            Some(("overlap", format!("`{name}` does not overlap `{image}` in the world, so it is not aligned")))
        }
        _ => None,
    }
}

/// The commonest of the values that `key` gives, and the samples that have another. The earliest wins a tie.
fn minority<'a>(
    placed: &[Placed<'a>],
    key: impl Fn(&'a Placing) -> Option<&'a str>,
) -> Option<(&'a str, Vec<Flagged>)> {
    let keyed = || placed.iter().filter_map(|placed| Some((placed.sample, key(placed.placing)?)));
    let mut counts = IndexMap::<&str, usize>::new();
    for (_, value) in keyed() {
        *counts.entry(value).or_default() += 1;
    }
    let (usual, _) = counts.into_iter().rev().max_by_key(|(_, count)| *count)?;
    let others = keyed().filter(|(_, value)| *value != usual);
    Some((usual, others.map(|(sample, value)| Flagged::with_detail(sample, value.to_owned())).collect()))
}

fn check_orientations(checker: &mut Checker, name: &str, placed: &[Placed]) {
    let Some((usual, others)) = minority(placed, |placing| placing.orientation.as_deref()) else { return };
    let problem = format!("`{name}` is not in the usual orientation {usual}; the step `orient` makes them alike");
    checker.warning("orientation", &problem, others);

    let unoriented = placed.iter().filter(|placed| placed.placing.orientation.is_none());
    let problem = format!("`{name}` has no affine, which other samples have, so its orientation is unknown");
    checker.warning("affine", &problem, unoriented.map(|placed| Flagged::new(placed.sample)));
}

fn check_units(checker: &mut Checker, name: &str, placed: &[Placed]) {
    if let Some((usual, others)) = minority(placed, |placing| placing.unit.as_deref()) {
        checker.warning("unit", &format!("the spacing of `{name}` is not in the usual unit, {usual}"), others);
    }
}

fn check_spacings(checker: &mut Checker, name: &str, placed: &[Placed]) {
    let contradicted = placed.iter().filter_map(|&Placed { sample, placing }| {
        let of_affine = shape_text(placing.spacing_of_affine.as_ref()?);
        Some(Flagged::with_detail(sample, format!("{}, and {of_affine} by the affine", placing.spacing_text())))
    });
    checker.warning("spacing", &format!("the spacing of `{name}` contradicts its affine"), contradicted);

    let unit = placed.iter().find_map(|placed| placed.placing.unit.as_deref());
    let spaced: Vec<(Placed, [f64; 2])> =
        placed.iter().filter_map(|&placed| Some((placed, log_sides(placed.placing, unit)?))).collect();
    let mut is_odd = vec![false; spaced.len()];
    for side in 0..2 {
        let values: Vec<f64> = spaced.iter().map(|(_, sides)| sides[side]).collect();
        let centre = median(values.clone());
        let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
        let mut limit = ODD_FACTOR.ln().max(ODD_DEVIATIONS * median(distances.clone()));
        let odd_count = distances.iter().filter(|&&distance| distance > limit).count();
        if odd_count > 1 && odd_count as f64 > MAX_ODD_FRACTION * spaced.len() as f64 {
            limit = f64::INFINITY;
        }
        for (is_odd, distance) in is_odd.iter_mut().zip(distances) {
            *is_odd |= distance > limit.min(ABSURD_FACTOR.ln());
        }
    }
    let odd = spaced.iter().zip(is_odd).filter(|(_, is_odd)| *is_odd);
    let odd = odd.map(|((placed, _), _)| Flagged::with_detail(placed.sample, placed.placing.spacing_text()));
    checker.warning("spacing", &format!("the spacing of `{name}` is far from that of the other samples"), odd);
}

/// The logarithms of a voxel's shortest and longest side in `unit`. These do not depend on the orientation.
fn log_sides(placing: &Placing, unit: Option<&str>) -> Option<[f64; 2]> {
    let factor = factor_between(placing.unit.as_deref(), unit);
    let spacing = placing.spacing.as_ref()?;
    let sides = || spacing.iter().zip(&placing.shape).filter(|(_, len)| **len > 1).map(|(side, _)| side * factor);
    Some([sides().reduce(f64::min)?.ln(), sides().reduce(f64::max)?.ln()])
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}
