//! A field part-way through a recipe: some numbers that exist, and a description of what is yet to be done to them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use patchlens_compute::{DType, Op, ValueId, WindowOp};
use patchlens_dataset::{Field, Geometry, LabelEncoding, Meaning, Role};
use patchlens_formats::Fold;

use super::control_grid::ControlGrid;
use super::flattening::PendingClip;
use super::generated::SmoothField;
use super::geometry::{Axis, ValueGeometry};
use super::merging::Stretch;
use super::resampling::AxisPass;
use super::scale::ValueScale;

/// What the planner holds for each name in a recipe: a lazy array. To get its elements, take the source array (`base`),
/// rearrange it by `geometry`, and then apply the `pending` work. Cloning a value copies no elements.
#[derive(Clone)]
pub(crate) struct Value {
    pub(super) base: Base,
    pub(super) base_dtype: DType,
    pub(crate) geometry: ValueGeometry,
    pub(crate) pending: PendingWork,
    pub(crate) labels: LabelState,
    pub(crate) invalid: InvalidElements,
    /// The role and the classes that the dataset declares for the field, as steps have changed them.
    pub(crate) meaning: Meaning,
    /// The dataset's name for the field that the value came from.
    pub(crate) source_field: String,
    /// The dtype whose range the numbers are in: that of the field, or of the last cast to integers. Joined fields of
    /// different dtypes have none.
    pub(crate) range_dtype: Option<DType>,
    /// What arithmetic has done to that range.
    pub(crate) scale: ValueScale,
    /// Whether a random step has made the value one of so many that its facts are not worth keeping.
    pub(crate) is_drawn: bool,
}

/// A value together with the recipe's name for it.
#[derive(Clone)]
pub(crate) struct NamedValue {
    pub(crate) name: String,
    pub(crate) value: Value,
}

/// Where a value's numbers come from.
#[derive(Clone)]
pub(super) enum Base {
    Unread(UnreadField),
    Resampled(Arc<Resampling>),
    Deferred(Arc<Deferred>),
    /// A node of the graph that has been emitted.
    Node(ValueId),
}

/// A field of the sample, for which no read has been planned yet.
#[derive(Clone)]
pub(super) struct UnreadField {
    pub(super) name: String,
    pub(super) field: Arc<Field>,
    /// An axis of channels to fold away during the read, as a `Selection` takes it.
    pub(super) fold: Option<(usize, Fold)>,
}

/// Another value after some resampling passes. The passes are emitted lazily, so that a later crop reduces both their
/// work and the read.
pub(super) struct Resampling {
    pub(super) source: Value,
    pub(super) passes: Vec<AxisPass>,
    /// What the passes amount to, if they may be merged with a warp.
    pub(super) stretches: Option<Vec<Stretch>>,
    /// The number of the step that asked for them.
    pub(super) step: usize,
}

/// Other values after some work that is emitted lazily, as a [`Resampling`] is.
pub(super) struct Deferred {
    /// Only a join has more than one.
    pub(super) sources: Vec<Value>,
    pub(super) work: DeferredWork,
    /// The number of the step that asked for it.
    pub(super) step: usize,
}

pub(super) enum DeferredWork {
    /// The source as it is, with its own geometry and pending work.
    Nothing,
    /// An op that has given numbers for each index of an axis, such as each channel's mean.
    ForEachIndex {
        axis: usize,
        op: Op,
    },
    /// A window over all of an axis.
    Fold {
        axis: usize,
        op: WindowOp,
    },
    Join {
        axis: usize,
    },
    /// The product with a field of the source's shape.
    Multiply(SmoothField),
    /// An elastic deformation, which reaches past the source's axes into its base.
    Deform(Arc<ControlGrid>),
}

