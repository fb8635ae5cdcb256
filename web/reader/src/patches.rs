//! Single examples: their previews, and what can be learnt from drawing them.

use std::borrow::Cow;

use js_sys::{Date, Uint8Array};
use patchlens_compute::{Fresh, Isa, Tensor, ValueId};
use patchlens_dataset::Role;
use patchlens_formats::shape_text;
use patchlens_protocol::{Fit, Outline, PatchBox, PatchInfo, PatchJob, PatchWork, Reply, Seen};
use patchlens_recipe::{Address, Draw, Example, Input, Patch, Plan, Purpose, Recipe};
use patchlens_view::camera::AXIS_LETTERS;

use crate::fetcher::{Fetcher, fingerprint};
use crate::recipes::mistake;
use crate::samples::Samples;
use crate::{Parcel, Result};

/// A job, ready to be drawn.
pub(crate) struct Task<'a> {
    samples: &'a Samples,
    job: &'a PatchJob,
    recipe: Recipe,
    pub(crate) address: Address,
    fetcher: Fetcher,
}

impl<'a> Task<'a> {
    /// With `keeps`, what it reads stays for the next task.
    pub(crate) async fn new(samples: &'a Samples, job: &'a PatchJob, keeps: bool) -> Result<Self> {
        let (dataset, mut recipe, fetcher) =
            (samples.dataset(), samples.recipe(&job.recipe)?, Fetcher::new(keeps.then_some((job.opening, job.sample))));
        let count = fetcher.until_done(|| recipe.examples_of(dataset, job.sample, &fetcher)).await?;
        let address =
            Address { seed: job.seed, epoch: job.epoch.wrapping_add(job.turn / count), example: job.turn % count };
        if let Some(pinned) = job.pinned
            && let Some(patch) = fetcher.until_done(|| recipe.check(dataset, job.sample, &fetcher)).await?.patch
        {
            let origin =
                Vec::from_iter(patch.axes.chars().filter_map(|letter| Some(pinned["xyz".find(letter)?].to_string())));
            let mut choice = job.recipe.clone();
            choice.settings.push((format!("{}.origin", patch.step), origin.join(",")));
            recipe = samples.recipe(&choice)?;
        }
        Ok(Self { samples, job, recipe, address, fetcher })
    }

    pub(crate) async fn draw(&self, picture: u64) -> Result<Draw> {
        let (Self { samples, recipe, address, fetcher, .. }, &PatchJob { sample, step, .. }) = (self, self.job);
        let draw = || match step {
            Some(step) => recipe.inspect(samples.dataset(), sample, *address, fetcher, step, picture),
            None => recipe.draw(samples.dataset(), sample, *address, Purpose::Preview(picture), fetcher, &Fresh),
        };
        fetcher.until_done(draw).await
    }

    pub(crate) async fn example(&self) -> Result<Example> {
        self.fetcher.example(&self.recipe, self.samples.dataset(), self.job.sample, self.address).await
    }

    async fn inputs(&self, draw: &mut Draw, needed: &[usize]) -> Result<Vec<Option<Tensor>>> {
        self.fetcher.until_done(|| draw.take_inputs(needed, &self.fetcher, &Fresh)).await
    }

    pub(crate) async fn evaluate(&self, draw: &mut Draw, wanted: &[ValueId]) -> Result<(Vec<Tensor>, PatchWork)> {
        let inputs = self.inputs(draw, &draw.plan.graph.inputs_used(wanted)).await?;
        let (started, inputs) = (Date::now(), inputs.into_iter().map(|tensor| tensor.map(Cow::Owned)).collect());
        let results = draw.plan.graph.evaluate(Isa::best(), inputs, wanted, &Fresh, |_| {});
        Ok((results.values, PatchWork::Done { slots: results.slots, milliseconds: Date::now() - started }))
    }
}

pub(crate) async fn patch(samples: &Samples, job: &PatchJob, known: &[u64], on_gpu: Option<&[u64]>) -> Result<Parcel> {
    let task = Task::new(samples, job, true).await?;
    let mut draw = task.draw(job.turn).await?;
    let plan = &draw.plan;
    let wanted = Vec::from_iter(
        plan.preview.iter().flat_map(|preview| [preview.values, preview.picture].into_iter().chain(preview.overlay)),
    );
    let mut inputs = vec![None; plan.inputs.len()];
    for input in plan.graph.inputs_used(&wanted) {
        inputs[input] = Some(match &plan.inputs[input] {
            Input::Read(read) => (task.fetcher.key(read), read.selection.output_dtype(read.field.info().dtype)),
            Input::Given(tensor) => (fingerprint(tensor.bytes()), tensor.dtype()),
        });
    }
    let fingerprint = fingerprint((postcard::to_allocvec(&plan.graph)?, &inputs, &wanted));
    let info = Box::new(describe(plan, task.address, job.turn, fingerprint));
    if wanted.is_empty() || known.contains(&fingerprint) {
        return Ok((
            Reply::Patch(info, if wanted.is_empty() { PatchWork::Blank } else { PatchWork::Known }),
            Vec::new(),
        ));
    }
    let Some(there) = on_gpu else {
        let (values, work) = task.evaluate(&mut draw, &wanted).await?;
        return Ok((Reply::Patch(info, work), values.iter().map(|values| Uint8Array::from(values.bytes())).collect()));
    };
    let needed =
        Vec::from_iter((0..inputs.len()).filter(|&input| inputs[input].is_some_and(|(key, _)| !there.contains(&key))));
    let tensors = task.inputs(&mut draw, &needed).await?;
    let buffers =
        needed.iter().filter_map(|&input| tensors[input].as_ref()).map(|tensor| tensor.bytes().into()).collect();
    Ok((Reply::Patch(info, PatchWork::ToDo { graph: draw.plan.graph, wanted, inputs }), buffers))
}

