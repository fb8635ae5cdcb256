//! The [`View`]: everything that the user has chosen on the page, which lives in the URL so that a link shows the same.
//!
//! This file says what a view holds, and `query.rs` how that is written as a URL and read back.

mod query;

use patchlens_protocol::{ChannelMode, Convention, RecipeChoice, StartingRecipes};

use crate::array_view::Mode;
use crate::camera::Navigation;
use crate::channels::ChannelStyles;
use crate::given_spacing::GivenSpacing;
use crate::runs::RunsView;
use crate::upright::Section;

/// How many patches the strip under the planes shows.
pub const STRIP_LEN: usize = 8;

pub const MAX_BATCH_SIZE: usize = 1024;

/// What a view's source starts with if it is the name of a demo.
pub const DEMO_PREFIX: &str = "demo:";

/// What a view's source starts with if it is the name of something that was dropped on the page.
pub const DROPPED_PREFIX: &str = "dropped:";

/// The server's token is this many hexadecimal digits.
const TOKEN_LEN: usize = 32;

/// How much of the work the browser's GPU does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// WebGPU draws and computes.
    Gpu,
    /// WebGL2 draws, and workers compute.
    Cpu,
}

impl Tier {
    const ALL: [Self; 2] = [Self::Gpu, Self::Cpu];

    fn link_name(self) -> &'static str {
        match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
        }
    }
}

/// One of the page's main screens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Runs,
    Gallery,
    Sample,
    Batch,
    Health,
    Files,
}

impl Tab {
    /// The tabs in the order of their buttons.
    pub const ALL: [Self; 6] = [Self::Gallery, Self::Sample, Self::Batch, Self::Health, Self::Files, Self::Runs];

    pub fn link_name(self) -> &'static str {
        match self {
            Self::Gallery => "gallery",
            Self::Sample => "sample",
            Self::Batch => "batch",
            Self::Health => "health",
            Self::Files => "files",
            Self::Runs => "runs",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Gallery => "Gallery",
            Self::Sample => "Sample",
            Self::Batch => "Batch",
            Self::Health => "Health",
            Self::Files => "Files",
            Self::Runs => "Runs",
        }
    }
}

/// Names the pane that is shown alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LonePane {
    /// The pane that has this number while the planes are in the array's order, wherever it is now.
    Number(usize),
    /// The pane with this section of a scan, which is the same one in samples of any orientation.
    Section(Section),
}

/// The user's choices. Where one is `None`, the page chooses what suits the data.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// A URL to open in place of the server's source, or the name of a demo or of something dropped.
    pub source: Option<String>,
    /// The path within the source of the folder or file that the samples are in, such as a training set beside its
    /// runs.
    pub samples_key: Option<String>,
    pub tier: Option<Tier>,
    pub tab: Option<Tab>,
    pub runs: RunsView,

    /// The address of the node that is chosen in the Files tab.
    pub file: Option<String>,
    /// How that node's array is shown.
    pub mode: Option<Mode>,
    /// A letter for each axis of that array.
    pub axes: Option<String>,
    /// The index at which each of its axes is fixed.
    pub index: Vec<u64>,
    /// The address of the labels that are laid over it.
    pub overlay: Option<String>,
    /// The spacing that it is drawn with, if its file states none.
    pub array_spacing: GivenSpacing,

    /// The text of the box that filters the samples.
    pub filter: String,
    /// The column that the samples are sorted by, prefixed with `-` for descending order.
    pub sort: String,
    /// Whether the gallery shows what the recipe makes of each sample, instead of the sample itself.
    pub shows_examples: bool,

    /// The id of the sample that is shown.
    pub sample: Option<String>,
    /// The name of the field that is shown as the image.
    pub image: Option<String>,
    /// The name of the field that is shown as the labels.
    pub labels: Option<String>,
    /// The channel that is shown. By default the channels are colours if they can be, and otherwise the first is shown.
    pub channel: Option<u64>,
    /// By default the channels make a composite if their file gives them colours.
    pub channel_mode: Option<ChannelMode>,
    /// The channels that are drawn in the modes that show several.
    pub shown_channels: Option<Vec<u64>>,
    /// The names, colours and windows that are chosen for single channels, and the windows of modalities.
    pub channel_styles: ChannelStyles,
    /// The plane in which a sample's volumes, or the channels of one, lie side by side.
    pub compared_plane: Option<LonePane>,
    /// The time point that is shown.
    pub time: u64,
    /// The spacing that samples are drawn with, if their files state none.
    pub sample_spacing: GivenSpacing,
    pub navigation: Option<Navigation>,
    /// The values that are drawn as the two ends of the colour map.
    pub window: Option<[f64; 2]>,
    /// An index into [`crate::colours::COLOUR_MAPS`].
    pub colour_map: Option<usize>,
    /// The opacity of the labels, in per cent. By default it follows how much of the image they cover.
    pub label_opacity: Option<u8>,
    /// Whether the labels are outlined.
    pub outline: bool,
    /// The ids of the classes that are not drawn.
    pub hidden_classes: Vec<u32>,
    pub convention: Convention,
    pub only_pane: Option<LonePane>,
    /// The yaw and the pitch of the 3-D pane, in degrees.
    pub orbit_degrees: [f64; 2],
    /// Whether a feature map is coloured by each cell's similarity to the one at the cursor.
    pub shows_similarity: bool,
    /// When similarity is not shown, the channel that a feature map is coloured by. By default its principal components
    /// are used.
    pub feature: Option<usize>,
    /// Whether the planes show how often each voxel is sampled.
    pub coverage: bool,

    /// The recipe with the user's own settings, and without those that the page adds to make it fit the data.
    pub recipe: RecipeChoice,
    /// The checksum of what the `--recipe` file held when the view began to have another text or recipe in its place.
    pub recipe_file_checksum: Option<u32>,
    pub seed: u64,
    pub epoch: u64,
    /// The recipe's step that is chosen.
    pub step: Option<usize>,
    /// Whether the recipe is shown as TOML instead of as a form.
    pub as_text: bool,
    /// The number of the batch that the Batch tab shows.
    pub batch: u64,
    pub batch_size: usize,
    pub shuffle: bool,
    /// The patch that is selected in the strip.
    pub patch: usize,
    /// The origin that the user has dragged that patch to.
    pub pinned_origin: Option<[i64; 3]>,
}

