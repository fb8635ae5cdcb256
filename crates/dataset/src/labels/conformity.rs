//! Checking values of labels against their encoding: as an error for a step that needs ids, and as counts for the
//! health check.
//!
//! An error here is the rest of a sentence that starts with the name of the labels.

use patchlens_compute::{Buffers, DType, Element, Tensor, nearest_id, snap_to_ids, strided, with_element};
use patchlens_formats::{ArrayRead, Error as FormatError, Selection};
use serde::{Deserialize, Serialize};

use super::encoding::LabelEncoding;
use super::pixels::{are_equal, brightest, for_each_run, overlaps};
use crate::{Field, LAYOUT_FILE};

/// The values with which a channel marks its class, unless the dataset was seen to use another.
pub(super) const USUAL_SET_VALUES: [i64; 2] = [1, 255];

/// What is wrong with the values of one sample's labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LabelFlaws {
    /// How many values are floats that stand for no id.
    pub fractional: u64,
    /// How many values or pixels do not fit the encoding.
    pub misfits: u64,
    /// Whether there are many ids that change from each voxel to the next, as intensities do.
    pub is_rough: bool,
}

/// What each value of one field of labels must be, whatever the other channels hold.
#[derive(Clone, Copy, Default)]
pub struct ValueRule {
    invalid: Option<f64>,
    /// The only values other than zero that may occur, if the field was inferred to have a channel for each class.
    set_values: Option<[i64; 2]>,
}

impl ValueRule {
    pub fn of(field: &Field) -> Self {
        let inferred = field.meaning.inferred.filter(|_| field.is_one_hot() && !field.alpha_is_mask());
        let set_values = inferred.map(|inferred| inferred.set_value.map_or(USUAL_SET_VALUES, |value| [value; 2]));
        Self { invalid: field.invalid(), set_values }
    }

    /// How many of some elements are floats that stand for no id.
    pub(crate) fn count_fractional(&self, dtype: DType, bytes: &[u8]) -> u64 {
        if !dtype.is_float() {
            return 0;
        }
        with_element!(dtype, T => {
            elements::<T>(bytes).filter(|&value| self.is_fractional(Element::to_f32(value))).count() as u64
        })
    }

    /// How many of some elements of a class's channel have a value that does not mark a class.
    pub(crate) fn count_misfits(&self, dtype: DType, bytes: &[u8]) -> u64 {
        let Some(set_values) = self.set_values else { return 0 };
        with_element!(dtype, T => {
            // This first pass has no branches, and is the only one for nearly all labels.
            let [zero, one, other] = [0, set_values[0], set_values[1]].map(|id| <T as Element>::from_f32(id as f32));
            let is_unusual = |value: T| (value != zero) & (value != one) & (value != other);
            if !elements::<T>(bytes).fold(false, |found, value| found | is_unusual(value)) {
                return 0;
            }
            let is_misfit = |value: &T| self.is_misfit(Element::to_f32(*value).into());
            elements::<T>(bytes).filter(|&value| is_unusual(value)).filter(is_misfit).count() as u64
        })
    }

    fn is_fractional(&self, value: f32) -> bool {
        nearest_id(value.into()).is_none() && !self.is_invalid(value.into())
    }

    fn is_misfit(&self, value: f64) -> bool {
        let Some(set_values) = self.set_values else { return false };
        nearest_id(value).is_some_and(|id| id != 0 && !set_values.contains(&id)) && !self.is_invalid(value)
    }

    fn is_invalid(&self, value: f64) -> bool {
        self.invalid.is_some_and(|invalid| invalid as f32 == value as f32 || (invalid.is_nan() && value.is_nan()))
    }
}

fn elements<T: Element>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>)
}

impl Field {
    /// Reads labels for a recipe, which calls them `name`.
    ///
    /// Floats become exact ids if they all stand for ids. Otherwise they are probabilities, and stay as they are. Where
    /// the selection folds the channels of classes, each chunk is checked before its values are lost.
    pub fn read_labels(&self, name: &str, selection: &Selection, buffers: &dyn Buffers) -> Result<Tensor, FormatError> {
        let read = ArrayRead::plan(self.array(), selection)?;
        let rule = ValueRule::of(self);
        let folds_classes = selection.fold.is_some_and(|(axis, _)| Some(axis) == self.one_hot_axis());
        if !folds_classes || rule.set_values.is_none() {
            let mut labels = read.load(buffers)?;
            if rule.count_fractional(labels.dtype(), labels.bytes()) == 0 {
                snap_to_ids(&mut labels, rule.invalid);
            }
            return Ok(labels);
        }

        let dtype = self.info().dtype;
        let wanted = selection.region(&self.info().shape);
        let mut folded = read.start_output(buffers);
        let mut misfits = 0;
        let mut scratch = Vec::new();
        for batch in read.batches() {
            read.decode(batch, &mut scratch, |pieces, decoded| {
                for (piece, elements) in pieces.iter().zip(decoded) {
                    // A whole piece is checked faster than a part of it, and nearly every piece passes.
                    if rule.count_misfits(dtype, elements) == 0 {
                        continue;
                    }
                    let part = piece.region.intersection(&wanted);
                    let layout = piece.layout.at(part.offset_in(&piece.region));
                    strided::for_each_set_run(dtype.size_bytes(), &part.shape_usize(), elements, &layout, &mut |run| {
                        misfits += rule.count_misfits(dtype, run);
                    });
                }
                read.copy_to_output(pieces, decoded, folded.bytes_mut());
            })?;
        }
        if misfits > 0 {
            return Err(FormatError::Other(format!("`{name}` {}", self.misfit_error()).into()));
        }
        Ok(folded)
    }

