//! The recipe: its form, and previews of its examples.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};

use js_sys::Uint8Array;
use lru::LruCache;
use patchlens_compute::{Buffers, Fresh, Isa, Tensor, ValueId};
use patchlens_formats::{Extent, Read, shape_text};
use patchlens_recipe::{Address, Error, FieldRead, Input, Kind, Plan, Preview, Purpose, Reader, Recipe};
use patchlens_view::camera::AXIS_LETTERS;
use patchlens_view::protocol::{ControlForm, PatchBox, PatchInfo, PatchJob, PatchWork, Reply, StepForm, Widget};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::bytes::{self, Run};
use crate::session::Opened;
use crate::{Failure, Parcel, Result};

/// Editing a parameter seldom changes what is read, so the last reads are kept.
const CACHE_BYTES: usize = 192 << 20;

thread_local! {
    static READS: RefCell<LruCache<u64, Tensor>> = RefCell::new(LruCache::unbounded());
}

pub(crate) fn form(recipe: &Recipe) -> Vec<StepForm> {
    let step_form = |step: &patchlens_recipe::Step| {
        let (fields, controls): (Vec<_>, Vec<_>) =
            step.controls().partition(|control| control.parameter.kind.is_fields());
        let control_form = |control: patchlens_recipe::Control| ControlForm {
            label: control.parameter.name.replace('_', " "),
            doc: control.parameter.doc.replace('`', ""),
            widget: match control.parameter.kind {
                Kind::Bool => Widget::Switch,
                Kind::Choice(choices) => Widget::Choice(choices.iter().map(ToString::to_string).collect()),
                _ => Widget::Text,
            },
            key: control.key,
            value: control.value,
        };
        StepForm {
            number: step.number,
            op: step.declaration.op.into(),
            doc: step.declaration.doc.replace('`', ""),
            fields: fields.into_iter().map(|control| control.value).collect(),
            runs: step.runs(),
            controls: controls.into_iter().map(control_form).collect(),
        }
    };
    // The repeats of a step share their number and their controls.
    recipe.steps().chunk_by(|a, b| a.number == b.number).map(|repeats| step_form(&repeats[0])).collect()
}

/// A hash that every worker agrees on.
fn fingerprint(value: impl Hash) -> u64 {
    Xxh3DefaultBuilder.hash_one(value)
}

/// Reads for a plan. When bytes are missing it notes them and says "pending", and [`Self::until_done`] fetches
/// them and tries again. Planning is cheap, and nothing else is repeated.
struct Fetcher {
    /// The source, and the sample within it.
    sample: (u32, usize),
    missing: RefCell<Vec<Extent>>,
    held: RefCell<Vec<Run>>,
}

impl Fetcher {
    fn key(&self, read: &FieldRead) -> u64 {
        fingerprint((self.sample, &read.name, &read.selection))
    }

    async fn until_done<T>(&self, mut attempt: impl FnMut() -> patchlens_recipe::Result<T>) -> Result<T> {
        loop {
            match attempt() {
                Err(Error::Pending) => {
                    let missing = self.missing.take();
                    let fetched = bytes::fetch(&missing).await?;
                    if let Some(extent) = bytes::hold(&missing).1.first() {
                        return Err(patchlens_formats::Error::truncated(extent.blob.name(), extent.range.end).into());
                    }
                    self.held.borrow_mut().extend(fetched);
                }
                // The page shows the step, so the place in the file would only be noise.
                Err(Error::Document(mistake) | Error::Misfit { mistake, .. }) => return Err(Failure(mistake.message)),
                outcome => return Ok(outcome?),
            }
        }
    }

    fn require<'a>(&self, extents: impl IntoIterator<Item = &'a Extent>) -> patchlens_recipe::Result<()> {
        let (held, missing) = bytes::hold(extents);
        self.held.borrow_mut().extend(held);
        self.missing.replace(missing);
        if self.missing.borrow().is_empty() { Ok(()) } else { Err(Error::Pending) }
    }
}

impl Reader for Fetcher {
    fn prepare(&self, reads: &[&FieldRead]) -> patchlens_recipe::Result<()> {
        let reads: Vec<_> =
            reads.iter().filter(|read| !READS.with_borrow(|cache| cache.contains(&self.key(read)))).collect();
        let indexes =
            reads.iter().map(|read| read.field.array().indexes(&read.selection.region(&read.field.info().shape)));
        self.require(indexes.collect::<Result<Vec<_>, _>>().map_err(patchlens_dataset::Error::from)?.iter().flatten())?;
        let plans = reads.iter().map(|read| Read::plan(read.field.array(), &read.selection));
        self.require(
            plans
                .collect::<Result<Vec<_>, _>>()
                .map_err(patchlens_dataset::Error::from)?
                .iter()
                .flat_map(Read::extents),
        )
    }

