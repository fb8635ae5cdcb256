//! The step `pool`, which shrinks the spatial axes by taking the mean or the maximum of each window.

use patchlens_compute::{Window, WindowOp};

use super::resize::MAX_RESIZED_LEN;
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{FIELDS, INTO, choices, declare_step, takes};
use crate::plan::{Planner, check_size};
use crate::step::Operation;
use crate::{Result, Step};

choices! {
    enum PoolMode {
        Mean = "mean",
        Max = "max",
    }
}

declare_step! {
    /// Takes float32 means or maxima along the spatial axes, as PyTorch's pooling does.
    #[step(op = "pool", works_on = FIELDS, result = INTO, one_of = [size, to, at_most])]
    struct Pool {
        /// Labels and depth take only `max`.
        mode: PoolMode = takes::choice().or("\"mean\""),
        /// The window. What is left over at the end of an axis is dropped.
        size: Option<Vec<usize>> = takes::shape().optional(),
        /// The step between windows, by which the spacing is multiplied. If absent, `size`.
        stride: Option<Vec<usize>> = takes::shape().optional(),
        /// The output shape, for adaptive pooling.
        to: Option<Vec<usize>> = takes::shape().optional(),
        /// As `to`, but a shorter axis stays as it is.
        at_most: Option<Vec<usize>> = takes::shape().optional(),
    }
}

impl Operation for Pool {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        if self.stride.is_some() && self.size.is_none() {
            return Err(planner.mistake(&self.stride.span, "`stride` goes with `size`"));
        }
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MayDiffer)? else { return Ok(()) };
        let windows_per_axis = self.windows_per_axis(planner, &shared)?;
        let op = match *self.mode {
            PoolMode::Mean => WindowOp::Mean,
            PoolMode::Max => WindowOp::Max,
        };
        planner.change(step, |planner, value| {
            let role = value.meaning.role;
            if *self.mode == PoolMode::Mean && !role.is_interpolated() {
                return Err(format!("is {}, and is never averaged; use mode = \"max\"", role.name()).into());
            }
            planner.emitter.invalid_to_nan(value)?;
            for (axis, &windows) in shared.positions_in(value).into_iter().zip(&windows_per_axis) {
                let len = value.geometry.len_of(axis);
                if matches!(windows, AxisWindows::AtMost(count) if len <= count) {
                    continue;
                }
                let Some(spans) = windows.spans(len) else {
                    return Err(format!("is only {len} long along {}", value.geometry.axes[axis].letter).into());
                };
                check_size(&[value.geometry.element_count() / len, spans.len()])?;
                let count = spans.len();
                planner.emitter.window(value, |shape| Window::new(op, shape, axis, spans))?;
                if let AxisWindows::Regular { size, stride } = windows {
                    value.geometry.regrid(axis, (size - 1) as f64 / 2.0, stride as f64);
                } else {
                    value.geometry.regrid_from_edge(axis, len as f64 / count as f64);
                }
            }
            planner.emitter.make_float(value)
        })
    }
}

impl Pool {
    fn windows_per_axis(&self, planner: &Planner, shared: &SharedAxes) -> Result<Vec<AxisWindows>> {
        Ok(match (self.size.given(), self.to.given(), self.at_most.given()) {
            (Some(size), _, _) => {
                let sizes = shared.per_axis(planner, &size)?;
                let strides = shared.per_axis(planner, &self.stride.given().unwrap_or(size))?;
                sizes.into_iter().zip(strides).map(|(size, stride)| AxisWindows::Regular { size, stride }).collect()
            }
            (_, Some(to), _) => shared.per_axis(planner, &to)?.into_iter().map(AxisWindows::Exactly).collect(),
            (_, _, Some(most)) => shared.per_axis(planner, &most)?.into_iter().map(AxisWindows::AtMost).collect(),
            (None, None, None) => unreachable!("`one_of` requires one of them"),
        })
    }
}

/// How one axis is divided into windows.
#[derive(Clone, Copy)]
enum AxisWindows {
    Regular {
        size: usize,
        stride: usize,
    },
    /// This many windows, which together cover the axis.
    Exactly(usize),
    /// As `Exactly`, except that an axis with no more elements than this is left alone.
    AtMost(usize),
}

impl AxisWindows {
    /// The start and the end of each window along an axis of length `len`. It is `None` if the axis is too short.
    fn spans(self, len: usize) -> Option<Vec<[usize; 2]>> {
        match self {
            Self::Regular { size, stride } if size <= len => {
                let mut spans = Window::regular_spans(len, size, stride);
                spans.retain(|[start, end]| end - start == size);
                Some(spans)
            }
            Self::Exactly(count) | Self::AtMost(count) if count <= len.max(MAX_RESIZED_LEN) => {
                Some(Window::adaptive_spans(len, count))
            }
            _ => None,
        }
    }
}
