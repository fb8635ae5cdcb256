//! Steps that change an image's colours as torchvision does. Each draws once for all of its fields. A uint8 image stays
//! so, and any other becomes float32, whether the step is applied or not.

use patchlens_compute::{ColourChange, DType};
use patchlens_dataset::Dataset;
use patchlens_hint::{Hint, Message};

use super::draws::index_below;
use super::white::{WHITE, white_of};
use crate::declare::{IMAGE_FIELDS, RandomRange, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

/// The greatest factor that the kernel's fixed point holds.
const MAX_FACTOR: f64 = 100.0;

/// Checks that a value is a grey or RGB image, and gives it a dtype whose colours can be changed.
fn prepare_image(planner: &mut Planner, step: &Step, image: &mut Value) -> ValueResult<()> {
    let role = image.meaning.role;
    if !role.is_interpolated() {
        return Err(format!("is {}, which `{}` would make meaningless", role.name(), step.declaration.op).into());
    }
    if image.invalid.marker.is_some() {
        return Err("has an invalid value, which is no colour; add a `replace_nan` step first".into());
    }
    let channels = image.geometry.axis('c').map_or(1, |axis| image.geometry.len_of(axis));
    if channels != 1 && channels != 3 {
        let advice = "drop alpha with `rgb`, or choose three with `select_channels`";
        return Err(format!("has {channels} channels, and colours have one or three; {advice}").into());
    }
    if image.dtype() != DType::Uint8 {
        planner.emitter.make_float(image)?;
    }
    Ok(())
}

declare_step! {
    /// Changes the brightness, contrast, saturation and hue of a grey or RGB image in a random order, as torchvision's
    /// `ColorJitter` does, and clamps each result to between black and white. One number is exactly that factor, so
    /// torchvision's `brightness=0.4` is `[0.6, 1.4]` here, and its `hue=0.1` is `[-0.1, 0.1]`. A uint8 image stays so,
    /// and any other becomes float32 on its own scale.
    #[step(op = "colour_jitter", works_on = IMAGE_FIELDS)]
    struct ColourJitter {
        /// What to multiply by. 1 changes nothing.
        brightness: RandomRange = takes::random_range(0.0, MAX_FACTOR).or("1"),
        /// The factor for the distance from the whole field's mean grey.
        contrast: RandomRange = takes::random_range(0.0, MAX_FACTOR).or("1"),
        /// The factor for the distance from each pixel's own grey.
        saturation: RandomRange = takes::random_range(0.0, MAX_FACTOR).or("1"),
        /// The share of the colour wheel to turn by.
        hue: RandomRange = takes::random_range(-0.5, 0.5).or("0"),
        white: Option<f64> = WHITE,
        probability: f64 = takes::probability(),
    }
}

impl Operation for ColourJitter {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, *self.probability, &mut generator);
        let mut changes = vec![
            ColourChange::Brightness(self.brightness.draw(&mut generator) as f32),
            ColourChange::Contrast(self.contrast.draw(&mut generator) as f32),
            ColourChange::Saturation(self.saturation.draw(&mut generator) as f32),
            ColourChange::Hue(self.hue.draw(&mut generator) as f32),
        ];
        for last in (1..changes.len()).rev() {
            changes.swap(last, index_below(last + 1, &mut generator));
        }
        changes.retain(|&change| is_applied && !changes_nothing(change));
        planner.change(step, |planner, image| {
            prepare_image(planner, step, image)?;
            let white = white_of(planner, image, *self.white)?;
            planner.emitter.recolour(image, white, changes.clone())
        })
    }

    fn works_on_images(&self) -> bool {
        true
    }

    /// Points out a number that was probably meant as torchvision takes it.
    fn note(&self, _dataset: &dyn Dataset, step: &Step) -> Result<Option<Message>> {
        let neutral_values =
            [(&self.brightness, 1.0), (&self.contrast, 1.0), (&self.saturation, 1.0), (&self.hue, 0.0)];
        for (argument, neutral) in neutral_values {
            let number = argument.low;
            if argument.is_fixed() && number > 0.0 && number < 1.0 {
                // The subtraction leaves noise in the last digits of a float64.
                let value = format!("[{},{}]", (neutral - number) as f32, (neutral + number) as f32);
                let note = format!(
                    "step {} gives every example a `{}` of exactly {number}; to draw it as torchvision does, use ",
                    step.number, argument.name
                );
                return Ok(Some(Message::from(note).hint(Hint::Set { key: step.setting_key(argument), value })));
            }
        }
        Ok(None)
    }
}

fn changes_nothing(change: ColourChange) -> bool {
    match change {
        ColourChange::Brightness(factor) | ColourChange::Contrast(factor) | ColourChange::Saturation(factor) => {
            factor == 1.0
        }
        ColourChange::Hue(turn) => turn == 0.0,
        ColourChange::Grey | ColourChange::Solarise(_) => false,
    }
}

declare_step! {
    /// Sets all three channels of an RGB image to its grey, as torchvision's `RandomGrayscale` does. A grey image keeps
    /// its values. A uint8 image stays so, with Pillow's very bytes, and any other becomes float32.
    #[step(op = "grey", works_on = IMAGE_FIELDS)]
    struct Grey {
        probability: f64 = takes::probability(),
    }
}

impl Operation for Grey {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, *self.probability, &mut generator);
        planner.change(step, |planner, image| {
            prepare_image(planner, step, image)?;
            let has_colour = image.geometry.axis('c').is_some_and(|axis| image.geometry.len_of(axis) > 1);
            if is_applied && has_colour {
                // Nothing is clamped, so any white will do.
                planner.emitter.recolour(image, 1.0, vec![ColourChange::Grey])?;
            }
            Ok(())
        })
    }

    fn works_on_images(&self) -> bool {
        true
    }
}

declare_step! {
    /// Replaces each value of a grey or RGB image that is at or above a threshold with white minus that value, as
    /// torchvision's `RandomSolarize` does. A uint8 image stays so, and any other becomes float32.
    #[step(op = "solarise", works_on = IMAGE_FIELDS)]
    struct Solarise {
        /// On the image's own scale, such as 128 for uint8, or 0.5 after `to_unit`. If absent, half of white.
        threshold: Option<f64> = takes::number(0.0, f64::MAX).optional(),
        white: Option<f64> = WHITE,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Solarise {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, *self.probability, &mut generator);
        planner.change(step, |planner, image| {
            prepare_image(planner, step, image)?;
            let white = white_of(planner, image, *self.white)?;
            let threshold = self.threshold.map_or(white / 2.0, |threshold| threshold as f32);
            let is_meant_as_share = white >= f32::from(u8::MAX) && threshold > 0.0 && threshold < 1.0;
            if threshold > white || is_meant_as_share {
                return Err(
                    format!("runs from 0 to {white}; give `threshold` on that scale, and not as {threshold}").into()
                );
            }
            if is_applied {
                planner.emitter.recolour(image, white, vec![ColourChange::Solarise(threshold)])?;
            }
            Ok(())
        })
    }

    fn works_on_images(&self) -> bool {
        true
    }
}
