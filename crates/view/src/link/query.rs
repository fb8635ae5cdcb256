//! Writing a [`View`] as the query of a URL, and reading it back. Users keep their links, so no key here may change.
//!
//! A recipe's text goes in the fragment, which may be long and is never sent to a server. The rest goes in the query.
//! Whatever is malformed in a link is ignored.

use std::str::FromStr;

use patchlens_protocol::{ChannelMode, Convention, RecipeChoice};

use super::{LonePane, MAX_BATCH_SIZE, STRIP_LEN, Tab, Tier, View};
use crate::array_view::Mode;
use crate::camera::Navigation;
use crate::channels::{ChannelKey, ChannelStyle, ChannelStyles};
use crate::colours::{COLOUR_MAPS, from_hexadecimal, hexadecimal};
use crate::given_spacing::GivenSpacing;
use crate::runs::RunsView;
use crate::upright::Section;

/// Servers refuse a longer query, and browsers a much longer fragment.
const MAX_QUERY_BYTES: usize = 60_000;
const MAX_FRAGMENT_BYTES: usize = 500_000;

const DEFAULT_BATCH_SIZE: usize = 4;
const DEFAULT_ORBIT_DEGREES: [f64; 2] = [-30.0, 20.0];

/// The prefix of the query keys that hold a recipe's settings.
const SETTING_PREFIX: &str = "set.";

const CHANNEL_MODES: [(&str, ChannelMode); 3] =
    [("single", ChannelMode::Single), ("composite", ChannelMode::Composite), ("split", ChannelMode::Split)];

/// This stands for a list of channels that is empty.
const NO_CHANNELS: &str = "none";

/// This follows each folder in a list of runs. A folder's path may contain a comma, but never this.
const FOLDER_TERMINATOR: &str = "//";

/// The keys and values of a query, in order.
#[derive(Default)]
struct Query {
    pairs: Vec<(String, String)>,
}

impl Query {
    fn parse(text: &str) -> Self {
        let parts = text.trim_start_matches('?').split('#');
        Self { pairs: parts.flat_map(|part| form_urlencoded::parse(part.as_bytes()).into_owned()).collect() }
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str())
    }

    fn value<T: FromStr>(&self, key: &str) -> Option<T> {
        self.text(key)?.parse().ok()
    }

    fn flag(&self, key: &str) -> bool {
        self.pairs.iter().any(|(other, value)| other == key && value == "1")
    }

    fn list<T: FromStr>(&self, key: &str) -> Option<Vec<T>> {
        self.text(key)?.split(',').map(|item| item.parse().ok()).collect()
    }

    fn array<T: FromStr, const N: usize>(&self, key: &str) -> Option<[T; N]> {
        self.list(key)?.try_into().ok()
    }

    fn finite_array<const N: usize>(&self, key: &str) -> Option<[f64; N]> {
        self.array(key).filter(|values: &[f64; N]| values.iter().all(|value| value.is_finite()))
    }

    fn window(&self, key: &str) -> Option<[f64; 2]> {
        self.finite_array(key).filter(|[low, high]| low < high)
    }

    fn add(&mut self, key: &str, value: impl ToString) {
        self.pairs.push((key.to_owned(), value.to_string()));
    }

    fn add_optional(&mut self, key: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add(key, value);
        }
    }

    fn add_flag(&mut self, key: &str, is_set: bool) {
        if is_set {
            self.add(key, "1");
        }
    }
}

fn comma_separated<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(values.into_iter().map(|value| value.to_string())).join(",")
}

impl Default for View {
    fn default() -> Self {
        Self::from_query("")
    }
}

