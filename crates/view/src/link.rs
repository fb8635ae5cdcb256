//! The whole view, as it lives in the URL. What is malformed there is passed over.
//!
//! A recipe's text is in the fragment, which may be long and is never sent to a server. The rest is in the query.

use std::str::FromStr;

use crate::camera::Navigation;
use crate::colours::COLOUR_MAPS;
use crate::cut::Mode;
use crate::runs::RunsView;
use patchlens_protocol::RecipeChoice;

/// The patches in the strip.
pub const STRIP_LEN: usize = 8;

pub const MAX_BATCH_SIZE: usize = 1024;

/// Servers refuse a longer query, and browsers a much longer fragment.
const MAX_QUERY_BYTES: usize = 60_000;
const MAX_FRAGMENT_BYTES: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// WebGPU draws and computes.
    Gpu,
    /// WebGL2 draws, and workers compute.
    Cpu,
}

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
    /// Each with its name in a link, and its label.
    pub const ALL: [(Self, &str, &str); 6] = [
        (Self::Gallery, "gallery", "Gallery"),
        (Self::Sample, "sample", "Sample"),
        (Self::Batch, "batch", "Batch"),
        (Self::Health, "health", "Health"),
        (Self::Files, "files", "Files"),
        (Self::Runs, "runs", "Runs"),
    ];
}

/// What a source starts with if it is a demo's name, or that of something dropped.
pub const DEMO: &str = "demo:";
pub const DROPPED: &str = "dropped:";

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// A URL, in place of the server's source.
    pub source: Option<String>,
    /// The key of the folder or file that the samples are in, such as a training set beside its runs.
    pub within: Option<String>,
    pub runs: RunsView,
    /// If absent, it follows whether the source has samples to draw.
    pub tab: Option<Tab>,
    /// In the Files tab: the chosen node's address, how it is shown, and the address of its labels.
    pub file: Option<String>,
    pub mode: Option<Mode>,
    pub axes: Option<String>,
    pub index: Vec<u64>,
    pub overlay: Option<String>,
    pub tier: Option<Tier>,
    pub filter: String,
    /// A column, after `-` to run backwards.
    pub sort: String,
    /// Whether the gallery shows what the recipe makes.
    pub after: bool,
    /// The sample's id, and the names of the fields shown. If absent, the first of each.
    pub sample: Option<String>,
    pub image: Option<String>,
    pub labels: Option<String>,
    /// If absent, colours or else the first.
    pub channel: Option<u64>,
    pub time: u64,
    /// If absent, these two follow the sample.
    pub navigation: Option<Navigation>,
    pub window: Option<[f64; 2]>,
    /// If absent, it follows what is shown.
    pub colour_map: Option<usize>,
    /// Of the labels, in per cent. If absent, it follows how much they cover.
    pub fill: Option<u8>,
    pub outline: bool,
    pub hidden: Vec<u32>,
    /// The one pane that is shown, by its number.
    pub only: Option<usize>,
    /// How the 3-D pane is turned, in degrees.
    pub turn: [f64; 2],
    /// Whether features are coloured by their likeness to the cursor's, or else by this channel, or else by PCA.
    pub similar: bool,
    pub feature: Option<usize>,
    pub coverage: bool,
    pub seed: u64,
    pub epoch: u64,
    /// Its settings are the user's, without those that fit it to the data.
    pub recipe: RecipeChoice,
    /// The chosen step, and whether the recipe is shown as text.
    pub step: Option<usize>,
    pub as_text: bool,
    pub batch: u64,
    pub batch_size: usize,
    pub shuffle: bool,
    /// The strip's selected patch, and where it has been dragged to.
    pub patch: usize,
    pub pinned: Option<[i64; 3]>,
}

impl Default for View {
    fn default() -> Self {
        Self::from_query("")
    }
}

fn list<T: FromStr>(text: &str) -> Option<Vec<T>> {
    text.split(',').map(|part| part.parse().ok()).collect()
}

fn numbers<T: FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    list(text)?.try_into().ok()
}