fn patch_box(patch: &Patch) -> PatchBox {
    let axes = AXIS_LETTERS.map(|letter| patch.axes.find(letter));
    let lens = |lens: &[usize]| axes.map(|axis| axis.map_or(1, |axis| lens[axis] as u64));
    PatchBox {
        origin: axes.map(|axis| axis.map_or(0, |axis| patch.origin[axis])),
        shape: lens(&patch.shape),
        within: lens(&patch.within),
    }
}

fn outline(plan: &Plan) -> Outline {
    Outline {
        patch: plan.patch.as_ref().map(patch_box),
        tiles: plan.tiles.iter().map(|tile| tile.bounds).collect(),
        results: plan.results.clone().into_iter().collect(),
        outputs: plan
            .outputs
            .iter()
            .map(|output| (output.name.clone(), format!("{} {}", shape_text(&output.shape), output.dtype)))
            .collect(),
    }
}

fn describe(plan: &Plan, address: Address, picture: u64, fingerprint: u64) -> PatchInfo {
    let preview = plan.preview.as_ref();
    let caption = match (&plan.patch, plan.tiles.len() as u64, preview.map(|preview| preview.output)) {
        (.., None) => String::new(),
        (Some(patch), ..) => Vec::from_iter(patch.origin.iter().map(i64::to_string)).join(","),
        (_, tiles @ 1.., _) => format!("tile {} of {tiles}", picture % tiles + 1),
        (.., Some(Some(output))) => plan.outputs[output].name.clone(),
        _ => format!("epoch {}", address.epoch),
    };
    PatchInfo {
        fingerprint,
        epoch: address.epoch,
        example: address.example,
        caption,
        outline: outline(plan),
        measurements: plan.measurements.clone(),
        size: preview.map_or([0; 2], |preview| preview.size),
        aspect: preview.map_or(1.0, |preview| preview.aspect),
        is_colour: preview.is_some_and(|preview| preview.is_colour),
        overlay_is_binary: preview.is_some_and(|preview| preview.overlay_is_binary),
    }
}

/// With the settings written in, so that a mistake has a line of the text that the page shows.
pub(crate) async fn fit(samples: &Samples, job: PatchJob) -> Result<Fit> {
    let (recipe, fetcher) =
        (samples.recipe(&samples.written(&job.recipe)?)?, Fetcher::new(Some((job.opening, job.sample))));
    let address = Address { seed: job.seed, epoch: job.epoch, example: 0 };
    let draw = fetcher
        .outcome(|| recipe.draw(samples.dataset(), job.sample, address, Purpose::Training, &fetcher, &Fresh))
        .await?;
    Ok(draw.map(|draw| outline(&draw.plan)).map_err(|error| mistake(&error)))
}

pub(crate) async fn time(samples: &Samples, job: &PatchJob) -> Result<String> {
    let (timings, (number, _)) =
        (Task::new(samples, job, true).await?.example().await?.timings, job.step.unwrap_or_default());
    let milliseconds: f64 = timings.of_step(number).map(|(_, time)| 1e3 * time.as_secs_f64()).sum();
    let partners = timings
        .of_step(number)
        .flat_map(|(steps, _)| steps.split(" + "))
        .filter(|step| !step.starts_with(&format!("{number} ")));
    let partners = Vec::from_iter(std::collections::BTreeSet::from_iter(partners));
    Ok(match timings.of_step(number).next() {
        None => "No time of its own: it is part of the read, or changes nothing.".into(),
        _ if partners.is_empty() => format!("{milliseconds:.1} ms on one CPU thread."),
        _ => format!("{milliseconds:.1} ms on one CPU thread, fused with {}.", partners.join(", ")),
    })
}

pub(crate) async fn observe(samples: &Samples, jobs: &[PatchJob]) -> Result<Vec<Seen>> {
    let labels = samples.fields(Role::Labels).next().map(|name| &samples.dataset().schema().fields[name].classes);
    let name = |id: i64| {
        labels
            .and_then(|names| names.get(usize::try_from(id.wrapping_sub(1)).ok()?))
            .map_or_else(|| id.to_string(), Clone::clone)
    };
    let mut all = Vec::new();
    for job in jobs {
        let Task { recipe, address, fetcher, .. } = Task::new(samples, job, false).await?;
        let seen = fetcher.until_done(|| recipe.observe(samples.dataset(), job.sample, address, &fetcher)).await?;
        let [repeated, padded] = [
            seen.tiles.iter().filter(|tile| tile.is_repeat).count(),
            seen.tiles.iter().filter(|tile| tile.is_padded).count(),
        ];
        all.push(Seen {
            patch: seen.patch.as_ref().map(patch_box),
            classes: seen.classes.map(|ids| ids.into_iter().map(name).collect()),
            is_empty: seen.is_empty,
            clipped: seen.clipped,
            tiles: [seen.tiles.len(), repeated, padded],
        });
    }
    Ok(all)
}
