//! Loading the slices that the panes show.
//!
//! A slice is cut from bricks, which are boxes of voxels that workers read. Each frame says which slices it wants.
//! [`Planes`] asks for the bricks that they lack, caches those, and uploads each slice as a texture.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{AbortHandle, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_gpu::{Gpu, GpuPicture};
use patchlens_protocol::request::LoadBricks;
use patchlens_protocol::{BrickKey, SceneInfo, Subject};
use patchlens_view::bricks::BrickCache;
use patchlens_view::legend::{LayerKey, SeenClasses};
use patchlens_view::scene::colour_range;
use patchlens_view::slice::Slice;

use crate::workers::{Lane, WithBuffers, Workers, buffer_values};

const RAM_BUDGET_BYTES: usize = 512 << 20;

/// Two batches, so that a worker can fetch one batch of bricks while it decodes the other.
const BATCHES_PER_WORKER: usize = 2;

/// How long the picture of a slice that is still loading may be out of date.
const PARTIAL_DELAY: Duration = Duration::from_millis(400);

/// How far a slice has loaded. The variants are ordered from best to worst, so a pane's progress is the maximum over
/// its slices.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Complete {
        /// Whether the picture has fewer texels than the slice has voxels.
        is_reduced: bool,
    },
    /// The missing bricks would read so many bytes that they are not loaded until the user asks.
    Offered {
        size_bytes: u64,
    },
    #[default]
    Loading,
    Failed(String),
}

impl Progress {
    /// The progress of a pane that has no slice to load.
    pub(crate) const NOTHING_TO_LOAD: Self = Self::Complete { is_reduced: false };
}

/// A slice on the GPU, made from the bricks that had arrived by then.
pub(crate) struct SliceTexture {
    pub(crate) slice: Slice,
    pub(crate) picture: GpuPicture,
    pub(crate) progress: Progress,
    bricks_used: usize,
}

/// Bricks that a worker is reading.
struct BrickBatch {
    keys: Vec<BrickKey>,
    abort: AbortHandle,
}

/// The cache of bricks, the requests for more, and the last frame's textures.
pub(crate) struct Planes {
    workers: Rc<Workers>,
    bricks: RefCell<BrickCache>,
    /// The batches in flight, keyed by their first brick.
    batches: RefCell<HashMap<BrickKey, BrickBatch>>,
    textures: RefCell<Vec<Rc<SliceTexture>>>,
    /// The scene that the wanted bricks belong to.
    scene: RefCell<Option<Arc<SceneInfo>>>,
    /// The bricks of costly slices that the user has asked for.
    permitted: RefCell<HashSet<BrickKey>>,
    /// Where the classes in the bricks are recorded, for the legend.
    seen_classes: RwSignal<SeenClasses>,
    /// Fires when bricks have arrived, and a new frame should be drawn.
    pub(crate) arrived: Trigger,
    /// The timer of a delayed `arrived`, while one is pending.
    timer: Cell<Option<TimeoutHandle>>,
}

impl Planes {
    pub(crate) fn new(workers: Rc<Workers>, seen_classes: RwSignal<SeenClasses>) -> Rc<Self> {
        Rc::new(Self {
            workers,
            bricks: RefCell::new(BrickCache::new(RAM_BUDGET_BYTES)),
            batches: RefCell::default(),
            textures: RefCell::default(),
            scene: RefCell::default(),
            permitted: RefCell::default(),
            seen_classes,
            arrived: Trigger::new(),
            timer: Cell::new(None),
        })
    }

    /// The size of the cached bricks.
    pub(crate) fn size_bytes(&self) -> usize {
        self.bricks.borrow().size_bytes()
    }

    /// Drops the textures, after their device has been lost.
    pub(crate) fn forget_textures(&self) {
        self.textures.take();
    }

    /// Lets a slice be read, however costly it is.
    pub(crate) fn permit(&self, slice: &Slice) {
        self.permitted.borrow_mut().extend(slice.bricks());
    }