impl View {
    /// Forgets what was set for one picture, before another is shown.
    pub fn reset_picture(&mut self) {
        self.navigation = None;
        self.window = None;
        self.channel = None;
        self.channel_mode = None;
        self.shown_channels = None;
        self.channel_styles.clear();
        self.compared_plane = None;
        self.only_pane = None;
    }

    /// Whether going from this view to `other` is a step that the browser's Back button should undo.
    pub fn needs_history_entry(&self, other: &Self) -> bool {
        // In the gallery, another sample is only another selected card.
        let opens_another_sample = self.sample != other.sample && self.tab != Some(Tab::Gallery);
        opens_another_sample
            || self.source != other.source
            || self.tab != other.tab
            || self.file != other.file
            || self.recipe.name != other.recipe.name
    }

    /// Gives the view's recipe a name, if it has none. A view that refers to a recipe's settings, steps or draws without
    /// naming it keeps the recipe that such links have always meant. Any other gets the one that suits the data.
    pub fn name_recipe(&mut self, recipes: &StartingRecipes) {
        let is_edited = self.recipe.text.is_some() || !self.recipe.settings.is_empty();
        let points_into_recipe = self.step.is_some() || self.pinned_origin.is_some();
        let names_a_draw = self.seed != 0 || self.epoch != 0 || self.patch != 0 || self.batch != 0;
        let name = if is_edited || points_into_recipe || names_a_draw { &recipes.unnamed } else { &recipes.suited };
        self.recipe.name.get_or_insert_with(|| name.clone());
    }

    /// Shows the node at `address` in the Files tab, in the way that suits it.
    pub fn choose_file(&mut self, address: String) {
        self.tab = Some(Tab::Files);
        self.mode = None;
        self.axes = None;
        self.index.clear();
        self.array_spacing = GivenSpacing::default();
        if self.overlay.as_ref() == Some(&address) {
            self.overlay = None;
        }
        self.file = Some(address);
        self.reset_picture();
    }

    /// Selects the next patch of the strip if `by` is 1, or the one before if it is -1, wrapping round at the ends.
    pub fn step_patch(&mut self, by: isize) {
        self.patch = (self.patch + STRIP_LEN).wrapping_add_signed(by) % STRIP_LEN;
        self.pinned_origin = None;
    }

    /// Changes a recipe's parameter.
    pub fn set(&mut self, key: &str, value: String) {
        self.recipe.settings.retain(|(other, _)| other != key);
        self.recipe.settings.push((key.to_owned(), value));
    }
}

/// The prefix of `url` up to the end of its access token, or `None` if it is not a URL that `patchlens view` prints.
pub fn server_of(url: &str) -> Option<&str> {
    let base = url.split(['?', '#']).next()?.trim_end_matches('/');
    let (_host, path) = base.strip_prefix("http://")?.split_once('/')?;
    let is_token = path.len() == TOKEN_LEN && path.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_token { Some(base) } else { None }
}

#[test]
fn only_a_link_that_says_nothing_of_a_recipe_gets_the_suited_one() {
    let recipes = StartingRecipes { suited: "suited".into(), unnamed: "unnamed".into() };
    let name_for = |query: &str| {
        let mut view = View::from_query(query);
        view.name_recipe(&recipes);
        // The link that the page then writes says which recipe it means.
        View::from_query(&view.to_query()).recipe.name.unwrap()
    };
    for query in ["", "sample=a&window=0,9", "tab=batch&size=8"] {
        assert_eq!(name_for(query), "suited", "{query}");
    }
    for query in ["set.clip=1", "#toml=a", "step=2", "origin=1,2,3", "seed=1", "epoch=1", "patch=1", "batch=1"] {
        assert_eq!(name_for(query), "unnamed", "{query}");
    }
    assert_eq!(name_for("recipe=other&set.clip=1"), "other");
}
