//! Reading labels as runs of voxels of one class, whatever their encoding, for the work that needs no recipe.

use std::ops::Range;

use patchlens_compute::{Element, Fresh, Tensor, with_element};
use patchlens_formats::{Error as FormatError, Region, Selection};

use super::encoding::LabelEncoding;
use crate::{Field, LAYOUT_FILE};

/// Neighbouring voxels of one class.
pub struct ClassRun {
    /// This is `None` for voxels that have the invalid value.
    pub id: Option<i64>,
    /// Their numbers within the box that was read, where x changes fastest and z slowest.
    pub voxels: Range<usize>,
}

impl Field {
    /// Selects all the channels of the box `xyz` at one `time`. The result's axes are c, z, y and x, which is the
    /// order in which most files have them.
    pub fn select_planar(&self, xyz: &Region, time: u64) -> Selection {
        let mut selection = self.select_xyz(xyz, 0..self.channels());
        if let Some(axis) = self.geometry.axis('t') {
            selection.origin[axis] = time.min(self.info().shape[axis].saturating_sub(1)) as i64;
        }
        selection.order.sort_by_key(|&axis| "czyx".find(char::from(self.geometry.axes.as_bytes()[axis])));
        selection
    }

    /// Calls `visit` for each run of voxels in the box `xyz` that is not background. The ids are those that
    /// `encode_labels` gives, except that a voxel is in every class whose channel is set. Errors are about `name`.
    pub fn for_each_class_run(
        &self,
        name: &str,
        xyz: &Region,
        time: u64,
        visit: &mut dyn FnMut(ClassRun),
    ) -> Result<(), FormatError> {
        if let Some(ids) = self.with_colours_as_ids(name) {
            let values = ids.read_labels(name, &ids.select_planar(xyz, time), &Fresh)?;
            visit_plane(&values, 0..values.len(), self.invalid().or(ids.invalid()), visit);
            return Ok(());
        }
        let refusal = |cause: String| FormatError::Other(format!("`{name}` {cause}").into());
        if let Some(cause) = self.why_without_ids() {
            return Err(refusal(cause));
        }
        let values = self.read_labels(name, &self.select_planar(xyz, time), &Fresh)?;
        self.check_whole_numbers(&values).map_err(refusal)?;
        let plane_len = xyz.len() as usize;
        let values = values.reshaped(&[self.channels() as usize, plane_len]);
        if self.channels() > 1 {
            self.check_encoding(&values, 0).map_err(refusal)?;
        }
        if !self.is_one_hot() {
            visit_plane(&values, 0..plane_len, self.invalid(), visit);
            return Ok(());
        }
        for (id, channel) in (1..).zip(usize::from(self.meaning.background)..self.channels_without_alpha() as usize) {
            let plane = channel * plane_len..(channel + 1) * plane_len;
            visit_plane(&values, plane, self.invalid(), &mut |run| visit(ClassRun { id: run.id.and(Some(id)), ..run }));
        }
        Ok(())
    }

    /// Why the field cannot be read as classes, in words that follow its name. `None` if it can.
    pub fn why_without_ids(&self) -> Option<String> {
        match self.encoding() {
            Some(LabelEncoding::Colours) if self.with_colours_as_ids("").is_none() => {
                Some(format!("holds colours, which have no ids; name them in a {LAYOUT_FILE}"))
            }
            Some(encoding @ (LabelEncoding::Frames | LabelEncoding::Packed)) => {
                Some(format!("holds {}, and not one id for each voxel", encoding.description()))
            }
            None if self.channels() > 1 => Some("is an image with channels, and no labels".into()),
            _ => None,
        }
    }
}

/// Visits the runs of equal values other than 0 in one `plane` of `values`.
fn visit_plane(values: &Tensor, plane: Range<usize>, invalid: Option<f64>, visit: &mut dyn FnMut(ClassRun)) {
    with_element!(values.dtype(), T => {
        let plane = &values.values::<T>()[plane];
        let mut start = 0;
        while let Some(&value) = plane.get(start) {
            let end = start + 1 + count_equal(&plane[start + 1..], value);
            let id = value.to_id();
            let is_invalid = value.to_f32().is_nan() || Some(id as f64) == invalid || Some(value.to_f32().into()) == invalid;
            if is_invalid || id != 0 {
                visit(ClassRun { id: (!is_invalid).then_some(id), voxels: start..end });
            }
            start = end;
        }
    });
}

/// How many values at the start of `values` equal `first`.
fn count_equal<T: Element>(values: &[T], first: T) -> usize {
    // Whole blocks are compared without a branch, which the compiler turns into vector code.
    const BLOCK_LEN: usize = 32;
    let is_all_equal = |block: &&[T]| block.iter().fold(true, |is_equal, value| is_equal & (*value == first));
    let in_blocks = BLOCK_LEN * values.chunks_exact(BLOCK_LEN).take_while(is_all_equal).count();
    in_blocks + values[in_blocks..].iter().take_while(|&&value| value == first).count()
}
