//! The preview of one example, for the strip under the planes. The worker plans and reads it. A page with WebGPU then
//! computes the pictures itself, and for a page without WebGPU the worker computes them.

use patchlens_compute::{DType, Fresh, ValueId};
use patchlens_dataset::{Geometry, Role};
use patchlens_formats::shape_text;
use patchlens_protocol::request::PreviewPatch;
use patchlens_protocol::{
    GraphInput, Outline, OutlineResult, OutputSummary, PatchBox, PatchInfo, PatchJob, PatchPreview, PatchWork,
    StepMeasurement, StepResult, TileBounds,
};
use patchlens_recipe::{Address, Draw, FieldBox, Input, Measurement, Output, Patch, Plan, Purpose};
use patchlens_view::camera::AXIS_LETTERS;

use super::fetching_reader::{FetchingReader, fingerprint};
use super::task::{Evaluated, ExampleTask, ReadCaching};
use crate::failure::Result;
use crate::recipes;
use crate::response::{Buffer, WithBuffers};
use crate::samples::Samples;

/// Plans the first example of the job's sample, and computes nothing.
pub(crate) async fn outline_example(samples: &Samples, job: &PatchJob) -> Result<OutlineResult> {
    // The page shows the recipe with its settings written into the text. Parsing that same text makes a mistake's line
    // number match.
    let recipe = recipes::parse(samples, &recipes::with_settings_written(samples, &job.recipe)?)?;
    let reader = FetchingReader::cached(samples, job);
    let address = Address { seed: job.seed, epoch: job.epoch, example: 0 };
    let draw = || recipe.draw(samples.dataset(), job.sample, address, Purpose::Training, &reader, &Fresh);
    Ok(match reader.retry_while_pending(draw).await? {
        Ok(draw) => Ok(outline(&draw.plan)),
        Err(error) => Err(recipes::mistake(&error)),
    })
}

pub(crate) async fn preview_patch(samples: &Samples, request: &PreviewPatch) -> Result<WithBuffers<PatchPreview>> {
    let job = &request.job;
    let task = ExampleTask::new(samples, job, ReadCaching::Keep).await?;
    let mut draw = task.draw_preview(job.draw_number).await?;
    let wanted = preview_values(&draw.plan);
    let inputs = graph_inputs(&task, &draw.plan, &wanted);
    let fingerprint = fingerprint((postcard::to_allocvec(&draw.plan.graph)?, &inputs, &wanted));
    let info = patch_info(&draw.plan, task.address, job.draw_number, fingerprint);

    let mut buffers = Vec::new();
    let work = if wanted.is_empty() {
        PatchWork::Blank
    } else if request.known_results.contains(&fingerprint) {
        PatchWork::Known
    } else if let Some(keys_on_gpu) = &request.inputs_on_gpu {
        buffers = inputs_to_upload(&task, &mut draw, &inputs, keys_on_gpu).await?;
        PatchWork::ToDo { graph: draw.plan.graph, wanted, inputs }
    } else {
        let Evaluated { values, slots, milliseconds } = task.evaluate(&mut draw, &wanted).await?;
        buffers = values.into_iter().map(Buffer::Tensor).collect();
        PatchWork::Done { slots, milliseconds }
    };
    Ok(WithBuffers { reply: PatchPreview { info, work }, buffers })
}

/// The values of a plan's graph that a preview shows, in the order that [`PatchWork`] describes.
fn preview_values(plan: &Plan) -> Vec<ValueId> {
    let Some(preview) = &plan.preview else { return Vec::new() };
    let mut values = vec![preview.values, preview.picture];
    if let Some(overlay) = preview.overlay {
        values.push(overlay);
    }
    values
}

/// One entry for each of the plan's inputs. An entry is `None` unless a value in `wanted` depends on that input.
fn graph_inputs(task: &ExampleTask, plan: &Plan, wanted: &[ValueId]) -> Vec<Option<GraphInput>> {
    let mut inputs = vec![None; plan.inputs.len()];
    for number in plan.graph.inputs_used(wanted) {
        inputs[number] = Some(match &plan.inputs[number] {
            Input::Read(read) => {
                GraphInput { key: task.read_key(read), dtype: read.selection.output_dtype(read.field.info().dtype) }
            }
            Input::Given(tensor) => GraphInput { key: fingerprint(tensor.bytes()), dtype: tensor.dtype() },
            Input::Generated(array) => GraphInput { key: array.key(), dtype: DType::Float32 },
        });
    }
    inputs
}