    fn is_cached(&self, key: &BrickKey) -> bool {
        self.bricks.borrow().get(key).is_some()
    }

    fn is_cached_or_permitted(&self, key: &BrickKey) -> bool {
        self.is_cached(key) || self.permitted.borrow().contains(key)
    }

    /// The bytes that the rest of a slice would read, if that is so costly that the user must confirm it.
    fn offered_bytes(&self, slice: &Slice) -> Option<u64> {
        let missing = slice.bricks().iter().filter(|key| !self.is_cached_or_permitted(key)).count();
        slice.costly_bytes(missing)
    }

    /// Asks for the bricks that `slices` lack, and cancels those that they no longer need. Coarse levels come first,
    /// then the slices' own bricks, and then those of the slices nearby.
    pub(crate) fn want(self: &Rc<Self>, scene: Option<Arc<SceneInfo>>, slices: &[&Slice]) {
        let mut keys = Vec::new();
        for slice in slices {
            keys.extend(slice.coarse_bricks());
        }
        for slice in slices {
            let is_cheap = self.offered_bytes(slice).is_none();
            keys.extend(slice.bricks().into_iter().filter(|key| is_cheap || self.is_cached_or_permitted(key)));
        }
        for slice in slices {
            keys.extend(slice.nearby_bricks());
        }
        self.bricks.borrow_mut().want(keys);
        self.scene.replace(scene);
        self.cancel_stale_batches();
        self.start_batches();
    }

    fn cancel_stale_batches(&self) {
        let mut batches = self.batches.borrow_mut();
        for (first_key, batch) in std::mem::take(&mut *batches) {
            if self.bricks.borrow_mut().abandon_if_stale(&batch.keys) {
                batch.abort.abort();
            } else {
                batches.insert(first_key, batch);
            }
        }
    }

    /// Asks for the most urgent bricks, until every worker has enough to do.
    fn start_batches(self: &Rc<Self>) {
        while self.batches.borrow().len() < BATCHES_PER_WORKER * self.workers.count() {
            let Some(scene) = self.scene.borrow().clone() else { return };
            let read_bytes = |key: &BrickKey| scene.layers[key.layer].levels[key.level].brick_cost.bytes;
            let Some(keys) = self.bricks.borrow_mut().next_batch(read_bytes) else { return };
            let (loading, abort) = abortable(self.clone().load_batch(scene, keys.clone()));
            self.batches.borrow_mut().insert(keys[0], BrickBatch { keys, abort });
            spawn_local(async {
                loading.await.ok();
            });
        }
    }

    async fn load_batch(self: Rc<Self>, scene: Arc<SceneInfo>, keys: Vec<BrickKey>) {
        let first_key = keys[0];
        let layer = &scene.layers[first_key.layer];
        let range = colour_range(layer);
        let names_classes = layer.is_labels && layer.sampled_share.is_some();
        let request = LoadBricks { subject: scene.subject.clone(), keys: keys.clone(), range, names_classes };
        let answer = self.workers.ask(lane_for_layer(&scene, first_key.layer), request).await;
        if names_classes && let Ok(WithBuffers { reply, .. }) = &answer {
            let key = LayerKey { scene: first_key.scene, layer: first_key.layer };
            self.seen_classes.write().add(key, &reply.class_names);
        }
        for (index, key) in keys.iter().enumerate() {
            let brick = match &answer {
                Ok(WithBuffers { reply, buffers }) => match &reply.errors[index] {
                    None => Ok(buffer_values(&buffers[index])),
                    Some(message) => Err(message.clone()),
                },
                Err(message) => Err(message.clone()),
            };
            self.bricks.borrow_mut().finish(*key, brick);
        }
        self.batches.borrow_mut().remove(&first_key);
        self.start_batches();
        self.announce(first_key);
    }

