//! Small pictures that workers make, the last of which are kept.

use std::sync::Arc;

use futures::lock::Mutex;
use leptos::prelude::*;
use lru::LruCache;
use patchlens_protocol::{Cells, PatchJob, Reply, Request};
use wasm_bindgen::{Clamped, JsCast, JsValue};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use crate::state::App;
use crate::workers::{Lane, ask};

const BUDGET_BYTES: usize = 64 << 20;
const MAX_KEPT: usize = 1000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Motif {
    /// The source's number, and the sample's.
    Sample(u32, usize),
    Example(PatchJob),
    /// With the numbers of the source and of the last refresh.
    Cells([u32; 2], Cells),
}

/// RGBA.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Pixels {
    pub(crate) width: usize,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) type Made = Result<Arc<(String, Pixels)>, String>;

#[derive(Clone, Copy)]
pub(crate) struct Thumbnails {
    kept: StoredValue<LruCache<Motif, Made>>,
    /// A worker makes one at a time, so that one whose place has scrolled away by its turn is not made.
    turns: StoredValue<Arc<[Mutex<()>; 4]>>,
}

impl Thumbnails {
    pub(crate) fn new() -> Self {
        Self { kept: StoredValue::new(LruCache::unbounded()), turns: StoredValue::default() }
    }

    pub(crate) fn kept(self, motif: &Motif) -> Option<Made> {
        self.kept.write_value().get(motif).cloned()
    }

    pub(crate) async fn make(self, app: App, motif: Motif, lane: usize, is_wanted: impl Fn() -> bool) -> Option<Made> {
        let (turns, lane) = (self.turns.get_value(), lane % app.workers().count());
        let _turn = turns[lane].lock().await;
        let request = match Some(&motif).filter(|_| is_wanted())? {
            Motif::Sample(_, sample) => Request::Thumbnail(*sample),
            Motif::Example(job) => Request::Glimpse(job.clone()),
            Motif::Cells(_, cells) => Request::Crop(cells.clone()),
        };
        let made = ask!(app.workers(), Lane::Fixed(lane), request, (Reply::Thumbnail(shape, width), buffers) => {
            Arc::new((shape, Pixels { width, bytes: buffers.first().map_or_else(Vec::new, js_sys::Uint8Array::to_vec) }))
        });
        let mut kept = self.kept.write_value();
        made.is_ok().then(|| kept.put(motif, made.clone()));
        while kept.len() > MAX_KEPT
            || kept.iter().flat_map(|(_, made)| made).map(|made| made.1.bytes.len()).sum::<usize>() > BUDGET_BYTES
        {
            kept.pop_lru();
        }
        Some(made)
    }
}

pub(crate) fn context(canvas: &HtmlCanvasElement) -> Result<CanvasRenderingContext2d, JsValue> {
    Ok(canvas.get_context("2d")?.ok_or(JsValue::NULL)?.unchecked_into())
}

impl Pixels {
    pub(crate) fn paint(&self, canvas: &HtmlCanvasElement) -> Result<(), JsValue> {
        canvas.set_width(self.width as u32);
        canvas.set_height(self.bytes.len().checked_div(4 * self.width).ok_or(JsValue::NULL)? as u32);
        context(canvas)?.put_image_data(
            &ImageData::new_with_u8_clamped_array(Clamped(&self.bytes), self.width as u32)?,
            0.0,
            0.0,
        )
    }
}
