//! The viewer's keyboard shortcuts: what each key means, and the list that the help shows.

use crate::link::Tab;

/// Each input and its effect, for the help.
pub const HELP: [(&str, &str); 18] = [
    ("1 to 6", "Go to a tab"),
    ("Click", "Move the crosshair"),
    ("Drag", "Pan, or move the patch from inside its box"),
    ("Shift + drag", "Pan from anywhere"),
    ("Wheel, ↑ ↓", "Step through the slices"),
    ("Page Up, Page Down", "Ten slices at a time"),
    ("Ctrl + wheel, + −", "Zoom"),
    ("0", "Fit the volume"),
    ("[ ]", "Previous or next sample"),
    ("← →", "Previous or next patch"),
    ("R", "Redraw the patches with the next seed"),
    ("M", "Hide or show the labels"),
    ("O", "Outline or fill the labels"),
    ("F", "Show one pane alone"),
    ("Arrows, Enter", "In the gallery: move, and open"),
    ("Ctrl + Z, Ctrl + Shift + Z", "Undo or redo a change to the recipe"),
    ("Esc", "Close a menu, the start screen or the chosen step"),
    ("?", "This list"),
];

const ZOOM_STEP: f64 = 1.4;
const SLICES_PER_PAGE: i64 = 10;

/// What a key asks for when it is pressed without Ctrl, Command or Alt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortcut {
    ShowHelp,
    GoToTab(Tab),
    /// Closes the start screen, or else the recipe's chosen step.
    Close,
    /// Moves by this many samples in the list.
    StepSample(isize),
    /// Moves by this many patches along the strip.
    StepPatch(isize),
    /// Draws the patches again, with the next seed.
    Redraw,
    Pane(PaneShortcut),
}

/// A shortcut that applies only while panes are on show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PaneShortcut {
    StepSlices(i64),
    /// Zooms about the crosshair by this factor.
    Zoom(f64),
    Fit,
    ToggleLabels,
    ToggleOutline,
    /// Shows the active pane alone, or all of them again.
    ToggleAlone,
}

impl Shortcut {
    /// The shortcut of `key`, which is named as a keyboard event names it.
    pub fn from_key(key: &str) -> Option<Self> {
        Some(match key {
            "?" => Self::ShowHelp,
            "Escape" => Self::Close,
            "[" => Self::StepSample(-1),
            "]" => Self::StepSample(1),
            "ArrowLeft" => Self::StepPatch(-1),
            "ArrowRight" => Self::StepPatch(1),
            "r" | "R" => Self::Redraw,
            "ArrowUp" => Self::Pane(PaneShortcut::StepSlices(1)),
            "ArrowDown" => Self::Pane(PaneShortcut::StepSlices(-1)),
            "PageUp" => Self::Pane(PaneShortcut::StepSlices(SLICES_PER_PAGE)),
            "PageDown" => Self::Pane(PaneShortcut::StepSlices(-SLICES_PER_PAGE)),
            "+" | "=" => Self::Pane(PaneShortcut::Zoom(ZOOM_STEP)),
            "-" | "_" => Self::Pane(PaneShortcut::Zoom(1.0 / ZOOM_STEP)),
            "0" => Self::Pane(PaneShortcut::Fit),
            "m" | "M" => Self::Pane(PaneShortcut::ToggleLabels),
            "o" | "O" => Self::Pane(PaneShortcut::ToggleOutline),
            "f" | "F" => Self::Pane(PaneShortcut::ToggleAlone),
            _ => Self::GoToTab(tab_of_digit(key)?),
        })
    }
}

/// The kind of element that has the focus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Focus {
    TextField,
    Slider,
    Menu,
    /// A button, a checkbox, or the page itself.
    Other,
}

/// How an element got the focus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FocusedBy {
    Pointer,
    Keyboard,
}

impl Focus {
    /// Whether the element needs `key` itself, so that it is no shortcut. A click leaves the focus in a slider or a
    /// menu without the user meaning to type there, so those then keep fewer keys.
    pub fn keeps(self, key: &str, focused_by: FocusedBy) -> bool {
        let is_vertical_step = matches!(key, "ArrowUp" | "ArrowDown" | "PageUp" | "PageDown");
        let is_horizontal_step = matches!(key, "ArrowLeft" | "ArrowRight");
        match (self, focused_by) {
            (Self::TextField, _) | (Self::Menu, FocusedBy::Keyboard) => key != "Escape",
            (Self::Slider, FocusedBy::Keyboard) => is_horizontal_step || is_vertical_step,
            (Self::Slider, FocusedBy::Pointer) => is_horizontal_step,
            (Self::Menu, FocusedBy::Pointer) | (Self::Other, _) => false,
        }
    }
}

/// The tabs are numbered from 1, in the header's order.
fn tab_of_digit(key: &str) -> Option<Tab> {
    let index = key.parse::<usize>().ok()?.checked_sub(1)?;
    Tab::ALL.get(index).copied()
}

#[test]
fn digits_count_the_tabs_from_one() {
    assert_eq!(Shortcut::from_key("0"), Some(Shortcut::Pane(PaneShortcut::Fit)));
    assert_eq!(Shortcut::from_key("1"), Some(Shortcut::GoToTab(Tab::Gallery)));
    assert_eq!(Shortcut::from_key("6"), Some(Shortcut::GoToTab(Tab::Runs)));
    assert_eq!(["9", "F1", "x"].map(Shortcut::from_key), [None; 3]);
    assert_eq!(HELP[0].0, format!("1 to {}", Tab::ALL.len()));
}

#[test]
fn a_control_keeps_only_the_keys_that_work_it() {
    let kept = |focus: Focus, focused_by| {
        Vec::from_iter(["m", "ArrowUp", "ArrowLeft", "Escape"].into_iter().filter(|key| focus.keeps(key, focused_by)))
    };
    assert_eq!(kept(Focus::Slider, FocusedBy::Pointer), ["ArrowLeft"]);
    assert_eq!(kept(Focus::Slider, FocusedBy::Keyboard), ["ArrowUp", "ArrowLeft"]);
    assert!(kept(Focus::Menu, FocusedBy::Pointer).is_empty());
    assert_eq!(kept(Focus::Menu, FocusedBy::Keyboard), ["m", "ArrowUp", "ArrowLeft"]);
    assert_eq!(kept(Focus::TextField, FocusedBy::Pointer), ["m", "ArrowUp", "ArrowLeft"]);
}
