//! The store of the recipe that the user is working on: its form, its edits and their undo history. The view holds the
//! recipe as a starting text and settings over it, and a worker parses and edits that.

use std::sync::Arc;

use js_sys::Date;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::request::{DescribeRecipe, EditRecipe, SuggestSettings};
use patchlens_protocol::{Edit, Mistake, PatchJob, RecipeChoice, RecipeForm};
use patchlens_view::link::View;
use patchlens_view::undo::Undo;

use super::answers::{Answered, OfSource};
use super::source::Source;
use crate::workers::Lane;

/// The view's recipe as the workers understand it, and the ways to change it.
#[derive(Clone, Copy)]
pub(crate) struct RecipeEditor {
    view: RwSignal<View>,
    source: Source,
    /// The view's recipe, with the settings that fit it to the data. `None` until those are known.
    pub(crate) choice: Memo<Option<RecipeChoice>>,
    form: Signal<Option<Answered<RecipeChoice, Arc<RecipeForm>>>>,
    /// The text that the page last saved to the `--recipe` file, or took from it. The workers know only what the file
    /// first held.
    pub(crate) saved_text: RwSignal<Option<String>>,
    /// The job of the example that is selected in the Batch tab, while its batch is on show.
    pub(crate) batch_example: RwSignal<Option<PatchJob>>,
    history: RwSignal<Undo<RecipeChoice>>,
}

/// Which way to move through the undo history.
#[derive(Clone, Copy)]
pub(crate) enum HistoryStep {
    Undo = -1,
    Redo = 1,
}

impl RecipeEditor {
    /// Nothing is asked of the workers until the recipe `is_wanted`.
    pub(super) fn new(view: RwSignal<View>, source: Source, is_wanted: Memo<bool>) -> Self {
        let users_choice = Memo::new(move |_| view.read().recipe.clone());
        let choice = fit_to_data(source, users_choice, is_wanted);
        let form = source.answer_to(
            move || choice.get(),
            async move |choice: RecipeChoice| {
                let form = source.ask(Lane::SAMPLES, DescribeRecipe { recipe: choice.clone() }).await;
                Answered { question: choice, answer: Arc::new(form.unwrap_or_else(form_of_error)) }
            },
        );
        let history = record_history(view, source, users_choice);
        let saved_text = RwSignal::new(None);
        source.on_change(move |_| saved_text.set(None));
        Self { view, source, choice, form, saved_text, batch_example: RwSignal::new(None), history }
    }

    /// The last form that a worker made, which may be that of the recipe before the latest change.
    pub(crate) fn latest_form(self) -> Option<Arc<RecipeForm>> {
        Some(self.form.get()?.answer)
    }

    /// The form of the recipe as it stands, or `None` while that is being made.
    pub(crate) fn current_form(self) -> Option<Arc<RecipeForm>> {
        let Answered { question, answer } = self.form.get()?;
        if self.choice.read().as_ref() == Some(&question) { Some(answer) } else { None }
    }

    /// The built-in recipe called `name`, with no changes. If `name` is `None`, it is the source's own recipe as it was
    /// last saved.
    pub(crate) fn unedited(self, name: Option<String>) -> RecipeChoice {
        let saved_text = self.saved_text.get();
        let text = if name.is_none() { saved_text } else { None };
        RecipeChoice { name, text, settings: Vec::new() }
    }

    /// The job that makes a sample's first example, with the view's seed and epoch.
    pub(crate) fn first_job(self, sample: usize) -> Option<PatchJob> {
        let recipe = self.choice.get()?;
        let view = self.view.read();
        Some(PatchJob {
            source_number: self.source.number.get(),
            sample,
            recipe,
            seed: view.seed,
            epoch: view.epoch,
            draw_number: 0,
            pinned_origin: None,
            inspected: None,
        })
    }

    /// Puts another recipe in the view, with `step` as the chosen step.
    pub(crate) fn replace(self, recipe: RecipeChoice, step: Option<usize>) {
        self.view.update(|view| {
            view.recipe = recipe;
            view.step = step;
            view.pinned_origin = None;
        });
    }

