//! Summarises many random draws of a recipe, for the page's sampler panel. It reports empty patches, classes that are
//! missed, and values that are clipped.

use std::collections::BTreeMap;

use patchlens_protocol::DrawSummary;

use crate::text::per_cent;

/// A class is rarely sampled if it is in less than this fraction of the patches.
const RARE_SHARE: f64 = 0.05;

/// More than this fraction of empty patches, clipped values, or repeated or padded tiles, is worth a warning.
const NOTABLE_SHARE: f64 = 0.05;

/// One line of the sampler's report.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub text: String,
    /// A percentage.
    pub figure: String,
    pub is_warning: bool,
}

impl Remark {
    fn warning(text: String, share: f64) -> Self {
        Self { text, figure: per_cent(share), is_warning: true }
    }

    /// A remark that is a warning only if `share` exceeds [`NOTABLE_SHARE`].
    fn measure(text: impl Into<String>, share: f64) -> Self {
        Self { text: text.into(), figure: per_cent(share), is_warning: share > NOTABLE_SHARE }
    }
}

/// All that there is to say about `draws`. `classes` are the names of those that could have been drawn.
pub fn remarks(draws: &[DrawSummary], classes: &[String]) -> Vec<Remark> {
    [label_remarks(draws, classes), clipping_remarks(draws), tile_remarks(draws)].concat()
}

fn label_remarks(draws: &[DrawSummary], classes: &[String]) -> Vec<Remark> {
    let classes_of_draws = Vec::from_iter(draws.iter().filter_map(|draw| draw.classes.as_ref()));
    if classes_of_draws.is_empty() {
        return Vec::new();
    }
    let labelled_count = classes_of_draws.len() as f64;
    let empty_count = draws.iter().filter(|draw| draw.has_empty_labels).count();
    let mut remarks = vec![Remark::measure("Empty patches", empty_count as f64 / labelled_count)];

    // With so few draws, even a single patch is more than `RARE_SHARE` of them, so no class can be called rare.
    if RARE_SHARE * labelled_count < 1.0 {
        return remarks;
    }
    let mut never_sampled = Vec::new();
    let mut rarely_sampled = Vec::new();
    for class in classes {
        let count = classes_of_draws.iter().filter(|drawn| drawn.contains(class)).count();
        let share = count as f64 / labelled_count;
        if count == 0 {
            never_sampled.push(format!("“{class}”"));
        } else if share < RARE_SHARE {
            rarely_sampled.push(Remark::warning(format!("Rarely sampled: “{class}”"), share));
        }
    }
    if !never_sampled.is_empty() {
        remarks.push(Remark::warning(format!("Never sampled: {}", never_sampled.join(", ")), 0.0));
    }
    remarks.extend(rarely_sampled);
    remarks
}

/// For each step that clips, the mean fraction of the values that it changes.
fn clipping_remarks(draws: &[DrawSummary]) -> Vec<Remark> {
    let mut share_by_step = BTreeMap::<usize, f64>::new();
    for draw in draws {
        for clipped in &draw.clipped {
            *share_by_step.entry(clipped.step).or_default() += clipped.share / draws.len() as f64;
        }
    }
    let remark = |(step, share)| Remark::measure(format!("Values that step {step} clips"), share);
    share_by_step.into_iter().map(remark).collect()
}

fn tile_remarks(draws: &[DrawSummary]) -> Vec<Remark> {
    let total: usize = draws.iter().map(|draw| draw.tiles.total).sum();
    if total == 0 {
        return Vec::new();
    }
    let repeated: usize = draws.iter().map(|draw| draw.tiles.repeated).sum();
    let padded: usize = draws.iter().map(|draw| draw.tiles.padded).sum();
    vec![
        Remark::measure("Tiles that are exact repeats", repeated as f64 / total as f64),
        Remark::measure("Tiles that are padded", padded as f64 / total as f64),
    ]
}

#[test]
fn draws_are_counted() {
    let draw = |number: usize| DrawSummary {
        classes: Some(vec!["a".into()]),
        has_empty_labels: number.is_multiple_of(2),
        clipped: vec![patchlens_protocol::ClippedShare { step: 3, share: 0.02 }],
        ..DrawSummary::default()
    };
    let draws = Vec::from_iter((0..20).map(draw));
    let remarks = remarks(&draws, &["a".into(), "b".into()]);
    let lines = remarks.iter().map(|remark| format!("{} {} {}", remark.text, remark.figure, remark.is_warning));
    assert_eq!(
        Vec::from_iter(lines),
        ["Empty patches 50% true", "Never sampled: “b” 0% true", "Values that step 3 clips 2.0% false"]
    );
}
