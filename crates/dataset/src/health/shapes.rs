//! The health checks for dtypes and shapes that are unlike the others, and for labels that do not fit their image.

use std::cmp::Reverse;

use indexmap::IndexMap;
use patchlens_formats::shape_text;

use super::checker::{Checker, Flagged, MeasuredField};
use super::profile::Measurements;
use crate::schema::SPLIT_COLUMN;
use crate::{Geometry, Role};

/// A dtype or shape is the usual one if at least this fraction of the samples has it. If none is, the samples are
/// assumed to differ on purpose.
const USUAL_FRACTION: f64 = 0.75;

/// What most samples have, such as one shape, and the samples that have something else.
struct Exceptions {
    usual: String,
    samples: Vec<Flagged>,
}

pub(super) fn check(checker: &mut Checker, field: &MeasuredField, first_image: Option<&MeasuredField>) {
    let name = field.name;
    if let Some(Exceptions { usual, samples }) = find_exceptions(checker, field, |array| array.dtype.to_string()) {
        checker.warning("dtype", &format!("`{name}` is not the usual {usual}"), samples);
    }
    if let Some(Exceptions { usual, samples }) = unusual_shapes(checker, field) {
        checker.warning("shape", &format!("`{name}` is not the usual {usual}"), samples);
    }
    if field.meaning.role == Role::Labels
        && let Some(image) = first_image
    {
        let problem = format!("`{name}` does not have the shape of `{}`", image.name);
        checker.warning("shape", &problem, labels_unlike_image(field, image));
    }
}

fn unusual_shapes(checker: &Checker, field: &MeasuredField) -> Option<Exceptions> {
    let role = field.meaning.role;
    let is_list = !role.is_spatial() && field.arrays.iter().all(|array| array.measurements.shape.len() == 1);
    if !is_list && let Some(exceptions) = find_exceptions(checker, field, |array| shape_text(&array.shape)) {
        return Some(exceptions);
    }
    // Where sizes vary, as those of photos and of bags of features do, the other axes should still agree.
    find_exceptions(checker, field, |array| shape_without_size(array, role))
}

/// A shape with `N` for each axis that may vary: those in space, and the first of a field that is not spatial.
fn shape_without_size(array: &Measurements, role: Role) -> String {
    let mut lengths = Vec::new();
    for (axis, (letter, len)) in array.axes.chars().zip(&array.shape).enumerate() {
        let may_vary = Geometry::is_space(letter) || (axis == 0 && !role.is_spatial());
        lengths.push(if may_vary { "N".to_owned() } else { len.to_string() });
    }
    shape_text(&lengths)
}

/// Groups the samples by what `describe` says of their array. `None` if no description is the usual one.
fn find_exceptions(
    checker: &Checker,
    field: &MeasuredField,
    describe: impl Fn(&Measurements) -> String,
) -> Option<Exceptions> {
    let mut groups = IndexMap::<String, Vec<usize>>::new();
    for array in &field.arrays {
        groups.entry(describe(array.measurements)).or_default().push(array.sample);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, samples)| Reverse(samples.len()));
    let ((usual, usual_samples), others) = groups.split_first()?;
    if (usual_samples.len() as f64) < USUAL_FRACTION * field.arrays.len() as f64 {
        return None;
    }
    let mut exceptions = Exceptions { usual: usual.clone(), samples: Vec::new() };
    for (description, samples) in others {
        if !is_explained_by_column(checker, samples) {
            exceptions.samples.extend(samples.iter().map(|&sample| Flagged::with_detail(sample, description.clone())));
        }
    }
    Some(exceptions)
}

/// Whether some column, such as a magnification, has a value that all of `samples` share and no other sample has. Their
/// difference is then assumed to be intended. A single sample does not count, and nor does the split column.
fn is_explained_by_column(checker: &Checker, samples: &[usize]) -> bool {
    let &[first, _, ..] = samples else { return false };
    let entries = &checker.entries;
    let sets_them_apart = |column: usize| {
        let has_value = |sample: &usize| entries[*sample].columns[column] == entries[first].columns[column];
        samples.iter().all(has_value) && (0..entries.len()).filter(has_value).count() == samples.len()
    };
    let split_column = checker.schema.column(SPLIT_COLUMN);
    (0..checker.schema.columns.len()).any(|column| Some(column) != split_column && sets_them_apart(column))
}

/// The samples whose labels and image differ in the length of a spatial axis.
fn labels_unlike_image(labels: &MeasuredField, images: &MeasuredField) -> Vec<Flagged> {
    let mut flagged = Vec::new();
    for array in &labels.arrays {
        let Some(image) = images.of_sample(array.sample) else { continue };
        let own = array.measurements;
        if ['x', 'y', 'z'].into_iter().any(|letter| own.axis_len(letter) != image.axis_len(letter)) {
            let shapes = format!("{} and {}", shape_text(&own.shape), shape_text(&image.shape));
            flagged.push(Flagged::with_detail(array.sample, shapes));
        }
    }
    flagged
}
