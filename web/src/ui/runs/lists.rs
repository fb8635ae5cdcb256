//! The table of runs, the tree of resumes, and what is said of the chosen ones.

use leptos::prelude::*;
use patchlens_protocol::{Reply, Request, RunInfo, TrainingSet};
use patchlens_view::link::{Tab, View};
use patchlens_view::runs::{self, COLUMNS, differences, sorted};
use patchlens_view::{count_text, counted};

use super::Board;
use crate::answers::answers;
use crate::ui::copy_button;
use crate::workers::{FILES, ask};

/// A longer chain of resumes is indented no further.
const MAX_INDENT: usize = 6;

fn swatch(board: Board, number: usize) -> impl IntoView {
    view! { <span class="swatch" style:background=move || board.colour(number)></span> }
}

pub(super) fn table(board: Board) -> impl IntoView {
    let order = Memo::new(move |_| {
        Some(board.view.read().order.clone()).filter(|order| !order.is_empty()).unwrap_or(COLUMNS[0].into())
    });
    let title = move |name: &'static str| {
        let direction = move || {
            order.with(|order| {
                (order.trim_start_matches('-') == name)
                    .then(|| if order == name { ("ascending", " ↑") } else { ("descending", " ↓") })
            })
        };
        let resort = move |_| {
            let next = if order.get_untracked() == name { format!("-{name}") } else { name.into() };
            board.change(|view| view.order = next);
        };
        view! { <th scope="col" aria-sort=move || direction().map(|(word, _)| word)><button class="plain" on:click=resort>{name}{move || direction().map(|(_, sign)| sign)}</button></th> }
    };
    let row = move |number: usize| {
        let [(name, _), others @ ..] = board.runs.read()[number].cells();
        view! {
            <tr class:focus=move || board.focus.get() == Some(number) on:click=move |_| board.show(number, None)>
                <th scope="row"><button class="plain clipped" title=name.clone()>{swatch(board, number)}{name.clone()}</button></th>
                {others.map(|(text, _)| view! { <td>{text}</td> })}
            </tr>
        }
    };
    view! {
        <section>
            <h2>{move || counted(board.runs.read().len(), "run")}<button class="plain" title="Look for new runs and snapshots" on:click=move |_| board.app.retry()>"Refresh"</button></h2>
            <div class="ledger"><table><thead><tr>{COLUMNS.map(title)}</tr></thead><tbody>{move || sorted(&board.runs.read(), &order.read()).into_iter().map(row).collect_view()}</tbody></table></div>
        </section>
    }
}

pub(super) fn tree(board: Board) -> impl IntoView {
    let line = move |(number, depth): (usize, usize)| {
        let RunInfo { name, parent, .. } = board.run(number);
        let from = parent
            .map(|(parent, iteration)| format!("from {} at {} kimg", board.run(parent).nr, count_text(iteration)));
        view! {
            <li style:padding-left=format!("{}px", 12 * depth.min(MAX_INDENT))>
                <label title=name.clone()>
                    <input type="checkbox" style:accent-color=move || board.colour(number) prop:checked=move || board.chosen.read().contains(&number)
                        on:change=move |_| board.change(|view| view.toggle(&board.runs.read_untracked(), number)) />
                    <span class="clipped">{name.clone()}</span><span class="figure clipped">{from}</span>
                </label>
            </li>
        }
    };
    let choose = move |all: bool| {
        board.change(|view| {
            view.chosen =
                Some(board.runs.read_untracked().iter().filter(|_| all).map(|run| run.folder.clone()).collect())
        })
    };
    view! {
        <section class="samples">
            <h2><span class="spacer">"Resumes"</span><button class="plain" on:click=move |_| choose(true)>"All"</button><button class="plain" on:click=move |_| choose(false)>"None"</button></h2>
            <ul class="rows resumes">{move || runs::tree(&board.runs.read()).into_iter().map(line).collect_view()}</ul>
        </section>
    }
}

pub(super) fn notes(board: Board, general: Signal<Vec<String>>) -> impl IntoView {
    move || {
        let runs = (0..board.runs.read().len())
            .filter(|number| board.chosen.read().contains(number) || board.focus.get() == Some(*number))
            .map(|number| board.run(number));
        let notes = Vec::from_iter(
            runs.flat_map(|run| Vec::from_iter(run.notes.iter().map(|note| format!("{}: {note}", run.nr))))
                .chain(general.get()),
        );
        (!notes.is_empty()).then(|| view! { <section class="notes"><h2>"Notes"</h2><ul>{notes.into_iter().map(|note| view! { <li>{note}</li> }).collect_view()}</ul></section> })
    }
}

pub(super) fn training_set(board: Board) -> impl IntoView {
    let app = board.app;
    let found = answers(
        app.opening,
        move || Some((board.run(board.focus.get()?).folder, app.retries.get())),
        async move |(folder, _)| {
            ask!(app.workers(), FILES, Request::TrainingSet(folder), (Reply::TrainingSet(set), _) => set)
                .unwrap_or(TrainingSet::Unknown)
        },
    );
    let open = move |key: String| {
        app.view.update(|view| {
            *view = View {
                source: view.source.take(),
                tier: view.tier,
                runs: view.runs.clone(),
                within: Some(key),
                tab: Some(Tab::Gallery),
                ..View::default()
            }
        })
    };
    let content = move || {
        Some(match found.get()? {
            TrainingSet::Within(key) => {
                let label = format!("Open {} in the gallery", key.trim_end_matches('/'));
                view! { <button class="link" on:click=move |_| open(key.clone())>{label}</button> }.into_any()
            }
            TrainingSet::Elsewhere(command) => view! {
                <p class="muted">"It is not within this source. This opens it: "<span class="said"><code>{command.clone()}</code></span></p>
                {copy_button("link", "Copy the command", move || command.clone())}
            }.into_any(),
            TrainingSet::Unknown => view! { <p class="muted">"Its options name none."</p> }.into_any(),
        })
    };
    view! { <section id="training-set"><h2><span class="clipped">{move || board.focus.get().map(|number| format!("Training set of {}", board.run(number).nr))}</span></h2>{content}</section> }
}

pub(super) fn options(board: Board) -> impl IntoView {
    move || {
        let (runs, chosen) = (board.runs.get(), board.chosen.get());
        let rows = differences(&Vec::from_iter(chosen.iter().filter_map(|&number| runs.get(number))));
        let value = |(&number, value): (&usize, Option<String>)| view! { <dd>{swatch(board, number)}<span class="muted">{runs[number].nr.clone()}</span><span>{value.unwrap_or("not set".into())}</span></dd> };
        let is_empty = rows.is_empty();
        view! {
            <section>
                <h2>{if chosen.len() == 1 { "Options" } else { "Options that differ" }}</h2>
                <dl class="options">{rows.into_iter().map(|(name, values)| view! { <div><dt>{name}</dt>{chosen.iter().zip(values).map(value).collect_view()}</div> }).collect_view()}</dl>
                {is_empty.then(|| view! { <p class="muted">"None."</p> })}
            </section>
        }
    }
}
