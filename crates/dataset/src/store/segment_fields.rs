//! Opening a sample's field from the segment of a store that holds it.
//!
//! A large field has arrays of its own, one for each level of resolution. Small fields and encoded images lie end to
//! end in a *ragged list* that the segment's samples share, and a *run* is one field's part of that list. The metadata
//! may be damaged, so every shape is checked against the field's axes.

use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_formats::zarr::ShardedArray;
use patchlens_formats::{Array, Picture, Transposed};
use patchlens_world::{AffineRows, completed_affine};

use super::format::{MovedCopy, Placement, RaggedRun, index};
use super::segment::OpenSegment;
use crate::{Field, Level, Meaning, Result};

/// Opens the data of a ragged list, by its path from the segment.
type OpenList<'a> = &'a dyn Fn(&str) -> Result<Arc<ShardedArray>>;

impl OpenSegment {
    /// Opens the field `name` of the sample in `row`, reading no values. `None` if the sample lacks it.
    pub fn field(&self, row: usize, name: &str, meaning: &Meaning) -> Result<Option<Field>> {
        self.field_with_lists(row, name, meaning, &|data_path| self.array(data_path).map(Arc::new))
    }

    /// As [`Self::field`], for a caller that keeps ragged lists open.
    pub(super) fn field_with_lists(
        &self,
        row: usize,
        name: &str,
        meaning: &Meaning,
        open_list: OpenList,
    ) -> Result<Option<Field>> {
        let Some(placement) = self.placement(row, name)? else { return Ok(None) };
        let mut field = match &placement.run {
            Some(run) => self.field_in_ragged_list(&placement, run, meaning, open_list)?,
            None => self.field_in_arrays(placement, meaning)?,
        };
        // Earlier releases kept any affine that a header had.
        let is_flat = field.geometry.xyz(&field.info().shape, 1).map(|len| len == 1);
        field.geometry.affine = field.geometry.affine.and_then(|rows| completed_affine(rows, is_flat));
        Ok(Some(field))
    }

    /// The levels of the stored copy of `moved`, which is the field `name` as the map `own_from_image` moves it. They are
    /// quicker to read than its own. `None` if there is no such copy.
    pub(super) fn moved_copy(
        &self,
        row: usize,
        name: &str,
        moved: &Field,
        own_from_image: AffineRows,
    ) -> Result<Option<Vec<Level>>> {
        let placement = self.placement(row, name)?.filter(|placement| placement.moved == Some(own_from_image));
        let Some(mut placement) = placement else { return Ok(None) };
        let Some(MovedCopy { image, levels, facts }) = placement.moved_copy.take() else { return Ok(None) };
        let Some((group, _)) = placement.path.rsplit_once('/') else { return Ok(None) };
        let path = format!("{group}/{image}/labels/{name}");
        let copy = self.field_in_arrays(Placement { path, levels, facts, ..placement }, &moved.meaning)?;
        let is_alike = copy.info().shape == moved.info().shape && copy.info().dtype == moved.info().dtype;
        Ok(is_alike.then_some(copy.levels))
    }

    fn field_in_arrays(&self, placement: Placement, meaning: &Meaning) -> Result<Field> {
        let levels = self.levels(&placement)?;
        let mut field = Field {
            meaning: meaning.clone(),
            geometry: placement.geometry,
            levels,
            picture: None,
            channel_settings: placement.channels,
            settings_warning: placement.channels_warning,
        };
        if let Some(facts) = &placement.facts {
            self.attach_facts(&mut field, &placement.path, facts)?;
        }
        Ok(field)
    }

    fn levels(&self, placement: &Placement) -> Result<Vec<Level>> {
        let axes = &placement.geometry.axes;
        if placement.levels.is_empty() {
            return Ok(vec![Level::full(self.array_with_axes(&placement.path, axes)?)]);
        }
        let mut levels = Vec::with_capacity(placement.levels.len());
        for (number, factors) in placement.levels.iter().enumerate() {
            if factors.len() != axes.len() || factors.contains(&0) {
                return Err(self.damaged(&placement.path, "its levels do not fit its axes"));
            }
            let array = self.array_with_axes(&format!("{}/{number}", placement.path), axes)?;
            levels.push(Level::reduced(array, factors));
        }
        Ok(levels)
    }

    /// Opens the array at `path`, transposed from the order in which it is stored to the source's order, `axes`.
    fn array_with_axes(&self, path: &str, axes: &str) -> Result<Arc<dyn Array>> {
        let spec = self.array_spec(path)?;
        let stored_axes = spec.dimension_names.clone().unwrap_or_default().concat();
        let order: Vec<usize> = axes.chars().filter_map(|letter| stored_axes.find(letter)).collect();
        let rank = spec.shape.len();
        if !has_letter_for_each_axis(axes, rank) || !(0..rank).all(|axis| order.contains(&axis)) {
            return Err(self.damaged(path, format!("its axes are `{stored_axes}`, not those of `{axes}`")));
        }
        Ok(Transposed::wrap(Arc::new(self.array_with_spec(path, spec)?), &order))
    }

    fn field_in_ragged_list(
        &self,
        placement: &Placement,
        run: &RaggedRun,
        meaning: &Meaning,
        open_list: OpenList,
    ) -> Result<Field> {
        let data_path = index::ragged_data(&placement.path);
        let does_not_fit = || self.damaged(&data_path, "a field does not fit it");
        let data = open_list(&data_path)?;
        let stored = patchlens_formats::FlatSlice::new(data, run.start, &run.shape).ok_or_else(does_not_fit)?;
        let mut array: Arc<dyn Array> = Arc::new(stored);

        let mut picture = None;
        if let Some(header) = &placement.encoded {
            if array.info().dtype != DType::Uint8 || array.info().shape.len() != 1 {
                return Err(does_not_fit());
            }
            let location = self.location(&placement.path);
            let decoded = Arc::new(Picture::with_header(location, array, meaning.pixel_values(), header.clone()));
            array = decoded.clone();
            picture = Some(decoded);
        }
        if !has_letter_for_each_axis(&placement.geometry.axes, array.info().shape.len()) {
            return Err(does_not_fit());
        }
        let geometry = placement.geometry.clone();
        let channel_settings = placement.channels.clone();
        let settings_warning = placement.channels_warning.clone();
        Ok(Field {
            meaning: meaning.clone(),
            geometry,
            levels: vec![Level::full(array)],
            picture,
            channel_settings,
            settings_warning,
        })
    }
}

/// Letters must be ASCII, because the position of a letter's byte is taken as the number of its axis.
pub(super) fn has_letter_for_each_axis(axes: &str, rank: usize) -> bool {
    axes.is_ascii() && axes.len() == rank
}
