//! Making the pictures of one example for the strip, the row of previews under the panes. A worker plans the example
//! and reads its inputs. With WebGPU the page then runs the recipe's graph, so the pictures never leave the GPU.
//! Otherwise the worker computes them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use js_sys::{Date, Uint8Array};
use lru::LruCache;
use patchlens_compute::{Graph, Histogram, Moments, ValueId};
use patchlens_gpu::{Evaluator, Gpu, GpuPicture, GpuTensor};
use patchlens_protocol::request::PreviewPatch;
use patchlens_protocol::{GraphInput, PatchInfo, PatchJob, PatchPreview, PatchWork};

use super::screen::Screen;
use crate::workers::{Lane, WithBuffers, Workers, buffer_values};

/// The memory budget for the inputs that are cached on the GPU.
const INPUT_BUDGET_BYTES: usize = 384 << 20;

const HISTOGRAM_BINS: usize = 64;

/// Where each result is among a preview's buffers, or among its graph's wanted values. The overlay may be absent.
const HISTOGRAM_RESULT: usize = 0;
const IMAGE_RESULT: usize = 1;
const OVERLAY_RESULT: usize = 2;

/// One example that the recipe has made, ready to show.
#[derive(Clone)]
pub(crate) struct Preview {
    pub(crate) info: Rc<PatchInfo>,
    /// Shared by the previews that have the same fingerprint.
    pub(crate) results: Rc<PatchResults>,
}

/// What was computed for a preview.
pub(crate) struct PatchResults {
    /// `None` if the example has nothing to show.
    pub(crate) image: Option<GpuPicture>,
    /// The labels to draw over the image.
    pub(crate) overlay: Option<GpuPicture>,
    pub(crate) histogram: Histogram,
    /// The statistics that the steps measured, by the graph's slot.
    pub(crate) slots: Vec<Moments>,
    /// How long the recipe took.
    pub(crate) milliseconds: f64,
}

/// Makes previews. It keeps their inputs on the GPU, so that editing a parameter only reruns the shaders.
pub(crate) struct Previewer {
    workers: Rc<Workers>,
    /// The cached inputs, keyed by [`GraphInput::key`].
    inputs: RefCell<LruCache<u64, GpuTensor>>,
}

impl Previewer {
    pub(crate) fn new(workers: Rc<Workers>) -> Self {
        Self { workers, inputs: RefCell::new(LruCache::unbounded()) }
    }

    /// The size of the inputs on the GPU.
    pub(crate) fn size_bytes(&self) -> usize {
        self.inputs.borrow().iter().map(|(_, input)| input.size_bytes()).sum()
    }

    /// Drops the inputs, after their device has been lost.
    pub(crate) fn forget_inputs(&self) {
        self.inputs.borrow_mut().clear();
    }

    /// Makes the preview of a job. `known` has the results that the page already holds, keyed by fingerprint, and those
    /// are reused.
    pub(crate) async fn preview(
        &self,
        screen: &Screen,
        job: PatchJob,
        known: HashMap<u64, Rc<PatchResults>>,
    ) -> Result<Preview, String> {
        // The worker omits any input that the page says it has. Hold on to those inputs here, so that they cannot be
        // freed while the reply is awaited.
        let uploaded: HashMap<u64, GpuTensor> =
            self.inputs.borrow().iter().map(|(key, input)| (*key, input.clone())).collect();
        let lane = Lane::Fixed(job.draw_number as usize);
        let request = PreviewPatch {
            job,
            known_results: known.keys().copied().collect(),
            inputs_on_gpu: if screen.evaluator.is_some() { Some(uploaded.keys().copied().collect()) } else { None },
        };
        let WithBuffers { reply: PatchPreview { info, work }, buffers } = self.workers.ask(lane, request).await?;
        if screen.is_lost.get() {
            return Err("the GPU was lost".into());
        }

        let results = match work {
            PatchWork::Blank => Rc::new(PatchResults::blank()),
            PatchWork::Known => known[&info.fingerprint].clone(),
            PatchWork::Done { slots, milliseconds } => {
                Rc::new(PatchResults::upload(&screen.gpu, &info, &buffers, slots, milliseconds))
            }
            PatchWork::ToDo { graph, wanted, inputs } => {
                let evaluator = screen.evaluator.as_ref().expect("only a page with WebGPU offers to compute");
                let inputs = self.gather_inputs(evaluator, inputs, &uploaded, &buffers);
                Rc::new(PatchResults::compute(&screen.gpu, evaluator, &info, &graph, &inputs, &wanted).await?)
            }
        };
        Ok(Preview { info: Rc::new(info), results })
    }

