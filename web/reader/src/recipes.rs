//! The recipe that the page has chosen: its text, its form, and changes to it.

use patchlens_compute::DType;
use patchlens_dataset::Role;
use patchlens_dataset::document::Document;
use patchlens_display::Layer;
use patchlens_protocol::{ControlForm, Edit, Mistake, RecipeChoice, RecipeForm, Reply, Settings, StepForm, Widget};
use patchlens_recipe::edit::{Editor, declarations, is_for_labels, step_at};
use patchlens_recipe::{Control, Error, Kind, Param, Recipe, Setting, Step};

use crate::samples::Samples;
use crate::{Failure, Result, scenes};

const FOR_VOLUMES: &str = "volume-patches";
const FOR_PHOTOS: &str = "image-batches";

fn parsed(settings: &Settings) -> Result<Vec<Setting>> {
    settings.iter().map(|(key, value)| format!("{key}={value}").parse().map_err(Failure)).collect()
}

pub(crate) fn mistake(error: &Error) -> Mistake {
    match error {
        Error::Document(place) | Error::Misfit { mistake: place, .. } => Mistake {
            message: place.message.to_string(),
            line: Some(place.line()),
            step: step_at(&place.document, place.span.start),
        },
        Error::Setting { key, cause } => Mistake { message: format!("{key}: {cause}"), line: None, step: None },
        other => Mistake { message: other.to_string(), line: None, step: None },
    }
}

fn control_form(Control { parameter, key, value, is_given }: Control) -> ControlForm {
    let widget = match parameter.kind {
        Kind::Bool => Widget::Switch,
        Kind::Choice(choices) => Widget::Choice(choices.iter().map(ToString::to_string).collect()),
        Kind::Number { min, max } | Kind::Numbers { min, max } | Kind::Range { min, max } => {
            Widget::Number { limits: [min, max], is_whole: false }
        }
        Kind::Integer { min, max } => Widget::Number { limits: [min as f64, max as f64], is_whole: true },
        Kind::Shape => Widget::Number { limits: [1.0, f64::INFINITY], is_whole: true },
        _ => Widget::Text,
    };
    let is_plain = is_given && !parameter.kind.is_fields();
    ControlForm { name: parameter.name.into(), doc: parameter.doc.replace('`', ""), key, value, is_plain, widget }
}

fn param_form(Param { name, value, choices }: Param) -> ControlForm {
    let widget = match value.parse::<bool>() {
        Ok(_) => Widget::Switch,
        _ if choices.is_empty() => Widget::Text,
        _ => Widget::Choice(choices),
    };
    ControlForm { key: name.clone(), name, doc: String::new(), value, is_plain: true, widget }
}

fn step_form(step: &Step) -> StepForm {
    StepForm {
        number: step.number,
        op: step.declaration.op.into(),
        doc: step.declaration.doc.replace('`', ""),
        fields: step
            .controls()
            .find(|control| control.parameter.kind.is_fields())
            .map(|control| control.value)
            .unwrap_or_default(),
        runs: step.runs(),
        is_rule: declarations().any(|(own, is_rule)| is_rule && std::ptr::eq(own, step.declaration)),
        controls: step.controls().map(control_form).collect(),
    }
}

impl Samples {
    /// The layout's, unless it is for photos and these have depth. Without one, it goes by the first image.
    fn usual_recipe(&self) -> &str {
        let image = self.fields(Role::Image).next().and_then(|name| self.first_sound(name));
        let is_deep = image.as_ref().is_some_and(|(_, field)| field.spatial_shape().len() > 2);
        let is_photo = image.is_some_and(|(_, field)| {
            field.picture.is_some() || field.channels() == 3 && field.info().dtype == DType::Uint8
        }) && self.fields(Role::Labels).next().is_none();
        match self.layouts_recipe() {
            Some(FOR_PHOTOS) | None if is_deep => FOR_VOLUMES,
            Some(name) => name,
            None if is_photo => FOR_PHOTOS,
            None => FOR_VOLUMES,
        }
    }

    fn document(&self, choice: &RecipeChoice) -> Result<Document> {
        let own = self
            .session
            .recipe
            .as_ref()
            .filter(|_| choice.name.is_none())
            .map(|toml| Document::new(&toml.name, &toml.text));
        let name = || choice.name.as_deref().unwrap_or_else(|| self.usual_recipe());
        let start = own
            .or_else(|| Recipe::built_in(name()))
            .ok_or_else(|| Failure(format!("there is no recipe called {}", name())))?;
        Ok(choice.text.as_ref().map_or_else(|| start.clone(), |text| Document::new(&start.name, text)))
    }

    pub(crate) fn recipe(&self, choice: &RecipeChoice) -> Result<Recipe> {
        Recipe::parse(&self.document(choice)?, &parsed(&choice.settings)?)
            .map_err(|error| Failure(mistake(&error).message))
    }

    /// The same recipe, with as many of its settings as can be in its text.
    pub(crate) fn written(&self, choice: &RecipeChoice) -> Result<RecipeChoice> {
        let (document, mut settings) = (self.document(choice)?, choice.settings.clone());
        let mut text = document.text.to_string();
        if let Some(mut editor) = Editor::new(&document).ok().filter(|_| !settings.is_empty()) {
            let mut parsed = parsed(&settings)?.into_iter();
            settings.retain(|_| parsed.next().is_some_and(|setting| !editor.set(&setting)));
            text = editor.finish().text.to_string();
        }
        Ok(RecipeChoice { name: choice.name.clone(), text: Some(text), settings })
    }

