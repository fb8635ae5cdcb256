//! Routes each request to the code that answers it, and opens the source, its samples or its runs on the first request
//! that needs them.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use patchlens_protocol::AnyRequest;

use crate::examples::{ExampleIndexCache, batches, observations, preview};
use crate::failure::{Failure, Result};
use crate::fetcher::Fetcher;
use crate::open_source::{Connection, Lazy, NodeUse, OpenSource};
use crate::pictures::feature_maps::FeatureMapCache;
use crate::pictures::{feature_maps, thumbnails};
use crate::response::{Response, WithBuffers};
use crate::samples::{Samples, catalogue, health, listing};
use crate::wording::{PackTarget, for_page, with_pack_command};
use crate::{browse, demos, planes, recipes, runs};

/// Answers requests about one source. Its clones share all that has been opened and cached.
#[derive(Clone)]
pub struct Responder {
    /// This resolves to `None` if there is nothing to open.
    source: Lazy<Option<Rc<OpenSource>>>,
    example_index: Rc<ExampleIndexCache>,
    feature_maps: Rc<FeatureMapCache>,
}

impl Responder {
    /// `connecting` is not polled until a request needs the source, and resolves to `None` if there is nothing to open.
    /// `samples_key` names the folder or file that the samples are in. `None` means the whole source.
    pub fn new(
        connecting: LocalBoxFuture<'static, patchlens_formats::Result<Option<Connection>>>,
        samples_key: Option<String>,
        fetcher: Rc<dyn Fetcher>,
    ) -> Self {
        let opening = async move {
            let Some(connection) = connecting.await? else { return Ok(None) };
            Ok(Some(Rc::new(OpenSource::new(connection, samples_key.as_deref(), fetcher))))
        };
        Self { source: opening.boxed_local().shared(), example_index: Rc::default(), feature_maps: Rc::default() }
    }

    /// Answers a request. Dropping the future cancels the request and its fetches.
    pub async fn answer(&self, request: AnyRequest) -> Response {
        let failure = match self.route(&request).await {
            Ok(response) => return response,
            Err(failure) => failure,
        };
        let message = match self.source.peek() {
            Some(Ok(Some(source))) => with_pack_command(&failure.0, &source.session, pack_target(&request)),
            _ => for_page(&failure.0),
        };
        Response::error(message)
    }

    async fn source(&self) -> Result<Rc<OpenSource>> {
        self.source.clone().await?.ok_or_else(|| Failure::new("nothing is open"))
    }

    async fn samples(&self) -> Result<Rc<Samples>> {
        self.source().await?.samples().await
    }