    fn read(&self, read: &FieldRead, buffers: &dyn Buffers) -> patchlens_formats::Result<Tensor> {
        READS.with_borrow_mut(|cache| {
            let tensor = cache.try_get_or_insert(self.key(read), || ().read(read, buffers))?.clone();
            while cache.iter().map(|(_, tensor)| tensor.bytes().len()).sum::<usize>() > CACHE_BYTES {
                cache.pop_lru();
            }
            Ok(tensor)
        })
    }
}

pub(crate) async fn patch(opened: &Opened, job: &PatchJob, known: &[u64], on_gpu: Option<&[u64]>) -> Result<Parcel> {
    let samples = opened.samples().await?;
    let (dataset, mut recipe) = (samples.dataset(), samples.recipe(&opened.session, &job.settings)?);
    let fetcher = Fetcher { sample: (job.opening, job.sample), missing: RefCell::default(), held: RefCell::default() };
    let count = fetcher.until_done(|| recipe.examples_of(dataset, job.sample, &fetcher)).await?;
    let address =
        Address { seed: job.seed, epoch: job.epoch.wrapping_add(job.turn / count), example: job.turn % count };
    if let Some(pinned) = job.pinned
        && let Some(patch) = fetcher.until_done(|| recipe.check(dataset, job.sample, &fetcher)).await?.patch
    {
        let origin: Vec<String> =
            patch.axes.chars().filter_map(|letter| Some(pinned["xyz".find(letter)?].to_string())).collect();
        recipe = samples.recipe(
            &opened.session,
            &[job.settings.clone(), vec![(format!("{}.origin", patch.step), origin.join(","))]].concat(),
        )?;
    }
    let mut draw =
        fetcher.until_done(|| recipe.draw(dataset, job.sample, address, Purpose::Preview, &fetcher, &Fresh)).await?;

    let plan = &draw.plan;
    let preview = plan.preview.as_ref().ok_or_else(|| Failure("the recipe has no output that is an image".into()))?;
    let wanted: Vec<ValueId> = [preview.values, preview.picture].into_iter().chain(preview.overlay).collect();
    let mut inputs = vec![None; plan.inputs.len()];
    for input in plan.graph.inputs_used(&wanted) {
        inputs[input] = Some(match &plan.inputs[input] {
            Input::Read(read) => (fetcher.key(read), read.selection.output_dtype(read.field.info().dtype)),
            Input::Given(tensor) => (fingerprint(tensor.bytes()), tensor.dtype()),
        });
    }
    let fingerprint = fingerprint((postcard::to_allocvec(&plan.graph)?, &inputs, &wanted));
    let info = Box::new(describe(plan, preview, address, fingerprint));
    if known.contains(&fingerprint) {
        return Ok((Reply::Patch(info, PatchWork::Known), Vec::new()));
    }

    let is_needed =
        |input: &usize| inputs[*input].is_some_and(|(key, _)| on_gpu.is_none_or(|there| !there.contains(&key)));
    let needed: Vec<usize> = (0..inputs.len()).filter(is_needed).collect();
    let tensors = fetcher.until_done(|| draw.take_inputs(&needed, &fetcher, &Fresh)).await?;
    let graph = draw.plan.graph;
    if on_gpu.is_some() {
        let buffers =
            needed.iter().filter_map(|&input| tensors[input].as_ref()).map(|tensor| tensor.bytes().into()).collect();
        return Ok((Reply::Patch(info, PatchWork::ToDo { graph, wanted, inputs }), buffers));
    }
    let started = js_sys::Date::now();
    let results = graph.evaluate(
        Isa::best(),
        tensors.into_iter().map(|tensor| tensor.map(Cow::Owned)).collect(),
        &wanted,
        &Fresh,
        |_| {},
    );
    let work = PatchWork::Done { slots: results.slots, milliseconds: js_sys::Date::now() - started };
    Ok((Reply::Patch(info, work), results.values.iter().map(|values| Uint8Array::from(values.bytes())).collect()))
}

fn describe(plan: &Plan, preview: &Preview, address: Address, fingerprint: u64) -> PatchInfo {
    let patch = plan.patch.as_ref().map(|patch| {
        let axes = AXIS_LETTERS.map(|letter| patch.axes.find(letter));
        PatchBox {
            origin: axes.map(|axis| axis.map_or(0, |axis| patch.origin[axis])),
            shape: axes.map(|axis| axis.map_or(1, |axis| patch.shape[axis] as u64)),
            caption: patch.origin.iter().map(i64::to_string).collect::<Vec<_>>().join(","),
        }
    });
    PatchInfo {
        fingerprint,
        epoch: address.epoch,
        example: address.example,
        patch,
        results: plan.results.clone().into_iter().collect(),
        measurements: plan.measurements.clone(),
        outputs: plan
            .outputs
            .iter()
            .map(|output| (output.name.clone(), format!("{} {}", shape_text(&output.shape), output.dtype)))
            .collect(),
        size: preview.size,
        aspect: preview.aspect,
        overlay_is_binary: preview.overlay_is_binary,
    }
}
