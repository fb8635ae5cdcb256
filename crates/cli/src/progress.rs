//! Shows how far a long job is: as a bar on a terminal, and as a line now and then in a log.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use patchlens_engine::internal::{Note, PackObserver};
use patchlens_pack::{Progress, Stage};

use crate::report;

/// If the output is a log rather than a terminal, a stage's first line is printed after this long. Each later line
/// waits as long as the stage has run so far, so the intervals double, up to `MAX_LOG_INTERVAL`.
const FIRST_LOG_DELAY: Duration = Duration::from_secs(5);
const MAX_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// A bar that is drawn only on a terminal, and disappears when it is dropped. `counts_template` is an indicatif
/// template for the numbers to the right of the bar, such as `{pos}/{len}`.
pub(crate) fn bar(activity: &'static str, total: u64, counts_template: &str) -> ProgressBar {
    let template = format!("{{msg}} {{wide_bar}} {counts_template}, {{eta}} left");
    let style = ProgressStyle::with_template(&template).expect("a valid template");
    ProgressBar::new(total).with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear)
}

/// Shows the progress of packing or checking, one stage at a time.
#[derive(Default)]
pub(crate) struct StageBars {
    current: Mutex<Option<StageBar>>,
}

struct StageBar {
    stage: Stage,
    bar: ProgressBar,
    /// When the next line is to be printed, if the output is a log.
    next_line_at: Instant,
}

impl Progress for StageBars {
    fn begin(&self, stage: Stage, total: u64) {
        // Surveying counts samples or files. The other stages count bytes.
        let bytes = "{decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}";
        let bar = match stage {
            Stage::Surveying => bar("surveying", total, "{human_pos}/{human_len}"),
            Stage::Packing => bar("packing", total, bytes),
            Stage::Verifying => bar("verifying", total, bytes),
            Stage::Comparing => bar("comparing", total, bytes),
        };
        let next_line_at = Instant::now() + FIRST_LOG_DELAY;
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = Some(StageBar { stage, bar, next_line_at });
    }

    fn advance(&self, amount: u64) {
        if let Some(current) = &mut *self.current.lock().unwrap_or_else(PoisonError::into_inner) {
            current.advance(amount);
        }
    }
}

impl PackObserver for StageBars {
    fn note(&self, note: Note) {
        report::say(note);
    }

    fn begin_download(&self, total_bytes: u64) -> Box<dyn Fn(u64)> {
        let bar = bar("downloading", total_bytes, "{decimal_bytes}/{decimal_total_bytes}");
        Box::new(move |size_bytes| bar.inc(size_bytes))
    }
}

impl StageBar {
    fn advance(&mut self, amount: u64) {
        self.bar.inc(amount);
        if self.bar.is_hidden() && Instant::now() >= self.next_line_at {
            self.next_line_at = Instant::now() + self.bar.elapsed().min(MAX_LOG_INTERVAL);
            report::say(self.log_line());
        }
    }

    fn log_line(&self) -> String {
        let in_units = |amount: u64| match self.stage {
            Stage::Surveying => HumanCount(amount).to_string(),
            _ => DecimalBytes(amount).to_string(),
        };
        let done = in_units(self.bar.position());
        let total = in_units(self.bar.length().unwrap_or(0));
        let rate = in_units(self.bar.per_sec() as u64);
        format!("{}: {done} of {total}, {rate}/s, {} left", self.bar.message(), HumanDuration(self.bar.eta()))
    }
}
