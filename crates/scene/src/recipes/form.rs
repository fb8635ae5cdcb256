//! Describes a recipe as a form: a control for each argument of each step, and what is wrong with the recipe.

use patchlens_protocol::{ControlForm, Edit, Mistake, RecipeChoice, RecipeForm, StepForm, Widget};
use patchlens_recipe::edit::{Draft, DraftStep, UnusedResult};
use patchlens_recipe::{Control, Param, ParameterKind, Recipe};

use super::choice::{document, mistake, typed_settings, with_settings_written};
use crate::failure::Result;
use crate::samples::Samples;

pub(crate) fn form(samples: &Samples, choice: &RecipeChoice) -> Result<RecipeForm> {
    let start = document(samples, choice)?;
    let written = with_settings_written(samples, choice)?;
    let shown = document(samples, &written)?;
    let parsed = Recipe::parse(&start, &typed_settings(&choice.settings));
    let mut form = RecipeForm { name: start.name.to_string(), ..RecipeForm::default() };

    if let Err(error) = &parsed {
        // Keep the message, which describes what the user did. Take the line from the text that the page shows, which
        // has the settings written in.
        let own = mistake(error);
        let parsed_as_shown = Recipe::parse(&shown, &typed_settings(&written.settings));
        form.mistake = Some(match parsed_as_shown {
            Err(error_as_shown) => Mistake { message: own.message, ..mistake(&error_as_shown) },
            Ok(_) => own,
        });
    }
    if let Some(draft) = Draft::read(&shown) {
        let unused = draft.unused_results();
        form.steps = draft.steps.iter().map(|step| step_form(step, &unused)).collect();
        form.params = draft.params.iter().filter_map(|param| param_form(param, &form.steps)).collect();
        give_steps_their_own_switches(&mut form);
        offer_groups(&draft, &mut form.steps);
        let unused_labels = draft.unused_labels(samples.dataset().schema()).into_iter();
        // A layout may provide for labels that these samples do not have.
        form.unused_labels =
            unused_labels.filter(|name| samples.first_readable(name).is_some()).map(Into::into).collect();
        form.outputs = Some(draft.written_outputs.join(", "));
    }
    if let Some(mistake) = &mut form.mistake
        && mistake.step.is_none()
    {
        mistake.step = step_named_by(&mistake.message, &form.steps);
    }
    form.text = written.text.unwrap_or_default();
    form.unwritten = written.settings;
    Ok(form)
}

/// Finds the step that an error is about, by matching the start of `message` against the keys of the steps' controls.
fn step_named_by(message: &str, steps: &[StepForm]) -> Option<usize> {
    let is_named = |control: &ControlForm| message.starts_with(&format!("{}: ", control.key));
    steps.iter().find(|step| step.controls.iter().any(is_named)).map(|step| step.number)
}

fn step_form(step: &DraftStep, unused: &[UnusedResult]) -> StepForm {
    let own_unused = unused.iter().filter(|result| result.step == step.number);
    StepForm {
        number: step.number,
        op: step.op.clone(),
        doc: step.declaration.map(|declaration| declaration.doc.replace('`', "")).unwrap_or_default(),
        fields: fields_text(step),
        result: step.results.join(", "),
        unused_results: own_unused.map(|result| result.name.clone()).collect(),
        runs: step.runs(),
        is_rule: step.is_rule,
        controls: step.controls.iter().map(|control| control_form(control, step.number)).collect(),
    }
}

fn fields_text(step: &DraftStep) -> String {
    if step.works_on_all_images() {
        "every image".into()
    } else if step.works_on_all_fields() {
        "every spatial field".into()
    } else {
        step.fields.join(", ")
    }
}

fn control_form(control: &Control, step: usize) -> ControlForm {
    let parameter = control.parameter;
    let widget = match parameter.kind {
        _ if parameter.is_id() => Widget::Text,
        ParameterKind::Bool => Widget::Switch,
        ParameterKind::Choice(choices) => Widget::Choice(choices.iter().map(ToString::to_string).collect()),
        ParameterKind::Number { min, max }
        | ParameterKind::Numbers { min, max }
        | ParameterKind::Range { min, max } => Widget::Number { limits: [min, max], is_whole: false },
        ParameterKind::Integer { min, max } => Widget::Number { limits: [min as f64, max as f64], is_whole: true },
        ParameterKind::Shape => Widget::Number { limits: [1.0, f64::INFINITY], is_whole: true },
        _ => Widget::Text,
    };
    let is_missing = parameter.is_required && !control.is_given;
    let unset = Edit::Unset { step, argument: parameter.name.into() };
    ControlForm {
        name: parameter.name.into(),
        doc: parameter.doc.replace('`', ""),
        key: control.key.clone(),
        value: control.value.clone(),
        is_always_shown: is_missing || (control.is_given && !parameter.kind.names_fields()),
        is_step_switch: parameter.is_step_switch(),
        widget,
        when_emptied: if parameter.is_required { None } else { Some(unset) },
    }
}

/// Where a parameter such as `train` switches several steps, a step's own switch is to turn off that step alone.
fn give_steps_their_own_switches(form: &mut RecipeForm) {
    for step in &mut form.steps {
        for control in &mut step.controls {
            if control.is_step_switch && form.params.iter().any(|param| param.key == control.key) {
                control.key = format!("{}.{}", step.number, control.name);
            }
        }
    }
}

/// Makes the control by which a step joins a group a menu of the groups before it. The empty choice leaves the group.
fn offer_groups(draft: &Draft, forms: &mut [StepForm]) {
    let mut choices = vec![String::new()];
    for (step, form) in draft.steps.iter().zip(forms) {
        for (control, control_form) in step.controls.iter().zip(&mut form.controls) {
            if control.parameter.is_group_membership() {
                control_form.widget = Widget::Choice(choices.clone());
            }
        }
        choices.extend(step.opened_group().map(str::to_owned));
    }
}

/// The control for one of the recipe's parameters. There is none if just one step has it, in its own form.
fn param_form(param: &Param, steps: &[StepForm]) -> Option<ControlForm> {
    let controls = steps.iter().flat_map(|step| &step.controls);
    let uses: Vec<&ControlForm> = controls.filter(|control| control.key == param.name).collect();
    let (widget, value) = match uses[..] {
        [_] => return None,
        [first, ..] if param.choices.is_empty() => (first.widget.clone(), first.value.clone()),
        _ => (plain_widget(param), param.value.clone()),
    };
    Some(ControlForm {
        name: param.name.clone(),
        doc: String::new(),
        key: param.name.clone(),
        value,
        is_always_shown: true,
        is_step_switch: false,
        widget,
        when_emptied: None,
    })
}

/// The widget that suits a parameter by its own value and choices.
fn plain_widget(param: &Param) -> Widget {
    if param.value.parse::<bool>().is_ok() {
        Widget::Switch
    } else if param.choices.is_empty() {
        Widget::Text
    } else {
        Widget::Choice(param.choices.clone())
    }
}
