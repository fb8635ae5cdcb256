//! Summarises many random draws of a recipe, for the page's sampler panel. It reports empty patches, classes that are
//! missed, and values that are clipped.

use std::collections::{BTreeMap, HashMap, HashSet};

use patchlens_protocol::{DrawSummary, DrawnLabels, SampleClasses};

use crate::text::{count_text, counted, per_cent};

/// A class is rarely sampled if it is in less than this fraction of the patches.
const RARE_SHARE: f64 = 0.05;

/// With fewer draws, even a single patch is more than [`RARE_SHARE`] of them, so no class can be called rare.
const MIN_DRAWS: usize = 20;

/// More rare classes than this share one line.
const MAX_RARE_LINES: usize = 4;

/// More than this fraction of empty patches, clipped values, or repeated or padded tiles, is worth a warning.
const NOTABLE_SHARE: f64 = 0.05;

/// One line of the sampler's report.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub text: String,
    /// A percentage, or nothing.
    pub figure: String,
    pub is_warning: bool,
}

impl Remark {
    fn warning(text: String, share: f64) -> Self {
        Self { text, figure: per_cent(share), is_warning: true }
    }

    /// A remark on what could not be judged.
    fn note(text: String) -> Self {
        Self { text, figure: String::new(), is_warning: false }
    }

    /// A remark that is a warning only if `share` exceeds [`NOTABLE_SHARE`].
    fn measure(text: impl Into<String>, share: f64) -> Self {
        Self { text: text.into(), figure: per_cent(share), is_warning: share > NOTABLE_SHARE }
    }
}

/// Which samples the draws come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    OneSample,
    /// Each of so many samples has its turn before any has a second.
    AllSamples(usize),
}

/// All that there is to say about `draws`.
pub fn remarks(draws: &[DrawSummary], scope: Scope) -> Vec<Remark> {
    [emptiness_remarks(draws), label_remarks(draws, scope), clipping_remarks(draws), tile_remarks(draws)].concat()
}

fn emptiness_remarks(draws: &[DrawSummary]) -> Vec<Remark> {
    let are_empty = Vec::from_iter(draws.iter().filter_map(|draw| draw.has_empty_labels));
    if are_empty.is_empty() {
        return Vec::new();
    }
    let empty_count = are_empty.iter().filter(|&&is_empty| is_empty).count();
    vec![Remark::measure("Empty patches", empty_count as f64 / are_empty.len() as f64)]
}

fn label_remarks(draws: &[DrawSummary], scope: Scope) -> Vec<Remark> {
    let mut draws_by_field = BTreeMap::<&str, Vec<&DrawnLabels>>::new();
    for labels in draws.iter().flat_map(|draw| &draw.labels) {
        draws_by_field.entry(&labels.field).or_default().push(labels);
    }
    let mut remarks = Vec::new();
    for (field, drawn) in &draws_by_field {
        let in_field = if draws_by_field.len() > 1 { format!(" in {field}") } else { String::new() };
        match obstacle(drawn) {
            Some(obstacle) => remarks.push(Remark::note(format!("Classes{in_field} are not judged: {obstacle}"))),
            None => remarks.extend(class_remarks(drawn, scope, &in_field)),
        }
    }
    if let Scope::AllSamples(count) = scope
        && draws.len() < count
        && !draws_by_field.is_empty()
    {
        let left = counted(count - draws.len(), "sample");
        remarks.push(Remark::note(format!("Not drawn yet, and so not searched for classes: {left}")));
    }
    remarks
}

/// Why the classes of one field cannot be judged from its draws, if they cannot.
fn obstacle(drawn: &[&DrawnLabels]) -> Option<String> {
    let has_sample = |kind: SampleClasses| drawn.iter().any(|labels| labels.of_sample.as_ref() == Some(&kind));
    if drawn.iter().any(|labels| labels.classes.is_none()) {
        Some("they have no ids, or cannot be followed through the steps".into())
    } else if has_sample(SampleClasses::Instances) {
        Some("so many ids without names are taken for instances".into())
    } else if has_sample(SampleClasses::TooLargeToSearch) {
        Some("the labels are too large to search until they are packed".into())
    } else if drawn.len() < MIN_DRAWS {
        Some(format!("that takes {MIN_DRAWS} draws"))
    } else {
        None
    }
}

/// The classes of one field that its draws miss, or nearly miss. `in_field` names the field if there are several.
fn class_remarks(drawn: &[&DrawnLabels], scope: Scope, in_field: &str) -> Vec<Remark> {
    let mut counts = HashMap::<&String, usize>::new();
    for class in drawn.iter().flat_map(|labels| labels.classes.iter().flatten()) {
        *counts.entry(class).or_default() += 1;
    }
    let share_of = |class: &String| counts.get(class).map_or(0.0, |&count| count as f64 / drawn.len() as f64);

    let mut seen = HashSet::new();
    let mut present = Vec::new();
    for labels in drawn {
        let Some(SampleClasses::Known(classes)) = &labels.of_sample else { continue };
        for class in classes {
            if seen.insert(class) {
                present.push(class);
            }
        }
    }
    let line = |title: &str, items: Vec<String>| match items.len() {
        1 => format!("{title}{in_field}: {}", items[0]),
        count => format!("{title}{in_field}, {} of {} classes: {}", count_text(count), present.len(), items.join(", ")),
    };
    let quoted = |class: &&String| format!("“{class}”");

    let mut remarks = Vec::new();
    let never = Vec::from_iter(present.iter().filter(|class| share_of(class) == 0.0).map(quoted));
    if !never.is_empty() {
        remarks.push(Remark::warning(line("Never sampled", never), 0.0));
    }
    let rare = Vec::from_iter(present.iter().filter(|class| share_of(class) > 0.0 && share_of(class) < RARE_SHARE));
    if rare.len() > MAX_RARE_LINES {
        let text = line("Rarely sampled", rare.into_iter().map(quoted).collect());
        remarks.push(Remark { text, figure: format!("<{}", per_cent(RARE_SHARE)), is_warning: true });
    } else {
        let remark = |class: &&String| Remark::warning(line("Rarely sampled", vec![quoted(class)]), share_of(class));
        remarks.extend(rare.into_iter().map(remark));
    }

    let declared = drawn.iter().map(|labels| &labels.declared).find(|declared| !declared.is_empty());
    let is_absent = |class: &&String| !seen.contains(class) && !counts.contains_key(class);
    let absent = Vec::from_iter(declared.into_iter().flatten().filter(is_absent).map(|class| quoted(&class)));
    if scope != Scope::OneSample && !absent.is_empty() {
        remarks.push(Remark::warning(format!("In no drawn sample{in_field}: {}", absent.join(", ")), 0.0));
    }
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
        labels: vec![DrawnLabels {
            field: "mask".into(),
            classes: Some(vec!["a".into()]),
            of_sample: (number == 0).then(|| SampleClasses::Known(vec!["a".into(), "b".into()])),
            declared: vec!["a".into(), "b".into(), "c".into()],
        }],
        has_empty_labels: Some(number.is_multiple_of(2)),
        clipped: vec![patchlens_protocol::ClippedShare { step: 3, share: 0.02 }],
        ..DrawSummary::default()
    };
    let draws = Vec::from_iter((0..20).map(draw));
    let remarks = remarks(&draws, Scope::OneSample);
    let lines = remarks.iter().map(|remark| format!("{} {} {}", remark.text, remark.figure, remark.is_warning));
    assert_eq!(
        Vec::from_iter(lines),
        ["Empty patches 50% true", "Never sampled: “b” 0% true", "Values that step 3 clips 2.0% false"]
    );
}