/// Reads the inputs that the page needs and does not have on its GPU.
async fn inputs_to_upload(
    task: &ExampleTask<'_>,
    draw: &mut Draw,
    inputs: &[Option<GraphInput>],
    keys_on_gpu: &[u64],
) -> Result<Vec<Buffer>> {
    let is_lacking = |&number: &usize| inputs[number].is_some_and(|input| !keys_on_gpu.contains(&input.key));
    let lacking: Vec<usize> = (0..inputs.len()).filter(is_lacking).collect();
    let mut tensors = task.read_inputs(draw, &lacking).await?;
    Ok(lacking.iter().filter_map(|&number| tensors[number].take()).map(Buffer::Tensor).collect())
}

fn patch_info(plan: &Plan, address: Address, picture: u64, fingerprint: u64) -> PatchInfo {
    let preview = plan.preview.as_ref();
    let measurement =
        |measured: &Measurement| StepMeasurement { step: measured.step, mean: measured.mean, std: measured.std };
    PatchInfo {
        fingerprint,
        epoch: address.epoch,
        example: address.example,
        caption: caption(plan, address, picture),
        outline: outline(plan),
        measurements: plan.measurements.iter().map(measurement).collect(),
        size: preview.map_or([0; 2], |preview| preview.size),
        aspect: preview.map_or(1.0, |preview| preview.aspect),
        picture_orientation: preview.and_then(|preview| preview.world?.orientation()),
        axis_directions: shown_output(plan).and_then(axis_directions),
        is_colour: preview.is_some_and(|preview| preview.is_colour),
        overlay_is_binary: preview.is_some_and(|preview| preview.overlay_is_binary),
    }
}

/// The output that a plan's preview shows: the one that it names, or else the first image, or else the first output.
fn shown_output(plan: &Plan) -> Option<&Output> {
    let named = plan.preview.as_ref()?.output;
    let first_image = plan.outputs.iter().position(|output| output.role == Role::Image);
    plan.outputs.get(named.or(first_image).unwrap_or(0))
}

/// A letter for the direction in which each of an output's spatial axes runs, if it lies in a patient.
fn axis_directions(output: &Output) -> Option<String> {
    let spatial_rank = output.axes.matches(Geometry::is_space).count();
    let directions = output.world?.orientation()?.directions();
    Some(directions.iter().take(spatial_rank).map(|direction| direction.letter()).collect())
}

/// Says what sets this picture apart from the others in the strip: its patch, its tile, its output or its epoch.
fn caption(plan: &Plan, address: Address, picture: u64) -> String {
    let Some(preview) = &plan.preview else { return String::new() };
    let tile_count = plan.tiles.len() as u64;
    if let Some(patch) = &plan.patch {
        patch.origin.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
    } else if tile_count > 0 {
        format!("tile {} of {tile_count}", picture % tile_count + 1)
    } else if let Some(output) = preview.output {
        plan.outputs[output].name.clone()
    } else {
        format!("epoch {}", address.epoch)
    }
}

fn outline(plan: &Plan) -> Outline {
    let tile_bounds = |[left, top, right, bottom]: [f64; 4]| TileBounds { left, top, right, bottom };
    Outline {
        patch: plan.patch.as_ref().map(patch_box),
        tiles: plan.tiles.iter().map(|tile| tile_bounds(tile.bounds)).collect(),
        results: plan
            .step_results
            .iter()
            .map(|(&step, summary)| StepResult { step, summary: summary.to_string() })
            .collect(),
        outputs: plan.outputs.iter().map(output_summary).collect(),
    }
}

fn output_summary(output: &Output) -> OutputSummary {
    let mut summary = format!("{} {}", shape_text(&output.shape), output.dtype);
    if let Some(directions) = axis_directions(output) {
        summary += &format!(" {directions}");
    }
    OutputSummary { name: output.name.clone(), summary }
}

/// A patch's box along the x, y and z of the stored field. It is one voxel thick along any axis that the patch lacks.
pub(super) fn patch_box(patch: &Patch) -> PatchBox {
    if let Some(map) = patch.field_map {
        let FieldBox { origin, shape } = map.field_box(&patch.origin, &patch.shape);
        return PatchBox { origin, shape, volume_shape: map.field_shape };
    }
    let mut patch_box = PatchBox { origin: [0; 3], shape: [1; 3], volume_shape: [1; 3] };
    for (axis, letter) in AXIS_LETTERS.into_iter().enumerate() {
        if let Some(patch_axis) = patch.axes.find(letter) {
            patch_box.origin[axis] = patch.origin[patch_axis];
            patch_box.shape[axis] = patch.shape[patch_axis] as u64;
            patch_box.volume_shape[axis] = patch.volume_shape[patch_axis] as u64;
        }
    }
    patch_box
}
