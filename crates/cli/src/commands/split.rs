//! `patchlens split`, which writes a table that puts each sample in a fold, or in a named share.

use std::io::{self, Write};
use std::str::FromStr;

use anyhow::Result;
use patchlens_analysis::split::Split;
use patchlens_dataset::abridged;
use patchlens_engine::Error;
use patchlens_engine::internal::SelectedSamples;
use patchlens_formats::table::csv_text;

use super::output_file::OutputFile;
use super::source::SourceArguments;
use crate::report::{self, counted};

/// The column that layouts give to samples which belong together, such as a patient's.
const GROUP_COLUMN: &str = "group";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// Make this many folds of equal size, numbered from 0 in the column `fold`
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..))]
    folds: u16,
    /// Make these shares instead, in the column `split`, such as train=0.8,val=0.1,test=0.1
    #[arg(long, value_name = "NAME=SHARE", value_delimiter = ',', conflicts_with = "folds")]
    shares: Vec<Share>,
    /// Keep the samples with one value of this column together [default: group, if there is such a column]
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// Spread each value of this column evenly
    #[arg(long, value_name = "COLUMN")]
    stratify: Vec<String>,
    /// Another seed gives another split
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: OutputFile,
}

#[derive(Clone)]
struct Share {
    name: String,
    size: f64,
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, size) = text.split_once('=').ok_or("give each share a name, as in train=0.8,test=0.2")?;
        match size.trim().trim_end_matches('%').parse::<f64>() {
            Ok(size) if size > 0.0 && size.is_finite() && !name.trim().is_empty() => {
                Ok(Self { name: name.trim().into(), size })
            }
            _ => Err("a share has a name and a number above 0, as in train=0.8"),
        }
    }
}

impl Arguments {
    /// The folds, or else the shares, which must sum to the whole.
    fn parts(&self) -> Result<Vec<Share>, Error> {
        if self.shares.is_empty() {
            return Ok((0..self.folds).map(|fold| Share { name: fold.to_string(), size: 1.0 }).collect());
        }
        let sum: f64 = self.shares.iter().map(|share| share.size).sum();
        // Three shares of 0.33 pass.
        if [1.0, 100.0].iter().all(|whole| (sum / whole - 1.0).abs() > 0.015) {
            return Err(Error::request(format!("--shares must sum to 1 or to 100, not to {sum:.3}")));
        }
        Ok(self.shares.clone())
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let parts = arguments.parts()?;
    arguments.output.check()?;
    let SelectedSamples { opened, samples } = arguments.source.open_whole()?;
    let dataset = opened.dataset();
    let mut group = arguments.group.clone();
    if group.is_none() && dataset.schema().column(GROUP_COLUMN).is_some() {
        report::note(format_args!("keeping the samples of each `{GROUP_COLUMN}` together"));
        group = Some(GROUP_COLUMN.into());
    }
    let shares = parts.iter().map(|part| part.size).collect();
    let split = Split { shares, group, stratify: arguments.stratify.clone(), seed: arguments.seed };
    let assigned = split.assign(dataset, &samples)?;

    let column = if arguments.shares.is_empty() { "fold" } else { "split" };
    let mut rows = vec![vec!["id".to_owned(), column.to_owned()]];
    let mut sizes = vec![0; parts.len()];
    for (&sample, part) in samples.iter().zip(assigned) {
        rows.push(vec![dataset.entry(sample)?.id, parts[part].name.clone()]);
        sizes[part] += 1;
    }
    let text = csv_text(rows);
    let Some(path) = arguments.output.path() else { return Ok(io::stdout().write_all(text.as_bytes())?) };
    arguments.output.write(&text)?;
    let sizes = abridged(parts.iter().zip(sizes).map(|(part, size)| format!("{} ({size})", part.name)));
    let samples = counted(samples.len() as u64, "sample");
    Ok(writeln!(io::stdout(), "Wrote the `{column}` of {samples} to {}: {sizes}.", path.display())?)
}
