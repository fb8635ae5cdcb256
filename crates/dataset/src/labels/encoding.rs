//! The encodings that labels may have, and which of them applies to one sample's field.

use patchlens_compute::DType;
use patchlens_formats::Encoding;
use serde::{Deserialize, Serialize};

use crate::{Field, Meaning, Role};

/// An array that is no image file holds colours only if some value is at least this. Smaller values are ids.
pub(super) const MIN_COLOUR_VALUE: f64 = 32.0;

/// How the values of labels say which class a voxel has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelEncoding {
    /// One id for each voxel. If there are several channels, they all hold that id.
    Ids,
    /// Each channel holds ids of its own, as the frames of a time series do.
    Frames,
    /// A channel for each class, which is not zero where the class is.
    Channels,
    /// Red, green and blue, with a colour for each class.
    Colours,
    /// The channels are the bytes of ids.
    Packed,
}

impl LabelEncoding {
    /// Every encoding, with its name in layouts.
    pub const ALL: [(&str, Self); 5] = [
        ("ids", Self::Ids),
        ("frames", Self::Frames),
        ("channels", Self::Channels),
        ("colours", Self::Colours),
        ("packed", Self::Packed),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, encoding)| *encoding == self).map_or("", |(name, _)| name)
    }

    /// The encoding in words, as in "the masks hold colours".
    pub fn description(self) -> &'static str {
        match self {
            Self::Ids => "one id for each voxel",
            Self::Frames => "ids in each channel",
            Self::Channels => "a channel for each class",
            Self::Colours => "a colour for each class",
            Self::Packed => "ids whose bytes are the channels",
        }
    }
}

/// What the values showed besides the encoding, where that was decided from them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inference {
    /// Whether a mask with several channels had any label. If none had, the encoding is only the usual one.
    pub has_evidence: bool,
    /// Whether the last of two or four channels is alpha, even in an array that is no image file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub alpha: bool,
    /// With a channel for each class, the value that marks the class, if that is neither 1 nor 255.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_value: Option<i64>,
    /// With colours or a channel for each class, whether no pixel was zero in every channel. The background then has
    /// some other colour, or perhaps a channel of its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_black: bool,
    /// Whether the masks had one colour other than black, and only their alpha varied. They have no classes to read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_alpha_varies: bool,
    /// Whether the masks were black throughout and only their alpha varied. That channel is then the only class.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub alpha_is_mask: bool,
    /// Whether the fourth channel of image files was set only where the other three were not. It is then one more
    /// class, since as alpha it would hide every other.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_fourth_class: bool,
}

impl Meaning {
    /// Whether these are labels whose encoding is neither stated nor decided yet.
    pub(crate) fn lacks_encoding(&self) -> bool {
        self.role == Role::Labels && self.encoding.is_none() && !self.packed
    }

    /// Takes over the encoding of one of the field's samples, if that was decided from the values.
    pub fn adopt_encoding_of(&mut self, field: &Field) {
        if field.meaning.inferred.is_some() {
            self.encoding = field.meaning.encoding;
            self.inferred = field.meaning.inferred;
        }
    }

    /// Gives labels an encoding if they have none after every sample was offered to [`Self::adopt_encoding_of`].
    pub fn settle_encoding(&mut self) {
        if self.packed {
            self.encoding = Some(LabelEncoding::Packed);
        } else if self.lacks_encoding() {
            self.encoding = Some(LabelEncoding::Ids);
            self.inferred = Some(Inference::default());
        }
    }

    /// Whether there is a name for each of this many channels.
    pub(super) fn names_each_of(&self, channels: u64) -> bool {
        self.classes.len() as u64 + u64::from(self.background) == channels
    }
}

