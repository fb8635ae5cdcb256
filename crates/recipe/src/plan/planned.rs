//! The result of planning one example: a graph with its inputs and outputs, and what the steps recorded for the user.

use std::fmt;

use indexmap::IndexMap;
use patchlens_compute::{DType, Graph, Measured, ValueId};
use patchlens_dataset::Role;
use patchlens_formats::shape_text;
use patchlens_hint::Message;
use patchlens_world::WorldMap;

use super::field_map::FieldMap;
use super::flattening::ClipCheck;
use super::inputs::{Input, LoadedInputs};
use super::placement::Provenance;
use super::preview::Preview;
use super::value::Value;
use crate::collate::{Collation, MIX_KEY};

/// Everything that is needed to compute one example.
pub struct Plan {
    pub graph: Graph,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    /// The example's columns of text, by their names.
    pub texts: IndexMap<String, String>,
    /// Pictures of the example, if they were asked for.
    pub preview: Option<Preview>,
    /// Where the first `sample_patch` step cut.
    pub patch: Option<Patch>,
    /// Where the last `tile` step cut.
    pub tiles: Vec<Tile>,
    /// For each step that ran, by its number, the shape and dtype of its first result.
    pub step_results: IndexMap<usize, ResultType>,
    /// The means and standard deviations that steps measured, for the viewer to show.
    pub measurements: Vec<Measurement>,
    /// What looks wrong about the example, even though it is what the recipe asks for.
    pub warnings: Vec<Message>,
    /// How many earlier attempts at this example were rejected as empty.
    pub(crate) attempt: u32,
    /// For each node, the numbers of the steps whose work it does.
    pub(crate) node_steps: Vec<Vec<usize>>,
    /// The example is drawn again if this node is all zeros.
    pub(crate) redraw_if_empty: Option<ValueId>,
    pub(crate) clip_checks: Vec<ClipCheck>,
    pub(crate) loaded: LoadedInputs,
}

impl Plan {
    /// The numbers of the inputs that the outputs need.
    pub fn inputs_of_outputs(&self) -> Vec<usize> {
        self.graph.inputs_used(&self.output_nodes())
    }

    /// Whether the example is blended with others when it is collated.
    pub fn is_mixed(&self) -> bool {
        self.outputs.iter().any(|output| output.name == MIX_KEY)
    }

    pub(crate) fn output_nodes(&self) -> Vec<ValueId> {
        self.outputs.iter().map(|output| output.node).collect()
    }
}

/// One array of an example.
pub struct Output {
    pub name: String,
    /// The node of the graph that computes it.
    pub node: ValueId,
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub role: Role,
    /// A letter for each axis.
    pub axes: String,
    /// From the indices along its spatial axes, in their order, to the world. It is `None` if there is no one such map,
    /// as for tiles.
    pub world: Option<WorldMap>,
    /// Where it lies in its field, or else what was done to it that cannot be undone, in words that follow its name.
    pub provenance: Result<Provenance, &'static str>,
    pub(crate) collation: Collation,
}

impl Output {
    pub(super) fn new(name: String, node: ValueId, value: &Value, collation: Collation) -> Self {
        Self {
            name,
            node,
            shape: value.shape(),
            dtype: value.dtype(),
            role: value.meaning.role,
            axes: value.geometry.letters(),
            world: value.geometry.world().ok().filter(|_| !value.geometry.has_tiles()),
            provenance: value.geometry.provenance(&value.source_field),
            collation,
        }
    }
}

/// The shape and dtype of a step's result. Only the viewer shows them, so they are not made text for each example.
pub struct ResultType {
    pub(super) shape: Vec<usize>,
    pub(super) dtype: DType,
}

impl fmt::Display for ResultType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", shape_text(&self.shape), self.dtype)
    }
}

/// The box that a `sample_patch` step cut. Its lists have an entry for each letter of `axes`.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    /// The number of the step.
    pub step: usize,
    /// The letters of the spatial axes, in the first field's order.
    pub axes: String,
    pub origin: Vec<i64>,
    pub shape: Vec<usize>,
    /// The shape of the volume that the patch was cut from.
    pub volume_shape: Vec<usize>,
    /// How that volume lies in its field, unless it is the whole field, at most resized.
    pub field_map: Option<FieldMap>,
}

impl Patch {
    /// The key of the setting that fixes the patch's origin.
    pub fn origin_setting_key(&self) -> String {
        format!("{}.origin", self.step)
    }
}

/// One of the tiles that a `tile` step cut.
#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    /// The left, top, right and bottom edges, as fractions of the width and height of the field.
    pub bounds: [f64; 4],
    /// Whether an earlier tile has the same bounds.
    pub is_repeat: bool,
    /// Whether the tile reaches outside what was tiled.
    pub is_padded: bool,
}

/// The statistics that one step measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    /// The number of the step.
    pub step: usize,
    pub mean: Option<Measured>,
    pub std: Option<Measured>,
}
