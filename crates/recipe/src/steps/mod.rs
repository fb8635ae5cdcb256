//! Every step and collation rule that a recipe can use, in a file for each family.
//!
//! To add a step, declare its arguments with [`declare_step!`](crate::declare::declare_step), implement
//! [`Operation`](crate::step::Operation) for it, and list it in [`STEPS`]. The checking of recipes, the viewer's form
//! and the reference all follow from the declaration.

mod affine;
mod augmentation;
mod axes;
mod bias_field;
mod blur;
mod channels;
mod clip;
mod collation;
mod colour;
mod columns;
mod contrast;
mod convert;
mod crop;
mod crop_foreground;
mod draws;
mod each_slice;
mod elastic;
mod erase;
mod exact_grid;
mod flip;
mod group;
mod labelled_voxel;
mod labels;
mod mixing;
mod nearest_exact;
mod noise;
mod normalise;
mod orient;
mod outside;
mod pad;
mod patch;
mod pool;
mod pyramid;
mod reference;
mod regions;
mod remap;
mod resize;
mod resized_crop;
mod scale;
mod scatter;
mod shared_axes;
mod subset;
mod tile;
mod white;
mod within;

pub(crate) use columns::class_column;
pub use reference::reference;

use crate::declare::Declaration;

/// The steps, in the order in which the reference and the viewer list them.
pub(crate) static STEPS: &[&Declaration] = &[
    &patch::SamplePatch::DECLARATION,
    &each_slice::EachSlice::DECLARATION,
    &crop::Crop::DECLARATION,
    &crop_foreground::CropForeground::DECLARATION,
    &pad::Pad::DECLARATION,
    &tile::CutTiles::DECLARATION,
    &orient::Orient::DECLARATION,
    &flip::Flip::DECLARATION,
    &affine::QuarterTurns::DECLARATION,
    &affine::Affine::DECLARATION,
    &elastic::Elastic::DECLARATION,
    &resize::Resize::DECLARATION,
    &resized_crop::ResizedCrop::DECLARATION,
    &resize::BoundSize::DECLARATION,
    &resize::Resample::DECLARATION,
    &pool::Pool::DECLARATION,
    &normalise::Measure::DECLARATION,
    &normalise::Normalise::DECLARATION,
    &clip::Clip::DECLARATION,
    &clip::ClipPercentiles::DECLARATION,
    &normalise::MinMax::DECLARATION,
    &normalise::ToUnit::DECLARATION,
    &scale::Scale::DECLARATION,
    &contrast::Gamma::DECLARATION,
    &contrast::Contrast::DECLARATION,
    &noise::Noise::DECLARATION,
    &bias_field::BiasField::DECLARATION,
    &group::Group::DECLARATION,
    &blur::Blur::DECLARATION,
    &blur::LowResolution::DECLARATION,
    &colour::ColourJitter::DECLARATION,
    &colour::Grey::DECLARATION,
    &colour::Solarise::DECLARATION,
    &erase::Erase::DECLARATION,
    &labels::EncodeLabels::DECLARATION,
    &remap::Remap::DECLARATION,
    &labels::OneHot::DECLARATION,
    &regions::Regions::DECLARATION,
    &labels::Any::DECLARATION,
    &pyramid::Pyramid::DECLARATION,
    &channels::Rgb::DECLARATION,
    &channels::SelectChannels::DECLARATION,
    &channels::CombineChannels::DECLARATION,
    &channels::JoinChannels::DECLARATION,
    &axes::ChannelsFirst::DECLARATION,
    &axes::ChannelsLast::DECLARATION,
    &axes::Transpose::DECLARATION,
    &axes::Slice::DECLARATION,
    &axes::Reshape::DECLARATION,
    &convert::Cast::DECLARATION,
    &convert::CopyField::DECLARATION,
    &convert::ReplaceNan::DECLARATION,
    &convert::IsValid::DECLARATION,
    &columns::EncodeColumn::DECLARATION,
    &columns::ClassNumber::DECLARATION,
    &subset::Subset::DECLARATION,
    &scatter::Scatter::DECLARATION,
];

/// The rules that a recipe's `[[collate]]` tables can use.
pub(crate) static COLLATION_RULES: &[&Declaration] = &[
    &collation::ConcatRule::DECLARATION,
    &collation::PadRule::DECLARATION,
    &collation::TokensRule::DECLARATION,
    &mixing::Mixup::DECLARATION,
    &mixing::Cutmix::DECLARATION,
];

impl Declaration {
    /// Every step, and then every collation rule.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        STEPS.iter().chain(COLLATION_RULES).copied()
    }

    /// Whether this declares a collation rule, and not a step. One of each may have the same op.
    pub fn is_rule(&self) -> bool {
        COLLATION_RULES.iter().any(|rule| std::ptr::eq(*rule, self))
    }
}

/// The op of every step.
pub fn ops() -> impl Iterator<Item = &'static str> {
    STEPS.iter().map(|declaration| declaration.op)
}
