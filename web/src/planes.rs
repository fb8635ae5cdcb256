//! Keeping the planes' pictures up to date: asking workers for bricks, and uploading what they make.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::future::{AbortHandle, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_gpu::{Gpu, Picture};
use patchlens_view::bricks::Bricks;
use patchlens_view::protocol::{BrickKey, Reply, Request};
use patchlens_view::slice::Slice;

use crate::workers::{Lane, Workers, ask, words};

const RAM_BUDGET_BYTES: usize = 512 << 20;

/// While one batch is being decoded, a worker's next is on its way.
const BATCHES_PER_WORKER: usize = 2;

/// From best to worst.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    /// With the level that is shown.
    Complete(usize),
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
    /// Fires when bricks arrive.
    pub(crate) arrived: Trigger,
}

impl Planes {
    pub(crate) fn new(workers: Rc<Workers>) -> Rc<Self> {
        let (batches, shown) = Default::default();
        Rc::new(Self { workers, bricks: Bricks::new(RAM_BUDGET_BYTES).into(), batches, shown, arrived: Trigger::new() })
    }

    pub(crate) fn size_bytes(&self) -> usize {
        self.bricks.borrow().size_bytes()
    }

    pub(crate) fn retry(&self) {
        self.bricks.borrow_mut().retry();
    }

    /// Asks for what `slices` lack, coarse levels first, and cancels what they no longer need.
    pub(crate) fn want(self: &Rc<Self>, slices: &[&Slice]) {
        let stages = [Slice::coarse_bricks, Slice::bricks, Slice::nearby_bricks];
        self.bricks.borrow_mut().want(stages.iter().flat_map(|stage| slices.iter().copied().flat_map(stage)));
        self.batches.borrow_mut().retain(|_, (keys, handle)| {
            let is_stale = self.bricks.borrow_mut().abandon_if_stale(keys);
            is_stale.then(|| handle.abort()).is_none()
        });
        self.ask_for_more();
    }

    fn ask_for_more(self: &Rc<Self>) {
        while self.batches.borrow().len() < BATCHES_PER_WORKER * self.workers.count() {
            let Some(keys) = self.bricks.borrow_mut().next_batch() else { return };
            let (loading, handle) = abortable(self.clone().load(keys.clone()));
            self.batches.borrow_mut().insert(keys[0], (keys, handle));
            spawn_local(async { _ = loading.await });
        }
    }

    async fn load(self: Rc<Self>, keys: Vec<BrickKey>) {
        let outcome = ask!(self.workers, Lane::Idlest, Request::Bricks(keys.clone()), (Reply::Bricks(errors), buffers) => (errors, buffers));
        for (n, key) in keys.iter().enumerate() {
            let brick = outcome
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|(errors, buffers)| errors[n].clone().map_or_else(|| Ok(words(&buffers[n])), Err));
            self.bricks.borrow_mut().finish(*key, brick);
        }
        self.batches.borrow_mut().remove(&keys[0]);
        self.ask_for_more();
        self.arrived.notify();
    }

    /// A picture of each slice, reusing the last frame's where nothing has changed.
    pub(crate) fn pictures(&self, gpu: &Gpu, slices: &[&Slice]) -> Vec<Rc<Shown>> {
        let (bricks, before) = (self.bricks.borrow(), self.shown.take());
        let show = |slice: &&Slice| {
            let own = slice.bricks();
            let bricks_used = own.iter().chain(&slice.coarse_bricks()).filter(|key| bricks.get(key).is_some()).count();
            let failure = own.iter().find_map(|key| bricks.failure(key));
            let is_current = |shown: &&Rc<Shown>| {
                shown.slice == **slice
                    && shown.bricks_used == bricks_used
                    && matches!(shown.progress, Progress::Failed(_)) == failure.is_some()
            };
            before.iter().find(is_current).cloned().unwrap_or_else(|| {
                let texels = slice.texels(&bricks);
                let progress = match failure {
                    Some(message) => Progress::Failed(message.to_owned()),
                    None if texels.is_complete => Progress::Complete(slice.level()),
                    None => Progress::Loading,
                };
                let picture = Picture::upload(gpu, slice.size(), bytemuck::cast_slice(&texels.values));
                Rc::new(Shown { slice: (*slice).clone(), picture, progress, bricks_used })
            })
        };
        self.shown.replace(slices.iter().map(show).collect());
        self.shown.borrow().clone()
    }
}