/// The element-wise work that has been asked of a value but not emitted, so that several steps can share one kernel.
#[derive(Clone, Default)]
pub(crate) struct PendingWork {
    /// A program of float32 ops. `None` keeps the dtype, while any program, even an empty one, gives float32.
    pub(super) ops: Option<Vec<Op>>,
    /// The clips among the ops that are to be checked for flattening an image.
    pub(super) clips: Vec<PendingClip>,
    /// The dtype to convert to after the ops.
    pub(super) cast: Option<DType>,
    /// If a step has asked for that cast of labels, the key of the setting that changes its dtype, for messages.
    pub(crate) cast_setting_key: Option<String>,
    /// The numbers of the steps whose work is pending, here or in the geometry. They name the kernels in timings.
    pub(crate) steps: Vec<usize>,
}

impl PendingWork {
    /// Whether the elements of the base keep their values and their dtype.
    pub(super) fn is_empty(&self) -> bool {
        self.ops.is_none() && self.cast.is_none()
    }
}

/// What the planner knows about a value's classes, beyond its [`Meaning`].
#[derive(Clone)]
pub(crate) struct LabelState {
    /// The ids that computed labels can hold, if the step that made them knows.
    pub(crate) id_bounds: Option<RangeInclusive<i64>>,
    /// For labels with a channel for each class, the id of the first channel: 0 if it is the background's, and else 1.
    pub(crate) first_class: usize,
    /// Whether the dataset's field has a channel for the background, which the viewer colours as it does a class.
    pub(crate) has_stored_background: bool,
    /// Whether the labels have been reduced to "any class", and so no longer tell classes apart.
    pub(crate) is_binary: bool,
    /// Whether a step has changed the classes so that the left and right ones no longer pair up.
    pub(crate) has_lost_pairs: bool,
    /// What the channels hold, if the value is labels that have several. See [`Value::channel_encoding`].
    pub(crate) encoding: LabelEncoding,
    /// Whether the last channel is alpha.
    pub(crate) has_alpha: bool,
    /// The dataset's fields of labels whose values must be checked if a step takes this value for ids.
    pub(crate) source_fields: Vec<String>,
}

impl Default for LabelState {
    fn default() -> Self {
        Self {
            id_bounds: None,
            first_class: 1,
            has_stored_background: false,
            is_binary: false,
            has_lost_pairs: false,
            encoding: LabelEncoding::Channels,
            has_alpha: false,
            source_fields: Vec::new(),
        }
    }
}

/// How a value marks elements that hold no data, such as the holes in a depth map.
#[derive(Clone, Copy, Default)]
pub(crate) struct InvalidElements {
    /// The number that marks them, if the field has one.
    pub(crate) marker: Option<f64>,
    /// Whether they have been made NaN for the sake of arithmetic. They get their marker back before they are output.
    pub(crate) are_nan: bool,
}

impl Value {
    /// A value that is the whole of `base`, with nothing pending.
    pub(super) fn new(base: Base, dtype: DType, shape: &[u64], geometry: &Geometry, meaning: Meaning) -> Self {
        Self {
            base,
            base_dtype: dtype,
            geometry: ValueGeometry::new(shape, geometry),
            pending: PendingWork::default(),
            labels: LabelState::default(),
            invalid: InvalidElements::default(),
            meaning,
            source_field: String::new(),
            range_dtype: Some(dtype),
            scale: ValueScale::STORED,
            is_drawn: false,
        }
    }

    /// The whole of the field that the dataset calls `name`.
    pub(super) fn of_field(name: &str, field: Arc<Field>) -> Self {
        let field = field.with_colours_as_ids(name).map_or(field, Arc::new);
        let base = Base::Unread(UnreadField { name: name.to_owned(), field: field.clone(), fold: None });
        let info = field.info();
        let mut value = Self::new(base, info.dtype, &info.shape, &field.geometry, field.meaning.clone());
        value.source_field = name.to_owned();
        value.invalid.marker = field.invalid();
        if let Some(encoding) = field.encoding() {
            value.labels.source_fields.push(name.to_owned());
            value.labels.has_alpha = field.has_alpha();
            if field.channels() > 1 && !field.meaning.packed {
                value.labels.encoding = encoding;
            }
        }
        if field.is_one_hot() && field.meaning.background {
            value.labels.first_class = 0;
            value.labels.has_stored_background = true;
        }
        value
    }

