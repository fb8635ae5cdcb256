//! The options and commands that a message can point a user to.

use serde::{Deserialize, Serialize};

/// An option or a command that would help. In a sentence it stands where a noun would.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Hint {
    /// Giving a recipe's parameter a value.
    Set { key: String, value: String },
    /// The setting of a recipe's parameter that the user has already made.
    Setting { key: String },
    /// The option that selects samples by their columns.
    Where,
    /// A condition on the columns that the user has already given.
    Condition { text: String },
    /// The condition that leaves out the sample with this id.
    WithoutSample { id: String },
    /// The option that keeps only a list of ids.
    Ids,
    /// The option that leaves out a list of ids.
    Exclude,
    /// The option that keeps only some of a source's files.
    Files,
    /// The option that names a layout.
    Layout,
    /// Skipping the samples that cannot be read or used, instead of stopping at the first.
    SkipFaultySamples,
    /// The option that says how many examples a batch has.
    BatchSize,
    /// Batches of a single example, which need no stacking.
    BatchesOfOne,
    /// Writing out the layout that was guessed, as a file to edit.
    Init,
    /// Packing the source, because `pack` can read more than the reader that works in place.
    Pack,
    /// Packing again, to continue an unfinished store or add to a finished one.
    PackResuming,
    /// The option of `pack` that continues or adds to a store.
    Resume,
    /// The option of `pack` that replaces a store.
    Overwrite,
    /// The option of `pack` that leaves out what cannot be kept.
    SkipUnsupported,
    /// The option of `pack` that limits its memory.
    Memory,
    /// The layout that mirrors every group, dataset and attribute of a file.
    TreeLayout,
}

impl Hint {
    /// The hint as it is typed on the command line.
    ///
    /// This wording is here, and not in the command's crate, because stores and health reports keep messages as plain
    /// text, which must be the same whichever front end wrote them.
    pub fn command_line(&self) -> String {
        match self {
            Self::Set { key, value } => format!("--set {}", shell_word(&format!("{key}={value}"))),
            Self::Setting { key } => format!("--set {key}"),
            Self::Where => "--where".into(),
            Self::Condition { text } => format!("--where {text}"),
            Self::WithoutSample { id } => format!("--where {}", shell_word(&format!("id!={id}"))),
            Self::Ids => "--ids".into(),
            Self::Files => "--files".into(),
            Self::Layout => "--layout".into(),
            Self::SkipFaultySamples => "--on-error skip".into(),
            Self::Exclude => "--exclude".into(),
            Self::BatchSize => "--batch-size".into(),
            Self::BatchesOfOne => "--batch-size 1".into(),
            Self::Init => "`patchlens init`".into(),
            Self::Pack => "`patchlens pack`".into(),
            Self::PackResuming => "`pack --resume`".into(),
            Self::Resume => "--resume".into(),
            Self::Overwrite => "--overwrite".into(),
            Self::SkipUnsupported => "--skip-unsupported".into(),
            Self::Memory => "--memory".into(),
            Self::TreeLayout => "--layout tree".into(),
        }
    }
}

/// `text` as one word of a shell's command line, in quotes if it needs them.
fn shell_word(text: &str) -> String {
    if text.chars().all(|letter| letter.is_alphanumeric() || "=._-".contains(letter)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
