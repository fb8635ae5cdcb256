//! A dataset's health report, as the command prints it or writes it as JSON, and as the viewer shows it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// What the checks found in some samples of a dataset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// How many samples were checked.
    pub samples: usize,
    /// The findings, with the errors first.
    pub findings: Vec<Finding>,
    pub balance: Vec<Balance>,
    /// A sentence on each thing that could not be checked.
    #[serde(default, rename = "unjudged")]
    pub notes: Vec<String>,
}

/// How bad a finding is. The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// One problem, with all the samples that have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// One word for the problem, such as `nan` or `leak`.
    pub kind: String,
    pub severity: Severity,
    pub message: String,
    /// The details of one of the samples, such as its error or its shape. It is empty if there is nothing to add.
    pub example: String,
    /// The ids of the samples.
    pub samples: Vec<String>,
}

/// How often each class of some labels, or each value of a column, occurs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    /// The name of the field or the column.
    pub name: String,
    pub classes: Vec<Class>,
}

/// One class of a [`Balance`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    /// How many samples have the class.
    pub samples: u64,
    /// The class's fraction of all the labelled voxels or, in a column, of all the samples that have a value.
    pub share: f64,
}

/// What a dataset's layout and its listing of files tell the checks, besides the samples themselves.
#[derive(Default)]
pub struct Context {
    /// The column, such as the patient, in which no value may occur in more than one split.
    pub group: Option<String>,
    /// What is wrong with each archive that could be listed only in part.
    pub damage: Vec<String>,
    /// The same, for the archives that a store was packed from.
    pub damage_when_packed: Vec<String>,
    /// The ids that are on the id lists of more than one split, such as both `train.txt` and `val.txt`.
    pub listed_twice: Vec<String>,
}

impl Report {
    /// A unique key for each finding, in order. The first finding of a kind gets the kind itself, such as `leak`, and
    /// later ones get `leak-2`, `leak-3` and so on.
    pub fn keys(&self) -> Vec<String> {
        let mut counts = HashMap::<&str, usize>::new();
        let mut keys = Vec::new();
        for Finding { kind, .. } in &self.findings {
            let count = counts.entry(kind).or_default();
            *count += 1;
            keys.push(if *count == 1 { kind.clone() } else { format!("{kind}-{count}") });
        }
        keys
    }

    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
