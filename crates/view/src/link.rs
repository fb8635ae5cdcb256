//! The whole view, as it lives in the URL's query. What is malformed there is passed over.

use std::str::FromStr;

use crate::camera::Navigation;
use crate::colours::COLOUR_MAPS;
use crate::cut::Mode;
use crate::protocol::Settings;

/// The patches in the strip.
pub const STRIP_LEN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// WebGPU draws and computes.
    Gpu,
    /// WebGL2 draws, and workers compute.
    Cpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Sample,
    Files,
}

impl Tab {
    /// Each with its name in a link, and its label.
    pub const ALL: [(Self, &str, &str); 2] = [(Self::Sample, "sample", "Sample"), (Self::Files, "files", "Files")];
}

/// What a source starts with if it is a demo's name, or that of something dropped.
pub const DEMO: &str = "demo:";
pub const DROPPED: &str = "dropped:";

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// A URL, in place of the server's source.
    pub source: Option<String>,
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
    pub colour_map: usize,
    /// Of the labels, in per cent. If absent, it follows how much they cover.
    pub fill: Option<u8>,
    pub seed: u64,
    pub epoch: u64,
    pub settings: Settings,
    /// The strip's selected patch, and where it has been dragged to.
    pub patch: usize,
    pub pinned: Option<[i64; 3]>,
}

impl Default for View {
    fn default() -> Self {
        Self::from_query("")
    }
}

fn numbers<T: FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    text.split(',').map(|part| part.parse().ok()).collect::<Option<Vec<T>>>()?.try_into().ok()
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
    pub fn from_query(query: &str) -> Self {
        let pairs: Vec<_> = form_urlencoded::parse(query.trim_start_matches('?').as_bytes()).into_owned().collect();
        let text = |key: &str| pairs.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str());
        let whole = |key: &str| text(key).and_then(|value| value.parse::<u64>().ok());
        let navigation = text("at").and_then(numbers).map(|cursor: [u64; 3]| Navigation {
            cursor,
            centre: text("centre").and_then(finite).unwrap_or(cursor.map(|index| index as f64)),
            zoom: text("zoom").and_then(finite).map_or(1.0, |[zoom]| zoom),
        });
        let setting = |(key, value): &(String, String)| Some((key.strip_prefix("set.")?.to_owned(), value.clone()));
        Self {
            source: text("source").map(Into::into),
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
            index: text("index")
                .and_then(|text| text.split(',').map(|part| part.parse().ok()).collect())
                .unwrap_or_default(),
            overlay: text("overlay").map(Into::into),
            navigation,
            window: text("window").and_then(finite).filter(|[low, high]| low < high),
            colour_map: COLOUR_MAPS.iter().position(|(name, _)| text("colours") == Some(name)).unwrap_or(0),
            fill: whole("fill").map(|fill| fill.min(100) as u8),
            seed: whole("seed").unwrap_or(0),
            epoch: whole("epoch").unwrap_or(0),
            settings: pairs.iter().filter_map(setting).collect(),
            patch: whole("patch").map_or(0, |patch| patch.min(STRIP_LEN as u64 - 1) as usize),
            pinned: text("origin").and_then(numbers),
        }
    }

    /// Defaults are left out.
    pub fn to_query(&self) -> String {
        let defaults = Self::default().pairs();
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.pairs().into_iter().filter(|pair| !defaults.contains(pair)));
        query.extend_pairs(self.settings.iter().map(|(key, value)| (format!("set.{key}"), value)));
        // These are safe in a query, and easier to read.
        query.finish().replace("%2C", ",").replace("%2F", "/").replace("%3A", ":")
    }

    fn pairs(&self) -> Vec<(&'static str, String)> {
        let rounded = |value: f64| (value * 1e3).round() / 1e3;
        let pairs = [
            ("source", self.source.clone()),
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
            ("colours", Some(COLOUR_MAPS[self.colour_map].0.into())),
            ("fill", self.fill.map(|fill| fill.to_string())),
            ("seed", Some(self.seed.to_string())),
            ("epoch", Some(self.epoch.to_string())),
            ("patch", Some(self.patch.to_string())),
            ("origin", self.pinned.map(joined)),
        ];
        pairs.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// Forgets what was set for one picture, before another is shown.
    pub fn reset_picture(&mut self) {
        (self.navigation, self.window, self.channel) = (None, None, None);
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
        self.settings.retain(|(other, _)| other != key);
        self.settings.push((key.to_owned(), value));
    }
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
            colour_map: 2,
            fill: Some(0),
            seed: u64::MAX,
            settings: vec![("shape".into(), "[8, 8, 8]".into()), ("5.max".into(), "inf".into())],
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