    pub(crate) fn form(&self, choice: &RecipeChoice) -> Result<RecipeForm> {
        let (document, written) = (self.document(choice)?, self.written(choice)?);
        let outcome = Recipe::parse(&document, &parsed(&choice.settings)?);
        let place =
            Recipe::parse(&self.document(&written)?, &parsed(&written.settings)?).err().map(|error| mistake(&error));
        let mut form = RecipeForm {
            name: document.name.to_string(),
            text: written.text.unwrap_or_default(),
            unwritten: written.settings,
            ..RecipeForm::default()
        };
        form.mistake = outcome
            .as_ref()
            .err()
            .map(mistake)
            .map(|own| Mistake { message: own.message.clone(), ..place.unwrap_or(own) });
        // A wrong setting is mended in the form that it would have without any.
        if let Ok(recipe) = outcome.or_else(|_| Recipe::parse(&document, &[])) {
            // The repeats of a step share their number and their controls.
            form.steps =
                recipe.steps().chunk_by(|a, b| a.number == b.number).map(|repeats| step_form(&repeats[0])).collect();
            let is_loose = |param: &&Param| {
                form.steps.iter().flat_map(|step| &step.controls).all(|control| control.key != param.name)
            };
            form.params = recipe.params().iter().filter(is_loose).cloned().map(param_form).collect();
        }
        if let Some(mistake) = form.mistake.as_mut().filter(|mistake| mistake.step.is_none()) {
            let is_blamed = |step: &&StepForm| {
                step.controls.iter().any(|control| mistake.message.starts_with(&format!("{}: ", control.key)))
            };
            mistake.step = form.steps.iter().find(is_blamed).map(|step| step.number);
        }
        Ok(form)
    }

    pub(crate) fn edit(&self, choice: &RecipeChoice, edit: Edit) -> Result<Reply> {
        let written = self.written(choice)?;
        let (mut editor, schema) = (Editor::new(&self.document(&written)?)?, self.dataset().schema());
        let step = match edit {
            Edit::Add { op, after } => {
                let (declaration, _) = declarations().nth(op).expect("the page has the same list");
                let recipe = self.recipe(&written).ok();
                let labels = recipe
                    .as_ref()
                    .and_then(|recipe| recipe.stand_in(Role::Labels))
                    .or(self.fields(Role::Labels).next().map(|name| &**name));
                let field = labels
                    .filter(|_| is_for_labels(declaration))
                    .or_else(|| recipe.as_ref()?.field_after(after.unwrap_or(usize::MAX)));
                let (field, column) =
                    (field.or(schema.fields.keys().next().map(|name| &**name)), schema.columns.first());
                Some(editor.add(declaration, after, field.unwrap_or("image"), column.map_or("label", |name| name)))
            }
            Edit::Remove(step) => {
                editor.remove(step);
                None
            }
            Edit::Move { step, to } => {
                editor.shift(step, to);
                Some(to)
            }
            Edit::Unset(step, name) => {
                editor.unset(step, &name);
                Some(step)
            }
        };
        Ok(Reply::Edit(RecipeChoice { text: Some(editor.finish().text.to_string()), ..written }, step))
    }

    /// A built-in recipe's defaults suit one dataset. These make it say something about the first sample of any.
    pub(crate) async fn fitting(&self, name: Option<String>) -> Result<Settings> {
        let (plain, mut settings) = (RecipeChoice { name, ..RecipeChoice::default() }, Settings::new());
        if plain.name.is_none() && self.session.recipe.is_some() {
            return Ok(settings);
        }
        for (name, role) in [("image", Role::Image), ("mask", Role::Labels)] {
            let first = self
                .fields(role)
                .next()
                .filter(|_| self.fields(role).count() > 1 && self.fields(role).all(|own| own != name));
            let setting = Vec::from_iter(first.map(|first| (format!("fields.{name}"), first.clone())));
            if self.recipe(&RecipeChoice { settings: setting.clone(), ..plain.clone() }).is_ok() {
                settings.extend(setting);
            }
        }
        let Some((name, (sample, image))) =
            self.fields(Role::Image).next().and_then(|name| Some((name, self.first_sound(name)?)))
        else {
            return Ok(settings);
        };
        let (recipe, start) = (self.recipe(&plain)?, self.document(&plain)?.name);
        let usual = |name: &str| {
            recipe.params().iter().find(|param| param.name == name).and_then(|param| param.value.parse::<f64>().ok())
        };
        if &*start != FOR_VOLUMES {
            let short = image
                .spatial_shape()
                .into_iter()
                .min()
                .filter(|&short| &*start == FOR_PHOTOS && Some(short as f64) < usual("size"));
            settings.extend(short.map(|short| ("size".into(), short.to_string())));
            return Ok(settings);
        }
        let side = |len: &u64| (len / 2).clamp(32, 128).min(*len).to_string();
        settings.push(("shape".into(), Vec::from_iter(image.spatial_shape().iter().map(side)).join(",")));
        settings.push(("position".into(), "uniform".into()));

        let (statistics, ..) =
            scenes::statistics(&Layer::new(name, &image, &[]), Some((self, sample)), None).await.unwrap_or_default();
        if usual("clip").is_some_and(|clip| !(statistics.window[1] / 2.0..statistics.max).contains(&clip)) {
            settings.push(("clip".into(), "inf".into()));
        }
        Ok(settings)
    }
}
