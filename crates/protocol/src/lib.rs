//! Everything that the page and its workers say to each other.
//!
//! A message is its id, one of these as postcard bytes, and then any bulk buffers, which are transferred.
//! Spatial triples are always x, y, z, whatever order the source has.

mod examples;
mod files;
mod planes;
mod recipe;
mod runs;
mod samples;
pub mod session;

use std::ops::Range;

pub use examples::*;
pub use files::*;
pub use planes::*;
pub use recipe::*;
pub use runs::*;
pub use samples::*;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// The first message, with the key of the folder or file that the samples are in, unless that is all of the source.
    Open(Origin, Option<String>),
    /// What another worker found as it opened the dataset, so that this one need not.
    Learn(Vec<u8>),
    Ask(Request),
    /// Drops the request of the same id, and its fetches.
    Cancel,
    /// Drops all that was fetched and opened, before a retry.
    Forget,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Origin {
    Nothing,
    /// The URL of what may be the `api/` of `patchlens view`.
    Server(String),
    Url(String),
    /// A `File` for each key follows the message.
    Dropped {
        name: String,
        keys: Vec<String>,
        is_file: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Demos,
    Demo(String),
    Source,
    Catalogue,
    /// Words that an id or a cell must contain and conditions such as `split=train`, and the column to sort by.
    List {
        filter: String,
        sort: String,
    },
    /// A sample's columns, and its small arrays as text.
    Facts(usize),
    /// After this, lists know each sample's measures and findings.
    Health(Evidence),
    Scan(Range<usize>),
    /// The settings that make a built-in recipe, or the source's own, fit the data.
    Fitting(Option<String>),
    /// Statistics that must be estimated are taken from around `near` too.
    Scene {
        subject: Subject,
        near: Option<[u64; 3]>,
    },
    Thumbnail(usize),
    /// A thumbnail of an example.
    Glimpse(PatchJob),
    /// All of a volume, with its image as shares of `range`. The layers are the image and the labels.
    Solid {
        subject: Subject,
        layers: [Option<usize>; 2],
        channel: u64,
        range: [f64; 2],
    },
    Maps {
        job: PatchJob,
        tint: Tint,
        colour_map: usize,
    },
    /// The keys differ only in their index. Colours are shares of `range`.
    Bricks {
        subject: Subject,
        keys: Vec<BrickKey>,
        range: [f64; 2],
    },
    Probe {
        subject: Subject,
        voxel: [u64; 3],
    },
    Runs,
    /// A run by its folder, and the name of a metric or statistic.
    Curve(String, String),
    TrainingSet(String),
    Crop(Cells),
    Children(String),
    Details {
        address: String,
        as_labels: bool,
    },
    FirstArray,
    Search(String),
    /// Rows and columns.
    Cells {
        cut: Cut,
        window: [Range<u64>; 2],
    },
    Line {
        cut: Cut,
        span: Range<u64>,
    },
    Form(RecipeChoice),
    Edit(RecipeChoice, Edit),
    Fit(PatchJob),
    /// How long the job's step takes on the CPU.
    Time(PatchJob),
    Observe(Vec<PatchJob>),
    /// As a batch of one.
    Example(PatchJob),
    Batch(BatchJob, Packing),
    Patch {
        job: PatchJob,
        /// Fingerprints of the results that the page has.
        known: Vec<u64>,
        /// If the page computes: the keys of the inputs that it has on the GPU.
        on_gpu: Option<Vec<u64>>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceInfo {
    pub name: String,
    pub has_runs: bool,
}

/// An error is a message for the user.
pub type Answer = Result<Reply, String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Each one's name, and what it is.
    Demos(Vec<(String, String)>),
    /// A buffer for the file of each key.
    Demo(Vec<String>),
    /// `None` if there is no server and nothing was named.
    Source(Option<SourceInfo>),
    /// With notes on the search.
    Runs(Vec<RunInfo>, Vec<String>),
    Curve(Curve),
    TrainingSet(TrainingSet),
    /// One buffer, for [`Message::Learn`].
    Catalogue(Catalogue),
    List(Listed),
    Facts(Vec<(String, String)>),
    Health(Health),
    /// One buffer.
    Scan,
    Fitting(Settings),
    Scene(SceneInfo),
    /// A shape as text, and unless that would cost too much one buffer of RGBA pixels with this width.
    Thumbnail(String, usize),
    /// Its shape and one buffer, unless that would read too much.
    Solid(Option<[usize; 3]>),
    /// A buffer of RGBA pixels for each.
    Maps(Vec<MapInfo>),
    /// A buffer of 32-bit values for each brick, empty if they are all zero, and the error of each that failed.
    Bricks(Vec<Option<String>>),
    /// Each field's name and exact value.
    Probe(Vec<(String, String)>),
    Children(Vec<Node>),
    Details(Details),
    FirstArray(Option<String>),
    /// With whether all of the source was searched.
    Search(Vec<Node>, bool),
    /// Row by row.
    Cells(Vec<String>),
    /// For each equal part of the span: its least and greatest value, and how many are not finite.
    Line(Vec<([f64; 2], u64)>),
    Form(RecipeForm),
    /// With the step to show.
    Edit(RecipeChoice, Option<usize>),
    Fit(Fit),
    Time(String),
    Observe(Vec<Seen>),
    /// With one buffer, if it was to be packed.
    Batch(BatchInfo),
    Patch(Box<PatchInfo>, PatchWork),
}
