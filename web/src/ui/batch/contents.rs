//! What the Batch tab shows of a batch: a table of its tensors, a thumbnail of each example, how much is padding, and
//! its texts.

use leptos::prelude::*;
use patchlens_protocol::{BatchInfo, BatchJob, BatchRow, Catalogue, Fact, TensorInfo};
use patchlens_view::names::telling_part;
use patchlens_view::{count_text, per_cent, short_number, size_text};

use super::selection::{Selection, example_job};
use crate::state::App;
use crate::state::thumbnails::ThumbnailKey;
use crate::ui::thumbnail::{Thumbnail, ThumbnailState};
use crate::ui::widgets::{css_percentage, loading_state, rich_text};

/// The most rows of a batch that are shown.
const MAX_ROWS: usize = 64;
const MAX_WARNINGS: usize = 8;

/// So many characters of an id fit under the narrowest card, beside its row's number.
const CAPTION_CHARS: usize = 15;

const TENSOR_COLUMNS: [&str; 8] = ["name", "shape", "dtype", "min", "max", "mean", "std", "size"];

pub(super) fn batch_contents(
    app: App,
    catalogue: &Catalogue,
    job: &BatchJob,
    info: &BatchInfo,
    selection: Selection,
) -> impl IntoView + use<> {
    let rows = info.rows.iter().enumerate().take(MAX_ROWS);
    let cards = rows.map(|(index, &row)| example_card(app, catalogue, job, index, row, selection));
    view! {
        {tensors_section(info)}
        <section>
            <h2>"Examples"</h2>
            <div class="cards">{cards.collect_view()}</div>
        </section>
        {padding_section(info)}
        {texts_section(info)}
    }
}

fn tensors_section(info: &BatchInfo) -> impl IntoView + use<> {
    let total_bytes = info.tensors.iter().map(|tensor| tensor.size_bytes).sum();
    let summary = format!("{}, made in {:.0} ms", size_text(total_bytes), info.milliseconds);

    let mut warnings = info.warnings.clone();
    for tensor in info.tensors.iter().filter(|tensor| tensor.non_finite > 0) {
        warnings.push(format!("`{}` holds {} NaN or infinite values", tensor.name, count_text(tensor.non_finite)));
    }
    let warning = |text: &String| view! { <p class="warning">"▲ " {rich_text(text)}</p> };
    view! {
        <section>
            <h2>"Tensors" <span class="figure" data-milliseconds=info.milliseconds>{summary}</span></h2>
            <table>
                <thead>
                    <tr>{TENSOR_COLUMNS.map(|title| view! { <th scope="col">{title}</th> })}</tr>
                </thead>
                <tbody>{info.tensors.iter().map(tensor_row).collect_view()}</tbody>
            </table>
            {warnings.iter().take(MAX_WARNINGS).map(warning).collect_view()}
        </section>
    }
}

fn tensor_row(tensor: &TensorInfo) -> impl IntoView + use<> {
    let statistics = [tensor.min, tensor.max, tensor.mean, tensor.std];
    view! {
        <tr data-tensor=tensor.name.clone()>
            <th scope="row">{tensor.name.clone()}</th>
            <td>{tensor.shape.clone()}</td>
            <td>{tensor.dtype.name()}</td>
            {statistics.map(|value| view! { <td>{short_number(value)}</td> })}
            <td>{size_text(tensor.size_bytes)}</td>
        </tr>
    }
}

/// The example in the batch's row at `index`. A click selects it, and chooses its sample.
fn example_card(
    app: App,
    catalogue: &Catalogue,
    job: &BatchJob,
    index: usize,
    row: BatchRow,
    selection: Selection,
) -> impl IntoView + use<> {
    let sample = row.sample;
    let id = catalogue.ids.get(sample).cloned().unwrap_or_default();
    let key = Signal::stored(Some(ThumbnailKey::Example(example_job(app, job, row))));
    let thumbnail = ThumbnailState::default();
    let select = move |_| {
        selection.clicked_row.set(Some(index));
        app.choose_sample(sample);
    };
    view! {
        <button
            class="card"
            title=id
            data-state=move || loading_state(thumbnail.is_loading())
            aria-current=move || (selection.row.get() == index).to_string()
            on:click=select
        >
            <Thumbnail app key lane=index state=thumbnail />
            {thumbnail.letters()}
            <span class="figure">
                <b class="clipped">{telling_part(&catalogue.ids, sample, String::clone, CAPTION_CHARS)}</b>
                {format!("[{index}]")}
            </span>
        </button>
    }
}

/// The fraction of a tensor that is padding.
fn padding_share(tensor: &TensorInfo) -> f64 {
    1.0 - tensor.data_shares.iter().sum::<f64>() / tensor.data_shares.len().max(1) as f64
}

fn padding_section(info: &BatchInfo) -> Option<impl IntoView + use<>> {
    let padded: Vec<&TensorInfo> = info.tensors.iter().filter(|tensor| !tensor.data_shares.is_empty()).collect();
    if padded.is_empty() {
        return None;
    }
    let wasted_bytes: f64 = padded.iter().map(|tensor| padding_share(tensor) * tensor.size_bytes as f64).sum();
    Some(view! {
        <section>
            <h2>"Padding" <span class="figure">{format!("{} wasted", size_text(wasted_bytes as u64))}</span></h2>
            <ul class="paddings">{padded.into_iter().map(padding_meters).collect_view()}</ul>
        </section>
    })
}

/// A meter for each row of a padded tensor, which is filled as far as the row has data.
fn padding_meters(tensor: &TensorInfo) -> impl IntoView + use<> {
    let meter = |&share: &f64| view! { <span class="meter"><span style:width=css_percentage(share)></span></span> };
    view! {
        <li data-padded=tensor.name.clone()>
            <p>
                {tensor.name.clone()}
                <span class="figure">{format!("{} is padding", per_cent(padding_share(tensor)))}</span>
            </p>
            {tensor.data_shares.iter().take(MAX_ROWS).map(meter).collect_view()}
        </li>
    }
}

/// The outputs that are text, and the values of the tensors that have only a few.
fn texts_section(info: &BatchInfo) -> Option<impl IntoView + use<>> {
    let mut entries = Vec::new();
    for output in &info.texts {
        let shown = &output.values[..output.values.len().min(MAX_ROWS)];
        entries.push(Fact::new(&output.name, shown.join("\n")));
    }
    for tensor in &info.tensors {
        if let Some(values) = &tensor.values {
            entries.push(Fact::new(&tensor.name, values));
        }
    }
    if entries.is_empty() {
        return None;
    }
    let entry = |Fact { name, value }| view! { <dt>{name}</dt><dd>{value}</dd> };
    Some(view! {
        <section>
            <h2>"Text and small tensors"</h2>
            <dl class="texts">{entries.into_iter().map(entry).collect_view()}</dl>
        </section>
    })
}
