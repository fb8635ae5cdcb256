//! What a run's `training_options.json` says about its training set and its settings.

use serde_json::Value;

use crate::file_names::last_part;
use crate::json_lines::number;
use crate::run::Run;

/// The names under which StyleGAN and its forks keep the training set's options.
const DATASET_GROUPS: [&str; 2] = ["training_set_kwargs", "dataset_kwargs"];

impl Run {
    fn dataset_option(&self, key: &str) -> &Value {
        let mut values = DATASET_GROUPS.iter().map(|group| &self.options[group][key]);
        values.find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    /// The path of the training set, on the machine that trained the run.
    pub fn dataset_path(&self) -> Option<&str> {
        self.dataset_option("path").as_str()
    }

    /// The file or folder name of the training set.
    pub fn dataset(&self) -> Option<&str> {
        last_part(self.dataset_path()?)
    }

    /// Whether the networks were conditioned on class labels.
    pub(crate) fn is_conditional(&self) -> Option<bool> {
        let use_labels = self.dataset_option("use_labels");
        use_labels.as_bool().or_else(|| Some(use_labels.as_u64()? != 0))
    }

    /// The side of the images, in pixels.
    pub fn resolution(&self) -> Option<u64> {
        let side = number(self.dataset_option("resolution"))? as u64;
        if side > 0 { Some(side) } else { None }
    }

    /// The weight of the R1 regularisation.
    pub fn gamma(&self) -> Option<f64> {
        number(&self.options["loss_kwargs"]["r1_gamma"])
    }

    /// The path or URL of the pickle that the run resumed from.
    pub(crate) fn resumed_pickle(&self) -> Option<&str> {
        self.options["resume_pkl"].as_str().filter(|path| !path.is_empty())
    }

    /// The kimg (thousands of real images shown) at which the run's own count starts. It is zero, except in the forks
    /// of StyleGAN that continue the count after a resume.
    pub(crate) fn starting_kimg(&self) -> u64 {
        self.options["resume_kimg"].as_u64().unwrap_or(0)
    }

    /// The name and the text of every option, in the file's order. A nested option has a dotted name, such as
    /// `loss_kwargs.r1_gamma`.
    pub fn flat_options(&self) -> Vec<(String, String)> {
        let Value::Object(top_level) = &self.options else { return Vec::new() };
        let mut flat = Vec::new();
        let mut waiting = Vec::from_iter(top_level.iter().rev().map(|(key, value)| (key.clone(), value)));
        while let Some((name, value)) = waiting.pop() {
            match value {
                Value::Object(members) => {
                    waiting.extend(members.iter().rev().map(|(key, member)| (format!("{name}.{key}"), member)));
                }
                Value::String(text) => flat.push((name, text.clone())),
                other => flat.push((name, other.to_string())),
            }
        }
        flat
    }
}
