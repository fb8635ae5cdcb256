//! Deciding the encoding of labels with several channels, from the values of some masks.

use std::collections::BTreeSet;

use patchlens_compute::{Element, Tensor};

use super::conformity::USUAL_SET_VALUES;
use super::encoding::{Inference, LabelEncoding, MIN_COLOUR_VALUE};
use super::pixels::{are_equal, brightest, for_each_run, overlaps};
use crate::Field;

/// An encoding, and what else the values showed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Decision {
    pub(super) encoding: LabelEncoding,
    pub(super) inferred: Inference,
}

/// What the masks that have been read say. Whether a last channel is alpha is known only at the end, so there is an
/// account for either case.
#[derive(Default)]
pub(super) struct Evidence {
    with_last_channel: Observations,
    without_last_channel: Observations,
    /// Whether some last channel was opaque over a label, or everywhere.
    suggests_alpha: bool,
    /// Whether some label was not opaque, in a last channel that its format does not declare to be alpha.
    contradicts_alpha: bool,
    /// Whether the alpha of some image file varied.
    alpha_varies: bool,
    /// Whether some mask varied in a channel that its format does not declare to be alpha.
    colour_varies: bool,
    /// Whether some pixel had a colour that its alpha, if it has any, does not hide.
    has_visible_colour: bool,
    /// The encoding of masks like the first if nothing is labelled in them.
    usual_encoding: Option<LabelEncoding>,
}

/// What was seen in the channels that may be classes.
#[derive(Default)]
struct Observations {
    has_labels: bool,
    has_black: bool,
    channels_differ: bool,
    /// The first few distinct values other than zero. A fraction counts as the whole number beyond it.
    values: BTreeSet<i64>,
    /// Whether one mask had several such values.
    has_several_values_in_mask: bool,
    /// Whether a mask could be a picture in colour, by its channels and its brightness.
    may_be_colours: bool,
    /// Whether such a mask had two channels set in one pixel, and no name for each channel.
    mixes_channels: bool,
    /// Whether a mask that is no picture had a name for each channel.
    names_each_channel: bool,
    /// Whether a mask that is no picture had as many channels as its image.
    has_channels_of_image: bool,
}

/// Some parts of one mask.
pub(super) struct MaskParts<'a> {
    pub(super) field: &'a Field,
    /// Boxes of the field that each have all its channels.
    pub(super) parts: &'a [Tensor],
    /// Whether an image of the same sample has as many channels.
    pub(super) has_channels_of_image: bool,
}

impl MaskParts<'_> {
    fn for_each_pixel(&self, mut visit: impl FnMut(&[f64])) {
        for part in self.parts {
            for_each_run(part, self.field.geometry.axis('c'), &mut |pixel, _| visit(pixel));
        }
    }
}

impl Evidence {
    /// Adds a mask with several channels. Returns whether anything is labelled in it.
    pub(super) fn add(&mut self, mask: &MaskParts) -> bool {
        let field = mask.field;
        let channels = field.channels() as usize;
        let is_usually_ids = field.is_image_file() && !field.meaning.names_each_of(field.channels());
        self.usual_encoding.get_or_insert(if is_usually_ids { LabelEncoding::Ids } else { LabelEncoding::Channels });
        if field.may_have_alpha() && !field.format_says_alpha() {
            self.look_for_alpha(mask);
        }
        self.look_for_variation(mask);
        let has_labels = self.with_last_channel.add(mask, channels - usize::from(field.format_says_alpha()));
        if !field.is_like_picture() {
            return has_labels;
        }
        let has_labels_under_alpha =
            self.without_last_channel.add(mask, channels - usize::from(field.may_have_alpha()));
        if self.has_alpha() { has_labels_under_alpha } else { has_labels }
    }

    /// In an array, a last channel is alpha if it has one high value wherever another channel is set. A fourth channel
    /// may have several such values.
    fn look_for_alpha(&mut self, mask: &MaskParts) {
        let is_float = mask.field.info().dtype.is_float();
        let may_vary = mask.field.channels() == 4;
        let mut opacity = None;
        let mut is_opaque = |last: f64| {
            let is_high = last >= MIN_COLOUR_VALUE || (is_float && last == 1.0);
            is_high && (last == *opacity.get_or_insert(last) || may_vary)
        };
        let mut is_opaque_everywhere = true;
        mask.for_each_pixel(|pixel| {
            let Some((&last, others)) = pixel.split_last() else { return };
            let is_opaque = is_opaque(last);
            is_opaque_everywhere &= is_opaque;
            if others.iter().any(|&value| value != 0.0) {
                self.suggests_alpha |= is_opaque;
                self.contradicts_alpha |= !is_opaque;
            }
        });
        self.suggests_alpha |= is_opaque_everywhere;
        // A channel of ones that covers the others may well be a class that contains them.
        self.contradicts_alpha |= opacity == Some(1.0) && !is_opaque_everywhere;
    }

