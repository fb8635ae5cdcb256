//! Steps that change how labels are encoded: as ids, with a channel for each class, or as just foreground and
//! background.

use patchlens_compute::Op;
use patchlens_dataset::LabelEncoding;
use patchlens_formats::Fold;
use patchlens_hint::{Hint, Message};

use crate::declare::{AxisName, FIELD, INTO, choices, declare_step, takes};
use crate::plan::{IdGuard, Planner, Value, ValueError, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

choices! {
    enum Encoding {
        Any = "any",
        Ids = "labels",
        Channels = "channels",
    }
}

/// Whether one-hot labels have a channel for id 0.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Background {
    HasChannel,
    NoChannel,
}

impl Background {
    /// The id of the first channel.
    fn first_class(self) -> usize {
        match self {
            Self::HasChannel => 0,
            Self::NoChannel => 1,
        }
    }
}

declare_step! {
    /// Gives labels one encoding, whether they are stored as ids, as colours or with a channel for each class.
    #[step(op = "encode_labels", works_on = FIELD, result = INTO, for_labels = true)]
    struct EncodeLabels {
        /// `any` is 1 where a channel is set or the id is not 0. `labels` is the id, or the number from 1 of the first
        /// channel that is set. `channels` has one for each class, without the background; for ids the layout must list
        /// the `classes`.
        r#as: Encoding = takes::choice(),
    }
}

impl Operation for EncodeLabels {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let encoding = *self.r#as;
        planner.change(step, |planner, value| {
            value.labels.is_binary |= encoding == Encoding::Any;
            if encoding == Encoding::Any && is_picture_on_black(value) {
                // Whatever is not black is labelled, so neither names nor the encoding matter.
                planner.emitter.restore_invalid(value)?;
                planner.emitter.require_whole_numbers(value)?;
                value.drop_alpha();
                let axis = value.geometry.axis('c').expect("a picture has channels");
                return planner.emitter.fold(value, axis, Fold::Any);
            }
            if encoding == Encoding::Channels && value.class_axis().is_some() && value.dtype().is_float() {
                // These may be probabilities, which pass unchanged.
                planner.emitter.restore_invalid(value)?;
                value.drop_background();
                return Ok(());
            }
            let class_axis = prepare_classes(planner, value)?;
            match (encoding, class_axis) {
                (Encoding::Any, Some(axis)) => planner.emitter.fold(value, axis, Fold::Any),
                (Encoding::Any, None) => make_zero_or_one(planner, value),
                (Encoding::Ids, Some(axis)) => planner.emitter.fold(value, axis, Fold::FirstSet),
                (Encoding::Channels, None) => one_hot_from_ids(planner, value, None, Background::NoChannel),
                (Encoding::Ids, None) | (Encoding::Channels, Some(_)) => Ok(()),
            }
        })
    }
}

declare_step! {
    /// Gives labels a float32 channel for each id, along a new last axis. An id with no channel is an error, except
    /// that the invalid one sets none. Labels that have channels keep them, overlaps included. What a later step adds
    /// outside the field sets no channel either, as in MONAI; to make it background, put `one_hot` after that step.
    #[step(op = "one_hot", works_on = FIELD, result = INTO, for_labels = true)]
    struct OneHot {
        /// The number of ids, counting 0. If absent, one more than the layout names.
        classes: Option<usize> = takes::count(1, 1 << 16).optional(),
        /// Whether id 0 has a channel.
        background: bool = takes::flag().or("true"),
    }
}

impl Operation for OneHot {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let highest_id = self.classes.map(|count| count - 1);
        let background = if *self.background { Background::HasChannel } else { Background::NoChannel };
        planner.change(step, |planner, value| {
            let Some(axis) = prepare_classes(planner, value)? else {
                return one_hot_from_ids(planner, value, highest_id, background);
            };
            let count = value.geometry.len_of(axis);
            if highest_id.is_some_and(|highest_id| highest_id != count) {
                return Err(format!("has channels for {count} classes and the background; leave out `classes`").into());
            }
            one_hot_from_channels(planner, value, axis, background)
        })
    }
}

declare_step! {
    /// Drops an axis, leaving float32 1 where any value along it is not zero, and 0 elsewhere.
    #[step(op = "any", works_on = FIELD, result = INTO, for_labels = true)]
    struct Any {
        /// The axis to drop.
        axis: AxisName = takes::axis().or("-1"),
    }
}

impl Operation for Any {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |planner, value| {
            let axis = value.geometry.named_axis(*self.axis)?;
            value.labels.is_binary = true;
            value.labels.source_fields.clear();
            if value.geometry.axis('c') == Some(axis) {
                value.drop_alpha();
            }
            planner.emitter.fold(value, axis, Fold::Any)
        })
    }
}

/// Whether labels still have the channels of a picture whose background is black.
fn is_picture_on_black(value: &Value) -> bool {
    let inferred = value.meaning.inferred.unwrap_or_default();
    if inferred.only_alpha_varies {
        return false;
    }
    match value.channel_encoding() {
        Some(LabelEncoding::Ids) => value.geometry.spatial_axes().len() == 2,
        Some(LabelEncoding::Colours) => !inferred.lacks_black,
        _ => false,
    }
}