impl View {
    /// Reads a query, with or without its `?`, and the fragment that follows it.
    pub fn from_query(text: &str) -> Self {
        let query = Query::parse(text);
        Self {
            source: query.value("source"),
            samples_key: query.value("within"),
            tier: Tier::ALL.into_iter().find(|tier| query.text("device") == Some(tier.link_name())),
            tab: Tab::ALL.into_iter().find(|tab| query.text("tab") == Some(tab.link_name())),
            runs: read_runs(&query),
            file: query.value("file"),
            mode: Mode::ALL.into_iter().find(|mode| query.text("as") == Some(mode.link_name())),
            axes: query.value("axes"),
            index: query.list("index").unwrap_or_default(),
            overlay: query.value("overlay"),
            array_spacing: query.text("file-spacing").and_then(GivenSpacing::from_link).unwrap_or_default(),
            filter: query.value("filter").unwrap_or_default(),
            sort: query.value("sort").unwrap_or_default(),
            shows_examples: query.flag("after"),
            sample: query.value("sample"),
            image: query.value("image"),
            labels: query.value("labels"),
            channel: query.value("channel"),
            channel_mode: CHANNEL_MODES
                .into_iter()
                .find(|&(name, _)| query.text("channels") == Some(name))
                .map(|(_, mode)| mode),
            shown_channels: if query.text("shown") == Some(NO_CHANNELS) {
                Some(Vec::new())
            } else {
                query.list("shown")
            },
            channel_styles: read_channel_styles(&query),
            compared_plane: read_lone_pane(&query, "compare"),
            time: query.value("time").unwrap_or(0),
            sample_spacing: query.text("spacing").and_then(GivenSpacing::from_link).unwrap_or_default(),
            navigation: read_navigation(&query),
            window: query.window("window"),
            colour_map: COLOUR_MAPS.iter().position(|map| query.text("colours") == Some(map.name)),
            label_opacity: query.value("fill").map(|per_cent: u64| per_cent.min(100) as u8),
            outline: query.flag("outline"),
            hidden_classes: query.list("hide").unwrap_or_default(),
            convention: read_convention(&query),
            only_pane: read_lone_pane(&query, "only"),
            orbit_degrees: query.finite_array("turn").unwrap_or(DEFAULT_ORBIT_DEGREES),
            shows_similarity: query.flag("similar"),
            feature: query.value("feature"),
            coverage: query.flag("coverage"),
            recipe: read_recipe(&query),
            recipe_file_checksum: query.value("base"),
            seed: query.value("seed").unwrap_or(0),
            epoch: query.value("epoch").unwrap_or(0),
            step: query.value("step"),
            as_text: query.flag("text"),
            batch: query.value("batch").unwrap_or(0),
            batch_size: query.value("size").unwrap_or(DEFAULT_BATCH_SIZE).clamp(1, MAX_BATCH_SIZE),
            shuffle: query.flag("shuffle"),
            patch: query.value::<u64>("patch").unwrap_or(0).min(STRIP_LEN as u64 - 1) as usize,
            // Reading 32 bits keeps later arithmetic on the origin from overflowing.
            pinned_origin: query.array("origin").map(|origin: [i32; 3]| origin.map(i64::from)),
        }
    }

    /// The query without its `?`, and the fragment. Whatever has its default value is left out.
    pub fn to_query(&self) -> String {
        let defaults = Self::default().full_query().pairs;
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.full_query().pairs.into_iter().filter(|pair| !defaults.contains(pair)));
        for (key, value) in &self.recipe.settings {
            query.append_pair(&format!("{SETTING_PREFIX}{key}"), value);
        }
        let mut link = query.finish();
        if let Some(text) = &self.recipe.text {
            link.push_str("#toml=");
            link.extend(form_urlencoded::byte_serialize(text.as_bytes()));
        }
        // These three are safe in a query, and easier to read unescaped.
        link.replace("%2C", ",").replace("%2F", "/").replace("%3A", ":")
    }

    /// The same as [`Self::to_query`], or a message for the user if that is too long to work as a link.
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

    /// Every choice, including those at their defaults, except the recipe's settings and text.
    fn full_query(&self) -> Query {
        let mut query = Query::default();
        query.add_optional("source", self.source.as_ref());
        query.add_optional("within", self.samples_key.as_ref());
        write_runs(&mut query, &self.runs);
        query.add_optional("device", self.tier.map(Tier::link_name));
        query.add("filter", &self.filter);
        query.add_optional("sample", self.sample.as_ref());
        query.add_optional("image", self.image.as_ref());
        query.add_optional("labels", self.labels.as_ref());
        query.add_optional("channel", self.channel);
        write_channels(&mut query, self);
        query.add("time", self.time);
        query.add("spacing", self.sample_spacing);
        query.add_optional("tab", self.tab.map(Tab::link_name));
        query.add_optional("file", self.file.as_ref());
        query.add_optional("as", self.mode.map(Mode::link_name));
        query.add_optional("axes", self.axes.as_ref());
        query.add("index", comma_separated(&self.index));
        query.add_optional("overlay", self.overlay.as_ref());
        query.add("file-spacing", self.array_spacing);
        if let Some(navigation) = &self.navigation {
            write_navigation(&mut query, navigation);
        }
        query.add_optional("window", self.window.map(comma_separated));
        query.add_optional("colours", self.colour_map.map(|index| COLOUR_MAPS[index].name));
        query.add_optional("fill", self.label_opacity);
        query.add_flag("outline", self.outline);
        query.add("hide", comma_separated(&self.hidden_classes));
        query.add("orientation", convention_name(self.convention));
        query.add_optional("only", self.only_pane.map(lone_pane_name));
        query.add("turn", comma_separated(self.orbit_degrees.map(f64::round)));
        query.add_flag("similar", self.shows_similarity);
        query.add_optional("feature", self.feature);
        query.add_flag("coverage", self.coverage);
        query.add("sort", &self.sort);
        query.add_flag("after", self.shows_examples);
        query.add("batch", self.batch);
        query.add("size", self.batch_size);
        query.add_flag("shuffle", self.shuffle);
        query.add_optional("recipe", self.recipe.name.as_ref());
        query.add_optional("base", self.recipe_file_checksum);
        query.add_optional("step", self.step);
        query.add_flag("text", self.as_text);
        query.add("seed", self.seed);
        query.add("epoch", self.epoch);
        query.add("patch", self.patch);
        query.add_optional("origin", self.pinned_origin.map(comma_separated));
        query
    }
}

