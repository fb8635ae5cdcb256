//! The Runs tab's section on the snapshots of the run in focus, and of the runs that it resumed from.
//!
//! With each snapshot, a run saves one large grid of generated images, its "fakes". This shows a block of that grid's
//! cells beside the same block of the "reals", and under them how one cell changed during training.

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use patchlens_protocol::GridCells;
use patchlens_view::runs::{Frame, best_snapshot, frames};
use patchlens_view::snapshot_grid::{BlockField, CellBlock, evenly_spaced, parse_grid_size};
use patchlens_view::{count_text, short_number};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlCanvasElement};

use super::store::RunsStore;
use crate::browser::canvas::picture_rect;
use crate::browser::dom::client_pixel;
use crate::state::App;
use crate::state::thumbnails::ThumbnailKey;
use crate::ui::thumbnail::{Thumbnail, ThumbnailState};
use crate::ui::widgets::{copy_button, loading_state, number_field, rich_text};

/// A cell is followed through at most this many grids, because each has to be decoded.
const MAX_FOLLOWED: usize = 10;

/// A lane chooses the worker that paints a picture. The pictures of the followed cell each get their own lane, counting
/// up from `FIRST_FOLLOWED_LANE`.
const FAKES_LANE: usize = 0;
const REALS_LANE: usize = 1;
const FIRST_FOLLOWED_LANE: usize = 2;

/// Which snapshot is on show, and which of its cells.
#[derive(Clone, Copy)]
struct Snapshots {
    store: RunsStore,
    /// The moments of training that have a snapshot or a grid, in order.
    frames: Memo<Vec<Frame>>,
    /// The index of the frame on show.
    position: Memo<Option<usize>>,
    frame: Memo<Option<Frame>>,
    block: Memo<CellBlock>,
    fakes: ThumbnailState,
    /// The columns and rows of the grid of fakes. The previous grid's size is kept while the next grid is decoded.
    grid_size: Memo<Option<[u64; 2]>>,
}

impl Snapshots {
    fn new(store: RunsStore) -> Self {
        let frames = Memo::new(move |_| match store.focus.get() {
            Some(index) => frames(&store.runs.read(), index),
            None => Vec::new(),
        });
        // Unless the view names a kimg, the best snapshot is shown, or else the last.
        let position = Memo::new(move |_| {
            let best_kimg = store.focused_run().and_then(|run| Some(run.kimg_offset + best_snapshot(&run)?.iteration));
            let kimg = store.view.read().kimg.or(best_kimg).unwrap_or(u64::MAX);
            let frames = frames.read();
            (0..frames.len()).min_by_key(|&index| frames[index].kimg.abs_diff(kimg))
        });
        let frame = Memo::new(move |_| frames.read().get(position.get()?).cloned());
        let block = Memo::new(move |_| store.view.read().cells.map(CellBlock::from_span).unwrap_or_default());
        let fakes = ThumbnailState::default();
        let grid_size = Memo::new(move |last: Option<&Option<[u64; 2]>>| {
            let size = fakes.result().and_then(|image| parse_grid_size(&image.ok()?.caption));
            size.or(last.copied().flatten())
        });
        Self { store, frames, position, frame, block, fakes, grid_size }
    }

    fn go_to(self, kimg: u64) {
        self.store.update_view(|view| view.kimg = Some(kimg));
    }

    fn fake_cells(self, frame: &Frame, block: CellBlock) -> Option<GridCells> {
        Some(grid_cells(frame.grid.clone()?, self.store.run(frame.run).resolution, block))
    }

    fn real_cells(self) -> Option<GridCells> {
        let run = self.store.run(self.frame.get()?.run);
        Some(grid_cells(format!("{}{}", run.folder, run.reals?), run.resolution, self.block.get()))
    }

    fn title(self) -> Option<String> {
        let Frame { run, iteration, kimg, snapshot, .. } = self.frame.get()?;
        let mut title = format!("{}_{iteration:06} · {} kimg", self.store.run(run).short_name, count_text(kimg));
        if let Some(fid) = snapshot.and_then(|snapshot| snapshot.fid) {
            title += &format!(" · FID {}", short_number(fid));
        }
        Some(title)
    }

    /// Follows the cell of the fakes that was clicked.
    fn follow_clicked_cell(self, event: &MouseEvent) {
        let Some(grid_size) = self.grid_size.get_untracked() else { return };
        let Ok(canvas) = event_target::<Element>(event).dyn_into::<HtmlCanvasElement>() else { return };
        let picture = picture_rect(&canvas);
        let [x, y] = client_pixel(event);
        let shares = [(x - picture.left) / picture.width, (y - picture.top) / picture.height];
        let cell = self.block.get_untracked().cell_at(shares, grid_size);
        self.store.update_view(|view| view.followed_cell = Some(cell));
    }
}

fn grid_cells(key: String, cell_side: Option<u64>, block: CellBlock) -> GridCells {
    let CellBlock { first: [first_column, first_row], count: [columns, rows] } = block;
    GridCells { key, cell_side, first_column, first_row, columns, rows }
}

