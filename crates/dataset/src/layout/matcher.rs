//! Matches a path against the pieces of a [`Pattern`](super::Pattern), and says where each group lies.
//!
//! Detection tries dozens of patterns on every file of a source, and a regex engine that is small enough for the
//! browser is too slow for that. This is a backtracking search that visits each instruction at most once for each
//! position in the path, so no pattern makes it take exponential time. The case of ASCII letters is ignored.

use std::ops::Range;

/// Few searches have more ways left to try than this at any time.
const USUAL_UNTRIED_STATES: usize = 32;

/// A run of characters that a wildcard stands for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wildcard {
    pub(super) characters: Characters,
    pub(super) may_be_empty: bool,
    /// Whether the shortest run that leads to a match is taken, rather than the longest.
    pub(super) is_lazy: bool,
}

/// What a [`Wildcard`] may consist of.
#[derive(Clone, Copy, Debug)]
pub(super) enum Characters {
    Any,
    NoSlash,
    NoSlashOrDot,
    Digits,
}

impl Characters {
    /// The wildcard for one or more of these characters, which takes as many as it can.
    pub(super) fn some(self) -> Wildcard {
        Wildcard { characters: self, may_be_empty: false, is_lazy: false }
    }

    fn include(self, byte: u8) -> bool {
        match self {
            Self::Any => true,
            Self::NoSlash => byte != b'/',
            Self::NoSlashOrDot => byte != b'/' && byte != b'.',
            Self::Digits => byte.is_ascii_digit(),
        }
    }
}

/// A part of a pattern.
pub(super) enum Piece {
    Text(String),
    Wildcard(Wildcard),
    /// Alternative sequences of pieces, in order of preference.
    OneOf(Vec<Vec<Piece>>),
    /// Where the group with this number starts.
    GroupStart(usize),
    GroupEnd(usize),
}

#[derive(Debug)]
enum Instruction {
    Text(String),
    Wildcard(Wildcard),
    /// Goes on at each of these instructions in turn.
    Branch(Vec<usize>),
    Jump(usize),
    GroupStart(usize),
    GroupEnd(usize),
}

/// A way of going on that has not been tried yet.
#[derive(Clone, Copy)]
struct State {
    instruction: usize,
    position: usize,
}

#[derive(Debug, Default)]
pub(super) struct Matcher {
    instructions: Vec<Instruction>,
    group_count: usize,
    /// For each instruction, and for the end, the bytes with which a path can go on from there.
    first_bytes: Vec<FirstBytes>,
}

/// A set of the bytes that may come next in a path, in which the path's end counts as one more.
#[derive(Clone, Copy, Debug, Default)]
struct FirstBytes {
    /// A bit for each ASCII character, of which the last also stands for every other byte.
    bits: u128,
    has_end: bool,
}

impl FirstBytes {
    fn of(bytes: impl Iterator<Item = u8>) -> Self {
        Self { bits: bytes.fold(0, |bits, byte| bits | (1 << byte.min(127))), has_end: false }
    }

    fn union(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits, has_end: self.has_end || other.has_end }
    }

    /// Whether `path` goes on at `position` with one of these.
    fn admit(&self, path: &str, position: usize) -> bool {
        path.as_bytes().get(position).map_or(self.has_end, |&byte| (self.bits >> byte.min(127)) & 1 == 1)
    }
}

impl Matcher {
    pub(super) fn new(pieces: Vec<Piece>) -> Self {
        let mut matcher = Self::default();
        matcher.add(pieces);
        matcher.find_first_bytes();
        matcher
    }

