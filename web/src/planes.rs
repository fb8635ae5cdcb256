//! Keeping the planes' pictures up to date: asking workers for bricks, and uploading what they make.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{AbortHandle, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_gpu::{Gpu, Picture};
use patchlens_protocol::{BrickKey, Reply, Request, SceneInfo, Subject};
use patchlens_view::bricks::Bricks;
use patchlens_view::slice::Slice;

use crate::scene::colour_range;
use crate::workers::{Lane, Workers, ask, words};

const RAM_BUDGET_BYTES: usize = 512 << 20;

/// While one batch is being decoded, a worker's next is on its way.
const BATCHES_PER_WORKER: usize = 2;

/// How long a picture that is still loading may be out of date.
const PARTIAL_DELAY: Duration = Duration::from_millis(400);

/// From best to worst.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    /// With whether it has fewer texels than there are voxels.
    Complete(bool),
    /// It would read so many bytes, and waits to be asked.
    Offered(u64),
    #[default]
    Loading,
    Failed(String),
}

pub(crate) struct Shown {
    pub(crate) slice: Slice,
    pub(crate) picture: Picture,
    pub(crate) progress: Progress,
    /// How many of its bricks were here when it was made.
    bricks_used: usize,
}

pub(crate) struct Planes {
    workers: Rc<Workers>,
    bricks: RefCell<Bricks>,
    /// By their first brick.
    batches: RefCell<HashMap<BrickKey, (Vec<BrickKey>, AbortHandle)>>,
    shown: RefCell<Vec<Rc<Shown>>>,
    /// What the wanted bricks are of.
    scene: RefCell<Option<Arc<SceneInfo>>>,
    /// The bricks of costly slices that the user has asked for.
    permitted: RefCell<HashSet<BrickKey>>,
    /// Fires when bricks arrive.
    pub(crate) arrived: Trigger,
    timer: Cell<Option<TimeoutHandle>>,
}

impl Planes {
    pub(crate) fn new(workers: Rc<Workers>) -> Rc<Self> {
        let (batches, shown, scene, permitted) = Default::default();
        Rc::new(Self {
            workers,
            bricks: Bricks::new(RAM_BUDGET_BYTES).into(),
            batches,
            shown,
            scene,
            permitted,
            arrived: Trigger::new(),
            timer: Cell::new(None),
        })
    }

    pub(crate) fn size_bytes(&self) -> usize {
        self.bricks.borrow().size_bytes()
    }

    pub(crate) fn retry(&self) {
        self.bricks.borrow_mut().retry();
    }

    pub(crate) fn forget_pictures(&self) {
        self.shown.take();
    }

    pub(crate) fn permit(&self, slice: &Slice) {
        self.permitted.borrow_mut().extend(slice.bricks());
    }

    /// The bytes that the rest of a slice takes, if that waits to be asked for.
    fn offer(&self, slice: &Slice) -> Option<u64> {
        let (bricks, permitted) = (self.bricks.borrow(), self.permitted.borrow());
        slice.costly_bytes(
            slice.bricks().iter().filter(|key| bricks.get(key).is_none() && !permitted.contains(key)).count(),
        )
    }

    /// Asks for what `slices` lack, coarse levels first, and cancels what they no longer need.
    pub(crate) fn want(self: &Rc<Self>, scene: Option<Arc<SceneInfo>>, slices: &[&Slice]) {
        let own = |slice: &Slice| {
            let (is_free, permitted) = (self.offer(slice).is_none(), self.permitted.borrow());
            slice
                .bricks()
                .into_iter()
                .filter(|key| is_free || permitted.contains(key) || self.bricks.borrow().get(key).is_some())
                .collect()
        };
        let stages = [&Slice::coarse_bricks as &dyn Fn(&Slice) -> Vec<BrickKey>, &own, &Slice::nearby_bricks];
        let keys = Vec::from_iter(stages.iter().flat_map(|stage| slices.iter().copied().flat_map(stage)));
        self.bricks.borrow_mut().want(keys);
        self.scene.replace(scene);
        self.batches.borrow_mut().retain(|_, (keys, handle)| {
            let is_stale = self.bricks.borrow_mut().abandon_if_stale(keys);
            is_stale.then(|| handle.abort()).is_none()
        });
        self.ask_for_more();
    }