    fn look_for_variation(&mut self, mask: &MaskParts) {
        let colour_channels = mask.field.channels() as usize - usize::from(mask.field.format_says_alpha());
        let mut first_pixel = None;
        mask.for_each_pixel(|pixel| {
            let first_pixel = first_pixel.get_or_insert_with(|| pixel.to_vec());
            self.colour_varies |= pixel[..colour_channels] != first_pixel[..colour_channels];
            self.alpha_varies |= pixel[colour_channels..] != first_pixel[colour_channels..];
            let (colour, alpha) = pixel.split_at(colour_channels);
            self.has_visible_colour |= alpha != [0.0] && colour.iter().any(|&value| value != 0.0);
        });
    }

    fn has_alpha(&self) -> bool {
        self.suggests_alpha && !self.contradicts_alpha
    }

    /// Whether further masks are unlikely to change the decision.
    pub(super) fn is_conclusive(&self) -> bool {
        let Decision { encoding, inferred } = self.decide();
        encoding == LabelEncoding::Colours && !inferred.lacks_black
    }

    pub(super) fn decide(&self) -> Decision {
        if self.alpha_varies && !self.with_last_channel.has_labels {
            let inferred = Inference { has_evidence: true, alpha_is_mask: true, ..Inference::default() };
            return Decision { encoding: LabelEncoding::Channels, inferred };
        }
        let alpha = self.has_alpha();
        let seen = if alpha { &self.without_last_channel } else { &self.with_last_channel };
        let encoding =
            if seen.has_labels { seen.encoding() } else { self.usual_encoding.unwrap_or(LabelEncoding::Ids) };
        let unusual_value = seen.values.iter().copied().find(|value| !USUAL_SET_VALUES.contains(value));
        let inferred = Inference {
            has_evidence: seen.has_labels,
            alpha,
            set_value: unusual_value.filter(|_| encoding == LabelEncoding::Channels),
            lacks_black: matches!(encoding, LabelEncoding::Colours | LabelEncoding::Channels)
                && seen.has_labels
                && !seen.has_black,
            only_alpha_varies: self.alpha_varies && !self.colour_varies,
            alpha_is_mask: false,
            has_fourth_class: encoding == LabelEncoding::Channels && self.alpha_varies && !self.has_visible_colour,
        };
        Decision { encoding, inferred }
    }
}

impl Observations {
    /// Adds the first `channels` of a mask. Returns whether anything is labelled in them.
    fn add(&mut self, mask: &MaskParts, channels: usize) -> bool {
        let field = mask.field;
        let invalid = field.invalid();
        let is_rgb = field.is_like_picture() && channels == 3;
        let names_each_channel = field.meaning.names_each_of(channels as u64);
        let mut values = BTreeSet::new();
        mask.for_each_pixel(|pixel| {
            let pixel = &pixel[..channels];
            self.has_black |= pixel.iter().all(|&value| value == 0.0);
            self.channels_differ |= !are_equal(pixel);
            for &value in pixel {
                let is_label = value != 0.0 && value.is_finite() && Some(value) != invalid;
                if is_label && values.len() <= USUAL_SET_VALUES.len() {
                    values.insert(value.to_id());
                }
            }
            let is_invalid = pixel.iter().all(|&value| Some(value) == invalid);
            if is_rgb && !is_invalid && field.may_be_colour(brightest(pixel)) {
                self.may_be_colours = true;
                self.mixes_channels |= overlaps(pixel) && !names_each_channel;
            }
        });
        if !field.is_like_picture() {
            self.names_each_channel |= names_each_channel;
            self.has_channels_of_image |= mask.has_channels_of_image;
        }
        self.has_several_values_in_mask |= values.len() > 1;
        self.values.extend(&values);
        self.has_labels |= !values.is_empty();
        !values.is_empty()
    }

    fn encoding(&self) -> LabelEncoding {
        // One mask may mark its classes with 1 and another with 255.
        let masks_agree = self.values.len() == 1 || self.values.iter().all(|value| USUAL_SET_VALUES.contains(value));
        let has_one_value = masks_agree && !self.has_several_values_in_mask;
        if has_one_value && self.names_each_channel {
            LabelEncoding::Channels
        } else if !self.channels_differ {
            if self.has_channels_of_image { LabelEncoding::Frames } else { LabelEncoding::Ids }
        } else if has_one_value && !self.mixes_channels {
            LabelEncoding::Channels
        } else if self.may_be_colours {
            LabelEncoding::Colours
        } else {
            LabelEncoding::Frames
        }
    }
}