fn finite<const N: usize>(text: &str) -> Option<[f64; N]> {
    numbers(text).filter(|values: &[f64; N]| values.iter().all(|value| value.is_finite()))
}

fn joined<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

fn named<T: Copy>(all: &[(T, &str, &str)], name: Option<&str>) -> Option<T> {
    all.iter().find(|(_, own, _)| Some(*own) == name).map(|(value, ..)| *value)
}

fn name_of<T: Copy + PartialEq>(all: &[(T, &str, &str)], value: Option<T>) -> Option<String> {
    all.iter().find(|(own, ..)| Some(*own) == value).map(|(_, name, _)| (*name).into())
}

impl View {
    /// With or without its `?`, and with the fragment.
    pub fn from_query(query: &str) -> Self {
        let pairs: Vec<_> = query
            .trim_start_matches('?')
            .split('#')
            .flat_map(|part| form_urlencoded::parse(part.as_bytes()).into_owned())
            .collect();
        let flag = |key: &str| pairs.iter().any(|(other, value)| other == key && value == "1");
        let text = |key: &str| pairs.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str());
        let whole = |key: &str| text(key).and_then(|value| value.parse::<u64>().ok());
        let place = |key: &str| text(key).and_then(|value| value.parse::<usize>().ok());
        let navigation = text("at").and_then(numbers).map(|cursor: [u64; 3]| Navigation {
            cursor,
            centre: text("centre").and_then(finite).unwrap_or(cursor.map(|index| index as f64)),
            zoom: text("zoom").and_then(finite).map_or(1.0, |[zoom]| zoom),
        });
        let setting = |(key, value): &(String, String)| Some((key.strip_prefix("set.")?.to_owned(), value.clone()));
        Self {
            source: text("source").map(Into::into),
            within: text("within").map(Into::into),
            runs: RunsView {
                chosen: text("runs").map(|folders| {
                    folders
                        .split_terminator("//")
                        .map(|folder| if folder.is_empty() { folder.into() } else { format!("{folder}/") })
                        .collect()
                }),
                focus: text("run").map(Into::into),
                order: text("order").unwrap_or("").into(),
                figure: text("figure").map(Into::into),
                by_time: flag("hours"),
                is_log: text("log").map(|_| flag("log")),
                kimg: whole("kimg"),
                span: text("cells").and_then(numbers),
                follow: text("follow").and_then(numbers),
            },
            tier: [("gpu", Tier::Gpu), ("cpu", Tier::Cpu)]
                .into_iter()
                .find(|(name, _)| text("device") == Some(name))
                .map(|(_, tier)| tier),
            filter: text("filter").unwrap_or("").into(),
            sample: text("sample").map(Into::into),
            image: text("image").map(Into::into),
            labels: text("labels").map(Into::into),
            channel: whole("channel"),
            time: whole("time").unwrap_or(0),
            tab: named(&Tab::ALL, text("tab")),
            file: text("file").map(Into::into),
            mode: named(&Mode::ALL, text("as")),
            axes: text("axes").map(Into::into),
            index: text("index").and_then(list).unwrap_or_default(),
            overlay: text("overlay").map(Into::into),
            navigation,
            window: text("window").and_then(finite).filter(|[low, high]| low < high),
            colour_map: COLOUR_MAPS.iter().position(|(name, _)| text("colours") == Some(name)),
            fill: whole("fill").map(|fill| fill.min(100) as u8),
            seed: whole("seed").unwrap_or(0),
            epoch: whole("epoch").unwrap_or(0),
            recipe: RecipeChoice {
                name: text("recipe").map(Into::into),
                text: text("toml").map(Into::into),
                settings: pairs.iter().filter_map(setting).collect(),
            },
            sort: text("sort").unwrap_or("").into(),
            after: flag("after"),
            outline: flag("outline"),
            hidden: text("hide").and_then(list).unwrap_or_default(),
            only: place("only"),
            turn: text("turn").and_then(finite).unwrap_or([-30.0, 20.0]),
            similar: flag("similar"),
            feature: place("feature"),
            coverage: flag("coverage"),
            step: place("step"),
            as_text: flag("text"),
            batch: whole("batch").unwrap_or(0),
            batch_size: place("size").map_or(4, |size| size.clamp(1, MAX_BATCH_SIZE)),
            shuffle: flag("shuffle"),
            patch: whole("patch").map_or(0, |patch| patch.min(STRIP_LEN as u64 - 1) as usize),
            pinned: text("origin").and_then(numbers).map(|origin: [i32; 3]| origin.map(i64::from)),
        }
    }

    /// Defaults are left out.
    pub fn to_query(&self) -> String {
        let defaults = Self::default().pairs();
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.pairs().into_iter().filter(|pair| !defaults.contains(pair)));
        query.extend_pairs(self.recipe.settings.iter().map(|(key, value)| (format!("set.{key}"), value)));
        let fragment = self
            .recipe
            .text
            .iter()
            .map(|text| format!("#toml={}", String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()))));
        // These are safe in a query, and easier to read.
        (query.finish() + &String::from_iter(fragment)).replace("%2C", ",").replace("%2F", "/").replace("%3A", ":")
    }

    /// The query, unless it is past a limit.
    pub fn link(&self) -> Result<String, String> {
        let link = self.to_query();
        let (query, fragment) = link.split_once('#').unwrap_or((&link, ""));
        if query.len() > MAX_QUERY_BYTES {
            Err(format!("The filter and settings are past a link's limit of {MAX_QUERY_BYTES} bytes."))
        } else if fragment.len() > MAX_FRAGMENT_BYTES {
            Err(format!("The recipe is past a link's limit of {MAX_FRAGMENT_BYTES} bytes. Export it to keep it."))
        } else {
            Ok(link)
        }
    }

    fn pairs(&self) -> Vec<(&'static str, String)> {
        let rounded = |value: f64| (value * 1e3).round() / 1e3;
        let (flag, place) =
            (|is_set: bool| is_set.then(|| "1".into()), |place: Option<usize>| place.map(|place| place.to_string()));
        let pairs = [
            ("source", self.source.clone()),
            ("within", self.within.clone()),
            (
                "runs",
                self.runs.chosen.as_ref().map(|folders| {
                    folders.iter().map(|folder| format!("{}//", folder.trim_end_matches('/'))).collect()
                }),
            ),
            ("run", self.runs.focus.clone()),
            ("order", Some(self.runs.order.clone())),
            ("figure", self.runs.figure.clone()),
            ("hours", flag(self.runs.by_time)),
            ("log", self.runs.is_log.map(|is_log| u8::from(is_log).to_string())),
            ("kimg", self.runs.kimg.map(|kimg| kimg.to_string())),
            ("cells", self.runs.span.map(joined)),
            ("follow", self.runs.follow.map(joined)),
            ("device", self.tier.map(|tier| if tier == Tier::Gpu { "gpu" } else { "cpu" }.into())),
            ("filter", Some(self.filter.clone())),
            ("sample", self.sample.clone()),
            ("image", self.image.clone()),
            ("labels", self.labels.clone()),
            ("channel", self.channel.map(|channel| channel.to_string())),
            ("time", Some(self.time.to_string())),
            ("tab", name_of(&Tab::ALL, self.tab)),
            ("file", self.file.clone()),
            ("as", name_of(&Mode::ALL, self.mode)),
            ("axes", self.axes.clone()),
            ("index", Some(joined(&self.index))),
            ("overlay", self.overlay.clone()),
            ("at", self.navigation.map(|navigation| joined(navigation.cursor))),
            ("centre", self.navigation.map(|navigation| joined(navigation.centre.map(rounded)))),
            ("zoom", self.navigation.map(|navigation| rounded(navigation.zoom).to_string())),
            ("window", self.window.map(joined)),
            ("colours", self.colour_map.map(|map| COLOUR_MAPS[map].0.into())),
            ("fill", self.fill.map(|fill| fill.to_string())),
            ("outline", flag(self.outline)),
            ("hide", Some(joined(&self.hidden))),
            ("only", place(self.only)),
            ("turn", Some(joined(self.turn.map(f64::round)))),
            ("similar", flag(self.similar)),
            ("feature", place(self.feature)),
            ("coverage", flag(self.coverage)),
            ("sort", Some(self.sort.clone())),
            ("after", flag(self.after)),
            ("batch", Some(self.batch.to_string())),
            ("size", place(Some(self.batch_size))),
            ("shuffle", flag(self.shuffle)),
            ("recipe", self.recipe.name.clone()),
            ("step", place(self.step)),
            ("text", flag(self.as_text)),
            ("seed", Some(self.seed.to_string())),
            ("epoch", Some(self.epoch.to_string())),
            ("patch", Some(self.patch.to_string())),
            ("origin", self.pinned.map(joined)),
        ];
        pairs.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// Forgets what was set for one picture, before another is shown.
    pub fn reset_picture(&mut self) {
        (self.navigation, self.window, self.channel, self.only) = (None, None, None, None);
    }

    /// Whether going from this view to `other` is a step that the browser's Back button should undo.
    pub fn is_elsewhere(&self, other: &Self) -> bool {
        (&self.source, self.tab, &self.file, &self.recipe.name)
            != (&other.source, other.tab, &other.file, &other.recipe.name)
            || self.sample != other.sample && self.tab != Some(Tab::Gallery)
    }

    pub fn choose_file(&mut self, address: String) {
        (self.tab, self.mode, self.axes, self.index) = (Some(Tab::Files), None, None, Vec::new());
        self.overlay.take_if(|overlay| *overlay == address);
        self.file = Some(address);
        self.reset_picture();
    }

    pub fn step_patch(&mut self, by: isize) {
        (self.patch, self.pinned) = ((self.patch + STRIP_LEN).wrapping_add_signed(by) % STRIP_LEN, None);
    }

    /// Changes a recipe's parameter.
    pub fn set(&mut self, key: &str, value: String) {
        self.recipe.settings.retain(|(other, _)| other != key);
        self.recipe.settings.push((key.to_owned(), value));
    }
}