pub(super) fn snapshots_section(store: RunsStore) -> impl IntoView {
    let snapshots = Snapshots::new(store);
    let fake_cells = Memo::new(move |_| snapshots.fake_cells(&snapshots.frame.get()?, snapshots.block.get()));
    let real_cells = Memo::new(move |_| snapshots.real_cells());
    let grid_size =
        move || snapshots.grid_size.get().map(|[columns, rows]| format!("of {columns} columns and {rows} rows"));
    view! {
        <section class="snapshots" hidden=move || snapshots.frames.read().is_empty()>
            <div class="axes">
                <h3 id="snapshot">{move || snapshots.title()}</h3>
                {frame_slider(snapshots)}
            </div>
            <div class="actions">{pickle_path(snapshots.frame)}</div>
            <div class="pair">
                <figure id="fakes" on:click=move |event| snapshots.follow_clicked_cell(&event)>
                    {cells_picture(store.app, fake_cells, FAKES_LANE, snapshots.fakes)}
                    <figcaption class="figure">"fakes; click a cell to follow it"</figcaption>
                </figure>
                <figure id="reals">
                    {cells_picture(store.app, real_cells, REALS_LANE, ThumbnailState::default())}
                    <figcaption class="figure">"reals"</figcaption>
                </figure>
            </div>
            <div class="axes">
                {block_field(snapshots, BlockField::FirstColumn, "First column")}
                {block_field(snapshots, BlockField::Columns, "Columns")}
                {block_field(snapshots, BlockField::FirstRow, "First row")}
                {block_field(snapshots, BlockField::Rows, "Rows")}
                <span class="figure">{grid_size}</span>
            </div>
            {followed_cell(snapshots)}
        </section>
    }
}

fn frame_slider(snapshots: Snapshots) -> impl IntoView {
    let Snapshots { frames, position, .. } = snapshots;
    // The browser clamps the value when the maximum shrinks, so it is set again whenever the frames change.
    let value = move || {
        frames.track();
        position.get().unwrap_or(0)
    };
    let on_input = move |event| {
        let Ok(index) = event_target_value(&event).parse::<usize>() else { return };
        let Some(kimg) = frames.read_untracked().get(index).map(|frame| frame.kimg) else { return };
        snapshots.go_to(kimg);
    };
    view! {
        <input
            class="spacer"
            type="range"
            aria-label="Snapshot"
            min="0"
            max=move || frames.read().len().saturating_sub(1)
            prop:value=value
            on:input=on_input
        />
    }
}

/// The path of the network that was saved at the frame on show.
fn pickle_path(frame: Memo<Option<Frame>>) -> impl IntoView {
    move || {
        let snapshot = frame.get()?.snapshot?;
        let path = snapshot.pkl_path;
        let missing_note =
            (!snapshot.file_exists).then(|| view! { <span class="muted">"The file is not here."</span> });
        Some(view! {
            <span class="figure clipped" id="pkl-path" title=path.clone()>{path.clone()}</span>
            {copy_button("link", "Copy", move || path.clone())}
            {missing_note}
        })
    }
}

fn block_field(Snapshots { store, block, .. }: Snapshots, field: BlockField, label: &'static str) -> impl IntoView {
    let set = move |value: u64| {
        let mut block = block.get_untracked();
        block.set(field, value);
        store.update_view(|view| view.cells = Some(block.to_span()));
    };
    view! { <label>{label} {number_field(label, move || block.get().get(field).to_string(), set)}</label> }
}

/// One cell of the fakes at evenly spaced frames. A click on one shows that frame.
fn followed_cell(snapshots: Snapshots) -> impl IntoView {
    let store = snapshots.store;
    let cell = Memo::new(move |_| store.view.read().followed_cell.unwrap_or(snapshots.block.get().first));
    let title = move || {
        let [column, row] = cell.get();
        format!("Column {column}, row {row}, by kimg")
    };
    let card = move |frame: Frame, lane: usize| {
        let kimg = frame.kimg;
        let is_on_show = move || snapshots.frame.read().as_ref().is_some_and(|shown| shown.kimg == kimg);
        let cells = Memo::new(move |_| snapshots.fake_cells(&frame, CellBlock::single(cell.get())));
        view! {
            <button class="card" aria-current=move || is_on_show().to_string() on:click=move |_| snapshots.go_to(kimg)>
                {cells_picture(store.app, cells, lane, ThumbnailState::default())}
                <span class="figure">{count_text(kimg)}</span>
            </button>
        }
    };
    let cards = move || {
        let with_grids: Vec<Frame> = snapshots.frames.get().into_iter().filter(|frame| frame.grid.is_some()).collect();
        let followed = evenly_spaced(with_grids.len(), MAX_FOLLOWED).zip(FIRST_FOLLOWED_LANE..);
        followed.map(|(index, lane)| card(with_grids[index].clone(), lane)).collect_view()
    };
    view! {
        <h2>{title}</h2>
        <div class="followed">{cards}</div>
    }
}

/// A picture of some cells of a grid, or why there is none.
fn cells_picture(app: App, cells: Memo<Option<GridCells>>, lane: usize, state: ThumbnailState) -> impl IntoView {
    let source = app.source;
    let key = Signal::derive(move || {
        let source_number = source.number.get();
        Some(ThumbnailKey::GridCells { source_number, retries: source.retries.get(), cells: cells.get()? })
    });
    let error = move || if cells.read().is_none() { Some("There is no such picture.".into()) } else { state.error() };
    let is_loading = move || cells.read().is_some() && state.is_loading();
    view! {
        <div class="cut" class:failed=move || error().is_some() data-state=move || loading_state(is_loading())>
            <Thumbnail app key lane state />
            {move || error().map(|message| view! { <p class="muted">{rich_text(&message)}</p> })}
        </div>
    }
}