    async fn route(&self, request: &AnyRequest) -> Result<Response> {
        let response = match request {
            AnyRequest::ListDemos(request) => Response::new(request, demos::list()),
            AnyRequest::MakeDemo(request) => Response::with_buffers(request, demos::make(&request.name)?),
            AnyRequest::DescribeSource(request) => {
                let source = self.source.clone().await?;
                Response::new(request, source.map(|source| source.describe()))
            }

            AnyRequest::OpenCatalogue(request) => {
                let samples = self.samples().await?;
                let catalogue = catalogue::describe(&samples)?;
                Response::with_buffers(request, WithBuffers::one(catalogue, samples.fetcher.export_cache()))
            }
            AnyRequest::ListSamples(request) => {
                let samples = self.samples().await?;
                Response::new(request, listing::list(&samples, request)?)
            }
            AnyRequest::DescribeSample(request) => {
                let samples = self.samples().await?;
                Response::new(request, listing::facts(&samples, request.sample)?)
            }
            AnyRequest::FindUnreadableFields(request) => {
                let samples = self.samples().await?;
                Response::new(request, planes::unreadable_fields(&samples, request.sample)?)
            }
            AnyRequest::AssessHealth(request) => {
                let samples = self.samples().await?;
                Response::new(request, health::assess(&samples, &request.evidence)?)
            }
            AnyRequest::ScanSamples(request) => {
                let samples = self.samples().await?;
                Response::with_buffers(request, WithBuffers::one((), health::scan(&samples, request.samples.clone())?))
            }

            AnyRequest::DescribeScene(request) => {
                let source = self.source().await?;
                Response::new(request, planes::describe_scene(&source, request).await?)
            }
            AnyRequest::LoadBricks(request) => {
                let source = self.source().await?;
                Response::with_buffers(request, planes::load_bricks(&source, request).await?)
            }
            AnyRequest::LoadVolume(request) => {
                let source = self.source().await?;
                Response::with_buffers(request, planes::load_volume(&source, request).await?)
            }
            AnyRequest::ProbeVoxel(request) => {
                let source = self.source().await?;
                Response::new(request, planes::probe_voxel(&source, request).await?)
            }

            AnyRequest::DrawSample(request) => {
                let samples = self.samples().await?;
                Response::with_buffers(
                    request,
                    thumbnails::of_sample(&samples, request.sample, request.convention).await?,
                )
            }
            AnyRequest::DrawExample(request) => {
                let samples = self.samples().await?;
                Response::with_buffers(request, thumbnails::of_example(&samples, &request.job).await?)
            }
            AnyRequest::DrawFeatureMaps(request) => {
                let samples = self.samples().await?;
                Response::with_buffers(request, feature_maps::draw(&samples, &self.feature_maps, request).await?)
            }
            AnyRequest::ProbeFeatureMaps(request) => {
                Response::new(request, feature_maps::probe(&self.feature_maps, request))
            }

            AnyRequest::ListRuns(request) => {
                let runs = self.source().await?.runs().await?;
                Response::new(request, runs.list())
            }
            AnyRequest::ReadCurve(request) => {
                let runs = self.source().await?.runs().await?;
                Response::new(request, runs.curve(request)?)
            }
            AnyRequest::FindTrainingSet(request) => {
                let runs = self.source().await?.runs().await?;
                Response::new(request, runs.training_set(&request.folder)?)
            }
            AnyRequest::CropGrid(request) => {
                let grid = self.source().await?.numbers(&request.cells.key, NodeUse::Image)?;
                Response::with_buffers(request, runs::crop_grid(grid, &request.cells)?)
            }

            AnyRequest::ListChildren(request) => {
                let source = self.source().await?;
                Response::new(request, browse::children(&source, &request.address)?)
            }
            AnyRequest::DescribeNode(request) => {
                let source = self.source().await?;
                Response::new(request, browse::describe_node(&source, request)?)
            }
            AnyRequest::FindFirstArray(request) => {
                let source = self.source().await?;
                Response::new(request, source.browser.first_array())
            }
            AnyRequest::SearchNodes(request) => {
                let source = self.source().await?;
                Response::new(request, browse::search(&source, &request.text))
            }
            AnyRequest::ReadCells(request) => {
                let source = self.source().await?;
                Response::new(request, browse::read_cells(&source, request).await?)
            }
            AnyRequest::ReadLine(request) => {
                let source = self.source().await?;
                Response::new(request, browse::read_line(&source, request).await?)
            }

            AnyRequest::SuggestSettings(request) => {
                let samples = self.samples().await?;
                Response::new(request, recipes::suggest_settings(&samples, request.recipe_name.clone()).await?)
            }
            AnyRequest::DescribeRecipe(request) => {
                let samples = self.samples().await?;
                Response::new(request, recipes::form(&samples, &request.recipe)?)
            }
            AnyRequest::EditRecipe(request) => {
                let samples = self.samples().await?;
                Response::new(request, recipes::edit(&samples, request)?)
            }

            AnyRequest::OutlineExample(request) => {
                let samples = self.samples().await?;
                Response::new(request, preview::outline_example(&samples, &request.job).await?)
            }
            AnyRequest::PreviewPatch(request) => {
                let samples = self.samples().await?;
                Response::with_buffers(request, preview::preview_patch(&samples, request).await?)
            }
            AnyRequest::TimeStep(request) => {
                let samples = self.samples().await?;
                Response::new(request, observations::time_step(&samples, &request.job).await?)
            }
            AnyRequest::ObserveDraws(request) => {
                let samples = self.samples().await?;
                Response::new(request, observations::observe_draws(&samples, &request.jobs).await?)
            }
            AnyRequest::ExportExample(request) => {
                let samples = self.samples().await?;
                Response::with_buffers(request, batches::export_example(&samples, &request.job).await?)
            }
            AnyRequest::CheckBatch(request) => {
                let samples = self.samples().await?;
                Response::new(request, batches::check_batch(&samples, &self.example_index, &request.job).await?)
            }
            AnyRequest::MakeBatch(request) => {
                let samples = self.samples().await?;
                Response::with_buffers(request, batches::make_batch(&samples, &self.example_index, request).await?)
            }
        };
        Ok(response)
    }
}

/// What the user should pack, if a request fails with the advice to do so.
fn pack_target(request: &AnyRequest) -> PackTarget<'_> {
    match request {
        AnyRequest::ListChildren(request) => PackTarget::FileAsTree(&request.address),
        AnyRequest::DescribeNode(request) => PackTarget::FileAsTree(&request.address),
        AnyRequest::ReadCells(request) => PackTarget::FileAsTree(&request.slice.address),
        AnyRequest::ReadLine(request) => PackTarget::FileAsTree(&request.slice.address),
        _ => PackTarget::WholeSource,
    }
}
