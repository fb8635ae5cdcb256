//! Shapes and dtypes that are unlike the others.

use indexmap::IndexMap;
use patchlens_formats::shape_text;

use super::{Column, Found, Judge, Severity};
use crate::{Geometry, Role};

/// Where no form has this share of the samples, they are meant to differ.
const USUAL_SHARE: f64 = 0.75;

fn grid(found: &Found) -> [Option<u64>; 3] {
    ['x', 'y', 'z'].map(|letter| found.len(letter))
}

impl Judge<'_> {
    /// The usual value of `key`, and the samples that have another, unless a column sets those apart, as a level does.
    fn odd_ones(&self, column: &Column, key: impl Fn(&Found) -> String) -> (String, Vec<(usize, String)>) {
        let mut groups = IndexMap::<String, Vec<usize>>::new();
        column.found.iter().for_each(|(place, found)| groups.entry(key(found)).or_default().push(*place));
        groups.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
        let is_usual =
            |(_, places): &(String, Vec<usize>)| places.len() as f64 >= USUAL_SHARE * column.found.len() as f64;
        let Some((usual, _)) = groups.shift_remove_index(0).filter(is_usual) else { return Default::default() };
        let is_explained = |places: &[usize]| {
            let sets_apart = |number: usize| {
                let value = &self.entries[places[0]].columns[number];
                let is_alike = |place: &usize| self.entries[*place].columns[number] == *value;
                places.iter().all(is_alike) && (0..self.entries.len()).filter(is_alike).count() == places.len()
            };
            places.len() > 1
                && (0..self.schema.columns.len())
                    .filter(|&number| Some(number) != self.schema.column("split"))
                    .any(sets_apart)
        };
        let odd = groups.into_iter().filter(|(_, places)| !is_explained(places));
        (usual, odd.flat_map(|(form, places)| places.into_iter().map(move |place| (place, form.clone()))).collect())
    }

    pub(super) fn forms(&mut self, column: &Column, image: Option<&Column>) {
        let name = column.name;
        let (usual, odd) = self.odd_ones(column, |found| found.dtype.to_string());
        self.find("dtype", Severity::Warning, &format!("`{name}` is not the usual {usual}"), odd);

        // Where sizes vary, as those of photos and of bags do, the other axes should still agree.
        let but_size = |found: &Found| {
            let varies = |(axis, letter): (usize, char)| {
                Geometry::is_space(letter) || axis == 0 && !column.meaning.role.is_spatial()
            };
            let lens = found
                .axes
                .chars()
                .enumerate()
                .zip(&found.shape)
                .map(|(axis, len)| if varies(axis) { "N".into() } else { len.to_string() });
            shape_text(&Vec::from_iter(lens))
        };
        let by_shape = self.odd_ones(column, |found| shape_text(&found.shape));
        let is_list = !column.meaning.role.is_spatial() && column.found.iter().all(|(_, found)| found.shape.len() == 1);
        let (usual, odd) = if by_shape.0.is_empty() || is_list { self.odd_ones(column, but_size) } else { by_shape };
        self.find("shape", Severity::Warning, &format!("`{name}` is not the usual {usual}"), odd);

        if let Some(image) = image.filter(|_| column.meaning.role == Role::Labels) {
            let misfit = |&(place, found): &(usize, &Found)| {
                let own = image.found[image.found.binary_search_by_key(&place, |(place, _)| *place).ok()?].1;
                (grid(own) != grid(found))
                    .then(|| (place, format!("{} and {}", shape_text(&found.shape), shape_text(&own.shape))))
            };
            self.find(
                "shape",
                Severity::Warning,
                &format!("`{name}` does not have the shape of `{}`", image.name),
                column.found.iter().filter_map(misfit),
            );
        }
    }
}