    /// Every instruction leads only to later ones, so this works back from the end.
    fn find_first_bytes(&mut self) {
        let end = FirstBytes { has_end: true, ..FirstBytes::default() };
        let mut firsts = vec![end; self.instructions.len() + 1];
        for (number, instruction) in self.instructions.iter().enumerate().rev() {
            firsts[number] = match instruction {
                Instruction::Text(text) => match text.bytes().next() {
                    Some(first) => FirstBytes::of([first.to_ascii_lowercase(), first.to_ascii_uppercase()].into_iter()),
                    None => firsts[number + 1],
                },
                Instruction::Wildcard(wildcard) => {
                    let own = FirstBytes::of((0..=127).filter(|&byte| wildcard.characters.include(byte)));
                    if wildcard.may_be_empty { own.union(firsts[number + 1]) } else { own }
                }
                Instruction::Branch(starts) => {
                    starts.iter().fold(FirstBytes::default(), |all, &start| all.union(firsts[start]))
                }
                Instruction::Jump(target) => firsts[*target],
                Instruction::GroupStart(_) | Instruction::GroupEnd(_) => firsts[number + 1],
            };
        }
        self.first_bytes = firsts;
    }

    fn add(&mut self, pieces: Vec<Piece>) {
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.instructions.push(Instruction::Text(text)),
                Piece::Wildcard(wildcard) => self.instructions.push(Instruction::Wildcard(wildcard)),
                Piece::OneOf(alternatives) => self.add_alternatives(alternatives),
                Piece::GroupStart(group) => self.instructions.push(Instruction::GroupStart(group)),
                Piece::GroupEnd(group) => {
                    self.group_count = self.group_count.max(group + 1);
                    self.instructions.push(Instruction::GroupEnd(group));
                }
            }
        }
    }

    fn add_alternatives(&mut self, alternatives: Vec<Vec<Piece>>) {
        let branch = self.add_placeholder();
        let mut starts = Vec::new();
        let mut exits = Vec::new();
        for alternative in alternatives {
            starts.push(self.instructions.len());
            self.add(alternative);
            exits.push(self.add_placeholder());
        }
        self.instructions[branch] = Instruction::Branch(starts);
        for exit in exits {
            self.instructions[exit] = Instruction::Jump(self.instructions.len());
        }
    }

    /// Makes room for an instruction whose target is not known yet, and returns its number.
    fn add_placeholder(&mut self) -> usize {
        self.instructions.push(Instruction::Jump(0));
        self.instructions.len() - 1
    }

    /// The bytes of `path` that each group covers, if all of the path from `start` on matches.
    pub(super) fn groups(&self, path: &str, start: usize) -> Option<Vec<Range<usize>>> {
        // Every way through the instructions passes every group, so what a failed attempt leaves here is overwritten.
        let mut groups = vec![0..0; self.group_count];
        let mut visited = Visited::new(self.instructions.len(), path.len());
        let mut untried = Vec::with_capacity(USUAL_UNTRIED_STATES);
        untried.push(State { instruction: 0, position: start });
        while let Some(state) = untried.pop() {
            let Some(instruction) = self.instructions.get(state.instruction) else {
                if state.position == path.len() {
                    return Some(groups);
                }
                continue;
            };
            if !visited.insert(state) {
                continue;
            }
            let next = State { instruction: state.instruction + 1, ..state };
            match instruction {
                Instruction::Text(text) => {
                    if has_text_at(path, state.position, text) {
                        untried.push(State { position: state.position + text.len(), ..next });
                    }
                }
                Instruction::Wildcard(wildcard) => self.add_ends_of_run(*wildcard, path, next, &mut untried),
                Instruction::Branch(starts) => {
                    let states = starts.iter().rev().map(|&instruction| State { instruction, ..state });
                    untried.extend(states.filter(|&state| self.may_go_on(state, path)));
                }
                Instruction::Jump(target) => untried.push(State { instruction: *target, ..state }),
                Instruction::GroupStart(group) => {
                    groups[*group].start = state.position;
                    untried.push(next);
                }
                Instruction::GroupEnd(group) => {
                    groups[*group].end = state.position;
                    untried.push(next);
                }
            }
        }
        None
    }

    /// Adds a state for each place at which a run that starts at `next.position` may end, with the preferred one last.
    fn add_ends_of_run(&self, wildcard: Wildcard, path: &str, next: State, untried: &mut Vec<State>) {
        let rest = &path.as_bytes()[next.position..];
        let longest = rest.iter().take_while(|&&byte| wildcard.characters.include(byte)).count();
        let shortest = usize::from(!wildcard.may_be_empty);
        let states = (shortest..=longest).map(|len| State { position: next.position + len, ..next });
        let states = states.filter(|&state| self.may_go_on(state, path) && path.is_char_boundary(state.position));
        if wildcard.is_lazy { untried.extend(states.rev()) } else { untried.extend(states) }
    }

    /// Whether the path's next byte is one that the pattern allows. Most states fail this, and need not be kept.
    fn may_go_on(&self, state: State, path: &str) -> bool {
        self.first_bytes[state.instruction].admit(path, state.position)
    }
}

