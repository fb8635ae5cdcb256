//! The history behind Undo and Redo: a list of whole states, and a position in it.

/// The most steps that can be undone.
const MAX_PAST_STATES: usize = 200;

/// Changes to one control that follow each other this closely are one step, as those of a drag or of typing are.
const PAUSE_MILLISECONDS: f64 = 700.0;

/// The states that Undo and Redo move between.
pub struct Undo<T> {
    /// The states, oldest first. Those after the present one can be redone.
    states: Vec<T>,
    present: usize,
    last_change: Option<Change>,
}

/// Which control was changed, and when.
struct Change {
    control: String,
    time_milliseconds: f64,
}

impl<T: Clone + PartialEq> Undo<T> {
    pub fn new(state: T) -> Self {
        Self { states: vec![state], present: 0, last_change: None }
    }

    /// Makes `state` the present one, and drops what could be redone. `control` names what the user changed; a change
    /// without a control is always a step of its own.
    pub fn record(&mut self, state: T, control: Option<String>, now_milliseconds: f64) {
        if state == self.states[self.present] {
            return;
        }
        let continues_last_change = self.last_change.as_ref().is_some_and(|last| {
            control.as_ref() == Some(&last.control) && now_milliseconds - last.time_milliseconds < PAUSE_MILLISECONDS
        });
        self.states.truncate(if continues_last_change { self.present } else { self.present + 1 });
        let excess = self.states.len().saturating_sub(MAX_PAST_STATES);
        self.states.drain(..excess);
        self.states.push(state);
        self.present = self.states.len() - 1;
        self.last_change = control.map(|control| Change { control, time_milliseconds: now_milliseconds });
    }

    /// Whether [`Self::step`] would lead anywhere.
    pub fn can_step(&self, by: isize) -> bool {
        self.index_after_step(by).is_some()
    }

    /// Undoes a step if `by` is -1 or redoes one if it is 1, and returns the state that this leads to.
    pub fn step(&mut self, by: isize) -> Option<T> {
        self.present = self.index_after_step(by)?;
        self.last_change = None;
        Some(self.states[self.present].clone())
    }

    fn index_after_step(&self, by: isize) -> Option<usize> {
        self.present.checked_add_signed(by).filter(|&index| index < self.states.len())
    }
}

#[test]
fn a_drag_is_undone_at_once() {
    let mut undo = Undo::new(0);
    for (state, control, now) in [(1, "a", 0.0), (2, "a", 100.0), (3, "b", 200.0), (4, "b", 2000.0)] {
        undo.record(state, Some(control.into()), now);
    }
    assert_eq!([-1, -1, -1, -1, 1].map(|by| undo.step(by)), [Some(3), Some(2), Some(0), None, Some(2)]);
    undo.record(9, None, 3000.0);
    assert_eq!([1, -1].map(|by| undo.step(by)), [None, Some(2)]);
}
