//! How far a long job is: a bar on a terminal, and a line now and then in a log.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use patchlens_pack::{Progress, Stage};

use crate::report;

/// A log gets its first line after this long, and then ever fewer.
const FIRST_LINE: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// A bar that is drawn only on a terminal, and goes when it is dropped. `figures` is an indicatif template.
pub(crate) fn bar(doing: &'static str, total: u64, figures: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {figures}, {{eta}} left"))
        .expect("a valid template");
    ProgressBar::new(total).with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear)
}

/// Shows one stage at a time.
#[derive(Default)]
pub(crate) struct Stages(Mutex<Option<(Stage, ProgressBar, Instant)>>);

impl Progress for Stages {
    fn begin(&self, stage: Stage, total: u64) {
        let bytes = "{decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}";
        let bar = match stage {
            Stage::Surveying => bar("surveying", total, "{human_pos}/{human_len}"),
            Stage::Packing => bar("packing", total, bytes),
            Stage::Verifying => bar("verifying", total, bytes),
            Stage::Comparing => bar("comparing", total, bytes),
        };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((stage, bar, Instant::now() + FIRST_LINE));
    }

    fn advance(&self, amount: u64) {
        let Some((stage, bar, due)) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) else { return };
        bar.inc(amount);
        if bar.is_hidden() && Instant::now() >= *due {
            *due = Instant::now() + bar.elapsed().min(LONGEST_SILENCE);
            let [done, total, rate] =
                [bar.position(), bar.length().unwrap_or(0), bar.per_sec() as u64].map(|count| match stage {
                    Stage::Surveying => HumanCount(count).to_string(),
                    _ => DecimalBytes(count).to_string(),
                });
            report::say(&format!("{}: {done} of {total}, {rate}/s, {} left", bar.message(), HumanDuration(bar.eta())));
        }
    }
}
