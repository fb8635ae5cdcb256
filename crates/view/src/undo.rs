//! Undoing and redoing.

const MAX_STATES: usize = 200;

/// Changes of one thing that follow each other this closely are one, as those of a drag or of typing are.
const PAUSE_MILLISECONDS: f64 = 700.0;

pub struct Undo<T> {
    states: Vec<T>,
    present: usize,
    /// What was changed last, and when.
    last: Option<(String, f64)>,
}

impl<T: Clone + PartialEq> Undo<T> {
    pub fn new(state: T) -> Self {
        Self { states: vec![state], present: 0, last: None }
    }

    /// A change of no `subject` is never joined with another.
    pub fn note(&mut self, state: T, subject: Option<String>, now: f64) {
        if state == self.states[self.present] {
            return;
        }
        let continues =
            self.last.take().is_some_and(|(last, then)| Some(last) == subject && now - then < PAUSE_MILLISECONDS);
        self.states.truncate(self.present + usize::from(!continues));
        self.states.drain(..self.states.len().saturating_sub(MAX_STATES));
        self.states.push(state);
        (self.present, self.last) = (self.states.len() - 1, subject.map(|subject| (subject, now)));
    }

    pub fn can_step(&self, by: isize) -> bool {
        self.present.checked_add_signed(by).is_some_and(|place| place < self.states.len())
    }

    /// Back by -1, and forward by 1.
    pub fn step(&mut self, by: isize) -> Option<T> {
        let place = self.present.checked_add_signed(by).filter(|_| self.can_step(by))?;
        (self.present, self.last) = (place, None);
        Some(self.states[place].clone())
    }
}

#[test]
fn a_drag_is_undone_at_once() {
    let mut undo = Undo::new(0);
    [(1, "a", 0.0), (2, "a", 100.0), (3, "b", 200.0), (4, "b", 2000.0)]
        .into_iter()
        .for_each(|(state, subject, now)| undo.note(state, Some(subject.into()), now));
    assert_eq!([-1, -1, -1, -1, 1].map(|by| undo.step(by)), [Some(3), Some(2), Some(0), None, Some(2)]);
    undo.note(9, None, 3000.0);
    assert_eq!([1, -1].map(|by| undo.step(by)), [None, Some(2)]);
}