/// Brings labels into one of two forms. For ids, it returns `None`, and they have no channel axis unless that holds
/// frames. For one channel per class, without the background, it returns the channel axis.
fn prepare_classes(planner: &mut Planner, value: &mut Value) -> ValueResult<Option<usize>> {
    if value.channel_encoding() == Some(LabelEncoding::Packed) {
        return Err("has its ids packed into channels; use `combine_channels` or `slice` first".into());
    }
    planner.emitter.restore_invalid(value)?;
    require_ids(planner, value)?;
    let Some(axis) = value.geometry.axis('c') else { return Ok(None) };
    match value.channel_encoding() {
        None if value.geometry.len_of(axis) == 1 => value.geometry.select(axis, 0),
        Some(LabelEncoding::Frames) => return Ok(None),
        _ => value.drop_background(),
    }
    Ok(value.geometry.axis('c'))
}

/// Prepares labels for a step that needs their ids. Their values will be checked, ids that are repeated in several
/// channels lose that axis, and colours without names are refused.
pub(super) fn require_ids(planner: &mut Planner, value: &mut Value) -> ValueResult<()> {
    match value.channel_encoding() {
        None | Some(LabelEncoding::Frames | LabelEncoding::Packed) => planner.emitter.require_whole_numbers(value),
        Some(LabelEncoding::Channels) => planner.emitter.require_encoding(value),
        Some(LabelEncoding::Ids) => {
            let axis = value.geometry.axis('c').expect("the labels have channels");
            value.geometry.select(axis, 0);
            value.labels.has_alpha = false;
            planner.emitter.require_encoding(value)
        }
        Some(LabelEncoding::Colours) => Err(unnamed_colours_error()),
    }
}

pub(super) fn unnamed_colours_error() -> ValueError {
    let advice = "holds colours, which have no ids until a dataset.toml names them, as in \
                  colours = { road = \"#804080\" }; ";
    ValueError::Advised(Message::from(advice).hint(Hint::Init).then(" writes that table from the masks"))
}

/// Makes each element 1 if it is set, and 0 if it is zero or invalid.
fn make_zero_or_one(planner: &mut Planner, value: &mut Value) -> ValueResult<()> {
    planner.emitter.invalid_to_zero(value)?;
    planner.emitter.apply_to_all(value, Op::NonZero)
}

/// Makes one-hot labels from labels that have a channel for each class along `axis`. They are not converted to ids
/// first, as their classes may overlap.
fn one_hot_from_channels(
    planner: &mut Planner,
    value: &mut Value,
    axis: usize,
    background: Background,
) -> ValueResult<()> {
    value.geometry.move_axis_last(axis);
    make_zero_or_one(planner, value)?;
    if background == Background::HasChannel {
        // The background is 1 − any(classes).
        planner.emitter.emit(value)?;
        let last_axis = value.geometry.rank() - 1;
        let mut background_channel = value.clone();
        planner.emitter.fold(&mut background_channel, last_axis, Fold::Any)?;
        planner.emitter.apply_to_all(&mut background_channel, Op::Linear { factor: -1.0, offset: 1.0 })?;
        background_channel.geometry.broadcast('c', 1);
        *value = planner.emitter.join(vec![background_channel, value.clone()], last_axis)?;
    }
    value.labels.first_class = background.first_class();
    value.labels.id_bounds = Some(0..=1);
    Ok(())
}

/// Makes one-hot labels from ids, with channels up to `highest_id`, or else up to the last class that the dataset
/// declares.
fn one_hot_from_ids(
    planner: &mut Planner,
    value: &mut Value,
    highest_id: Option<usize>,
    background: Background,
) -> ValueResult<()> {
    let named_classes = if value.labels.is_binary { 1 } else { value.meaning.classes.len() };
    let advice = match highest_id {
        Some(highest_id) => format!("the highest is {highest_id}; raise `classes`"),
        None if named_classes > 0 => {
            format!("the layout names {named_classes} classes; list them all in a dataset.toml")
        }
        None => {
            return Err(
                "holds ids, and the number of classes is unknown; give it as `classes` of a `one_hot` step, or \
                        list them as `classes` in a dataset.toml"
                    .into(),
            );
        }
    };
    let highest_id = highest_id.unwrap_or(named_classes);
    // The invalid id sets no channel, so the result has no invalid elements.
    let invalid_id = value.invalid.marker.take().map(|marker| marker as i64);
    let consequence = format!("has no channel: {advice}").into();
    planner
        .emitter
        .check_ids(value, IdGuard { allowed: 0..=highest_id as i64, also_allowed: invalid_id, consequence })?;

    let first_class = background.first_class();
    let channels = highest_id + 1 - first_class;
    if let Some(frames) = value.geometry.axis('c') {
        if value.geometry.axis('t').is_some() {
            return Err("has ids in each channel at each time; choose one channel with `slice` first".into());
        }
        // The classes need the letter `c`.
        value.geometry.axes[frames].letter = 't';
    }
    value.geometry.broadcast('c', channels);
    value.labels.encoding = LabelEncoding::Channels;
    value.labels.has_alpha = false;
    value.labels.first_class = first_class;
    value.labels.is_binary &= background == Background::NoChannel;
    planner.emitter.apply_to_all(value, Op::IsChannel { channels: channels.max(1), first: first_class })?;
    value.labels.id_bounds = Some(0..=1);
    Ok(())
}