    /// Fires `arrived` for a new brick. Drawing competes with loading, so the trigger is delayed unless the brick
    /// completes the coarse or the full picture.
    fn announce(self: &Rc<Self>, key: BrickKey) {
        if self.completes(key, Slice::coarse_bricks) || self.completes(key, Slice::bricks) {
            if let Some(timer) = self.timer.take() {
                timer.clear();
            }
            self.arrived.notify();
        } else if self.timer.get().is_none() {
            let planes = self.clone();
            let on_timeout = move || {
                if planes.timer.take().is_some() {
                    planes.arrived.notify();
                }
            };
            self.timer.set(set_timeout_with_handle(on_timeout, PARTIAL_DELAY).ok());
        }
    }

    /// Whether `key` is among the bricks that `bricks_of` returns for the slices on show, and all of those are cached.
    fn completes(&self, key: BrickKey, bricks_of: fn(&Slice) -> Vec<BrickKey>) -> bool {
        let keys: Vec<BrickKey> = self.textures.borrow().iter().flat_map(|texture| bricks_of(&texture.slice)).collect();
        keys.contains(&key) && keys.iter().all(|key| self.is_cached(key))
    }

    /// A texture for each slice, in order.
    pub(crate) fn textures(&self, gpu: &Gpu, slices: &[&Slice]) -> Vec<Rc<SliceTexture>> {
        let last_frame = self.textures.take();
        let textures: Vec<_> = slices.iter().map(|slice| self.texture(gpu, slice, &last_frame)).collect();
        self.textures.replace(textures.clone());
        textures
    }

    /// Uploads a slice, unless the last frame has a texture of it for which nothing has changed.
    fn texture(&self, gpu: &Gpu, slice: &Slice, last_frame: &[Rc<SliceTexture>]) -> Rc<SliceTexture> {
        let bricks = self.bricks.borrow();
        let keys = slice.bricks();
        let bricks_used = keys.iter().chain(&slice.coarse_bricks()).filter(|key| bricks.get(key).is_some()).count();
        let failure = keys.iter().find_map(|key| bricks.failure(key));
        let offered_bytes = self.offered_bytes(slice);

        let is_current = |texture: &&Rc<SliceTexture>| {
            texture.slice == *slice
                && texture.bricks_used == bricks_used
                && matches!(texture.progress, Progress::Failed(_)) == failure.is_some()
                && matches!(texture.progress, Progress::Offered { .. }) == offered_bytes.is_some()
        };
        if let Some(texture) = last_frame.iter().find(is_current) {
            return texture.clone();
        }

        let texels = slice.texels(&bricks);
        let progress = if let Some(message) = failure {
            Progress::Failed(message.to_owned())
        } else if texels.is_complete {
            Progress::Complete { is_reduced: slice.is_reduced() }
        } else if let Some(size_bytes) = offered_bytes {
            Progress::Offered { size_bytes }
        } else {
            Progress::Loading
        };
        let picture = GpuPicture::upload(gpu, slice.size(), bytemuck::cast_slice(&texels.values));
        Rc::new(SliceTexture { slice: slice.clone(), picture, progress, bricks_used })
    }
}

/// Any worker may read a layer's bricks, unless the layer is one large chunk, such as a JPEG image. Such a layer always
/// goes to the same worker, so that it is decoded only once.
fn lane_for_layer(scene: &SceneInfo, layer: usize) -> Lane {
    let level = &scene.layers[layer].levels[0];
    let is_one_chunk = (0..3).all(|axis| level.bricks_per_read[axis] * level.brick_shape[axis] >= level.shape[axis]);
    if !is_one_chunk {
        return Lane::Idlest;
    }
    // The first layer stays with the worker that opened the subject.
    match scene.subject {
        Subject::Sample { .. } => Lane::Fixed(layer),
        Subject::Array { .. } => Lane::Fixed(layer + 1),
    }
}