    /// Fails unless every one of `values`, which were read from this field, stands for an id.
    pub fn check_whole_numbers(&self, values: &Tensor) -> Result<(), String> {
        if !values.dtype().is_float() {
            return Ok(());
        }
        let rule = ValueRule::of(self);
        let first_fractional = with_element!(values.dtype(), T => {
            values.values::<T>().iter().position(|&value| rule.is_fractional(Element::to_f32(value)))
        });
        let Some(index) = first_fractional else { return Ok(()) };
        Err(format!(
            "holds {}, which is no id; if it was resized, resize it by nearest neighbour, and if it holds \
             probabilities, use `cast` with round = true first",
            values.format(index)
        ))
    }

    /// Fails unless `values`, which were read from this field with their channels along `channel_axis`, fit its
    /// encoding. They must have every channel if [`Self::needs_whole_pixels`].
    pub fn check_encoding(&self, values: &Tensor, channel_axis: usize) -> Result<(), String> {
        if self.count_misfits(values, Some(channel_axis)) == 0 { Ok(()) } else { Err(self.misfit_error()) }
    }

    /// How many of `values`, or of their pixels, do not fit the encoding.
    pub(super) fn count_misfits(&self, values: &Tensor, channel_axis: Option<usize>) -> u64 {
        let rule = ValueRule::of(self);
        if !self.needs_whole_pixels() {
            return rule.count_misfits(values.dtype(), values.bytes());
        }
        if self.varies_only_in_alpha() {
            return values.len() as u64 / self.channels();
        }
        let encoding = self.encoding();
        let channels = self.channels_without_alpha() as usize;
        let forbids_overlaps = self.forbids_overlaps();
        let is_colour = |pixel: &[f64]| {
            let is_invalid = pixel.iter().all(|&value| rule.is_invalid(value));
            forbids_overlaps && overlaps(pixel) && self.may_be_colour(brightest(pixel)) && !is_invalid
        };
        let mut misfits = 0;
        for_each_run(values, channel_axis, &mut |pixel, len| {
            let pixel = &pixel[..channels];
            let is_misfit = match encoding {
                Some(LabelEncoding::Ids) => !are_equal(pixel),
                Some(LabelEncoding::Channels) if self.alpha_is_mask() => {
                    !self.may_have_alpha() || pixel[..channels - 1].iter().any(|&value| value != 0.0)
                }
                Some(LabelEncoding::Channels) if self.has_fourth_class() && overlaps(pixel) => true,
                Some(LabelEncoding::Channels) => is_colour(pixel) || pixel.iter().any(|&value| rule.is_misfit(value)),
                _ => false,
            };
            if is_misfit {
                misfits += len as u64;
            }
        });
        misfits
    }

    fn varies_only_in_alpha(&self) -> bool {
        self.has_alpha() && self.meaning.inferred.is_some_and(|inferred| inferred.only_alpha_varies)
    }

    fn misfit_error(&self) -> String {
        if self.varies_only_in_alpha() {
            return "varies only in its alpha, which is never a class; if that is the mask, take it with `slice`, \
                    axis = \"c\" and index = -1"
                .into();
        }
        let problem = match (self.is_one_hot(), self.meaning.inferred) {
            _ if self.alpha_is_mask() => "was taken to be black with the mask in its alpha, but this sample is not",
            (true, _) => "was taken to have a channel for each class, but this sample holds colours or ids in them",
            (false, Some(_)) => "was taken to have the same ids in every channel, but this sample's channels differ",
            (false, None) => "has encoding = \"ids\", but its channels differ",
        };
        format!("{problem}; in a {LAYOUT_FILE}, name the `colours`, or set `encoding` to \"frames\" or \"channels\"")
    }
}
