//! The step `group`, which draws for several later steps whether they are applied.

use patchlens_compute::unit_uniform;
use rand_chacha::ChaCha8Rng;

use crate::declare::{Argument, choices, declare_step, takes};
use crate::plan::Planner;
use crate::step::Operation;
use crate::{Result, Step};

choices! {
    enum Members {
        All = "all",
        One = "one",
    }
}

declare_step! {
    /// Draws once for the later steps that give its name as their `group`. A step that is chosen still has its own
    /// `probability`. A group may be in another, and switching it off leaves all its steps unapplied.
    #[step(op = "group")]
    struct Group {
        /// What its steps call it.
        name: String = takes::group_name(),
        /// Whether all of its steps are chosen, or one at random.
        apply: Members = takes::choice().or("\"all\""),
        /// For `one`, how likely each step is beside the others. If absent, they are equally likely.
        weights: Option<Vec<f64>> = takes::numbers(0.0, f64::MAX).optional(),
        probability: f64 = takes::probability(),
    }
}

/// A step of a group.
struct Member {
    number: usize,
    weight: f64,
}

impl Operation for Group {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let members = self.running_members(planner)?;
        let mut generator = planner.generator(step);
        if !planner.is_applied(step, *self.probability, &mut generator) {
            return Ok(());
        }
        match *self.apply {
            Members::All => planner.chosen_steps.extend(members.iter().map(|member| member.number)),
            Members::One => planner.chosen_steps.extend(draw_member(&members, &mut generator)),
        }
        Ok(())
    }

    fn opened_group(&self) -> Option<&Argument<String>> {
        Some(&self.name)
    }
}

impl Group {
    /// The group's steps that are not switched off. The repeats of one table count as one step.
    fn running_members(&self, planner: &Planner) -> Result<Vec<Member>> {
        let mut steps: Vec<&Step> =
            planner.recipe.steps.iter().filter(|step| step.group() == Some(&self.name)).collect();
        steps.dedup_by_key(|step| step.number);
        let weights = self.weights.as_ref().cloned().unwrap_or_else(|| vec![1.0; steps.len()]);
        if self.weights.is_some() && *self.apply == Members::All {
            return Err(planner.mistake(&self.weights.span, "`weights` are for apply = \"one\""));
        }
        if weights.len() != steps.len() {
            let cause = format!("the group has {} steps, but there are {} weights", steps.len(), weights.len());
            return Err(planner.mistake(&self.weights.span, cause));
        }
        let running = steps.into_iter().zip(weights).filter(|(step, _)| step.runs());
        Ok(running.map(|(step, weight)| Member { number: step.number, weight }).collect())
    }
}

/// The number of one member, drawn by the weights. There is none if they are all zero.
fn draw_member(members: &[Member], generator: &mut ChaCha8Rng) -> Option<usize> {
    let total: f64 = members.iter().map(|member| member.weight).sum();
    let drawn = unit_uniform(generator) * total;
    let mut weight_so_far = 0.0;
    for member in members {
        weight_so_far += member.weight;
        if drawn < weight_so_far {
            return Some(member.number);
        }
    }
    None
}