fn read_navigation(query: &Query) -> Option<Navigation> {
    let cursor: [u64; 3] = query.array("at")?;
    let centre = query.finite_array("centre").unwrap_or(cursor.map(|index| index as f64));
    let [zoom] = query.finite_array("zoom").unwrap_or([1.0]);
    Some(Navigation { cursor, centre, zoom })
}

fn write_navigation(query: &mut Query, navigation: &Navigation) {
    let to_three_decimals = |value: f64| (value * 1e3).round() / 1e3;
    query.add("at", comma_separated(navigation.cursor));
    query.add("centre", comma_separated(navigation.centre.map(to_three_decimals)));
    query.add("zoom", to_three_decimals(navigation.zoom));
}

fn convention_name(convention: Convention) -> &'static str {
    match convention {
        Convention::Radiological => "radiological",
        Convention::Neurological => "neurological",
        Convention::ArrayOrder => "array",
    }
}

fn read_convention(query: &Query) -> Convention {
    let is_named = |&convention: &Convention| query.text("orientation") == Some(convention_name(convention));
    Convention::ALL.into_iter().find(is_named).unwrap_or_default()
}

fn lone_pane_name(pane: LonePane) -> String {
    match pane {
        LonePane::Number(number) => number.to_string(),
        LonePane::Section(section) => section.name().into(),
    }
}

fn read_lone_pane(query: &Query, key: &str) -> Option<LonePane> {
    let section = Section::ALL.into_iter().find(|section| query.text(key) == Some(section.name()));
    section.map(LonePane::Section).or(query.value(key).map(LonePane::Number))
}

/// Reads the keys such as `colour.image.2`, which have a setting, an image's name and a channel's number.
fn read_channel_styles(query: &Query) -> ChannelStyles {
    let mut styles = ChannelStyles::new();
    for (key, value) in &query.pairs {
        let Some((setting, channel_key)) = key.split_once('.') else { continue };
        let Some((image, number)) = channel_key.rsplit_once('.') else { continue };
        let Ok(channel) = number.parse() else { continue };
        let style = styles.entry(ChannelKey { image: image.into(), channel }).or_default();
        match setting {
            "name" => style.name = Some(value.clone()),
            "colour" => style.colour = from_hexadecimal(value),
            "window" => style.window = query.window(key),
            _ => {}
        }
    }
    styles.retain(|_, style| *style != ChannelStyle::default());
    styles
}

fn write_channels(query: &mut Query, view: &View) {
    let mode = CHANNEL_MODES.into_iter().find(|&(_, mode)| Some(mode) == view.channel_mode);
    query.add_optional("channels", mode.map(|(name, _)| name));
    if let Some(shown) = &view.shown_channels {
        query.add("shown", if shown.is_empty() { NO_CHANNELS.into() } else { comma_separated(shown) });
    }
    for (ChannelKey { image, channel }, style) in &view.channel_styles {
        query.add_optional(&format!("name.{image}.{channel}"), style.name.as_ref());
        query.add_optional(&format!("colour.{image}.{channel}"), style.colour.map(hexadecimal));
        query.add_optional(&format!("window.{image}.{channel}"), style.window.map(comma_separated));
    }
    query.add_optional("compare", view.compared_plane.map(lone_pane_name));
}

