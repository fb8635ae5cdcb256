//! Pictures of an example, planned as more kernels so that they are made wherever the example is.

use patchlens_compute::{Groups, Op, ValueId};
use patchlens_dataset::Role;
use patchlens_formats::Fold;

use super::emit::Emitter;
use super::{Lowered, Value};

/// A longer side of a picture is thinned to this.
const MAX_SIDE: usize = 1024;

/// The histogram of an output is made from at most about this many of its values.
const MAX_VALUES: usize = 1 << 16;

/// The middle slice of the first image and of the first labels, as float32 rows.
pub struct Preview {
    /// From 0 at the slice's least value to 1 at its greatest.
    pub picture: ValueId,
    /// Label ids.
    pub overlay: Option<ValueId>,
    pub overlay_is_binary: bool,
    /// Evenly spaced values of the whole image.
    pub values: ValueId,
    /// Columns and rows.
    pub size: [usize; 2],
    /// The true width over the true height.
    pub aspect: f64,
}

/// `outputs` have been placed, so the slices are cut from the very arrays that the outputs are made from.
pub(super) fn plan(emitter: &mut Emitter, outputs: &[Value]) -> Lowered<Option<Preview>> {
    emitter.step = 0;
    let first = |role: Role| {
        outputs
            .iter()
            .find(|value| value.meaning.role == role && value.spatial_axes().len() >= 2 && !value.shape().contains(&0))
    };
    let Some(image) = [Role::Image, Role::Depth, Role::Labels, Role::Array].into_iter().find_map(first) else {
        return Ok(None);
    };
    let labels = first(Role::Labels);
    // Where the labels are a single slice, the picture is that slice.
    let has = |value: &Value, letters: &[char; 2]| letters.iter().all(|&letter| value.axis(letter).is_some());
    let planes = [['x', 'y'], ['x', 'z'], ['z', 'y']].into_iter().filter(|plane| has(image, plane));
    let Some(plane) =
        planes.clone().find(|plane| labels.is_some_and(|labels| has(labels, plane))).or(planes.clone().next())
    else {
        return Ok(None);
    };

    let mut picture = slice(image, plane, false);
    let [rows, columns] = [0, 1].map(|axis| picture.axes[axis].clone());
    let range = emitter.measure(&mut picture, Groups::ONE)?;
    emitter.apply(&mut picture, Op::Rescale(range, Groups::ONE))?;

    let mut overlay = None;
    let labels = labels.filter(|labels| has(labels, &plane)).map(|labels| slice(labels, plane, !labels.meaning.packed));
    if let Some(mut ids) = labels.filter(|ids| ids.shape()[..2] == picture.shape()) {
        if ids.axes.len() == 3 {
            emitter.fold(&mut ids, 2, Fold::FirstSet)?;
        }
        // Rounded ids only pick colours here, so they are not held to be exact.
        ids.meaning.role = Role::Array;
        emitter.make_float(&mut ids)?;
        overlay = Some((emitter.compute(&mut ids)?, ids.is_binary));
    }

    let mut values = image.clone();
    values.meaning.role = Role::Array;
    while values.shape().iter().product::<usize>() > MAX_VALUES {
        let longest = (0..values.axes.len()).max_by_key(|&axis| values.axes[axis].len).unwrap_or(0);
        values.narrow(longest, 0, values.axes[longest].len.div_ceil(2), 2);
    }
    emitter.make_float(&mut values)?;
    Ok(Some(Preview {
        picture: emitter.compute(&mut picture)?,
        overlay: overlay.map(|(ids, _)| ids),
        overlay_is_binary: overlay.is_some_and(|(_, is_binary)| is_binary),
        values: emitter.compute(&mut values)?,
        size: [columns.len, rows.len],
        aspect: columns.len as f64 * columns.spacing / (rows.len as f64 * rows.spacing),
    }))
}

/// The middle of `value` in the plane of `[columns, rows]`, with axes of rows, columns, and classes if it keeps them.
fn slice(value: &Value, plane: [char; 2], keeps_classes: bool) -> Value {
    let mut value = value.clone();
    for axis in (0..value.axes.len()).rev() {
        match (value.axes[axis].letter, value.axes[axis].len) {
            (letter, len) if plane.contains(&letter) => {
                let step = len.div_ceil(MAX_SIDE);
                value.narrow(axis, 0, len.div_ceil(step), step);
            }
            ('c', 2..) if keeps_classes => {}
            ('x' | 'y' | 'z', len) => value.select(axis, (len - 1) / 2),
            _ => value.select(axis, 0),
        }
    }
    value.axes.sort_by_key(|axis| (!plane.contains(&axis.letter), axis.letter == plane[0]));
    value
}
