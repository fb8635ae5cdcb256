//! What a user should know about a recipe on a dataset as a whole: the images that it leaves out, and what its steps
//! have chosen for themselves.

use patchlens_dataset::{Dataset, LAYOUT_FILE, Role, Schema};
use patchlens_hint::Message;

use crate::{Input, Plan, Recipe, Result, Step};

/// This many samples, spread over the selection, are asked whether they have a field.
const MAX_INSPECTED_SAMPLES: usize = 16;

impl Recipe {
    /// The notes for a run over `samples`. `plan` is that of any one of them, as [`Self::check`] gives it.
    pub fn notes(&self, dataset: &dyn Dataset, samples: &[usize], plan: &Plan) -> Result<Vec<Message>> {
        let mut notes = Vec::from_iter(self.note_on_unused_images(dataset, samples, plan));
        notes.extend(self.notes_on_all_images(dataset));
        notes.extend(note_on_background_channel(plan));
        for step in self.running_steps() {
            notes.extend(step.operation.note(dataset, step)?);
        }
        Ok(notes)
    }

    /// Names the images that the recipe does not read, if it reads another. A recipe for masks or features alone plainly
    /// means to read none.
    fn note_on_unused_images(&self, dataset: &dyn Dataset, samples: &[usize], plan: &Plan) -> Option<Message> {
        let schema = dataset.schema();
        let images = schema.fields.iter().filter(|(_, meaning)| meaning.is_data(Role::Image));
        let (read, mut unused): (Vec<&str>, Vec<&str>) =
            images.map(|(name, _)| name.as_str()).partition(|name| reads_field(plan, name));
        if read.is_empty() {
            return None;
        }
        unused.retain(|name| {
            !self.provides_for(schema, name)
                && !is_other_view(schema, name, &read)
                && some_sample_has(dataset, samples, name)
        });
        if unused.is_empty() {
            return None;
        }
        let them = if unused.len() == 1 { "it" } else { "them" };
        let note = format!(
            "the recipe reads `{}` and leaves out `{}`; to train on {them} too, list {them} in a recipe's `outputs`, or \
             stack the images with the step `join_channels`",
            read.join("`, `"),
            unused.join("`, `")
        );
        Some(note.into())
    }

    /// Whether the recipe's author has thought of a field that is not read: it is optional, or a step that is switched
    /// off names it.
    fn provides_for(&self, schema: &Schema, field: &str) -> bool {
        let switched_off = self.steps.iter().filter(|step| !step.runs()).flat_map(Step::used_names);
        let mut names = switched_off.chain(&self.optional);
        names.any(|name| self.field_name(schema, name).is_ok_and(|named| named == field))
    }
}

/// Names labels whose channels a step takes for classes although they leave no voxel over for the background, as those
/// of `np.eye(n)[ids]` do. The values cannot tell whether the first channel is the background or a class.
fn note_on_background_channel(plan: &Plan) -> Option<Message> {
    let read = plan.inputs.iter().find_map(|input| match input {
        Input::Read(read) if read.takes_channels_for_classes() => {
            let meaning = &read.field.meaning;
            let covers_every_voxel = meaning.inferred.is_some_and(|inferred| inferred.lacks_black);
            (covers_every_voxel && meaning.classes.is_empty()).then_some(read)
        }
        _ => None,
    })?;
    let note = format!(
        "every voxel of `{}` has a channel set, and the first channel counts as class 1, so nothing is background; name \
         the channels in a {LAYOUT_FILE}, as in classes = [\"background\", \"liver\"]",
        read.name
    );
    Some(note.into())
}

fn reads_field(plan: &Plan, field: &str) -> bool {
    plan.inputs.iter().any(|input| matches!(input, Input::Read(read) if read.name == field))
}

/// Whether `field` is the other half of a stereo pair with one of the images that are `read`, and so no other modality.
fn is_other_view(schema: &Schema, field: &str, read: &[&str]) -> bool {
    let pairs_with = |one: &str, other: &str| schema.fields[one].pair.as_deref() == Some(other);
    read.iter().any(|image| pairs_with(image, field) || pairs_with(field, image))
}

/// Whether a field is more than an optional one of the layout. A file that cannot be opened is there all the same.
fn some_sample_has(dataset: &dyn Dataset, samples: &[usize], field: &str) -> bool {
    let stride = samples.len().div_ceil(MAX_INSPECTED_SAMPLES).max(1);
    samples.iter().step_by(stride).any(|&sample| !matches!(dataset.field(sample, field), Ok(None)))
}
