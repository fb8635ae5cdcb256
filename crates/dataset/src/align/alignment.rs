//! What was done to a field to put it on its image's grid and in the dataset's unit, and the notes that say so.

use patchlens_world::AffineRows;
use serde::{Deserialize, Serialize};

use crate::LAYOUT_FILE;

/// What a layout's `align` says that a field is matched to its image by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlignBy {
    /// Where the files say that their voxels lie.
    #[default]
    World,
    /// The indices of the voxels, so that the field is never moved.
    Index,
}

impl AlignBy {
    /// Each choice, with its name in layouts.
    pub(crate) const ALL: [(&str, Self); 2] = [("world", Self::World), ("index", Self::Index)];

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// How a field fits the first image of its sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fit {
    /// It is that image, or the sample has none.
    #[default]
    Reference,
    /// It lies on the image's grid, as far as anything says.
    SameGrid,
    /// It has another shape, and nothing says where it lies. It stays on its own grid.
    OwnGrid,
    /// It has the image's shape, but only one of the two says where it lies. They are matched by index.
    WithoutAffine,
    /// It has the image's shape, but lies elsewhere in the world. They are matched by index.
    WithoutOverlap,
    /// It has another shape, and lies elsewhere in the world. It stays on its own grid.
    Elsewhere,
    /// It is flipped, transposed, cropped or padded onto the image's grid, which changes no value.
    Rearranged,
    /// It is resampled onto the image's grid by nearest neighbour.
    Nearest,
    /// It is resampled onto the image's grid by linear interpolation.
    Linear,
}

impl Fit {
    /// What is done to a field that is moved, as the words before "onto its grid". `None` if it is not moved.
    pub fn movement(self) -> Option<&'static str> {
        match self {
            Self::Rearranged => Some("flipped, transposed, cropped or padded"),
            Self::Nearest => Some("resampled by nearest neighbour"),
            Self::Linear => Some("resampled linearly"),
            _ => None,
        }
    }

    /// Whether the field's voxels are taken for the image's, index by index.
    pub(super) fn is_by_index(self) -> bool {
        matches!(self, Self::SameGrid | Self::WithoutAffine | Self::WithoutOverlap)
    }
}

/// How [`Dataset::field`](crate::Dataset::field) differs from [`Dataset::own_field`](crate::Dataset::own_field).
#[derive(Clone, Debug, Default)]
pub struct Alignment {
    pub fit: Fit,
    /// The name of the sample's first image. It is empty if the fit is [`Fit::Reference`].
    pub image: String,
    /// If the field is moved, the map from the image's indices along x, y and z to its own.
    pub own_from_image: Option<AffineRows>,
    /// The dataset's unit, if the field is the reference and was in another.
    pub(super) converted_to: Option<String>,
}

impl Alignment {
    /// What a user should know about the field `name`, if it was moved or converted. It is the same for many samples.
    pub fn note(&self, name: &str) -> Option<String> {
        if let Some(movement) = self.fit.movement() {
            return Some(format!(
                "`{name}` lies on another grid than `{}`, and is {movement} onto that one; to leave it as it is, set \
                 align = \"index\" in a {LAYOUT_FILE}",
                self.image
            ));
        }
        let unit = self.converted_to.as_ref()?;
        Some(format!("the spacing of `{name}` is converted to the dataset's unit, which is {unit}"))
    }
}
