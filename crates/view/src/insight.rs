//! What many draws of a recipe have in common.

use std::collections::BTreeMap;

use crate::camera::Plane;
use crate::per_cent;
use patchlens_protocol::Seen;

/// A coverage map has up to this many cells a side.
const MAX_SIDE: u64 = 256;

/// A class is rarely sampled below this share of the patches.
const RARE_SHARE: f64 = 0.05;

/// More than this share of empty patches, clipped values, or repeated or padded tiles, is worth a warning.
const NOTABLE_SHARE: f64 = 0.05;

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub text: String,
    pub figure: String,
    pub is_warning: bool,
}

/// `classes` are those that could have been drawn.
pub fn remarks(draws: &[Seen], classes: &[String]) -> Vec<Remark> {
    let (mut remarks, labelled) = (Vec::new(), Vec::from_iter(draws.iter().filter_map(|draw| draw.classes.as_ref())));
    let mut say =
        |text: String, share: f64, is_warning: bool| remarks.push(Remark { text, figure: per_cent(share), is_warning });
    if !labelled.is_empty() {
        let empty = draws.iter().filter(|draw| draw.is_empty).count() as f64 / labelled.len() as f64;
        say("Empty patches".into(), empty, empty > NOTABLE_SHARE);
        let share = |class: &String| {
            labelled.iter().filter(|names| names.contains(class)).count() as f64 / labelled.len() as f64
        };
        // With fewer draws, even one patch is not a rare share of them.
        let judged = classes
            .iter()
            .filter(|_| RARE_SHARE * labelled.len() as f64 >= 1.0)
            .map(|class| (format!("“{class}”"), share(class)));
        let (never, rarely): (Vec<_>, Vec<_>) =
            judged.filter(|(_, share)| *share < RARE_SHARE).partition(|(_, share)| *share == 0.0);
        if !never.is_empty() {
            say(
                format!("Never sampled: {}", Vec::from_iter(never.into_iter().map(|(name, _)| name)).join(", ")),
                0.0,
                true,
            );
        }
        rarely.into_iter().for_each(|(name, share)| say(format!("Rarely sampled: {name}"), share, true));
    }
    let mut clipped = BTreeMap::<usize, f64>::new();
    draws
        .iter()
        .flat_map(|draw| &draw.clipped)
        .for_each(|&(step, share)| *clipped.entry(step).or_default() += share / draws.len() as f64);
    clipped
        .into_iter()
        .for_each(|(step, share)| say(format!("Values that step {step} clips"), share, share > NOTABLE_SHARE));
    let [all, repeated, padded] = [0, 1, 2].map(|kind| draws.iter().map(|draw| draw.tiles[kind]).sum::<usize>() as f64);
    for (text, count) in [("Tiles that are exact repeats", repeated), ("Tiles that are padded", padded)]
        .into_iter()
        .filter(|_| all > 0.0)
    {
        say(text.into(), count / all, count / all > NOTABLE_SHARE);
    }
    remarks
}

/// The columns, and row by row the share of the draws whose patch covers each cell of one slice of a volume.
pub fn coverage(draws: &[Seen], shape: [u64; 3], plane: Plane, index: u64) -> (usize, Vec<f32>) {
    let [columns, rows] = plane.across.map(|axis| shape[axis].clamp(1, MAX_SIDE) as usize);
    // Each box marks only its corners, and running sums fill it in.
    let mut marks = vec![0i32; (columns + 1) * (rows + 1)];
    for patch in draws.iter().filter_map(|draw| Some(draw.patch?.scaled(shape))) {
        let ends = |axis: usize| [patch.origin[axis], patch.origin[axis] + patch.shape[axis] as i64];
        let cells = |axis: usize, count: usize| {
            ends(axis).map(|end| ((end as f64 / shape[axis] as f64).clamp(0.0, 1.0) * count as f64).round() as usize)
        };
        if (ends(plane.normal)[0]..ends(plane.normal)[1]).contains(&(index as i64)) {
            let ([left, right], [top, bottom]) = (cells(plane.across[0], columns), cells(plane.across[1], rows));
            [(left, top, 1), (right, top, -1), (left, bottom, -1), (right, bottom, 1)]
                .into_iter()
                .for_each(|(x, y, sign)| marks[y * (columns + 1) + x] += sign);
        }
    }
    let (mut above, mut shares) = (vec![0; columns], Vec::new());
    for row in marks.chunks(columns + 1).take(rows) {
        let mut sum = 0;
        for (count, mark) in above.iter_mut().zip(row) {
            sum += mark;
            *count += sum;
            shares.push(*count as f32 / draws.len().max(1) as f32);
        }
    }
    (columns, shares)
}

#[test]
fn draws_are_counted() {
    let draw = |x: i64, class: &str| Seen {
        patch: Some(patchlens_protocol::PatchBox { origin: [x, 0, 0], shape: [2, 1, 1], within: [4, 2, 2] }),
        classes: Some(vec![class.into()]),
        is_empty: x < 0,
        clipped: vec![(3, 0.02)],
        tiles: [0; 3],
    };
    let draws = Vec::from_iter((0..20).map(|number| draw(number % 2 - 1, "a")));
    assert_eq!(coverage(&draws, [4, 2, 2], Plane::ALL[0], 0), (4, vec![1.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]));
    assert_eq!(coverage(&draws, [4, 2, 2], Plane::ALL[0], 1).1, [0.0; 8]);
    let said = remarks(&draws, &["a".into(), "b".into()])
        .into_iter()
        .map(|remark| format!("{} {} {}", remark.text, remark.figure, remark.is_warning));
    assert_eq!(
        Vec::from_iter(said),
        ["Empty patches 50% true", "Never sampled: “b” 0% true", "Values that step 3 clips 2.0% false"]
    );
}
