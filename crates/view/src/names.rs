//! Shortening a name to the part that tells it from the others in its list. Ids, paths and the names of runs mostly
//! differ in a word or two, which may be anywhere, so cutting off either end would leave them all alike.

use std::cmp::Reverse;

/// A name is compared with this many of its neighbours on each side, and then with ever fewer of the more distant ones.
const NEAR_NEIGHBOURS: usize = 16;

/// A longer word, such as a hash or a timestamp, is split into pieces of `PIECE_CHARS`.
const MAX_WORD_CHARS: usize = 12;
const PIECE_CHARS: usize = 6;

/// Why a word is worth showing, from the best reason to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Merit {
    /// Some other name is the same up to this word. A later one of these tells closer names apart, so it comes first.
    FirstDifference { position: Reverse<usize> },
    /// At least half of the other names lack the word, and this many have it.
    Rare { holders: usize },
    /// The word is only context, this many words away from one that tells more or from the name's end.
    Common { distance: usize },
}

/// The name of `items[index]` in at most `max_chars` characters, with `…` wherever words are left out. The list should
/// have similar names near each other, as a sorted one does.
pub fn telling_part<T>(items: &[T], index: usize, name_of: impl Fn(&T) -> String, max_chars: usize) -> String {
    let name = items.get(index).map(&name_of).unwrap_or_default();
    if name.chars().count() <= max_chars {
        return name;
    }
    let others = Vec::from_iter(compared_indices(index, items.len()).into_iter().map(|other| name_of(&items[other])));
    shortened(&name, &others, max_chars)
}

/// The others in a list of `len` that the one at `index` is compared with. They are few however long the list is.
fn compared_indices(index: usize, len: usize) -> Vec<usize> {
    let far = std::iter::successors(Some(2 * NEAR_NEIGHBOURS), |distance| distance.checked_mul(2));
    let distances = (1..=NEAR_NEIGHBOURS).chain(far);
    let on_both_sides = |distance: usize| [index.saturating_sub(distance), index.saturating_add(distance).min(len - 1)];
    let mut indices = Vec::from_iter(distances.flat_map(on_both_sides).filter(|&other| other != index));
    indices.sort_unstable();
    indices.dedup();
    indices
}

fn shortened(name: &str, others: &[String], max_chars: usize) -> String {
    let own = words(name);
    let merits = merits(&own, &Vec::from_iter(others.iter().map(|other| words(other))));
    let mut by_merit = Vec::from_iter(0..own.len());
    by_merit.sort_by_key(|&position| merits[position]);

    let mut is_kept = vec![false; own.len()];
    for position in by_merit {
        // Context is no use apart from the word that it belongs to.
        let touches_kept = is_kept[position.saturating_sub(1)] || is_kept.get(position + 1) == Some(&true);
        if matches!(merits[position], Merit::Common { distance: 1.. }) && !touches_kept && position + 1 < own.len() {
            continue;
        }
        is_kept[position] = true;
        if joined(&own, &is_kept).chars().count() > max_chars {
            is_kept[position] = false;
        }
    }
    joined(&own, &is_kept)
}

fn merits(own: &[&str], others: &[Vec<&str>]) -> Vec<Merit> {
    let first_difference = |other: &Vec<&str>| (0..own.len()).find(|&at| other.get(at) != Some(&own[at]));
    let first_differences = Vec::from_iter(others.iter().filter_map(first_difference));
    let telling_merit = |position: usize| {
        let has_word = |other: &&Vec<&str>| other.iter().any(|word| bare(word) == bare(own[position]));
        let holders = others.iter().filter(has_word).count();
        if first_differences.contains(&position) {
            Some(Merit::FirstDifference { position: Reverse(position) })
        } else if !others.is_empty() && 2 * holders <= others.len() {
            Some(Merit::Rare { holders })
        } else {
            None
        }
    };
    let telling = Vec::from_iter((0..own.len()).map(telling_merit));

    // Context grows from the words that tell, or else from the start, and from just past the end.
    let mut anchors = Vec::from_iter((0..own.len()).filter(|&position| telling[position].is_some()));
    if anchors.is_empty() {
        anchors.push(0);
    }
    anchors.push(own.len());
    let common = |position: usize| {
        let distance = anchors.iter().map(|anchor| anchor.abs_diff(position)).min().unwrap_or(0);
        Merit::Common { distance }
    };
    (0..own.len()).map(|position| telling[position].unwrap_or_else(|| common(position))).collect()
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric()
}

/// A word without the separator at its end.
fn bare(word: &str) -> &str {
    word.trim_end_matches(is_separator)
}

/// The words of a name, each with the separator that follows it.
fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut word in name.split_inclusive(is_separator) {
        if bare(word).chars().nth(MAX_WORD_CHARS).is_some() {
            while let Some((end, _)) = bare(word).char_indices().nth(PIECE_CHARS) {
                words.push(&word[..end]);
                word = &word[end..];
            }
        }
        words.push(word);
    }
    words
}

fn joined(words: &[&str], is_kept: &[bool]) -> String {
    let mut text = String::new();
    for (position, word) in words.iter().enumerate() {
        if !is_kept[position] {
            if !text.ends_with('…') {
                text.push('…');
            }
        } else if is_kept.get(position + 1) == Some(&false) {
            text += bare(word);
        } else {
            text += word;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn captions(names: &[String], max_chars: usize) -> Vec<String> {
        (0..names.len()).map(|index| telling_part(names, index, String::clone, max_chars)).collect()
    }

    #[test]
    fn a_name_that_fits_is_whole() {
        assert_eq!(captions(&["a/b".into(), "train/images/b".into()], 14), ["a/b", "train/images/b"]);
    }

    #[test]
    fn a_run_keeps_its_number_and_the_option_that_differs() {
        let names = [(0, 2), (1, 8), (2, 32)].map(|(run, gamma)| format!("0000{run}-stylegan2-ffhq-gamma{gamma}-ada"));
        assert_eq!(captions(&names, 17), ["00000…gamma2-ada", "00001…gamma8-ada", "00002…gamma32-ada"]);
    }

    #[test]
    fn names_stay_apart_wherever_they_differ() {
        let forms: [fn(usize) -> String; 7] = [
            |n| format!("sub-{n:03}/ses-1/anat/T1w_preprocessed"),
            |n| format!("a_long_study_of_knees_{n:03}"),
            |n| format!("study/site_{}/scans/case_{:02}/image", n / 100, n % 100),
            |n| format!("1.2.840.113619.2.55.3.{n}.604688119.969"),
            |n| format!("IMG2024010112000000{n:03}"),
            |n| format!("{:032x}_{}", (n as u128 / 2 + 1).wrapping_mul(u128::MAX / 977), ["left", "right"][n % 2]),
            |n| format!("données/épaule_gauche/患者{n}/coupe"),
        ];
        for form in forms {
            let mut names = Vec::from_iter((0..300).map(form));
            names.push("readme".into());
            names.sort();
            let captions = captions(&names, 18);
            assert!(captions.iter().all(|caption| caption.chars().count() <= 18), "{captions:?}");
            assert_eq!(HashSet::<&String>::from_iter(&captions).len(), names.len(), "{captions:?}");
        }
    }

    #[test]
    fn a_name_like_no_other_keeps_its_ends() {
        assert_eq!(captions(&["ffhq-256x256-aligned-and-cropped.zip".into()], 16), ["ffhq-256x256…zip"]);
    }
}
