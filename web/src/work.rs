//! The recipe that is being worked on.

use std::rc::Rc;
use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Edit, PatchJob, RecipeChoice, RecipeForm, Reply, Request};
use patchlens_view::link::View;
use patchlens_view::undo::Undo;

use crate::answers::answers;
use crate::state::App;
use crate::workers::{SAMPLES, Workers, ask};

#[derive(Clone, Copy)]
pub(crate) struct Work {
    /// The view's, with the settings that fit it to the data.
    pub(crate) choice: Memo<Option<RecipeChoice>>,
    /// With the choice that it is of.
    answer: Signal<Option<(RecipeChoice, Arc<RecipeForm>)>>,
    /// What the recipe's file has been made to hold, which the workers do not know.
    pub(crate) saved: RwSignal<Option<String>>,
    pub(crate) undo: RwSignal<Undo<RecipeChoice>>,
}

impl Work {
    pub(crate) fn new(
        view: RwSignal<View>,
        opening: RwSignal<u32>,
        workers: StoredValue<Rc<Workers>, LocalStorage>,
        is_wanted: Memo<bool>,
    ) -> Self {
        let own = Memo::new(move |_| view.read().recipe.clone());
        let fitting = answers(
            opening,
            move || is_wanted.get().then(|| own.read().name.clone()),
            async move |name: Option<String>| {
                (name.clone(), ask!(workers.get_value(), SAMPLES, Request::Fitting(name), (Reply::Fitting(settings), _) => settings).unwrap_or_default())
            },
        );
        let choice = Memo::new(move |_| {
            let mut choice = own.get();
            let (_, mut settings) = fitting.get().filter(|(name, _)| *name == choice.name)?;
            // A text has had them written in.
            settings.retain(|(key, _)| choice.text.is_none() && choice.settings.iter().all(|(other, _)| other != key));
            choice.settings.splice(..0, settings);
            Some(choice)
        });
        let answer = answers(
            opening,
            move || choice.get(),
            async move |choice: RecipeChoice| {
                let form =
                    ask!(workers.get_value(), SAMPLES, Request::Form(choice.clone()), (Reply::Form(form), _) => form);
                let failed = |message| RecipeForm {
                    mistake: Some(patchlens_protocol::Mistake { message, line: None, step: None }),
                    ..RecipeForm::default()
                };
                (choice, Arc::new(form.unwrap_or_else(failed)))
            },
        );

        let (saved, undo) = (RwSignal::new(None), RwSignal::new(Undo::new(own.get_untracked())));
        Effect::new(move |last: Option<(u32, RecipeChoice)>| {
            let now = own.get();
            match last.filter(|(source, _)| *source == opening.get()) {
                Some((_, last)) => {
                    let subject = match last.text == now.text {
                        true => now.settings.last().map(|(key, _)| key.clone()),
                        false => view.read_untracked().as_text.then(String::new),
                    };
                    undo.write().note(now.clone(), subject, js_sys::Date::now());
                }
                None => undo.set(Undo::new(now.clone())),
            }
            (opening.get(), now)
        });
        Self { choice, answer, saved, undo }
    }

    /// It may be that of the choice before.
    pub(crate) fn form(self) -> Option<Arc<RecipeForm>> {
        self.answer.get().map(|(_, form)| form)
    }

    pub(crate) fn current_form(self) -> Option<Arc<RecipeForm>> {
        self.answer.get().filter(|(choice, _)| Some(choice) == self.choice.read().as_ref()).map(|(_, form)| form)
    }

    /// The recipe of `name` with no changes.
    pub(crate) fn unedited(self, name: Option<String>) -> RecipeChoice {
        RecipeChoice { text: self.saved.get().filter(|_| name.is_none()), name, settings: Vec::new() }
    }
}

impl App {
    /// The first example of a sample.
    pub(crate) fn job(self, sample: usize) -> Option<PatchJob> {
        let (recipe, view) = (self.work.choice.get()?, self.view.read());
        Some(PatchJob {
            opening: self.opening.get(),
            sample,
            recipe,
            seed: view.seed,
            epoch: view.epoch,
            turn: 0,
            pinned: None,
            step: None,
        })
    }

    pub(crate) fn use_recipe(self, recipe: RecipeChoice, step: Option<usize>) {
        self.view.update(|view| (view.recipe, view.step, view.pinned) = (recipe, step, None));
    }

    pub(crate) fn edit(self, edit: Edit) {
        let Some(choice) = self.work.choice.get_untracked() else { return };
        spawn_local(async move {
            // A text that cannot be edited has its mistake on show already.
            let edited = ask!(self.workers(), SAMPLES, Request::Edit(choice.clone(), edit), (Reply::Edit(choice, step), _) => (choice, step));
            if let Some((choice, step)) = edited.ok().filter(|_| self.work.choice.get_untracked() == Some(choice)) {
                self.use_recipe(choice, step);
            }
        });
    }

    /// Undoes by -1, and redoes by 1.
    pub(crate) fn step_undo(self, by: isize) {
        let recipe = self.work.undo.write().step(by);
        recipe.into_iter().for_each(|recipe| self.use_recipe(recipe, None));
    }
}