    /// A graph's inputs on the GPU. An input that is not already in `uploaded` is uploaded from the next of the reply's
    /// `buffers`.
    fn gather_inputs(
        &self,
        evaluator: &Evaluator,
        inputs: Vec<Option<GraphInput>>,
        uploaded: &HashMap<u64, GpuTensor>,
        buffers: &[Uint8Array],
    ) -> Vec<Option<GpuTensor>> {
        let mut buffers = buffers.iter();
        let mut tensors = Vec::new();
        for input in inputs {
            let Some(GraphInput { key, dtype }) = input else {
                tensors.push(None);
                continue;
            };
            let tensor = match uploaded.get(&key) {
                Some(tensor) => tensor.clone(),
                None => {
                    let buffer = buffers.next().expect("a buffer for each input that the page lacks");
                    evaluator.upload(dtype, &buffer.to_vec())
                }
            };
            self.cache_input(key, tensor.clone());
            tensors.push(Some(tensor));
        }
        tensors
    }

    /// Caches an input as the most recently used, and evicts what no longer fits the budget.
    fn cache_input(&self, key: u64, input: GpuTensor) {
        self.inputs.borrow_mut().put(key, input);
        while self.size_bytes() > INPUT_BUDGET_BYTES {
            self.inputs.borrow_mut().pop_lru();
        }
    }
}

/// The columns and rows of an image's values. A colour image has three values for each pixel.
fn image_size(info: &PatchInfo) -> [usize; 2] {
    let [columns, rows] = info.size;
    if info.is_colour { [3 * columns, rows] } else { [columns, rows] }
}

impl PatchResults {
    fn blank() -> Self {
        let histogram = Histogram::spanning(&[], HISTOGRAM_BINS);
        Self { image: None, overlay: None, histogram, slots: Vec::new(), milliseconds: 0.0 }
    }

    /// Takes the results that a worker has computed.
    fn upload(gpu: &Gpu, info: &PatchInfo, buffers: &[Uint8Array], slots: Vec<Moments>, milliseconds: f64) -> Self {
        let picture = |index: usize, size| Some(GpuPicture::upload(gpu, size, &buffers.get(index)?.to_vec()));
        Self {
            image: picture(IMAGE_RESULT, image_size(info)),
            overlay: picture(OVERLAY_RESULT, info.size),
            histogram: Histogram::spanning(&buffer_values(&buffers[HISTOGRAM_RESULT]), HISTOGRAM_BINS),
            slots,
            milliseconds,
        }
    }

    /// Runs a graph on the GPU. Only the statistics that are shown beside the pictures are read back.
    async fn compute(
        gpu: &Gpu,
        evaluator: &Evaluator,
        info: &PatchInfo,
        graph: &Graph,
        inputs: &[Option<GpuTensor>],
        wanted: &[ValueId],
    ) -> Result<Self, String> {
        let started = Date::now();
        let results = evaluator.submit(graph, inputs, wanted);
        let picture = |index: usize, size| Some(GpuPicture::of_result(evaluator, size, results.values.get(index)?));
        let image = picture(IMAGE_RESULT, image_size(info));
        let overlay = picture(OVERLAY_RESULT, info.size);
        let slots = results.slots(gpu).await.map_err(|error| error.to_string())?;
        let milliseconds = Date::now() - started;

        let values = results.values[HISTOGRAM_RESULT].download(gpu).await.map_err(|error| error.to_string())?;
        let histogram = Histogram::spanning(values.values(), HISTOGRAM_BINS);
        Ok(Self { image, overlay, histogram, slots, milliseconds })
    }
}
