//! Ruling out, without running the matcher, that a path fits a pattern.
//!
//! Detection tries about a hundred patterns on every file, and nearly all fail for lack of a word such as `mask`. A
//! path's [`Sketch`] is made once, and then shows that in a few instructions for each word.

use super::matcher::has_text_at;

/// Which characters a text has, and which pairs of neighbours, as a bit for each. Several may share a bit, and letter
/// case is ignored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sketch {
    characters: u64,
    pairs: [u64; 2],
}

impl Sketch {
    /// The sketch that rules nothing out.
    pub(crate) fn unknown() -> Self {
        Self { characters: u64::MAX, pairs: [u64::MAX; 2] }
    }

    pub(crate) fn of(text: &str) -> Self {
        let mut sketch = Self { characters: 0, pairs: [0; 2] };
        let mut previous = None;
        for code in text.bytes().map(code_of) {
            sketch.characters |= 1 << code;
            if let Some(previous) = previous {
                let pair: u32 = (previous << 6) | code;
                // This is Fibonacci hashing, to seven bits.
                let bit = pair.wrapping_mul(0x9e37_79b9) >> 25;
                sketch.pairs[bit as usize / 64] |= 1 << (bit % 64);
            }
            previous = Some(code);
        }
        sketch
    }

    fn may_contain(self, part: Self) -> bool {
        let lacking_characters = part.characters & !self.characters;
        let lacking_pairs = (part.pairs[0] & !self.pairs[0]) | (part.pairs[1] & !self.pairs[1]);
        (lacking_characters | lacking_pairs) == 0
    }
}

/// A number below 64. All digits have the same one, so that long numbers do not fill a sketch.
fn code_of(byte: u8) -> u32 {
    match byte.to_ascii_lowercase() {
        letter @ b'a'..=b'z' => u32::from(letter - b'a'),
        b'0'..=b'9' => 26,
        other => 32 + u32::from(other % 32),
    }
}

/// The texts that a path must have to fit a pattern.
#[derive(Debug)]
pub(super) struct Prefilter {
    /// A path that fits contains at least one text of each of these lists.
    requirements: Vec<Vec<RequiredText>>,
}

#[derive(Debug)]
struct RequiredText {
    text: String,
    sketch: Sketch,
}

impl Prefilter {
    /// `lists` are in the order of the pattern.
    pub(super) fn new(mut lists: Vec<Vec<String>>) -> Self {
        lists.retain(|texts| !texts.iter().any(String::is_empty));
        // The end of a pattern, with the extension, is the likeliest part to fail.
        lists.reverse();
        let required = |text: String| RequiredText { sketch: Sketch::of(&text), text };
        Self { requirements: lists.into_iter().map(|texts| texts.into_iter().map(required).collect()).collect() }
    }

    /// Whether `path` has the texts. `sketch` is that of the path, or of any text that has all of its pairs.
    pub(super) fn admits(&self, path: &str, sketch: Sketch) -> bool {
        let may_occur = |required: &RequiredText| sketch.may_contain(required.sketch);
        let occurs = |required: &RequiredText| may_occur(required) && contains(path, &required.text);
        self.requirements.iter().all(|texts| texts.iter().any(may_occur))
            && self.requirements.iter().all(|texts| texts.iter().any(occurs))
    }
}

/// Whether `path` has `text` in any letter case. It searches from the end, where the extension is.
fn contains(path: &str, text: &str) -> bool {
    (0..=path.len().saturating_sub(text.len())).rev().any(|position| has_text_at(path, position, text))
}
