//! The grids of samples of a run and of its forebears.

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use patchlens_protocol::Cells;
use patchlens_view::runs::{Frame, frames};
use patchlens_view::{count_text, short_number};

use super::Board;
use crate::thumbnails::{Made, Motif};
use crate::ui::{Thumbnail, copy_button, number_field, said};

const FIRST_SPAN: [u64; 4] = [0, 0, 4, 2];

/// A cell is followed through at most this many grids, as each has to be decoded.
const MAX_FOLLOWED: usize = 10;

fn picture(
    board: Board,
    lane: usize,
    made: RwSignal<Option<Made>>,
    cells: impl Fn() -> Option<Cells> + Send + Sync + 'static,
) -> impl IntoView {
    let (app, cells) = (board.app, Memo::new(move |_| cells()));
    let motif = Signal::derive(move || Some(Motif::Cells([app.opening.get(), app.retries.get()], cells.get()?)));
    let fault =
        move || if cells.read().is_none() { Some("There is no such picture.".into()) } else { made.get()?.err() };
    view! {
        <div class="cut" class:failed=move || fault().is_some() data-state=move || (cells.read().is_some() && made.read().is_none()).then_some("loading")>
            <Thumbnail app motif lane made />
            {move || fault().map(|message| view! { <p class="muted">{said(&message)}</p> })}
        </div>
    }
}

pub(super) fn snapshots(board: Board) -> impl IntoView {
    let frames =
        Memo::new(move |_| board.focus.get().map_or_else(Vec::new, |number| frames(&board.runs.read(), number)));
    let place = Memo::new(move |_| {
        let best =
            board.focus.get().map(|number| board.run(number)).and_then(|run| Some(run.kimg_offset + run.best()?.0));
        let kimg = board.view.read().kimg.or(best).unwrap_or(u64::MAX);
        (0..frames.read().len()).min_by_key(|&place| frames.read()[place].kimg.abs_diff(kimg))
    });
    let (frame, span) = (
        Memo::new(move |_| frames.read().get(place.get()?).cloned()),
        Memo::new(move |_| board.view.read().span.unwrap_or(FIRST_SPAN)),
    );
    let cells = move |frame: &Frame, span: [u64; 4]| {
        Some(Cells { key: frame.grid.clone()?, side: board.run(frame.run).resolution, span })
    };
    let reals = move || {
        let run = board.run(frame.get()?.run);
        Some(Cells { key: format!("{}{}", run.folder, run.reals?), side: run.resolution, span: span.get() })
    };
    let (fakes_made, go) = (RwSignal::new(None::<Made>), move |kimg: u64| board.change(|view| view.kimg = Some(kimg)));
    // The columns and rows that the grid has, which stay while the next is decoded.
    let grid = Memo::new(move |last: Option<&Option<[u64; 2]>>| {
        let counts = || {
            fakes_made
                .get()?
                .ok()?
                .0
                .split_once('×')
                .and_then(|(columns, rows)| Some([columns.parse().ok()?, rows.parse().ok()?]))
        };
        counts().or(last.copied().flatten())
    });
    let on_click = move |event: MouseEvent| {
        let (Some(grid), span, Ok(canvas)) = (
            grid.get_untracked(),
            span.get_untracked(),
            wasm_bindgen::JsCast::dyn_into::<web_sys::HtmlCanvasElement>(event_target::<web_sys::Element>(&event)),
        ) else {
            return;
        };
        let [left, top, width, height] = crate::snapshot::placed(&canvas, &canvas.get_bounding_client_rect());
        let shares = [(f64::from(event.client_x()) - left) / width, (f64::from(event.client_y()) - top) / height];
        let cell = |along: usize| {
            let first = span[along].min(grid[along] - 1);
            first + (shares[along].clamp(0.0, 0.999) * span[along + 2].clamp(1, grid[along] - first) as f64) as u64
        };
        board.change(|view| view.follow = Some([0, 1].map(cell)));
    };
    let field = move |(part, label): (usize, &'static str)| {
        let set = move |value: u64| {
            let mut next = span.get_untracked();
            next[part] = value.max(part as u64 / 2).min(1 << 16);
            board.change(|view| view.span = Some(next));
        };
        view! { <label>{label}{number_field(label, move || span.get()[part].to_string(), set)}</label> }
    };
    let follow = Memo::new(move |_| board.view.read().follow.unwrap_or([span.get()[0], span.get()[1]]));
    let followed = move || {
        let all = Vec::from_iter(frames.get().into_iter().filter(|frame| frame.grid.is_some()));
        let count = all.len().min(MAX_FOLLOWED);
        let one = |number: usize| {
            let own = all[number * (all.len() - 1) / (count - 1).max(1)].clone();
            let kimg = own.kimg;
            view! {
                <button class="card" aria-current=move || frame.read().as_ref().is_some_and(|frame| frame.kimg == kimg).to_string() on:click=move |_| go(kimg)>
                    {picture(board, 2 + number, RwSignal::new(None), move || cells(&own, [follow.get()[0], follow.get()[1], 1, 1]))}
                    <span class="figure">{count_text(kimg)}</span>
                </button>
            }
        };
        (0..count).map(one).collect_view()
    };
    let title = move || {
        let Frame { run, iteration, kimg, snapshot, .. } = frame.get()?;
        let fid = snapshot
            .and_then(|snapshot| snapshot.fid)
            .map_or_else(String::new, |fid| format!(" · FID {}", short_number(fid)));
        Some(format!("{}_{iteration:06} · {} kimg{fid}", board.run(run).nr, count_text(kimg)))
    };
    let pickle = move || {
        let snapshot = frame.get()?.snapshot?;
        let path = snapshot.pkl_path.clone();
        Some(view! {
            <span class="figure clipped" id="pkl-path" title=path.clone()>{path.clone()}</span>{copy_button("link", "Copy", move || path.clone())}
            {(!snapshot.is_kept).then(|| view! { <span class="muted">"The file is not here."</span> })}
        })
    };
    view! {
        <section class="snapshots" hidden=move || frames.read().is_empty()>
            <div class="axes">
                <h3 id="snapshot">{title}</h3>
                <input class="spacer" type="range" aria-label="Snapshot" min="0" max=move || frames.read().len().saturating_sub(1) prop:value=move || { frames.track(); place.get().unwrap_or(0) }
                    on:input=move |event| event_target_value(&event).parse().ok().and_then(|place: usize| Some(frames.read_untracked().get(place)?.kimg)).into_iter().for_each(go) />
            </div>
            <div class="actions">{pickle}</div>
            <div class="pair">
                <figure id="fakes" on:click=on_click>{picture(board, 0, fakes_made, move || cells(&frame.get()?, span.get()))}<figcaption class="figure">"fakes; click a cell to follow it"</figcaption></figure>
                <figure id="reals">{picture(board, 1, RwSignal::new(None), reals)}<figcaption class="figure">"reals"</figcaption></figure>
            </div>
            <div class="axes">
                {[(0, "First column"), (2, "Columns"), (1, "First row"), (3, "Rows")].map(field)}
                <span class="figure">{move || grid.get().map(|[columns, rows]| format!("of {columns}×{rows}"))}</span>
            </div>
            <h2>{move || format!("Column {}, row {}, by kimg", follow.get()[0], follow.get()[1])}</h2>
            <div class="followed">{followed}</div>
        </section>
    }
}