impl Field {
    /// The encoding of this sample's labels, or `None` if the field is no labels. A mask with one channel holds ids,
    /// whatever the dataset's other masks hold.
    pub fn encoding(&self) -> Option<LabelEncoding> {
        if self.meaning.role != Role::Labels {
            return None;
        }
        Some(if self.meaning.packed {
            LabelEncoding::Packed
        } else if !self.meaning.colours.is_empty() {
            LabelEncoding::Colours
        } else if self.channels_without_alpha() <= 1 {
            LabelEncoding::Ids
        } else {
            self.meaning.encoding.unwrap_or(LabelEncoding::Channels)
        })
    }

    /// Whether the field is labels whose last channel is alpha, which is never a class.
    pub fn has_alpha(&self) -> bool {
        let meaning = &self.meaning;
        if meaning.role != Role::Labels || meaning.packed || !self.may_have_alpha() {
            return false;
        }
        match (meaning.encoding, meaning.inferred) {
            (_, Some(inferred)) if inferred.alpha_is_mask || inferred.has_fourth_class => false,
            (_, Some(inferred)) => inferred.alpha || self.format_says_alpha(),
            (Some(LabelEncoding::Ids | LabelEncoding::Colours), None) => true,
            (Some(LabelEncoding::Channels), None) => self.format_says_alpha(),
            _ => false,
        }
    }

    pub fn channels_without_alpha(&self) -> u64 {
        self.channels() - u64::from(self.has_alpha())
    }

    /// Whether a voxel's class, or whether it fits the encoding, can be told only from all its channels together.
    pub fn needs_whole_pixels(&self) -> bool {
        match self.encoding() {
            Some(LabelEncoding::Ids) => self.channels() > 1,
            Some(LabelEncoding::Colours) => true,
            Some(LabelEncoding::Channels) => {
                self.has_alpha() || self.alpha_is_mask() || self.has_fourth_class() || self.forbids_overlaps()
            }
            Some(LabelEncoding::Frames | LabelEncoding::Packed) | None => false,
        }
    }

    /// Whether the field was taken for a black picture whose alpha is the mask.
    pub(super) fn alpha_is_mask(&self) -> bool {
        self.meaning.inferred.is_some_and(|inferred| inferred.alpha_is_mask)
    }

    /// Whether the field was taken to hold a class in the channel that its format calls alpha.
    pub(super) fn has_fourth_class(&self) -> bool {
        self.channels() == 4 && self.meaning.inferred.is_some_and(|inferred| inferred.has_fourth_class)
    }

    /// Whether the field was taken to have a channel for each class only because no pixel had two channels set.
    pub(super) fn forbids_overlaps(&self) -> bool {
        self.meaning.inferred.is_some()
            && self.is_like_picture()
            && self.channels_without_alpha() == 3
            && !self.meaning.names_each_of(3)
    }

    /// Whether a pixel of this field whose greatest value is `brightest` may be a colour.
    pub(super) fn may_be_colour(&self, brightest: f64) -> bool {
        self.is_image_file() || brightest >= MIN_COLOUR_VALUE
    }

    /// Whether the field has the axes and channels of a picture, or of a stack of pictures.
    pub(super) fn is_like_picture(&self) -> bool {
        let is_stack = self.geometry.axes.ends_with("yxc") && self.info().dtype == DType::Uint8;
        (2..=4).contains(&self.channels()) && (self.geometry.spatial_axes().len() == 2 || is_stack)
    }

    pub(super) fn may_have_alpha(&self) -> bool {
        self.is_like_picture() && self.channels() != 3
    }

    /// Whether the field is an image file with alpha, and the layout names no class for that channel.
    pub(super) fn format_says_alpha(&self) -> bool {
        self.is_image_file() && self.may_have_alpha() && !self.meaning.names_each_of(self.channels())
    }

    /// Whether the field is in a format whose channels are always those of a picture. A TIFF file's may be any bands.
    pub(super) fn is_image_file(&self) -> bool {
        let encoding = self.picture.as_ref().map(|picture| picture.header.encoding);
        matches!(encoding, Some(Encoding::Png | Encoding::Webp | Encoding::Jpeg))
    }
}