    /// Replaces the base with one that has had the geometry applied, and so has the value's own shape.
    pub(super) fn rebase(&mut self, base: Base, dtype: DType) {
        self.base = base;
        self.base_dtype = dtype;
        self.geometry.reset_map();
    }

    /// As [`Self::rebase`], with a base that has had the pending work done to it as well.
    pub(super) fn rebase_with_work_done(&mut self, base: Base, dtype: DType) {
        self.pending = PendingWork::default();
        self.rebase(base, dtype);
    }

    /// The values from which a lazy base is made.
    pub(super) fn sources(&self) -> &[Self] {
        match &self.base {
            Base::Unread(_) | Base::Node(_) => &[],
            Base::Resampled(resampling) => std::slice::from_ref(&resampling.source),
            Base::Deferred(deferred) => &deferred.sources,
        }
    }

    /// Gives the value other axes, with as many elements in all. Its geometry must have been emitted first.
    pub(crate) fn reshape(&mut self, letters: &str, shape: &[usize]) {
        self.geometry.axes = letters.chars().zip(shape).map(|(letter, &len)| Axis::new(letter, len)).collect();
        self.geometry.placement.lose("has been given other axes");
        self.geometry.has_spacing = false;
        self.geometry.reset_map();
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.geometry.shape()
    }

    /// The shape and the axes' letters, as in `384×384×160 (xyz)`.
    pub(crate) fn describe(&self) -> String {
        self.geometry.describe()
    }

    /// The dtype that the value will have once everything pending is done.
    pub(crate) fn dtype(&self) -> DType {
        match self.pending.cast {
            Some(dtype) => dtype,
            None if self.pending.ops.is_some() || self.blends() => DType::Float32,
            None => self.base_dtype,
        }
    }

    /// Whether the geometry samples the base by interpolating between neighbours. That is never so for labels or depth.
    pub(crate) fn blends(&self) -> bool {
        self.meaning.role.is_interpolated() && self.geometry.has_fractions()
    }

    /// Whether the value is a field's own elements, for which no read has been planned yet.
    pub(crate) fn is_unread(&self) -> bool {
        matches!(self.base, Base::Unread(UnreadField { fold: None, .. }))
            && self.pending.is_empty()
            && self.geometry.has_zero_fill()
    }

    /// What to put outside the value: an invalid element if the field has those, and otherwise zero.
    pub(crate) fn default_fill(&self) -> f64 {
        match self.invalid.marker {
            Some(_) if self.invalid.are_nan => f64::NAN,
            Some(marker) if self.class_axis().is_none() => marker,
            _ => 0.0,
        }
    }

    pub(crate) fn is_labels(&self) -> bool {
        self.meaning.role == Role::Labels
    }

    /// What the channels hold, if the value is labels that have several.
    pub(crate) fn channel_encoding(&self) -> Option<LabelEncoding> {
        let axis = self.geometry.axis('c')?;
        if !self.is_labels() || self.geometry.len_of(axis) <= 1 {
            return None;
        }
        Some(if self.meaning.packed { LabelEncoding::Packed } else { self.labels.encoding })
    }

    /// The channel axis, if the value is labels that have a channel for each class.
    pub(crate) fn class_axis(&self) -> Option<usize> {
        self.geometry.axis('c').filter(|_| self.channel_encoding() == Some(LabelEncoding::Channels))
    }

    /// Leaves out the last channel of labels, if that is alpha.
    pub(crate) fn drop_alpha(&mut self) {
        if self.labels.has_alpha
            && let Some(axis) = self.geometry.axis('c').filter(|&axis| self.geometry.len_of(axis) > 1)
        {
            self.geometry.narrow(axis, 0, self.geometry.len_of(axis) - 1);
        }
        self.labels.has_alpha = false;
    }

    /// Leaves out the channels of labels that are no class: alpha, and the first if that is the background's.
    pub(crate) fn drop_background(&mut self) {
        self.drop_alpha();
        if self.labels.first_class == 0
            && let Some(axis) = self.class_axis()
        {
            self.geometry.narrow(axis, 1, self.geometry.len_of(axis) - 1);
        }
        self.labels.first_class = 1;
    }
}