pub(super) fn has_text_at(path: &str, position: usize, text: &str) -> bool {
    let found = path.as_bytes().get(position..position + text.len());
    found.is_some_and(|found| found.iter().zip(text.as_bytes()).all(|(a, b)| a.eq_ignore_ascii_case(b)))
}

/// The states that have been tried, as a bit for each.
struct Visited {
    bits: Vec<u8>,
    position_count: usize,
}

impl Visited {
    fn new(instruction_count: usize, path_len: usize) -> Self {
        let position_count = path_len + 1;
        Self { bits: vec![0; (instruction_count * position_count).div_ceil(8)], position_count }
    }

    /// Marks `state`, and returns whether it is new.
    fn insert(&mut self, state: State) -> bool {
        let number = state.instruction * self.position_count + state.position;
        let bit = 1 << (number % 8);
        let is_new = self.bits[number / 8] & bit == 0;
        self.bits[number / 8] |= bit;
        is_new
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
    use regex_lite::Regex;

    use crate::layout::Pattern;

    /// A part of a pattern, in which `N` stands for a name, and the regex that means the same.
    const PARTS: [[&str; 2]; 13] = [
        ["a", "a"],
        [".b", r"\.b"],
        ["_/", "_/"],
        ["_*", "_[^/]*"],
        ["_**/", "_(?:.+/)?"],
        ["{N}", "([^/]+)"],
        ["{N:?}", "([^/]+?)"],
        ["{N:#}", "([0-9]+)"],
        ["{N:**}", "(.+)"],
        ["{N:**}/", "(?:(.+)/)?"],
        ["{N:!.}", "((?:.+/)?[^/.]+)"],
        ["{N:a|ab|}", "(a|ab|)"],
        ["{N:*b|_*}", "([^/]*b|_[^/]*)"],
    ];

    const LETTERS: [&str; 9] = ["a", "A", "b", "_", "/", ".", ".b", "7", "é"];

    #[test]
    fn patterns_capture_what_a_regex_engine_does() {
        let config = Config { failure_persistence: None, ..Config::with_cases(400) };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let cases = (vec(select(&PARTS[..]), 1..5), vec(vec(select(&LETTERS[..]), 0..8), 40));
        let result = runner.run(&cases, |(parts, paths)| {
            let named = parts.iter().enumerate().map(|(number, [part, _])| part.replace('N', &format!("n{number}")));
            let pattern = Pattern::new(&String::from_iter(named)).unwrap();
            let regex = String::from_iter(parts.iter().map(|[_, regex]| *regex));
            let regex = Regex::new(&format!("(?i)^{regex}$")).unwrap();
            for path in paths.iter().map(|letters| letters.concat()) {
                let got =
                    pattern.captures(&path).map(|captures| Vec::from_iter(captures.into_iter().map(|(_, text)| text)));
                let expected = regex.captures(&path).map(|groups| {
                    groups.iter().skip(1).map(|group| group.map_or("", |group| group.as_str()).to_owned()).collect()
                });
                assert_eq!(got, expected, "{} on {path}", pattern.text());
            }
            Ok(())
        });
        result.unwrap();
    }
}
