//! Pictures of an example, planned as more kernels so that they are made wherever the example is.

use patchlens_compute::{Groups, Op, ValueId};
use patchlens_dataset::Role;
use patchlens_formats::Fold;

use super::emit::Emitter;
use super::{Lowered, Value};

/// A longer side of a picture is thinned to this.
const MAX_SIDE: usize = 640;

/// The histogram of an output is made from at most about this many of its values.
const MAX_VALUES: usize = 1 << 16;

/// Of a larger value that has not been read, only the picture's slice is.
const MAX_UNREAD_LEN: usize = 1 << 25;

/// The middle slice of the first image and of the first labels, as float32 rows.
pub struct Preview {
    /// From 0 at the slice's least value to 1 at its greatest.
    pub picture: ValueId,
    /// Whether it has red, green and blue for each pixel.
    pub is_colour: bool,
    /// Label ids.
    pub overlay: Option<ValueId>,
    pub overlay_is_binary: bool,
    /// Evenly spaced values of the whole image.
    pub values: ValueId,
    /// Columns and rows.
    pub size: [usize; 2],
    /// The true width over the true height.
    pub aspect: f64,
    /// Which output it is of, if every draw is alike.
    pub output: Option<usize>,
}

/// The output that best stands for an example, or a later one by its `place`, and the labels to lay over it.
pub(super) fn choose(outputs: &[Value], place: u64) -> Option<(usize, Option<&Value>)> {
    let is_flat = |value: &Value| value.spatial_axes().len() >= 2;
    let len = |value: &Value| value.shape().iter().product::<usize>();
    let mut numbers = Vec::from_iter(0..outputs.len());
    numbers.sort_by_key(|&number| {
        let rank =
            [Role::Image, Role::Depth, Role::Labels].iter().position(|role| *role == outputs[number].meaning.role);
        rank.filter(|_| is_flat(&outputs[number]))
            .map_or((3, std::cmp::Reverse(len(&outputs[number]))), |rank| (rank, std::cmp::Reverse(0)))
    });
    let number =
        *numbers.get(usize::try_from(place).ok()?).filter(|&&number| place == 0 || outputs[number].axes.len() >= 2)?;
    let labels = outputs.iter().find(|value| place == 0 && value.is_labels() && is_flat(value));
    Some((number, Some(&outputs[number]).filter(|own| own.is_labels()).or(labels)))
}

/// Evenly spaced values, as float32.
pub(super) fn thinned(emitter: &mut Emitter, mut values: Value) -> Lowered<Value> {
    values.meaning.role = Role::Array;
    while values.shape().iter().product::<usize>() > MAX_VALUES {
        let longest = (0..values.axes.len()).max_by_key(|&axis| values.axes[axis].len).unwrap_or(0);
        values.narrow(longest, 0, values.axes[longest].len.div_ceil(2), 2);
    }
    emitter.make_float(&mut values)?;
    Ok(values)
}

/// Where the values have been placed, the slices are cut from the very arrays that the outputs are made from. One that
/// does not lie in space is a heat map of its last two axes.
pub(super) fn plan(
    emitter: &mut Emitter,
    image: &Value,
    labels: Option<&Value>,
    tile: u64,
) -> Lowered<Option<Preview>> {
    emitter.step = 0;
    let mut image = image.clone();
    if image.shape().contains(&0) {
        return Ok(None);
    }
    ['?', '!'].into_iter().skip(image.axes.len()).for_each(|letter| image.broadcast(letter, 1));
    // Where the labels are a single slice, the picture is that slice.
    let has = |value: &Value, letters: &[char; 2]| letters.iter().all(|&letter| value.axis(letter).is_some());
    let planes = [['x', 'y'], ['x', 'z'], ['z', 'y']].into_iter().filter(|plane| has(&image, plane));
    let spatial =
        planes.clone().find(|plane| labels.is_some_and(|labels| has(labels, plane))).or(planes.clone().next());
    let plane = spatial.unwrap_or([1, 2].map(|back| image.axes[image.axes.len() - back].letter));
    let is_colour = spatial.is_some()
        && image.meaning.role == Role::Image
        && image.axis('c').is_some_and(|axis| image.axes[axis].len == 3);
    let slice = |value: &Value, plane, keeps_channels| slice(value, plane, keeps_channels, tile);

    let mut picture = slice(&image, plane, is_colour);
    picture.meaning.role = Role::Array;
    let is_large = image.is_unread() && image.shape().iter().product::<usize>() > MAX_UNREAD_LEN;
    let mut values = thinned(emitter, if is_large { picture.clone() } else { image.clone() })?;
    let [rows, columns] = [0, 1].map(|axis| picture.axes[axis].clone());
    let range = emitter.measure(&mut picture, Groups::ONE)?;
    emitter.apply(&mut picture, Op::Rescale(range, Groups::ONE))?;

    let mut overlay = None;
    let labels = labels.filter(|labels| has(labels, &plane)).map(|labels| slice(labels, plane, !labels.meaning.packed));
    if let Some(mut ids) = labels.filter(|ids| ids.shape()[..2] == picture.shape()[..2]) {
        if ids.axes.len() == 3 {
            emitter.fold(&mut ids, 2, Fold::FirstSet)?;
        }
        // Rounded ids only pick colours here, so they are not held to be exact.
        ids.meaning.role = Role::Array;
        emitter.make_float(&mut ids)?;
        overlay = Some((emitter.compute(&mut ids)?, ids.is_binary));
    }

    Ok(Some(Preview {
        picture: emitter.compute(&mut picture)?,
        is_colour,
        output: None,
        overlay: overlay.map(|(ids, _)| ids),
        overlay_is_binary: overlay.is_some_and(|(_, is_binary)| is_binary),
        values: emitter.compute(&mut values)?,
        size: [columns.len, rows.len],
        aspect: if spatial.is_some() {
            columns.len as f64 * columns.spacing / (rows.len as f64 * rows.spacing)
        } else {
            1.0
        },
    }))
}

/// The middle of `value` in the plane of `[columns, rows]`, with axes of rows, columns, and channels if it keeps them.
fn slice(value: &Value, plane: [char; 2], keeps_channels: bool, tile: u64) -> Value {
    let mut value = value.clone();
    for axis in (0..value.axes.len()).rev() {
        match (value.axes[axis].letter, value.axes[axis].len) {
            (letter, len) if plane.contains(&letter) => {
                let step = len.div_ceil(MAX_SIDE);
                value.narrow(axis, 0, len.div_ceil(step), step);
            }
            ('c', 2..) if keeps_channels => {}
            ('x' | 'y' | 'z', len) => value.select(axis, (len - 1) / 2),
            ('n', len) => value.select(axis, tile as usize % len),
            _ => value.select(axis, 0),
        }
    }
    value.axes.sort_by_key(|axis| (!plane.contains(&axis.letter), axis.letter == plane[0]));
    value
}
