//! `patchlens stats`, which reads every value of some samples and prints the figures by which a pipeline is set up.

use std::io::{self, Write};

use anyhow::Result;
use patchlens_analysis::stats::{ByAxis, FieldStats, Stats};
use patchlens_engine::internal::SelectedSamples;

use super::output_file::OutputFile;
use super::source::SourceArguments;
use crate::progress;
use crate::report::{self, counted, printable};

/// The text lists this many channels or classes. The JSON has them all.
const MAX_LISTED: usize = 32;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// Print JSON, which is also what --output writes
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: OutputFile,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    arguments.output.check()?;
    let SelectedSamples { opened, samples } = arguments.source.open_whole()?;
    let bar = progress::bar("reading", samples.len() as u64, "{human_pos}/{human_len} samples");
    let stats = Stats::of(opened.dataset(), &samples, || bar.inc(1))?;
    drop(bar);

    report::notes(&stats.notes);
    let json = serde_json::to_string_pretty(&stats)? + "\n";
    arguments.output.write(&json)?;
    let mut out = io::stdout().lock();
    if arguments.json {
        out.write_all(json.as_bytes())?;
    } else if arguments.output.path().is_none() {
        writeln!(out, "{}: {}", opened.dataset().name(), counted(samples.len() as u64, "sample"))?;
        for (name, field) in &stats.fields {
            writeln!(out, "{}, in {}", printable(name), counted(field.samples as u64, "sample"))?;
            for line in field_lines(field) {
                writeln!(out, "  {}", printable(line))?;
            }
        }
    }
    Ok(())
}

fn field_lines(field: &FieldStats) -> Vec<String> {
    let mut lines = vec![format!("shape {}", lengths_text(&field.shapes, ""))];
    if let Some(spacings) = &field.spacings {
        let unit = field.unit.as_ref().map(|unit| format!(", {unit}")).unwrap_or_default();
        lines.push(format!("spacing {}", lengths_text(spacings, &unit)));
    }
    let mut add = |label: &str, figures: &[Option<f64>]| {
        let texts = figures.iter().map(|figure| figure.map_or("none".into(), number_text));
        lines.push(format!("{label}: {}", shortened(texts.collect()).join(", ")));
    };
    if let Some(values) = &field.values {
        add("mean", &values.mean);
        add("std", &values.std);
        add("min", &values.min);
        add("max", &values.max);
    }
    if let Some(foreground) = &field.foreground {
        add("foreground mean", &foreground.values.mean);
        add("foreground std", &foreground.values.std);
        add("foreground p0.5", &foreground.low_percentile);
        add("foreground median", &foreground.median);
        add("foreground p99.5", &foreground.high_percentile);
    }
    let classes = field.classes.iter().flatten().map(|class| {
        let name = class.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let percent = number_text(100.0 * class.share);
        format!("class {}{name}: {percent}% of the voxels, in {}", class.id, counted(class.samples, "sample"))
    });
    lines.extend(shortened(classes.collect()));
    lines
}

fn shortened(mut items: Vec<String>) -> Vec<String> {
    if items.len() > MAX_LISTED {
        let rest = items.split_off(MAX_LISTED);
        items.push(format!("and {} more, which --json lists", rest.len()));
    }
    items
}

/// Such as `(xy): median 512 × 512, from 256 × 256 to 640 × 640`.
fn lengths_text(lengths: &ByAxis, unit: &str) -> String {
    let [min, median, max] = [&lengths.min, &lengths.median, &lengths.max]
        .map(|lengths| Vec::from_iter(lengths.iter().copied().map(number_text)).join(" × "));
    let figures = if min == max { median } else { format!("median {median}, from {min} to {max}") };
    format!("({}{unit}): {figures}", lengths.axes)
}

/// A number to six significant digits.
fn number_text(number: f64) -> String {
    format!("{number:.5e}").parse().unwrap_or(number).to_string()
}