fn read_recipe(query: &Query) -> RecipeChoice {
    let mut settings = Vec::new();
    for (key, value) in &query.pairs {
        if let Some(key) = key.strip_prefix(SETTING_PREFIX) {
            settings.push((key.to_owned(), value.clone()));
        }
    }
    RecipeChoice { name: query.value("recipe"), text: query.value("toml"), settings }
}

fn read_runs(query: &Query) -> RunsView {
    let folder_key = |name: &str| if name.is_empty() { String::new() } else { format!("{name}/") };
    RunsView {
        chosen: query.text("runs").map(|list| list.split_terminator(FOLDER_TERMINATOR).map(folder_key).collect()),
        focus: query.value("run"),
        order: query.value("order").unwrap_or_default(),
        metric: query.value("figure"),
        by_time: query.flag("hours"),
        is_log: if query.text("log").is_some() { Some(query.flag("log")) } else { None },
        fits_diverged: query.flag("diverged"),
        kimg: query.value("kimg"),
        cells: query.array("cells"),
        followed_cell: query.array("follow"),
    }
}

fn write_runs(query: &mut Query, runs: &RunsView) {
    if let Some(folders) = &runs.chosen {
        let terminated = folders.iter().map(|folder| format!("{}{FOLDER_TERMINATOR}", folder.trim_end_matches('/')));
        query.add("runs", String::from_iter(terminated));
    }
    query.add_optional("run", runs.focus.as_ref());
    query.add("order", &runs.order);
    query.add_optional("figure", runs.metric.as_ref());
    query.add_flag("hours", runs.by_time);
    query.add_optional("log", runs.is_log.map(u8::from));
    query.add_flag("diverged", runs.fits_diverged);
    query.add_optional("kimg", runs.kimg);
    query.add_optional("cells", runs.cells.map(comma_separated));
    query.add_optional("follow", runs.followed_cell.map(comma_separated));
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
            mode: Some(Mode::HeatMap),
            index: vec![3, 0, 0],
            array_spacing: GivenSpacing::from_link("0.1,2,3,um").unwrap(),
            sample_spacing: GivenSpacing::from_link("mm").unwrap(),
            colour_map: Some(2),
            channel_mode: Some(ChannelMode::Split),
            shown_channels: Some(Vec::new()),
            channel_styles: ChannelStyles::from([(
                ChannelKey { image: "a.b&c.1".into(), channel: 2 },
                ChannelStyle { name: Some("α=#1, %2C".into()), colour: Some([0, 10, 255]), window: Some([-0.5, 3.0]) },
            )]),
            compared_plane: Some(LonePane::Number(1)),
            hidden_classes: vec![2, 7],
            convention: Convention::Neurological,
            only_pane: Some(LonePane::Section(Section::Coronal)),
            shuffle: true,
            runs: RunsView {
                chosen: Some(vec![String::new(), "a,b/c/".into()]),
                is_log: Some(false),
                fits_diverged: true,
                ..RunsView::default()
            },
            step: Some(2),
            label_opacity: Some(0),
            seed: u64::MAX,
            recipe: RecipeChoice {
                name: Some("image-tiles".into()),
                text: Some("a = \"#&%2C\"  # b\n".into()),
                settings: vec![("shape".into(), "[8, 8, 8]".into()), ("5.max".into(), "inf".into())],
            },
            recipe_file_checksum: Some(7),
            patch: 3,
            pinned_origin: Some([-1, 0, 7]),
            ..View::default()
        };
        assert_eq!(View::from_query(&view.to_query()), view);
        assert_eq!(View::default().to_query(), "");
    }

    #[test]
    fn nonsense_in_a_link_is_passed_over() {
        assert_eq!(
            View::from_query(
                "?at=1,2&window=NaN,1&colours=plaid&seed=-1&zoom=x&origin=1,2,3,4&device=tpu&spacing=0,1,1&orientation=up&only=top"
            ),
            View::default()
        );
        assert_eq!(View::from_query("patch=99").patch, STRIP_LEN - 1);
    }
}