    fn ask_for_more(self: &Rc<Self>) {
        while self.batches.borrow().len() < BATCHES_PER_WORKER * self.workers.count() {
            let Some(scene) = self.scene.borrow().clone() else { return };
            let read_bytes = |key: &BrickKey| scene.layers[key.layer].levels[key.level].brick_cost[1];
            let Some(keys) = self.bricks.borrow_mut().next_batch(read_bytes) else { return };
            let (loading, handle) = abortable(self.clone().load(scene, keys.clone()));
            self.batches.borrow_mut().insert(keys[0], (keys, handle));
            spawn_local(async { _ = loading.await });
        }
    }

    async fn load(self: Rc<Self>, scene: Arc<SceneInfo>, keys: Vec<BrickKey>) {
        let layer = &scene.layers[keys[0].layer];
        let request =
            Request::Bricks { subject: scene.subject.clone(), keys: keys.clone(), range: colour_range(layer) };
        // A layer that is one large chunk, such as a JPEG image, is decoded by one worker alone.
        let is_one_chunk = layer.levels[0]
            .sharing
            .iter()
            .zip(layer.levels[0].brick_shape)
            .zip(layer.shape())
            .all(|((count, side), len)| count * side >= len);
        let lane = if is_one_chunk {
            Lane::Fixed(keys[0].layer + usize::from(matches!(scene.subject, Subject::Array { .. })))
        } else {
            Lane::Idlest
        };
        let outcome = ask!(self.workers, lane, request, (Reply::Bricks(errors), buffers) => (errors, buffers));
        for (n, key) in keys.iter().enumerate() {
            let brick = outcome
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|(errors, buffers)| errors[n].clone().map_or_else(|| Ok(words(&buffers[n])), Err));
            self.bricks.borrow_mut().finish(*key, brick);
        }
        self.batches.borrow_mut().remove(&keys[0]);
        self.ask_for_more();
        self.announce(keys[0]);
    }

    /// Drawing competes with loading, so a brick waits a little unless it is the last of a whole picture.
    fn announce(self: &Rc<Self>, key: BrickKey) {
        let completes = |stage: fn(&Slice) -> Vec<BrickKey>| {
            let keys = Vec::from_iter(self.shown.borrow().iter().flat_map(|shown| stage(&shown.slice)));
            keys.contains(&key) && keys.iter().all(|key| self.bricks.borrow().get(key).is_some())
        };
        if completes(Slice::coarse_bricks) || completes(Slice::bricks) {
            self.timer.take().inspect(|timer| timer.clear());
            self.arrived.notify();
        } else if self.timer.get().is_none() {
            let planes = self.clone();
            let show = move || _ = planes.timer.take().map(|_| planes.arrived.notify());
            self.timer.set(set_timeout_with_handle(show, PARTIAL_DELAY).ok());
        }
    }

    /// A picture of each slice, reusing the last frame's where nothing has changed.
    pub(crate) fn pictures(&self, gpu: &Gpu, slices: &[&Slice]) -> Vec<Rc<Shown>> {
        let (bricks, before) = (self.bricks.borrow(), self.shown.take());
        let show = |slice: &&Slice| {
            let own = slice.bricks();
            let bricks_used = own.iter().chain(&slice.coarse_bricks()).filter(|key| bricks.get(key).is_some()).count();
            let failure = own.iter().find_map(|key| bricks.failure(key));
            let offer = self.offer(slice);
            let is_current = |shown: &&Rc<Shown>| {
                shown.slice == **slice
                    && shown.bricks_used == bricks_used
                    && matches!(shown.progress, Progress::Failed(_)) == failure.is_some()
                    && matches!(shown.progress, Progress::Offered(_)) == offer.is_some()
            };
            before.iter().find(is_current).cloned().unwrap_or_else(|| {
                let texels = slice.texels(&bricks);
                let progress = match failure {
                    Some(message) => Progress::Failed(message.to_owned()),
                    None if texels.is_complete => Progress::Complete(slice.is_reduced()),
                    None => offer.map_or(Progress::Loading, Progress::Offered),
                };
                let picture = Picture::upload(gpu, slice.size(), bytemuck::cast_slice(&texels.values));
                Rc::new(Shown { slice: (*slice).clone(), picture, progress, bricks_used })
            })
        };
        self.shown.replace(slices.iter().map(show).collect());
        self.shown.borrow().clone()
    }
}