/// The start of a URL that `patchlens view` printed, which ends with its token.
pub fn server_of(url: &str) -> Option<&str> {
    let base = url.split(['?', '#']).next()?.trim_end_matches('/');
    let (_, token) = base.strip_prefix("http://")?.split_once('/')?;
    (token.len() == 32 && token.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(base)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_survives_its_link() {
        let view = View {
            tier: Some(Tier::Cpu),
            sample: Some("a&b=c #1/é%2C".into()),
            navigation: Some(Navigation { cursor: [1, 2, 3], centre: [4.5, 5.25, 6.0], zoom: 2.5 }),
            window: Some([-1e-7, 0.013]),
            tab: Some(Tab::Files),
            file: Some("a b.h5//g/%2F".into()),
            mode: Some(Mode::Map),
            index: vec![3, 0, 0],
            colour_map: Some(2),
            hidden: vec![2, 7],
            shuffle: true,
            runs: RunsView {
                chosen: Some(vec![String::new(), "a,b/c/".into()]),
                is_log: Some(false),
                ..RunsView::default()
            },
            step: Some(2),
            fill: Some(0),
            seed: u64::MAX,
            recipe: RecipeChoice {
                name: Some("image-tiles".into()),
                text: Some("a = \"#&%2C\"  # b\n".into()),
                settings: vec![("shape".into(), "[8, 8, 8]".into()), ("5.max".into(), "inf".into())],
            },
            patch: 3,
            pinned: Some([-1, 0, 7]),
            ..View::default()
        };
        assert_eq!(View::from_query(&view.to_query()), view);
        assert_eq!(View::default().to_query(), "");
    }

    #[test]
    fn nonsense_in_a_link_is_passed_over() {
        assert_eq!(
            View::from_query("?at=1,2&window=NaN,1&colours=plaid&seed=-1&zoom=x&origin=1,2,3,4&device=tpu"),
            View::default()
        );
        assert_eq!(View::from_query("patch=99").patch, STRIP_LEN - 1);
    }
}
