//! How requests and replies cross between the page and a worker. The list here pairs each request with its reply.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{
    BatchCheck, BatchInfo, Catalogue, Curve, DemoFiles, DemoInfo, DrawSummary, EditedRecipe, Fact, Health, LinePoint,
    LoadedBricks, MapInfo, Node, NodeDetails, Origin, OutlineResult, PatchPreview, RecipeChoice, RecipeForm, RunList,
    SampleList, SceneInfo, SearchResults, SourceInfo, ThumbnailInfo, TrainingSet, VolumeInfo, request,
};

/// A message from the page to a worker. Only `Ask` is answered.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// The first message that a worker gets.
    Open {
        origin: Origin,
        /// The path of the folder or file that the samples are in. `None` means the whole source.
        samples_key: Option<String>,
    },
    /// What another worker fetched as it opened the dataset, so that this one need not fetch it again.
    ImportCache(Vec<u8>),
    Ask(AnyRequest),
    /// Drops the request that has this message's id, and its fetches.
    Cancel,
    /// Drops all that was fetched and opened, before a retry.
    ClearCache,
}

/// A question for a worker, which knows the type of its reply.
pub trait Request: Into<AnyRequest> {
    type Reply: Serialize + DeserializeOwned;
}

/// What a worker sends back: the [`Request::Reply`] of the request with the same id, or a message for the user.
pub type Answer<Reply> = Result<Reply, String>;

/// Declares [`AnyRequest`] with a variant for each request, and implements [`Request`] for each.
macro_rules! requests {
    ($($name:ident => $reply:ty,)*) => {
        /// Any of the structs in [`request`], as it is sent.
        #[derive(Debug, Serialize, Deserialize)]
        pub enum AnyRequest {
            $($name(request::$name),)*
        }

        $(
            impl From<request::$name> for AnyRequest {
                fn from(request: request::$name) -> Self {
                    Self::$name(request)
                }
            }

            impl Request for request::$name {
                type Reply = $reply;
            }
        )*
    };
}

requests! {
    ListDemos => Vec<DemoInfo>,
    MakeDemo => DemoFiles,
    DescribeSource => Option<SourceInfo>,

    OpenCatalogue => Catalogue,
    ListSamples => SampleList,
    DescribeSample => Vec<Fact>,
    FindUnreadableFields => Vec<String>,
    AssessHealth => Health,
    ScanSamples => (),

    DescribeScene => SceneInfo,
    LoadBricks => LoadedBricks,
    LoadVolume => Option<VolumeInfo>,
    ProbeVoxel => Vec<Fact>,

    DrawSample => ThumbnailInfo,
    DrawExample => ThumbnailInfo,
    DrawFeatureMaps => Vec<MapInfo>,
    ProbeFeatureMaps => Vec<Fact>,

    ListRuns => RunList,
    ReadCurve => Curve,
    FindTrainingSet => TrainingSet,
    CropGrid => ThumbnailInfo,

    ListChildren => Vec<Node>,
    DescribeNode => NodeDetails,
    FindFirstArray => Option<String>,
    SearchNodes => SearchResults,
    ReadCells => Vec<String>,
    ReadLine => Vec<LinePoint>,

    SuggestSettings => RecipeChoice,
    DescribeRecipe => RecipeForm,
    EditRecipe => EditedRecipe,

    OutlineExample => OutlineResult,
    PreviewPatch => PatchPreview,
    TimeStep => String,
    ObserveDraws => Vec<DrawSummary>,
    ExportExample => BatchInfo,
    MakeBatch => BatchInfo,
    CheckBatch => BatchCheck,
}
