//! `patchlens score`, which compares predicted masks with the true ones, and prints the means of their scores.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use patchlens_analysis::score::{Metrics, SampleScores, Scores, Scoring, Target};
use patchlens_dataset::{Meaning, column_cells, natural_order};
use patchlens_engine::internal::SelectedSamples;
use patchlens_formats::table::csv_text;
use serde_json::json;
use tabwriter::TabWriter;

use super::output_file::OutputFile;
use super::source::SourceArguments;
use crate::progress;
use crate::report::{self, counted, printable};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// The field of true labels [default: the dataset's first]
    #[arg(long, value_name = "FIELD")]
    truth: Option<String>,
    /// The field of predicted labels [default: the first that --with adds]
    #[arg(long, value_name = "FIELD")]
    prediction: Option<String>,
    /// How far apart the surfaces may be for the surface Dice, in millimetres, or in voxels where there is no spacing
    #[arg(long, value_name = "MM", default_value_t = 1.0)]
    tolerance: f64,
    /// Also give the means for each value of this column
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Print the means as JSON; --output writes each sample's scores as CSV
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: OutputFile,
}

/// Some samples whose scores are averaged.
struct Group<'a> {
    /// Their value in the column of `--by`. This is `None` for all the samples.
    value: Option<&'a str>,
    samples: Vec<&'a SampleScores>,
}

/// One line of the summary.
struct Mean<'a> {
    value: Option<&'a str>,
    /// This is `None` for the mean of each sample's own mean.
    target: Option<&'a Target>,
    /// How many samples have a score to average.
    count: usize,
    metrics: Option<Metrics>,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    arguments.output.check()?;
    let SelectedSamples { opened, samples } = arguments.source.open_whole()?;
    let dataset = opened.dataset();
    let scoring =
        Scoring::new(dataset, arguments.truth.as_deref(), arguments.prediction.as_deref(), arguments.tolerance)?;
    let cells = arguments.by.as_ref().map(|column| column_cells(dataset, &samples, column)).transpose()?;
    let values_by_sample = BTreeMap::from_iter(samples.iter().copied().zip(cells.unwrap_or_default()));

    let bar = progress::bar("scoring", samples.len() as u64, "{human_pos}/{human_len} samples");
    let scores = scoring.run(dataset, &samples, || bar.inc(1))?;
    drop(bar);
    report::notes(&scores.notes);
    arguments.output.write(&csv_text(table(&scores)))?;

    let groups = groups(&scores, &values_by_sample);
    let means = Vec::from_iter(groups.iter().flat_map(|group| group.means(&scores)));
    if arguments.json {
        return Ok(print_json(&scores, &means, arguments.tolerance)?);
    }
    Ok(print_text(&scores, &means, scoring.truth(dataset), &arguments)?)
}

/// A header, and a row for each sample: its means, and then the scores of each target.
fn table(scores: &Scores) -> Vec<Vec<String>> {
    let mut header = vec!["id".to_owned()];
    header.extend(Metrics::NAMES.map(String::from));
    header.extend(scores.targets.iter().flat_map(|target| Metrics::NAMES.map(|name| format!("{name}_{target}"))));
    let mut rows = vec![header];
    for sample in &scores.samples {
        let of_targets = scores.targets.iter().map(|target| sample.by_target.get(target).copied());
        let cells = std::iter::once(sample.mean()).chain(of_targets).flat_map(|metrics| metric_cells(metrics, 6));
        rows.push(std::iter::once(sample.id.clone()).chain(cells).collect());
    }
    rows
}

fn metric_cells(metrics: Option<Metrics>, decimals: usize) -> [String; 4] {
    metrics.map(|metrics| metrics.values().map(|value| format!("{value:.decimals$}"))).unwrap_or_default()
}

/// All the samples, and then those of each value.
fn groups<'a>(scores: &'a Scores, values_by_sample: &'a BTreeMap<usize, String>) -> Vec<Group<'a>> {
    let mut by_value: BTreeMap<&str, Vec<&SampleScores>> = BTreeMap::new();
    for sample in &scores.samples {
        if let Some(value) = values_by_sample.get(&sample.sample) {
            by_value.entry(value).or_default().push(sample);
        }
    }
    let mut by_value = Vec::from_iter(by_value);
    by_value.sort_by(|(value, _), (other, _)| natural_order(value, other));
    let mut groups = vec![Group { value: None, samples: scores.samples.iter().collect() }];
    groups.extend(by_value.into_iter().map(|(value, samples)| Group { value: Some(value), samples }));
    groups
}

impl<'a> Group<'a> {
    /// The mean of each target, and then that of all.
    fn means(&self, scores: &'a Scores) -> Vec<Mean<'a>> {
        let mean = |target: Option<&'a Target>| {
            let of_sample = |sample: &&SampleScores| match target {
                Some(target) => sample.by_target.get(target).copied(),
                None => sample.mean(),
            };
            let scored = Vec::from_iter(self.samples.iter().filter_map(of_sample));
            Mean { value: self.value, target, count: scored.len(), metrics: Metrics::mean(scored) }
        };
        scores.targets.iter().map(Some).chain([None]).map(mean).collect()
    }
}

fn print_json(scores: &Scores, means: &[Mean], tolerance: f64) -> io::Result<()> {
    let mut json =
        json!({ "samples": scores.samples.len(), "unit": scores.unit, "tolerance": tolerance, "notes": scores.notes });
    for mean in means {
        let of_group = match mean.value {
            Some(value) => &mut json["by"][value],
            None => &mut json,
        };
        let entry = match mean.target {
            Some(target) => &mut of_group["classes"][target.to_string()],
            None => &mut of_group["mean"],
        };
        *entry = json!(mean.metrics);
        entry["samples"] = mean.count.into();
    }
    writeln!(io::stdout().lock(), "{json:#}")
}

fn print_text(scores: &Scores, means: &[Mean], truth: &Meaning, arguments: &Arguments) -> io::Result<()> {
    let mut out = TabWriter::new(io::stdout().lock());
    let first_cell = |text: &str| if arguments.by.is_some() { printable(text) + "\t" } else { String::new() };
    let title = first_cell(arguments.by.as_deref().unwrap_or_default());
    writeln!(out, "{title}class\tsamples\t{}", Metrics::NAMES.join("\t"))?;
    for Mean { value, target, count, metrics } in means {
        let class = match target {
            Some(Target::Class(id)) => truth.class_name(*id).map_or(id.to_string(), |name| format!("{id} ({name})")),
            Some(Target::Region(name)) => name.clone(),
            None => "mean".into(),
        };
        let group = first_cell(value.unwrap_or("all"));
        writeln!(out, "{group}{}\t{count}\t{}", printable(class), metric_cells(*metrics, 4).join("\t"))?;
    }
    writeln!(out, "Distances are in {}, and the surface Dice allows {}.", scores.unit, arguments.tolerance)?;
    if let Some(path) = arguments.output.path() {
        writeln!(out, "Wrote the scores of {} to {}.", counted(scores.samples.len() as u64, "sample"), path.display())?;
    }
    out.flush()
}