    /// Makes `recipe` the first in the undo history.
    pub(super) fn restart_history(self, recipe: RecipeChoice) {
        self.history.set(Undo::new(recipe));
    }

    /// Has a worker edit the recipe's text. The result is dropped if the recipe has changed meanwhile.
    pub(crate) fn edit(self, edit: Edit) {
        let Some(choice) = self.choice.get_untracked() else { return };
        // Until the form has caught up with a new text, the number on a card may be that of another step.
        let is_form_of_text = self
            .form
            .get_untracked()
            .is_some_and(|Answered { question, .. }| question.name == choice.name && question.text == choice.text);
        if !is_form_of_text && matches!(edit, Edit::Remove { .. } | Edit::Move { .. } | Edit::Unset { .. }) {
            return;
        }
        spawn_local(async move {
            let answer = self.source.ask(Lane::SAMPLES, EditRecipe { recipe: choice.clone(), edit }).await;
            // An error needs no message, because editing fails only on a text that is not TOML, and the panel already
            // says that.
            if let Ok(edited) = answer
                && self.choice.get_untracked() == Some(choice)
            {
                self.replace(edited.recipe, edited.step);
            }
        });
    }

    pub(crate) fn can_step_history(self, step: HistoryStep) -> bool {
        self.history.read().can_step(step as isize)
    }

    pub(crate) fn step_history(self, step: HistoryStep) {
        let recipe = self.history.write().step(step as isize);
        if let Some(recipe) = recipe {
            self.replace(recipe, None);
        }
    }
}

fn form_of_error(message: String) -> RecipeForm {
    RecipeForm { mistake: Some(Mistake { message, line: None, step: None }), ..RecipeForm::default() }
}

/// The user's recipe, plus the settings that a worker suggests for this data. The user's own settings take precedence.
fn fit_to_data(source: Source, users_choice: Memo<RecipeChoice>, is_wanted: Memo<bool>) -> Memo<Option<RecipeChoice>> {
    let suggestion = source.answer_to(
        move || if is_wanted.get() { Some(users_choice.read().name.clone()) } else { None },
        async move |name: Option<String>| {
            let fitted = source.ask(Lane::SAMPLES, SuggestSettings { recipe_name: name.clone() }).await;
            Answered { question: name, answer: fitted.unwrap_or_default() }
        },
    );
    Memo::new(move |_| {
        let mut choice = users_choice.get();
        let mut suggested = suggestion.get().filter(|suggestion| suggestion.question == choice.name)?.answer;
        // A recipe that has been rewritten has the suggestions in its text already.
        if choice.text.is_none() {
            suggested.settings.retain(|(key, _)| choice.settings.iter().all(|(users_key, _)| users_key != key));
            choice.settings.splice(..0, suggested.settings);
            choice.text = suggested.text;
        }
        Some(choice)
    })
}

/// An undo history of the user's recipe, which starts afresh with each source.
fn record_history(
    view: RwSignal<View>,
    source: Source,
    users_choice: Memo<RecipeChoice>,
) -> RwSignal<Undo<RecipeChoice>> {
    let history = RwSignal::new(Undo::new(users_choice.get_untracked()));
    Effect::new(move |last: Option<OfSource<RecipeChoice>>| {
        let choice = users_choice.get();
        let source_number = source.chosen_count();
        match last {
            Some(last) if last.source_number == source_number => {
                let subject = subject_of_change(&last.value, &choice, &view.read_untracked());
                history.write().record(choice.clone(), subject, Date::now());
            }
            _ => history.set(Undo::new(choice.clone())),
        }
        OfSource { source_number, value: choice }
    });
    history
}

/// Identifies the control that a change was made with. Quick changes with one control, such as a slider or the text
/// area, are undone together.
fn subject_of_change(before: &RecipeChoice, after: &RecipeChoice, view: &View) -> Option<String> {
    if before.text == after.text {
        after.settings.last().map(|(key, _)| key.clone())
    } else if view.as_text {
        // The empty key, which no setting has, means typing in the text area.
        Some(String::new())
    } else {
        None
    }
}
